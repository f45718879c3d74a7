// Learning a model's tables, or a network's arcs as well, from rows in memory.
#pragma once
#include <factorix/infer/batch_result.hpp>
#include <factorix/learn/structure.hpp>
#include <factorix/model/factor_graph.hpp>

namespace factorix {

/// Rows that borrow their columns, by variable index, and may have weights. An `EvidenceBatch` owns them, by variable.
/// In both, -1 is a missing cell, and a variable with no column is hidden.
using Dataset = Cases;

struct Fit {
    FactorGraph model;
    /// After each iteration; empty if the engine has no estimate of ln Z.
    std::vector<double> log_likelihood;
    /// Of a Markov network's features.
    std::vector<double> weights;
    RunInfo info;
    Coverage coverage;
};

/// Fits a network's conditional tables: by counting where the rows are complete, by EM where not. At the time limit,
/// or if the listener throws `Cancelled`, it returns the best model so far, as not converged. If there is none yet, it
/// throws `OutOfTime` or `Cancelled`.
FACTORIX_API Fit fit(const FactorGraph& network, const Dataset& rows, const EmOptions& options,
                     const Progress& progress = {});

/// Fits a Markov network's tables, or the weights of its features.
FACTORIX_API Fit fit(const FactorGraph& graph, const Dataset& rows, const MarkovOptions& options,
                     const Progress& progress = {});

/// Fits a Bayesian network as one, and any other model as a Markov network.
inline Fit fit(const FactorGraph& model, const Dataset& rows) {
    return model.is_network() ? fit(model, rows, EmOptions{}) : fit(model, rows, MarkovOptions{});
}

/// Each of those, for rows by variable.
template <class... Rest>
Fit fit(const FactorGraph& model, const EvidenceBatch& rows, const Rest&... rest) {
    return fit(model, rows.cases(model), rest...);
}

/// A network over `variables`, whose factors are ignored. Its arcs are learnt, and its tables have BDeu's prior.
FACTORIX_API FactorGraph learn_structure(const Topology& variables, const Dataset& rows,
                                         const StructureOptions& options = {}, const Progress& progress = {});

/// The same over the variables of `rows`. The options number those in the order of their labels.
FACTORIX_API FactorGraph learn_structure(const EvidenceBatch& rows, const StructureOptions& options = {},
                                         const Progress& progress = {});

inline double structure_score(const Topology& network, const EvidenceBatch& rows,
                              const StructureOptions& options = {}) {
    return structure_score(network, rows.cases(network), options);
}

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/learn/fit.ipp>
#endif
