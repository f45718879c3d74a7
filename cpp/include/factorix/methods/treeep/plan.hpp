// TreeEP's plan. An extra node with one state, numbered after the variables, joins the forest into one tree, and each
// variable names the edge above it. Each off-tree factor has a short program that sums the subtree spanning its scope
// towards one of its variables, the anchor. A message there is a table M[x][d] over the state x of a node and the joint
// state d of the factor's variables that lie behind it.
#pragma once
#include <algorithm>
#include <cassert>
#include <vector>

#include <factorix/graph/spanning_tree.hpp>
#include <factorix/model/model.hpp>
#include <factorix/support/effort.hpp>
#include <factorix/support/wide.hpp>

namespace factorix::detail {

/// Crossing an edge.
struct TreeStep {
    Index edge;
    State from, to;  ///< Numbers of states.
    bool upwards;
};

struct TreeOperation {
    enum class Kind : std::uint8_t {
        identity,  ///< M[x][d] = 1 where x = d.
        merge,     ///< M[x][d, e] = input[x][d] * second[x][e].
        carry,     ///< Along some steps, each message after the one before: M[y][d] = sum_x table[y][x] input[x][d].
    };
    struct Message {
        std::size_t at = 0, width = 0;  ///< Its place in the workspace, and how many values d takes; 0 for no message.
    };

    Kind kind;
    State states;  ///< Of the node; for `carry`, of all the nodes if they and the width are equal, and otherwise 0.
    Message input, second, output;
    std::size_t first_step = 0, end_step = 0;
    std::size_t first_term = 0, end_term = 0;  ///< The steps' tables in the factor's stand-in.
    std::size_t last_output = 0;
};

struct OffTreeFactor {
    Index factor, anchor;
    std::size_t first_move = 0, end_move = 0;  ///< The steps that bring the root from the last anchor to this one.
    std::size_t first_operation = 0, end_operation = 0;
    TreeOperation::Message result{};
    std::size_t anchor_term = 0;  ///< The anchor's own table in the stand-in.
    std::size_t first_axis = 0;   ///< The scope in the order of the result, the fastest first.
    std::size_t steps = 0;        ///< Of an update.
};

class TreePlan {
public:
    TreePlan(const Topology& model, const std::vector<NodePair>& edges, const MemoryLimit& limit,
             const Progress& progress)
        : model_(model), top_(model.num_vars()) {
        hang(edges, limit);
        toward_.assign(top_ + 1, no_index);
        pending_.resize(top_ + 1);
        next_axis_.resize(top_);
        for (Index f = 0; f < model.num_factors(); ++f) {
            const Span<const Index> scope = model.scope(f);
            if (scope.size() == 2 && (parent[scope[0]] == scope[1] || parent[scope[1]] == scope[0])) {
                on_tree.push_back(f);
            } else if (scope.size() > 1) {
                const auto earlier = [&](Index a, Index b) { return rank_[a] < rank_[b]; };
                off_tree.push_back({f, *std::min_element(scope.begin(), scope.end(), earlier)});
            }
        }
        // Depth-first order keeps the root's travel in a sweep to twice the size of the tree.
        std::sort(off_tree.begin(), off_tree.end(), [&](const auto& a, const auto& b) {
            return std::pair(rank_[a.anchor], a.factor) < std::pair(rank_[b.anchor], b.factor);
        });
        Index root = top_;
        Effort effort("TreeEP on this model", progress, infinity, limit);
        for (OffTreeFactor& factor : off_tree) {
            factor.first_move = add_moves(std::exchange(root, factor.anchor), factor.anchor);
            factor.end_move = steps.size();
            const std::size_t terms_before = terms;
            compile(factor);
            off_tree_entries += model.table_length(model.table_id(factor.factor));
            // Three matrix products on each edge, a vector at a time once they are large enough to matter.
            factor.steps = (terms - terms_before) * (3 + factor.result.width / 3) +
                           model.table_length(model.table_id(factor.factor));
            effort.spend(Effort::item * (factor.end_operation - factor.first_operation) + terms - terms_before,
                         bytes(sizeof(double)));
        }
        first_move_home = add_moves(root, top_);
    }

    /// The plan, and a run in numbers of this size. The tree is held three times, and the stand-ins twice.
    double bytes(std::size_t number) const {
        const std::size_t numbers = 3 * (edge_begin.back() + workspace) + 2 * terms + off_tree_entries;
        return static_cast<double>(number * numbers +
                                   2 * (sizeof(TreeStep) * steps.size() + sizeof(TreeOperation) * operations.size()));
    }

    State states(Index node) const { return node == top_ ? 1 : model_.states(node); }

    std::vector<Index> parent, downwards;    ///< `downwards` lists the variables depth first.
    std::vector<std::size_t> edge_begin{0};  ///< Where each edge's table starts.
    std::vector<Index> on_tree, axes;
    std::vector<OffTreeFactor> off_tree;
    std::vector<TreeStep> steps;
    std::vector<TreeOperation> operations;
    std::size_t first_move_home = 0, terms = 0, workspace = 0, largest_edge = 1, off_tree_entries = 0;

private:
    /// A message and the variables that d runs over, as a list linked by `next_axis_`.
    struct Pending {
        TreeOperation::Message message;
        Index first = no_index, last = no_index;
    };

