// One set of chains, one in each lane: first a population that is annealed, and then a ladder of temperatures.
#pragma once
#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include <factorix/methods/tempering/clusters.hpp>
#include <factorix/scores/chains.hpp>

namespace factorix::detail {

class Ladder {
public:
    /// `model` is the true one, whose zeros `program` has softened.
    Ladder(const ScoreModel& model, const ChainProgram& program, Random random, std::size_t kept)
        : by_sweeps{std::vector<double>(model.unary.size(), 0.0)},
          by_clusters(by_sweeps),
          reservoir(kept, Random(random.bits())),
          model_(model),
          soft_(program.model()),
          chains_(program, random),
          has_zeros_(model.has_zeros() || std::count(model.unary.begin(), model.unary.end(), -infinity) > 0) {
        std::iota(lane_at_.begin(), lane_at_.end(), 0);
        for (const State states : model.graph.states) log_z_ += std::log(states);
        chains_.rescore();
    }

    /// The standard deviation of the chains' scores.
    double spread() const {
        Moments moments;
        for (const double score : chains_.scores) moments.add(score);
        return moments.deviation();
    }

    /// Takes every chain to the inverse temperature `beta`, and weighs it by e^(its score times the change). The mean
    /// weight follows Z. Chains are resampled when their effective number is under half.
    void cool(double beta) {
        const auto colder = static_cast<float>(beta);
        const double change = static_cast<double>(colder) - chains_.betas[0];
        std::array<double, chain_count> weights{};
        for (std::size_t lane = 0; lane < chain_count; ++lane) log_weights_[lane] += change * chains_.scores[lane];
        const double total = log_sum_exp(log_weights_);
        log_z_ += total - std::log(chain_count);
        for (std::size_t lane = 0; lane < chain_count; ++lane) {
            weights[lane] = std::exp(log_weights_[lane] - total);
            log_weights_[lane] += std::log(chain_count) - total;
        }
        if (std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0) * chain_count > 2) {
            chains_.permute(systematic_resample(weights, 1, chains_.random));
            log_weights_ = {};
        }
        chains_.betas.fill(colder);
        sweep(nullptr);
    }

    /// Spreads the annealed chains over the ladder. The coldest starts afresh from `x`, unless that is empty.
    void spread_out(const Assignment& x) {
        constexpr float ratio = 0.8F;  // a first guess, which `respace` soon forgets
        for (std::size_t k = 0; k < chain_count; ++k) chains_.betas[k] = std::pow(ratio, static_cast<float>(k));
        if (!x.empty()) chains_.assign(0, x, soft_.score(x.data()));
    }

    /// One sweep of every chain, and a round of swaps.
    void advance(bool counting) {
        sweep(counting && !has_zeros_ ? by_sweeps.counts.data() : nullptr);
        if (counting) count();
        for (std::size_t level = 0; level < chain_count; ++level) moments_[level].add(chains_.scores[lane_at_[level]]);
        swap_temperatures();
    }

    /// Moves the coldest chain by clusters.
    void shift(const ClusterShift& clusters, bool counting) {
        counting = counting && !has_zeros_;
        Assignment x = chains_.assignment(lane_at_[0]);
        clusters.move(x, chains_.random, counting ? by_clusters.counts.data() : nullptr);
        chains_.assign(lane_at_[0], x, soft_.score(x.data()));
        by_clusters.weight = by_clusters.samples += counting ? 1 : 0;
    }

    /// Exchanges clusters with the `partner`, at the first `levels` temperatures.
    void exchange(Ladder& partner, std::size_t levels) {
        for (std::size_t level = 0; level < levels; ++level) {
            const std::size_t ours = lane_at_[level], theirs = partner.lane_at_[level];
            Assignment x = chains_.assignment(ours), y = partner.chains_.assignment(theirs);
            const double gain = exchange_clusters(soft_, x, y, chains_.random);
            chains_.assign(ours, x, chains_.scores[ours] + gain);
            partner.chains_.assign(theirs, y, partner.chains_.scores[theirs] - gain);
        }
    }

    /// Spaces the temperatures of this ladder and its `partner` by the scores seen since the last call. A step of 1.3
    /// over their deviation is swapped a third of the time; steps are shorter if that would take the last below 0.
    void respace(Ladder& partner) {
        constexpr double longest = 1.3, shorter = 0.9, least_spread = 0.1;
        std::array<double, chain_count> betas{1};
        for (double stride = longest; betas.back() <= 0; stride *= shorter) {
            for (std::size_t k = 1; k < chain_count; ++k)
                betas[k] = betas[k - 1] - stride / (spread_at(betas[k - 1]) + least_spread);
        }
        for (std::size_t k = 0; k < chain_count; ++k) {
            float& beta = chains_.betas[lane_at_[k]];
            partner.chains_.betas[partner.lane_at_[k]] = beta = (beta + static_cast<float>(betas[k])) / 2;
        }
        moments_ = {};
    }

    /// Of the softened model, as annealing found it.
    double log_z() const { return log_z_; }

    /// The coldest chain's conditional probabilities in sweeps, and in cluster moves.
    Tally by_sweeps, by_clusters;
    Reservoir reservoir;

private:
    struct Moments {
        double count = 0, mean = 0, squares = 0;

        void add(double value) {
            const double gap = value - mean;
            mean += gap / ++count;
            squares += gap * (value - mean);
        }
        double deviation() const { return std::sqrt(squares / (count + 1)); }
    };

    void sweep(double* counts) {
        constexpr std::size_t drift_sweeps = 1024;  // single precision loses a thousandth of a score in about so many
        if (++sweeps_ % drift_sweeps == 0) chains_.rescore();
        chains_.sweep(counts, lane_at_[0]);
    }

    double spread_at(double beta) const {
        std::size_t level = 0;
        while (level + 1 < chain_count && chains_.betas[lane_at_[level]] > beta) ++level;
        return moments_[level].deviation();
    }

    /// Samples that meet a zero are dropped, so the penalty for one biases nothing.
    void count() {
        ++by_sweeps.samples;
        Draw x;
        const auto coldest = [&](Random& /*random*/) {
            return x = x ? x : std::make_shared<const Assignment>(chains_.assignment(lane_at_[0]));
        };
        if (has_zeros_) {
            if (model_.score(coldest(chains_.random)->data()) == -infinity) return;
            for (Index i = 0; i < x->size(); ++i) ++by_sweeps.counts[model_.offset[i] + (*x)[i]];
        }
        reservoir.offer(1 / ++by_sweeps.weight, coldest);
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
    std::array<double, chain_count> log_weights_{};  // whose exponentials have a mean of 1
    double log_z_ = 0;
    std::size_t sweeps_ = 0;
};

}  // namespace factorix::detail
