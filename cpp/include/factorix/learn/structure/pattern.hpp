// Partly directed graphs, and the equivalence class of a directed acyclic one: its skeleton, with an arrow only where
// every graph with the same independences has it.
// C. Meek, "Causal inference and causal explanation with background knowledge", UAI 1995.
// D. Dor and M. Tarsi, "A simple algorithm to construct a consistent extension of a partially oriented graph", 1992.
#pragma once
#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include <factorix/learn/options.hpp>

namespace factorix::detail::learn {

class Pattern {
public:
    explicit Pattern(std::size_t nodes = 0) : neighbours_(nodes), parents_(nodes) {}

    Index size() const { return static_cast<Index>(neighbours_.size()); }
    /// The nodes joined to `a` in any way.
    const std::set<Index>& neighbours(Index a) const { return neighbours_[a]; }
    bool adjacent(Index a, Index b) const { return neighbours_[a].count(b) != 0; }
    bool directed(Index a, Index b) const { return parents_[b].count(a) != 0; }
    bool undirected(Index a, Index b) const { return adjacent(a, b) && !directed(a, b) && !directed(b, a); }

    void join(Index a, Index b) {
        neighbours_[a].insert(b);
        neighbours_[b].insert(a);
    }

    /// Whether a - b is undirected, or a -> b already, and the arrow closes no cycle.
    bool can_direct(Index a, Index b) const { return directed(a, b) || (undirected(a, b) && !is_ancestor(b, a)); }
    void direct(Index a, Index b) { parents_[b].insert(a); }

    /// Directs every edge whose other direction would make a cycle or a new collider.
    void propagate() {
        for (bool changed = true; changed;) {
            changed = false;
            for (Index a = 0; a < size(); ++a) {
                for (const Index b : neighbours_[a]) {
                    if (!undirected(a, b) || !compelled(a, b) || !can_direct(a, b)) continue;
                    direct(a, b);
                    changed = true;
                }
            }
        }
    }

    /// An acyclic graph with these edges and arrows, and with no further collider if there is such a graph.
    Parents extension() const {
        Pattern rest = *this;
        Parents parents(size());
        std::set<Index> left;
        for (Index a = 0; a < size(); ++a) left.insert(a);
        while (!left.empty()) {
            const auto sink = [&](Index a) {
                const std::set<Index>& around = rest.neighbours_[a];
                return std::none_of(around.begin(), around.end(), [&](Index b) { return directed(a, b); });
            };
            auto next =
                std::find_if(left.rbegin(), left.rend(), [&](Index a) { return sink(a) && rest.is_simplicial(a); });
            if (next == left.rend()) next = std::find_if(left.rbegin(), left.rend(), sink);
            const Index a = *next;
            parents[a].assign(rest.neighbours_[a].begin(), rest.neighbours_[a].end());
            for (const Index b : parents[a]) rest.neighbours_[b].erase(a);
            left.erase(a);
        }
        return parents;
    }

private:
    bool is_ancestor(Index a, Index b) const {
        std::vector<bool> seen(size());
        for (std::vector<Index> open{b}; !open.empty();) {
            const Index node = open.back();
            open.pop_back();
            if (node == a) return true;
            for (const Index parent : parents_[node]) {
                if (!seen[parent]) open.push_back(parent);
                seen[parent] = true;
            }
        }
        return false;
    }

    /// Whether directing the undirected edges of `a` towards it makes no new collider.
    bool is_simplicial(Index a) const {
        for (const Index b : neighbours_[a]) {
            if (directed(b, a)) continue;
            for (const Index c : neighbours_[a]) {
                if (c != b && !adjacent(b, c)) return false;
            }
        }
        return true;
    }

    /// Meek's four rules for a -> b.
    bool compelled(Index a, Index b) const {
        for (const Index c : parents_[a]) {
            if (!adjacent(c, b)) return true;
        }
        for (const Index c : parents_[b]) {
            if (directed(a, c)) return true;
            if (!adjacent(a, c)) continue;
            for (const Index d : parents_[b]) {
                if (d < c && undirected(a, c) && undirected(a, d) && !adjacent(c, d)) return true;
            }
            for (const Index d : parents_[c]) {
                if (d != b && undirected(a, d) && !adjacent(d, b)) return true;
            }
        }
        return false;
    }

    std::vector<std::set<Index>> neighbours_, parents_;
};

/// `known(parent, child)` says whether something other than the independences settles the direction of an arc.
template <class Known>
Pattern equivalence_class(const Parents& parents, const Known& known) {
    Pattern pattern(parents.size());
    for (Index child = 0; child < parents.size(); ++child) {
        for (const Index parent : parents[child]) pattern.join(parent, child);
    }
    for (Index child = 0; child < parents.size(); ++child) {
        for (const Index a : parents[child]) {
            const auto apart = [&](Index b) { return a != b && !pattern.adjacent(a, b); };
            if (known(a, child) || std::any_of(parents[child].begin(), parents[child].end(), apart))
                pattern.direct(a, child);
        }
    }
    pattern.propagate();
    return pattern;
}

inline Pattern equivalence_class(const Parents& parents) {
    return equivalence_class(parents, [](Index /*parent*/, Index /*child*/) { return false; });
}

}  // namespace factorix::detail::learn
