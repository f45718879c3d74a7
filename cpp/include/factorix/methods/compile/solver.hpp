// Exact inference by search, for models whose zeros do what their width cannot. The model is encoded as a weighted
// formula and counted. The trace of that search is a circuit, which answers every further question in a pass or two.
// A. Darwiche, "A logical approach to factoring belief networks", KR 2002.
#pragma once
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <factorix/infer/iteration.hpp>
#include <factorix/methods/compile/compiler.hpp>
#include <factorix/methods/compile/encoding.hpp>
#include <factorix/methods/compile/options.hpp>
#include <factorix/model/zeros.hpp>
#include <factorix/support/entrywise.hpp>

namespace factorix::detail {

/// A model, with any findings that were absorbed, and how far the search on it got.
struct CompiledModel {
    Model model;
    FormulaEncoding encoding;
    Compilation search;
};

class CompileSolver : public Solver {
    using CompiledPtr = std::shared_ptr<const CompiledModel>;

public:
    using Options = CompileOptions;

    static MethodInfo info() {
        return {"compile", "Exact search with propagation and caching, for models with many zeros, such as formulas.",
                gives_marginals | gives_log_z | gives_map | takes_logs};
    }

    CompileSolver(Model model, const Options& options, const Setup& setup)
        : Solver(std::move(model), options), options_(options), once_(setup.once) {}

    /// A search that is stopped gives its bounds, and all the mass to one possible assignment.
    BeliefsPtr marginals(const Request& request) const override {
        const bool count_only = request.query && request.query->empty();
        const auto [compiled, findings] = prepare(request, count_only, request.query);
        const auto& [source, encoding, search] = *compiled;
        auto out = std::make_shared<Beliefs>();
        out->info = verdict(search);
        out->marginals.assign(model().total_states(), 0.0);
        if (!search.finished) {
            if (request.exact_only) refuse(search);
            const Assignment x = encoding.decoded(model(), search.solution);
            for (Index i = 0; i < x.size(); ++i) out->marginals[model().state_offset(i) + x[i]] = 1;
            out->bounds = search.log_count;
            return out;
        }
        if (request.query) out->known.assign(model().num_vars(), false);
        for (const Index i : request.query.value_or(std::vector<Index>())) out->known[i] = true;
        out->known_log_z = search.log_count.lower;
        if (!search.trace) return out;
        Effort effort("evaluating the circuit", request.progress);
        const SearchTrace::Values values = evaluate(*compiled, findings, false, effort);
        out->known_log_z = (values.items.back() * encoding.formula.constant).log();
        if (count_only) return out;
        const std::vector<double> chances = search.trace->marginals(values, effort);
        for (std::size_t at = 0; at < out->marginals.size(); ++at) out->marginals[at] = chances[encoding.states[at]];
        for (Index i = 0; i < model().num_vars(); ++i)
            scale_to_one(&out->marginals[model().state_offset(i)], model().states(i));
        return out;
    }

    std::optional<Optimum> most_probable(const Request& request) const override {
        if (request.query) throw Unsupported("compile gives no marginal MAP; use method 'jtree' or 'auto'");
        const auto [compiled, findings] = prepare(request, false, std::nullopt);
        const Compilation& search = compiled->search;
        Effort effort("evaluating the circuit", request.progress);
        Optimum best;
        best.info = verdict(search);
        best.optimal = search.finished;
        const Assignment solution = search.finished
                                        ? search.trace->descend(evaluate(*compiled, findings, true, effort), nullptr)
                                        : search.solution;
        best.assignment = compiled->encoding.decoded(model(), solution);
        best.log_score = request.findings.log_score(model(), best.assignment.data());
        best.upper_bound = best.optimal ? best.log_score : std::max(search.log_count.upper, best.log_score);
        return best;
    }

