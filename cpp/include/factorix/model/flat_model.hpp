// A model as plain arrays: how it is pickled, and how large models are built or read without a loop in Python.
#pragma once
#include <cstdint>
#include <vector>

#include <factorix/model/builder.hpp>
#include <factorix/model/structured.hpp>

namespace factorix::detail {

/// The fields are those of `Topology` and `Model`. Offsets have one entry more than what they index.
struct FlatModel {
    Buffer<Label> labels;
    Buffer<State> states;
    Buffer<Index> scope_begin, scope, given, table_id;
    Buffer<std::uint64_t> table_offset;
    Buffer<std::uint8_t> table_kind;
    Buffer<double> numbers;
};

inline FlatModel flatten(const Model& model) {
    FlatModel flat;
    for (const Var var : model.vars()) {
        flat.labels.push_back(var.label);
        flat.states.push_back(var.states);
    }
    flat.table_kind.assign(model.num_tables(), 0);
    for (Index f = 0; f < model.num_factors(); ++f) {
        flat.scope.insert(flat.scope.end(), model.scope(f).begin(), model.scope(f).end());
        flat.given.insert(flat.given.end(), model.given_scope(f).begin(), model.given_scope(f).end());
        flat.table_id.push_back(model.table_id(f));
        flat.table_kind[model.table_id(f)] = static_cast<std::uint8_t>(model.kind(f));
    }
    for (Index f = 0; f <= model.num_factors(); ++f) flat.scope_begin.push_back(model.first_edge(f));
    for (Index t = 0; t <= model.num_tables(); ++t) flat.table_offset.push_back(model.table_offset(t));
    flat.numbers = model.numbers();
    return flat;
}

/// The inverse of `flatten`. Throws `InvalidInput` if the arrays do not describe a model.
inline Model unflatten(FlatModel flat) {
    const auto require = [](bool holds, const char* what) {
        if (!holds) throw InvalidInput(concat("the model's arrays are inconsistent: ", what));
    };
    const auto partitions = [](const auto& offsets, std::size_t parts, std::size_t total) {
        return offsets.size() == parts + 1 && offsets[0] == 0 && offsets[parts] == total &&
               std::is_sorted(offsets.begin(), offsets.end());
    };
    require(flat.labels.size() == flat.states.size() && flat.scope.size() == flat.given.size(), "lengths differ");
    require(partitions(flat.scope_begin, flat.table_id.size(), flat.scope.size()), "the scopes' offsets");
    require(partitions(flat.table_offset, flat.table_kind.size(), flat.numbers.size()), "the tables' offsets");
    // The arrays are checked where they lie and then taken over, so that a large file loads as fast as it is read.
    const auto data = std::make_shared<TopologyData>();
    std::vector<Var> vars(flat.labels.size());
    data->state_offset.reserve(vars.size() + 1);
    for (std::size_t i = 0; i < vars.size(); ++i) {
        require(i == 0 || flat.labels[i - 1] < flat.labels[i], "labels must increase");
        vars[i] = {flat.labels[i], flat.states[i]};
        data->state_offset.push_back(data->state_offset.back() + flat.states[i]);
    }
    data->vars = VarSet(std::move(vars));
    MemoryLimit{}.require(8 * static_cast<double>(data->state_offset.back()), "a number for each state");
    const std::size_t tables = flat.table_kind.size();
    data->table_kind.assign(tables, TableKind::dense);
    data->table_users.assign(tables, 0);
    for (Index t = 0; t < tables; ++t) {
        require(flat.table_kind[t] < num_kinds, "an unknown kind of table");
        if (const auto kind = static_cast<TableKind>(flat.table_kind[t]); kind != TableKind::dense)
            data->set_kind(t, kind);
    }
    const bool one_order = flat.given == flat.scope;
    std::vector<Index> last_seen_in(flat.labels.size(), no_index);
    std::vector<Var> axes;
    for (Index f = 0; f < flat.table_id.size(); ++f) {
        const Index first = flat.scope_begin[f], arity = flat.scope_begin[f + 1] - first, t = flat.table_id[f];
        const Span<const Index> scope(flat.scope.data() + first, arity);
        double entries = 1;
        for (const Index i : scope) {
            require(i < last_seen_in.size() && std::exchange(last_seen_in[i], f) != f,
                    "a scope repeats or lacks a variable");
            entries *= flat.states[i];
        }
        for (Index at = first; !one_order && at < first + arity; ++at) {
            const Index i = flat.given[at];
            require(i < last_seen_in.size() && std::exchange(last_seen_in[i], no_index) == f,
                    "a scope's two orders differ");
        }
        require(t < tables, "a factor's table is missing");
        const Span<const double> table(flat.numbers.data() + flat.table_offset[t],
                                       flat.table_offset[t + 1] - flat.table_offset[t]);
        if (data->table_kind[t] != TableKind::dense || entries != static_cast<double>(table.size())) {
            axes.clear();
            for (const Index i : scope) axes.push_back(data->vars[i]);
            check_table(data->table_kind[t], table, axes);
        }
        if (data->table_users[t] < 2) ++data->table_users[t];
    }
    data->table_offset.assign(flat.table_offset.begin(), flat.table_offset.end());
    if (!one_order) data->given = std::move(flat.given);
    data->scope = std::move(flat.scope);
    data->scope_begin = std::move(flat.scope_begin);
    data->table_id = std::move(flat.table_id);
    return {Topology(data), std::move(flat.numbers)};
}

/// A model of this shape with other numbers, which are plain even where `shape` holds logarithms.
inline Model with_plain_numbers(const Model& shape, Buffer<double> numbers) {
    if (!shape.has_logs()) return {shape, std::move(numbers)};
    if (numbers.size() != shape.numbers().size()) throw InvalidInput("the numbers do not fit the tables");
    ModelBuilder builder(shape.vars());
    for (Index t = 0; t < shape.num_tables(); ++t) {
        builder.add_table({numbers.data() + shape.table_offset(t), shape.table_length(t)},
                          traits(shape.table_kind(t)).plain);
    }
    for (Index f = 0; f < shape.num_factors(); ++f) {
        builder.add_factor(shape.scope(f), shape.table_id(f), shape.given_scope(f));
    }
    return std::move(builder).build().annotated(shape.names(), shape.is_network());
}

}  // namespace factorix::detail
