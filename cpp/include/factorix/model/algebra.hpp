// Factor algebra. A result has its own dense table; its variables are those of the first operand, then any new ones
// of the second. An operation whose value would be NaN throws instead.
#pragma once
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include <factorix/model/contract.hpp>
#include <factorix/model/factor.hpp>
#include <factorix/support/entrywise.hpp>

namespace factorix {
namespace detail {

/// `factor` itself if it lists every entry, or else its expansion, kept in `spare`.
inline const Factor& with_entries(const Factor& factor, Factor& spare) {
    return factor.kind() == TableKind::dense ? factor : spare = factor.dense();
}

inline std::vector<Var> joined_vars(const Factor& a, const Factor& b) {
    std::vector<Var> vars = a.vars();
    const VarSet first = a.scope();
    std::copy_if(b.vars().begin(), b.vars().end(), std::back_inserter(vars), [&](Var v) { return !first.contains(v); });
    return vars;
}

/// `factor` itself if its entries are laid out like those of `like`, or else a copy that is, kept in `spare` and
/// repeated along any variables that `factor` lacks.
inline const Factor& laid_out_like(const Factor& factor, const Factor& like, Factor& spare) {
    const Factor& from = with_entries(factor, spare);
    if (from.axes() == like.axes()) return from;
    Factor out(like.vars(), Factor::Blank{});
    rearrange(from.flat().data(), from.axes(), out.flat().data(), out.axes());
    return spare = std::move(out);
}

inline Factor without_nan(Factor factor, const char* operation) {
    const Span<const double> entries = std::as_const(factor).flat();
    if (!summary_of(entries).has_nan) return factor;
    const double* bad = std::find_if(entries.begin(), entries.end(), [](double x) { return std::isnan(x); });
    throw InvalidInput(concat("the ", operation, " is NaN at linear state ", bad - entries.begin()));
}

template <Entrywise operation>
Factor combine(const char* name, const Factor& a, const Factor& b = {}) {
    Factor spare_a, spare_b, out(joined_vars(a, b), Factor::Blank{});
    const Factor& second = b.vars().empty() ? with_entries(b, spare_b) : laid_out_like(b, out, spare_b);
    entrywise<operation>(laid_out_like(a, out, spare_a).flat(), second.flat(), out.flat().data());
    return without_nan(std::move(out), name);
}

inline Factor project(const Factor& factor, std::vector<Var> onto, Semiring semiring) {
    const VarSet scope = factor.scope();
    for (const Var var : onto) {
        if (!scope.contains(var)) throw UnknownName(concat("the factor has no variable with label ", var.label));
    }
    Factor spare, out(std::move(onto), Factor::Blank{});
    const Factor& from = with_entries(factor, spare);
    const double* const input = from.flat().data();
    Contraction({from.axes()}, out.axes()).run(semiring, {&input, 1}, out.flat().data());
    return without_nan(std::move(out), "marginal");
}

}  // namespace detail

inline Factor constant(double value) { return Factor(std::vector<Var>{}, {value}); }

inline Factor operator*(const Factor& a, const Factor& b) {
    Factor spare_a, spare_b, out(detail::joined_vars(a, b), Factor::Blank{});
    const Factor &left = detail::with_entries(a, spare_a), &right = detail::with_entries(b, spare_b);
    const double* const inputs[] = {left.flat().data(), right.flat().data()};
    Contraction({left.axes(), right.axes()}, out.axes()).run(Semiring::sum, {inputs, 2}, out.flat().data());
    return detail::without_nan(std::move(out), "product");
}

/// Dividing by zero gives zero, so that a state which is ruled out stays so.
inline Factor operator/(const Factor& a, const Factor& b) {
    return detail::combine<detail::Entrywise::quotient>("quotient", a, b);
}
inline Factor operator+(const Factor& a, const Factor& b) {
    return detail::combine<detail::Entrywise::sum>("sum", a, b);
}
inline Factor operator-(const Factor& a, const Factor& b) {
    return detail::combine<detail::Entrywise::difference>("difference", a, b);
}

/// A zero stays zero under a negative power, as in a quotient.
inline Factor pow(const Factor& factor, double power) {
    Factor out = factor.dense();
    for (double& x : out.flat()) x = x == 0 && power < 0 ? 0 : std::pow(x, power);
    return detail::without_nan(std::move(out), "power");
}
inline Factor log(const Factor& factor) { return detail::combine<detail::Entrywise::log>("logarithm", factor); }
inline Factor exp(const Factor& factor) { return detail::combine<detail::Entrywise::exp>("exponential", factor); }

/// The sum over every variable but `onto`, which become the result's variables in that order.
inline Factor marginal(const Factor& factor, std::vector<Var> onto) {
    return detail::project(factor, std::move(onto), Semiring::sum);
}
inline Factor max_marginal(const Factor& factor, std::vector<Var> onto) {
    return detail::project(factor, std::move(onto), Semiring::max);
}

/// The slice at the observed states, without those variables. Variables that the factor lacks are ignored.
inline Factor reduce(const Factor& factor, const std::vector<std::pair<Var, State>>& observed) {
    const VarSet scope = factor.scope();
    std::vector<Var> kept = factor.vars();
    Assignment x(kept.size());
    for (const auto& [var, state] : observed) {
        if (!scope.contains(var)) continue;
        if (state >= var.states) throw UnknownName(detail::concat("variable ", var.label, " has no state ", state));
        kept.erase(std::remove(kept.begin(), kept.end(), var), kept.end());
        x[std::find(factor.axes().begin(), factor.axes().end(), var) - factor.axes().begin()] = state;
    }
    Factor out(kept, Factor::Blank{});
    if (factor.kind() == TableKind::dense) {
        std::size_t start = 0;
        for (std::size_t a = x.size(); a-- > 0;) start = start * factor.axes()[a].states + x[a];
        rearrange(&factor.flat()[start], factor.axes(), out.flat().data(), out.axes());
        return out;
    }
    std::vector<std::size_t> place;  // a structured factor is evaluated only where it is kept
    for (const Var var : out.axes()) {
        place.push_back(std::find(factor.axes().begin(), factor.axes().end(), var) - factor.axes().begin());
    }
    Assignment free(kept.size());
    for (double& entry : out.flat()) {
        for (std::size_t a = 0; a < free.size(); ++a) x[place[a]] = free[a];
        entry = table_entry(factor.kind(), factor.flat(), factor.axes(), x.data());
        next_state(out.axes(), free.data());
    }
    return out;
}

/// Scaled to sum to 1.
inline Factor normalized(const Factor& factor) {
    Factor spare;
    const Factor& entries = detail::with_entries(factor, spare);
    const detail::EntrySummary found = detail::summary_of(entries.flat());
    if (found.has_nan || found.least < 0 || found.most == infinity) {
        throw InvalidInput("only finite entries, none negative, can be normalised");
    }
    if (found.most == 0) throw ImpossibleEvidence("a factor that is zero everywhere cannot be normalised");
    return found.total < infinity ? entries / constant(found.total) : normalized(entries / constant(found.most));
}

/// The entropy of the normalised factor, in nats.
inline double entropy(const Factor& factor) {
    Factor p = normalized(factor);
    detail::entrywise<detail::Entrywise::surprisal>(p.flat(), p.flat(), p.flat().data());
    return detail::summary_of(p.flat()).total;
}

enum class Distance : std::uint8_t { l1, linf, total_variation, kl, hellinger };

/// The distance between two lists of numbers as they stand. Hellinger's is sqrt(sum (sqrt p - sqrt q)^2 / 2).
inline double distance(Span<const double> p, Span<const double> q, Distance kind) {
    double total = 0;
    for (std::size_t k = 0; k < p.size(); ++k) {
        const double gap = std::abs(p[k] - q[k]);
        if (kind == Distance::kl) {
            total += p[k] == 0 ? 0 : p[k] * (std::log(p[k]) - std::log(q[k]));
        } else if (kind == Distance::hellinger) {
            total += std::pow(std::sqrt(p[k]) - std::sqrt(q[k]), 2) / 2;
        } else {
            total = kind == Distance::linf ? std::max(gap, total) : total + gap;
        }
        if (std::isnan(total)) throw InvalidInput(detail::concat("the distance is undefined at linear state ", k));
    }
    return kind == Distance::hellinger ? std::sqrt(total) : kind == Distance::total_variation ? total / 2 : total;
}

inline double distance(const Factor& p, const Factor& q, Distance kind) {
    if (p.scope() != q.scope()) throw InvalidInput("a distance needs two factors over the same variables");
    Factor spare;
    const Factor first = p.dense();
    return distance(first.flat(), detail::laid_out_like(q, first, spare).flat(), kind);
}

}  // namespace factorix
