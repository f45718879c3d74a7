// Many tables of one shape as one array.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/model/model.hpp>

namespace factorix::detail {

/// The tables of factors `begin` to `end`, one after another, each along its given scope with the LAST variable
/// fastest.
inline Buffer<double> stacked_tables(const Model& model, Index begin, Index end) {
    if (begin >= end || end > model.num_factors()) throw InvalidInput("there are no such factors to stack");
    const Span<const Index> first = model.given_scope(begin);
    const std::size_t size = model.table(begin).size();
    MemoryLimit{}.require(8.0 * static_cast<double>(size) * (end - begin), "the stacked tables");
    Buffer<double> out(size * (end - begin));
    const auto same_states = [&](Index i, Index j) { return model.states(i) == model.states(j); };
    for (Index f = begin; f < end; ++f) {
        const Span<const Index> given = model.given_scope(f);
        if (model.kind(f) != TableKind::dense ||
            !std::equal(given.begin(), given.end(), first.begin(), first.end(), same_states)) {
            throw InvalidInput(concat("factor ", f, " has no table of the shape of factor ", begin));
        }
        std::vector<Var> axes = model.vars_at(given);
        std::reverse(axes.begin(), axes.end());
        rearrange(model.table(f).data(), model.vars_at(model.scope(f)), &out[(f - begin) * size], axes);
    }
    return out;
}

}  // namespace factorix::detail
