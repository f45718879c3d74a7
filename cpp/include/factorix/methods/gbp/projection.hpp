// How the entries of a table fall onto those of a table over some of its variables, in the same order.
// An entry is at  kept[k] + summed[r] + l,  with l within a contiguous run, so the two lists stay short. Most regions
// are tiny and a sweep visits millions, which is why this does not go through Contraction.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include <factorix/model/var.hpp>
#include <factorix/support/lanes.hpp>

namespace factorix::detail {

class Projection {
public:
    /// Each axis is twice its number of states, plus 1 if it is kept.
    explicit Projection(Span<const Index> axes) {
        std::size_t a = 0;
        for (; a < axes.size() && axes[a] % 2 == axes[0] % 2; ++a) run_ *= axes[a] / 2;
        run_is_kept_ = !axes.empty() && axes[0] % 2 == 1;
        // A run shorter than a vector, or a table of two vectors, is quicker through the lists alone.
        if (run_ < max_lanes<double> || (a + 1 == axes.size() && run_ * (axes[a] / 2) <= 2 * max_lanes<double>)) {
            a = 0;
            run_ = 1;
        }
        for (std::size_t stride = run_; a < axes.size(); stride *= axes[a++] / 2) {
            std::vector<std::size_t>& offsets = axes[a] % 2 == 1 ? kept_ : summed_;
            const std::size_t before = offsets.size();
            for (std::size_t k = before; k < before * (axes[a] / 2); ++k)
                offsets.push_back(offsets[k - before] + stride);
        }
        if (run_ == 1) shape_ = shape(kept_.size(), summed_.size());
    }

    std::size_t offsets() const { return kept_.size() + summed_.size(); }

    /// part[k * step] becomes the sum of the entries of `table` that fall on k.
    FACTORIX_INLINE void sum(const double* table, double* part, std::size_t step) const {
        apply<Sum>(table, part, step);
    }
    /// Each entry of `table` is multiplied by the part[k * step] that it falls on.
    FACTORIX_INLINE void multiply(double* table, const double* part, std::size_t step) const {
        apply<Spread<true>>(table, part, step);
    }
    void add(double* table, const double* part, std::size_t step) const { apply<Spread<false>>(table, part, step); }

    /// As `sum`, where both tables hold logarithms.
    void log_sum(const double* table, Span<double> part) const {
        const std::size_t summed_run = run_is_kept_ ? 1 : run_, kept_run = run_ / summed_run;
        for (std::size_t k = 0; k < part.size(); ++k) {
            const double* first = table + kept_[k / kept_run] + k % kept_run;
            double most = first[0], total = 0;
            for (const std::size_t r : summed_)
                most = std::max(most, *std::max_element(first + r, first + r + summed_run));
            for (const std::size_t r : summed_) {
                for (std::size_t l = r; l < r + summed_run; ++l)
                    total += first[l] - most > negligible_log ? std::exp(first[l] - most) : 0;
            }
            part[k] = most + std::log(total);
        }
    }

private:
    static constexpr double negligible_log = -60;  // lost in a sum of 2^25 terms beside 1

    static constexpr std::uint64_t shape(std::uint64_t kept, std::uint64_t summed) { return kept << 32 | summed; }

    struct Sum {
        FACTORIX_INLINE static void scattered(const double* table, double* part, const std::size_t* at,
                                              std::size_t count) {
            double even = table[0], odd = 0;
            std::size_t r = 1;
            for (; r + 1 < count; r += 2) {
                odd += table[at[r]];
                even += table[at[r + 1]];
            }
            *part = r < count ? even + (odd + table[at[r]]) : even + odd;
        }
        FACTORIX_INLINE static void summed_run(const double* table, double* part, std::size_t run, bool first) {
            double parts[4] = {first ? 0 : *part, 0, 0, 0};
            std::size_t l = 0;
            for (; l + 4 <= run; l += 4) {
                for (std::size_t j = 0; j < 4; ++j) parts[j] += table[l + j];
            }
            for (; l < run; ++l) parts[0] += table[l];
            *part = (parts[0] + parts[1]) + (parts[2] + parts[3]);
        }
        FACTORIX_INLINE static void kept_run(const double* __restrict table, double* __restrict part, std::size_t step,
                                             std::size_t run, bool first) {
            for (std::size_t l = 0; l < run; ++l) part[l * step] = (first ? 0 : part[l * step]) + table[l];
        }
    };

    template <bool multiplying>
    struct Spread {
        FACTORIX_INLINE static void put(double& entry, double value) {
            entry = multiplying ? entry * value : entry + value;
        }
        FACTORIX_INLINE static void scattered(double* table, const double* part, const std::size_t* at,
                                              std::size_t count) {
            const double value = *part;
            for (std::size_t r = 0; r < count; ++r) put(table[at[r]], value);
        }
        FACTORIX_INLINE static void summed_run(double* table, const double* part, std::size_t run, bool /*first*/) {
            const double value = *part;
            for (std::size_t l = 0; l < run; ++l) put(table[l], value);
        }
        FACTORIX_INLINE static void kept_run(double* __restrict table, const double* __restrict part, std::size_t step,
                                             std::size_t run, bool /*first*/) {
            for (std::size_t l = 0; l < run; ++l) put(table[l], part[l * step]);
        }
    };

    template <class Op, class Table, class Part>
    FACTORIX_INLINE void scattered(Table* table, Part* part, std::size_t step, std::size_t kept,
                                   std::size_t summed) const {
        for (std::size_t k = 0; k < kept; ++k) Op::scattered(table + kept_[k], part + k * step, summed_.data(), summed);
    }

    template <class Op, class Table, class Part>
    FACTORIX_INLINE void apply(Table* table, Part* part, std::size_t step) const {
        switch (shape_) {  // the links of binary pairs and squares, whose constant counts let the compiler unroll
            case shape(2, 2):
                return scattered<Op>(table, part, step, 2, 2);
            case shape(2, 8):
                return scattered<Op>(table, part, step, 2, 8);
            case shape(4, 4):
                return scattered<Op>(table, part, step, 4, 4);
            default:
                if (run_ == 1) return scattered<Op>(table, part, step, kept_.size(), summed_.size());
        }
        for (std::size_t k = 0; k < kept_.size(); ++k) {
            for (const std::size_t r : summed_) {
                if (run_is_kept_) {
                    Op::kept_run(table + kept_[k] + r, part + k * run_ * step, step, run_, r == 0);
                } else {
                    Op::summed_run(table + kept_[k] + r, part + k * step, run_, r == 0);
                }
            }
        }
    }

    std::vector<std::size_t> kept_{0}, summed_{0};
    std::uint64_t run_ = 1, shape_ = 0;
    bool run_is_kept_ = false;
};

/// The axes of a `Projection` from the sorted variables `from` onto their subset `onto`.
template <class Graph>
void projection_axes(const Graph& model, Span<const Index> from, Span<const Index> onto, std::vector<Index>& axes) {
    axes.clear();
    std::size_t next = 0;
    for (const Index i : from) {
        const bool kept = next < onto.size() && onto[next] == i;
        next += kept ? 1 : 0;
        if (model.states(i) > 1) axes.push_back(2 * model.states(i) + (kept ? 1 : 0));
    }
}

}  // namespace factorix::detail
