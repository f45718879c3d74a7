// Lists of indices without repeats: adding a list that is already there returns its number.
#pragma once
#include <algorithm>
#include <cstdint>
#include <vector>

#include <factorix/graph/hypergraph.hpp>

namespace factorix::detail {

class SetTable {
public:
    const IndexLists& lists() const { return lists_; }
    Index size() const { return lists_.size(); }
    Span<const Index> operator[](Index k) const { return lists_[k]; }

    /// `list` must not point into this table.
    Index add(Span<const Index> list) {
        if (2 * std::size_t{size()} >= slots_.size()) {
            slots_.assign(std::max<std::size_t>(64, 4 * slots_.size()), no_index);
            for (Index k = 0; k < size(); ++k) slot_of(lists_[k]) = k;
        }
        Index& slot = slot_of(list);
        if (slot == no_index) {
            slot = size();
            lists_.add(list);
        }
        return slot;
    }

private:
    Index& slot_of(Span<const Index> list) {
        std::uint64_t hash = 0;
        for (const Index item : list) hash = (hash + item + 1) * 0x9e3779b97f4a7c15;  // Fibonacci hashing
        for (std::size_t at = hash >> 32;; ++at) {
            Index& slot = slots_[at & (slots_.size() - 1)];
            if (slot == no_index || std::equal(list.begin(), list.end(), lists_[slot].begin(), lists_[slot].end())) {
                return slot;
            }
        }
    }

    IndexLists lists_;
    std::vector<Index> slots_;
};

}  // namespace factorix::detail
