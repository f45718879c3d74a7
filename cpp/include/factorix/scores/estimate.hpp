// Marginals from independent runs of a sampler, with the error that their disagreement shows.
#pragma once
#include <cmath>
#include <optional>
#include <vector>

#include <factorix/scores/score_model.hpp>

namespace factorix::detail {

/// One run's weighted counts, by state. True weights are e^`log_scale` times these.
struct Tally {
    std::vector<double> counts;
    double weight = 0, log_scale = -infinity, samples = 0;
};

struct Estimate {
    std::vector<double> marginals;
    /// For each variable, the expected squared Hellinger distance from the truth.
    std::vector<double> variances;
    double mean_variance = infinity;
    double samples = 0;
    /// The logarithm of the mean weight, and its standard error.
    double log_z = -infinity, log_z_error = infinity;

    bool usable() const { return mean_variance < infinity; }
};

/// The squared Hellinger distance between two marginals of variable i.
inline double squared_distance(const ScoreModel& model, Index i, const std::vector<double>& p,
                               const std::vector<double>& q) {
    double total = 0;
    for (std::size_t at = model.offset[i]; at < model.offset[i + 1]; ++at) {
        const double gap = std::sqrt(p[at]) - std::sqrt(q[at]);
        total += gap * gap / 2;
    }
    return total;
}

inline double mean_distance(const ScoreModel& model, const std::vector<double>& p, const std::vector<double>& q) {
    double total = 0;
    for (Index i = 0; i < model.num_vars(); ++i) total += std::sqrt(squared_distance(model, i, p, q));
    return total / std::max<Index>(model.num_vars(), 1);
}

/// Not usable unless every run has a sample of positive weight.
inline Estimate pooled(const ScoreModel& model, const std::vector<Tally>& runs) {
    Estimate out;
    std::vector<double> log_weights;
    for (const Tally& run : runs) {
        if (run.weight == 0) return out;
        log_weights.push_back(run.log_scale + std::log(run.weight));
        out.samples += run.samples;
    }
    const double log_total = log_sum_exp(log_weights), count = static_cast<double>(runs.size());
    out.marginals.assign(model.unary.size(), 0.0);
    std::vector<std::vector<double>> each;
    double spread = 0, concentration = 0;
    for (std::size_t r = 0; r < runs.size(); ++r) {
        const double share = std::exp(log_weights[r] - log_total);
        std::vector<double>& own = each.emplace_back(runs[r].counts);
        for (std::size_t at = 0; at < own.size(); ++at) out.marginals[at] += share * (own[at] /= runs[r].weight);
        spread += std::pow(share * out.samples / runs[r].samples - 1, 2);
        concentration += share * share;
    }
    out.log_z = log_total - std::log(out.samples);
    out.log_z_error = std::sqrt(spread / (count * (count - 1)));
    out.mean_variance = 0;
    for (Index i = 0; i < model.num_vars(); ++i) {
        double squares = 0;
        for (const std::vector<double>& own : each) squares += squared_distance(model, i, own, out.marginals);
        out.variances.push_back(squares / (count - 1) * concentration);
        out.mean_variance += out.variances.back() / model.num_vars();
    }
    return out;
}

/// Moves `prior`, a deterministic approximation, towards `sampled` by as much as their difference exceeds the noise.
/// Each one counts in inverse proportion to its squared error, and the prior's is what the noise leaves unexplained.
inline std::vector<double> blended(const ScoreModel& model, std::vector<double> prior, const Estimate& sampled) {
    if (!sampled.usable()) return prior;
    if (prior.empty()) return sampled.marginals;
    std::vector<double> excess(model.num_vars());
    double mean_excess = 0;
    for (Index i = 0; i < model.num_vars(); ++i) {
        excess[i] = squared_distance(model, i, prior, sampled.marginals) - sampled.variances[i];
        mean_excess += excess[i] / model.num_vars();
    }
    for (Index i = 0; i < model.num_vars(); ++i) {
        // A few runs tell little about one variable, so both errors lean on their means.
        const double bias = std::max(0.0, (excess[i] + mean_excess) / 2);
        const double noise = 0.75 * sampled.variances[i] + 0.25 * sampled.mean_variance;
        const double trust = bias > 0 ? bias / (bias + noise) : 0;
        // Square roots are mixed, for in them the errors were measured: a trace of the prior must not swamp a rare
        // state.
        double total = 0;
        for (std::size_t at = model.offset[i]; at < model.offset[i + 1]; ++at) {
            total += prior[at] =
                std::pow((1 - trust) * std::sqrt(prior[at]) + trust * std::sqrt(sampled.marginals[at]), 2);
        }
        for (std::size_t at = model.offset[i]; at < model.offset[i + 1]; ++at) prior[at] /= total;
    }
    return prior;
}

}  // namespace factorix::detail
