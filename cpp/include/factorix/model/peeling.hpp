// Peeling a factor graph from its leaves, which is how barren variables are found.
#pragma once
#include <utility>
#include <vector>

#include <factorix/model/var.hpp>

namespace factorix::detail {

/// Removes, again and again, a variable that is not `needed` and is in one factor only, with that factor, if
/// `may_go(factor, variable)`. Returns them as (factor, variable), in that order.
template <class Tables, class MayGo>
std::vector<std::pair<Index, Index>> peel_leaves(const Tables& model, Span<const Index> needed, const MayGo& may_go) {
    struct Uses {
        Index count = 0;
        Index factors = 0;  // their exclusive or, which names the last one left
    };
    std::vector<Uses> uses(model.num_vars());
    for (const Index i : needed) uses[i].count = 2;
    for (Index f = 0; f < model.num_factors(); ++f) {
        for (const Index i : model.scope(f)) uses[i] = {uses[i].count + 1, uses[i].factors ^ f};
    }
    std::vector<Index> pending;
    for (Index i = 0; i < model.num_vars(); ++i) {
        if (uses[i].count == 1) pending.push_back(i);
    }
    std::vector<std::pair<Index, Index>> peeled;
    while (!pending.empty()) {
        const Index i = pending.back(), f = uses[i].factors;
        pending.pop_back();
        if (uses[i].count != 1 || !may_go(f, i)) continue;
        peeled.emplace_back(f, i);
        for (const Index other : model.scope(f)) {
            uses[other] = {uses[other].count - 1, uses[other].factors ^ f};
            if (uses[other].count == 1) pending.push_back(other);
        }
    }
    return peeled;
}

}  // namespace factorix::detail
