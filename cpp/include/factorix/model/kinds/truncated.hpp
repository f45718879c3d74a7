// A truncated table has two axes and two numbers, {w, cap}, for exp(-w min(|a - b|, cap)) or exp(-w min((a - b)^2,
// cap)).
#pragma once
#include <factorix/model/kinds/kind.hpp>

namespace factorix::detail {

inline double truncated_log_entry(TableKind kind, Span<const double> numbers, const State* x) {
    const double gap = std::abs(static_cast<double>(x[0]) - static_cast<double>(x[1]));
    return -numbers[0] * std::min(kind == TableKind::truncated_linear ? gap : gap * gap, numbers[1]);
}

struct TruncatedKind : ComputedEntries<TruncatedKind>, AlwaysExpanded {
    static double log_entry(const TableView& table, const State* x) {
        return truncated_log_entry(table.kind, table.numbers, x);
    }
    static bool fits_floats(const TableView& table) {
        const State farthest[] = {0, std::max(table.axes[0].states, table.axes[1].states) - 1};
        return log_entry(table, farthest) >= -log_reach;
    }
    /// An infinite cap becomes one that no gap reaches, since a model's numbers are finite.
    static void tidy(Span<double> numbers, Span<const Var> /*axes*/) {
        if (numbers.size() == 2) numbers[1] = std::min(numbers[1], double{max_states} * max_states);
    }
    static void check(const TableView& table) { table.require(table.numbers.size() == 2, "two parameters"); }
};

}  // namespace factorix::detail
