// The arcs of a flow network in which the numbers of two neighbours differ by one of a few offsets, as on a lattice of
// any dimension. They need no lists, and a pass over them runs in vector lanes.
//
// That pays for a good preflow. The flow that minimises the sum of the squared excesses leaves the two sides of a
// minimum cut with opposite signs (A. Chambolle, EMMCVPR 2005). Diffusion
// approaches it: each arc in turn evens out the excess of its ends, as far as its capacity allows.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include <factorix/model/var.hpp>
#include <factorix/support/lanes.hpp>
#include <factorix/support/memory.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail {

/// The arcs of one offset. `forward` and `backward` are what is left of them, each by its tail.
struct Diffusion {
    double *excess, *forward, *backward;
    /// No update moves more than this, so that a huge or infinite penalty costs its neighbours no digits.
    double most = 1e4;
};

}  // namespace factorix::detail

#define FACTORIX_KERNELS "factorix/methods/mincut/lattice.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail {

/// Arc 2k of node i leads to i + offsets[k], and arc 2k + 1 to i - offsets[k]. One that the graph lacks has no
/// capacity, and may lead beyond the nodes.
class Lattice {
public:
    /// The nodes must be cleared before use.
    Lattice(Index nodes, const std::vector<Index>& offsets)
        : excess(nodes),
          nodes_(nodes),
          arcs_(static_cast<Index>(2 * offsets.size())),
          reach_(*std::max_element(offsets.begin(), offsets.end())),
          residuals_(nodes_ * arcs_) {
        for (const Index offset : offsets) steps_.insert(steps_.end(), {offset, 0 - offset});
    }

    void clear(Index begin, Index end) {
        std::fill(excess.data() + begin, excess.data() + end, 0.0);
        for (Index a = 0; a < arcs_; ++a) std::fill_n(&residual(begin, a), end - begin, 0.0);
    }

    /// As in `ArcLists`.
    FACTORIX_INLINE void add_arc(Index /*number*/, Index i, Index j, double energy, double capacity) {
        if (energy != 0) excess[i] += energy;  // mostly it is 0, and each sum would wait for the last
        Index a = 0;
        while (head(i, a) != j) ++a;
        residual(i, a) += capacity;
    }

    static Index first(Index /*i*/) { return 0; }
    Index next(Index a) const { return a + 1 < arcs_ ? a + 1 : no_index; }
    Index head(Index i, Index a) const { return i + steps_[a]; }
    double& residual(Index i, Index a) { return residuals_[a * nodes_ + i]; }

    /// Nothing diffuses between blocks, so they are many layers thick.
    Index block_nodes() const {
        constexpr std::size_t layers = 128, fewest = 1 << 15;
        return static_cast<Index>(std::min(std::max(layers * reach_, fewest), nodes_));
    }

    /// Diffuses the excess within the range. Returns the nodes with an arc that may leave it.
    std::vector<Index> preflow(Index begin, Index end, const Progress& progress) {
        // Once a round changes the side of so few nodes, search trees finish sooner. The first rounds do most.
        constexpr std::size_t nodes_a_change = 20, most_rounds = 32;
        bridge_zeros(begin, end);
        std::vector<std::uint8_t> positive(end - begin);
        for (std::size_t round = 0; round < most_rounds && !progress.out_of_time(); ++round) {
            progress.check();
            std::size_t changes = 0;
            const double* own = excess.data() + begin;
            for (std::uint8_t& before : positive) {
                const std::uint8_t now = *own++ > 0 ? 1 : 0;
                changes += std::exchange(before, now) ^ now;
            }
            if (round > 0 && changes * nodes_a_change < positive.size()) break;
            diffuse_round(begin, end);
        }
        std::vector<Index> border;
        const Index depth = std::min(reach_, end - begin);
        for (Index k = 0; begin > 0 && k < depth; ++k) border.push_back(begin + k);
        for (Index k = 0; end < nodes_ && k < depth; ++k) border.push_back(end - depth + k);
        return border;
    }

    Buffer<double> excess;

private:
    /// Diffusion keeps out of areas with no excess. A chance tie among other nodes gets a trace, which lets it through.
    void bridge_zeros(Index begin, Index end) {
        constexpr double trace = 1e-200;
        for (Index i = begin; i < end; ++i) {
            if (excess[i] != 0) continue;
            Index others = 0;
            for (const Index step : steps_)
                others += i + step - begin < end - begin && std::abs(excess[i + step]) > trace ? 1 : 0;
            if (2 * others >= arcs_) excess[i] = trace;
        }
    }

    /// Each pass follows one stretch behind the one before, while that is still in cache.
    void diffuse_round(std::size_t begin, std::size_t end) {
        const auto kernel = FACTORIX_DISPATCH(diffuse);
        constexpr std::size_t passes = 4, shortest = 256, longest = 4096;  // to repay the call, and to fit the cache
        const std::size_t stretch = std::clamp<std::size_t>(reach_ + reach_ % 2, shortest, longest);
        for (std::size_t front = 0; begin + front * stretch < end + passes * stretch; ++front) {
            for (std::size_t pass = 0; pass < passes && pass <= front; ++pass) {
                const std::size_t from = begin + (front - pass) * stretch;
                for (Index a = 0; a < arcs_; a += 2) {
                    if (from + steps_[a] >= end) continue;
                    kernel({excess.data(), &residual(0, a), &residual(0, a + 1)}, steps_[a], from,
                           std::min(from + stretch, end - steps_[a]));
                }
            }
        }
    }

    std::size_t nodes_;
    Index arcs_, reach_;
    std::vector<Index> steps_;  // from the tail of each arc to its head, modulo 2^32
    Buffer<double> residuals_;
};

}  // namespace factorix::detail
