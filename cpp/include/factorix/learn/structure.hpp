// Learns the arcs of a Bayesian network from rows. Near ties go to the lower index, so the result depends on the
// variables' labels but not on the order of the columns or the number of threads.
#pragma once
#include <factorix/learn/options.hpp>
#include <factorix/support/linkage.hpp>

namespace factorix {

/// The score of a network's arcs on rows without gaps, in nats. Higher is better.
FACTORIX_API double structure_score(const Topology& network, const Cases& cases, const StructureOptions& options = {});

namespace detail::learn {

/// Each variable's parents, sorted. It leaves a part of the time limit for the fit of the tables.
FACTORIX_API Parents learn_arcs(const Topology& variables, const Cases& cases, StructureOptions options,
                                const Progress& progress);

/// A network over `variables` with these arcs and uniform tables.
FACTORIX_API Model uniform_network(const Topology& variables, const Parents& parents, MemoryLimit limit);

}  // namespace detail::learn
}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/learn/structure.ipp>
#endif
