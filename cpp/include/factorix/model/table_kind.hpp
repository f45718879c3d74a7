// What can be asked of a table of any kind. A structured kind keeps a few parameters instead of every entry.
#pragma once
#include <limits>
#include <string_view>

#include <factorix/model/kinds/clause.hpp>
#include <factorix/model/kinds/dense.hpp>
#include <factorix/model/kinds/noisy_max.hpp>
#include <factorix/model/kinds/parity.hpp>
#include <factorix/model/kinds/potts.hpp>
#include <factorix/model/kinds/sparse.hpp>
#include <factorix/model/kinds/truncated.hpp>

namespace factorix::detail {

/// Returns `visit(rules)`, for the struct that has the rules of `kind`. It has no default, so that the compiler names
/// a kind that is left out.
template <class Visit>
auto with_kind(TableKind kind, const Visit& visit) {
    switch (kind) {
        case TableKind::dense:
        case TableKind::log_dense:
            return visit(DenseKind{});
        case TableKind::potts:
        case TableKind::log_potts:
            return visit(PottsKind{});
        case TableKind::truncated_linear:
        case TableKind::truncated_quadratic:
            return visit(TruncatedKind{});
        case TableKind::parity:
        case TableKind::log_parity:
            return visit(ParityKind{});
        case TableKind::noisy_max:
        case TableKind::noisy_min:
            return visit(NoisyMaxKind{});
        case TableKind::sparse:
        case TableKind::log_sparse:
            return visit(SparseKind{});
        case TableKind::clause:
            return visit(ClauseKind{});
    }
    throw InvalidInput("there is no such kind of table");
}

/// Whether `x` may be among the numbers of a table of this kind.
inline bool is_valid_number(TableKind kind, double x) {
    return (x >= 0 || traits(kind).in_logs) && x <= std::numeric_limits<double>::max();
}

/// Calls `visit(number)` for each number that is an entry, or in a kind in logarithms the logarithm of one.
template <class Number, class Visit>
void each_weight(TableKind kind, Span<Number> numbers, std::size_t arity, const Visit& visit) {
    const WeightPositions weights = with_kind(kind, [&](auto rules) { return rules.weights(arity); });
    for (std::size_t at = weights.first; at < numbers.size(); at += weights.step) visit(numbers[at]);
}

/// Takes a table whose weights are logarithms, and makes them plain if they all fit. Returns its kind from then on.
inline TableKind settle_logs(TableKind kind, Span<double> numbers, std::size_t arity) {
    bool fits = true;
    each_weight(kind, numbers, arity, [&](double logarithm) { fits = fits && log_fits_float(logarithm); });
    if (!fits) return traits(kind).logged;
    each_weight(kind, numbers, arity, [](double& weight) { weight = std::exp(weight); });
    return traits(kind).plain;
}

/// Writes `entry(x)` for each joint state x of `axes`, the first fastest.
template <class Entry>
void tabulate(Span<const Var> axes, double* out, const Entry& entry) {
    Assignment x(axes.size());
    do {
        *out++ = entry(x);
    } while (next_state(axes, x.data()));
}

/// The same for a table of this kind. Where entries depend only on |a - b|, each gap's is computed once.
template <class Entry>
void tabulate(TableKind kind, Span<const Var> axes, double* out, const Entry& entry) {
    if (!traits(kind).by_gap) return tabulate(axes, out, entry);
    std::vector<double> at_gap(std::max(axes[0].states, axes[1].states));
    for (Assignment x(2); x[0] < at_gap.size(); ++x[0]) at_gap[x[0]] = entry(x);
    for (State b = 0; b < axes[1].states; ++b) {
        for (State a = 0; a < axes[0].states; ++a) *out++ = at_gap[a > b ? a - b : b - a];
    }
}

/// The inverse of `kind_name`.
inline TableKind kind_named(std::string_view name) {
    for (std::size_t k = 0; k < num_kinds; ++k) {
        if (name == kind_traits[k].name) return static_cast<TableKind>(k);
    }
    throw UnknownName(concat("there is no kind of table called '", name, "'"));
}

/// Throws `InvalidInput` unless `numbers` have the layout of this kind over `axes`. A model checks a dense table's.
inline void check_table(TableKind kind, Span<const double> numbers, Span<const Var> axes) {
    const TableView table{kind, numbers, axes};
    for (std::size_t at = 0; traits(kind).plain != TableKind::dense && at < numbers.size(); ++at) {
        table.require(is_valid_number(kind, numbers[at]),
                      table.in_logs() ? "logarithms that are finite or -inf" : "finite parameters, none negative");
    }
    table.require(traits(kind).any_arity || axes.size() == 2, "two variables");
    with_kind(kind, [&](auto rules) { rules.check(table); });
}

/// False if an entry might be too small or too large for a float. Then only its logarithms can be trusted.
inline bool table_fits_floats(TableKind kind, Span<const double> numbers, Span<const Var> axes) {
    return with_kind(kind, [&](auto rules) { return rules.fits_floats({kind, numbers, axes}); });
}

/// The entry at `x`, which has one state for each of `axes`, rounded to a float.
inline double table_entry(TableKind kind, Span<const double> numbers, Span<const Var> axes, const State* x) {
    return with_kind(kind, [&](auto rules) { return rules.entry({kind, numbers, axes}, x); });
}

/// The logarithm of that entry, which is minus infinity only for a true zero.
inline double table_log_entry(TableKind kind, Span<const double> numbers, Span<const Var> axes, const State* x) {
    return with_kind(kind, [&](auto rules) { return rules.log_entry({kind, numbers, axes}, x); });
}

/// Writes every entry to `out`, the first axis fastest, rounded to floats.
inline void expand_table(TableKind kind, Span<const double> numbers, Span<const Var> axes, double* out) {
    if (kind == TableKind::dense) {
        std::copy(numbers.begin(), numbers.end(), out);
    } else {
        tabulate(kind, axes, out, [&](const Assignment& x) { return table_entry(kind, numbers, axes, x.data()); });
    }
}

/// The same for their logarithms. A dense table needs no `axes`.
inline void expand_log_table(TableKind kind, Span<const double> numbers, Span<const Var> axes, double* out) {
    if (traits(kind).plain == TableKind::dense) {
        const TableView table{kind, numbers, axes};
        for (std::size_t at = 0; at < numbers.size(); ++at) out[at] = table.log_weight(at);
    } else {
        tabulate(kind, axes, out, [&](const Assignment& x) { return table_log_entry(kind, numbers, axes, x.data()); });
    }
}

}  // namespace factorix::detail
