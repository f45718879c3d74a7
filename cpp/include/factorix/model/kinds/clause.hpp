// A clause has binary axes and a number for each: the state that satisfies it. Its entry is 1 where some axis is in
// that state, and 0 at the one assignment where none is.
#pragma once
#include <factorix/model/kinds/kind.hpp>

namespace factorix::detail {

struct ClauseKind : ComputedEntries<ClauseKind> {
    static double log_entry(const TableView& table, const State* x) {
        for (std::size_t a = 0; a < table.axes.size(); ++a) {
            if (x[a] == table.numbers[a]) return 0;
        }
        return -infinity;
    }
    static bool fits_floats(const TableView& /*table*/) { return true; }
    static void tidy(Span<double> /*numbers*/, Span<const Var> /*axes*/) {}
    static void check(const TableView& table) {
        table.require(table.numbers.size() == table.axes.size(), "a sign for each variable");
        for (const double sign : table.numbers) table.require(sign == 0 || sign == 1, "signs that are true or false");
        for (const Var var : table.axes) table.require(var.states == 2, "binary variables");
    }

    /// A chain that carries whether it is satisfied so far.
    static std::vector<State> auxiliary_states(const TableView& table, bool /*for_max*/) {
        std::vector<State> states(table.axes.size() - 1, 2);
        return states;
    }
    template <class Pieces>
    static void break_up(const TableView& table, Span<const Index> scope, Index next, Pieces& pieces) {
        Index so_far = scope[0];
        for (std::size_t a = 1; a < scope.size(); ++a) {
            const double satisfied = a == 1 ? table.numbers[0] : 1;
            pieces.add({so_far, scope[a], next}, [&](const Assignment& x) {
                return (x[0] == satisfied || x[1] == table.numbers[a]) == (x[2] == 1) ? 1 : 0;
            });
            so_far = next++;
        }
        pieces.add({so_far}, [](const Assignment& x) { return x[0]; });
    }
};

}  // namespace factorix::detail
