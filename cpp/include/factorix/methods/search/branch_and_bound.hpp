// Branch and bound in reverse order of elimination, with the mini-buckets' messages for the bound on what is not yet
// assigned (K. Kask and R. Dechter, AIJ 129, 2001). The most promising open node starts a short depth-first search,
// whose unfinished branches become open nodes (D. Allouche and others, CP 2015). So there is a bound at every moment,
// and where the mini-buckets are exact each descent ends at the next best assignment.
#pragma once
#include <algorithm>
#include <queue>
#include <vector>

#include <factorix/methods/wmb/elimination.hpp>

namespace factorix::detail {

class BranchAndBound {
public:
    /// `bound` is what the last forward pass of `buckets` returned. The model has at least one variable.
    BranchAndBound(const BucketElimination& buckets, double bound)
        : buckets_(buckets),
          x_(buckets.model().num_vars()),
          changes_(buckets.model().most_states()),
          trail_(x_.size() + 1, root),
          leaf_depth_(static_cast<Index>(x_.size())) {
        open_.push({bound, 0, root, 0});
    }

    /// Makes leaves of the assignments to the last `depth` variables of the order. Visiting one takes `steps` steps.
    void stop_at(Index depth, double steps) {
        leaf_depth_ = depth;
        leaf_steps_ = steps;
    }

    /// Calls `leaf(x)` for assignments that score above `cutoff`, and takes the result for the new cutoff. Stops after
    /// about `steps` steps, at `bytes` of open nodes or at the deadline. Returns a bound on the assignments that were
    /// neither visited nor cut off: minus infinity if there are none.
    template <class Leaf>
    double run(double cutoff, double steps, double bytes, const Progress& progress, const Leaf& leaf) {
        const BucketPlan& plan = buckets_.plan();
        const auto size = static_cast<double>(x_.size());
        const auto tables = static_cast<double>(plan.minis().size() + buckets_.model().num_factors());
        const double node_steps = stack_steps + table_steps * tables / size;
        const std::size_t patience = plan.exact() ? 0 : least_patience + descents * x_.size();
        while (!open_.empty() && open_.top().bound > cutoff) {
            progress.check();
            const auto held = static_cast<double>(open_.size() * sizeof(Node) + links_.size() * sizeof(Link));
            if (steps < 0 || 2 * held > bytes || progress.out_of_time()) return open_.top().bound;
            resume();
            for (std::size_t visited = 0, ends = 0; !stack_.empty() && (ends == 0 || visited < patience); ++visited) {
                const Node node = stack_.back();
                stack_.pop_back();
                if (node.depth > 0) x_[plan.order()[x_.size() - node.depth]] = node.state;
                linked_ = std::min(linked_, node.depth > 0 ? node.depth - 1 : 0);
                const bool at_leaf = node.bound > cutoff && node.depth == leaf_depth_;
                if (at_leaf) cutoff = leaf(x_);
                if (at_leaf || node.bound <= cutoff || !expand(node, cutoff)) ++ends;
                steps -= node_steps + (at_leaf ? leaf_steps_ : 0);
                if (at_leaf && (steps < 0 || progress.out_of_time())) break;
            }
            suspend(cutoff);
        }
        return -infinity;
    }

private:
    static constexpr Index root = no_index;
    /// Measured steps for a node: on the stack, and for each table that it reads.
    static constexpr double stack_steps = 15, table_steps = 12;
    /// A depth-first search visits enough nodes to repay resuming it, which costs a descent, and to keep the queue
    /// short.
    static constexpr std::size_t least_patience = 2000, descents = 4;

    /// The last `depth` variables of the order are assigned: the newest to `state`, and the others as `parent` tells.
    struct Node {
        double bound;
        Index depth, parent;
        State state;

        bool operator<(const Node& other) const {
            return bound < other.bound || (bound == other.bound && depth < other.depth);
        }
    };
    struct Link {
        Index parent;
        State state;
    };

    /// Stacks the children that beat the cutoff, the best on top, and returns whether there are any.
    bool expand(const Node& node, double cutoff) {
        const std::size_t place = x_.size() - 1 - node.depth, before = stack_.size();
        buckets_.changes(place, x_.data(), changes_.data());
        for (State s = buckets_.model().states(buckets_.plan().order()[place]); s-- > 0;) {
            if (node.bound + changes_[s] > cutoff)
                stack_.push_back({node.bound + changes_[s], node.depth + 1, root, s});
        }
        for (std::size_t k = before + 1; k < stack_.size(); ++k) {
            for (std::size_t at = k; at > before && stack_[at] < stack_[at - 1]; --at)
                std::swap(stack_[at], stack_[at - 1]);
        }
        return stack_.size() > before;
    }

    void resume() {
        const Node node = open_.top();
        open_.pop();
        linked_ = node.depth > 0 ? node.depth - 1 : 0;
        for (Index depth = linked_, link = node.parent; depth > 0; --depth, link = links_[link].parent) {
            x_[buckets_.plan().order()[x_.size() - depth]] = links_[link].state;
            trail_[depth] = link;
        }
        stack_.push_back(node);
    }

    /// Opens the stacked nodes, each of which branches off the present assignment.
    void suspend(double cutoff) {
        for (Node node : stack_) {
            if (node.bound <= cutoff) continue;
            for (; linked_ + 1 < node.depth; ++linked_) {
                trail_[linked_ + 1] = static_cast<Index>(links_.size());
                links_.push_back({trail_[linked_], x_[buckets_.plan().order()[x_.size() - linked_ - 1]]});
            }
            node.parent = trail_[node.depth - 1];
            open_.push(node);
        }
        stack_.clear();
    }

    const BucketElimination& buckets_;
    Assignment x_;
    std::vector<double> changes_;
    std::priority_queue<Node> open_;
    std::vector<Node> stack_;
    std::vector<Link> links_;
    std::vector<Index> trail_;  // the link for each depth of `x_`, down to `linked_`
    Index linked_ = 0, leaf_depth_;
    double leaf_steps_ = 0;
};

}  // namespace factorix::detail
