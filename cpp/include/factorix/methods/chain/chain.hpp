// Hidden Markov models: message passing on a chain whose tables are all shared, over sequences of any lengths and with
// no graph to unroll. With transition A, and the likelihood B(j, y_t) of step t's observation in state j,
//   forward   a_t(j) = B(j, y_t) sum_i a_{t-1}(i) A(i, j)        filtering:  P(x_t | y_1..t) ~ a_t
//   backward  b_t(i) = sum_j A(i, j) B(j, y_{t+1}) b_{t+1}(j)    smoothing:  P(x_t | y) ~ a_t b_t
// and Viterbi's recursion is the forward one with a maximum for the sum.
// L. Rabiner, "A tutorial on hidden Markov models", Proc. IEEE 77(2), 1989.
#pragma once
#include <cstdint>
#include <memory>

#include <factorix/methods/chain/step_matrix.hpp>
#include <factorix/support/linkage.hpp>
#include <factorix/support/memory.hpp>
#include <factorix/support/progress.hpp>
#include <factorix/support/span.hpp>

namespace factorix {

namespace detail::chain {
class Observations;
struct PreparedChain;
}  // namespace detail::chain

/// The log-likelihood of each step's observation in each state, for observations that are not symbols. It borrows the
/// observations and copies the parameters, which are laid out with the state fastest.
class Emissions {
public:
    /// `logs` is dense, with a column for each state.
    FACTORIX_API static Emissions given(const StepMatrix& logs);

    /// `points` is dense and `means` is [dimension][state]. `whitening` is the inverse of each covariance's Cholesky
    /// factor: its diagonal, or its lower triangle row after row. With d = point - mean, the statistics are 1, d, and
    /// the entries of d d' that `whitening` has.
    FACTORIX_API static Emissions gaussian(const StepMatrix& points, Span<const double> means,
                                           Span<const double> whitening);

    /// features * weights + the state's bias + the step's offset, where `weights` is [feature][state] and `offsets` may
    /// be empty. A feature of 0 adds nothing, whatever its weight. The statistics are 1 and the features.
    FACTORIX_API static Emissions linear(const StepMatrix& features, Span<const double> weights,
                                         Span<const double> biases, Span<const double> offsets = {});

    const detail::chain::Observations& observations() const { return *observations_; }

private:
    explicit Emissions(std::shared_ptr<const detail::chain::Observations> made) : observations_(std::move(made)) {}

    std::shared_ptr<const detail::chain::Observations> observations_;
};

/// Sequences end to end. It borrows its arrays.
struct Sequences {
    Span<const std::int32_t> symbols{};    ///< -1 is missing.
    Span<const std::int64_t> offsets{};    ///< Where each sequence starts, and then the total length.
    const Emissions* emissions = nullptr;  ///< If set, it stands for the symbols and the chain's table of them.

    std::size_t size() const { return offsets.size() - 1; }
    std::size_t start(std::size_t n) const { return static_cast<std::size_t>(offsets[n]); }
    std::size_t length(std::size_t n) const { return start(n + 1) - start(n); }
    std::size_t steps() const { return start(size()); }
    Span<const std::int32_t> operator[](std::size_t n) const { return {symbols.data() + start(n), length(n)}; }
};

/// A log probability for each sequence, and values for each step. An impossible sequence has minus infinity, and zeros.
template <class T>
struct ChainAnswer {
    Buffer<double> log_probability;
    Buffer<T> steps;
};

/// Expected counts, laid out like the tables, over the sequences that are possible. With `Emissions`, `emission` has
/// their expected statistics, as [statistic][state].
struct ChainCounts {
    Buffer<double> log_likelihood, initial, transition, emission;
};

class Chain {
public:
    /// `transition` is [from][to] and `emission` is [state][symbol], or empty for sequences that bring `Emissions`.
    /// Their rows must sum to at most 1.
    FACTORIX_API Chain(Span<const double> initial, Span<const double> transition, Span<const double> emission = {});

    FACTORIX_API std::size_t states() const;

    FACTORIX_API Buffer<double> log_likelihood(const Sequences& data, std::size_t threads = 0,
                                               const Progress& progress = {}) const;

    /// P(state | the observations so far) or, if `smooth`, P(state | all the observations), as [step][state].
    FACTORIX_API ChainAnswer<double> posteriors(const Sequences& data, bool smooth, std::size_t threads = 0,
                                                const Progress& progress = {}) const;

    /// The likeliest path of states, and its probability jointly with the observations.
    FACTORIX_API ChainAnswer<std::int32_t> viterbi(const Sequences& data, std::size_t threads = 0,
                                                   const Progress& progress = {}) const;

    /// `draws` independent paths from each sequence's posterior, as [step][draw], and the log-likelihoods.
    FACTORIX_API ChainAnswer<std::int32_t> sample_paths(const Sequences& data, std::size_t draws, std::uint64_t seed,
                                                        std::size_t threads = 0, const Progress& progress = {}) const;

    /// The E-step. `weights`, unless null, has how many times each sequence counts.
    FACTORIX_API ChainCounts expected_counts(const Sequences& data, const double* weights = nullptr,
                                             std::size_t threads = 0, const Progress& progress = {}) const;

private:
    std::shared_ptr<detail::chain::PreparedChain> prepared_;
};

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/methods/chain/chain.ipp>
#endif
