// The gamma functions that scores and tests need. std::lgamma writes to a global, so threads cannot share it.
// NIST Digital Library of Mathematical Functions, 5.11.1 (Stirling's series), 8.7.1 and 8.9.2.
#pragma once
#include <cmath>

namespace factorix::detail::learn {

/// ln Gamma(x) for x > 0.
inline double log_gamma(double x) {
    double product = 1;
    while (x < 12) product *= x++;
    const double r = 1 / (x * x);
    const double series = (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r * (1.0 / 1680 - r / 1188)))) / x;
    return (x - 0.5) * std::log(x) - x + 0.91893853320467274 + series - (product == 1 ? 0 : std::log(product));
}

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
