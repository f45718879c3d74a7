// The least value of a submodular energy of binary variables, as a minimum cut (V. Kolmogorov and R. Zabih, PAMI 26(2),
// 2004). A node on the source's side has state 0. Two search trees, from the source and from the sink, grow until they
// touch; flow goes along that path, and the nodes that it cuts off look for new parents (Y. Boykov and V. Kolmogorov,
// PAMI 26(9), 2004). Blocks of consecutive nodes are solved apart, in cache and on threads, and then joined with their
// trees kept (J. Liu and J. Sun, CVPR 2010).
//
// `Arcs` is `ArcLists` or `Lattice`. Its `excess` is a node's energy for state 1 less that for state 0: the capacity
// from the source or, if negative, to the sink. Arc a of node i has the reverse a ^ 1 at `head(i, a)`.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include <factorix/methods/mincut/arcs.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail {

struct TreeNode {
    enum class Side : std::uint8_t { source, sink, neither };
    static constexpr Index terminal = no_index - 1;

    Index parent;  ///< The arc to it, `terminal` for a root, or `no_index` for an orphan.
    Index next;    ///< In the queue of active nodes, whose last points to itself; `no_index` outside it.
    Index stamp;   ///< The augmentation after which `depth` was last known to be right.
    Index depth;
    Side side;
};

/// The search trees among the nodes of one range. It touches no other node, and no arc that leaves the range.
/// Those of different threads share no cache line.
template <class Arcs>
class alignas(64) SearchTrees {
    using Side = TreeNode::Side;

public:
    SearchTrees(Arcs& arcs, TreeNode* nodes, Index begin, Index end)
        : arcs_(arcs), nodes_(nodes), begin_(begin), size_(end - begin) {}

    double steps = 0;

    /// Moves what flow needs no trees, and makes roots of the nodes that have excess left.
    void plant(const Progress& progress) {
        border_ = arcs_.preflow(begin_, begin_ + size_, progress);
        for (Index i = begin_; i < begin_ + size_; ++i) {
            const double excess = arcs_.excess[i];
            if (std::isnan(excess)) throw ImpossibleEvidence();  // two infinities have met
            const auto side = static_cast<Side>((excess < 0 ? 1 : 0) + (excess == 0 ? 2 : 0));
            nodes_[i] = {TreeNode::terminal, no_index, 0, 0, side};
        }
        unscanned_ = size_;
    }

    void take_over(const SearchTrees& part) {
        time_ = std::max(time_, part.time_);
        steps += part.steps;
        for (const Index i : part.border_) activate(i);
    }

    /// Augments until no path is left, or the deadline comes.
    bool saturate(const Progress& progress) {
        constexpr std::size_t visits_a_poll = 1 << 14;  // a fraction of a millisecond
        constexpr double visit_steps = 10;              // a few arcs, and a branch that cannot be foreseen
        for (Index i = next_active(); i != no_index; i = next_active()) {
            for (Index bridge = grow(i); bridge != no_index; bridge = grow(i)) {
                augment(i, bridge);
                for (std::size_t k = 0; k < orphans_.size(); ++k) adopt(orphans_[k]);  // NOLINT: it grows
                orphans_.clear();
            }
            if (++visits_ < visits_a_poll) continue;
            steps += visit_steps * static_cast<double>(std::exchange(visits_, 0));
            progress.check();
            if (progress.out_of_time()) return false;
        }
        steps += visit_steps * static_cast<double>(visits_);
        return true;
    }

private:
    bool holds(Index i) const { return i - begin_ < size_; }

    /// What is left of arc a from i to j or, if `reversed` is 1, of its reverse. Flow runs away from the source's roots
    /// and towards the sink's, so a side's number reverses the arc to a child into the one that flow takes.
    FACTORIX_INLINE double& residual(Index i, Index a, Index j, Index reversed) {
        return arcs_.residual(reversed == 0 ? i : j, a ^ reversed);
    }

    void activate(Index i) {
        if (nodes_[i].next != no_index || i - begin_ >= size_ - unscanned_) return;
        (last_ == no_index ? first_ : nodes_[last_].next) = i;
        nodes_[i].next = last_ = i;
    }

    /// At first every node is active, without being queued.
    Index next_active() {
        if (unscanned_ > 0) return begin_ + size_ - unscanned_--;
        const Index i = first_;
        if (i == no_index) return i;
        first_ = std::exchange(nodes_[i].next, no_index);
        if (first_ == i) first_ = last_ = no_index;
        return i;
    }

    /// Takes in the free neighbours of i. Returns its arc to the other tree, if flow can cross one.
    FACTORIX_INLINE Index grow(Index i) {
        const TreeNode& node = nodes_[i];
        const Side side = node.side;
        if (side == Side::neither) return no_index;
        for (Index a = arcs_.first(i); a != no_index; a = arcs_.next(a)) {
            const Index j = arcs_.head(i, a);
            if (!holds(j) || nodes_[j].side == side || !(residual(i, a, j, static_cast<Index>(side)) > 0)) continue;
            TreeNode& other = nodes_[j];
            if (other.side != Side::neither) return a;
            other = {a ^ 1, other.next, node.stamp, node.depth + 1, side};
            activate(j);
        }
        return no_index;
    }

