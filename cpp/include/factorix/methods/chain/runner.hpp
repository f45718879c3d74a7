// One thread's passes along one sequence after another.
//
// The forward-backward passes run in doubles. A state whose probability underflows may matter later, as in a
// left-to-right model that meets a surprise; so a sequence is run again in Wide numbers unless that can be ruled out:
//  - An underflow is harmless if every state was given, at every step, far more than was lost.
//  - Where states can die away, they are held at a floor instead. Each step's sum is convex in the floor; so if a floor
//    2^100 times higher changes no sum by a bit, the floor itself has changed none by more than 2^-100 of a bit.
//    Emissions that were raised to a floor of their own are vouched for by the same trial.
#pragma once
#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include <factorix/methods/chain/tables.hpp>
#include <factorix/support/random.hpp>
#include <factorix/support/range_guard.hpp>

namespace factorix::detail::chain {

using Symbols = Span<const std::int32_t>;

/// Paths to draw from the posterior, as [step][draw].
struct Draws {
    std::int32_t* paths;
    std::size_t count;
    Random random;
};

/// What to compute beside the likelihood.
struct Wanted {
    double* rows = nullptr;  ///< [step][state]
    bool smooth = false;     ///< Whether the rows are given all the symbols, or only those so far.
    bool pairs = false;      ///< The expected number of each transition, in `Runner::pairs`. It needs `smooth`.
    Draws* draws = nullptr;  ///< It needs rows that are not `smooth`.
};

class Runner {
public:
    /// Going backwards, from the last symbol, a runner serves only `forward` without rows, `best_scores` and `trace`.
    enum class Direction : std::int8_t { forwards = 1, backwards = -1 };

    Runner(const Tables& tables, const Progress& progress, Direction direction = Direction::forwards)
        : tables_(tables),
          progress_(progress),
          direction_(direction),
          vectors_(2 * tables.width + 2 * max_lanes<double>, 0.0) {}

    /// [from][to], padded to the tables' width.
    const Buffer<double>& pairs() const { return pairs_; }

    /// Reads these in place of the tables' own.
    void read_from(const double* initial, const double* emission) {
        initial_ = initial;
        emission_ = emission;
    }

    /// Returns the log-likelihood of a sequence that is not empty, unless it takes Wide numbers. If that is minus
    /// infinity, the rest is undefined. `raised` is whether any emission was raised to `emission_floor`.
    std::optional<double> sum_in_doubles(Symbols symbols, const Wanted& wanted, bool raised = false) {
        constexpr double trial = 0x1p100;
        const std::optional<ChainPass> done = forward(symbols, wanted, tables_.mixing() && !raised ? 0 : state_floor);
        if (!done) return std::nullopt;
        ChainPass pass = *done;
        if (pass.lifted || raised) {
            const std::optional<ChainPass> higher =
                forward(symbols, {}, state_floor * trial, raised ? emission_floor * trial : 0);
            if (!higher || higher->digest != pass.digest) return std::nullopt;
        }
        if (pass.sum == 0) return -infinity;
        const double log_likelihood = pass.log_sum();
        if (wanted.draws != nullptr) draw_paths(wanted.rows, symbols.size(), *wanted.draws);
        if (!wanted.smooth) return log_likelihood;

        pass.matrix = tables_.backward.data();
        std::fill_n(pass.carried, pass.width, 1 / pass.sum);
        if (wanted.pairs) pairs_.assign(pass.states * pass.width, 0.0);
        pass.pairs = wanted.pairs ? pairs_.data() : nullptr;
        for (std::size_t part = (symbols.size() - 1) / stretch_ + 1; part-- > 0;) {
            // What underflows on the way back is a negligible share of the posterior.
            if (run(tables_.kernels->backward, pass, part * stretch_, symbols.size()).overflow) return std::nullopt;
        }
        for (std::size_t at = 0; wanted.pairs && at < pairs_.size(); ++at) pairs_[at] *= tables_.forward[at];
        return log_likelihood;
    }

