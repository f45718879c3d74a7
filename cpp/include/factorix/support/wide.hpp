// A non-negative number with the precision of a double and an exponent that cannot run out.
// Code written for doubles runs on it unchanged, so it serves where logarithms would otherwise be needed. Unlike a
// logarithm it loses no digits as the magnitude grows, adds without calling exp, and keeps zero exact.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace factorix {

class Wide {
public:
    Wide() = default;

    /// `value` must be finite and not negative.
    Wide(double value) {  // NOLINT(google-explicit-constructor): it stands in for a double
        const bool subnormal = value < std::numeric_limits<double>::min();
        *this = subnormal ? scaled(value * 0x1p64, -64) : scaled(value, 0);
    }

    /// 2 to the power `exponent`.
    static Wide power_of_two(std::int64_t exponent) { return {1.0, exponent}; }

    /// e to the power `logarithm`, which may be minus infinity.
    static Wide from_log(double logarithm) { return from_log2(logarithm / ln_2); }

    /// The nearest double: zero or infinity when out of its range.
    explicit operator double() const {
        if (exponent_ > -exponent_bias && exponent_ <= exponent_bias) return mantissa_ * two_to(exponent_);
        return std::ldexp(mantissa_, static_cast<int>(std::clamp(exponent_, -2 * exponent_bias, 2 * exponent_bias)));
    }

    double log() const { return std::log(mantissa_) + static_cast<double>(exponent_) * ln_2; }

    /// Zero to any power is zero.
    Wide pow(double power) const {
        if (mantissa_ == 0 || power == 1) return *this;
        return from_log2(power * static_cast<double>(exponent_)) * from_log2(power * std::log2(mantissa_));
    }

    friend Wide operator*(Wide a, Wide b) { return scaled(a.mantissa_ * b.mantissa_, a.exponent_ + b.exponent_); }

    /// `b` must not be zero.
    friend Wide operator/(Wide a, Wide b) { return scaled(a.mantissa_ / b.mantissa_, a.exponent_ - b.exponent_); }

    friend Wide operator+(Wide a, Wide b) {
        constexpr std::int64_t negligible_gap = -100;
        const std::int64_t top = std::max(a.exponent_, b.exponent_);
        return scaled(a.mantissa_ * two_to(std::max(a.exponent_ - top, negligible_gap)) +
                          b.mantissa_ * two_to(std::max(b.exponent_ - top, negligible_gap)),
                      top);
    }

    Wide& operator*=(Wide other) { return *this = *this * other; }
    Wide& operator+=(Wide other) { return *this = *this + other; }

    friend bool operator<(Wide a, Wide b) {
        return a.exponent_ < b.exponent_ || (a.exponent_ == b.exponent_ && a.mantissa_ < b.mantissa_);
    }
    friend bool operator>(Wide a, Wide b) { return b < a; }

    bool is_zero() const { return mantissa_ == 0; }

private:
    static constexpr double ln_2 = 0.693147180559945309417;
    static constexpr std::int64_t exponent_bias = 1023;
    static constexpr int fraction_bits = 52;
    static constexpr std::int64_t zero_exponent = -(std::int64_t{1} << 61);

    Wide(double mantissa, std::int64_t exponent) : mantissa_(mantissa), exponent_(exponent) {}

    static double from_bits(std::int64_t bits) {
        double value = 0;
        std::memcpy(&value, &bits, sizeof value);
        return value;
    }

    static double two_to(std::int64_t exponent) { return from_bits((exponent + exponent_bias) << fraction_bits); }

    /// value * 2^exponent, for a value that is zero or normal.
    static Wide scaled(double value, std::int64_t exponent) {
        if (value == 0) return {};
        std::int64_t bits = 0;
        std::memcpy(&bits, &value, sizeof bits);
        const std::int64_t fraction = bits & ((std::int64_t{1} << fraction_bits) - 1);
        return {from_bits(fraction | (exponent_bias << fraction_bits)),
                exponent + (bits >> fraction_bits) - exponent_bias};
    }

    static Wide from_log2(double logarithm) {
        constexpr double exponent_limit = 0x1p48;  // leaves room for long products
        if (std::isinf(logarithm) && logarithm < 0) return {};
        logarithm = std::clamp(logarithm, -exponent_limit, exponent_limit);
        const double whole = std::floor(logarithm);
        return scaled(std::exp2(logarithm - whole), static_cast<std::int64_t>(whole));
    }

    double mantissa_ = 0;  // in [1, 2), or 0
    std::int64_t exponent_ = zero_exponent;
};

}  // namespace factorix
