// A junction tree in its finest form: a binary tree whose leaves are tables, and each of whose other nodes multiplies
// its two children and sums out the variables that occur nowhere else. A node's scope is a separator, and the union of
// its children's scopes a clique, which is never stored. P. Shenoy, "Binary join trees for computing marginals in the
// Shenoy-Shafer architecture", IJAR 17, 1997.
#pragma once
#include <algorithm>
#include <cstdint>
#include <functional>
#include <tuple>
#include <vector>

#include <factorix/graph/hypergraph.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail {

struct ContractionTree {
    struct Node {
        Index left = no_index, right = no_index;  ///< Neither, for a leaf.
        double size = 1;                          ///< The entries of its table.
        double terms = 0;                         ///< The entries of its clique.
        bool late = false;                        ///< Whether the variables that it removes are of a later stage.
    };

    /// The hypergraph's scopes, then a `unit` leaf with an empty one, which any nodes may share, then the others.
    /// Children come before parents, and the root, whose scope is empty, is last.
    Buffer<Node> nodes;
    IndexLists scopes;
    Index unit = 0;

    Index size() const { return static_cast<Index>(nodes.size()); }
    Index root() const { return size() - 1; }
    bool is_leaf(Index n) const { return n <= unit; }

    /// Time is spent on terms, which vector lanes make cheap, and on moving tables through memory.
    static constexpr double terms_an_entry = 6;
    static double node_cost(double terms, double size) { return terms + terms_an_entry * size; }
    double cost() const {
        double total = 0;
        for (const Node& node : nodes) total += node_cost(node.terms, node.size);
        return total;
    }

    /// Sets every `size` and `terms` for these state counts.
    void measure(const Hypergraph& graph) {
        std::vector<Index> seen(graph.num_vars(), no_index);
        for (Index n = 0; n < size(); ++n) {
            Node& node = nodes[n];
            node.size = graph.table_size(scopes[n]);
            if (is_leaf(n)) continue;
            node.terms = nodes[node.left].size;
            for (const Index v : scopes[node.left]) seen[v] = n;
            for (const Index v : scopes[node.right]) node.terms *= seen[v] == n ? 1 : graph.states[v];
        }
    }
};

/// Bucket elimination that records what it would multiply.
class TreeBuilder {
public:
    TreeBuilder(const Hypergraph& graph, Span<const Index> order, Span<const Index> stages, const Progress& progress)
        : graph_(graph), stages_(stages), vars_(graph.num_vars()), heads_(order.size() + 1, no_index) {
        const Index leaves = graph.scopes.size();
        for (Index k = 0; k < order.size(); ++k) vars_[order[k]].position = k;
        tree_.unit = leaves;
        tree_.nodes.reserve(2 * leaves + order.size() + 2);
        tree_.scopes.reserve(tree_.nodes.capacity(), 4 * graph.scopes.total());
        tree_.nodes.resize(leaves + 1);
        next_.resize(tree_.nodes.capacity());
        for (Index n = 0; n < leaves; ++n) {
            progress.check_at(n);
            tree_.scopes.add(graph.scopes[n]);
            tree_.nodes[n].size = graph.table_size(graph.scopes[n]);
            for (const Index v : graph.scopes[n]) ++vars_[v].holders;
            file(n);
        }
        tree_.scopes.close();
        for (std::size_t k = 0; k <= order.size(); ++k) {
            if (k < order.size() && !stages.empty()) stage_ = stages[order[k]];
            progress.check_at(k);
            bucket_.clear();
            for (Index n = heads_[k]; n != no_index; n = next_[n]) bucket_.push_back(n);
            if (k < order.size() && !bucket_.empty()) file(merge_bucket());
        }
        if (bucket_.empty()) bucket_.push_back(tree_.unit);
        if (bucket_.size() > 1 || tree_.is_leaf(bucket_[0])) merge_bucket();
    }

    ContractionTree take() { return std::move(tree_); }

private:
    struct Variable {
        Index position = 0, holders = 0;
        std::size_t mark = 0;
    };

    /// Puts a table in the bucket of its first variable to go, or in the last if it has none.
    void file(Index n) {
        auto first = static_cast<Index>(heads_.size() - 1);
        for (const Index v : tree_.scopes[n]) first = std::min(first, vars_[v].position);
        next_[n] = heads_[first];
        heads_[first] = n;
    }

    void mark(Index n) {
        ++mark_;
        for (const Index v : tree_.scopes[n]) vars_[v].mark = mark_;
    }

    /// The size of the union of a table's scope with the marked one, whose size is given.
    double union_size(double marked, Index n) const {
        for (const Index v : tree_.scopes[n]) marked *= vars_[v].mark == mark_ ? 1 : graph_.states[v];
        return marked;
    }

    Index merge(Index a, Index b) {
        mark(a);
        ContractionTree::Node node{a, b, 1, union_size(tree_.nodes[a].size, b), stage_ > 0};
        scope_.assign(tree_.scopes[a].begin(), tree_.scopes[a].end());
        for (const Index v : tree_.scopes[b]) {
            if (vars_[v].mark == mark_) {
                --vars_[v].holders;
            } else {
                scope_.push_back(v);
            }
        }
        for (const Index v : scope_) {
            if (vars_[v].holders == 1 && (stages_.empty() || stages_[v] == stage_)) continue;
            tree_.scopes.push(v);
            node.size *= graph_.states[v];
        }
        tree_.scopes.close();
        tree_.nodes.push_back(node);
        return tree_.root();
    }

