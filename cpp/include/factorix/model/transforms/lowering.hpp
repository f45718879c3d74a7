// Structured factors as dense ones, for algorithms that have no rule for them. A small factor is expanded. A large one
// is broken into small ones over auxiliary variables, whose sum gives it back:
//   parity     a chain that carries the parity so far
//   noisy-MAX  a chain that carries the largest proposal so far (D. Heckerman, UAI 1993)
//   sparse     one variable that picks a row
// A maximum over them gives it back too, except for noisy-MAX, whose chain is not a function of the parents.
#pragma once
#include <numeric>
#include <vector>

#include <factorix/model/builder.hpp>

namespace factorix {
namespace detail {

/// The state counts of the auxiliary variables for factor f; none if it is better expanded.
inline std::vector<State> auxiliary_states(const Model& model, Index f, bool for_max) {
    constexpr double most_expanded = 1024;
    const std::size_t arity = model.scope(f).size();
    if (model.kind(f) < TableKind::parity || arity < 2) return {};
    const std::vector<Var> axes = model.vars_at(model.scope(f));
    const double entries = joint_states(axes);
    if (entries <= most_expanded) return {};
    if (model.kind(f) != TableKind::sparse) {
        const bool invalid = for_max && model.kind(f) == TableKind::noisy_max;
        return std::vector<State>(invalid ? 0 : arity - 1, axes.back().states);
    }
    const auto rows = static_cast<State>(std::max<std::size_t>(1, model.table(f).size() / (arity + 1)));
    double broken_up = 0;
    for (const Var var : axes) broken_up += static_cast<double>(rows) * var.states;
    return std::vector<State>(broken_up < entries ? 1 : 0, rows);
}

/// Adds a factor whose entries are `entry(states along the scope)`.
template <class Entry>
void add_computed(ModelBuilder& builder, const std::vector<Index>& scope, const Entry& entry) {
    std::vector<Var> axes;
    axes.reserve(scope.size());
    for (const Index i : scope) axes.push_back(builder.vars()[i]);
    double* out = builder.add_blank(scope, table_size(axes));
    Assignment x(scope.size());
    do {
        *out++ = entry(x);
    } while (next_state(axes, x.data()));
}

inline void add_parity_chain(ModelBuilder& builder, Span<const Index> scope, Span<const double> numbers, Index next) {
    Index so_far = scope[0];
    for (std::size_t a = 1; a < scope.size(); ++a) {
        add_computed(builder, {so_far, scope[a], next},
                     [](const Assignment& x) { return (x[0] ^ x[1]) == x[2] ? 1 : 0; });
        so_far = next++;
    }
    builder.add_dense({&so_far, 1}, numbers);
}

inline void add_noisy_max_chain(ModelBuilder& builder, Span<const Index> scope, const double* numbers, Index next) {
    const std::size_t k = builder.vars()[scope.back()].states;
    builder.add_dense({&next, 1}, {numbers, k});
    numbers += k;
    for (std::size_t a = 0; a + 1 < scope.size(); ++a, ++next) {
        add_computed(builder, {a + 2 < scope.size() ? next + 1 : scope.back(), next, scope[a]},
                     [&](const Assignment& x) {
                         const double* chances = numbers + x[2] * k;
                         return x[0] < x[1]   ? 0
                                : x[0] > x[1] ? chances[x[0]]
                                              : std::accumulate(chances, chances + x[0] + 1, 0.0);
                     });
        numbers += builder.vars()[scope[a]].states * k;
    }
}

inline void add_row_picker(ModelBuilder& builder, Span<const Index> scope, Span<const double> rows, Index picker) {
    const std::size_t width = scope.size() + 1;
    add_computed(builder, {picker},
                 [&](const Assignment& x) { return rows.empty() ? 0 : rows[(x[0] + 1) * width - 1]; });
    for (std::size_t a = 0; a < scope.size() && !rows.empty(); ++a) {
        add_computed(builder, {picker, scope[a]},
                     [&](const Assignment& x) { return rows[x[0] * width + a] == x[1] ? 1 : 0; });
    }
}

}  // namespace detail

/// A model with dense tables only. Variables and factors keep their indices, and any auxiliary ones follow; a factor
/// that was broken up leaves the constant 1 in its place. Pass `for_max` if it is to be maximised rather than summed.
inline Model lowered(const Model& model, bool for_max = false) {
    if (!model.has_structured()) return model;
    std::vector<Var> vars = model.vars().list();
    std::vector<Index> first_auxiliary(model.num_factors(), no_index);
    for (Index f = 0; f < model.num_factors(); ++f) {
        for (const State states : detail::auxiliary_states(model, f, for_max)) {
            first_auxiliary[f] = std::min(first_auxiliary[f], static_cast<Index>(vars.size()));
            if (vars.back().label == ~Label{0}) throw TooLarge("no label is left for an auxiliary variable");
            vars.push_back({vars.back().label + 1, states});
        }
    }
    ModelBuilder builder{VarSet(std::move(vars))};
    std::vector<Index> copied(model.num_tables(), no_index);
    const double one = 1;
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (first_auxiliary[f] != no_index) {
            builder.add_dense({}, {&one, 1});
            continue;
        }
        Index& table = copied[model.table_id(f)];
        if (table == no_index) {
            const std::vector<Var> axes = model.vars_at(model.scope(f));
            MemoryLimit{}.require(16 * joint_states(axes), detail::concat("expanding ", kind_name(model.kind(f)),
                                                                          " factor ", f, " for this method"));
            Buffer<double> entries(table_size(axes));
            expand_table(model.kind(f), model.table(f), axes, entries.data());
            table = builder.add_table(entries);
        }
        builder.add_factor(model.scope(f), table, model.given_scope(f));
    }
    for (Index f = 0; f < model.num_factors(); ++f) {
        const Index first = first_auxiliary[f];
        if (first == no_index) continue;
        if (model.kind(f) == TableKind::parity)
            detail::add_parity_chain(builder, model.scope(f), model.table(f), first);
        if (model.kind(f) == TableKind::sparse) detail::add_row_picker(builder, model.scope(f), model.table(f), first);
        if (model.kind(f) == TableKind::noisy_max) {
            detail::add_noisy_max_chain(builder, model.scope(f), model.table(f).data(), first);
        }
    }
    return std::move(builder).build();
}

}  // namespace factorix
