// The counts of the parts that a search has finished. Keys are stored whole, so a hit is a proof.
#pragma once
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <factorix/methods/compile/formula.hpp>

namespace factorix::detail {

class ComponentCache {
public:
    struct Entry {
        Wide count;
        Index node;  ///< In the trace.
        Index next, hash;
        std::size_t key_end;
    };

    /// Makes the key that `find` and `add` use: the gaps between the variables, a 0, and those between the clauses
    /// that have lost a literal, each in as many groups of 7 bits as it needs.
    void set_key(Span<const Index> vars, Span<const Index> clauses) {
        constexpr std::size_t longest_gap = 5;
        key_.resize(std::max(key_.size(), longest_gap * (vars.size() + clauses.size() + 1)));
        char* out = key_.data();
        Index last = no_index;
        const auto put = [&](Index item) {
            Index gap = item - std::exchange(last, item);
            for (; gap >= 0x80; gap >>= 7) *out++ = static_cast<char>(gap | 0x80);
            *out++ = static_cast<char>(gap);
        };
        for (const Index v : vars) put(v);
        put(last);
        last = no_index;
        for (const Index item : clauses) {
            if (item % 2 == 1) put(item / 2);
        }
        length_ = static_cast<std::size_t>(out - key_.data());
        hash_ = static_cast<Index>(std::hash<std::string_view>()({key_.data(), length_}));
    }

    const Entry* find() {
        for (Index k = bucket(hash_); k != no_index; k = entries_[k].next) {
            if (entries_[k].hash != hash_) continue;
            const std::size_t begin = k == 0 ? 0 : entries_[k - 1].key_end;
            if (entries_[k].key_end - begin == length_ && std::memcmp(&keys_[begin], key_.data(), length_) == 0)
                return &entries_[k];
        }
        return nullptr;
    }

    void add(Wide count, Index node) {
        keys_.append(key_.data(), length_);
        entries_.push_back({count, node, no_index, hash_, keys_.size()});
        std::size_t first = entries_.size() - 1;
        if (entries_.size() > buckets_.size()) {
            buckets_.assign(4 * buckets_.size(), no_index);
            first = 0;
        }
        for (auto k = static_cast<Index>(first); k < entries_.size(); ++k)
            entries_[k].next = std::exchange(bucket(entries_[k].hash), k);
    }

    std::size_t size() const { return entries_.size(); }

    /// Forgets all but the oldest `count` entries. The newest is always first in its bucket.
    void truncate(std::size_t count) {
        for (; entries_.size() > count; entries_.pop_back()) bucket(entries_.back().hash) = entries_.back().next;
        keys_.resize(entries_.empty() ? 0 : entries_.back().key_end);
    }

    double bytes() const {
        return static_cast<double>(keys_.size() + (sizeof(Entry) + 4 * sizeof(Index)) * entries_.size());
    }

private:
    Index& bucket(Index hash) { return buckets_[hash & (buckets_.size() - 1)]; }

    std::vector<Entry> entries_;
    std::vector<Index> buckets_ = std::vector<Index>(256, no_index);
    std::string keys_, key_;
    std::size_t length_ = 0;
    Index hash_ = 0;
};

}  // namespace factorix::detail
