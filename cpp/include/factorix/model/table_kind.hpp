// The kinds of table, and what their numbers mean. A structured kind keeps a few parameters instead of every entry.
#pragma once
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include <factorix/model/layout.hpp>
#include <factorix/support/progress.hpp>

namespace factorix {

enum class TableKind : std::uint8_t {
    dense,                ///< Every entry, the first axis fastest.
    potts,                ///< Two axes. {value where the states are equal, value elsewhere}.
    truncated_linear,     ///< Two axes. {w, cap} for exp(-w min(|a - b|, cap)).
    truncated_quadratic,  ///< Two axes. {w, cap} for exp(-w min((a - b)^2, cap)).
    parity,               ///< Binary axes. {value for an even number of ones, value for an odd number}.
    /// The last axis is the child, with k states. The leak and each parent propose a state independently, and the
    /// child takes the largest. k numbers for the leak's proposal, then k for each state of each parent in turn.
    noisy_max,
    /// Rows of {a state for each axis, value}, distinct and in lexicographic order. Other entries are 0.
    sparse,
};

inline const char* kind_name(TableKind kind) {
    constexpr const char* names[] = {"dense",     "potts", "truncated_linear", "truncated_quadratic", "parity",
                                     "noisy_max", "sparse"};
    return names[static_cast<std::size_t>(kind)];
}

namespace detail {

/// ln P(child = y | parents). The chances that the proposals so far are all below y, and that their largest is y,
/// are built up without a subtraction, so that a small probability keeps its digits.
inline double noisy_max_log_entry(const double* numbers, Span<const Var> axes, const State* x) {
    const std::size_t k = axes.back().states, y = x[axes.size() - 1];
    double below = 1, equal = 0, log_scale = 0;
    const auto propose = [&](const double* chances) {
        const double lower = std::accumulate(chances, chances + y, 0.0);
        equal = equal * (lower + chances[y]) + below * chances[y];
        below *= lower;
        if (const double total = equal + below; total > 0 && total < 1e-20) {
            log_scale += std::log(total);
            equal /= total;
            below /= total;
        }
    };
    propose(numbers);
    numbers += k;
    for (std::size_t a = 0; a + 1 < axes.size(); numbers += axes[a++].states * k) propose(numbers + x[a] * k);
    return std::log(equal) + log_scale;
}

inline double sparse_entry(Span<const double> numbers, std::size_t arity, const State* x) {
    std::size_t low = 0, high = numbers.size() / (arity + 1);
    while (low < high) {
        const std::size_t middle = (low + high) / 2;
        const double* row = &numbers[middle * (arity + 1)];
        const auto [listed, wanted] = std::mismatch(row, row + arity, x);
        if (listed == row + arity) return *listed;
        if (*listed < *wanted) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return 0;
}

inline double truncated_log_entry(TableKind kind, Span<const double> numbers, const State* x) {
    const double gap = std::abs(static_cast<double>(x[0]) - static_cast<double>(x[1]));
    return -numbers[0] * std::min(kind == TableKind::truncated_linear ? gap : gap * gap, numbers[1]);
}

}  // namespace detail

/// The entry at `x`, which has one state for each of `axes`.
inline double table_entry(TableKind kind, Span<const double> numbers, Span<const Var> axes, const State* x) {
    switch (kind) {
        case TableKind::dense: {
            std::size_t at = 0;
            for (std::size_t a = axes.size(); a-- > 0;) at = at * axes[a].states + x[a];
            return numbers[at];
        }
        case TableKind::potts:
            return numbers[x[0] == x[1] ? 0 : 1];
        case TableKind::parity:
            return numbers[std::accumulate(x, x + axes.size(), State{0}) % 2];
        case TableKind::noisy_max:
            return std::exp(detail::noisy_max_log_entry(numbers.data(), axes, x));
        case TableKind::sparse:
            return detail::sparse_entry(numbers, axes.size(), x);
        default:
            return std::exp(detail::truncated_log_entry(kind, numbers, x));
    }
}

/// The logarithm of that entry, finite even where a structured entry itself would underflow.
inline double table_log_entry(TableKind kind, Span<const double> numbers, Span<const Var> axes, const State* x) {
    if (kind == TableKind::noisy_max) return detail::noisy_max_log_entry(numbers.data(), axes, x);
    if (kind == TableKind::truncated_linear || kind == TableKind::truncated_quadratic) {
        return detail::truncated_log_entry(kind, numbers, x);
    }
    return std::log(table_entry(kind, numbers, axes, x));
}

/// Writes every entry to `out`, the first axis fastest.
inline void expand_table(TableKind kind, Span<const double> numbers, Span<const Var> axes, double* out) {
    if (kind == TableKind::dense) return void(std::copy(numbers.begin(), numbers.end(), out));
    Assignment x(axes.size());
    do {
        *out++ = table_entry(kind, numbers, axes, x.data());
    } while (next_state(axes, x.data()));
}

}  // namespace factorix
