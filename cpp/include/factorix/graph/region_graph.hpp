// Two-level region graphs. An outer region counts once. An inner region is linked to outer regions that contain it,
// and its counting number corrects for their overlap. In the cluster variation method the inner regions are all the
// intersections, and  c_b = 1 - (the sum of c over the regions that strictly contain b).
// J. Yedidia, W. Freeman and Y. Weiss, IEEE Trans. Inf. Theory 51(7), 2005.
#pragma once
#include <algorithm>
#include <cassert>
#include <iterator>
#include <vector>

#include <factorix/graph/clusters.hpp>
#include <factorix/graph/spanning_tree.hpp>

namespace factorix::detail {

struct RegionGraph {
    IndexLists outer, inner;  ///< The variables of each region, sorted. Every variable is in some outer region.
    IndexLists parents;       ///< The outer regions that each inner region is linked to.
    std::vector<double> counting;
    std::vector<Index> home;  ///< The outer region of each factor; `no_index` for a constant.

    void add_inner(Span<const Index> vars, Span<const Index> linked, double count) {
        assert(std::is_sorted(vars.begin(), vars.end()) && linked.size() > 1);
        inner.add(vars);
        parents.add(linked);
        counting.push_back(count);
    }
};

/// Finds, among some sorted sets, those that contain a given one.
class Containers {
public:
    Containers(const IndexLists& sets, Index num_vars) : sets_(sets), sets_of_(sets.transposed(num_vars)) {}

    Span<const Index> of(Index i) const { return sets_of_[i]; }

    /// The sets that hold the rarest variable of `set`, which is not empty.
    Span<const Index> candidates(Span<const Index> set) const {
        Index rarest = set[0];
        for (const Index i : set) rarest = of(i).size() < of(rarest).size() ? i : rarest;
        return of(rarest);
    }

    /// Calls `visit(k)` in order until it returns true, and returns that k or `no_index`.
    template <class Visit>
    Index find(Span<const Index> set, const Visit& visit) const {
        for (const Index k : candidates(set)) {
            if (contains(sets_[k], set) && visit(k)) return k;
        }
        return no_index;
    }

    Index first(Span<const Index> set) const {
        return find(set, [](Index /*k*/) { return true; });
    }

private:
    static bool contains(Span<const Index> whole, Span<const Index> part) {
        constexpr std::size_t short_set = 32;  // a merge of two lists beats bisection up to about here
        if (whole.size() < part.size()) return false;
        if (whole.size() < short_set) return std::includes(whole.begin(), whole.end(), part.begin(), part.end());
        return std::all_of(part.begin(), part.end(),
                           [&](Index i) { return std::binary_search(whole.begin(), whole.end(), i); });
    }

