// Fitting a model to rows in memory, with the engines of the built-in registry.
#pragma once
#include <factorix/learn/structure.hpp>
#include <factorix/learn/unfolded.hpp>
#include <factorix/methods/registry.hpp>

namespace factorix {

/// Columns of state numbers by variable index, with -1 for a missing cell. A variable with no column is hidden.
using Dataset = Cases;

struct Fit {
    FactorGraph model;
    /// After each iteration; empty if the engine has no estimate of ln Z.
    std::vector<double> log_likelihood;
    /// Of a Markov network's features.
    std::vector<double> weights;
    RunInfo info;
};

namespace detail::learn {

template <class Fitter, class Options>
Fit fit_with(const FactorGraph& graph, const Dataset& rows, const Options& options, bool pseudo,
             const Progress& progress) {
    const Unfolded unfolded(graph.snapshot());
    CommonOptions common = options;
    common.time_limit = infinity;
    Expectation engine(registry(), options.method, common);
    Fitter fitter(unfolded.model(), unfolded.adapted(options), engine);
    TrainingSet set(unfolded.model(), pseudo);
    rows.check(graph);
    set.add(rows, 0, options.threads, progress);
    try {
        fitter.run(
            [&](const Model& model, const Progress& now) {
                return pseudo ? set.pseudo_statistics(model, options.threads, now) : set.statistics(model, engine, now);
            },
            progress);
    } catch (const Cancelled&) {
        if (!fitter.best()) throw;
    }
    const FitResult& best = *fitter.best();
    Fit fit{unfolded.folded(best.model),
            best.log_likelihood,
            {},
            {options.method, best.statistics.exact, best.converged, best.iterations}};
    if constexpr (std::is_same_v<Fitter, MarkovFitter>) fit.weights = fitter.weights();
    return fit;
}

}  // namespace detail::learn

/// Fits a network's conditional tables: by counting where the rows are complete, by EM where not. If the listener
/// throws `Cancelled`, the best model so far is returned, as not converged.
inline Fit fit(const FactorGraph& network, const Dataset& rows, const EmOptions& options = {},
               const Progress& progress = {}) {
    return detail::learn::fit_with<Em>(network, rows, options, false, progress);
}

/// Fits a Markov network's tables, or the weights of its features.
inline Fit fit(const FactorGraph& graph, const Dataset& rows, const MarkovOptions& options,
               const Progress& progress = {}) {
    return detail::learn::fit_with<MarkovFitter>(graph, rows, options,
                                                 options.objective == MarkovOptions::Objective::pseudo, progress);
}

}  // namespace factorix
