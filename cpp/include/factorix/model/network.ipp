#pragma once
#include <unordered_map>
#include <unordered_set>

#include <factorix/model/network.hpp>

namespace factorix {
namespace detail {

/// The same model with the factor that ends with variable i in place i.
inline Model ordered_by_child(const Model& model) {
    std::vector<Index> table_of(model.num_vars(), no_index);
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (model.scope(f).empty() || std::exchange(table_of[model.given_scope(f).back()], f) != no_index) {
            throw InvalidInput(model.describe(f) + " must end with a variable that has no other table: its child");
        }
    }
    ModelBuilder builder(model.vars());
    for (Index i = 0; i < model.num_vars(); ++i) {
        if (table_of[i] == no_index) throw InvalidNode(i, "no factor ends with variable " + model.name(i));
        builder.copy_factor(model, table_of[i]);
    }
    return std::move(builder).build();
}

}  // namespace detail

FACTORIX_API Model BayesianNetwork::network_of(const FactorGraph& graph) {
    return graph.is_network() ? graph.snapshot()
                              : detail::as_network(detail::ordered_by_child(graph.snapshot()), graph.names());
}

FACTORIX_API Model BayesianNetwork::network_of(Span<const Node> nodes) {
    Names names;
    std::vector<Var> vars;
    std::unordered_map<std::string_view, Index> index;
    for (const Node& node : nodes) {
        const auto i = static_cast<Index>(vars.size());
        const std::unordered_set<std::string_view> distinct(node.states.begin(), node.states.end());
        if (!index.emplace(node.name, i).second) throw detail::InvalidNode(i, "two nodes are called " + node.name);
        if (distinct.empty() || distinct.size() < node.states.size()) {
            throw detail::InvalidNode(i, node.name + " needs one or more states, all different");
        }
        vars.push_back({i, static_cast<State>(node.states.size())});
        names.variables.push_back(node.name);
        names.states.push_back(node.states);
    }
    ModelBuilder builder{VarSet(vars)};
    for (Index i = 0; i < nodes.size(); ++i) {
        const Node& node = nodes[i];
        std::vector<Index> family;
        double entries = vars[i].states;
        for (const std::string& parent : node.parents) {
            const auto found = index.find(parent);
            if (found == index.end()) {
                throw UnknownName(detail::concat(node.name, " has a parent '", parent, "' that is no node",
                                                 detail::suggestion(parent, names.variables)));
            }
            if (found->second == i || std::count(family.begin(), family.end(), found->second) > 0) {
                throw detail::InvalidNode(i, parent + " appears twice in the table of " + node.name);
            }
            entries *= vars[family.emplace_back(found->second)].states;
        }
        family.push_back(i);
        MemoryLimit{}.require(2 * sizeof(double) * entries, "the table of " + node.name);
        std::vector<double> table = node.table;
        if (table.empty()) table.assign(static_cast<std::size_t>(entries), 1.0 / vars[i].states);
        if (static_cast<double>(table.size()) != entries || Model::first_non_weight(table) < table.size()) {
            throw detail::InvalidNode(
                i, detail::concat("the table of ", node.name, " needs ", entries,
                                  " probabilities, none negative, and has ", table.size(), " numbers"));
        }
        builder.add_dense(family, table, ModelBuilder::Fastest::last);
    }
    return detail::as_network(std::move(builder).build(), std::move(names));
}

}  // namespace factorix
