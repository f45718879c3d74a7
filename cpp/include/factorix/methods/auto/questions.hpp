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

class MarginalsQuestion : Question {
public:
    using Question::Question;

    BeliefsPtr answer() && {
        solve();
        if (found_.whole) return std::move(found_.whole);
        found_.parts.resize(parts_.size());
        return std::make_shared<JoinedBeliefs>(router_.model(), whole_, std::move(*partition_), std::move(parts_),
                                               std::move(found_.parts));
    }

private:
    static BeliefsPtr ask(const Solver& solver, const Request& request) { return solver.marginals(request); }

    bool answer_exactly(const ExactRouter& solver, const Request& request, Index part) override {
        return (found_.of(part) = exact(solver, request, part)) != nullptr;
    }

    BeliefsPtr exact(const ExactRouter& solver, const Request& request, Index part) const {
        if (const SolverPtr forest = solver.forest(request)) return ask(*forest, request);
        const Budget& patience = limits_.patience;
        // For Z alone, search drops the gates of a circuit, and is often done before a wide tree is even planned.
        if (request.query && request.query->empty() && part == whole_model && !solver.always_exact() &&
            suits_compilation(solver.model()) &&
            is_wider_than(solver.model(), request.findings, policy::small_bits, true, request.progress)) {
            const Budget brief = patience.share(policy::search_share).within(policy::first_search_seconds);
            if (BeliefsPtr count = solver.by_search(request, brief, ask)) return count;
        }
        const double seconds = solver.tree_seconds(request, patience);
        if (const std::optional<Budget> brief = ExactRouter::before_tree(seconds, patience, policy::early_count)) {
            if (BeliefsPtr early = solver.by_search(request, *brief, ask)) return early;
        }
        return solver.attempt(request, seconds, patience, ask);
    }

    /// What is read from an exact result must be exact, whatever that takes. Search, or mini-buckets that needed no
    /// split, may have given that result where the tree does not fit.
    void approximate(const ExactRouter& solver, const Request& request, Index part, const Budget& budget) override {
        const bool by_buckets = dynamic_cast<const SampledBeliefs*>(request.start.get()) != nullptr;
        BeliefsPtr& found = found_.of(part);
        found = !request.exact_only || by_buckets ? Portfolio(solver, request, budget).run()
                                                  : solver.by_search(request, limits_.patience, ask);
        if (!found) found = ask(*solver.tree(request.progress), request);
    }

    /// A part that holds none of the query, and cannot make the evidence impossible, bears only on Z.
    bool may_skip(const PartQuestion& part) const override {
        const Request& request = part.request;
        if (!whole_.query || whole_.query->empty() || !request.query->empty() || !request.findings.likelihoods.empty())
            return false;
        for (Index f = 0; f < part.solver->model().num_factors(); ++f) {
            if (part.solver->model().may_have_zero(f)) return false;
        }
        return true;
    }

    Answers<BeliefsPtr> found_;
};

/// Its request has `maximise` set.
class OptimumQuestion : Question {
public:
    using Answer = std::optional<Optimum>;
    using Question::Question;

    Answer answer() && {
        if (Answer proved = by_structure(router_, whole_)) return proved;
        solve();
        return found_.whole ? std::move(found_.whole) : joined_optimum(router_.model(), *partition_, found_.parts);
    }

private:
    bool answer_exactly(const ExactRouter& solver, const Request& request, Index part) override {
        return (found_.of(part) = exact(solver, request, part)).has_value();
    }
    void approximate(const ExactRouter& solver, const Request& request, Index part, const Budget& budget) override {
        found_.of(part) = searched(solver, request, budget);
    }

    static Answer by_structure(const ExactRouter& solver, const Request& request) {
        if (solver.always_exact()) return std::nullopt;
        return optimum_by_structure(solver.model(), request, solver.methods(), solver.common());
    }

    Answer exact(const ExactRouter& solver, const Request& request, Index part) const {
        const auto ask = [](const Solver& s, const Request& r) { return s.most_probable(r); };
        if (Answer proved = part != whole_model ? by_structure(solver, request) : std::nullopt) return proved;
        if (const SolverPtr forest = solver.forest(request)) return ask(*forest, request);
        const Budget& patience = limits_.patience;
        const double seconds = solver.tree_seconds(request, patience);
        const std::optional<Budget> brief = ExactRouter::before_tree(seconds, patience, policy::early_optimum);
        if (brief && !request.query) {
            try {
                Answer early = searched(solver, request, *brief);
                if (early->optimal) return early;
            } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the tree will find one
            }
        }
        return solver.attempt(request, seconds, patience, ask);
    }

    static Answer searched(const ExactRouter& solver, const Request& request, const Budget& budget) {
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

    Answers<Answer> found_;
};

}  // namespace factorix::detail
