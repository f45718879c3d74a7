// Parallel tempering: chains at inverse temperatures 1 = b_0 > b_1 > ... swap neighbouring temperatures with
// probability min(1, e^((b_k - b_k+1)(score_k+1 - score_k))), so that the cold chain inherits the hot ones' mobility.
// K. Hukushima and K. Nemoto, J. Phys. Soc. Japan 65, 1996. Each step is inversely proportional to the spread of the
// score there, which evens out the swaps. Samples that meet a zero are dropped, so the penalty for one biases nothing.
#pragma once
#include <array>
#include <numeric>
#include <vector>

#include <factorix/infer/scores/chains.hpp>
#include <factorix/infer/scores/estimate.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail {

/// One set of chains, one at each temperature.
class Ladder {
public:
    Ladder(const ChainProgram& program, Random random)
        : tally{std::vector<double>(program.model().unary.size(), 0.0), 0, 0, 0},
          model_(program.model()),
          chains_(program, random),
          has_zeros_(model_.has_zeros()) {
        std::iota(lane_at_.begin(), lane_at_.end(), 0);
        for (std::size_t k = 0; k < chain_count; ++k) chains_.betas[k] = std::pow(0.8F, static_cast<float>(k));
    }

    /// Sweeps with every temperature divided by `cooling`, and counts nothing.
    void cool(std::size_t sweeps, float cooling) {
        const auto betas = chains_.betas;
        for (float& beta : chains_.betas) beta *= cooling;
        for (std::size_t k = 0; k < sweeps; ++k) chains_.sweep();
        chains_.betas = betas;
    }

    void run(std::size_t sweeps, bool counting) {
        for (std::size_t k = 0; k < sweeps; ++k, ++sweeps_) {
            if (sweeps_ % 1024 == 0) chains_.rescore();
            chains_.sweep(counting && !has_zeros_ ? tally.counts.data() : nullptr, lane_at_[0]);
            if (counting) count();
            for (std::size_t level = 0; level < chain_count; ++level)
                moments_[level].add(chains_.scores[lane_at_[level]]);
            swap_temperatures();
        }
    }

    /// Spaces the temperatures by the scores seen since the last call.
    void respace() {
        std::array<double, chain_count> betas{1};
        for (double stride = 1.3; stride > 1e-3 && betas.back() <= 0; stride *= 0.9) {
            for (std::size_t k = 1; k < chain_count; ++k)
                betas[k] = betas[k - 1] - stride / (spread_at(betas[k - 1]) + 0.1);
        }
        for (std::size_t k = 0; k < chain_count; ++k) {
            float& beta = chains_.betas[lane_at_[k]];
            beta = (beta + static_cast<float>(betas[k])) / 2;
        }
        moments_ = {};
    }

    Tally tally;

private:
    struct Moments {
        double count = 0, mean = 0, squares = 0;

        void add(double value) {
            const double gap = value - mean;
            mean += gap / ++count;
            squares += gap * (value - mean);
        }
    };

    double spread_at(double beta) const {
        std::size_t level = 0;
        while (level + 1 < chain_count && chains_.betas[lane_at_[level]] > beta) ++level;
        return std::sqrt(moments_[level].squares / (moments_[level].count + 1));
    }

    void count() {
        ++tally.samples;
        if (has_zeros_) {
            const Assignment x = chains_.assignment(lane_at_[0]);
            if (model_.score(x.data()) == -infinity) return;
            for (Index i = 0; i < x.size(); ++i) ++tally.counts[model_.offset[i] + x[i]];
        }
        ++tally.weight;
    }

    /// Even and odd pairs take turns, which carries a chain along the ladder faster than random pairs would.
    void swap_temperatures() {
        for (std::size_t level = sweeps_ % 2; level + 1 < chain_count; level += 2) {
            std::size_t &cold = lane_at_[level], &hot = lane_at_[level + 1];
            const double gain =
                (chains_.betas[cold] - chains_.betas[hot]) * (chains_.scores[hot] - chains_.scores[cold]);
            if (gain < 0 && chains_.random.uniform() >= std::exp(gain)) continue;
            std::swap(chains_.betas[cold], chains_.betas[hot]);
            std::swap(cold, hot);
        }
    }

    const ScoreModel& model_;
    Chains chains_;
    bool has_zeros_;
    std::array<std::size_t, chain_count> lane_at_{};
    std::array<Moments, chain_count> moments_{};
    std::size_t sweeps_ = 0;
};

/// Independent ladders, whose disagreement measures the error.
class Tempering {
public:
    Tempering(const ScoreModel& model, std::uint64_t seed, std::size_t threads)
        : program_(model, 12),
          threads_(thread_count(threads)),
          slice_(static_cast<std::size_t>(std::ceil(5e5 / program_.work()))) {
        for (std::size_t r = 0; r < std::max<std::size_t>(4, threads_); ++r)
            ladders_.emplace_back(program_, Random(seed, r));
    }
    Tempering(const Tempering&) = delete;
    Tempering& operator=(const Tempering&) = delete;
    ~Tempering() = default;

    /// Steps in one sweep of every ladder.
    double work() const { return program_.work() * static_cast<double>(ladders_.size()); }

    /// Until the deadline: cools the chains, and then finds their temperatures.
    void warm_up(const Progress& progress) {
        const double seconds = progress.seconds_left();
        while (progress.seconds_left() > 0.7 * seconds) {
            const auto cooling = static_cast<float>(std::pow(0.05, (progress.seconds_left() / seconds - 0.7) / 0.3));
            each(progress, [&](Ladder& ladder) { ladder.cool(slice_ / 8 + 1, cooling); });
        }
        for (int rounds = 8; rounds > 0 && !progress.out_of_time(); --rounds) {
            const Progress round = progress.within(progress.seconds_left() / rounds);
            while (!round.out_of_time()) each(progress, [&](Ladder& ladder) { ladder.run(slice_, false); });
            each(progress, [](Ladder& ladder) { ladder.respace(); });
        }
    }

    /// Until the deadline.
    void sample(const Progress& progress) {
        while (!progress.out_of_time()) each(progress, [&](Ladder& ladder) { ladder.run(slice_, true); });
    }

    Estimate estimate() const {
        std::vector<Tally> tallies;
        for (const Ladder& ladder : ladders_) tallies.push_back(ladder.tally);
        return pooled(program_.model(), tallies);
    }

private:
    template <class Body>
    void each(const Progress& progress, const Body& body) {
        parallel_for(
            ladders_.size(), threads_, [&](std::size_t r, std::size_t /*worker*/) { body(ladders_[r]); }, progress);
    }

    ChainProgram program_;
    std::size_t threads_, slice_;
    std::vector<Ladder> ladders_;
};

}  // namespace factorix::detail
