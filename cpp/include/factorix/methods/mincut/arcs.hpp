// The arcs of a flow network of any shape, in a linked list for each node, and the capacities that stand for a pair.
#pragma once
#include <algorithm>
#include <cassert>
#include <utility>
#include <vector>

#include <factorix/model/var.hpp>
#include <factorix/support/memory.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail {

/// The energies of two binary variables, by their states.
struct PairEnergy {
    double e00, e01, e10, e11;

    /// From a table of scores, the first variable fastest.
    static PairEnergy of(const double* scores) { return {-scores[0], -scores[2], -scores[1], -scores[3]}; }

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

class ArcLists {
public:
    /// The nodes must be cleared before use.
    ArcLists(Index nodes, std::size_t most_pairs) : excess(nodes), first_(nodes), arcs_(2 * most_pairs) {}

    static double bytes(double nodes, double pairs) {
        return nodes * (sizeof(double) + sizeof(Index)) + 2 * pairs * sizeof(Arc);
    }

    void clear(Index begin, Index end) {
        std::fill(excess.data() + begin, excess.data() + end, 0.0);
        std::fill(first_.data() + begin, first_.data() + end, no_index);
    }
    /// Starts again with so many nodes, at most as many as at first.
    void reset(Index nodes) {
        excess.resize(nodes);
        clear(0, nodes);
        arcs_used_ = 0;
    }

    /// For state 1 of node i. Infinity forbids state 1, and minus infinity state 0.
    void add_energy(Index i, double energy) { excess[i] += energy; }

    void add_pair(Index i, Index j, const PairCut& cut) {
        add_arc(arcs_used_++, i, j, cut.first, cut.forward);
        add_arc(arcs_used_++, j, i, cut.second, cut.backward);
    }

    /// Node i's half of a pair, whose other half is arc `a ^ 1`. Threads may add those of different nodes at once.
    void add_arc(Index a, Index i, Index j, double energy, double capacity) {
        assert(i != j && a < arcs_.size());
        excess[i] += energy;
        arcs_[a] = {capacity, j, std::exchange(first_[i], a)};
    }

    Index first(Index i) const { return first_[i]; }
    Index next(Index a) const { return arcs_[a].next; }
    Index head(Index /*i*/, Index a) const { return arcs_[a].head; }
    double& residual(Index /*i*/, Index a) { return arcs_[a].residual; }

    /// A block with its arcs fills about a second-level cache.
    static Index block_nodes() { return 1 << 15; }

    /// Cancels what excess it can between neighbours in the range. Returns the nodes with an arc that leaves it.
    std::vector<Index> preflow(Index begin, Index end, const Progress& /*progress*/) {
        std::vector<Index> border;
        for (Index i = begin; i < end; ++i) {
            double own = excess[i];
            bool on_border = false;
            for (Index a = first_[i]; a != no_index; a = arcs_[a].next) {
                const Index j = arcs_[a].head;
                on_border |= j - begin >= end - begin;
                if (j < i || j >= end) continue;
                const double out = std::min(std::min(own, -excess[j]), arcs_[a].residual);
                const double in = std::min(std::min(-own, excess[j]), arcs_[a ^ 1].residual);
                const double flow = std::max(out, 0.0) - std::max(in, 0.0);
                own -= flow;
                excess[j] += flow;
                arcs_[a].residual -= flow;
                arcs_[a ^ 1].residual += flow;
            }
            if (on_border) border.push_back(i);
            excess[i] = own;
        }
        return border;
    }

    Buffer<double> excess;

private:
    struct Arc {
        double residual;
        Index head, next;
    };

    Buffer<Index> first_;
    Buffer<Arc> arcs_;
    Index arcs_used_ = 0;
};

}  // namespace factorix::detail
