#pragma once
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/model/algebra.hpp>
#include <factorix/model/contract.hpp>
#include <factorix/model/contract/broadcast.hpp>
#include <factorix/support/entrywise.hpp>

namespace factorix {
namespace detail {

/// `factor` itself if it lists every entry by linear state, or else its expansion, kept in `spare`.
inline const Factor& canonical(const Factor& factor, std::optional<Factor>& spare) {
    return factor.is_canonical() ? factor : spare.emplace(factor.dense());
}

/// The position of `var` among `vars`, or else their count. Its label with another number of states is an error.
inline std::size_t position_among(const std::vector<Var>& vars, Var var) {
    const auto found = std::find_if(vars.begin(), vars.end(), [&](Var own) { return own.label == var.label; });
    if (found != vars.end() && *found != var) {
        throw InvalidInput(concat("variable ", var.label, " has ", found->states, " states in one place and ",
                                  var.states, " in another"));
    }
    return static_cast<std::size_t>(found - vars.begin());
}

FACTORIX_API Factor without_nan(Factor factor, const char* operation) {
    const Span<const double> entries = std::as_const(factor).flat();
    if (!summary_of(entries).has_nan) return factor;
    const double* bad = std::find_if(entries.begin(), entries.end(), [](double x) { return std::isnan(x); });
    throw InvalidInput(concat("the ", operation, " is NaN at linear state ", bad - entries.begin()));
}

template <Entrywise operation>
Factor each_entry(const Factor& factor) {
    std::optional<Factor> spare;
    const Span<const double> x = canonical(factor, spare).flat();
    Factor out(factor.vars(), Factor::Blank{});
    entrywise<operation>(x, out.flat().data());
    return out;
}

/// What `kernel` makes of the entries of two factors. `operation` names it, should there be a NaN.
inline Factor each_pair(const Factor& a, const Factor& b, RunKernel kernel, const char* operation) {
    std::optional<Factor> spare_a, spare_b;
    const Factor &left = canonical(a, spare_a), &right = canonical(b, spare_b);
    std::vector<Var> vars;
    vars.reserve(a.vars().size() + b.vars().size());
    vars = a.vars();
    for (const Var var : b.vars()) {
        if (position_among(a.vars(), var) == a.vars().size()) vars.push_back(var);
    }
    Factor out(std::move(vars), Factor::Blank{});
    Axes axes;
    for (const Var var : out.axes()) axes.push({var.states, {left.stride(var), right.stride(var), axes.volume()}});
    const bool has_nan = Broadcast(axes).run(kernel, left.flat().data(), right.flat().data(), out.flat().data());
    return has_nan ? without_nan(std::move(out), operation) : std::move(out);
}

/// A `RunKernel` that takes one entry at a time.
template <double (*operation)(double, double)>
bool scalar_kernel(const double* x, const double* y, double* out, std::size_t count) {
    std::transform(x, x + count, y, out, operation);
    return std::any_of(out, out + count, [](double entry) { return std::isnan(entry); });
}

/// These three take logarithms.
inline double log_quotient(double x, double y) { return y == -infinity ? y : x - y; }
inline double log_sum(double x, double y) { return Ring{false, true}.plus(x, y); }
inline double kl_term(double x, double y) {
    return x == -infinity ? 0 : y == -infinity ? infinity : std::exp(x) * (x - y);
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

/// `plain()` if that stays within the range of floats, and otherwise the factor whose logarithms are `in_logs()`.
template <class Plain, class InLogs>
Factor within_range(const Factor& a, const Factor& b, const Plain& plain, const InLogs& in_logs) {
    std::optional<Factor> out;
    const bool sound = a.fits_floats() && b.fits_floats() && !watch_range([&] { out = plain(); });
    if (sound || !has_logarithms(a) || !has_logarithms(b)) return out ? std::move(*out) : plain();
    return from_logs(in_logs());
}

inline Factor combine(const char* name, const Factor& a, const Factor& b, RunKernel plain, RunKernel in_logs) {
    return within_range(
        a, b, [&] { return each_pair(a, b, plain, name); },
        [&] { return each_pair(a.dense_logs(), b.dense_logs(), in_logs, name); });
}

inline Factor project(const Factor& factor, const std::vector<Var>& onto, bool max) {
    for (const Var var : onto) {
        if (position_among(factor.vars(), var) == factor.vars().size())
            throw UnknownName(concat("the factor has no variable with label ", var.label));
    }
    const auto projected = [&](const Factor& table, bool logs) {
        std::optional<Factor> spare;
        Factor out(onto, Factor::Blank{});
        const Factor& from = canonical(table, spare);
        project_table({max, logs}, from.flat().data(), from.axes(), out.flat().data(), out.axes());
        return without_nan(std::move(out), "marginal");
    };
    return within_range(
        factor, factor, [&] { return projected(factor, false); }, [&] { return projected(factor.dense_logs(), true); });
}

}  // namespace detail

FACTORIX_API Factor constant(double value) { return Factor(std::vector<Var>{}, {value}); }

FACTORIX_API Factor operator*(const Factor& a, const Factor& b) {
    return detail::combine("product", a, b, FACTORIX_DISPATCH(combine_runs<detail::Arithmetic::product>),
                           FACTORIX_DISPATCH(combine_runs<detail::Arithmetic::sum>));
}
FACTORIX_API Factor operator/(const Factor& a, const Factor& b) {
    return detail::combine("quotient", a, b, FACTORIX_DISPATCH(combine_runs<detail::Arithmetic::quotient>),
                           detail::scalar_kernel<detail::log_quotient>);
}
FACTORIX_API Factor operator+(const Factor& a, const Factor& b) {
    return detail::combine("sum", a, b, FACTORIX_DISPATCH(combine_runs<detail::Arithmetic::sum>),
                           detail::scalar_kernel<detail::log_sum>);
}
FACTORIX_API Factor operator-(const Factor& a, const Factor& b) {
    return detail::each_pair(a, b, FACTORIX_DISPATCH(combine_runs<detail::Arithmetic::difference>), "difference");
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
        return detail::without_nan(std::move(out), "power");
    };
    if (!std::isfinite(power) || power == 0) return plain();
    return detail::within_range(factor, factor, plain, [&] {
        Factor logs = factor.dense_logs();
        for (double& x : logs.flat()) x = x == -infinity ? x : x * power;
        return logs;
    });
}

FACTORIX_API Factor log(const Factor& factor) {
    return detail::without_nan(
        factor.fits_floats() ? detail::each_entry<detail::Entrywise::log>(factor) : factor.dense_logs(), "logarithm");
}

FACTORIX_API Factor exp(const Factor& factor) {
    std::optional<Factor> spare;
    const Factor& logs = detail::canonical(factor, spare);
    const detail::EntrySummary found = detail::summary_of(logs.flat());
    if (found.has_nan) return detail::without_nan(logs, "exponential");
    const bool moderate = found.least >= -detail::log_reach && found.most <= detail::log_reach;
    if (moderate || found.most == infinity) return detail::each_entry<detail::Entrywise::exp>(logs);
    return detail::from_logs(logs.dense());
}

FACTORIX_API Factor marginal(const Factor& factor, const std::vector<Var>& onto) {
    return detail::project(factor, onto, false);
}
FACTORIX_API Factor max_marginal(const Factor& factor, const std::vector<Var>& onto) {
    return detail::project(factor, onto, true);
}

FACTORIX_API Factor reduce(const Factor& factor, const std::vector<std::pair<Var, State>>& observed) {
    std::vector<Var> kept = factor.vars();
    Assignment x(kept.size());
    for (const auto& [var, state] : observed) {
        const std::size_t axis = detail::position_among(factor.axes(), var);
        if (axis == x.size()) continue;
        if (state >= var.states) throw UnknownName(detail::concat("variable ", var.label, " has no state ", state));
        kept.erase(std::remove(kept.begin(), kept.end(), var), kept.end());
        x[axis] = state;
    }
    Factor out(std::move(kept), Factor::Blank{});
    const bool fits = factor.fits_floats();
    if (detail::traits(factor.kind()).plain == TableKind::dense) {
        const std::size_t start = detail::DenseKind::position({factor.kind(), factor.flat(), factor.axes()}, x.data());
        detail::rearrange(&factor.flat()[start], factor.axes(), out.flat().data(), out.axes());
        return fits ? std::move(out) : detail::from_logs(std::move(out));
    }
    std::vector<std::size_t> place;  // a structured factor is evaluated only where it is kept
    for (const Var var : out.axes()) place.push_back(detail::position_among(factor.axes(), var));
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
    std::optional<Factor> spare;
    const Factor& entries = detail::canonical(factor, spare);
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
    detail::entrywise<detail::Entrywise::surprisal>(p.flat(), p.flat().data());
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
    if (kind == Distance::kl && !(p.fits_floats() && q.fits_floats())) {
        const detail::RunKernel kernel = detail::scalar_kernel<detail::kl_term>;
        return detail::summary_of(detail::each_pair(p.dense_logs(), q.dense_logs(), kernel, "distance").flat()).total;
    }
    std::optional<Factor> spare_p, spare_q;
    return distance(detail::canonical(p, spare_p).flat(), detail::canonical(q, spare_q).flat(), kind);
}

}  // namespace factorix
