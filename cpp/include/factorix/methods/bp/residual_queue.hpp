// The priority queue of the residual schedule. A factor's priority is how far the beliefs of its variables have moved
// since its own last update, which bounds its residual without computing messages that may never be sent.
// Priorities are told apart only to within a factor of 16, so every operation takes constant time.
// G. Elidan, I. McGraw and D. Koller, "Residual belief propagation", UAI 2006.
// C. Sutton and A. McCallum, "Improved dynamic schedules for belief propagation", UAI 2007.
#pragma once
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include <factorix/model/var.hpp>

namespace factorix::detail::bp {

class ResidualQueue {
public:
    /// Items wait only once their priority is above `threshold`.
    ResidualQueue(std::size_t items, double threshold) : nodes_(items + ranks), threshold_(threshold) {
        for (Index k = 0; k < nodes_.size(); ++k) nodes_[k] = {0, threshold, k, k};
    }

    void raise(Index item, double amount) {
        Node& node = nodes_[item + ranks];
        node.priority += amount;
        if (node.priority <= node.limit) return;
        unlink(item + ranks);
        std::uint64_t bits = 0;
        std::memcpy(&bits, &node.priority, sizeof bits);
        const auto magnitude = static_cast<int>(bits >> shift);
        const auto rank = static_cast<Index>(std::clamp(magnitude_of_one - magnitude, 0, int{ranks} - 1));
        bits = ((bits >> shift) + 1) << shift;
        std::memcpy(&node.limit, &bits, sizeof bits);
        node.next = rank;
        node.previous = nodes_[rank].previous;
        nodes_[node.previous].next = nodes_[rank].previous = item + ranks;
        used_ |= std::uint64_t{1} << rank;
    }

    void reset(Index item) {
        unlink(item + ranks);
        nodes_[item + ranks] = {0, threshold_, item + ranks, item + ranks};
    }

    /// The item that has waited longest among those of the highest priority, or `no_index`.
    Index top() {
        for (; used_ != 0; used_ &= used_ - 1) {
            const auto rank = static_cast<Index>(__builtin_ctzll(used_));
            if (nodes_[rank].next != rank) return nodes_[rank].next - ranks;
        }
        return no_index;
    }

private:
    static constexpr Index ranks = 32;
    static constexpr int shift = 54;  // drops a double's fraction and two bits of its exponent
    static constexpr int magnitude_of_one = 1023 >> (shift - 52);

    /// A member of a circular list. The first `ranks` nodes head the lists; an item that is not waiting is alone.
    struct Node {
        double priority;
        double limit;  // above it, the item changes lists
        Index previous, next;
    };

    void unlink(Index k) {
        nodes_[nodes_[k].previous].next = nodes_[k].next;
        nodes_[nodes_[k].next].previous = nodes_[k].previous;
    }

    std::vector<Node> nodes_;
    double threshold_;
    std::uint64_t used_ = 0;
};

}  // namespace factorix::detail::bp
