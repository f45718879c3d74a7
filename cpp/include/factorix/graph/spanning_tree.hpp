// Spanning forests of a graph given as a list of edges.
// J. B. Kruskal, "On the shortest spanning subtree of a graph and the traveling salesman problem", Proc. AMS 7, 1956.
#pragma once
#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include <factorix/graph/colouring.hpp>

namespace factorix::detail {

/// Union-find over the nodes 0, 1, ...
class DisjointSets {
public:
    explicit DisjointSets(std::size_t nodes) : parent_(nodes) { std::iota(parent_.begin(), parent_.end(), 0U); }

    /// The lowest node of the set that holds `node`.
    std::uint32_t find(std::uint32_t node) {
        while (parent_[node] != node) node = parent_[node] = parent_[parent_[node]];
        return node;
    }

    /// Merges the sets of `a` and `b`; false if they were one already.
    bool unite(std::uint32_t a, std::uint32_t b) {
        a = find(a);
        b = find(b);
        parent_[std::max(a, b)] = std::min(a, b);
        return a != b;
    }

private:
    std::vector<std::uint32_t> parent_;
};

/// The variables that factors connect, counting variable i of factor f only if `joins(f, i)`. Where a factor closes a
/// cycle, `on_cycle` gets a variable of that set.
template <class Tables, class Joins, class OnCycle>
DisjointSets connected_sets(const Tables& model, const Joins& joins, const OnCycle& on_cycle) {
    DisjointSets sets(model.num_vars());
    for (std::uint32_t f = 0; f < model.num_factors(); ++f) {
        const std::uint32_t* first = nullptr;
        for (const std::uint32_t& i : model.scope(f)) {
            if (!joins(f, i)) continue;
            if (first != nullptr && !sets.unite(*first, i)) on_cycle(i);
            if (first == nullptr) first = &i;
        }
    }
    return sets;
}

using NodePair = std::pair<std::uint32_t, std::uint32_t>;

/// The positions in `edges` of a spanning forest of greatest total weight, heaviest first. Ties go to the earlier edge.
inline std::vector<std::uint32_t> maximum_spanning_forest(std::size_t nodes, const std::vector<NodePair>& edges,
                                                          const std::vector<double>& weights) {
    std::vector<std::uint32_t> order(edges.size());
    std::iota(order.begin(), order.end(), 0U);
    std::sort(order.begin(), order.end(), [&](std::uint32_t a, std::uint32_t b) {
        return weights[a] > weights[b] || (weights[a] == weights[b] && a < b);
    });
    DisjointSets components(nodes);
    std::vector<std::uint32_t> forest;
    for (const std::uint32_t edge : order) {
        if (components.unite(edges[edge].first, edges[edge].second)) forest.push_back(edge);
    }
    return forest;
}

/// A forest hung from the lowest node of each component.
struct RootedForest {
    static constexpr std::uint32_t nothing = std::numeric_limits<std::uint32_t>::max();

    std::vector<std::uint32_t> order;   ///< Every node, breadth first: parents come before their children.
    std::vector<std::uint32_t> parent;  ///< nothing for a root.
};

/// Roots the forest `edges`. If the edges have cycles, this is their breadth-first spanning forest.
inline RootedForest root_forest(std::size_t nodes, const std::vector<NodePair>& edges) {
    std::vector<std::uint32_t> node_of_end;  // edge e has the ends 2e and 2e + 1
    node_of_end.reserve(2 * edges.size());
    for (const auto& [a, b] : edges) node_of_end.insert(node_of_end.end(), {a, b});
    Classes ends = group_by(node_of_end);
    ends.starts.resize(nodes + 1, ends.starts.back());

    RootedForest forest;
    forest.parent.assign(nodes, RootedForest::nothing);
    std::vector<bool> seen(nodes, false);
    for (std::uint32_t root = 0; root < nodes; ++root) {
        if (seen[root]) continue;
        seen[root] = true;
        forest.order.push_back(root);
        for (std::size_t next = forest.order.size() - 1; next < forest.order.size(); ++next) {
            const std::uint32_t node = forest.order[next];
            for (std::uint32_t at = ends.starts[node]; at < ends.starts[node + 1]; ++at) {
                const std::uint32_t child = node_of_end[ends.items[at] ^ 1U];
                if (seen[child]) continue;
                seen[child] = true;
                forest.parent[child] = node;
                forest.order.push_back(child);
            }
        }
    }
    return forest;
}

}  // namespace factorix::detail
