// The gamma functions that scores and tests need. std::lgamma writes to a global, so threads cannot share it.
// NIST Digital Library of Mathematical Functions, 5.11.1 (Stirling's series), 8.7.1 and 8.9.2.
#pragma once
#include <cmath>
#include <cstdint>
#include <vector>

namespace factorix::detail::learn {

/// ln Gamma(x) for x > 0.
inline double log_gamma(double x) {
    double product = 1;
    while (x < 12) product *= x++;
    const double r = 1 / (x * x);
    const double series = (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r * (1.0 / 1680 - r / 1188)))) / x;
    return (x - 0.5) * std::log(x) - x + 0.91893853320467274 + series - (product == 1 ? 0 : std::log(product));
}

/// What a count of n units adds to a score: n ln n or, with a pseudo-count a > 0, ln Gamma(a + n) / Gamma(a).
class CountTerm {
public:
    /// The terms of the counts below `tabled` are worked out at once, and every count must then be a whole number.
    CountTerm(double pseudo_count, double unit, std::size_t tabled)
        : pseudo_count_(pseudo_count), unit_(unit), base_(pseudo_count > 0 ? log_gamma(pseudo_count) : 0) {
        table_.reserve(tabled);
        for (std::size_t n = 0; n < tabled; ++n) table_.push_back(compute(static_cast<double>(n)));
    }

    double operator()(std::int32_t n) const {
        return static_cast<std::size_t>(n) < table_.size() ? table_[static_cast<std::size_t>(n)] : compute(n);
    }
    double operator()(double n) const {
        return n < static_cast<double>(table_.size()) ? table_[static_cast<std::uint32_t>(n)] : compute(n);
    }

private:
    [[gnu::noinline]] double compute(double n) const {
        if (n <= 0) return 0;
        return pseudo_count_ > 0 ? log_gamma(pseudo_count_ + n * unit_) - base_ : n * unit_ * std::log(n * unit_);
    }

    double pseudo_count_, unit_, base_;
    std::vector<double> table_;
};

/// ln P(X >= statistic) for X chi-squared with `degrees` degrees of freedom; finite even where P would underflow.
inline double log_chi_squared_tail(double statistic, double degrees) {
    if (degrees <= 0 || statistic <= 0) return 0;
    const double a = degrees / 2, x = statistic / 2, lead = a * std::log(x) - x - log_gamma(a);
    if (x < a + 1) {
        double term = 1 / a, sum = term;
        for (int n = 1; term > sum * 1e-16; ++n) sum += term *= x / (a + n);
        return std::log1p(-std::exp(lead) * sum);
    }
    double b = x + 1 - a, upper = 1e300, lower = 1 / b, fraction = lower;
    for (int n = 1; n < 100'000; ++n) {
        const double numerator = n * (a - n);
        b += 2;
        lower = 1 / (b + numerator * lower);
        upper = b + numerator / upper;
        fraction *= upper * lower;
        if (std::abs(upper * lower - 1) < 1e-15) break;
    }
    return lead + std::log(fraction);
}

}  // namespace factorix::detail::learn
