// See crf.hpp. The parameters lie end to end: the weights, and then the transitions.
#pragma once
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include <factorix/methods/chain/crf.hpp>
#include <factorix/support/lbfgs.hpp>

namespace factorix {
namespace detail::chain {

/// Scales the exponentials so that no row sums to more than 1, and sets `log_scale` to what that took.
inline Chain chain_of_scores(Span<const double> scores, std::size_t k, double& log_scale) {
    if (k == 0 || scores.size() != k * k) throw InvalidInput("the transition scores must be a square matrix");
    log_scale = *std::max_element(scores.begin(), scores.end()) + std::log(static_cast<double>(k));
    std::vector<double> chances(k * k);
    for (std::size_t at = 0; at < k * k; ++at) chances[at] = std::exp(scores[at] - log_scale);
    const std::vector<double> ones(k, 1.0);
    return {ones, chances};
}

class CrfLoss {
public:
    CrfLoss(const StepMatrix& features, Span<const std::int32_t> labels, std::size_t k,
            Span<const std::int64_t> offsets, const CrfOptions& options, const Progress& progress)
        : features_(features),
          offsets_(offsets),
          k_(k),
          options_(options),
          progress_(progress),
          seen_((features.columns + k) * k, 0.0),
          squares_(seen_) {
        Emissions::linear(features, {seen_.data(), first_transition()}, {seen_.data(), k});  // checks the features
        const auto unknown = [&](std::int32_t label) { return static_cast<std::uint32_t>(label) >= k; };
        if (labels.size() != features.rows || std::any_of(labels.begin(), labels.end(), unknown) || offsets.empty() ||
            offsets[0] != 0 || !std::is_sorted(offsets.begin(), offsets.end()) ||
            static_cast<std::size_t>(offsets.back()) != labels.size()) {
            throw InvalidInput("each row of features needs a label, and the offsets must rise from 0 to their number");
        }
        const Sequences data{labels, offsets};
        for (std::size_t n = 0; n < data.size(); ++n) {
            for (std::size_t t = data.start(n); t < data.start(n + 1); ++t) {
                count_features(t, static_cast<std::size_t>(labels[t]));
                if (t == data.start(n)) continue;
                const std::size_t at = first_transition() + static_cast<std::size_t>(labels[t - 1]) * k +
                                       static_cast<std::size_t>(labels[t]);
                squares_[at] = ++seen_[at];
                ++links_;
            }
        }
    }

    std::size_t first_transition() const { return features_.columns * k_; }

    /// The inverse of a guess at the curvature along each parameter, which spares L-BFGS from learning that features
    /// differ in frequency and in units. It is the variance of the parameter's count, with the labels taken to be
    /// halfway between uniform, as at the start, and those that were seen, as at the end.
    std::vector<double> scales() const {
        std::vector<double> out(squares_.size());
        for (std::size_t row = 0; row < out.size(); row += k_) {
            const double uniform = std::accumulate(&squares_[row], &squares_[row] + k_, 0.0) / static_cast<double>(k_);
            for (std::size_t at = row; at < row + k_; ++at) {
                const double curvature = (uniform + squares_[at]) / 2 + 2 * options_.l2;
                out[at] = curvature > 0 ? 1 / curvature : 1;
            }
        }
        return out;
    }

    /// Minus the loss, since `Lbfgs` climbs.
    learn::LbfgsPoint operator()(std::vector<double> x) const {
        const std::vector<double> no_biases(k_, 0.0);
        const Emissions scores = Emissions::linear(features_, {x.data(), first_transition()}, no_biases);
        const ScoredChain scored({&x[first_transition()], k_ * k_}, k_);
        const ChainCounts expected =
            scored.chain.expected_counts({{}, offsets_, &scores}, nullptr, options_.threads, progress_.quiet());
        const double log_z =
            std::accumulate(expected.log_likelihood.begin(), expected.log_likelihood.end(), links_ * scored.log_scale);
        std::vector<double> gradient(x.size());
        double value = -log_z;
        for (std::size_t at = 0; at < x.size(); ++at) {
            const double count =
                at < first_transition() ? expected.emission[k_ + at] : expected.transition[at - first_transition()];
            value += x[at] * (seen_[at] - options_.l2 * x[at]);
            gradient[at] = seen_[at] - count - 2 * options_.l2 * x[at];
        }
        return {std::move(x), std::move(gradient), std::isfinite(value) ? value : -infinity};
    }

private:
    void count_features(std::size_t t, std::size_t label) {
        const bool dense = features_.starts.empty();
        const std::size_t begin = dense ? t * features_.columns : static_cast<std::size_t>(features_.starts[t]);
        const std::size_t end = dense ? begin + features_.columns : static_cast<std::size_t>(features_.starts[t + 1]);
        for (std::size_t at = begin; at < end; ++at) {
            const std::size_t column = dense ? at - begin : static_cast<std::size_t>(features_.indices[at]);
            seen_[column * k_ + label] += features_.values[at];
            squares_[column * k_ + label] += features_.values[at] * features_.values[at];
        }
    }

    const StepMatrix& features_;
    Span<const std::int64_t> offsets_;
    std::size_t k_;
    const CrfOptions& options_;
    const Progress& progress_;
    std::vector<double> seen_,
        squares_;  // the sum of each parameter's feature over the labelled steps, and of its square
    double links_ = 0;
};

}  // namespace detail::chain

FACTORIX_API ScoredChain::ScoredChain(Span<const double> transitions, std::size_t labels)
    : chain(detail::chain::chain_of_scores(transitions, labels, log_scale)) {}

FACTORIX_API CrfFit fit_crf(const StepMatrix& features, Span<const std::int32_t> labels, std::size_t label_count,
                            Span<const std::int64_t> offsets, const CrfOptions& options, const Progress& progress) {
    constexpr std::size_t calm_iterations = 3;  // one short step says little
    constexpr double vectors = 36;  // the shortest history of L-BFGS, its working copies, and each block's counts
    const std::size_t size = (features.columns + label_count) * label_count;
    MemoryLimit{}.require(vectors * sizeof(double) * static_cast<double>(size), "training the CRF");
    const detail::chain::CrfLoss loss(features, labels, label_count, offsets, options, progress);
    detail::learn::Lbfgs search(std::cref(loss), loss(std::vector<double>(size, 0.0)), loss.scales(), {});
    CrfFit fit;
    fit.losses.push_back(-*search.point().value);
    for (std::size_t calm = 0; !fit.converged && fit.losses.size() <= options.max_iter && !progress.out_of_time();) {
        progress.report("iterations", static_cast<double>(fit.losses.size() - 1),
                        static_cast<double>(options.max_iter));
        fit.converged = !search.step();
        if (fit.converged) break;
        const double before = fit.losses.back(), now = fit.losses.emplace_back(-*search.point().value);
        calm = before - now <= options.tol * std::max(now, 1.0) ? calm + 1 : 0;
        fit.converged = calm == calm_iterations;
    }
    const std::vector<double>& best = search.point().x;
    fit.weights.assign(best.data(), best.data() + loss.first_transition());
    fit.transitions.assign(best.data() + loss.first_transition(), best.data() + size);
    return fit;
}

}  // namespace factorix
