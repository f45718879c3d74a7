// Marginals and ln Z from independent runs of a sampler, with the error that their disagreement shows.
#pragma once
#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include <factorix/scores/score_model.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail {

/// The squared Hellinger distance between two distributions over `count` states.
inline double squared_hellinger(const double* p, const double* q, std::size_t count) {
    double total = 0;
    for (std::size_t s = 0; s < count; ++s) {
        const double gap = std::sqrt(p[s]) - std::sqrt(q[s]);
        total += gap * gap / 2;
    }
    return total;
}

/// The mean Hellinger distance between two sets of marginals.
inline double mean_distance(const ScoreModel& model, const std::vector<double>& p, const std::vector<double>& q) {
    double total = 0;
    for (Index i = 0; i < model.num_vars(); ++i)
        total += std::sqrt(squared_hellinger(&p[model.offset[i]], &q[model.offset[i]], model.states(i)));
    return total / std::max<Index>(model.num_vars(), 1);
}

/// As many indices as there are `weights`, in proportion to them, from evenly spaced points with one random offset.
/// G. Kitagawa, J. Comput. Graph. Stat. 5, 1996.
inline std::vector<std::uint32_t> systematic_resample(Span<const double> weights, double total, Random& random) {
    std::vector<std::uint32_t> chosen;
    chosen.reserve(weights.size());
    const double gap = total / static_cast<double>(weights.size());
    double left = -random.uniform() * gap;
    for (std::uint32_t k = 0; k < weights.size(); ++k) {
        for (left += weights[k]; left > 0 && chosen.size() < weights.size(); left -= gap) chosen.push_back(k);
    }
    chosen.resize(weights.size(), chosen.back());  // rounding may leave one short
    return chosen;
}

using Draw = std::shared_ptr<const Assignment>;

/// A few draws from a weighted stream of any length. Each slot holds an item in proportion to its weight.
class Reservoir {
public:
    Reservoir(std::size_t slots, Random random) : slots_(slots), random_(random) {}

    /// Offers items that have `share` of all the weight so far. `make(random)` returns one, for each slot that they
    /// win.
    template <class Make>
    void offer(double share, const Make& make) {
        const auto won = static_cast<std::size_t>(share * static_cast<double>(slots_.size()) + random_.uniform());
        const std::size_t first = random_.below(slots_.size());
        for (std::size_t k = 0; k < std::min(won, slots_.size()); ++k)
            slots_[(first + k) % slots_.size()] = make(random_);
    }

    const std::vector<Draw>& draws() const { return slots_; }

private:
    std::vector<Draw> slots_;
    Random random_;
};

/// One run's weighted counts, by state. True weights are e^`log_scale` times these.
struct Tally {
    std::vector<double> counts;
    double weight = 0, log_scale = 0, samples = 0;
    double log_z = -infinity;  ///< Of an unbiased estimate of Z.
};

struct Estimate {
    std::vector<double> marginals;
    /// For each variable, the expected squared Hellinger distance from the truth.
    std::vector<double> variances;
    double mean_variance = infinity;
    double samples = 0;
    double log_z = -infinity, log_z_error = infinity;
    std::vector<Draw> draws;

    bool usable() const { return mean_variance < infinity; }
};

/// The mean of the runs' estimates of Z. Where their logarithms vary by much more than 1, rare large values carry that
/// mean and have been missed; for a log-normal estimate the shortfall is half the variance.
inline void pool_log_z(const std::vector<double>& each, Estimate& out) {
    const auto count = static_cast<double>(each.size());
    out.log_z = log_sum_exp(each) - std::log(count);
    double mean = 0, variance = 0;
    for (const double log_z : each) mean += log_z / count;
    if (mean == -infinity) return;
    for (const double log_z : each) variance += (log_z - mean) * (log_z - mean) / (count - 1);
    out.log_z_error = std::hypot(std::sqrt(variance / count), std::max(0.0, variance - 1) / 2);
}

/// Not usable unless two runs have a sample of positive weight.
inline Estimate pooled(const ScoreModel& model, const std::vector<Tally>& tallies) {
    Estimate out;
    std::vector<const Tally*> runs;
    std::vector<double> log_weights, log_zs;
    for (const Tally& run : tallies) {
        out.samples += run.samples;
        if (run.samples > 0) log_zs.push_back(run.log_z);
        if (run.weight == 0) continue;
        runs.push_back(&run);
        log_weights.push_back(run.log_scale + std::log(run.weight));
    }
    if (runs.size() < 2) return out;
    pool_log_z(log_zs, out);
    const double log_total = log_sum_exp(log_weights);
    out.marginals.assign(model.unary.size(), 0.0);
    double concentration = 0;  // one over the effective number of runs
    for (std::size_t r = 0; r < runs.size(); ++r) {
        const double share = std::exp(log_weights[r] - log_total), scale = share / runs[r]->weight;
        for (std::size_t at = 0; at < out.marginals.size(); ++at) out.marginals[at] += scale * runs[r]->counts[at];
        concentration += share * share;
    }
    out.mean_variance = 0;
    std::vector<double> own(model.most_states());
    for (Index i = 0; i < model.num_vars(); ++i) {
        double squares = 0;
        for (const Tally* run : runs) {
            for (State s = 0; s < model.states(i); ++s) own[s] = run->counts[model.offset[i] + s] / run->weight;
            squares += squared_hellinger(own.data(), &out.marginals[model.offset[i]], model.states(i));
        }
        out.variances.push_back(squares / static_cast<double>(runs.size() - 1) * concentration);
        out.mean_variance += out.variances.back() / model.num_vars();
    }
    return out;
}

}  // namespace factorix::detail
