// If what is observed does not depend on which of two states a hidden variable takes, then EM gives both the same
// rows, for ever. This finds the tables that must be disturbed for it to tell the states apart.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include <factorix/model/axis.hpp>
#include <factorix/model/model.hpp>

namespace factorix::detail::learn {

/// Whether factor f is the same at the states s and t of its variable i.
inline bool same_slices(const Model& model, Index f, Index i, State s, State t) {
    constexpr double close = 2e-3;  // in logarithms; EM would stop before it grew so small a difference
    const AxisView axis(model, f, i);
    bool same = true;
    axis.each_row([&](std::size_t first) {
        if (!same) return;
        const double a = model.log_weight(f, first + s * axis.stride), b = model.log_weight(f, first + t * axis.stride);
        same = a == b || std::abs(a - b) <= close;
    });
    return same;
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
        const AxisView own(model, f, child[f]);
        for (const Index i : model.scope(f)) {
            if (i == child[f] || observed[i] != 0 || model.states(i) != own.states) continue;
            AxisView(model, f, i).each([&](std::size_t k, std::size_t s, std::size_t /*rest*/) {
                if (own.state_at(k) == s) found[model.table_offset(model.table_id(f)) + k] = true;
            });
        }
    }
    return found;
}

}  // namespace factorix::detail::learn
