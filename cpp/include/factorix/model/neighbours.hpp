// Who is linked to whom in a factor graph.
#pragma once
#include <algorithm>
#include <vector>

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
    Components found{0, std::vector<Index>(graph.num_vars(), no_index)};
    std::vector<bool> visited(graph.num_factors());
    std::vector<Index> pending;
    for (Index start = 0; start < graph.num_vars(); ++start) {
        if (found.of[start] != no_index) continue;
        found.of[start] = found.count++;
        for (pending = {start}; !pending.empty();) {
            const Index i = pending.back();
            pending.pop_back();
            for (const Index f : graph.factors_of(i)) {
                if (visited[f]) continue;
                visited[f] = true;
                for (const Index j : graph.scope(f)) {
                    if (found.of[j] == no_index) {
                        found.of[j] = found.of[i];
                        pending.push_back(j);
                    } else if (j != i) {
                        found.acyclic = false;
                    }
                }
            }
        }
    }
    return found;
}

}  // namespace factorix::detail