    const IndexLists& sets_;
    IndexLists sets_of_;
};

/// The sets that no other strictly contains. Of equal sets only the first stays, unless `keep_equal`.
inline IndexLists maximal_sets(const IndexLists& sets, Index num_vars, bool keep_equal, Effort& effort) {
    const Containers containers(sets, num_vars);
    IndexLists kept;
    for (Index k = 0; k < sets.size(); ++k) {
        const auto beats = [&](Index other) {
            return sets[other].size() > sets[k].size() || (other < k && !keep_equal);
        };
        const bool maximal = containers.find(sets[k], beats) == no_index;
        if (maximal) kept.add(sets[k]);
        effort.spend(maximal || sets[k].size() > 1 ? containers.candidates(sets[k]).size() : 1);
    }
    return kept;
}

inline void assign_homes(RegionGraph& regions, const Hypergraph& graph, const Containers& containers, Effort& effort) {
    std::vector<Index> scope;
    for (Index f = 0; f < graph.scopes.size(); ++f) {
        scope.assign(graph.scopes[f].begin(), graph.scopes[f].end());
        regions.home.push_back(scope.empty() ? no_index : containers.first(as_set(scope)));
        effort.spend(scope.size());
    }
}

/// The intersections of two or more variables, and every single variable that is shared; the largest first.
inline IndexLists intersections(const IndexLists& outer, const Containers& containers, Index num_vars, Effort& effort) {
    SetTable found;
    std::vector<Index> set, common, met_by(outer.size(), no_index);
    for (Index k = 0; k < outer.size() + found.size(); ++k) {
        const Span<const Index> source = k < outer.size() ? outer[k] : found[k - outer.size()];
        if (source.size() < 3) continue;
        set.assign(source.begin(), source.end());
        const Index busiest = *std::max_element(set.begin(), set.end(), [&](Index a, Index b) {
            return containers.of(a).size() < containers.of(b).size();
        });
        for (const Index i : set) {
            if (i == busiest) continue;  // a region that shares two variables is met at the other
            effort.spend(containers.of(i).size() * set.size(), bytes_of(found.lists()));
            for (const Index other : containers.of(i)) {
                if (std::exchange(met_by[other], k) == k) continue;
                common.clear();
                std::set_intersection(set.begin(), set.end(), outer[other].begin(), outer[other].end(),
                                      std::back_inserter(common));
                if (common.size() > 1 && common.size() < set.size()) found.add(common);
            }
        }
    }
    std::vector<Index> sizes(found.size());
    for (Index k = 0; k < found.size(); ++k) sizes[k] = static_cast<Index>(found[k].size());
    const std::vector<Index> by_size = group_by(sizes).items;
    IndexLists sorted;
    for (auto k = by_size.rbegin(); k != by_size.rend(); ++k) sorted.add(found[*k]);
    for (Index i = 0; i < num_vars; ++i) {
        if (containers.of(i).size() > 1) sorted.add({&i, 1});
    }
    return sorted;
}

/// The Bethe regions: the maximal factors, equal scopes apart, and the single variables that they share.
inline RegionGraph bethe_regions(const Hypergraph& graph, Effort& effort) {
    RegionGraph regions;
    regions.outer = maximal_sets(covering_scopes(graph, effort), graph.num_vars(), true, effort);
    const Containers containers(regions.outer, graph.num_vars());
    for (Index i = 0; i < graph.num_vars(); ++i) {
        const Span<const Index> parents = containers.of(i);
        if (parents.size() > 1) regions.add_inner({&i, 1}, parents, 1 - static_cast<double>(parents.size()));
    }
    assign_homes(regions, graph, containers, effort);
    // A factor that is itself an outer region goes there, and not to an earlier one of equal scope.
    std::vector<bool> taken(regions.outer.size());
    for (Index f = 0; f < graph.scopes.size(); ++f) {
        Index& home = regions.home[f];
        if (home == no_index || regions.outer[home].size() > graph.scopes[f].size()) continue;
        home = containers.find(regions.outer[home], [&](Index k) { return !taken[k]; });
        taken[home] = true;
    }
    return regions;
}

/// The cluster variation method on the maximal sets among `clusters` (each sorted) and the scopes. An intersection
/// that counts 0 is left out when larger ones already make its outer regions agree on it.
inline RegionGraph kikuchi_regions(const Hypergraph& graph, const IndexLists& clusters, Effort& effort) {
    IndexLists candidates = covering_scopes(graph, effort);
    for (Index k = 0; k < clusters.size(); ++k) {
        const double bytes =
            std::min(sizeof(double) * graph.table_size(clusters[k]), std::numeric_limits<double>::max());
        MemoryLimit{}.require(bytes, "the table of one of these regions");
        if (!clusters[k].empty()) candidates.add(clusters[k]);
        effort.spend(clusters[k].size());
    }
    RegionGraph regions;
    regions.outer = maximal_sets(candidates, graph.num_vars(), false, effort);
    const Containers outer(regions.outer, graph.num_vars());
    const IndexLists overlaps = intersections(regions.outer, outer, graph.num_vars(), effort);
    const Containers inner(overlaps, graph.num_vars());
    std::vector<Index> kept_as(overlaps.size(), no_index), parents, above, position(regions.outer.size());
    for (Index k = 0; k < overlaps.size(); ++k) {
        parents.clear();
        above.clear();
        outer.find(overlaps[k], [&](Index a) {
            parents.push_back(a);
            return false;
        });
        inner.find(overlaps[k], [&](Index b) {
            if (kept_as[b] != no_index) above.push_back(kept_as[b]);
            return b == k;
        });
        effort.spend(inner.candidates(overlaps[k]).size() + 8 * parents.size(),
                     bytes_of(regions.parents));  // a link is stored in several arrays
        double counting = 1 - static_cast<double>(parents.size());
        for (const Index b : above) counting -= regions.counting[b];
        if (counting == 0) {
            for (Index p = 0; p < parents.size(); ++p) position[parents[p]] = p;
            DisjointSets agreeing(parents.size());
            std::size_t groups = parents.size();
            for (const Index b : above) {
                for (const Index a : regions.parents[b]) {
                    groups -= agreeing.unite(position[a], position[regions.parents[b][0]]) ? 1 : 0;
                }
            }
            if (groups == 1) continue;
        }
        kept_as[k] = regions.inner.size();
        regions.add_inner(overlaps[k], parents, counting);
    }
    assign_homes(regions, graph, outer, effort);
    return regions;
}

}  // namespace factorix::detail
