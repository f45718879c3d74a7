// Counts that seldom look at a row. For a set of variables, only the rows in which none is at its commonest level are
// counted, and those counts are kept. The others follow by subtraction from the counts of its subsets, which a search
// has mostly met before. A. Moore and M. Lee, "Cached sufficient statistics for efficient machine learning with large
// datasets", JAIR 8, 1998.
#pragma once
#include <algorithm>
#include <array>
#include <cassert>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <factorix/learn/columns.hpp>
#include <factorix/learn/structure/row_index.hpp>

namespace factorix::detail::learn {

/// Any number of threads may share one.
class CountCache {
    /// The words of a set of rows that are not zero, each with its place.
    struct SparseRows {
        Buffer<std::uint64_t> words;
        Buffer<std::uint32_t> places;
        std::size_t size = 0;
    };

public:
    /// Beyond so many variables, their subsets cost more than a pass over the rows.
    static constexpr std::size_t most_vars = 8;

    /// What one thread works in.
    struct Workspace {
        std::array<SparseRows, most_vars + 2> nested;
        Buffer<std::uint32_t> rows;
        std::vector<std::size_t> places;
    };

    /// `weights` are whole numbers, or empty for ones. `left_out` lists rows that do not count.
    CountCache(std::shared_ptr<const RowIndex> index, std::size_t rows, const std::vector<double>& weights,
               Span<const std::size_t> left_out, double most_bytes)
        : index_(std::move(index)), most_bytes_(most_bytes) {
        RowSet counted(index_->words(), 0);
        for (std::size_t word = 0; word < counted.size(); ++word) {
            std::array<std::uint32_t, 64> some{};
            std::uint32_t any = 0;
            for (std::size_t r = 64 * word; r < std::min(rows, 64 * word + 64); ++r)
                any |= some[r % 64] = weights.empty() ? 1 : static_cast<std::uint32_t>(weights[r]);
            for (std::size_t digit = 0; any >> digit != 0; ++digit) {
                if (digit == digits_.size()) digits_.emplace_back(counted.size(), 0);
                std::uint64_t bits = 0;
                for (std::size_t r = 0; r < 64; ++r) bits |= std::uint64_t{some[r] >> digit & 1} << r;
                counted[word] |= digits_[digit][word] = bits;
            }
        }
        for (const std::size_t r : left_out) counted[r / 64] &= ~(std::uint64_t{1} << r % 64);
        counted_.size = counted.size();
        counted_.words.assign(counted.begin(), counted.end());
        for (std::uint32_t word = 0; word < counted.size(); ++word) counted_.places.push_back(word);
    }

    /// Fills `table` with the summed indicators of the rows at each joint level of `vars`, the first fastest.
    void count(Span<const Index> vars, Buffer<std::int32_t>& table, Workspace& work) {
        assert(vars.size() <= most_vars);
        const RowIndex& index = *index_;
        const std::size_t width = index.width();
        std::array<std::pair<Index, std::size_t>, most_vars> axes{};
        std::size_t size = width, all_commonest = 0;
        for (std::size_t k = 0; k < vars.size(); ++k) {
            axes[k] = {vars[k], size};
            all_commonest += size * index.commonest(vars[k]);
            size *= index.levels(vars[k]);
        }
        const auto last_axis = axes.begin() + static_cast<std::ptrdiff_t>(vars.size());
        std::stable_sort(axes.begin(), last_axis);
        table.resize(size);
        // At first, the place of a variable's commonest level holds the sum over all its levels.
        for (std::size_t subset = 0; subset < std::size_t{1} << vars.size(); ++subset) {
            Key key;
            key.fill(no_index);
            work.places.assign(1, all_commonest);
            for (std::size_t k = 0, used = 0; k < vars.size(); ++k) {
                if ((subset >> k & 1) == 0) continue;
                key[used++] = axes[k].first;
                spread(work.places, axes[k].first, axes[k].second);
            }
            const Block block = block_of(key, work.places.size(), work);
            for (std::size_t cell = 0; cell < work.places.size(); ++cell)
                std::copy_n(block->data() + cell * width, width, &table[work.places[cell]]);
        }
        for (auto axis = axes.begin(); axis != last_axis; ++axis) {
            const auto [i, stride] = *axis;
            for (std::size_t first = 0; first < size; first += stride * index.levels(i)) {
                for (State level = 0; level < index.levels(i); ++level) {
                    if (level == index.commonest(i)) continue;
                    FACTORIX_DISPATCH(learn::subtract)
                    (&table[first + index.commonest(i) * stride], &table[first + level * stride], stride);
                }
            }
        }
    }

private:
    /// Sorted variables, and then `no_index`.
    using Key = std::array<Index, most_vars>;
    /// The summed indicators at each joint level with no variable at its commonest, the last variable fastest.
    using Block = std::shared_ptr<const Buffer<std::int32_t>>;

