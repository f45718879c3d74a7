// Gaussian elimination over GF(2), a column at a time, until a target is a sum of the columns taken. With the columns
// in order of doubt, this is ordered-statistics decoding.
// The row operations are kept as one matrix on packed bits, which differs from the identity only in the columns of the
// pivot rows. So the time goes by the rank that is reached, and not by the size of the whole system.
// M. Fossorier and S. Lin, "Soft-decision decoding of linear block codes based on ordered statistics", 1995.
#pragma once
#include <algorithm>
#include <cstdint>
#include <vector>

#include <factorix/model/var.hpp>
#include <factorix/support/span.hpp>

namespace factorix::detail {

class ColumnBasis {
public:
    using Word = std::uint64_t;
    static constexpr std::size_t word_bits = 64;

    explicit ColumnBasis(std::size_t rows) : words_(rows / word_bits + 1), pivot_of_(rows, no_index) {}

    /// The most that a basis over so many rows holds.
    static double bytes(double rows) { return rows * rows / 8; }

    /// Forgets every column. `target` has a 0 or 1 for each row.
    void reset(const std::uint8_t* target) {
        std::fill(pivot_of_.begin(), pivot_of_.end(), no_index);
        names_.clear();
        images_.assign(words_, 0);
        pivots_.assign(words_, 0);
        column_.resize(words_);
        for (std::size_t r = 0; r < pivot_of_.size(); ++r) images_[r / word_bits] |= Word{target[r]} << r % word_bits;
    }

    std::size_t words() const { return words_; }
    std::size_t rank() const { return names_.size(); }
    /// The target after the row operations.
    const Word* target() const { return images_.data(); }
    bool reaches_target() const { return first_free_row(target()) == no_index; }

    /// Writes the column that has ones in `rows`, after the row operations.
    void reduce(Span<const Index> rows, Word* out) const {
        std::fill_n(out, words_, 0);
        for (const Index r : rows) {
            if (pivot_of_[r] == no_index) {
                out[r / word_bits] ^= bit(r);
            } else {
                add_words(&images_[(pivot_of_[r] + 1) * words_], out);
            }
        }
    }

    /// Takes a column into the basis under `name`, unless it is a sum of those taken. Returns whether it did.
    bool take(Span<const Index> rows, Index name) {
        reduce(rows, column_.data());
        const Index pivot = first_free_row(column_.data());
        if (pivot == no_index) return false;
        const std::size_t word = pivot / word_bits, end = images_.size();
        images_.insert(images_.end(), column_.begin(), column_.end());
        column_[word] ^= bit(pivot);
        for (std::size_t image = 0; image < end; image += words_) {
            if ((images_[image + word] & bit(pivot)) != 0) add_words(column_.data(), &images_[image]);
        }
        pivots_[word] |= bit(pivot);
        pivot_of_[pivot] = static_cast<Index>(names_.size());
        names_.push_back(name);
        return true;
    }

    /// Calls `visit(name)` for the columns whose sum is `reduced`, which must be a sum of those taken.
    template <class Visit>
    void each_term(const Word* reduced, const Visit& visit) const {
        for (std::size_t w = 0; w < words_; ++w) {
            for (Word ones = reduced[w]; ones != 0; ones &= ones - 1) visit(names_[pivot_of_[lowest_row(w, ones)]]);
        }
    }

    void add_words(const Word* from, Word* to) const {
        for (std::size_t w = 0, count = words_; w < count; ++w) to[w] ^= from[w];
    }

private:
    static Word bit(Index row) { return Word{1} << row % word_bits; }
    static Index lowest_row(std::size_t word, Word ones) {
        return static_cast<Index>(word * word_bits) + static_cast<Index>(__builtin_ctzll(ones));
    }

    Index first_free_row(const Word* column) const {
        for (std::size_t w = 0; w < words_; ++w) {
            if (const Word ones = column[w] & ~pivots_[w]; ones != 0) return lowest_row(w, ones);
        }
        return no_index;
    }

    std::size_t words_;
    std::vector<Index> pivot_of_;  // for each row, the position among `names_` of the column whose pivot it is
    std::vector<Index> names_;
    std::vector<Word> images_;  // what the row operations make of the target, and then of each pivot row's unit vector
    std::vector<Word> pivots_, column_;
};

}  // namespace factorix::detail
