// A parity table has binary axes and two numbers: the value for an even number of ones, and that for an odd number.
#pragma once
#include <numeric>

#include <factorix/model/kinds/kind.hpp>

namespace factorix::detail {

struct ParityKind : ListedEntries<ParityKind> {
    static std::size_t position(const TableView& table, const State* x) {
        return std::accumulate(x, x + table.axes.size(), State{0}) % 2;
    }
    static WeightPositions weights(std::size_t /*arity*/) { return {0, 1}; }
    static void tidy(Span<double> /*numbers*/, Span<const Var> /*axes*/) {}
    static void check(const TableView& table) {
        table.require(table.numbers.size() == 2, "two parameters");
        for (const Var var : table.axes) table.require(var.states == 2, "binary variables");
    }

    /// A chain that carries the parity so far.
    static std::vector<State> auxiliary_states(const TableView& table, bool /*for_max*/) {
        std::vector<State> states(table.axes.size() - 1, 2);
        return states;
    }
    template <class Pieces>
    static void break_up(const TableView& table, Span<const Index> scope, Index next, Pieces& pieces) {
        Index so_far = scope[0];
        for (std::size_t a = 1; a < scope.size(); ++a) {
            pieces.add({so_far, scope[a], next}, [](const Assignment& x) { return (x[0] ^ x[1]) == x[2] ? 1 : 0; });
            so_far = next++;
        }
        pieces.add_weights(so_far, table, weights(scope.size()));
    }
};

}  // namespace factorix::detail
