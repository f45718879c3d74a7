// Marginals and most probable assignments for one case, as questions for path.hpp.
#pragma once
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/methods/auto/maximum.hpp>
#include <factorix/methods/auto/path.hpp>
#include <factorix/methods/auto/portfolio.hpp>

namespace factorix::detail {

struct OneCase {
    const Request& whole;
    const Limits& limits;

    std::vector<Index> cuts() const {
        std::vector<Index> observed;
        observed.reserve(whole.findings.observed.size());
        for (const auto& seen : whole.findings.observed) observed.push_back(seen.first);
        return observed;
    }
    std::vector<Index> mentioned() const {
        std::vector<Index> all = cuts();
        for (const auto& soft : whole.findings.likelihoods) all.push_back(soft.first);
        return all;
    }
};

struct MarginalsQuestion : OneCase {
    using Answer = BeliefsPtr;

    static Answer ask(const Solver& solver, const Request& request) { return solver.marginals(request); }

    Answer exact(const ExactRouter& solver, const Request& request, PartOf part) const {
        if (const SolverPtr forest = solver.forest(request)) return ask(*forest, request);
        const Budget& patience = limits.patience;
        // For Z alone, search drops the gates of a circuit, and is often done before a wide tree is even planned.
        if (request.query && request.query->empty() && part.partition == nullptr && !solver.always_exact() &&
            suits_compilation(solver.model()) &&
            is_wider_than(solver.model(), request.findings, policy::small_bits, true, request.progress)) {
            const Budget brief = patience.share(policy::search_share).within(policy::first_search_seconds);
            if (Answer count = solver.by_search(request, brief, ask)) return count;
        }
        const double seconds = solver.tree_seconds(request, patience);
        if (const std::optional<Budget> brief = ExactRouter::before_tree(seconds, patience, policy::early_count)) {
            if (Answer early = solver.by_search(request, *brief, ask)) return early;
        }
        return solver.attempt(request, seconds, patience, ask);
    }

    /// What is read from an exact result must be exact, whatever that takes. Search, or mini-buckets that needed no
    /// split, may have given that result where the tree does not fit.
    Answer approximate(const ExactRouter& solver, const Request& request, PartOf /*part*/, const Budget& budget) const {
        const bool by_buckets = dynamic_cast<const SampledBeliefs*>(request.start.get()) != nullptr;
        if (!request.exact_only || by_buckets) return Portfolio(solver, request, budget).run();
        const Answer searched = solver.by_search(request, limits.patience, ask);
        return searched ? searched : ask(*solver.tree(request.progress), request);
    }

    /// A part that holds none of the query, and cannot make the evidence impossible, bears only on Z.
    bool may_skip(const ExactRouter& solver, const Request& request) const {
        if (!whole.query || whole.query->empty() || !request.query->empty() || !request.findings.likelihoods.empty())
            return false;
        for (Index f = 0; f < solver.model().num_factors(); ++f) {
            if (solver.model().may_have_zero(f)) return false;
        }
        return true;
    }
};

inline BeliefsPtr find_marginals(const ExactRouter& solver, const Request& request, const Limits& limits) {
    Solved<BeliefsPtr> found = solve(MarginalsQuestion{{request, limits}}, solver, request, limits);
    if (found.whole) return found.whole;
    return std::make_shared<JoinedBeliefs>(solver.model(), request, std::move(*found.partition),
                                           std::move(found.questions), std::move(found.answers));
}

struct OptimumQuestion : OneCase {
    using Answer = std::optional<Optimum>;

    static Answer by_structure(const ExactRouter& solver, const Request& request) {
        if (solver.always_exact()) return std::nullopt;
        return optimum_by_structure(solver.model(), request, solver.methods(), solver.common());
    }

    Answer exact(const ExactRouter& solver, const Request& request, PartOf part) const {
        const auto ask = [](const Solver& s, const Request& r) { return s.most_probable(r); };
        if (Answer proved = part.partition != nullptr ? by_structure(solver, request) : std::nullopt) return proved;
        if (const SolverPtr forest = solver.forest(request)) return ask(*forest, request);
        const Budget& patience = limits.patience;
        const double seconds = solver.tree_seconds(request, patience);
        const std::optional<Budget> brief = ExactRouter::before_tree(seconds, patience, policy::early_optimum);
        if (brief && !request.query) {
            try {
                Answer early = approximate(solver, request, part, *brief);
                if (early->optimal) return early;
            } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the tree will find one
            }
        }
        return solver.attempt(request, seconds, patience, ask);
    }

    static Answer approximate(const ExactRouter& solver, const Request& request, PartOf /*part*/,
                              const Budget& budget) {
        if (!request.query || !request.query->empty())
            return searched_optimum(solver.model(), budget.grant(request), solver.methods(), solver.common());
        const BeliefsPtr sum = Portfolio(solver, request, budget).run();  // with nothing to maximise, the score is ln Z
        Optimum best;
        best.info = sum->info;
        best.assignment = request.findings.states(solver.model());
        best.log_score = sum->log_z(request.progress).value();
        best.optimal = sum->info.exact;
        best.upper_bound = best.optimal ? best.log_score : sum->bounds.upper;
        return best;
    }

    static bool may_skip(const ExactRouter& /*solver*/, const Request& /*request*/) { return false; }
};

/// `request.maximise` is set.
inline std::optional<Optimum> find_optimum(const ExactRouter& solver, const Request& request, const Limits& limits) {
    if (std::optional<Optimum> proved = OptimumQuestion::by_structure(solver, request)) return proved;
    Solved<std::optional<Optimum>> found = solve(OptimumQuestion{{request, limits}}, solver, request, limits);
    return found.whole ? std::move(found.whole) : joined_optimum(solver.model(), *found.partition, found.answers);
}

}  // namespace factorix::detail
