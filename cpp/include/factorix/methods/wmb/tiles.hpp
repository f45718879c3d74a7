// The table of a mini-bucket is never stored. It is put together from its inputs, in logarithms, one row at a time: a
// row has the eliminated variable and the slow axes of the separator fixed, and runs over the fast ones.
#pragma once
#include <cstddef>
#include <cstdint>
#include <vector>

#include <factorix/model/layout.hpp>
#include <factorix/scores/score_model.hpp>
#include <factorix/support/lanes.hpp>

namespace factorix::detail {

/// How the entries of a row lie in a table.
struct RowInput {
    enum class Pattern : std::uint8_t { constant, contiguous, scattered };

    const double* table;
    Pattern pattern;
    const std::uint32_t* places;
};

/// Particles are drawn this many at a time.
inline constexpr std::size_t sample_batch = 64;

}  // namespace factorix::detail

#define FACTORIX_KERNELS "factorix/methods/wmb/tiles.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail {

class BucketTable {
public:
    /// Starts on the table over `separator` and `var`, with no inputs yet.
    void reset(const ScoreModel& model, Index var, Span<const Index> separator) {
        model_ = &model;
        var_ = var;
        separator_ = separator;
        length_ = count_ = 1;
        constexpr std::size_t shortest_row = 16, longest_row = 512;  // to fill the lanes, and to stay in the cache
        for (fast_axes_ = 0; fast_axes_ < separator.size(); ++fast_axes_) {
            const State k = model.states(separator[fast_axes_]);
            if (length_ >= shortest_row && length_ * k > longest_row) break;
            length_ *= k;
        }
        for (std::size_t a = fast_axes_; a < separator.size(); ++a) count_ *= model.states(separator[a]);
        inputs_.clear();
        strides_.clear();
        places_.clear();
    }

    /// Adds a table over `scope`, which lies within the mini-bucket.
    void add(const double* table, Span<const Index> scope) {
        const std::size_t axes = separator_.size() + 1;
        strides_.resize(strides_.size() + axes, 0);
        std::size_t* strides = &strides_[strides_.size() - axes];
        std::size_t stride = 1;
        for (const Index j : scope) {
            strides[j == var_ ? axes - 1 : std::find(separator_.begin(), separator_.end(), j) - separator_.begin()] =
                stride;
            stride *= model_->states(j);
        }
        bool constant = true, contiguous = true;
        for (std::size_t a = 0, filled = 1; a < fast_axes_; filled *= model_->states(separator_[a++])) {
            constant = constant && strides[a] == 0;
            contiguous = contiguous && strides[a] == filled;
        }
        using Pattern = RowInput::Pattern;
        inputs_.push_back({table,
                           constant     ? Pattern::constant
                           : contiguous ? Pattern::contiguous
                                        : Pattern::scattered,
                           nullptr});
        if (constant || contiguous) return;
        places_.resize(places_.size() + length_, 0);
        std::uint32_t* places = &places_[places_.size() - length_];
        for (std::size_t a = 0, filled = 1; a < fast_axes_; ++a) {
            const std::size_t end = filled * model_->states(separator_[a]);
            for (std::size_t start = filled, step = strides[a]; start < end; start += filled, step += strides[a]) {
                for (std::size_t b = 0; b < filled; ++b)
                    places[start + b] = places[b] + static_cast<std::uint32_t>(step);
            }
            filled = end;
        }
    }

    std::size_t length() const { return length_; }
    std::size_t padded_length() const { return whole_vectors(length_); }
    /// The rows for each state of the eliminated variable.
    std::size_t count() const { return count_; }

    /// Points `out` at each input's part of a row.
    void locate(std::size_t row, State s, std::vector<RowInput>& out) const {
        const std::size_t axes = separator_.size() + 1;
        out = inputs_;
        const std::uint32_t* places = places_.data();
        for (std::size_t k = 0; k < out.size(); ++k) {
            out[k].table += s * strides_[k * axes + axes - 1];
            if (out[k].pattern != RowInput::Pattern::scattered) continue;
            out[k].places = places;
            places += length_;
        }
        auto rest = static_cast<std::uint32_t>(row);
        for (std::size_t a = fast_axes_; rest > 0; ++a) {
            const State states = model_->states(separator_[a]), digit = rest % states;
            rest /= states;
            for (std::size_t k = 0; digit > 0 && k < out.size(); ++k) out[k].table += digit * strides_[k * axes + a];
        }
    }

    /// Writes `base` plus the inputs to a row, and minus infinity to its padding.
    void assemble(const std::vector<RowInput>& located, double base, double* row) const {
        FACTORIX_DISPATCH(assemble_row)(located.data(), located.size(), base, length_, row);
        std::fill(row + length_, row + padded_length(), -infinity);
    }

private:
    const ScoreModel* model_ = nullptr;
    Index var_ = 0;
    Span<const Index> separator_;
    std::size_t fast_axes_ = 0, length_ = 1, count_ = 1;
    std::vector<RowInput> inputs_;
    std::vector<std::size_t> strides_;  // for each input: along the separator, then the eliminated variable
    std::vector<std::uint32_t> places_;
};

}  // namespace factorix::detail