    std::optional<std::vector<State>> sample(std::size_t count, const Request& request) const override {
        const auto [compiled, findings] = prepare(request, false, std::nullopt);
        if (!compiled->search.finished) refuse(compiled->search);
        Effort effort("sampling from the circuit", request.progress);
        const SearchTrace::Values values = evaluate(*compiled, findings, false, effort);
        Random random(options_.seed);
        std::vector<State> draws;
        for (std::size_t k = 0; k < count; ++k) {
            const Assignment x = compiled->encoding.decoded(model(), compiled->search.trace->descend(values, &random));
            draws.insert(draws.end(), x.begin(), x.end());
            effort.spend(compiled->encoding.formula.num_vars());
        }
        return draws;
    }

    /// These two compile once for all the rows, which the generic loop then runs.
    std::optional<BatchBeliefs> batch_marginals(const Cases& /*cases*/, const Request& request) const override {
        shared(circuit_, false, request);
        return std::nullopt;
    }
    std::optional<BatchOptima> batch_most_probable(const Cases& /*cases*/, const Request& request) const override {
        shared(circuit_, false, request);
        return std::nullopt;
    }

    std::optional<ExpectedCounts> batch_counts(const Cases& cases, const Request& request) const override {
        ExpectedCounts out{{"compile", true, true},
                           Buffer<double>(model().numbers().size(), 0.0),
                           Buffer<double>(cases.rows, -infinity)};
        const CompiledPtr compiled = shared(by_entry_, true, request);
        if (!compiled) return out;
        const auto each_entry = [&](const auto& visit) {
            const Literal* literal = compiled->encoding.entries.data();
            for (Index f = 0; f < model().num_factors(); ++f) {
                for (std::size_t at = 0; at < model().table(f).size(); ++at, ++literal) {
                    if (*literal != no_index) visit(f, at, *literal);
                }
            }
        };
        std::vector<Wide> weights = compiled->encoding.formula.weights;
        each_entry([&](Index f, std::size_t at, Literal literal) { weights[literal] *= model().wide(f, at); });
        Effort effort("evaluating the circuit", request.progress);
        for (std::size_t row = 0; row < cases.rows; ++row) {
            std::vector<Wide> own = weights;
            compiled->encoding.weigh(model(), cases.findings(model(), row), own);
            const SearchTrace::Values values = compiled->search.trace->evaluate(std::move(own), false, effort);
            if (values.items.back().is_zero()) continue;
            out.log_z[row] = values.items.back().log();
            const std::vector<double> chances = compiled->search.trace->marginals(values, effort);
            each_entry([&](Index f, std::size_t at, Literal literal) {
                out.counts[model().table_offset(model().table_id(f)) + at] += cases.weight(row) * chances[literal];
            });
        }
        return out;
    }

    /// The circuit for counts is kept while no zero becomes positive, as in EM.
    SolverPtr with_tables(const Model& changed) const override {
        auto next = std::make_shared<CompileSolver>(changed, options_, Setup{});
        const CompiledPtr kept = std::atomic_load(&by_entry_);
        if (kept && keeps_zeros(kept->model, changed)) next->by_entry_ = kept;
        return next;
    }

private:
    static RunInfo verdict(const Compilation& search) {
        RunInfo info{"compile", search.finished, search.finished, search.decisions};
        if (!search.finished) {
            info.advice =
                concat("The search was stopped, so this is one possible assignment, with bounds on log Z. Raise ",
                       search.out_of_memory ? "memory_limit" : "time_limit or max_steps",
                       ", or ask for log Z alone with an empty query.");
        }
        return info;
    }

    [[noreturn]] static void refuse(const Compilation& search) {
        if (search.out_of_memory) throw TooLarge("compile's circuit outgrows the memory limit; raise memory_limit");
        throw OutOfTime("compile did not finish in the time or the steps allowed; raise time_limit or max_steps");
    }

