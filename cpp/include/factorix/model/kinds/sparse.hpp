// A sparse table has rows of {a state for each axis, value}, distinct and in lexicographic order. Other entries are 0.
#pragma once
#include <factorix/model/kinds/kind.hpp>

namespace factorix::detail {

struct SparseKind : ListedEntries<SparseKind> {
    static std::size_t position(const TableView& table, const State* x) {
        const std::size_t arity = table.axes.size();
        std::size_t low = 0, high = table.numbers.size() / (arity + 1);
        while (low < high) {
            const std::size_t middle = (low + high) / 2;
            const double* row = &table.numbers[middle * (arity + 1)];
            const auto [listed, wanted] = std::mismatch(row, row + arity, x);
            if (listed == row + arity) return middle * (arity + 1) + arity;
            if (*listed < *wanted) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return no_weight;
    }
    static WeightPositions weights(std::size_t arity) { return {arity, arity + 1}; }

    /// Sorts the rows.
    static void tidy(Span<double> numbers, Span<const Var> axes) {
        const std::size_t width = axes.size() + 1;
        const auto is_nan = [](double x) { return std::isnan(x); };
        if (numbers.size() % width != 0 || std::any_of(numbers.begin(), numbers.end(), is_nan)) return;
        const std::vector<double> given = numbers.to_vector();
        std::vector<const double*> rows;
        for (std::size_t at = 0; at < given.size(); at += width) rows.push_back(&given[at]);
        std::sort(rows.begin(), rows.end(), [&](const double* a, const double* b) {
            return std::lexicographical_compare(a, a + width, b, b + width);
        });
        for (std::size_t row = 0; row < rows.size(); ++row) std::copy_n(rows[row], width, &numbers[row * width]);
    }

    static void check(const TableView& table) {
        const std::size_t width = table.axes.size() + 1;
        table.require(table.numbers.size() % width == 0, "a state for each variable in each row");
        for (std::size_t at = 0; at < table.numbers.size(); at += width) {
            const Span<const double> row(&table.numbers[at], table.axes.size());
            for (std::size_t a = 0; a < row.size(); ++a) {
                if (row[a] >= 0 && row[a] < table.axes[a].states && row[a] == std::floor(row[a])) continue;
                throw InvalidInput(concat("a sparse factor lists (", listed(row), "), but variable ",
                                          table.axes[a].label, " has no state ", row[a]));
            }
            if (at == 0 || std::lexicographical_compare(row.begin() - width, row.end() - width, row.begin(), row.end()))
                continue;
            throw InvalidInput(concat("a sparse factor lists (", listed(row), ") twice, or out of order"));
        }
    }

    /// One variable that picks a row, if that takes fewer entries than the full table.
    static std::vector<State> auxiliary_states(const TableView& table, bool /*for_max*/) {
        const auto rows = static_cast<State>(std::max<std::size_t>(1, table.numbers.size() / (table.axes.size() + 1)));
        double entries = 0;
        for (const Var var : table.axes) entries += static_cast<double>(rows) * var.states;
        return entries < joint_states(table.axes) ? std::vector<State>{rows} : std::vector<State>{};
    }
    template <class Pieces>
    static void break_up(const TableView& table, Span<const Index> scope, Index picker, Pieces& pieces) {
        if (table.numbers.empty()) return pieces.add({picker}, [](const Assignment& /*x*/) { return 0; });
        pieces.add_weights(picker, table, weights(scope.size()));
        for (std::size_t a = 0; a < scope.size(); ++a) {
            pieces.add({picker, scope[a]}, [&](const Assignment& x) {
                return table.numbers[x[0] * (scope.size() + 1) + a] == x[1] ? 1 : 0;
            });
        }
    }
};

}  // namespace factorix::detail
