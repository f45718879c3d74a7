// Independence that can be read off a graph. Each query visits an arc at most twice.
// d-separation is the "Bayes ball" of R. Shachter, UAI 1998: a trail passes through an unobserved node unless both arcs
// point into it, and through an observed node only then.
#pragma once
#include <cstdint>
#include <utility>
#include <vector>

#include <factorix/graph/hypergraph.hpp>
#include <factorix/model/topology.hpp>

namespace factorix::detail {

/// For each variable, 1 if it is in the set and otherwise 0.
using VariableMask = std::vector<std::uint8_t>;

inline VariableMask mask_of(const Topology& graph, Span<const Index> members) {
    VariableMask mask(graph.num_vars());
    for (const Index i : members) mask.at(i) = 1;
    return mask;
}

/// All that is reached from `sources`, when `expand(i, visit)` calls `visit` for each successor of i.
template <class Expand>
VariableMask reached_from(const Topology& graph, Span<const Index> sources, const Expand& expand) {
    VariableMask reached = mask_of(graph, sources);
    std::vector<Index> pending = sources.to_vector();
    const auto visit = [&](Index j) {
        if (std::exchange(reached[j], 1) == 0) pending.push_back(j);
    };
    while (!pending.empty()) {
        const Index i = pending.back();
        pending.pop_back();
        expand(i, visit);
    }
    return reached;
}

/// `sources` and their ancestors in a network.
inline VariableMask ancestors(const Topology& network, Span<const Index> sources) {
    return reached_from(network, sources, [&](Index i, const auto& visit) {
        for (const Index parent : network.parents(i)) visit(parent);
    });
}

/// `sources` and their descendants in a network.
inline VariableMask descendants(const Topology& network, Span<const Index> sources) {
    return reached_from(network, sources, [&](Index i, const auto& visit) {
        for (const Index child : network.factors_of(i)) visit(child);
    });
}

/// Whether every path of shared factors from `sources` to `targets` touches `given`. The three sets must be disjoint.
inline bool separated(const Topology& graph, Span<const Index> sources, Span<const Index> targets,
                      Span<const Index> given) {
    const VariableMask blocked = mask_of(graph, given), wanted = mask_of(graph, targets);
    std::vector<std::uint8_t> crossed(graph.num_factors());
    bool met = false;
    reached_from(graph, sources, [&](Index i, const auto& visit) {
        for (const Index f : graph.factors_of(i)) {
            if (met || std::exchange(crossed[f], 1) != 0) continue;
            for (const Index j : graph.scope(f)) {
                met = met || wanted[j] != 0;
                if (blocked[j] == 0) visit(j);
            }
        }
    });
    return !met;
}

/// Whether `given` blocks every trail between `sources` and `targets`. The three sets must be disjoint.
inline bool d_separated(const Topology& network, Span<const Index> sources, Span<const Index> targets,
                        Span<const Index> given) {
    enum Mark : std::uint8_t { observed = 1, target = 2, from_child = 4, from_parent = 8 };
    VariableMask marks = mask_of(network, given);
    for (const Index i : targets) marks.at(i) |= target;
    std::vector<std::pair<Index, Mark>> arrivals;
    const auto arrive = [&](Index i, Mark side) {
        if ((marks.at(i) & side) == 0) arrivals.emplace_back(i, side);
        marks[i] |= side;
    };
    for (const Index i : sources) arrive(i, from_child);
    for (std::size_t next = 0; next < arrivals.size();) {
        const auto [i, side] = arrivals[next++];
        if ((marks[i] & target) != 0) return false;
        const bool is_observed = (marks[i] & observed) != 0;
        if (is_observed == (side == from_parent)) {
            for (const Index parent : network.parents(i)) arrive(parent, from_child);
        }
        if (is_observed) continue;
        for (const Index child : network.factors_of(i)) {
            if (child != i) arrive(child, from_parent);
        }
    }
    return true;
}

/// The sorted neighbours of each variable: those that share a factor with it. For a network, that is its moral graph.
inline IndexLists neighbour_lists(const Topology& graph) {
    IndexLists lists;
    std::vector<Index> last_seen_by(graph.num_vars(), no_index);
    for (Index i = 0; i < graph.num_vars(); ++i) {
        last_seen_by[i] = i;
        for (const Index f : graph.factors_of(i)) {
            for (const Index j : graph.scope(f)) {
                if (std::exchange(last_seen_by[j], i) != i) lists.push(j);
            }
        }
        lists.close();
        if (i % 1024 == 0) MemoryLimit{}.require(32 * static_cast<double>(lists.total()), "the list of edges");
    }
    return lists.transposed(graph.num_vars());  // the same lists, since the relation is symmetric, but sorted
}

}  // namespace factorix::detail
