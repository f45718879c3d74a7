// A join graph with bounded tables, as a region graph. Its outer regions are the mini-buckets of an elimination. Each
// is linked to the one that its message goes to, and those of one bucket are chained by the bucket's variable. The
// regions that hold any one variable then form a tree, and each link counts -1. If no bucket is split, this is a
// junction tree. R. Mateescu, K. Kask, V. Gogate and R. Dechter, "Join-graph propagation algorithms", JAIR 37, 2010.
#pragma once
#include <factorix/graph/buckets.hpp>
#include <factorix/graph/region_graph.hpp>

namespace factorix::detail {

/// The inner regions are listed in the order of elimination.
inline RegionGraph join_graph_regions(const Hypergraph& graph, const BucketPartition& buckets, Effort& effort) {
    RegionGraph regions;
    regions.home.assign(graph.scopes.size(), no_index);
    const auto& minis = buckets.minis();
    std::vector<Index> region_of, scope;
    for (Index k = 0; k < minis.size(); ++k) {
        const BucketPartition::MiniBucket& mini = minis[k];
        effort.spend(Effort::item * (1 + mini.children.size()));
        // A mini-bucket that adds no variable to a message that it receives is merged into the sender.
        Index region = regions.outer.size();
        for (const Index child : mini.children) {
            if (minis[child].separator.size() == mini.separator.size() + 1) region = region_of[child];
        }
        region_of.push_back(region);
        if (region == regions.outer.size()) {
            scope = mini.separator;
            scope.push_back(mini.var);
            regions.outer.add(as_set(scope));
        }
        const auto link = [&](Index other, Span<const Index> shared) {
            const Index ends[] = {region_of[other], region};
            scope = shared.to_vector();
            if (ends[0] != ends[1]) regions.add_inner(as_set(scope), {ends, 2}, -1);
        };
        for (const Index f : mini.factors) regions.home[f] = region;
        for (const Index child : mini.children) link(child, minis[child].separator);
        if (k > 0 && minis[k - 1].var == mini.var) link(k - 1, {&mini.var, 1});
    }
    return regions;
}

}  // namespace factorix::detail