    /// The same for any numbers. `in_logs` is whether the table of emissions holds logarithms.
    double sum_in_wide(Symbols symbols, const Wanted& wanted, bool in_logs) {
        if (transitions_.empty()) transitions_ = possible_transitions(tables_);
        const ChainPass pass = start(symbols);
        const std::size_t k = pass.states;
        const bool keeps_all = wanted.smooth || wanted.draws != nullptr;
        grow(wide_, (keeps_all ? symbols.size() : 1) * k);
        std::vector<Wide> carried(pass.carried, pass.carried + k);
        Wide* message = wide_.data();
        const auto total = [&] { return std::accumulate(message, message + k, Wide{}); };
        for (std::size_t t = 0; t < symbols.size(); ++t) {
            if (t % stretch_ == 0) progress_.check();
            if (keeps_all) message = &wide_[t * k];
            for (std::size_t i = 0; i < k; ++i)
                message[i] = std::exchange(carried[i], {}) * widened(pass.emitted(t)[i], in_logs);
            for (const Transition& way : transitions_) carried[way.to] += message[way.from] * way.chance;
            if (wanted.rows == nullptr || keeps_all) continue;
            const Wide sum = total();
            if (sum.is_zero()) break;
            for (std::size_t i = 0; i < k; ++i) wanted.rows[t * k + i] = static_cast<double>(message[i] / sum);
        }
        const Wide likelihood = total();
        if (likelihood.is_zero()) return -infinity;
        if (wanted.smooth) smooth_in_wide(pass, symbols.size(), likelihood, wanted, in_logs);
        if (wanted.draws != nullptr) draw_paths(wide_.data(), symbols.size(), *wanted.draws);
        return likelihood.log();
    }

    /// Writes the likeliest path and returns its log probability. The tables must be logarithms.
    double maximise(Symbols symbols, std::int32_t* path) {
        const ChainPass pass = best_scores(symbols);
        const double* best = std::max_element(pass.message, pass.message + pass.states);
        trace(symbols.size(), static_cast<std::size_t>(best - pass.message), path);
        return *best;
    }

    /// Viterbi's pass. Its message holds the score of the best path into each state.
    ChainPass best_scores(Symbols symbols) {
        ChainPass pass = start(symbols);
        grow(origins_, symbols.size() * pass.width);
        pass.origins = origins_.data();
        for (std::size_t t = 0; t < symbols.size(); t += stretch_) {
            if (t > 0) progress_.check();
            tables_.kernels->viterbi(pass, t, std::min(symbols.size(), t + stretch_));
        }
        return pass;
    }

    /// Writes, in the order of the symbols, the path that `best_scores` found into `state`.
    void trace(std::size_t length, std::size_t state, std::int32_t* path) const {
        const std::size_t width = tables_.width;
        const auto stride = static_cast<std::ptrdiff_t>(direction_);
        if (direction_ == Direction::forwards) path += length - 1;
        const Origin* origins = &origins_[(length - 1) * width];
        for (; origins != origins_.data(); state = origins[state], origins -= width, path -= stride) {
            *path = static_cast<std::int32_t>(state);
        }
        *path = static_cast<std::int32_t>(state);
    }

