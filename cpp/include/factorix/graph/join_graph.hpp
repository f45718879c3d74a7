// A join graph with bounded tables, as a region graph. Variables are eliminated in order. The scopes that hold the next
// one are packed into clusters within the bound, which are chained by that variable; each cluster passes on its other
// variables. The regions that hold any one variable then form a tree, and each link counts -1. If no bucket has to be
// split, this is a junction tree.
// R. Mateescu, K. Kask, V. Gogate and R. Dechter, "Join-graph propagation algorithms", JAIR 37, 2010.
#pragma once
#include <algorithm>
#include <iterator>
#include <vector>

#include <factorix/graph/region_graph.hpp>

namespace factorix {
namespace detail {

class JoinGraphBuilder {
public:
    JoinGraphBuilder(const Hypergraph& graph, Span<const Index> order, double most_entries)
        : graph_(graph), most_entries_(most_entries), rank_(graph.num_vars()), buckets_(graph.num_vars()) {
        for (Index k = 0; k < order.size(); ++k) rank_[order[k]] = k;
        regions_.home.assign(graph.scopes.size(), no_index);
        for (Index f = 0; f < graph.scopes.size(); ++f) {
            Item item{graph.scopes[f].to_vector(), f, no_index};
            std::sort(item.scope.begin(), item.scope.end());
            place(std::move(item));
        }
    }

    void eliminate(Index var) {
        std::vector<Item> items = std::move(buckets_[var]);
        Index previous = no_index;
        for (Cluster& cluster : pack(var, items)) {
            // A cluster that adds nothing to a scope it receives is merged into the sender.
            Index region = no_index;
            for (const Item* item : cluster.items) {
                if (item->sender != no_index && item->scope.size() == cluster.scope.size()) region = item->sender;
            }
            if (region == no_index) {
                region = regions_.outer.size();
                regions_.outer.add(cluster.scope);
            }
            for (const Item* item : cluster.items) {
                if (item->sender == no_index) {
                    regions_.home[item->factor] = region;
                } else if (item->sender != region) {
                    link(item->sender, region, item->scope);
                }
            }
            if (previous != no_index) link(previous, region, {&var, 1});
            previous = region;
            cluster.scope.erase(std::find(cluster.scope.begin(), cluster.scope.end(), var));
            place({std::move(cluster.scope), no_index, region});
        }
    }

    RegionGraph finish() && { return std::move(regions_); }

private:
    /// A factor, or what a cluster passes on.
    struct Item {
        std::vector<Index> scope;
        Index factor, sender;
    };
    struct Cluster {
        std::vector<Index> scope;
        std::vector<const Item*> items;
    };

    void place(Item item) {
        if (item.scope.empty()) return;
        const auto earlier = [&](Index a, Index b) { return rank_[a] < rank_[b]; };
        const Index first = *std::min_element(item.scope.begin(), item.scope.end(), earlier);
        buckets_[first].push_back(std::move(item));
    }

    /// Largest first, each item joins the cluster that it enlarges least.
    std::vector<Cluster> pack(Index var, std::vector<Item>& items) const {
        std::stable_sort(items.begin(), items.end(),
                         [](const Item& a, const Item& b) { return a.scope.size() > b.scope.size(); });
        if (items.empty()) return {{{var}, {}}};
        std::vector<Cluster> clusters;
        std::vector<Index> joined, best_scope;
        for (const Item& item : items) {
            std::size_t best = clusters.size();
            double least_growth = infinity;
            best_scope = item.scope;
            for (std::size_t k = 0; k < clusters.size() && least_growth > 1; ++k) {
                joined.clear();
                std::set_union(item.scope.begin(), item.scope.end(), clusters[k].scope.begin(), clusters[k].scope.end(),
                               std::back_inserter(joined));
                const double size = graph_.table_size(joined), growth = size / graph_.table_size(clusters[k].scope);
                if (growth >= least_growth || (size > most_entries_ && growth > 1)) continue;
                least_growth = growth;
                best = k;
                best_scope = joined;
            }
            if (best == clusters.size()) clusters.emplace_back();
            clusters[best].scope = best_scope;
            clusters[best].items.push_back(&item);
        }
        return clusters;
    }

    void link(Index a, Index b, Span<const Index> shared) {
        const Index ends[] = {a, b};
        regions_.inner.add(shared);
        regions_.parents.add({ends, 2});
        regions_.counting.push_back(-1);
    }

    const Hypergraph& graph_;
    double most_entries_;
    std::vector<Index> rank_;
    std::vector<std::vector<Item>> buckets_;
    RegionGraph regions_;
};

}  // namespace detail

/// No outer region has more than `most_entries`, unless a factor does. The inner regions are listed along `order`.
inline RegionGraph join_graph_regions(const Hypergraph& graph, Span<const Index> order, double most_entries,
                                      const Progress& progress = {}) {
    detail::JoinGraphBuilder builder(graph, order, most_entries);
    for (const Index var : order) {
        builder.eliminate(var);
        progress.check();
    }
    return std::move(builder).finish();
}

}  // namespace factorix
