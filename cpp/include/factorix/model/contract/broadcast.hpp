// Arithmetic on two tables, entry by entry, where each is repeated along the axes that it lacks. The result is written
// a run of consecutive entries at a time. An operand that does not lie along the run is first gathered into a buffer.
#pragma once
#include <array>
#include <atomic>
#include <cstdint>

#include <factorix/model/contract/pair.hpp>

namespace factorix::detail {

/// A quotient by zero is zero.
enum class Arithmetic : std::uint8_t { product, quotient, sum, difference };

/// Writes `count` entries of `out` from those of x and y, and returns whether any is NaN.
using RunKernel = bool (*)(const double* x, const double* y, double* out, std::size_t count);

}  // namespace factorix::detail

#define FACTORIX_KERNELS "factorix/model/contract/broadcast.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail {

class Broadcast {
public:
    /// `out` has all the `axes`, in this order and with no gaps.
    explicit Broadcast(const Axes& axes) {  // NOLINT(*-member-init): only the first `length_` places are used
        places_[0][0] = places_[1][0] = 0;
        for (const Axis& axis : axes) {
            // The first axis that does not fit the run lends it as many steps as do.
            const std::size_t steps = outer_.size() == 0 ? std::min(axis.extent, longest_run / length_) : 1;
            if (outer_.size() == 0) block_ *= axis.extent;
            outer_.push({(axis.extent + steps - 1) / steps, Offsets{}.plus(axis.stride, steps)});
            for (std::size_t t = 0; t < 2 && steps > 1; ++t) {
                in_place_[t] = in_place_[t] && axis.stride[t] == length_;
                for (std::size_t k = length_; k < length_ * steps; ++k)
                    places_[t][k] = places_[t][k - length_] + axis.stride[t];
            }
            length_ *= steps;
        }
    }

    /// Returns whether any entry of `out` is NaN. The range flags of any other threads are raised on the caller's.
    bool run(RunKernel kernel, const double* x, const double* y, double* out) const {
        const std::size_t runs = outer_.volume(), runs_a_task = task_terms / length_;
        if (runs < 2 * runs_a_task) return write_runs(kernel, {x, y}, out, 0, runs);
        std::atomic<bool> has_nan{false};
        parallel_for_in_range((runs + runs_a_task - 1) / runs_a_task, 0, [&](std::size_t task, std::size_t /*worker*/) {
            const std::size_t first = task * runs_a_task;
            if (write_runs(kernel, {x, y}, out, first, std::min(runs, first + runs_a_task))) has_nan = true;
        });
        return has_nan;
    }

private:
    static constexpr std::size_t longest_run = 256;  // it outweighs a call, yet its places are quick to list

    bool write_runs(RunKernel kernel, std::array<const double*, 2> tables, double* out, std::size_t begin,
                    std::size_t end) const {
        double buffers[2][longest_run];
        const double* held[] = {nullptr, nullptr};
        bool has_nan = false;
        Odometer place(outer_.begin(), outer_.size(), begin);
        for (std::size_t k = begin; k < end; ++k, place.next()) {
            const std::size_t count = std::min(length_, block_ - place.at.out % block_);
            const double* from[] = {tables[0] + place.at.x, tables[1] + place.at.y};
            for (std::size_t t = 0; t < 2; ++t) {
                if (in_place_[t]) continue;
                if (held[t] != from[t]) gather_entries(from[t], places_[t].data(), count, buffers[t]);
                if (held[t] != from[t]) held[t] = count == length_ ? from[t] : nullptr;
                from[t] = buffers[t];
            }
            has_nan = kernel(from[0], from[1], out + place.at.out, count) || has_nan;
        }
        return has_nan;
    }

    Axes outer_;
    std::array<std::array<std::size_t, longest_run>, 2> places_;  ///< Of a run's entries in x and in y.
    std::array<bool, 2> in_place_{true, true};
    std::size_t length_ = 1;
    std::size_t block_ = 1;  ///< The entries along the axes that a run touches. Their last run may be short.
};

}  // namespace factorix::detail
