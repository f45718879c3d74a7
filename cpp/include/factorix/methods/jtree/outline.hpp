// A junction tree seen from outside: its cliques, for people to look at, and its slices and its circuit, for other
// programs to evaluate.
#pragma once
#include <cstdint>
#include <utility>
#include <vector>

#include <factorix/infer/engine.hpp>

namespace factorix::detail::jtree {

/// The cliques, each sorted, and the pairs of them that the tree joins.
using Outline = std::pair<std::vector<std::vector<Index>>, std::vector<std::pair<Index, Index>>>;
FACTORIX_API Outline outline(const Topology& model, const Progress& progress);

/// The variables to condition on, so that each slice of the question fits in the engine's memory.
FACTORIX_API std::vector<Index> sliced_vars(const Engine& engine, Request request, bool max, double max_slowdown);

/// Z as one list of values, of which it is the last: a weight for each state of each variable, in order; then the
/// parameters; then the sums. Each term of a sum is the product of two earlier values.
struct FlatCircuit {
    std::size_t weights = 0;
    std::vector<double> log_parameters;
    std::vector<std::uint32_t> lengths;   ///< The number of terms in each sum.
    std::vector<std::uint32_t> operands;  ///< Two for each term.
};

/// The circuit that serves any evidence. Throws `TooLarge`, with the size, if it has more than `most_terms` terms.
FACTORIX_API FlatCircuit flat_circuit(const Model& given, std::size_t most_terms, const Progress& progress);

}  // namespace factorix::detail::jtree

#ifndef FACTORIX_COMPILED
#include <factorix/methods/jtree/outline.ipp>
#endif
