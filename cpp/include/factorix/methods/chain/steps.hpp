// What the kernels for hidden Markov models work on, and the choice of kernel. The lanes hold states, so one long
// sequence gains as much as many short ones.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <factorix/methods/chain/step_matrix.hpp>
#include <factorix/support/lanes.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail::chain {

/// Forward messages are scaled up to `high_sum` whenever their sum falls below `low_sum`. That is seldom, which keeps
/// the sum and the division off the path from one step to the next, and it leaves room below for tiny entries.
inline constexpr double low_sum = 0x1p100, high_sum = 0x1p400;
/// A backward message this small carries under 2^-400 of the posterior. It is dropped before it turns subnormal and
/// slow.
inline constexpr double negligible = 0x1p-800;

/// Posteriors sum to 1 by construction, but for rounding. It is corrected this often, so that it cannot build up.
inline constexpr std::size_t steps_a_correction = 32;

/// Few bytes, since on a long sequence touching fresh memory costs as much as the arithmetic.
using Origin = std::uint16_t;

/// The forward message of `step` was multiplied by `scale`.
struct Rescaling {
    std::size_t step;
    double scale;
};

/// A pass along one sequence, which a kernel takes a stretch at a time. Tables and vectors are padded to `width`.
struct ChainPass {
    std::size_t states = 0, width = 0;
    const double* matrix = nullptr;    ///< [from][to] for the direction of the pass.
    const double* emission = nullptr;  ///< [symbol + 1][state]; the first row is for a missing symbol.
    const std::int32_t* symbols = nullptr;
    std::ptrdiff_t stride = 1;  ///< From one step's symbol to the next's.
    double* carried = nullptr;  ///< The message into this step's state, before its symbol.
    double* message = nullptr;  ///< The same with the symbol.

    double* rows = nullptr;  ///< [step][state], not padded; null if only the likelihood is wanted.
    /// The last of a stack, which the forward pass builds and the backward pass undoes; null to normalise `rows`.
    Rescaling* rescaled = nullptr;
    double* pairs = nullptr;    ///< If set, gains P(from, to | symbols) / transition[from][to] at each step.
    Origin* origins = nullptr;  ///< For Viterbi, [step][state]: the best state to come from.

    double sum = 1;  ///< Of the last message; 0 once the sequence is impossible.
    double log_scale = 0, largest_scale = 1, least_carried = infinity;

    double floor = 0;          ///< If set, what is carried forward is either zero or raised to at least this.
    double least_emitted = 0;  ///< With a floor: the same for emissions.
    bool lifted = false;       ///< Whether anything has been.
    std::uint64_t digest = 0;  ///< With a floor: of the sums at all steps.

    double log_sum() const { return std::log(sum / high_sum) - log_scale; }

    void remember(double step_sum) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, &step_sum, sizeof bits);
        digest = digest * 0x9e3779b97f4a7c15 + bits;  // Knuth's multiplier, 2^64 over the golden ratio
    }

    const double* emitted(std::size_t step) const {
        return emission + static_cast<std::size_t>(symbols[static_cast<std::ptrdiff_t>(step) * stride] + 1) * width;
    }
};

/// Observations, and the parameters of their distribution in each state, as rows that are padded to `width`.
struct Density {
    StepMatrix observed;
    std::size_t states = 0, width = 0;
    const double *constants = nullptr, *means = nullptr, *weights = nullptr;
    const double* offsets = nullptr;  ///< One for each step, if set.
    bool full = false;                ///< Whether Gaussian weights are a triangle, and not a diagonal.
};

/// What becomes of an emission that is too unlikely to compute with.
enum class LowEmissions : std::uint8_t { dropped, raised, kept_in_logs };

/// What they are raised to: under 1e-100, yet its product with `state_floor` and a transition of 2^-70 is in range.
inline constexpr double emission_floor = 0x1p-350;

/// Rows of log-likelihoods lose their largest entry, and then become plain numbers unless they are kept in logarithms.
struct RowScaling {
    LowEmissions low = LowEmissions::dropped;
    double log_scale = 0;  ///< The sum of those largest entries.
    bool changed = false;  ///< Whether an entry was dropped or raised.
};

using LogKernel = void (*)(const Density&, std::size_t first, std::size_t count, double* rows);
using StatisticsKernel = void (*)(const Density&, std::size_t first, std::size_t count, const double* posteriors,
                                  double weight, double* sums);
using Kernel = void (*)(ChainPass&, std::size_t begin, std::size_t end);
struct ChainKernels {
    std::size_t lanes;
    Kernel forward, backward, viterbi;
    void (*add)(double weight, const double* from, std::size_t count, double* to);
    void (*scale_rows)(double* rows, std::size_t count, std::size_t width, RowScaling&);
    bool (*copy_logs)(const Density&, std::size_t first, std::size_t count, double* rows);
    LogKernel gaussian_logs, linear_logs;
    StatisticsKernel gaussian_statistics, linear_statistics;

    std::size_t padded(std::size_t states) const { return (states + lanes - 1) / lanes * lanes; }
};

}  // namespace factorix::detail::chain

#define FACTORIX_KERNELS "factorix/methods/chain/steps.inl"
#include <factorix/support/each_isa.inl>
#define FACTORIX_KERNELS "factorix/methods/chain/densities.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail::chain {

/// The widest vectors that so many states more than half fill.
inline const ChainKernels& kernels_for(std::size_t states) {
    if (states <= 2) return baseline::chain_kernels::kernels;
#ifndef FACTORIX_BASELINE_ONLY
    if (states <= 4 && active_isa() >= Isa::avx2) return avx2::chain_kernels::kernels;
#endif
    return FACTORIX_DISPATCH(chain_kernels::kernels);
}

}  // namespace factorix::detail::chain
