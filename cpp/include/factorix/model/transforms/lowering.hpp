// Structured factors as dense ones, for algorithms that have no rule for them. A small factor is expanded. A large one
// is broken into small ones over auxiliary variables, whose sum gives it back; each kind's file says how.
#pragma once
#include <vector>

#include <factorix/model/builder.hpp>

namespace factorix::detail {

/// The state counts of the auxiliary variables for factor f; none if it is better expanded.
inline std::vector<State> auxiliary_states(const Model& model, Index f, bool for_max) {
    constexpr double most_expanded = 1024;  // up to here one table is quicker than a chain, and adds no variables
    if (model.has_entries(f) || !traits(model.kind(f)).any_arity || model.scope(f).size() < 2) return {};
    const std::vector<Var> axes = model.vars_at(model.scope(f));
    if (joint_states(axes) <= most_expanded) return {};
    const TableView table{model.kind(f), model.table(f), axes};
    return with_kind(table.kind, [&](auto rules) { return rules.auxiliary_states(table, for_max); });
}

/// Adds a factor whose entries are `entry(states along the scope)`.
template <class Entry>
void add_computed(ModelBuilder& builder, const std::vector<Index>& scope, const Entry& entry) {
    std::vector<Var> axes;
    axes.reserve(scope.size());
    for (const Index i : scope) axes.push_back(builder.vars()[i]);
    tabulate(axes, builder.add_blank(scope, table_size(axes)), entry);
}

/// Takes the pieces of a factor that is broken up.
struct Pieces {
    ModelBuilder& builder;

    template <class Entry>
    void add(const std::vector<Index>& scope, const Entry& entry) {
        add_computed(builder, scope, entry);
    }

    /// A factor over variable i whose entries are the weights of `table`.
    void add_weights(Index i, const TableView& table, WeightPositions weights) {
        add({i}, [&](const Assignment& x) { return table.numbers[weights.first + x[0] * weights.step]; });
        if (table.in_logs()) builder.last_table_holds_logs();
    }
};

/// Adds factor f with every entry, in logarithms if they need that, and returns the id of its table.
inline Index add_expansion(ModelBuilder& builder, const Model& model, Index f) {
    const std::vector<Var> axes = model.vars_at(model.scope(f));
    const bool fits = model.fits_floats(f);
    double* entries = builder.add_blank(model.scope(f), table_size(axes), model.given_scope(f));
    (fits ? expand_table : expand_log_table)(model.kind(f), model.table(f), axes, entries);
    if (!fits) builder.last_table_holds_logs();
    return builder.last_table();
}

/// A model whose tables are all `dense` or `log_dense`. Variables and factors keep their indices, and any auxiliary
/// ones follow; a factor that was broken up leaves the constant 1 in its place. Pass `for_max` if it is to be maximised
/// rather than summed. Throws `TooLarge`, before it expands any, if the new tables would exceed `limit`.
inline Model lowered(const Model& model, bool for_max = false, MemoryLimit limit = {}, const Progress& progress = {}) {
    if (model.has_entries()) return model;
    std::vector<Var> vars = model.vars().list();
    std::vector<Index> first_auxiliary(model.num_factors(), no_index);
    std::vector<bool> counted(model.num_tables());
    double entries = 0;
    for (Index f = 0; f < model.num_factors(); ++f) {
        progress.check_at(f);
        for (const State states : auxiliary_states(model, f, for_max)) {
            first_auxiliary[f] = std::min(first_auxiliary[f], static_cast<Index>(vars.size()));
            if (vars.back().label == ~Label{0}) throw TooLarge("no label is left for an auxiliary variable");
            vars.push_back({vars.back().label + 1, states});
        }
        if (model.has_entries(f) || first_auxiliary[f] != no_index || counted[model.table_id(f)]) continue;
        counted[model.table_id(f)] = true;
        entries += joint_states(model.vars_at(model.scope(f)));
        if (limit.allows(sizeof(double) * entries)) continue;
        limit.require(sizeof(double) * entries, concat("expanding the structured factors for this method, as far as ",
                                                       kind_name(model.kind(f)), " factor ", f, ","));
    }
    ModelBuilder builder{VarSet(std::move(vars))};
    builder.reserve(model.num_factors(), model.first_edge(model.num_factors()),
                    model.numbers().size() + static_cast<std::size_t>(entries));
    std::vector<Index> expanded(model.num_tables(), no_index);
    const double one = 1;
    for (Index f = 0; f < model.num_factors(); ++f) {
        progress.check_at(f);
        if (first_auxiliary[f] != no_index) {
            builder.add_dense({}, {&one, 1});
        } else if (model.has_entries(f)) {
            builder.copy_factor(model, f);
        } else if (Index& table = expanded[model.table_id(f)]; table != no_index) {
            builder.add_factor(model.scope(f), table, model.given_scope(f));
        } else {
            progress.check();
            table = add_expansion(builder, model, f);
        }
    }
    Pieces pieces{builder};
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (first_auxiliary[f] == no_index) continue;
        const std::vector<Var> axes = model.vars_at(model.scope(f));
        const TableView table{model.kind(f), model.table(f), axes};
        with_kind(table.kind, [&](auto rules) { rules.break_up(table, model.scope(f), first_auxiliary[f], pieces); });
    }
    return std::move(builder).build();
}

}  // namespace factorix::detail
