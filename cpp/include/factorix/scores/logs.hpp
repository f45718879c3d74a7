// Short lists of scores, which are logarithms of weights. A zero is minus infinity.
#pragma once
#include <algorithm>
#include <cmath>

#include <factorix/model/var.hpp>
#include <factorix/support/entrywise.hpp>

namespace factorix::detail {

inline double peak_of(Span<const double> values) { return *std::max_element(values.begin(), values.end()); }

/// ln sum e^values, or minus infinity if every one is.
inline double log_sum_exp(Span<const double> values) {
    const double most = peak_of(values);
    if (most == -infinity) return most;
    double total = 0;
    for (const double value : values) total += std::exp(value - most);
    return most + std::log(total);
}

/// Replaces scores by the probabilities that they stand for. Returns false, and leaves them, if all stand for zeros.
inline bool softmax(Span<double> values) {
    const double most = peak_of(values);
    if (most == -infinity) return false;
    for (double& value : values) value -= most;
    exp_entries(values.data(), values.data(), values.size());
    return scale_to_one(values) > 0;
}

/// The position of the largest value; the first, among equals.
inline State best_state(Span<const double> values) {
    return static_cast<State>(std::max_element(values.begin(), values.end()) - values.begin());
}

/// That of each variable, from a value for each state of one variable after another.
template <class Tables>
Assignment best_states(const Tables& model, const double* values) {
    Assignment x(model.num_vars());
    for (Index i = 0; i < x.size(); values += model.states(i++)) x[i] = best_state({values, model.states(i)});
    return x;
}

/// Scores that differ by less than this differ by rounding only.
inline double rounding_of(double score) { return std::isfinite(score) ? 1e-12 * (100 + std::abs(score)) : 0; }

inline double least_finite(Span<const double> values) {
    double least = peak_of(values);
    for (const double value : values) least = value > -infinity ? std::min(least, value) : least;
    return least;
}

/// From the least finite value to the largest; 0 if there is none.
inline double finite_range(Span<const double> values) {
    const double least = least_finite(values);
    return least > -infinity ? peak_of(values) - least : 0;
}

}  // namespace factorix::detail
