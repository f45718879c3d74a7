// The maximal cliques of a graph that need not be chordal, by Bron and Kerbosch's search. It grows a clique from
// `candidates`, all joined to every member, and reports it when neither they nor any vertex tried before can extend it.
// Branching only outside one pivot's neighbourhood: E. Tomita, A. Tanaka and H. Takahashi, TCS 363, 2006.
// Starting from each vertex with only its neighbours of higher degree keeps the time near-linear on sparse graphs.
#pragma once
#include <algorithm>
#include <utility>
#include <vector>

#include <factorix/graph/hypergraph.hpp>
#include <factorix/support/memory.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail {

class CliqueSearch {
public:
    CliqueSearch(const IndexLists& neighbours, const Progress& progress)
        : neighbours_(neighbours), progress_(progress) {}

    IndexLists run() && {
        for (Index i = 0; i < neighbours_.size(); ++i) {
            Vertices later, earlier;
            for (const Index j : neighbours_[i]) (rank(j) > rank(i) ? later : earlier).push_back(j);
            clique_ = {i};
            extend(std::move(later), std::move(earlier));
        }
        return std::move(found_);
    }

private:
    using Vertices = std::vector<Index>;        // sorted
    static constexpr std::size_t period = 256;  // calls or cliques between checks, which read the clock or the limits

    std::pair<std::size_t, Index> rank(Index i) const { return {neighbours_[i].size(), i}; }

    /// The members of `set` that are joined to i. It walks the shorter list, so that a hub costs its leaves little.
    Vertices joined_to(Index i, Span<const Index> set) const {
        Span<const Index> around = neighbours_[i];
        if (around.size() < set.size()) std::swap(around, set);
        Vertices common;
        const Index* at = around.begin();
        for (const Index j : set) {
            if (at != around.end() && *at < j) at = std::lower_bound(at + 1, around.end(), j);
            if (at == around.end() || *at != j) continue;
            common.push_back(j);
            ++at;
        }
        return common;
    }

    /// The most candidates that any one vertex is joined to, or enough of them that no choice is left.
    Vertices pivot_neighbours(const Vertices& candidates, const Vertices& tried) const {
        Vertices most;
        for (const Vertices* set : {&tried, &candidates}) {
            for (const Index i : *set) {
                if (most.size() + (set == &tried ? 0 : 1) >= candidates.size()) return most;
                if (Vertices around = joined_to(i, candidates); around.size() > most.size()) most = std::move(around);
            }
        }
        return most;
    }

    void extend(Vertices candidates, Vertices tried) {  // NOLINT(misc-no-recursion): as deep as the largest clique
        if (++calls_ % period == 0) progress_.report("cliques", found_.size());
        if (candidates.empty() && tried.empty()) return report();
        const Vertices covered = pivot_neighbours(candidates, tried);
        for (const Index i : Vertices(candidates)) {
            if (std::binary_search(covered.begin(), covered.end(), i)) continue;
            clique_.push_back(i);
            extend(joined_to(i, candidates), joined_to(i, tried));
            clique_.pop_back();
            candidates.erase(std::lower_bound(candidates.begin(), candidates.end(), i));
            tried.insert(std::lower_bound(tried.begin(), tried.end(), i), i);
        }
    }

    void report() {
        Vertices sorted = clique_;
        std::sort(sorted.begin(), sorted.end());
        found_.add(sorted);
        if (found_.size() % period != 0) return;
        constexpr double bytes_a_member = 64;  // here, and in the lists that the caller makes of them
        MemoryLimit{}.require(bytes_a_member * static_cast<double>(found_.total()), "the list of maximal cliques");
    }

    const IndexLists& neighbours_;
    const Progress& progress_;
    Vertices clique_;
    IndexLists found_;
    std::size_t calls_ = 0;
};

/// Each maximal clique, sorted, of the graph with these sorted lists of neighbours. There can be exponentially many:
/// throws `TooLarge` once they outgrow the memory.
inline IndexLists maximal_cliques(const IndexLists& neighbours, const Progress& progress = {}) {
    return CliqueSearch(neighbours, progress).run();
}

}  // namespace factorix::detail