    /// Merges the two smallest tables, those of equal scope being neighbours, until few are left.
    void thin_bucket(std::size_t few) {
        using Entry = std::tuple<double, std::uint64_t, Index>;
        const auto entry = [&](Index n) {
            std::uint64_t signature = 0;
            for (const Index v : tree_.scopes[n]) signature += std::uint64_t{v} * v + v + 1;
            return Entry{tree_.nodes[n].size, signature, n};
        };
        std::vector<Entry> heap;
        for (const Index n : bucket_) heap.push_back(entry(n));
        std::make_heap(heap.begin(), heap.end(), std::greater<>());
        const auto pop = [&] {
            std::pop_heap(heap.begin(), heap.end(), std::greater<>());
            const Index n = std::get<2>(heap.back());
            heap.pop_back();
            return n;
        };
        while (heap.size() > few) {
            const Index a = pop(), b = pop();
            heap.push_back(entry(merge(a, b)));
            std::push_heap(heap.begin(), heap.end(), std::greater<>());
        }
        bucket_.clear();
        while (!heap.empty()) bucket_.push_back(pop());
    }

    Index merge_bucket() {
        if (bucket_.size() == 1) return merge(bucket_[0], tree_.unit);
        constexpr std::size_t most_paired = 8;  // trying every pair is cubic in the tables
        if (bucket_.size() > most_paired) thin_bucket(most_paired);
        while (bucket_.size() > 2) {
            std::size_t first = 0, second = 1;
            double least = infinity;
            for (std::size_t i = 0; i + 1 < bucket_.size(); ++i) {
                mark(bucket_[i]);
                for (std::size_t j = i + 1; j < bucket_.size(); ++j) {
                    const double size = union_size(tree_.nodes[bucket_[i]].size, bucket_[j]);
                    if (size < least) std::tie(least, first, second) = std::tuple(size, i, j);
                }
            }
            bucket_[first] = merge(bucket_[first], bucket_[second]);
            bucket_[second] = bucket_.back();
            bucket_.pop_back();
        }
        return merge(bucket_[0], bucket_[1]);
    }

    const Hypergraph& graph_;
    Span<const Index> stages_;
    ContractionTree tree_;
    Buffer<Variable> vars_;
    Buffer<Index> heads_, next_, bucket_, scope_;
    std::size_t mark_ = 0;
    Index stage_ = 0;
};

/// The tree of an elimination order. With `stages`, as in `OrderOptions`, no node removes variables of two stages.
inline ContractionTree contraction_tree(const Hypergraph& graph, Span<const Index> order, Span<const Index> stages = {},
                                        const Progress& progress = {}) {
    return TreeBuilder(graph, order, stages, progress).take();
}

/// The same tree made ready to run. Its inner nodes, which may come in any order but for the root, are numbered depth
/// first and the bulkier branch first, so that few tables wait at a time, and in each the variables that go last change
/// fastest.
inline ContractionTree arranged(const ContractionTree& tree, Index num_vars, const Progress& progress) {
    Buffer<Index> sequence, pending, renamed(tree.size()), last_holder(num_vars);
    Buffer<double> bulk(tree.size(), 0.0);  // the entries of all the inner nodes from each down
    sequence.reserve(tree.size() - tree.unit);
    sequence.push_back(tree.root());
    for (std::size_t k = 0; k < sequence.size(); ++k) {  // NOLINT(modernize-loop-convert): it grows
        progress.check_at(k);
        for (const Index child : {tree.nodes[sequence[k]].left, tree.nodes[sequence[k]].right}) {
            if (!tree.is_leaf(child)) sequence.push_back(child);
        }
    }
    for (auto n = sequence.rbegin(); n != sequence.rend(); ++n) {
        bulk[*n] = tree.nodes[*n].size + bulk[tree.nodes[*n].left] + bulk[tree.nodes[*n].right];
    }
    pending.assign(1, tree.root());
    for (auto n = sequence.rbegin(); n != sequence.rend(); ++n) {
        const ContractionTree::Node& node = tree.nodes[*n = pending.back()];
        pending.pop_back();
        const bool left_first = bulk[node.left] >= bulk[node.right];
        for (const Index child : {left_first ? node.left : node.right, left_first ? node.right : node.left}) {
            if (!tree.is_leaf(child)) pending.push_back(child);
        }
    }
    ContractionTree out;
    out.unit = tree.unit;
    out.nodes.reserve(tree.size());
    out.scopes.reserve(tree.size(), tree.scopes.total());
    for (Index n = 0; n <= tree.unit; ++n) {
        progress.check_at(n);
        renamed[n] = n;
        out.nodes.push_back(tree.nodes[n]);
        out.scopes.add(tree.scopes[n]);
    }
    for (const Index n : sequence) {
        progress.check_at(out.size());
        renamed[n] = out.size();
        for (const Index v : tree.scopes[n]) last_holder[v] = out.size();
        ContractionTree::Node& node = out.nodes.emplace_back(tree.nodes[n]);
        node.left = renamed[node.left];
        node.right = renamed[node.right];
    }
    for (const Index n : sequence) {
        progress.check_at(renamed[n]);
        pending.assign(tree.scopes[n].begin(), tree.scopes[n].end());
        std::sort(pending.begin(), pending.end(),
                  [&](Index a, Index b) { return std::pair(last_holder[b], a) < std::pair(last_holder[a], b); });
        out.scopes.add(pending);
    }
    return out;
}

}  // namespace factorix::detail
