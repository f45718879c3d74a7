#pragma once
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/model/algebra.hpp>
#include <factorix/model/contract.hpp>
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

FACTORIX_API Factor without_nan(Factor factor, const char* operation) {
    const Span<const double> entries = std::as_const(factor).flat();
    if (!summary_of(entries).has_nan) return factor;
    const double* bad = std::find_if(entries.begin(), entries.end(), [](double x) { return std::isnan(x); });
    throw InvalidInput(concat("the ", operation, " is NaN at linear state ", bad - entries.begin()));
}

template <Entrywise operation>
Factor combine(const Factor& a, const Factor& b = {}) {
    Factor spare_a, spare_b, out(joined_vars(a, b), Factor::Blank{});
    const Span<const double> x = laid_out_like(a, out, spare_a).flat();
    const Span<const double> y = (b.vars().empty() ? with_entries(b, spare_b) : laid_out_like(b, out, spare_b)).flat();
    const auto task = [&](std::size_t number, std::size_t /*worker*/) {
        const std::size_t first = number * entries_a_task, count = std::min(entries_a_task, x.size() - first);
        entrywise<operation>({&x[first], count}, y.size() == 1 ? y : Span<const double>(&y[first], count), &out[first]);
    };
    parallel_for_in_range((x.size() + entries_a_task - 1) / entries_a_task, 0, task);
    return out;
}

/// The product of `a` and `b`, summed or maximised onto `onto`.
inline Factor contracted(const Factor& a, const Factor& b, std::vector<Var> onto, Semiring semiring) {
    Factor spare_a, spare_b, out(std::move(onto), Factor::Blank{});
    const Factor &left = with_entries(a, spare_a), &right = with_entries(b, spare_b);
    const double* const inputs[] = {left.flat().data(), right.flat().data()};
    Contraction({left.axes(), right.axes()}, out.axes()).run(semiring, {inputs, 2}, out.flat().data());
    return out;
}

/// `operation(x, y)` for the entries of two dense factors.
template <class Operation>
Factor each_pair(const Factor& a, const Factor& b, const Operation& operation) {
    Factor spare_a, spare_b, out(joined_vars(a, b), Factor::Blank{});
    const Span<const double> x = laid_out_like(a, out, spare_a).flat(), y = laid_out_like(b, out, spare_b).flat();
    std::transform(x.begin(), x.end(), y.begin(), out.flat().begin(), operation);
    return out;
}

/// Whether every entry has a logarithm below infinity.
inline bool has_logarithms(const Factor& factor) {
    const auto valid = [&](double x) { return is_valid_number(factor.kind(), x); };
    return std::all_of(factor.flat().begin(), factor.flat().end(), valid);
}

/// The factor whose logarithms are the entries of this dense one, held plainly if they fit.
inline Factor from_logs(Factor logs) {
    if (settle_logs(TableKind::dense, logs.flat(), 0) == TableKind::dense) return logs;
    return std::move(logs).as_logs();
}

/// `plain()` if that stays within the range of floats, and otherwise what `in_logs` makes of the operands' logarithms.
template <class Plain, class InLogs>
Factor within_range(const char* name, const Factor& a, const Factor& b, const Plain& plain, const InLogs& in_logs) {
    std::optional<Factor> out;
    const bool sound = a.fits_floats() && b.fits_floats() && !watch_range([&] { out = plain(); });
    if (sound || !has_logarithms(a) || !has_logarithms(b)) return without_nan(out ? std::move(*out) : plain(), name);
    return from_logs(without_nan(in_logs(a.dense_logs(), b.dense_logs()), name));
}

inline Factor contract(const char* name, const Factor& a, const Factor& b, const std::vector<Var>& onto, bool max) {
    return within_range(
        name, a, b, [&] { return contracted(a, b, onto, max ? Semiring::max : Semiring::sum); },
        [&](const Factor& x, const Factor& y) {
            return contracted(x, y, onto, max ? Semiring::log_max : Semiring::log_sum);
        });
}

inline Factor project(const Factor& factor, const std::vector<Var>& onto, bool max) {
    static const Factor one;
    const VarSet scope = factor.scope();
    for (const Var var : onto) {
        if (!scope.contains(var)) throw UnknownName(concat("the factor has no variable with label ", var.label));
    }
    return contract("marginal", factor, one, onto, max);
}

}  // namespace detail

FACTORIX_API Factor constant(double value) { return Factor(std::vector<Var>{}, {value}); }

FACTORIX_API Factor operator*(const Factor& a, const Factor& b) {
    return detail::contract("product", a, b, detail::joined_vars(a, b), false);
}

FACTORIX_API Factor operator/(const Factor& a, const Factor& b) {
    return detail::within_range(
        "quotient", a, b, [&] { return detail::combine<detail::Entrywise::quotient>(a, b); },
        [](const Factor& top, const Factor& bottom) {
            return detail::each_pair(top, bottom, [](double x, double y) { return y == -infinity ? y : x - y; });
        });
}
FACTORIX_API Factor operator+(const Factor& a, const Factor& b) {
    return detail::within_range(
        "sum", a, b, [&] { return detail::combine<detail::Entrywise::sum>(a, b); },
        [](const Factor& first, const Factor& second) {
            return detail::each_pair(first, second,
                                     [](double x, double y) { return detail::Ring{false, true}.plus(x, y); });
        });
}
FACTORIX_API Factor operator-(const Factor& a, const Factor& b) {
    return detail::without_nan(detail::combine<detail::Entrywise::difference>(a, b), "difference");
}

