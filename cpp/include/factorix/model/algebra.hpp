// Factor algebra. A result has its own dense table; its variables are those of the first operand, then any new ones
// of the second. An operation whose value would be NaN throws instead. Where an operand or the result is beyond the
// range of floats, the work is done in logarithms; a difference, and whatever has a negative operand, is only rounded.
#pragma once
#include <utility>
#include <vector>

#include <factorix/model/factor.hpp>
#include <factorix/support/linkage.hpp>

namespace factorix {

FACTORIX_API Factor constant(double value);
FACTORIX_API Factor operator*(const Factor& a, const Factor& b);

/// Dividing by zero gives zero, so that a state which is ruled out stays so.
FACTORIX_API Factor operator/(const Factor& a, const Factor& b);
FACTORIX_API Factor operator+(const Factor& a, const Factor& b);
FACTORIX_API Factor operator-(const Factor& a, const Factor& b);

/// A zero stays zero under a negative power, as in a quotient.
FACTORIX_API Factor pow(const Factor& factor, double power);
FACTORIX_API Factor log(const Factor& factor);

/// This is how a factor is made from logarithms, or from energies with their signs changed. It keeps any finite ones.
FACTORIX_API Factor exp(const Factor& factor);

/// The sum over every variable but `onto`, which become the result's variables in that order.
FACTORIX_API Factor marginal(const Factor& factor, const std::vector<Var>& onto);
FACTORIX_API Factor max_marginal(const Factor& factor, const std::vector<Var>& onto);

/// The slice at the observed states, without those variables. Variables that the factor lacks are ignored.
FACTORIX_API Factor reduce(const Factor& factor, const std::vector<std::pair<Var, State>>& observed);

/// Scaled to sum to 1.
FACTORIX_API Factor normalized(const Factor& factor);

/// The entropy of the normalised factor, in nats.
FACTORIX_API double entropy(const Factor& factor);

enum class Distance : std::uint8_t { l1, linf, total_variation, kl, hellinger };

/// The distance between two lists of numbers as they stand. Hellinger's is sqrt(sum (sqrt p - sqrt q)^2 / 2).
FACTORIX_API double distance(Span<const double> p, Span<const double> q, Distance kind);
FACTORIX_API double distance(const Factor& p, const Factor& q, Distance kind);

namespace detail {
/// Returns `factor`, or throws if `operation` has left a NaN in it.
FACTORIX_API Factor without_nan(Factor factor, const char* operation);
}  // namespace detail

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/model/algebra.ipp>
#endif
