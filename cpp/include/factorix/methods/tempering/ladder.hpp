// Parallel tempering: chains at inverse temperatures 1 = b_0 > b_1 > ... swap neighbouring temperatures with
// probability min(1, e^((b_k - b_k+1)(score_k+1 - score_k))), so that the cold chain inherits the hot ones' mobility.
// K. Hukushima and K. Nemoto, J. Phys. Soc. Japan 65, 1996. Each step is inversely proportional to the spread of the
// score there, which evens out the swaps. Samples that meet a zero are dropped, so the penalty for one biases nothing.
// Ladders come in pairs that exchange whole clusters, which is what lets a cold spin glass mix.
// J. Houdayer, Eur. Phys. J. B 22, 2001.
#pragma once
#include <array>
#include <numeric>
#include <utility>
#include <vector>

#include <factorix/scores/chains.hpp>
#include <factorix/scores/estimate.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail {

/// One set of chains, one at each temperature.
class Ladder {
public:
    Ladder(const ScoreModel& model, const ChainProgram& program, Random random)
        : tally{std::vector<double>(model.unary.size(), 0.0), 0, 0, 0},
          model_(model),
          soft_(program.model()),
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

    /// At each temperature, swaps the states of this ladder's chain and the `other`'s on a random half of the connected
    /// clusters of variables where they differ. That leaves the sum of their scores as it was, so it is always
    /// accepted.
    void exchange_clusters(Ladder& other) {
        std::vector<Index> cluster;
        std::vector<Index> visitor(model_.num_factors());
        for (std::size_t level = 0; level < chain_count; ++level) {
            const std::size_t ours = lane_at_[level], theirs = other.lane_at_[level];
            const Assignment x = chains_.assignment(ours), y = other.chains_.assignment(theirs);
            Assignment pending = y;  // differs from x where a cluster has yet to be found
            for (Index seed = 0; seed < x.size(); ++seed) {
                if (pending[seed] == x[seed]) continue;
                const bool swapped = chains_.random.bits() % 2 == 0;
                double gain = 0;
                pending[seed] = x[seed];
                for (cluster.assign(1, seed); !cluster.empty();) {
                    const Index i = cluster.back();
                    cluster.pop_back();
                    for (const Index f : soft_.factors_of[i]) {
                        if (std::exchange(visitor[f], level + 1) == level + 1) continue;
                        if (swapped) gain += soft_.value(f, y.data()) - soft_.value(f, x.data());
                        for (const Index j : soft_.scope(f)) {
                            if (std::exchange(pending[j], x[j]) != x[j]) cluster.push_back(j);
                        }
                    }
                    if (!swapped) continue;
                    gain += soft_.unary_of(i)[y[i]] - soft_.unary_of(i)[x[i]];
                    chains_.set(i, ours, y[i]);
                    other.chains_.set(i, theirs, x[i]);
                }
                chains_.scores[ours] += gain;
                other.chains_.scores[theirs] -= gain;
            }
        }
    }

    /// Spaces the temperatures of this ladder and its `partner` by the scores seen since the last call.
    void respace(Ladder& partner) {
        std::array<double, chain_count> betas{1};
        for (double stride = 1.3; stride > 1e-3 && betas.back() <= 0; stride *= 0.9) {
            for (std::size_t k = 1; k < chain_count; ++k)
                betas[k] = betas[k - 1] - stride / (spread_at(betas[k - 1]) + 0.1);
        }
        for (std::size_t k = 0; k < chain_count; ++k) {
            float& beta = chains_.betas[lane_at_[k]];
            partner.chains_.betas[partner.lane_at_[k]] = beta = (beta + static_cast<float>(betas[k])) / 2;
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

    const ScoreModel &model_, &soft_;
    Chains chains_;
    bool has_zeros_;
    std::array<std::size_t, chain_count> lane_at_{};
    std::array<Moments, chain_count> moments_{};
    std::size_t sweeps_ = 0;
};

/// Independent pairs of ladders, whose disagreement measures the error.
class Tempering {
public:
    /// More `pairs` measure the error better, and fewer mix sooner.
    Tempering(const ScoreModel& model, std::size_t pairs, std::uint64_t seed, std::size_t threads)
        : model_(model),
          program_(model, 12),
          threads_(thread_count(threads)),
          rounds_(static_cast<std::size_t>(std::ceil(2e4 / program_.work()))) {
        for (std::size_t r = 0; r < 2 * std::max<std::size_t>(pairs, threads_); ++r)
            ladders_.emplace_back(model, program_, Random(seed, r));
    }
    Tempering(const Tempering&) = delete;
    Tempering& operator=(const Tempering&) = delete;
    ~Tempering() = default;

    /// Until the deadline: cools the chains, and then finds their temperatures.
    void warm_up(const Progress& progress) {
        const double seconds = progress.seconds_left();
        while (progress.seconds_left() > 0.7 * seconds && seconds > 0) {
            const auto cooling = static_cast<float>(std::pow(0.1, (progress.seconds_left() / seconds - 0.7) / 0.3));
            each_pair(progress, [&](Ladder& a, Ladder& b) { a.cool(rounds_, cooling), b.cool(rounds_, cooling); });
        }
        for (int rounds = 8; rounds > 0 && !progress.out_of_time(); --rounds) {
            run(false, progress.within(progress.seconds_left() / rounds));
            each_pair(progress, [](Ladder& a, Ladder& b) { a.respace(b); });
        }
    }

    /// Until the deadline.
    void sample(const Progress& progress) { run(true, progress); }

    /// Forgets the samples so far.
    void discard() {
        for (Ladder& ladder : ladders_) ladder.tally = {std::vector<double>(model_.unary.size(), 0.0), 0, 0, 0};
    }

    Estimate estimate() const {
        std::vector<Tally> tallies;
        for (std::size_t r = 0; r < ladders_.size(); r += 2) {
            Tally& pair = tallies.emplace_back(ladders_[r].tally);
            const Tally& partner = ladders_[r + 1].tally;
            for (std::size_t at = 0; at < pair.counts.size(); ++at) pair.counts[at] += partner.counts[at];
            pair.weight += partner.weight;
            pair.samples += partner.samples;
        }
        return pooled(model_, tallies);
    }

private:
    void run(bool counting, const Progress& progress) {
        constexpr std::size_t sweeps = 8;  // between exchanges
        const auto advance = [&](Ladder& a, Ladder& b) {
            for (std::size_t k = 0; k < rounds_ * sweeps && !progress.out_of_time(); ++k) {
                a.run(1, counting);
                b.run(1, counting);
                if (k % sweeps + 1 == sweeps) a.exchange_clusters(b);
            }
        };
        while (!progress.out_of_time()) each_pair(progress, advance);
    }

    template <class Body>
    void each_pair(const Progress& progress, const Body& body) {
        const auto task = [&](std::size_t r, std::size_t /*worker*/) { body(ladders_[2 * r], ladders_[2 * r + 1]); };
        parallel_for(ladders_.size() / 2, threads_, task, progress);
    }

    const ScoreModel& model_;
    ChainProgram program_;
    std::size_t threads_, rounds_;
    std::vector<Ladder> ladders_;
};

}  // namespace factorix::detail