FACTORIX_API Factor pow(const Factor& factor, double power) {
    const auto plain = [&] {
        Factor out = factor.dense();
        detail::RangeFaults faults;  // std::pow need not raise them
        for (double& x : out.flat()) {
            const bool positive = x > 0;
            x = x == 0 && power < 0 ? 0 : std::pow(x, power);
            faults |= {positive && x < std::numeric_limits<double>::min(), x == infinity};
        }
        detail::raise_range_faults(faults);
        return out;
    };
    if (!std::isfinite(power) || power == 0) return detail::without_nan(plain(), "power");
    return detail::within_range("power", factor, {}, plain, [&](Factor logs, const Factor& /*one*/) {
        for (double& x : logs.flat()) x = x == -infinity ? x : x * power;
        return logs;
    });
}

FACTORIX_API Factor log(const Factor& factor) {
    return detail::without_nan(
        factor.fits_floats() ? detail::combine<detail::Entrywise::log>(factor) : factor.dense_logs(), "logarithm");
}

FACTORIX_API Factor exp(const Factor& factor) {
    Factor spare;
    const Factor& logs = detail::with_entries(factor, spare);
    const detail::EntrySummary found = detail::summary_of(logs.flat());
    if (found.has_nan) return detail::without_nan(logs, "exponential");
    const bool moderate = found.least >= -detail::log_reach && found.most <= detail::log_reach;
    if (moderate || found.most == infinity) return detail::combine<detail::Entrywise::exp>(logs);
    return detail::from_logs(logs.dense());
}

FACTORIX_API Factor marginal(const Factor& factor, const std::vector<Var>& onto) {
    return detail::project(factor, onto, false);
}
FACTORIX_API Factor max_marginal(const Factor& factor, const std::vector<Var>& onto) {
    return detail::project(factor, onto, true);
}

FACTORIX_API Factor reduce(const Factor& factor, const std::vector<std::pair<Var, State>>& observed) {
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
    const bool fits = factor.fits_floats();
    if (detail::traits(factor.kind()).plain == TableKind::dense) {
        const std::size_t start = detail::DenseKind::position({factor.kind(), factor.flat(), factor.axes()}, x.data());
        detail::rearrange(&factor.flat()[start], factor.axes(), out.flat().data(), out.axes());
        return fits ? std::move(out) : detail::from_logs(std::move(out));
    }
    std::vector<std::size_t> place;  // a structured factor is evaluated only where it is kept
    for (const Var var : out.axes()) {
        place.push_back(std::find(factor.axes().begin(), factor.axes().end(), var) - factor.axes().begin());
    }
    detail::tabulate(out.axes(), out.flat().data(), [&](const Assignment& free) {
        for (std::size_t a = 0; a < free.size(); ++a) x[place[a]] = free[a];
        return (fits ? detail::table_entry : detail::table_log_entry)(factor.kind(), factor.flat(), factor.axes(),
                                                                      x.data());
    });
    return fits ? std::move(out) : detail::from_logs(std::move(out));
}

FACTORIX_API Factor normalized(const Factor& factor) {
    if (!factor.fits_floats() && detail::has_logarithms(factor)) {
        const Factor scaled = factor / max_marginal(factor, {});  // first, so that a large offset costs no digits
        return scaled.fits_floats() ? normalized(scaled) : scaled / marginal(scaled, {});
    }
    Factor spare;
    const Factor& entries = detail::with_entries(factor, spare);
    const detail::EntrySummary found = detail::summary_of(entries.flat());
    if (found.has_nan || found.least < 0 || found.most == infinity) {
        throw InvalidInput("only finite entries, none negative, can be normalised");
    }
    if (found.most == 0) throw ImpossibleEvidence("a factor that is zero everywhere cannot be normalised");
    return found.total < infinity ? entries / constant(found.total) : normalized(entries / constant(found.most));
}

FACTORIX_API double entropy(const Factor& factor) {
    Factor p = normalized(factor);
    if (!p.fits_floats()) p = p.dense();
    detail::entrywise<detail::Entrywise::surprisal>(p.flat(), p.flat(), p.flat().data());
    return detail::summary_of(p.flat()).total;
}

FACTORIX_API double distance(Span<const double> p, Span<const double> q, Distance kind) {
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

FACTORIX_API double distance(const Factor& p, const Factor& q, Distance kind) {
    if (p.scope() != q.scope()) throw InvalidInput("a distance needs two factors over the same variables");
    Factor spare;
    if (kind == Distance::kl && !(p.fits_floats() && q.fits_floats())) {
        const auto term = [](double x, double y) {
            return x == -infinity ? 0 : y == -infinity ? infinity : std::exp(x) * (x - y);
        };
        const Factor terms = detail::without_nan(detail::each_pair(p.dense_logs(), q.dense_logs(), term), "distance");
        return detail::summary_of(terms.flat()).total;
    }
    const Factor first = p.dense();
    return distance(first.flat(), detail::laid_out_like(q, first, spare).flat(), kind);
}

}  // namespace factorix
