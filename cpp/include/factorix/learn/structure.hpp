// Learns the arcs of a Bayesian network from rows. Near ties go to the lower index, so the result depends on the
// variables' labels but not on the order of the columns or the number of threads.
#pragma once
#include <factorix/learn/options.hpp>
#include <factorix/support/linkage.hpp>

namespace factorix {

/// The score of a network's arcs on rows without gaps, in nats. Higher is better.
FACTORIX_API double structure_score(const Topology& network, const Cases& cases, const StructureOptions& options = {});

namespace detail::learn {

struct LearntArcs {
    /// Each variable's, sorted.
    Parents parents;
    /// Those of the arcs whose direction is settled neither by the rows nor by the options.
    std::vector<Arc> reversible;
};

/// It leaves a part of the time limit for the fit of the tables.
FACTORIX_API LearntArcs learn_arcs(const Topology& variables, const Cases& cases, StructureOptions options,
                                   const Progress& progress);

/// Learns arcs from the resamples numbered `first` to `last` - 1. Entry [a * variables + b] of the result is how many
/// of them have a -> b, where a reversible arc counts half each way.
FACTORIX_API std::vector<double> resampled_arcs(const Topology& variables, const Cases& cases, StructureOptions options,
                                                std::size_t first, std::size_t last, const Progress& progress);

/// A network over `variables` with these arcs and uniform tables.
FACTORIX_API Model uniform_network(const Topology& variables, const Parents& parents, MemoryLimit limit);

}  // namespace detail::learn
}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/learn/structure.ipp>
#endif
