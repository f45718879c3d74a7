// A dense table lists every entry, the first axis fastest.
#pragma once
#include <factorix/model/kinds/kind.hpp>

namespace factorix::detail {

struct DenseKind : ListedEntries<DenseKind>, AlwaysExpanded {
    static std::size_t position(const TableView& table, const State* x) {
        std::size_t at = 0;
        for (std::size_t a = table.axes.size(); a-- > 0;) at = at * table.axes[a].states + x[a];
        return at;
    }
    static WeightPositions weights(std::size_t /*arity*/) { return {0, 1}; }
    static void tidy(Span<double> /*numbers*/, Span<const Var> /*axes*/) {}
    static void check(const TableView& table) {
        table.require(table.numbers.size() == table_size(table.axes), "a value for each joint state");
    }
};

}  // namespace factorix::detail
