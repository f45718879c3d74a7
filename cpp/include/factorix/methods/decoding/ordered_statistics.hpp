// Ordered-statistics decoding: solve the checks with the bits that are likeliest to have flipped. Order 0 stops as soon
// as they suffice. A higher order completes the basis, and tries the bits outside it, singly and in some pairs.
// J. Roffe, D. White, S. Burton and E. Campbell, "Decoding across the quantum low-density parity-check code
// landscape", Phys. Rev. Research 2, 2020, who call that the combination sweep.
#pragma once
#include <algorithm>
#include <numeric>
#include <vector>

#include <factorix/methods/bp/column_basis.hpp>
#include <factorix/methods/decoding/code.hpp>

namespace factorix::detail::decoding {

class OrderedStatistics {
public:
    OrderedStatistics(const Code& code, const Progress& progress)
        : code_(code), progress_(progress), basis_(code.checks.rows()) {
        MemoryLimit{}.require(ColumnBasis::bytes(static_cast<double>(code.checks.rows())),
                              "ordered-statistics decoding");
    }

    /// `doubts`, `stride` apart, rise with each bit's chance of a flip. Returns false if no flips have this syndrome.
    bool solve(const std::uint8_t* syndrome, const Channel& channel, const float* doubts, std::size_t stride,
               Buffer<Index>& flips) {
        constexpr std::size_t columns_a_poll = 256;
        const std::size_t order = *code_.options.osd_order;
        rank_bits(channel, doubts, stride);
        basis_.reset(syndrome);
        others_.clear();
        bool solved = basis_.reaches_target();
        for (std::size_t k = 0; k < ranked_.size() && (order > 0 || !solved); ++k) {
            if (k % columns_a_poll == columns_a_poll - 1) progress_.check();
            if (basis_.rank() < code_.checks.rows() && basis_.take(code_.checks_of[ranked_[k]], ranked_[k])) {
                solved = solved || basis_.reaches_target();
            } else {
                others_.push_back(ranked_[k]);
            }
        }
        if (!solved) return false;
        flips.clear();
        solution_.assign(basis_.target(), basis_.target() + basis_.words());
        if (order > 0) sweep_combinations(channel, std::min(order, others_.size()), flips);
        basis_.each_term(solution_.data(), [&](Index i) { flips.push_back(i); });
        return true;
    }

private:
    using Word = ColumnBasis::Word;

    /// A counting sort of the bits that can flip, the most doubtful first.
    void rank_bits(const Channel& channel, const float* doubts, std::size_t stride) {
        constexpr std::size_t buckets = 2048;  // under a tenth of a nat each, over the whole range of beliefs
        const std::size_t bits = code_.checks.columns;
        float least = static_cast<float>(infinity), most = 0;
        keys_.clear();
        for (Index i = 0; i < bits; ++i) {
            if (channel.odds[i] == 0) continue;
            keys_.push_back(i);
            least = std::min(least, doubts[i * stride]);
            most = std::max(most, doubts[i * stride]);
        }
        const float scale = most > least ? (buckets - 1) / (most - least) : 0;
        const auto bucket = [&](Index i) { return static_cast<Index>((most - doubts[i * stride]) * scale); };
        starts_.assign(buckets + 1, 0);
        for (const Index i : keys_) ++starts_[bucket(i) + 1];
        std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
        ranked_.resize(keys_.size());
        for (const Index i : keys_) ranked_[starts_[bucket(i)]++] = i;
    }

    /// Flips the one or two bits outside the basis that lower the cost most, if any do.
    void sweep_combinations(const Channel& channel, std::size_t paired, Buffer<Index>& flips) {
        const std::size_t words = basis_.words();
        changes_ = channel.costs;
        basis_.each_term(basis_.target(), [&](Index i) { changes_[i] = -changes_[i]; });
        columns_.resize((paired + 1) * words);
        Word* const column = &columns_[paired * words];
        float best = 0;
        const auto consider = [&](std::initializer_list<Index> bits) {
            float change = 0;
            for (const Index i : bits) change += changes_[i];
            basis_.each_term(column, [&](Index i) { change += changes_[i]; });
            if (change >= best) return;
            best = change;
            flips = bits;
            std::copy_n(basis_.target(), words, solution_.data());
            basis_.add_words(column, solution_.data());
        };
        for (std::size_t a = 0; a < others_.size(); ++a) {
            basis_.reduce(code_.checks_of[others_[a]], column);
            consider({others_[a]});
            if (a >= paired) continue;
            progress_.check();
            std::copy_n(column, words, &columns_[a * words]);
            for (std::size_t b = 0; b < a; ++b) {
                std::copy_n(&columns_[a * words], words, column);
                basis_.add_words(&columns_[b * words], column);
                consider({others_[a], others_[b]});
            }
        }
    }

    const Code& code_;
    const Progress& progress_;
    ColumnBasis basis_;
    std::vector<Index> keys_, starts_, ranked_, others_;
    std::vector<Word> solution_, columns_;
    std::vector<float> changes_;  // in the cost, when a bit of the order-0 solution changes
};

}  // namespace factorix::detail::decoding
