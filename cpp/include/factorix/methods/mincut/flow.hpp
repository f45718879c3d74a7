// The least value of a submodular energy of binary variables, as a minimum cut (V. Kolmogorov and R. Zabih, PAMI 26(2),
// 2004). A node on the source's side has state 0. Two search trees, from the source and from the sink, grow until they
// touch; flow goes along that path, and the nodes that it cuts off look for new parents (Y. Boykov and V. Kolmogorov,
// PAMI 26(9), 2004). Blocks of consecutive nodes are solved apart, in cache and on threads, and then joined with their
// trees kept (J. Liu and J. Sun, CVPR 2010).
#pragma once
#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include <factorix/model/var.hpp>
#include <factorix/support/memory.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail {

/// The energies of two binary variables, by their states.
struct PairEnergy {
    double e00, e01, e10, e11;

    double at(bool x, bool y) const { return x ? (y ? e11 : e10) : (y ? e01 : e00); }
    /// Not negative if the pair is submodular.
    double coupling() const { return (e01 - e00) + (e10 - e11); }
};

/// A submodular pair, with finite e00 and e11, as  e00 + first x + second y + forward [x < y] + backward [x > y].
struct PairCut {
    double first, second, forward, backward;

    /// As little as possible goes to the variables, so that a huge or infinite penalty costs them no digits.
    static PairCut of(const PairEnergy& e) {
        const double rise = e.e11 - e.e00, least = e.e11 - e.e01, most = e.e10 - e.e00;
        const double first = std::min(std::max(rise / 2, least), most);
        return {first, rise - first, std::max(first - least, 0.0), most - first};
    }
};

class FlowNetwork {
public:
    /// The nodes must be cleared before use.
    FlowNetwork(Index nodes, std::size_t most_edges) : nodes_(nodes), arcs_(2 * most_edges) {}

    static double bytes(double nodes, double edges) { return nodes * sizeof(Node) + 2 * edges * sizeof(Arc); }

    void clear(Index begin, Index end) {
        std::fill(nodes_.data() + begin, nodes_.data() + end,
                  Node{0, no_index, no_index, no_index, 0, 0, Side::neither});
    }
    void reset(Index nodes) {
        nodes_.resize(nodes);
        clear(0, nodes);
        arcs_used_ = 0;
    }

    /// Adds `energy` for state 1 of node i. Infinity forbids state 1, and minus infinity state 0.
    void add_energy(Index i, double energy) { nodes_[i].excess += energy; }

    void add_pair(Index i, Index j, const PairCut& cut) {
        add_arc(arcs_used_++, i, j, cut.first, cut.forward);
        add_arc(arcs_used_++, j, i, cut.second, cut.backward);
    }

    /// Node i's half of a pair, whose other half is arc `a ^ 1`. Threads may add those of different nodes at once.
    void add_arc(Index a, Index i, Index j, double energy, double capacity) {
        assert(i != j && a < arcs_.size());
        nodes_[i].excess += energy;
        arcs_[a] = {capacity, j, std::exchange(nodes_[i].first, a)};
    }

    /// Returns false if the deadline came first. Throws `ImpossibleEvidence` if every cut is infinite.
    bool solve(std::size_t threads, const Progress& progress) {
        const auto count = static_cast<Index>(nodes_.size());
        const Index blocks = std::max<Index>(count / block_nodes, count < 2 * least_block_nodes ? 1 : 2);
        const Index length = count / blocks + 1;
        std::vector<Trees> parts;
        parts.reserve(blocks);
        for (Index b = 0; b < blocks; ++b) parts.emplace_back(*this, b * length, std::min(count, (b + 1) * length));
        const auto solve_block = [&](std::size_t b, std::size_t /*worker*/) {
            if (progress.out_of_time()) return;
            parts[b].plant();
            parts[b].saturate(progress);
        };
        parallel_for(blocks, threads, solve_block, progress);
        Trees whole(*this, 0, count);
        if (progress.out_of_time()) return false;
        for (const Trees& part : parts) whole.take_over(part);
        const bool done = whole.saturate(progress);
        steps_ = whole.steps;
        return done;
    }

    /// After `solve`: whether node i has state 1 in the optimum that has the fewest such nodes.
    bool with_sink(Index i) const { return nodes_[i].side == Side::sink; }
    /// What the last `solve` took.
    double steps() const { return steps_; }

private:
    /// A block with its arcs fills about a second-level cache; two of the least size repay waking a thread.
    static constexpr Index block_nodes = 1 << 15, least_block_nodes = 1 << 11;
    static constexpr Index terminal = no_index - 1;

    /// The first two are what turns an arc towards a child into the one that flow takes.
    enum class Side : std::uint8_t { source, sink, neither };

    struct Node {
        double excess;  ///< The capacity left from the source or, if negative, to the sink.
        Index first;    ///< Arc.
        Index parent;   ///< The arc to it, `terminal` for a root, or `no_index` for an orphan.
        Index next;     ///< In the queue of active nodes, whose last points to itself; `no_index` outside it.
        Index stamp;    ///< The augmentation after which `depth` was last known to be right.
        Index depth;
        Side side;
    };
    /// The reverse of arc a is a ^ 1.
    struct Arc {
        double residual;
        Index head, next;
    };

    /// The search trees among the nodes of one range. It touches no other node, and no arc that leaves the range.
    class Trees {
    public:
        Trees(FlowNetwork& network, Index begin, Index end)
            : nodes_(network.nodes_.data()), arcs_(network.arcs_.data()), begin_(begin), size_(end - begin) {}

        double steps = 0;

