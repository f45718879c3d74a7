// Short lists of scores, which are logarithms of weights. A zero is minus infinity.
#pragma once
#include <algorithm>
#include <cmath>

#include <factorix/model/var.hpp>
#include <factorix/support/entrywise.hpp>

namespace factorix::detail {

/// ln sum e^values, or minus infinity if every one is.
inline double log_sum_exp(Span<const double> values) {
    const double most = *std::max_element(values.begin(), values.end());
    if (most == -infinity) return most;
    double total = 0;
    for (const double value : values) total += std::exp(value - most);
    return most + std::log(total);
}

/// The position of the largest value; the first, among equals.
inline State best_state(Span<const double> values) {
    return static_cast<State>(std::max_element(values.begin(), values.end()) - values.begin());
}

/// Scores that differ by less than this differ by rounding only.
inline double rounding_of(double score) { return std::isfinite(score) ? 1e-12 * (100 + std::abs(score)) : 0; }

inline double least_finite(Span<const double> values) {
    double least = values[best_state(values)];
    for (const double value : values) least = value > -infinity ? std::min(least, value) : least;
    return least;
}

}  // namespace factorix::detail
