// Unrolls the two slices of a dynamic network to any length. All the later slices share the tables of the second.
#pragma once
#include <vector>

#include <factorix/model/builder.hpp>

namespace factorix::detail::chain {

/// `two` has `num_static` static variables, then the first slice, and from the variable `later` on the second slice.
/// Its labels are its indices, and factor i is the table of variable i. If there is a `start`, whose labels are among
/// those below `later`, its factors stand in for the tables of all those.
inline Model unrolled(const Model& two, Index num_static, Index later, std::size_t length, const Model* start) {
    constexpr double most_arcs = 1e8;  // with the variables; they take some gigabytes
    const Index width = later - num_static;
    std::size_t arcs = 0;
    for (Index i = later; i < later + width; ++i) arcs += two.scope(i).size();
    if (static_cast<double>(arcs) * static_cast<double>(length) > most_arcs) {
        throw TooLarge(concat(length, " slices would have over 100,000,000 variables and arcs"));
    }
    const auto source = [&](Index i) { return i < later ? i : later + (i - later) % width; };
    const auto count = static_cast<Index>(num_static + length * width);
    std::vector<Var> vars(count);
    for (Index i = 0; i < count; ++i) vars[i] = {i, two.states(source(i))};
    ModelBuilder builder{VarSet(std::move(vars))};
    builder.reserve(count, arcs * length, two.numbers().size());

    std::vector<Index> scope;
    const auto add = [&](const Model& from, Index f, Index shift) {
        scope.clear();
        for (const Index j : from.scope(f)) {
            const auto i = static_cast<Index>(from.var(j).label);
            scope.push_back(i < num_static ? i : i + shift);
        }
        builder.copy_factor(from, f, scope);
    };
    for (Index f = 0; start != nullptr && f < start->num_factors(); ++f) add(*start, f, 0);
    for (Index i = start != nullptr ? later : 0; i < count; ++i) add(two, source(i), i - source(i));
    return std::move(builder).build().annotated({}, start == nullptr);
}

}  // namespace factorix::detail::chain
