// Who is linked to whom in a factor graph.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/graph/spanning_tree.hpp>
#include <factorix/model/topology.hpp>

namespace factorix::detail {

/// The variables that share a factor with variable i, in order.
inline std::vector<Index> markov_blanket(const Topology& graph, Index i) {
    std::vector<Index> blanket;
    for (const Index f : graph.factors_of(i)) {
        for (const Index j : graph.scope(f)) {
            if (j != i) blanket.push_back(j);
        }
    }
    std::sort(blanket.begin(), blanket.end());
    blanket.erase(std::unique(blanket.begin(), blanket.end()), blanket.end());
    return blanket;
}

struct Components {
    Index count = 0;
    /// The component of each variable. They are numbered in the order of their first variables.
    std::vector<Index> of;
    /// Whether the factor graph has no cycle. Two factors over the same pair make one.
    bool acyclic = true;
};

inline Components components(const Topology& graph) {
    Components found{0, std::vector<Index>(graph.num_vars())};
    const auto all = [](Index /*f*/, Index /*i*/) { return true; };
    DisjointSets sets = connected_sets(graph, all, [&](Index /*i*/) { found.acyclic = false; });
    for (Index i = 0; i < graph.num_vars(); ++i)
        found.of[i] = sets.find(i) == i ? found.count++ : found.of[sets.find(i)];
    return found;
}

}  // namespace factorix::detail