        /// Cancels what excess it can between neighbours, which needs no trees, and makes roots of what is left.
        void plant() {
            for (Index i = begin_; i < begin_ + size_; ++i) {
                Node& node = nodes_[i];
                double excess = node.excess;
                bool on_border = false;
                for (Index a = node.first; a != no_index; a = arcs_[a].next) {
                    const Index j = arcs_[a].head;
                    on_border |= !holds(j);
                    if (j < i || !holds(j)) continue;
                    const double other = nodes_[j].excess;
                    const double out = std::min(std::min(excess, -other), arcs_[a].residual);
                    const double in = std::min(std::min(-excess, other), arcs_[a ^ 1].residual);
                    const double flow = std::max(out, 0.0) - std::max(in, 0.0);
                    excess -= flow;
                    nodes_[j].excess = other + flow;
                    arcs_[a].residual -= flow;
                    arcs_[a ^ 1].residual += flow;
                }
                if (std::isnan(excess)) throw ImpossibleEvidence();  // two infinities have met
                if (on_border) border_.push_back(i);
                node.excess = excess;
                node.side = static_cast<Side>((excess < 0 ? 1 : 0) + (excess == 0 ? 2 : 0));
                node.parent = terminal;
            }
            unscanned_ = size_;
        }

        void take_over(const Trees& part) {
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
                    augment(bridge);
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

        /// Takes in the free neighbours of i. Returns an arc from the source's tree to the sink's, if it meets one.
        Index grow(Index i) {
            const Node& node = nodes_[i];
            const Side side = node.side;
            if (side == Side::neither) return no_index;
            const auto turn = static_cast<Index>(side);
            for (Index a = node.first; a != no_index; a = arcs_[a].next) {
                const Index j = arcs_[a].head;
                if (!holds(j) || nodes_[j].side == side || !(arcs_[a ^ turn].residual > 0)) continue;
                Node& other = nodes_[j];
                if (other.side != Side::neither) return a ^ turn;
                other.side = side;
                other.parent = a ^ 1;
                other.stamp = node.stamp;
                other.depth = node.depth + 1;
                activate(j);
            }
            return no_index;
        }

        void augment(Index bridge) {
            const Index ends[] = {arcs_[bridge ^ 1].head, arcs_[bridge].head};
            double flow = arcs_[bridge].residual;
            for (Index turn = 0; turn < 2; ++turn) {
                Index i = ends[turn];
                for (Index up = nodes_[i].parent; up != terminal; up = nodes_[i].parent, ++visits_) {
                    flow = std::min(flow, arcs_[up ^ 1 ^ turn].residual);
                    i = arcs_[up].head;
                }
                flow = std::min(flow, std::abs(nodes_[i].excess));
            }
            if (flow == infinity) throw ImpossibleEvidence();
            ++time_;
            push(bridge, flow);
            for (Index turn = 0; turn < 2; ++turn) {
                Index i = ends[turn];
                for (Index up = nodes_[i].parent; up != terminal; up = nodes_[i].parent) {
                    if (push(up ^ 1 ^ turn, flow) == 0) make_orphan(i);
                    i = arcs_[up].head;
                }
                if ((nodes_[i].excess -= turn == 0 ? flow : -flow) == 0) make_orphan(i);
            }
        }

        /// Returns what is left of the arc.
        double push(Index a, double flow) {
            arcs_[a ^ 1].residual += flow;
            return arcs_[a].residual -= flow;
        }

        void make_orphan(Index i) {
            nodes_[i].parent = no_index;
            orphans_.push_back(i);
        }

        /// The arcs from i to its root, or `no_index` if an orphan is in the way. It notes the depths along the path.
        Index depth_of(Index i) {
            Index depth = 0, top = i;
            for (; nodes_[top].parent != terminal && nodes_[top].stamp != time_; ++depth) {
                if (nodes_[top].parent == no_index) return no_index;
                top = arcs_[nodes_[top].parent].head;
            }
            depth += nodes_[top].depth;
            for (Index left = depth; i != top; i = arcs_[nodes_[i].parent].head) {
                nodes_[i].stamp = time_;
                nodes_[i].depth = left--;
            }
            return depth;
        }

        /// Gives an orphan the parent that is nearest to a root, or else frees it and orphans its children.
        void adopt(Index i) {
            Node& node = nodes_[i];
            const Side side = node.side;
            const Index inwards = 1 ^ static_cast<Index>(side);
            Index least = no_index, parent = no_index;
            ++visits_;
            for (Index a = node.first; a != no_index && least > 0; a = arcs_[a].next) {
                const Index j = arcs_[a].head;
                if (!holds(j) || nodes_[j].side != side || !(arcs_[a ^ inwards].residual > 0)) continue;
                const Index depth = depth_of(j);
                parent = depth < least ? a : parent;
                least = std::min(least, depth);
            }
            if (parent != no_index) {
                node.parent = parent;
                node.stamp = time_;
                node.depth = least + 1;
                return;
            }
            node.side = Side::neither;
            for (Index a = node.first; a != no_index; a = arcs_[a].next) {
                const Index j = arcs_[a].head;
                if (!holds(j) || nodes_[j].side != side) continue;
                if (arcs_[a ^ inwards].residual > 0) activate(j);
                if (nodes_[j].parent == (a ^ 1)) make_orphan(j);
            }
        }

        Node* nodes_;
        Arc* arcs_;
        Index begin_, size_;
        Index unscanned_ = 0, first_ = no_index, last_ = no_index, time_ = 0;
        std::size_t visits_ = 0;
        std::vector<Index> orphans_, border_;
    };

    Buffer<Node> nodes_;
    Buffer<Arc> arcs_;
    Index arcs_used_ = 0;
    double steps_ = 0;
};

}  // namespace factorix::detail
