// Bayesian networks: factor graphs in which factor i is the conditional table of variable i.
#pragma once
#include <string>
#include <utility>
#include <vector>

#include <factorix/model/factor_graph.hpp>
#include <factorix/model/peeling.hpp>
#include <factorix/model/structured.hpp>
#include <factorix/support/linkage.hpp>

namespace factorix {
namespace detail {

/// A fault in one node of a network, so that a reader can say where its file defines that node.
struct InvalidNode : InvalidInput {
    InvalidNode(Index node, const std::string& message) : InvalidInput(message), variable(node) {}
    Index variable;
};

/// The variables of a network, each after its parents. Throws `InvalidInput`, naming a cycle, if there is no such
/// order.
inline std::vector<Index> topological_order(const Topology& network) {
    enum Mark : std::uint8_t { unseen, open, done };
    std::vector<Mark> marks(network.num_vars(), unseen);
    std::vector<Index> order;
    std::vector<std::pair<Index, std::size_t>> path;  // a variable, and how many of its parents have been followed
    for (Index start = 0; start < network.num_vars(); ++start) {
        if (marks[start] == unseen) path.emplace_back(start, 0);
        while (!path.empty()) {
            const Index i = path.back().first;
            marks[i] = open;
            if (path.back().second == network.parents(i).size()) {
                marks[i] = done;
                order.push_back(i);
                path.pop_back();
                continue;
            }
            const Index parent = network.parents(i)[path.back().second++];
            if (marks[parent] == unseen) path.emplace_back(parent, 0);
            if (marks[parent] != open) continue;
            std::string cycle = network.name(parent);
            for (auto step = path.rbegin(); step->first != parent; ++step) cycle += " -> " + network.name(step->first);
            throw InvalidNode(parent, "the network has a cycle: " + cycle + " -> " + network.name(parent));
        }
    }
    return order;
}

/// What the rows of conditional tables are.
enum class Rows : std::uint8_t {
    probabilities,  ///< They must sum to 1 but for rounding.
    weights,        ///< Any positive sum will do.
};

/// Whether factor f sums to 1 over variable i, whatever the others are. Even a network's need not, after a write.
inline bool is_conditional(const Model& model, Index f, Index i) {
    if (model.kind(f) != TableKind::dense) return is_noisy(model.kind(f)) && model.scope(f).back() == i;
    const AxisView axis(model, f, i);
    const double rounding = 1e-14 + 4e-16 * static_cast<double>(axis.states);  // of rescaling a row, and summing it
    bool sums_to_1 = true;
    axis.each_row([&, table = model.table(f).data()](std::size_t first) {
        sums_to_1 = sums_to_1 && std::abs(axis.row_total(table, first) - 1) <= rounding;
    });
    return sums_to_1;
}

/// The factors that sum to 1 over a variable which is not `needed` and which no other factor has, once those before
/// them are gone (R. Shachter, 1986). Each comes as (factor, variable), the leaves first.
inline std::vector<std::pair<Index, Index>> barren_nodes(const Model& model, Span<const Index> needed) {
    return peel_leaves(model, needed, [&](Index f, Index i) { return is_conditional(model, f, i); });
}

[[noreturn]] inline void reject_row(const Model& network, Index child, std::size_t linear, double total) {
    Assignment x(network.num_vars());
    for (const Index i : network.scope(child)) {
        x[i] = static_cast<State>(linear % network.states(i));
        linear /= network.states(i);
    }
    std::vector<std::string> given;
    for (const Index i : network.parents(child)) given.push_back(network.name(i) + "=" + network.state_name(i, x[i]));
    throw InvalidNode(child, concat("the probabilities of ", network.name(child), given.empty() ? "" : " given ",
                                    listed(given), " sum to ", total, ", not 1"));
}

inline void rescale_rows(const Model& network, Index child, Rows rows, double* table) {
    const AxisView axis(network, child, child);
    axis.each_row([&](std::size_t first) {
        const double total = axis.row_total(table, first);
        if (std::abs(total - 1) <= 2e-16 * network.states(child))
            return;  // so that saving and loading changes no digit
        if (rows == Rows::weights ? !(total > 0 && total < infinity) : !sums_to_one(total, axis.states)) {
            reject_row(network, child, first, total);
        }
        for (std::size_t s = 0; s < axis.states; ++s) table[first + s * axis.stride] /= total;
    });
}

/// `model` as a network, with its rows rescaled to sum to 1. Factor i must list the parents of variable i and then i
/// itself. Throws `InvalidInput`, naming the variable and the row, for a cycle or a row that is too far off.
inline Model as_network(const Model& model, Names names = {}, Rows rows = Rows::probabilities) {
    const Model network = model.annotated(std::move(names), true);
    if (network.num_factors() != network.num_vars()) throw InvalidInput("a network needs one table for each variable");
    Buffer<double> numbers = network.numbers();
    for (Index i = 0; i < network.num_vars(); ++i) {
        if (network.scope(i).empty() || network.given_scope(i).back() != i) {
            throw InvalidInput(concat("factor ", i, " of a network must end with variable ", network.name(i)));
        }
        if (network.in_logs(i)) {
            throw InvalidNode(i, "the probabilities of " + network.name(i) + " are beyond the range of floats");
        }
        if (network.kind(i) == TableKind::dense) {
            rescale_rows(network, i, rows, &numbers[network.table_offset(network.table_id(i))]);
        }
    }
    topological_order(network);
    return {network, std::move(numbers)};
}

}  // namespace detail

class BayesianNetwork : public FactorGraph {
public:
    struct Node {
        std::string name;
        std::vector<std::string> states;
        std::vector<std::string> parents{};
        /// A distribution over `states` for each joint state of the parents, the last parent fastest. If it is left
        /// out, as before learning, each is uniform.
        std::vector<double> table{};
    };

    /// From nodes in any order, which get the labels 0, 1, and so on:
    ///
    ///     BayesianNetwork garden{{"Rain", {"no", "yes"}, {}, {0.8, 0.2}},
    ///                            {"Wet", {"no", "yes"}, {"Rain"}, {0.9, 0.1, 0.2, 0.8}}};
    BayesianNetwork(std::initializer_list<Node> nodes)
        : FactorGraph(network_of(Span<const Node>(nodes.begin(), nodes.size()))) {}
    explicit BayesianNetwork(const std::vector<Node>& nodes) : FactorGraph(network_of(Span<const Node>(nodes))) {}

    /// From a graph that is a network already, such as one loaded from BIF, or that has a factor for each variable, in
    /// any order, which lists the parents and then the variable.
    explicit BayesianNetwork(const FactorGraph& graph) : FactorGraph(network_of(graph)) {}

    /// Each arc, as (parent, child).
    std::vector<std::pair<Var, Var>> edges() const {
        std::vector<std::pair<Var, Var>> arcs;
        for (Index i = 0; i < num_vars(); ++i) {
            for (const Index parent : parents(i)) arcs.emplace_back(var(parent), var(i));
        }
        return arcs;
    }

private:
    static FACTORIX_API Model network_of(Span<const Node> nodes);
    static FACTORIX_API Model network_of(const FactorGraph& graph);
};

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/model/network.ipp>
#endif
