// Structured factors on too many variables to expand. For sums, lowering breaks them up exactly, and for maxima too,
// except for noisy-MAX. That one gives way to an upper bound,
//     P(child = y | parents) <= P(no proposal is above y) = a product of one term for each parent,
// which is tight for y = 0. Bounds on the relaxed model hold for the true one, on which assignments are then scored.
#pragma once
#include <vector>

#include <factorix/model/transforms/lowering.hpp>

namespace factorix::detail {

inline bool has_wide_factors(const Model& model) {
    for (Index f = 0; model.has_structured() && f < model.num_factors(); ++f) {
        if (!auxiliary_states(model, f, false).empty()) return true;
    }
    return false;
}

/// The same sums without wide factors. Where there are none, Potts and truncated factors stay as they are.
inline Model narrowed(const Model& model) { return has_wide_factors(model) ? lowered(model) : model; }

inline bool needs_relaxing(const Model& model, Index f) {
    constexpr double most_expanded = 1 << 16;  // half a megabyte, which is worth paying for an exact score
    return is_noisy(model.kind(f)) && joint_states(model.vars_at(model.scope(f))) > most_expanded;
}

inline bool needs_relaxing(const Model& model) {
    for (Index f = 0; model.has_structured() && f < model.num_factors(); ++f) {
        if (needs_relaxing(model, f)) return true;
    }
    return false;
}

/// A model without wide factors whose maxima, over any further variables, are at least the scores of `model`; and
/// equal to them unless it `needs_relaxing`.
inline Model relaxed(const Model& model) {
    if (!has_wide_factors(model)) return model;
    ModelBuilder builder(model.vars());
    for (Index f = 0; f < model.num_factors(); ++f) {
        const Span<const Index> scope = model.scope(f);
        if (!needs_relaxing(model, f)) {
            builder.copy_factor(model, f);
            continue;
        }
        const std::size_t k = model.states(scope.back());
        const double* chances = model.table(f).data();
        const auto add_rows = [&](double* out, std::size_t rows) {
            for (std::size_t row = 0; row < rows; ++row, chances += k) {
                for (std::size_t y = 0; y < k; ++y) {
                    *out++ = NoisyMaxKind::chance_to_lose(model.kind(f), {chances, k}, y) + chances[y];
                }
            }
        };
        add_rows(builder.add_blank({&scope.back(), 1}, k), 1);
        for (std::size_t a = 0; a + 1 < scope.size(); ++a) {
            const Index pair[] = {scope.back(), scope[a]};
            add_rows(builder.add_blank({pair, 2}, k * model.states(scope[a])), model.states(scope[a]));
        }
    }
    return lowered(std::move(builder).build(), true);
}

}  // namespace factorix::detail