    void augment(Index from, Index bridge) {
        Index ends[] = {from, arcs_.head(from, bridge)};
        if (nodes_[from].side == Side::sink) {
            std::swap(ends[0], ends[1]);
            bridge ^= 1;
        }
        double flow = arcs_.residual(ends[0], bridge);
        for (Index side = 0; side < 2; ++side) {
            Index i = ends[side];
            for (Index up = nodes_[i].parent; up != TreeNode::terminal; up = nodes_[i].parent, ++visits_) {
                const Index j = arcs_.head(i, up);
                flow = std::min(flow, residual(i, up, j, 1 ^ side));
                i = j;
            }
            flow = std::min(flow, std::abs(arcs_.excess[i]));
        }
        if (flow == infinity) throw ImpossibleEvidence();
        ++time_;
        arcs_.residual(ends[0], bridge) -= flow;
        arcs_.residual(ends[1], bridge ^ 1) += flow;
        for (Index side = 0; side < 2; ++side) {
            Index i = ends[side];
            for (Index up = nodes_[i].parent; up != TreeNode::terminal; up = nodes_[i].parent) {
                const Index j = arcs_.head(i, up);
                residual(i, up, j, side) += flow;
                if ((residual(i, up, j, 1 ^ side) -= flow) == 0) make_orphan(i);
                i = j;
            }
            if ((arcs_.excess[i] -= side == 0 ? flow : -flow) == 0) make_orphan(i);
        }
    }

    void make_orphan(Index i) {
        nodes_[i].parent = no_index;
        orphans_.push_back(i);
    }

    /// The arcs from i to its root, or `no_index` if an orphan is in the way. It notes the depths along the path.
    Index depth_of(Index i) {
        Index depth = 0, top = i;
        for (; nodes_[top].parent != TreeNode::terminal && nodes_[top].stamp != time_; ++depth) {
            if (nodes_[top].parent == no_index) return no_index;
            top = arcs_.head(top, nodes_[top].parent);
        }
        depth += nodes_[top].depth;
        for (Index left = depth; i != top; i = arcs_.head(i, nodes_[i].parent)) {
            nodes_[i].stamp = time_;
            nodes_[i].depth = left--;
        }
        return depth;
    }

    /// Gives an orphan the parent that is nearest to a root, or else frees it and orphans its children.
    void adopt(Index i) {
        TreeNode& node = nodes_[i];
        const Side side = node.side;
        const Index inwards = 1 ^ static_cast<Index>(side);
        Index least = no_index, parent = no_index;
        ++visits_;
        for (Index a = arcs_.first(i); a != no_index && least > 0; a = arcs_.next(a)) {
            const Index j = arcs_.head(i, a);
            if (!holds(j) || nodes_[j].side != side || !(residual(i, a, j, inwards) > 0)) continue;
            const Index depth = depth_of(j);
            parent = depth < least ? a : parent;
            least = std::min(least, depth);
        }
        if (parent != no_index) {
            node = {parent, node.next, time_, least + 1, side};
            return;
        }
        node.side = Side::neither;
        for (Index a = arcs_.first(i); a != no_index; a = arcs_.next(a)) {
            const Index j = arcs_.head(i, a);
            if (!holds(j) || nodes_[j].side != side) continue;
            if (residual(i, a, j, inwards) > 0) activate(j);
            if (nodes_[j].parent == (a ^ 1)) make_orphan(j);
        }
    }

    Arcs& arcs_;
    TreeNode* nodes_;
    Index begin_, size_;
    Index unscanned_ = 0, first_ = no_index, last_ = no_index, time_ = 0;
    std::size_t visits_ = 0;
    std::vector<Index> orphans_, border_;
};

class MinimumCut {
public:
    /// For a network of `ArcLists`.
    static double bytes(double nodes, double pairs) { return nodes * sizeof(TreeNode) + ArcLists::bytes(nodes, pairs); }

    /// Returns false if the deadline came first. Throws `ImpossibleEvidence` if every cut is infinite.
    template <class Arcs>
    bool solve(Arcs& arcs, std::size_t threads, const Progress& progress) {
        constexpr Index least_block_nodes = 1 << 11;  // two of these repay waking a thread
        const auto count = static_cast<Index>(arcs.excess.size());
        const Index blocks = std::max<Index>(count / arcs.block_nodes(), count < 2 * least_block_nodes ? 1 : 2);
        const Index length = count / blocks + 1;
        nodes_.resize(count);
        std::vector<SearchTrees<Arcs>> parts;
        parts.reserve(blocks);
        for (Index b = 0; b < blocks; ++b)
            parts.emplace_back(arcs, nodes_.data(), b * length, std::min(count, (b + 1) * length));
        const auto solve_block = [&](std::size_t b, std::size_t /*worker*/) {
            if (progress.out_of_time()) return;
            parts[b].plant(progress);
            parts[b].saturate(progress);
        };
        parallel_for(blocks, threads, solve_block, progress);
        SearchTrees<Arcs> whole(arcs, nodes_.data(), 0, count);
        if (progress.out_of_time()) return false;
        for (const SearchTrees<Arcs>& part : parts) whole.take_over(part);
        const bool done = whole.saturate(progress);
        steps_ = whole.steps;
        return done;
    }

    /// After `solve`: whether node i has state 1.
    bool with_sink(Index i) const { return nodes_[i].side == TreeNode::Side::sink; }
    /// What the last `solve` took.
    double steps() const { return steps_; }

private:
    Buffer<TreeNode> nodes_;
    double steps_ = 0;
};

}  // namespace factorix::detail
