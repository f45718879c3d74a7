// The bootstrap, as weights on the rows, so that every resample shares the cells and their index. N. Friedman,
// M. Goldszmidt and A. Wyner, "Data analysis with Bayesian networks: a bootstrap approach", UAI 1999.
#pragma once
#include <algorithm>
#include <cmath>
#include <vector>

#include <factorix/support/random.hpp>

namespace factorix::detail::learn {

/// By inversion; for a large mean, from the normal law that it tends to (Box and Muller's method).
inline double poisson(double mean, Random& random) {
    constexpr double large_mean = 500;  // exp(-mean) must not underflow
    if (mean > large_mean) {
        const double radius = std::sqrt(-2 * std::log1p(-random.uniform())), turn = 2 * std::acos(-1.0);
        return std::round(mean + std::sqrt(mean) * radius * std::cos(turn * random.uniform()));
    }
    double count = 0, mass = std::exp(-mean);
    for (double left = random.uniform() - mass; left >= 0 && mass > 0; left -= mass) mass *= mean / ++count;
    return count;
}

/// How often each row is in one resample. Rows without `weights` are drawn with replacement. A weight may stand for any
/// number of rows, so it becomes the mean of a Poisson count; they must sum to at least 1.
inline std::vector<double> resample(std::size_t rows, const std::vector<double>& weights, Random& random) {
    std::vector<double> counts(rows, 0.0);
    for (std::size_t draw = 0; weights.empty() && draw < rows; ++draw) ++counts[random.below(rows)];
    while (!weights.empty() && *std::max_element(counts.begin(), counts.end()) == 0) {
        for (std::size_t r = 0; r < rows; ++r) counts[r] = poisson(weights[r], random);
    }
    return counts;
}

}  // namespace factorix::detail::learn