    /// Replaces each place, which has variable i at its commonest level, by those of its other levels.
    void spread(std::vector<std::size_t>& places, Index i, std::size_t stride) const {
        const std::size_t before = places.size(), others = index_->levels(i) - 1, commonest = index_->commonest(i);
        places.resize(before * others);
        for (std::size_t k = before; others > 0 && k-- > 0;) {
            const std::size_t first = places[k] - commonest * stride;
            for (std::size_t j = 0; j < others; ++j)
                places[k * others + j] = first + (j < commonest ? j : j + 1) * stride;
        }
    }

    Block block_of(const Key& key, std::size_t cells, Workspace& work) {
        {
            const std::scoped_lock lock(mutex_);
            if (const auto found = blocks_.find(key); found != blocks_.end()) return found->second;
        }
        auto block = std::make_shared<Buffer<std::int32_t>>(cells * index_->width(), 0);
        if (cells > 0) fill(key, 0, counted_, block->data(), block->size(), work);
        constexpr std::size_t overhead = 160;  // of a key, its node in the map and a block's header
        const std::scoped_lock lock(mutex_);
        bytes_ += static_cast<double>(block->size() * sizeof(std::int32_t) + overhead);
        if (bytes_ > most_bytes_) {
            blocks_.clear();
            bytes_ = 0;
        }
        return blocks_[key] = std::move(block);
    }

    /// Counts `rows`, which have the variables before `depth` at given levels, into so many `sums`.
    void fill(const Key& key, std::size_t depth, const SparseRows& rows, std::int32_t* sums, std::size_t size,
              Workspace& work) const {
        SparseRows& fewer = work.nested[depth];
        if (rows.size == 0) return;
        if (depth == most_vars || key[depth] == no_index) {
            for (std::size_t digit = 0; digit < digits_.size(); ++digit) {
                intersect(rows, digits_[digit].data(), fewer);
                add_up(fewer, std::int32_t{1} << digit, sums, work.rows);
            }
            return;
        }
        const Index i = key[depth];
        const std::size_t part = size / (index_->levels(i) - 1);
        for (State level = 0; level < index_->levels(i); ++level) {
            if (level == index_->commonest(i)) continue;
            intersect(rows, index_->rows_at(i, level), fewer);
            fill(key, depth + 1, fewer, sums, part, work);
            sums += part;
        }
    }

    /// This and `add_up` have no branch on the bits, which could not be predicted.
    static void intersect(const SparseRows& rows, const std::uint64_t* set, SparseRows& both) {
        if (both.words.size() < rows.size) {
            both.words.resize(rows.size);
            both.places.resize(rows.size);
        }
        std::size_t size = 0;
        for (std::size_t k = 0, last = rows.size; k < last; ++k) {
            const std::uint32_t place = rows.places[k];
            const std::uint64_t word = rows.words[k] & set[place];
            both.words[size] = word;
            both.places[size] = place;
            size += word != 0 ? 1 : 0;
        }
        both.size = size;
    }

    /// Uses up `rows`. Each pass takes the first row of every word that has one left.
    void add_up(SparseRows& rows, std::int32_t times, std::int32_t* sums, Buffer<std::uint32_t>& listed) const {
        constexpr std::size_t tile = 64;  // words; the indicators of their rows stay in the second-level cache
        listed.resize(64 * tile);
        for (std::size_t first = 0; first < rows.size; first += tile) {
            std::uint64_t* words = &rows.words[first];
            std::uint32_t *places = &rows.places[first], *next = listed.data();
            for (std::size_t left = std::min(tile, rows.size - first); left > 0;) {
                std::size_t kept = 0;
                for (std::size_t k = 0; k < left; ++k) {
                    const std::uint64_t word = words[k], rest = word & (word - 1);
                    const std::uint32_t place = places[k];
                    *next++ = 64 * place + static_cast<std::uint32_t>(__builtin_ctzll(word));
                    words[kept] = rest;
                    places[kept] = place;
                    kept += rest != 0 ? 1 : 0;
                }
                left = kept;
            }
            const auto count = static_cast<std::size_t>(next - listed.data());
            FACTORIX_DISPATCH(learn::sum_rows)(index_->indicators(), index_->width(), listed.data(), count, times,
                                               sums);
        }
    }

    std::shared_ptr<const RowIndex> index_;
    /// The rows that count at all, and those whose weights have each binary digit.
    SparseRows counted_;
    std::vector<RowSet> digits_;
    std::mutex mutex_;
    std::map<Key, Block> blocks_;
    double bytes_ = 0, most_bytes_;
};

}  // namespace factorix::detail::learn
