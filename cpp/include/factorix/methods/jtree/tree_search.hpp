// The search for a cheap contraction tree: elimination orders, and then annealing. Its steps are counted, not timed, in
// proportion to the cost of the best tree so far, so that the same options give the same tree on any machine.
#pragma once
#include <cmath>
#include <vector>

#include <factorix/graph/annealing.hpp>
#include <factorix/graph/elimination.hpp>
#include <factorix/methods/jtree/options.hpp>

namespace factorix::detail::jtree {

/// An order is given up at a table of 2^60 entries. Annealing never brings one of those within reach.
inline constexpr double give_up_bits = 60;

/// A graph is at least as wide as any piece of it. So the piece around the middle variable of a large one may show in
/// milliseconds that it is hopeless. This returns the piece's order if that was given up.
inline std::optional<EliminationOrder> hopeless_piece(const Hypergraph& graph, const Progress& progress) {
    constexpr double area = 3 * give_up_bits * give_up_bits;  // a round piece of a grid is sqrt(area / 2) bits wide
    constexpr double least_ratio = 4;                         // of the whole to the piece, for the trial to pay
    const auto area_of = [&](Index v) { return std::pow(std::ilogb(graph.states[v]), 2); };
    const Index middle = graph.num_vars() / 2;
    const bool nearly_a_forest = graph.scopes.total() < graph.scopes.size() + graph.num_vars() + area;
    if (nearly_a_forest || graph.num_vars() * area_of(middle) < least_ratio * area) return std::nullopt;
    const IndexLists scopes_of = graph.scopes.transposed(graph.num_vars());
    std::vector<Index> members{middle}, local(graph.num_vars(), no_index);
    std::vector<bool> added(graph.scopes.size());
    Hypergraph piece;
    local[middle] = 0;
    double covered = 0;
    for (std::size_t k = 0; k < members.size(); ++k) {  // NOLINT(modernize-loop-convert): it grows
        piece.states.push_back(graph.states[members[k]]);
        for (const Index scope : scopes_of[members[k]]) {
            if (added[scope]) continue;
            added[scope] = true;
            for (const Index v : graph.scopes[scope]) {
                if (local[v] == no_index && covered < area) {
                    local[v] = static_cast<Index>(members.size());
                    covered += area_of(members.emplace_back(v));
                }
                if (local[v] != no_index) piece.scopes.push(local[v]);
            }
            piece.scopes.close();
        }
    }
    OrderOptions options;
    options.most_work = 0;
    options.give_up_bits = give_up_bits;
    EliminationOrder order = elimination_order(piece, options, progress);
    if (!order.given_up) return std::nullopt;
    return order;
}

/// The entries of the tables that the largest step touches.
inline double largest_step(const ContractionTree& tree) {
    double most = 0;
    for (Index n = tree.unit + 1; n < tree.size(); ++n) {
        double entries = tree.nodes[n].size;
        for (const Index child : {tree.nodes[n].left, tree.nodes[n].right}) {
            entries += tree.is_leaf(child) ? 0 : tree.nodes[child].size;
        }
        most = std::max(most, entries);
    }
    return most;
}

struct FoundTree {
    ContractionTree tree;  ///< It has no nodes if the search gave up.
    Cost least;            ///< Then, what the graph was seen to need at least.
    double work = 0;       ///< The steps that were spent.
};

/// Spends `effort` steps for each operation of the best tree, and at most about `most_work`. `stages` is as in
/// `OrderOptions`.
inline FoundTree find_tree(const Hypergraph& graph, Span<const Index> stages, const JunctionTreeOptions& options,
                           double effort, double most_work, const Progress& progress) {
    constexpr double order_share = 0.25;      // of the steps, since annealing gains more from them than further orders
    constexpr double steps_a_sweep = 100;     // for each node; fewer steps cannot move every node even once
    constexpr double first_sweeps = 3;        // in the first round
    constexpr double most_rounds = 30;        // each cools afresh, so many short ones waste their steps
    constexpr double stalled_above = 0.9;     // of the cost before the round
    constexpr double mixing_sweeps = 30;      // for each variable; a round this long has had its chance
    constexpr double hopeless_cost = 0x1p46;  // about a day; such a tree gets only one round's share of the steps

    const bool anneals = options.heuristic == Heuristic::search && stages.empty();
    OrderOptions ordering;
    ordering.heuristic = options.heuristic;
    ordering.effort = effort * (anneals ? order_share : 1);
    ordering.most_work = most_work * order_share * (anneals ? order_share : 1);
    ordering.give_up_bits = give_up_bits;
    ordering.seed = options.seed;
    ordering.stages = stages;
    std::optional<EliminationOrder> order = hopeless_piece(graph, progress);
    if (!order) order = elimination_order(graph, ordering, progress);

    FoundTree found;
    found.least.operations = order->entries;
    found.least.width = order->bits - 1;
    found.least.bytes = sizeof(double) * entries_of(found.least.width);
    found.work = order->work;
    if (order->given_up) return found;
    ContractionTree& tree = found.tree;
    tree = arranged(contraction_tree(graph, order->order, stages, progress), graph.num_vars(), progress);

    // Rounds of doubling length, so that the effort follows the cost as it falls.
    const double sweep = steps_a_sweep * tree.size();
    double round = first_sweeps * sweep;
    for (std::uint64_t k = 0; anneals && !progress.out_of_time(); ++k, round *= 2) {
        const double before = tree.cost();
        const double left =
            std::min(effort * before, most_work / (before > hopeless_cost ? most_rounds : 1)) - found.work;
        if (left < (k == 0 ? sweep : round / 2)) break;
        const bool last = left < round + 2 * round;
        round = last ? left : std::max(round, left / most_rounds);
        tree = annealed(std::move(tree), graph, round, Random(options.seed, k), progress);
        found.work += round;
        if (tree.cost() <= stalled_above * before) continue;
        if (round > mixing_sweeps * sweep * graph.num_vars()) break;
        if (!options.memory_limit.allows(sizeof(double) * largest_step(tree))) break;
    }
    return found;
}

}  // namespace factorix::detail::jtree
