// The tree of greatest likelihood is the spanning tree of greatest mutual information. Given a class, which is a parent
// of every other variable, conditional mutual information gives the tree-augmented naive Bayes model.
// C. Chow and C. Liu, "Approximating discrete probability distributions with dependence trees", IEEE Trans. IT 14,
// 1968. N. Friedman, D. Geiger and M. Goldszmidt, "Bayesian network classifiers", Machine Learning 29, 1997.
#pragma once
#include <algorithm>
#include <cmath>
#include <vector>

#include <factorix/graph/spanning_tree.hpp>
#include <factorix/learn/structure/constraints.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail::learn {

/// Every pair but those with the class, the most informative first.
inline std::vector<NodePair> pairs_by_information(const Observations& data, const Parents& base, Index target,
                                                  std::size_t threads, const Progress& progress) {
    const FamilyScorer scorer(data, Score::likelihood, 1);
    std::vector<FamilyCounter> counters(thread_count(threads), FamilyCounter(data));
    std::vector<std::vector<double>> information(data.num_vars());
    const auto measure = [&](std::size_t b, std::size_t worker) {
        std::vector<Index> earlier;
        for (Index a = 0; a < b && b != target; ++a) {
            if (a != target) earlier.push_back(a);
        }
        information[b] = scorer.family(static_cast<Index>(b), base[b], earlier, counters[worker]).adding;
        for (double& value : information[b])
            value = std::round(value / data.total() * 1e11);  // rounding is no preference
    };
    parallel_for(data.num_vars(), threads, measure, progress);
    std::vector<NodePair> pairs;
    for (Index a = 0; a < data.num_vars(); ++a) {
        for (Index b = a + 1; b < data.num_vars(); ++b) {
            if (information[b][a] > -infinity) pairs.emplace_back(a, b);
        }
    }
    std::stable_sort(pairs.begin(), pairs.end(), [&](NodePair x, NodePair y) {
        return information[x.second][x.first] > information[y.second][y.first];
    });
    return pairs;
}

/// A forest that grows only by edges that leave it a root from which every arc is allowed.
class DirectableForest {
public:
    DirectableForest(Index size, const ArcConstraints& rules)
        : rules_(rules), components_(size), can_be_root_(size, true), closed_(size) {}

    /// Lets node i take no parent.
    void close(Index i) { closed_[i] = true; }

    bool join(Index a, Index b) {
        const Index side_a = components_.find(a), side_b = components_.find(b);
        const bool from_a = can_be_root_[b] && allows(a, b), from_b = can_be_root_[a] && allows(b, a);
        if (side_a == side_b || !(from_a || from_b)) return false;
        for (Index i = 0; !(from_a && from_b) && i < can_be_root_.size(); ++i) {
            if (components_.find(i) == (from_a ? side_b : side_a)) can_be_root_[i] = false;
        }
        components_.unite(a, b);
        edges_.emplace_back(a, b);
        return true;
    }

    /// The parent of each node, or `no_index`, with `preferred` as a root if it can be.
    std::vector<Index> parents(Index preferred) {
        std::vector<Index> parent = root_forest(can_be_root_.size(), edges_).parent;
        std::vector<bool> rooted(parent.size());
        for (Index k = 0; k <= parent.size(); ++k) {
            const Index root = k == 0 ? preferred : k - 1;
            if (root >= parent.size() || !can_be_root_[root] || rooted[components_.find(root)]) continue;
            rooted[components_.find(root)] = true;
            for (Index below = no_index, node = root; node != no_index;) {
                const Index above = std::exchange(parent[node], below);
                below = std::exchange(node, above);
            }
        }
        return parent;
    }

private:
    bool allows(Index parent, Index child) const { return rules_.allows(parent, child) && !closed_[child]; }

    const ArcConstraints& rules_;
    DisjointSets components_;
    std::vector<bool> can_be_root_, closed_;
    std::vector<NodePair> edges_;
};

inline Parents learn_tree(const Observations& data, const StructureOptions& options, const ArcConstraints& rules,
                          const Progress& progress) {
    const Index size = data.num_vars(), target = options.target.value_or(no_index);
    Parents parents(size);
    DirectableForest forest(size, rules);
    for (Index i = 0; i < size; ++i) {
        if (target != no_index && rules.allows(target, i) && rules.max_parents() > 0) parents[i].push_back(target);
        if (parents[i].size() >= rules.max_parents()) forest.close(i);
    }
    for (Index child = 0; child < size; ++child) {
        for (const Index parent : rules.required()[child]) {
            if (parent == target || (child != target && forest.join(parent, child))) continue;
            throw InvalidInput(concat("the required arc ", data.variables().name(parent), " -> ",
                                      data.variables().name(child), " does not fit into a tree with the others"));
        }
    }
    for (const auto& [a, b] : pairs_by_information(data, parents, target, options.threads, progress)) forest.join(a, b);
    const std::vector<Index> above = forest.parents(options.root.value_or(no_index));
    for (Index i = 0; i < size; ++i) {
        if (above[i] != no_index) parents[i].push_back(above[i]);
        std::sort(parents[i].begin(), parents[i].end());
    }
    return parents;
}

}  // namespace factorix::detail::learn
