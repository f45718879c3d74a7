// A junction tree in its textbook form: maximal cliques, joined so that those which hold any one variable are
// connected.
#pragma once
#include <algorithm>
#include <utility>
#include <vector>

#include <factorix/graph/contraction_tree.hpp>
#include <factorix/graph/elimination.hpp>
#include <factorix/graph/spanning_tree.hpp>

namespace factorix::detail {

struct CliqueTree {
    std::vector<std::vector<Index>> cliques;  ///< Each is sorted.
    std::vector<NodePair> edges;              ///< Components are joined by edges with nothing in common.
};

/// The cliques of an elimination order. No table is allocated, but `TooLarge` is thrown if the order is given up.
inline CliqueTree clique_tree(Hypergraph graph, const OrderOptions& options = {}, const Progress& progress = {}) {
    for (Index v = 0; v < graph.num_vars(); ++v) graph.scopes.add({&v, 1});
    const EliminationOrder order = elimination_order(graph, options, progress);
    if (order.given_up) throw TooLarge(concat("a clique would have more than 2^", options.give_up_bits, " states"));
    const ContractionTree tree = contraction_tree(graph, order.order);

    // A clique that is no more than a separator merges with the neighbour across it.
    std::vector<std::vector<Index>> cliques(tree.size());
    DisjointSets merged(tree.size());
    std::vector<NodePair> links;
    for (Index n = tree.unit + 1; n < tree.size(); ++n) {
        const Index children[] = {tree.nodes[n].left, tree.nodes[n].right};
        std::vector<Index>& own = cliques[n];
        for (const Index child : children) own.insert(own.end(), tree.scopes[child].begin(), tree.scopes[child].end());
        std::sort(own.begin(), own.end());
        own.erase(std::unique(own.begin(), own.end()), own.end());
        for (const Index child : children) {
            if (tree.is_leaf(child)) continue;
            Index smaller = merged.find(child), larger = merged.find(n);
            if (cliques[smaller].size() > cliques[larger].size()) std::swap(smaller, larger);
            if (cliques[smaller].size() > tree.scopes[child].size()) {
                links.emplace_back(child, n);
                continue;
            }
            merged.unite(smaller, larger);
            cliques[smaller].clear();
            if (merged.find(n) == smaller) cliques[smaller].swap(cliques[larger]);
        }
    }
    CliqueTree out;
    std::vector<Index> position(tree.size());
    for (Index n = 0; n < tree.size(); ++n) {
        position[n] = static_cast<Index>(out.cliques.size());
        if (!cliques[n].empty()) out.cliques.push_back(std::move(cliques[n]));
    }
    for (const auto& [a, b] : links) out.edges.emplace_back(position[merged.find(a)], position[merged.find(b)]);
    return out;
}

}  // namespace factorix::detail
