// If what is observed does not depend on which of two states a hidden variable takes, then EM gives both the same
// rows, for ever. This finds the tables that must be disturbed for it to tell the states apart.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include <factorix/model/model.hpp>

namespace factorix::detail::learn {

/// Whether factor f is the same at the states s and t of its variable i.
inline bool same_slices(const Model& model, Index f, Index i, State s, State t) {
    const std::size_t stride = stride_in(model.vars_at(model.scope(f)), model.var(i));
    const Span<const double> table = model.table(f);
    for (std::size_t start = 0; start < table.size(); start += stride * model.states(i)) {
        for (std::size_t k = start; k < start + stride; ++k) {
            const double a = table[k + s * stride], b = table[k + t * stride];
            if (std::abs(a - b) > 1e-3 * (a + b)) return false;  // EM would stop before it grew so small a difference
        }
    }
    return true;
}

/// Whether each table has a hidden variable with two states that its neighbours cannot tell apart. `child` gives the
/// child of each factor, or `no_index`.
inline std::vector<bool> symmetric_tables(const Model& model, const std::vector<std::uint8_t>& observed,
                                          const std::vector<Index>& child) {
    std::vector<bool> found(model.num_tables());
    for (Index i = 0; i < model.num_vars(); ++i) {
        if (observed[i] != 0) continue;
        std::vector<Index> below, telling;
        for (const Index f : model.factors_of(i)) {
            if (child[f] == i || model.scope(f).size() == 1) continue;
            below.push_back(f);
            if (child[f] != no_index && observed[child[f]] != 0) telling.push_back(f);
        }
        if (telling.empty()) telling = below;
        if (std::all_of(below.begin(), below.end(), [&](Index f) { return found[model.table_id(f)]; })) continue;
        bool twins = false;
        for (State s = 1; s < model.states(i) && !twins; ++s) {
            for (State t = 0; t < s && !twins; ++t) {
                twins = std::all_of(telling.begin(), telling.end(),
                                    [&](Index f) { return same_slices(model, f, i, s, t); });
            }
        }
        for (std::size_t k = 0; twins && k < below.size(); ++k) found[model.table_id(below[k])] = true;
    }
    return found;
}

/// Whether each of the model's numbers is for a hidden child that takes the same state as a hidden parent.
inline std::vector<bool> persistent_entries(const Model& model, const std::vector<std::uint8_t>& observed,
                                            const std::vector<Index>& child) {
    std::vector<bool> found(model.numbers().size());
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (child[f] == no_index || observed[child[f]] != 0) continue;
        const std::vector<Var> axes = model.vars_at(model.scope(f));
        const Var own = model.var(child[f]);
        for (const Index i : model.scope(f)) {
            if (i == child[f] || observed[i] != 0 || model.states(i) != own.states) continue;
            const std::size_t a = stride_in(axes, own), b = stride_in(axes, model.var(i));
            for (std::size_t k = 0; k < model.table(f).size(); ++k) {
                if (k / a % own.states == k / b % own.states) found[model.table_offset(model.table_id(f)) + k] = true;
            }
        }
    }
    return found;
}

}  // namespace factorix::detail::learn
