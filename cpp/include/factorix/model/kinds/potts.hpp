// A Potts table has two axes and two numbers: the value where the states are equal, and the value elsewhere.
#pragma once
#include <factorix/model/kinds/kind.hpp>

namespace factorix::detail {

struct PottsKind : ListedEntries<PottsKind>, AlwaysExpanded {
    static std::size_t position(const TableView& /*table*/, const State* x) { return x[0] == x[1] ? 0 : 1; }
    static WeightPositions weights(std::size_t /*arity*/) { return {0, 1}; }
    static void tidy(Span<double> /*numbers*/, Span<const Var> /*axes*/) {}
    static void check(const TableView& table) { table.require(table.numbers.size() == 2, "two parameters"); }
};

}  // namespace factorix::detail