    void hang(const std::vector<NodePair>& edges, const MemoryLimit& limit) {
        RootedForest forest = root_forest(top_, edges);
        parent = std::move(forest.parent);
        std::replace(parent.begin(), parent.end(), RootedForest::nothing, top_);
        std::vector<Index> size(top_ + 1, 1), next_rank(top_ + 1, 0);
        for (auto i = forest.order.rbegin(); i != forest.order.rend(); ++i) size[parent[*i]] += size[*i];
        depth_.assign(top_ + 1, 0);
        rank_.resize(top_);
        downwards.resize(top_);
        for (const Index i : forest.order) {
            depth_[i] = depth_[parent[i]] + 1;
            rank_[i] = next_rank[parent[i]];
            next_rank[parent[i]] += size[i];
            next_rank[i] = rank_[i] + 1;
            downwards[rank_[i]] = i;
        }
        for (Index i = 0; i < top_; ++i) {
            const std::size_t entries = std::size_t{states(i)} * states(parent[i]);
            largest_edge = std::max(largest_edge, entries);
            edge_begin.push_back(std::min(edge_begin.back() + entries, max_table_entries));
        }
        limit.require(bytes(sizeof(Wide)), "TreeEP's tree");
    }

    /// Fills `path_` with the nodes from a to b.
    void find_path(Index a, Index b) {
        path_.clear();
        back_.clear();
        while (a != b) {
            if (depth_[a] >= depth_[b]) {
                path_.push_back(std::exchange(a, parent[a]));
            } else {
                back_.push_back(std::exchange(b, parent[b]));
            }
        }
        path_.push_back(a);
        path_.insert(path_.end(), back_.rbegin(), back_.rend());
    }

    const TreeStep& add_step(Index from, Index to) {
        const bool upwards = from != top_ && parent[from] == to;
        steps.push_back({upwards ? from : to, states(from), states(to), upwards});
        return steps.back();
    }

    std::size_t add_moves(Index from, Index to) {
        const std::size_t first = steps.size();
        find_path(from, to);
        for (std::size_t k = 1; k < path_.size(); ++k) add_step(path_[k - 1], path_[k]);
        return first;
    }

    TreeOperation::Message allocate(State rows, std::size_t width) {
        used_ += rows * width;
        workspace = std::max(workspace, used_);
        return {used_ - rows * width, width};
    }

    /// Multiplies `arriving` into what waits at `node`.
    void deliver(Index node, const Pending& arriving) {
        Pending& waiting = pending_[node];
        if (waiting.message.width == 0) {
            waiting = arriving;
            return;
        }
        const TreeOperation::Message output = allocate(states(node), waiting.message.width * arriving.message.width);
        operations.push_back({TreeOperation::Kind::merge, states(node), waiting.message, arriving.message, output});
        next_axis_[waiting.last] = arriving.first;
        waiting = {output, waiting.first, arriving.last};
    }

    /// Carries what waits at `node` towards the anchor, as far as the next node that has a message or is `end`.
    Index carry(Index node, Index end) {
        Pending carried = std::exchange(pending_[node], Pending{});
        TreeOperation operation{
            TreeOperation::Kind::carry, states(node), carried.message, {}, {}, steps.size(), 0, terms};
        if (operation.input.width != operation.states) operation.states = 0;
        do {
            const Index next = std::exchange(toward_[node], no_index);
            const TreeStep& step = add_step(std::exchange(node, next), next);
            if (step.to != operation.states) operation.states = 0;
            terms += std::size_t{step.from} * step.to;
            carried.message = allocate(step.to, operation.input.width);
            if (operation.output.width == 0) operation.output = carried.message;
        } while (node != end && pending_[node].message.width == 0);
        operation.end_step = steps.size();
        operation.end_term = terms;
        operation.last_output = carried.message.at;
        operations.push_back(operation);
        deliver(node, carried);
        return node;
    }

    void compile(OffTreeFactor& factor) {
        used_ = 0;
        factor.first_operation = operations.size();
        branches_.clear();
        for (const Index i : model_.scope(factor.factor)) {
            if (i == factor.anchor) continue;
            pending_[i] = {allocate(states(i), states(i)), i, i};
            operations.push_back({TreeOperation::Kind::identity, states(i), {}, {}, pending_[i].message});
            find_path(i, factor.anchor);
            std::size_t k = 0;
            for (; k + 1 < path_.size() && toward_[path_[k]] == no_index; ++k) toward_[path_[k]] = path_[k + 1];
            branches_.emplace_back(i, path_[k]);
        }
        // A branch ends on an earlier one, so the later ones go first.
        for (auto branch = branches_.rbegin(); branch != branches_.rend(); ++branch) {
            for (Index node = branch->first; node != branch->second;) node = carry(node, branch->second);
        }
        const Pending result = std::exchange(pending_[factor.anchor], Pending{});
        assert(result.message.width > 0);  // every other variable's branch has reached the anchor
        factor.end_operation = operations.size();
        factor.result = result.message;
        factor.anchor_term = terms;
        terms += states(factor.anchor);
        factor.first_axis = axes.size();
        for (Index i = result.first; i != result.last; i = next_axis_[i]) axes.push_back(i);
        axes.insert(axes.end(), {result.last, factor.anchor});
    }

    Topology model_;
    Index top_;
    std::vector<Index> depth_, rank_, toward_, next_axis_, path_, back_;
    std::vector<NodePair> branches_;
    std::vector<Pending> pending_;
    std::size_t used_ = 0;
};

}  // namespace factorix::detail
