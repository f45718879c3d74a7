// The rows in two further forms that are quick to count. Each row is a vector of indicators, a byte for each state of
// each variable, so adding rows up counts all the variables at once. Each level of a variable has the set of its rows,
// a bit for each. The levels of a variable are its states and then, if it has any, its gaps.
#pragma once
#include <algorithm>
#include <cstdint>
#include <vector>

#include <factorix/model/cases.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail::learn {

using RowSet = std::vector<std::uint64_t>;

class RowIndex {
public:
    /// The number of states of all variables, padded for the kernels.
    static std::size_t width_of(const Topology& variables) { return (variables.total_states() + 63) / 64 * 64; }

    /// `cells` holds column after column; a gap is any number beyond the states.
    RowIndex(const Topology& variables, const std::uint16_t* cells, std::size_t rows, const std::vector<bool>& has_gaps,
             std::size_t threads)
        : width_(width_of(variables)), words_((rows + 63) / 64), first_level_{0}, indicators_(rows * width_) {
        for (Index i = 0; i < variables.num_vars(); ++i)
            first_level_.push_back(first_level_.back() + variables.states(i) + (has_gaps[i] ? 1 : 0));
        sets_.assign(first_level_.back() * words_, 0);
        constexpr std::size_t words_per_task = 32;  // so that threads seldom write to one cache line
        parallel_ranges(words_, words_per_task, threads,
                        [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
                            for (std::size_t word = begin; word < end; ++word) index_word(variables, cells, rows, word);
                        });
        for (Index i = 0; i < variables.num_vars(); ++i) commonest_.push_back(find_commonest(i));
    }

    std::size_t width() const { return width_; }
    std::size_t words() const { return words_; }
    const std::uint8_t* indicators() const { return indicators_.data(); }
    State levels(Index i) const { return static_cast<State>(first_level_[i + 1] - first_level_[i]); }
    State commonest(Index i) const { return commonest_[i]; }
    const std::uint64_t* rows_at(Index i, State level) const { return &sets_[(first_level_[i] + level) * words_]; }

private:
    /// Enters 64 rows, which stay in the cache meanwhile.
    void index_word(const Topology& variables, const std::uint16_t* cells, std::size_t rows, std::size_t word) {
        const std::size_t count = std::min<std::size_t>(64, rows - 64 * word), width = width_, words = words_;
        std::uint8_t* first_row = &indicators_[64 * word * width];
        std::fill_n(first_row, count * width, 0);
        for (Index i = 0; i < variables.num_vars(); ++i) {
            const State states = variables.states(i);
            const std::uint16_t* column = cells + i * rows + 64 * word;
            std::uint8_t* bytes = first_row + variables.state_offset(i);
            std::uint64_t *sets = &sets_[first_level_[i] * words + word], bit = 1;
#pragma GCC unroll 4
            for (std::size_t r = 0; r < count; ++r, bytes += width, bit <<= 1) {
                const State cell = column[r];
                if (cell < states) {
                    bytes[cell] = 1;
                    sets[cell * words] |= bit;
                } else {
                    sets[states * words] |= bit;
                }
            }
        }
    }

    State find_commonest(Index i) const {
        std::vector<std::size_t> sizes(levels(i), 0);
        for (State level = 0; level < sizes.size(); ++level) {
            for (std::size_t word = 0; word < words_; ++word)
                sizes[level] += static_cast<std::size_t>(__builtin_popcountll(rows_at(i, level)[word]));
        }
        return static_cast<State>(std::max_element(sizes.begin(), sizes.end()) - sizes.begin());
    }

    std::size_t width_, words_;
    std::vector<std::size_t> first_level_;
    Buffer<std::uint8_t> indicators_;
    RowSet sets_;
    std::vector<State> commonest_;
};

}  // namespace factorix::detail::learn
