// Bayesian networks: factor graphs in which factor i is the conditional table of variable i.
#pragma once
#include <string>
#include <utility>
#include <vector>

#include <factorix/model/factor_graph.hpp>
#include <factorix/model/structured.hpp>

namespace factorix {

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

namespace detail {

/// Whether factor f sums to 1 over variable i, whatever the others are. Even a network's need not, after a write.
inline bool is_conditional(const Model& model, Index f, Index i) {
    if (model.kind(f) != TableKind::dense) return model.kind(f) == TableKind::noisy_max && model.scope(f).back() == i;
    const Span<const double> table = model.table(f);
    const std::size_t states = model.states(i);
    const double rounding = 1e-14 + 4e-16 * static_cast<double>(states);
    std::size_t stride = 1;
    for (std::size_t a = 0; model.scope(f)[a] != i; ++a) stride *= model.states(model.scope(f)[a]);
    for (std::size_t block = 0; block < table.size(); block += stride * states) {
        for (std::size_t first = block; first < block + stride; ++first) {
            double total = 0;
            for (std::size_t s = 0; s < states; ++s) total += table[first + s * stride];
            if (std::abs(total - 1) > rounding) return false;
        }
    }
    return true;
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
    std::size_t stride = 1;
    for (const Index* i = network.scope(child).begin(); *i != child; ++i) stride *= network.states(*i);
    const std::size_t block = stride * network.states(child);
    for (std::size_t start = 0; start < network.table(child).size(); start += block) {
        for (std::size_t row = start; row < start + stride; ++row) {
            double total = 0;
            for (std::size_t at = row; at < start + block; at += stride) total += table[at];
            const double off = std::abs(total - 1);
            if (off <= 2e-16 * network.states(child)) continue;  // so that saving and loading changes no digit
            if (rows == Rows::weights ? !(total > 0 && total < infinity) : !sums_to_one(total, network.states(child))) {
                reject_row(network, child, row, total);
            }
            for (std::size_t at = row; at < start + block; at += stride) table[at] /= total;
        }
    }
}

}  // namespace detail

/// `model` as a network, with its rows rescaled to sum to 1. Factor i must list the parents of variable i and then i
/// itself. Throws `InvalidInput`, naming the variable and the row, for a cycle or a row that is too far off.
inline Model as_network(const Model& model, Names names = {}, Rows rows = Rows::probabilities) {
    const Model network = model.annotated(std::move(names), true);
    if (network.num_factors() != network.num_vars()) throw InvalidInput("a network needs one table for each variable");
    Buffer<double> numbers = network.numbers();
    for (Index i = 0; i < network.num_vars(); ++i) {
        if (network.scope(i).empty() || network.given_scope(i).back() != i) {
            throw InvalidInput(detail::concat("factor ", i, " of a network must end with variable ", network.name(i)));
        }
        if (network.kind(i) == TableKind::dense) {
            detail::rescale_rows(network, i, rows, &numbers[network.table_offset(network.table_id(i))]);
        }
    }
    topological_order(network);
    return {network, std::move(numbers)};
}

class BayesianNetwork : public FactorGraph {
public:
    /// From a graph that is a network already, such as one loaded from BIF, or that `as_network` accepts.
    explicit BayesianNetwork(const FactorGraph& graph)
        : FactorGraph(graph.is_network() ? graph.snapshot() : as_network(graph.snapshot(), graph.names())) {}

    /// Each arc, as (parent, child).
    std::vector<std::pair<Var, Var>> edges() const {
        std::vector<std::pair<Var, Var>> arcs;
        for (Index i = 0; i < num_vars(); ++i) {
            for (const Index parent : parents(i)) arcs.emplace_back(var(parent), var(i));
        }
        return arcs;
    }
};

}  // namespace factorix
