#pragma once
#include <factorix/infer/engine.hpp>
#include <factorix/learn/fit.hpp>
#include <factorix/learn/fitters.hpp>

#ifndef FACTORIX_COMPILED
#include <factorix/methods/registry.hpp>
#endif

namespace factorix {
namespace detail::learn {

/// Returns `work(progress)`, and cancels that after so many seconds. A deadline in the handle would not do: an engine
/// would answer roughly to meet it, and the fit would take that for an E-step.
template <class Work>
auto stopped_after(double seconds, const Progress& progress, const Work& work) {
    if (seconds == infinity) return work(progress);
    const Progress clock = Progress().within(seconds);
    try {
        return work(Progress([&](const Progress::Status& status) {
            progress.report(status.stage, status.done, status.total);
            if (clock.out_of_time()) throw Cancelled();
        }));
    } catch (const Cancelled&) {
        if (!clock.out_of_time()) throw;
        throw OutOfTime("the time limit came before there was any model; raise it, or learn from fewer rows");
    }
}

template <class Options>
Fit fit_with(const FactorGraph& graph, const Dataset& rows, const Options& options, bool pseudo,
             const Progress& outer) {
    return stopped_after(options.time_limit, outer, [&](const Progress& progress) {
        const Unfolded unfolded(graph.snapshot(), options.memory_limit);
        CommonOptions common = options;
        common.time_limit = infinity;
        Expectation engine(registry(), options.method, common);
        const std::unique_ptr<Fitter> fitter = make_fitter(unfolded, options, engine);
        TrainingSet set(unfolded.model(), pseudo);
        rows.check(graph);
        set.add(rows, 0, options.threads, progress);
        try {
            fitter->run([&](const Model& model, const Progress& now) { return set.statistics(model, engine, now); },
                        progress);
        } catch (const Cancelled&) {
            if (!fitter->best()) throw;
        }
        const FitResult best = fitter->best().value();
        RunInfo info{options.method, best.statistics.exact, best.converged, best.iterations};
        return Fit{unfolded.folded(best.model), best.log_likelihood, best.weights, std::move(info), best.coverage};
    });
}

}  // namespace detail::learn

FACTORIX_API Fit fit(const FactorGraph& network, const Dataset& rows, const EmOptions& options,
                     const Progress& progress) {
    return detail::learn::fit_with(network, rows, options, false, progress);
}

FACTORIX_API Fit fit(const FactorGraph& graph, const Dataset& rows, const MarkovOptions& options,
                     const Progress& progress) {
    return detail::learn::fit_with(graph, rows, options, options.objective == MarkovOptions::Objective::pseudo,
                                   progress);
}

FACTORIX_API FactorGraph learn_structure(const Topology& variables, const Dataset& rows,
                                         const StructureOptions& options, const Progress& progress) {
    if (!options.interventions.empty())
        throw Unsupported("learn_structure fits its tables to every row, so it takes no interventions");
    const Progress clock = Progress().within(options.time_limit);
    const auto parents = detail::learn::stopped_after(options.time_limit, progress, [&](const Progress& inner) {
        return detail::learn::learn_arcs(variables, rows, options, inner).parents;
    });
    EmOptions tables;
    static_cast<CommonOptions&>(tables) = options;
    tables.time_limit = std::max(clock.seconds_left(), std::numeric_limits<double>::min());
    tables.equivalent_sample_size = options.equivalent_sample_size;
    const FactorGraph network(detail::learn::uniform_network(variables, parents, options.memory_limit));
    return fit(network, rows, tables, progress).model;
}

FACTORIX_API FactorGraph learn_structure(const EvidenceBatch& rows, const StructureOptions& options,
                                         const Progress& progress) {
    const Model variables = ModelBuilder(VarSet(rows.vars())).build();
    return learn_structure(variables, rows.cases(variables), options, progress);
}

}  // namespace factorix
