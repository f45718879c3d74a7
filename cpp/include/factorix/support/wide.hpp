// A non-negative number with the precision of a double and an exponent that cannot run out.
// Code written for doubles runs on it unchanged, so it serves where logarithms would otherwise be needed. Unlike a
// logarithm it loses no digits as the magnitude grows, adds without calling exp, and keeps zero exact. The exponent
// is a whole number held in a double: exact up to 2^53, and beyond that rounded as a logarithm would be.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include <factorix/support/compiler.hpp>

namespace factorix::detail {

class Wide {
public:
    Wide() = default;

    /// `value` must be finite and not negative.
    Wide(double value) {  // NOLINT(google-explicit-constructor): it stands in for a double
        const bool subnormal = value < std::numeric_limits<double>::min();
        *this = subnormal ? scaled(value * 0x1p64, -64) : scaled(value, 0);
    }

    /// 2 to the power `exponent`.
    static Wide power_of_two(std::int64_t exponent) { return {1.0, static_cast<double>(exponent)}; }

    /// e to the power `logarithm`, which may be minus infinity.
    static Wide from_log(double logarithm) {
        return from_log2(logarithm == -std::numeric_limits<double>::infinity()
                             ? logarithm
                             : std::max(logarithm, -exponent_limit) / ln_2);
    }

    /// The nearest double: zero or infinity when out of its range.
    explicit operator double() const {
        if (exponent_ > -exponent_bias && exponent_ <= exponent_bias) return mantissa_ * two_to(exponent_);
        return std::ldexp(mantissa_,
                          static_cast<int>(std::clamp(exponent_, -2.0 * exponent_bias, 2.0 * exponent_bias)));
    }

    double log() const { return std::log(mantissa_) + exponent_ * ln_2; }

    /// Zero to any power is zero.
    Wide pow(double power) const {
        if (mantissa_ == 0 || power == 1) return *this;
        return from_log2(power * exponent_) * from_log2(power * std::log2(mantissa_));
    }

    friend Wide operator*(Wide a, Wide b) { return scaled(a.mantissa_ * b.mantissa_, a.exponent_ + b.exponent_); }

    /// `b` must not be zero.
    friend Wide operator/(Wide a, Wide b) { return scaled(a.mantissa_ / b.mantissa_, a.exponent_ - b.exponent_); }

    friend Wide operator+(Wide a, Wide b) {
        constexpr double negligible_gap = -100;
        const double top = std::max(a.exponent_, b.exponent_);
        return scaled(a.mantissa_ * two_to(std::max(a.exponent_ - top, negligible_gap)) +
                          b.mantissa_ * two_to(std::max(b.exponent_ - top, negligible_gap)),
                      top);
    }

    Wide& operator*=(Wide other) { return *this = *this * other; }
    Wide& operator+=(Wide other) { return *this = *this + other; }

    friend bool operator<(Wide a, Wide b) {
        return a.exponent_ < b.exponent_ || (a.exponent_ == b.exponent_ && a.mantissa_ < b.mantissa_);
    }
    friend bool operator==(Wide a, Wide b) { return a.mantissa_ == b.mantissa_ && a.exponent_ == b.exponent_; }
    friend bool operator>(Wide a, Wide b) { return b < a; }

    bool is_zero() const { return mantissa_ == 0; }

private:
    static constexpr double ln_2 = 0.693147180559945309417;
    static constexpr std::int64_t exponent_bias = 1023;
    static constexpr int fraction_bits = 52;
    static constexpr double exponent_limit = 1e290;  // leaves room for long products
    static constexpr double zero_exponent = -1e305;  // below any of them, yet finite, so that gaps are never NaN

    Wide(double mantissa, double exponent) : mantissa_(mantissa), exponent_(exponent) {}

    static double from_bits(std::int64_t bits) {
        double value = 0;
        std::memcpy(&value, &bits, sizeof value);
        return value;
    }

    static double two_to(double exponent) {
        return from_bits((static_cast<std::int64_t>(exponent) + exponent_bias) << fraction_bits);
    }

    /// value * 2^exponent, for a value that is zero or normal.
    static Wide scaled(double value, double exponent) {
        if (value == 0) return {};
        std::int64_t bits = 0;
        std::memcpy(&bits, &value, sizeof bits);
        const std::int64_t fraction = bits & ((std::int64_t{1} << fraction_bits) - 1);
        return {from_bits(fraction | (exponent_bias << fraction_bits)),
                exponent + static_cast<double>((bits >> fraction_bits) - exponent_bias)};
    }

    static Wide from_log2(double logarithm) {
        if (std::isinf(logarithm) && logarithm < 0) return {};
        logarithm = std::clamp(logarithm, -exponent_limit, exponent_limit);
        const double whole = std::floor(logarithm);
        return scaled(std::exp2(logarithm - whole), whole);
    }

    double mantissa_ = 0;  // in [1, 2), or 0
    double exponent_ = zero_exponent;
};

}  // namespace factorix::detail