    /// Only the variables in `query`, if there is one, keep their marginals.
    CompiledPtr compile(const Findings& findings, bool by_entry, bool traced,
                        const std::optional<std::vector<Index>>& query, const Request& request) const {
        Effort effort("encoding the model as a formula", request.progress, infinity, options_.memory_limit);
        FormulaEncoding encoding(model(), by_entry, effort);
        encoding.absorb(model(), findings);
        std::vector<bool> removable(encoding.formula.num_vars(), query.has_value());
        for (const Index i : query.value_or(std::vector<Index>())) {
            for (State s = 0; s < model().states(i); ++s)
                removable[variable_of(encoding.states[model().state_offset(i) + s])] = false;
        }
        // Setting the search up, and freeing it, cannot be interrupted; and a circuit takes a little time to run.
        constexpr double steps_a_literal = 60, share_for_search = 0.9;
        const Progress progress = reserving(
            request.progress, steps_a_literal * static_cast<double>(encoding.formula.clauses.total()), "compile");
        FormulaCompiler compiler(options_, std::min(options_.max_steps, request.work),
                                 progress.within(share_for_search * progress.seconds_left()));
        Compilation search = compiler.run(encoding.formula, std::move(removable), traced);
        return std::make_shared<const CompiledModel>(CompiledModel{model(), std::move(encoding), std::move(search)});
    }

    /// The circuit of the model without findings, made on first need. Null if the model is impossible.
    CompiledPtr shared(CompiledPtr& slot, bool by_entry, const Request& request) const {
        const std::lock_guard lock(mutex_);
        if (slot) return slot;
        try {
            const CompiledPtr made = compile({}, by_entry, true, std::nullopt, request);
            if (!made->search.finished) refuse(made->search);
            std::atomic_store(&slot, made);
        } catch (const ImpossibleEvidence&) {
            return nullptr;
        }
        return slot;
    }

    /// A search that answers `request`, and the findings that it has not absorbed. An engine compiles the model for
    /// all evidence at once. A single question, or one for log Z alone, absorbs its own and so searches less.
    /// Evidence can make a hopeless model easy, so the circuit gets only as many steps as questions have taken without
    /// it, and is tried again when those have doubled.
    std::pair<CompiledPtr, Findings> prepare(const Request& request, bool count_only,
                                             const std::optional<std::vector<Index>>& query) const {
        if (CompiledPtr known = std::atomic_load(&circuit_)) return {known, request.findings};
        const double credit = credit_;
        if (!once_ && !count_only && !request.findings.empty() && credit >= 2 * too_few_) {
            Request half = request;
            half.progress = request.progress.within(request.progress.seconds_left() / 2);
            half.work = std::min(request.work / 2, credit);
            try {
                if (CompiledPtr made = shared(circuit_, false, half)) return {made, request.findings};
            } catch (const OutOfTime&) {
                too_few_ = credit;
            } catch (const TooLarge&) {
                too_few_ = infinity;
            }
        }
        const bool general = request.findings.empty() && !count_only && !(once_ && query);
        const CompiledPtr made = compile(request.findings, false, !count_only, general ? std::nullopt : query, request);
        credit_ = credit + made->search.steps;
        if (general && made->search.finished) std::atomic_store(&circuit_, made);
        return {made, {}};
    }

    SearchTrace::Values evaluate(const CompiledModel& compiled, const Findings& findings, bool maximise,
                                 Effort& effort) const {
        std::vector<Wide> weights = compiled.encoding.formula.weights;
        compiled.encoding.weigh(model(), findings, weights);
        SearchTrace::Values values = compiled.search.trace->evaluate(std::move(weights), maximise, effort);
        if (values.items.back().is_zero()) throw ImpossibleEvidence();
        return values;
    }

    Options options_;
    bool once_;
    mutable std::mutex mutex_;
    mutable CompiledPtr circuit_, by_entry_;
    static constexpr double first_credit = 3e8;  // steps; about a second, which any engine may spend on planning
    /// The steps that a circuit for all evidence may take, and those in which it last failed.
    mutable std::atomic<double> credit_{first_credit}, too_few_{0};
};

inline void register_compile(Registry& registry) { registry.add<CompileSolver>(); }

}  // namespace factorix::detail
