// Weights for tree-reweighted BP: the share of a set of spanning forests that holds each factor. A forest here is a set
// of factors whose factor graph has no cycle, so factors may have any number of variables, or the same ones.
#pragma once
#include <algorithm>
#include <optional>
#include <vector>

#include <factorix/graph/spanning_tree.hpp>
#include <factorix/methods/bp/deadline.hpp>
#include <factorix/model/topology.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail::bp {

/// Grows one forest from `factors`, in that order, and counts its members in `uses`.
inline void grow_forest(const Topology& model, const std::vector<Index>& factors, std::vector<Index>& uses,
                        const Progress& progress) {
    DisjointSets components(model.num_vars());
    std::vector<Index> roots;
    for (const Index f : factors) {
        require_time(progress, f);
        const Span<const Index> scope = model.scope(f);
        if (scope.size() == 2) {
            uses[f] += components.unite(scope[0], scope[1]) ? 1 : 0;
            continue;
        }
        roots.clear();
        for (const Index i : scope) roots.push_back(components.find(i));
        std::sort(roots.begin(), roots.end());
        if (std::adjacent_find(roots.begin(), roots.end()) != roots.end()) continue;
        for (const Index root : roots) components.unite(roots[0], root);
        ++uses[f];
    }
}

/// `sampled` forests take the factors in a random order. Without that number, each forest takes the least used factors
/// first, which evens out the weights. Either way such forests are added until every factor is in one.
inline std::vector<double> forest_weights(const Topology& model, std::optional<std::size_t> sampled, std::uint64_t seed,
                                          const Progress& progress) {
    constexpr std::size_t balanced = 12;  // divisible by 2, 3 and 4, so regular graphs can get equal weights
    std::vector<Index> factors, uses(model.num_factors(), 0);
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (model.scope(f).size() > 1) factors.push_back(f);
    }
    const auto unused = [&](Index f) { return uses[f] == 0; };
    Random random(seed);
    std::size_t forests = 0;
    for (; forests < sampled.value_or(balanced) || std::any_of(factors.begin(), factors.end(), unused); ++forests) {
        progress.report("spanning forests", static_cast<double>(forests));
        if (forests < sampled.value_or(balanced)) random.shuffle(factors);
        if (forests >= sampled.value_or(0)) {
            std::vector<Index> counts(factors);
            for (Index& count : counts) count = uses[count];
            std::vector<Index> sorted = group_by(counts).items;
            for (Index& k : sorted) k = factors[k];
            factors = std::move(sorted);
        }
        grow_forest(model, factors, uses, progress);
    }
    std::vector<double> weights(model.num_factors(), 1.0);
    for (const Index f : factors) weights[f] = static_cast<double>(uses[f]) / static_cast<double>(forests);
    return weights;
}

/// The r messages of a factor of weight c < 1 feed back on one another with a gain of up to -(r - 1)(1 - c), and
/// oscillate if that is below -1. This damping keeps it above -1/2. Pairs need none.
inline double least_damping(const Topology& model, const std::vector<double>& weights) {
    double damping = 0;
    for (Index f = 0; f < weights.size(); ++f) {
        const double others = static_cast<double>(model.scope(f).size()) - 1;
        if (others > 1 && weights[f] < 1) damping = std::max(damping, 1 - 1.5 / (1 + others * (1 - weights[f])));
    }
    return damping;
}

}  // namespace factorix::detail::bp
