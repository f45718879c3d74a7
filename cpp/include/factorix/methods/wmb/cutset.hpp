// A cutset is a set of variables which, once fixed, leave the rest narrow enough to eliminate exactly. Summing over the
// rest bounds Z from below.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/scores/submodel.hpp>

namespace factorix::detail {

/// What a cutset leaves free.
struct Block {
    std::vector<bool> fixed;
    Selection free;
    std::vector<Index> order;  ///< Of the free variables, by their places in `free`.
};

/// Fixes variables, the last in `order` first, so that eliminating the rest needs no table of over 2^`bits` entries.
inline Block block_along(const ScoreModel& model, const std::vector<Index>& order, double bits) {
    const double most = std::exp2(bits);
    std::vector<Index> position(order.size());
    for (Index k = 0; k < order.size(); ++k) position[order[k]] = k;
    Block block{std::vector<bool>(order.size()), {}, {}};
    std::vector<std::vector<Index>> reach(order.size());  // by position: the later positions that its table has
    for (Index k = 0; k < order.size(); ++k) {
        const Index i = order[k];
        std::vector<Index> later = std::move(reach[k]), kept;
        for (const Index f : block.fixed[i] ? Span<const Index>() : model.factors_of[i]) {
            for (const Index j : model.scope(f)) {
                if (position[j] > k) later.push_back(position[j]);
            }
        }
        std::sort(later.begin(), later.end());
        later.erase(std::unique(later.begin(), later.end()), later.end());
        double size = block.fixed[i] ? 1 : model.states(i);
        for (const Index at : later) {
            if (block.fixed[order[at]]) continue;
            size *= model.states(order[at]);
            block.fixed[order[at]] = size > most;
            if (size <= most) kept.push_back(at);
        }
        if (!kept.empty()) reach[kept[0]].insert(reach[kept[0]].end(), kept.begin() + 1, kept.end());
    }
    for (Index i = 0; i < order.size(); ++i) {
        position[i] = static_cast<Index>(block.free.vars.size());
        if (!block.fixed[i]) block.free.add_whole(i, model.states(i));
    }
    for (const Index i : order) {
        if (!block.fixed[i]) block.order.push_back(position[i]);
    }
    return block;
}

}  // namespace factorix::detail
