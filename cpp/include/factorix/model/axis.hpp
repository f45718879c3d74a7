// Walking a dense table along one of its variables. `Tables` is anything with `scope(f)` and `states(i)`.
#pragma once
#include <cassert>
#include <type_traits>

#include <factorix/model/var.hpp>

namespace factorix::detail {

/// The distance between neighbouring states of variable i in the table of factor f, which must have it.
template <class Tables>
std::size_t stride_of(const Tables& model, Index f, Index i) {
    const Span<const Index> scope = model.scope(f);
    assert(std::find(scope.begin(), scope.end(), i) != scope.end());
    std::size_t stride = 1;
    for (const Index* j = scope.begin(); *j != i; ++j) stride *= model.states(*j);
    return stride;
}

/// The entry of factor f where the variables are as in `x`, which covers the whole model.
template <class Tables>
std::size_t entry_at(const Tables& model, Index f, const State* x) {
    const Span<const Index> scope = model.scope(f);
    std::size_t at = 0;
    for (std::size_t a = scope.size(); a-- > 0;) at = at * model.states(scope[a]) + x[scope[a]];
    return at;
}

/// State s of some variable is at entry `first + s * stride`.
struct TableRow {
    std::size_t first = 0, stride = 0;
};

/// The entries of a table over `scope` along variable i, with the others as in `x`.
template <class Tables>
TableRow row_at(const Tables& model, Span<const Index> scope, Index i, const State* x) {
    TableRow row;
    std::size_t stride = 1;
    for (const Index j : scope) {
        row.stride = j == i ? stride : row.stride;
        row.first += j == i ? 0 : x[j] * stride;
        stride *= model.states(j);
    }
    return row;
}
template <class Tables>
TableRow row_at(const Tables& model, Index f, Index i, const State* x) {
    return row_at(model, model.scope(f), i, x);
}

/// A table seen along one of its axes.
struct AxisView {
    std::size_t size = 1, stride = 1, states = 1;

    AxisView(std::size_t entries, std::size_t step, std::size_t count) : size(entries), stride(step), states(count) {}
    template <class Tables, class = std::enable_if_t<std::is_class_v<Tables>>>
    AxisView(const Tables& model, Index f, Index i) : stride(stride_of(model, f, i)), states(model.states(i)) {
        for (const Index j : model.scope(f)) size *= model.states(j);
    }

    /// The entries of a table without the axis.
    std::size_t rest() const { return size / states; }
    State state_at(std::size_t entry) const { return static_cast<State>(entry / stride % states); }

    /// Calls `visit(entry, state of the axis, entry of a table without the axis)` for every entry, in order.
    template <class Visit>
    void each(const Visit& visit) const {
        for (std::size_t at = 0, block = 0; at < size; block += stride) {
            for (std::size_t s = 0; s < states; ++s) {
                for (std::size_t low = 0; low < stride; ++low) visit(at++, s, block + low);
            }
        }
    }

    /// Calls `visit(first)` for each joint state of the other axes, in order; state s is at `first + s * stride`.
    template <class Visit>
    void each_row(const Visit& visit) const {
        for (std::size_t block = 0; block < size; block += stride * states) {
            for (std::size_t first = block; first < block + stride; ++first) visit(first);
        }
    }

    double row_total(const double* table, std::size_t first) const {
        double total = 0;
        for (std::size_t s = 0; s < states; ++s) total += table[first + s * stride];
        return total;
    }
};

}  // namespace factorix::detail
