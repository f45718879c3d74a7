// An acyclic graph that knows its score and what every single change of an arc would gain.
#pragma once
#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include <factorix/learn/structure/constraints.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail::learn {

using FamilyPtr = std::shared_ptr<const ScoredFamily>;

/// Scores each family once. Different threads may ask about different children.
class FamilyCache {
public:
    FamilyCache(const FamilyScorer& scorer, const ArcConstraints& rules, MemoryLimit limit)
        : scorer_(scorer), rules_(rules), known_(scorer.data().num_vars()) {
        if (limit.bytes > 0) most_bytes_ = std::min(most_bytes_, limit.bytes / 2);
    }

    FamilyPtr operator()(Index child, const std::vector<Index>& parents, FamilyCounter& counter) {
        auto& known = known_[child];
        if (const auto found = known.find(parents); found != known.end()) return found->second;
        constexpr std::size_t overhead = 256;  // of a family's vectors, its key and its node in the map
        const std::size_t bytes = known.size() * (sizeof(double) * known_.size() + overhead);
        if (static_cast<double>(bytes * known_.size()) > most_bytes_) known.clear();
        std::vector<Index> candidates;
        for (Index z = 0; z < known_.size() && parents.size() < rules_.max_parents(); ++z) {
            if (rules_.allows(z, child) && !std::binary_search(parents.begin(), parents.end(), z))
                candidates.push_back(z);
        }
        return known[parents] =
                   std::make_shared<const ScoredFamily>(scorer_.family(child, parents, candidates, counter));
    }

private:
    double most_bytes_ = 512e6;  // a search seldom comes back to a family that is older than this holds
    const FamilyScorer& scorer_;
    const ArcConstraints& rules_;
    std::vector<std::map<std::vector<Index>, FamilyPtr>> known_;
};

class ScoredGraph {
public:
    explicit ScoredGraph(std::vector<FamilyPtr> families)
        : families_(std::move(families)), words_((families_.size() + 63) / 64) {
        for (Index child = 0; child < size(); ++child) {
            for (const Index parent : parents(child)) hash_ ^= arc_hash(parent, child);
        }
    }

    Index size() const { return static_cast<Index>(families_.size()); }
    const ScoredFamily& family(Index i) const { return *families_[i]; }
    const std::vector<Index>& parents(Index i) const { return families_[i]->parents; }

    double score() const {
        double total = 0;
        for (const FamilyPtr& family : families_) total += family->score;
        return total;
    }

    /// The exclusive or of `arc_hash` over the arcs.
    std::uint64_t hash() const { return hash_; }
    static std::uint64_t arc_hash(Index parent, Index child) { return Random(parent, child).bits(); }

    void replace(Index child, FamilyPtr family) {
        for (const Index parent : parents(child)) hash_ ^= arc_hash(parent, child);
        families_[child] = std::move(family);
        for (const Index parent : parents(child)) hash_ ^= arc_hash(parent, child);
        fresh_.clear();
    }

    /// Whether a directed path of one or more arcs leads from `a` to `b`.
    bool leads(Index a, Index b) const {
        if (fresh_.empty()) {
            fresh_.resize(size(), 0);
            ancestors_.resize(size() * words_);
        }
        return (ancestors(b)[a / 64] >> a % 64 & 1) != 0;
    }

    bool can_reverse(Index parent, Index child) const {
        return std::none_of(parents(child).begin(), parents(child).end(),
                            [&](Index other) { return leads(parent, other); });
    }

private:
    /// Found only when asked for, since a step asks about few.
    const std::uint64_t* ancestors(Index i) const {
        std::uint64_t* own = &ancestors_[i * words_];
        if (fresh_[i] != 0) return own;
        std::fill_n(own, words_, 0);
        for (const Index parent : parents(i)) {
            const std::uint64_t* above = ancestors(parent);
            for (std::size_t w = 0; w < words_; ++w) own[w] |= above[w];
            own[parent / 64] |= std::uint64_t{1} << parent % 64;
        }
        fresh_[i] = 1;
        return own;
    }

    std::vector<FamilyPtr> families_;
    std::size_t words_;
    std::uint64_t hash_ = 0;
    mutable std::vector<std::uint8_t> fresh_;
    mutable std::vector<std::uint64_t> ancestors_;
};

}  // namespace factorix::detail::learn