    /// The pass that sums. Nothing if a fault of range may have mattered.
    std::optional<ChainPass> forward(Symbols symbols, const Wanted& wanted, double floor, double least_emitted = 0) {
        ChainPass pass = start(symbols);
        for (std::size_t i = 0; i < pass.states; ++i) pass.carried[i] *= high_sum;
        pass.rows = wanted.rows;
        if (wanted.smooth) {
            grow(rescalings_, symbols.size() + 1);
            rescalings_[0] = {symbols.size(), 1};  // at no step, so that the stack is never empty
            pass.rescaled = rescalings_.data();
        }
        pass.floor = floor;
        pass.least_emitted = least_emitted;
        RangeFaults faults;
        for (std::size_t t = 0; t < symbols.size() && pass.sum > 0; t += stretch_) {
            faults |= run(tables_.kernels->forward, pass, t, symbols.size());
            constexpr double far_above_loss = 0x1p-950;  // an underflow loses under 2^-1022
            const bool harmless = pass.sum > 0 && pass.least_carried > far_above_loss * pass.largest_scale;
            if (faults.overflow || (faults.underflow && !harmless)) return std::nullopt;
        }
        return pass;
    }

private:
    ChainPass start(Symbols symbols) {
        ChainPass pass{tables_.states, tables_.width, tables_.forward.data(), emission_, symbols.data()};
        pass.carried = vectors_.data();
        pass.message = pass.carried + pass.width;
        const double* first = initial_;
        if (direction_ == Direction::backwards) {
            pass.matrix = tables_.backward.data();
            pass.symbols += symbols.size() - 1;
            pass.stride = -1;
            first = pass.emission;  // that of a missing symbol, which favours no state
        }
        std::copy_n(first, pass.width, pass.carried);
        return pass;
    }

    /// Runs a kernel and returns the faults of range that it met.
    RangeFaults run(Kernel kernel, ChainPass& pass, std::size_t begin, std::size_t length) const {
        if (length > stretch_) progress_.check();
        return watch_range([&] { kernel(pass, begin, std::min(length, begin + stretch_)); });
    }

    static Wide widened(double value, bool in_logs) { return in_logs ? Wide::from_log(value) : value; }

    /// Draws each state given the one after it, from the forward messages.
    template <class Number>
    void draw_paths(const Number* messages, std::size_t length, Draws& draws) const {
        const std::size_t k = tables_.states;
        std::vector<Number> weights(k);
        std::vector<double> chances(k);
        for (std::size_t t = length, unpolled = 0; t-- > 0;) {
            for (std::int32_t *state = draws.paths + t * draws.count, *end = state + draws.count; state < end;
                 ++state) {
                if (++unpolled % stretch_ == 0) progress_.check();
                const double* into =
                    t + 1 == length ? tables_.emission.data()  // a row of ones
                                    : &tables_.backward[static_cast<std::size_t>(state[draws.count]) * tables_.width];
                Number total{};
                for (std::size_t i = 0; i < k; ++i) total += weights[i] = messages[t * k + i] * into[i];
                for (std::size_t i = 0; i < k; ++i) chances[i] = static_cast<double>(weights[i] / total);
                *state = static_cast<std::int32_t>(draws.random.choose(chances.data(), k, 1));
            }
        }
    }

    void smooth_in_wide(const ChainPass& pass, std::size_t length, Wide likelihood, const Wanted& wanted,
                        bool in_logs) {
        const std::size_t k = pass.states;
        std::vector<Wide> carried(k, Wide(1) / likelihood), message(k);
        if (wanted.pairs) pairs_.assign(k * pass.width, 0.0);
        for (std::size_t t = length; t-- > 0;) {
            if (t % stretch_ == 0) progress_.check();
            for (std::size_t i = 0; i < k; ++i) {
                wanted.rows[t * k + i] = std::min(1.0, static_cast<double>(wide_[t * k + i] * carried[i]));
                message[i] = std::exchange(carried[i], {}) * widened(pass.emitted(t)[i], in_logs);
            }
            if (t == 0) break;
            for (const Transition& way : transitions_) {
                const Wide onward = way.chance * message[way.to];
                carried[way.from] += onward;
                if (!wanted.pairs) continue;
                pairs_[way.from * pass.width + way.to] += static_cast<double>(wide_[(t - 1) * k + way.from] * onward);
            }
        }
    }

    const Tables& tables_;
    const Progress& progress_;
    Direction direction_;
    const double *initial_ = tables_.initial.data(), *emission_ = tables_.emission.data();
    std::size_t stretch_ = tables_.stretch();
    Buffer<double> vectors_;  // with slack, so that two threads' vectors share no cache line
    Buffer<double> pairs_;
    Buffer<Rescaling> rescalings_;
    Buffer<Origin> origins_;
    std::vector<Transition> transitions_;
    std::vector<Wide> wide_;
};

}  // namespace factorix::detail::chain
