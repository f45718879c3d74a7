// A junction tree seen from outside: its cliques, for people to look at, and its slices, for other processes to solve.
#pragma once
#include <utility>
#include <vector>

#include <factorix/infer/engine.hpp>

namespace factorix::detail::jtree {

/// The cliques, each sorted, and the pairs of them that the tree joins.
using Outline = std::pair<std::vector<std::vector<Index>>, std::vector<std::pair<Index, Index>>>;
FACTORIX_API Outline outline(const Topology& model, const Progress& progress);

/// The variables to condition on, so that each slice of the question fits in the engine's memory.
FACTORIX_API std::vector<Index> sliced_vars(const Engine& engine, Request request, bool max, double max_slowdown);

}  // namespace factorix::detail::jtree

#ifndef FACTORIX_COMPILED
#include <factorix/methods/jtree/outline.ipp>
#endif
