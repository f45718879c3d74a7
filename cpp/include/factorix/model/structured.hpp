// Makers of structured factors, which keep a few parameters instead of a table. TableKind has the layouts.
#pragma once
#include <algorithm>
#include <numeric>
#include <vector>

#include <factorix/model/model.hpp>

namespace factorix {

/// Whether a distribution over `states` states whose entries add up to `total` is off by no more than the rounding in
/// a file: three decimals an entry, up to 0.01 in all.
inline bool sums_to_one(double total, std::size_t states) {
    return std::abs(total - 1) <= std::min(0.0005 * static_cast<double>(states), 0.01) + 1e-12;
}

namespace detail {

inline void check_noisy_max(Span<const double> numbers, Span<const Var> axes) {
    if (axes.empty()) throw InvalidInput("a noisy-MAX factor needs a child");
    const std::size_t k = axes.back().states;
    std::size_t rows = 1;
    for (std::size_t a = 0; a + 1 < axes.size(); ++a) rows += axes[a].states;
    if (numbers.size() != rows * k) {
        throw InvalidInput(concat("this noisy-MAX factor needs ", rows, " distributions over ", k,
                                  " states: the leak's, and one for each state of each parent"));
    }
    for (std::size_t row = 0; row < rows; ++row) {
        const double total = std::accumulate(&numbers[row * k], &numbers[row * k] + k, 0.0);
        if (sums_to_one(total, k)) continue;
        throw InvalidInput(concat("distribution ", row, " of a noisy-MAX factor (0 is the leak) sums to ", total));
    }
}

inline void check_sparse(Span<const double> numbers, Span<const Var> axes) {
    const std::size_t width = axes.size() + 1;
    if (numbers.size() % width != 0) throw InvalidInput("each row of a sparse factor needs a state for each variable");
    for (std::size_t at = 0; at < numbers.size(); at += width) {
        const Span<const double> row(&numbers[at], axes.size());
        for (std::size_t a = 0; a < axes.size(); ++a) {
            if (row[a] < axes[a].states && row[a] == std::floor(row[a])) continue;
            throw InvalidInput(concat("a sparse factor lists (", listed(row), "), but variable ", axes[a].label,
                                      " has no state ", row[a]));
        }
        if (at > 0 && !std::lexicographical_compare(row.begin() - width, row.end() - width, row.begin(), row.end())) {
            throw InvalidInput(concat("a sparse factor lists (", listed(row), ") twice, or out of order"));
        }
    }
}

}  // namespace detail

/// The inverse of `kind_name`.
inline TableKind kind_named(std::string_view name) {
    for (int k = 0; k <= static_cast<int>(TableKind::sparse); ++k) {
        if (name == kind_name(static_cast<TableKind>(k))) return static_cast<TableKind>(k);
    }
    throw UnknownName(detail::concat("there is no kind of table called '", name, "'"));
}

/// Throws `InvalidInput` unless `numbers` are a table of this kind over `axes`.
inline void check_table(TableKind kind, Span<const double> numbers, Span<const Var> axes) {
    const auto require = [&](bool holds, const char* what) {
        if (!holds) throw InvalidInput(detail::concat("a ", kind_name(kind), " factor needs ", what));
    };
    if (kind == TableKind::dense) return require(numbers.size() == table_size(axes), "a value for each joint state");
    require(std::all_of(numbers.begin(), numbers.end(), Model::is_weight), "finite parameters, none negative");
    if (kind == TableKind::noisy_max) return detail::check_noisy_max(numbers, axes);
    if (kind == TableKind::sparse) return detail::check_sparse(numbers, axes);
    require(numbers.size() == 2, "two parameters");
    if (kind != TableKind::parity) return require(axes.size() == 2, "two variables");
    require(std::all_of(axes.begin(), axes.end(), [](Var var) { return var.states == 2; }), "binary variables");
}

/// A structured factor from numbers laid out as `TableKind` says. The rows of a sparse one may come in any order.
inline Factor structured(TableKind kind, std::vector<Var> vars, std::vector<double> numbers) {
    const std::size_t width = kind == TableKind::sparse || vars.empty() ? vars.size() + 1 : vars.back().states;
    if (kind == TableKind::sparse && numbers.size() % width == 0 &&
        std::all_of(numbers.begin(), numbers.end(), Model::is_weight)) {
        const std::vector<double> given = numbers;
        std::vector<const double*> rows;
        for (std::size_t at = 0; at < given.size(); at += width) rows.push_back(&given[at]);
        std::sort(rows.begin(), rows.end(), [&](const double* a, const double* b) {
            return std::lexicographical_compare(a, a + width, b, b + width);
        });
        for (std::size_t row = 0; row < rows.size(); ++row) std::copy_n(rows[row], width, &numbers[row * width]);
    }
    const bool truncated = kind == TableKind::truncated_linear || kind == TableKind::truncated_quadratic;
    if (truncated && numbers.size() == 2) numbers[1] = std::min(numbers[1], 0x1p60);  // no gap reaches this cap
    check_table(kind, numbers, vars);
    for (std::size_t at = 0; kind == TableKind::noisy_max && at < numbers.size(); at += width) {
        const Span<double> row(&numbers[at], width);
        const double total = std::accumulate(row.begin(), row.end(), 0.0);
        if (std::abs(total - 1) > 1e-14) std::for_each(row.begin(), row.end(), [&](double& p) { p /= total; });
    }
    return {kind, std::move(vars), numbers};
}

/// `same` where the two states are equal, `different` elsewhere.
inline Factor potts(Var a, Var b, double same, double different = 1) {
    return structured(TableKind::potts, {a, b}, {same, different});
}

/// exp(-weight min(|a - b|, cap))
inline Factor truncated_linear(Var a, Var b, double weight, double cap) {
    return structured(TableKind::truncated_linear, {a, b}, {weight, cap});
}

/// exp(-weight min((a - b)^2, cap))
inline Factor truncated_quadratic(Var a, Var b, double weight, double cap) {
    return structured(TableKind::truncated_quadratic, {a, b}, {weight, cap});
}

/// `even` where an even number of the binary `vars` are 1, `odd` elsewhere.
inline Factor parity(std::vector<Var> vars, double even = 1, double odd = 0) {
    return structured(TableKind::parity, std::move(vars), {even, odd});
}

/// P(child | parents), all binary, where a parent in state 1 turns the child on with its own probability, and `leak`
/// does so by itself.
inline Factor noisy_or(std::vector<Var> parents, Var child, const std::vector<double>& probabilities, double leak = 0) {
    std::vector<double> numbers{1 - leak, leak};
    for (const double p : probabilities) numbers.insert(numbers.end(), {1, 0, 1 - p, p});
    parents.push_back(child);
    const bool binary = std::all_of(parents.begin(), parents.end(), [](Var var) { return var.states == 2; });
    if (!binary || probabilities.size() + 1 != parents.size() ||
        !std::all_of(numbers.begin(), numbers.end(), Model::is_weight)) {
        throw InvalidInput(
            "a noisy-OR needs binary variables, and a probability from 0 to 1 for each parent and the leak");
    }
    return structured(TableKind::noisy_max, std::move(parents), std::move(numbers));
}

}  // namespace factorix
