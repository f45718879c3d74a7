// Candidates for the outer regions of a region graph. Every set here is sorted.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/graph/set_table.hpp>
#include <factorix/support/effort.hpp>

namespace factorix::detail {

/// Sorts `list` and drops its repeats.
inline const std::vector<Index>& as_set(std::vector<Index>& list) {
    std::sort(list.begin(), list.end());
    list.erase(std::unique(list.begin(), list.end()), list.end());
    return list;
}

/// The memory that a growing list of sets comes to, with its hash table, its copies and the lists that index it.
inline double bytes_of(const IndexLists& sets) { return 16 * static_cast<double>(sets.total() + 2 * sets.size()); }

/// The scopes, in order, and then a set of its own for each variable that is in none.
inline IndexLists covering_scopes(const Hypergraph& graph, Effort& effort) {
    IndexLists sets;
    std::vector<bool> covered(graph.num_vars());
    std::vector<Index> set;
    for (Index f = 0; f < graph.scopes.size(); ++f) {
        set.assign(graph.scopes[f].begin(), graph.scopes[f].end());
        for (const Index i : set) covered[i] = true;
        if (!set.empty()) sets.add(as_set(set));
        effort.spend(set.size());
    }
    for (Index i = 0; i < graph.num_vars(); ++i) {
        if (!covered[i]) sets.add({&i, 1});
    }
    return sets;
}

/// Each variable together with those that share a scope with it.
inline IndexLists neighbourhoods(const Hypergraph& graph, Effort& effort) {
    const IndexLists scopes_of = graph.scopes.transposed(graph.num_vars());
    IndexLists sets;
    std::vector<Index> set;
    for (Index i = 0; i < graph.num_vars(); ++i) {
        set.assign(1, i);
        for (const Index f : scopes_of[i]) set.insert(set.end(), graph.scopes[f].begin(), graph.scopes[f].end());
        sets.add(as_set(set));
        effort.spend(set.size(), bytes_of(sets));
    }
    return sets;
}

/// The same lists without the variables that hang off the cycles in trees.
inline IndexLists without_trees(const IndexLists& around) {
    std::vector<std::size_t> left(around.size());
    std::vector<Index> leaves;
    for (Index i = 0; i < around.size(); ++i) {
        left[i] = around[i].size();
        if (left[i] <= 2) leaves.push_back(i);
    }
    while (!leaves.empty()) {
        const Index leaf = leaves.back();
        leaves.pop_back();
        for (const Index j : around[leaf]) {
            if (left[j] <= 2) continue;
            if (--left[j] == 2) leaves.push_back(j);
        }
    }
    IndexLists core;
    for (Index i = 0; i < around.size(); ++i) {
        for (const Index j : around[i]) {
            if (left[i] > 2 && left[j] > 2 && j != i) core.push(j);
        }
        core.close();
    }
    return core;
}

/// The variables of each cycle of 3 to `longest` that has a variable which no chord touches.
inline IndexLists short_loops(const Hypergraph& graph, std::size_t longest, Effort& effort) {
    const IndexLists around = without_trees(neighbourhoods(graph, effort));
    SetTable loops;
    std::vector<Index> beside(graph.num_vars(), no_index), path, set;
    std::vector<std::size_t> tried;  // how many neighbours of each variable on the path
    for (Index start = 0; start < graph.num_vars(); ++start) {
        for (const Index j : around[start]) beside[j] = start;
        path.assign(1, start);
        tried.assign(1, 0);
        while (!path.empty()) {
            if (tried.back() == around[path.back()].size()) {
                path.pop_back();
                tried.pop_back();
                continue;
            }
            effort.spend(1);
            const Index next = around[path.back()][tried.back()++];
            const bool closes = path.size() >= 2 && beside[next] == start;
            if (closes ? next <= path[1] : path.size() + 2 > longest) continue;
            if (std::find(path.begin(), path.end(), next) != path.end()) continue;
            if (closes) {
                set = path;
                set.push_back(next);
                loops.add(as_set(set));
                effort.spend(4 * set.size(), bytes_of(loops.lists()));  // copied, sorted, hashed and stored
            } else {
                path.push_back(next);
                tried.push_back(0);
            }
        }
    }
    return loops.lists();
}

}  // namespace factorix::detail
