// One answer from several approximations, and its error from how far they agree.
//
// The sampler with the least noise leads, unless one that contradicts it has the better claim. The nearest other answer
// sharpens it. The result has converged only if routes that fail in different ways bear it out, on ln Z too.
#pragma once
#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numeric>
#include <string>
#include <tuple>
#include <vector>

#include <factorix/infer/sampled_beliefs.hpp>
#include <factorix/methods/auto/policy.hpp>

namespace factorix::detail {

struct Opinion {
    const policy::Stage* stage;
    BeliefsPtr beliefs;
    double log_z;  ///< NaN if it has none.
    double noise;  ///< The root-mean-square error of its samples alone; infinite if it has none.
    bool tight;    ///< Its own bounds on ln Z are close.

    policy::Family family() const { return stage->family; }
    bool sampled() const { return noise < infinity; }
};

class Consensus {
public:
    /// Errors are means over the query, or over every variable.
    Consensus(const Model& model, const Request& request) : model_(model) {
        const Assignment seen = request.findings.states(model);
        const std::size_t count = request.query ? request.query->size() : model.num_vars();
        for (std::size_t k = 0; k < count; ++k) {
            const Index i = request.query ? (*request.query)[k] : static_cast<Index>(k);
            if (seen[i] == unobserved) focus_.push_back(i);
        }
        dilution_ = static_cast<double>(focus_.size()) / static_cast<double>(std::max<std::size_t>(count, 1));
        for (Index i = 0; dilution_ == 0 && i < model.num_vars(); ++i) focus_.push_back(i);
    }

    bool empty() const { return opinions_.empty(); }

    bool has_complete_opinion() const { return std::any_of(opinions_.begin(), opinions_.end(), is_complete); }

    /// A later run of a stage replaces the earlier, unless it is the noisier.
    void add(const policy::Stage& stage, BeliefsPtr beliefs, std::optional<double> log_z) {
        const auto* sampled = dynamic_cast<const SampledBeliefs*>(beliefs.get());
        double noise = sampled != nullptr ? sampled->noise : spread(*beliefs);
        if (stage.unmixed == policy::Unmixed::frozen && noise > SampledBeliefs::credible)
            noise *= policy::frozen_chains;
        const bool tight = beliefs->bounds.upper - beliefs->bounds.lower <= policy::tight_bounds;
        Opinion opinion{&stage, std::move(beliefs), log_z.value_or(std::nan("")), noise, tight};
        for (Opinion& earlier : opinions_) {
            if (earlier.beliefs->info.method != opinion.beliefs->info.method || earlier.noise < noise) continue;
            earlier = std::move(opinion);
            return;
        }
        opinions_.push_back(std::move(opinion));
    }

    /// The least noisy sampler that no other discredits. Without one, it is the last propagation that settled, for they
    /// come in rising order.
    const Opinion& leader() const {
        const auto rank = [&](const Opinion& opinion) {
            return std::tuple(!opinion.sampled(), is_discredited(opinion), opinion.noise);
        };
        const Opinion* lead = &opinions_.front();
        for (const Opinion& other : opinions_) {
            if (other.stage->unmixed == policy::Unmixed::astray && !is_complete(other)) continue;
            const bool settled = other.beliefs->info.converged && other.family() == policy::Family::propagation;
            if (other.sampled() ? rank(other) < rank(*lead) : settled && !lead->sampled()) lead = &other;
        }
        return *lead;
    }

    /// `bounds` are those of all stages together.
    std::shared_ptr<SampledBeliefs> conclude(const Bounds& bounds) const {
        const Opinion& lead = leader();
        auto out = std::make_shared<SampledBeliefs>(model_);
        if (const auto* sampled = dynamic_cast<const SampledBeliefs*>(lead.beliefs.get())) *out = *sampled;
        static_cast<Beliefs&>(*out) = *lead.beliefs;
        out->noise = lead.noise;
        out->bounds = bounds;
        const Opinion* closest = nearest(*lead.beliefs, [&](const Opinion& other) { return &other != &lead; });
        double error = closest != nullptr ? mean_distance(*lead.beliefs, *closest->beliefs) : infinity;
        if (lead.sampled()) error = sharpen(*out, lead, closest);
        if (lead.noise > SampledBeliefs::credible && lead.sampled())
            error = std::max(error, policy::unsupported_share * lead.noise);
        const Opinion* guide = nearest(*out, [](const Opinion& other) { return !other.stage->sampled; });
        out->guide = guide != nullptr && out->draws ? guide->beliefs : lead.beliefs;

        const bool supported = witnesses(*out, lead) >= 2;
        const Opinion* witness = nearest(*out, [&](const Opinion& other) { return other.family() != lead.family(); });
        if (!supported && witness != nullptr)
            error = std::max(error, policy::unsupported_share * mean_distance(*out, *witness->beliefs));
        settle_log_z(*out, lead);
        judge(*out, error, supported);
        return out;
    }

private:
    template <class Measure>
    double mean(const Measure& measure) const {
        double total = 0;
        for (const Index i : focus_) total += measure(i);
        return total / static_cast<double>(focus_.size());
    }

    double squared(const Beliefs& a, const Beliefs& b, Index i) const {
        const std::size_t at = model_.state_offset(i);
        return squared_hellinger(&a.marginals[at], &b.marginals[at], model_.states(i));
    }
    double mean_distance(const Beliefs& a, const Beliefs& b) const {
        return mean([&](Index i) { return std::sqrt(squared(a, b, i)); });
    }
    /// These two are root-mean-square distances, which add in squares.
    double distance(const Beliefs& a, const Beliefs& b) const {
        return std::sqrt(mean([&](Index i) { return squared(a, b, i); }));
    }
    double spread(const Beliefs& beliefs) const {
        return beliefs.variances.empty() ? infinity : std::sqrt(mean([&](Index i) { return beliefs.variances[i]; }));
    }

    template <class Eligible>
    const Opinion* nearest(const Beliefs& to, const Eligible& eligible) const {
        const Opinion* found = nullptr;
        double least = infinity;
        for (const Opinion& other : opinions_) {
            const double gap = eligible(other) ? distance(to, *other.beliefs) : infinity;
            if (gap < least) found = &other;
            least = std::min(least, gap);
        }
        return found;
    }

    /// The part of two samplers' distance that their noise does not explain.
    double contradiction(const Opinion& a, const Opinion& b) const {
        if (!a.sampled() || !b.sampled()) return 0;
        const double noise = policy::significant * std::hypot(a.noise, b.noise), gap = distance(*a.beliefs, *b.beliefs);
        return gap > noise ? std::sqrt(gap * gap - noise * noise) : 0;
    }

    /// Whether `a` found more of Z than `b` by more than their errors, and than samplers tend to fall short by.
    bool found_more(const Opinion& a, const Opinion& b) const {
        const double errors = policy::significant * std::hypot(a.beliefs->log_z_error, b.beliefs->log_z_error);
        return a.log_z - b.log_z > errors + policy::shortfall_a_variable * model_.num_vars();
    }

    /// Of two samplers that contradict each other, the one that cannot have missed a mode is right, unless the other
    /// found more of Z: a missed mode leaves Z short.
    bool outranks(const Opinion& a, const Opinion& b) const {
        if (is_complete(b) && b.tight) return false;
        if (is_complete(a) && a.tight) return true;
        return found_more(a, b) || (is_complete(a) && !is_complete(b) && !found_more(b, a));
    }

    /// Propagation is also discredited if two other families are far nearer to each other than to it, however noisy.
    bool is_discredited(const Opinion& opinion) const {
        for (const Opinion& a : opinions_) {
            if (contradiction(opinion, a) > 0 && outranks(a, opinion)) return true;
            const auto is_witness = [&](const Opinion& other) {
                return other.sampled() && other.family() != opinion.family() && !found_more(opinion, other);
            };
            if (opinion.family() != policy::Family::propagation || !is_witness(a)) continue;
            const double gap = distance(*a.beliefs, *opinion.beliefs);
            for (const Opinion& b : opinions_) {
                if (is_witness(b) && b.family() != a.family() && gap > policy::agreeing &&
                    policy::significant * distance(*a.beliefs, *b.beliefs) < gap)
                    return true;
            }
        }
        return false;
    }

    /// Whether it cannot have missed a mode: its weights are bounded closely, or chains that started apart have mixed.
    static bool is_complete(const Opinion& opinion) {
        return (opinion.tight || opinion.family() == policy::Family::mobile) &&
               opinion.noise <= SampledBeliefs::credible;
    }

    /// Returns the error: the noise that is left, or a contradiction that stands.
    double sharpen(SampledBeliefs& out, const Opinion& lead, const Opinion* closest) const {
        if (closest != nullptr) {
            const Opinion* second =
                nearest(*closest->beliefs, [&](const Opinion& other) { return &other != closest && &other != &lead; });
            out.sharpen(closest->beliefs->marginals,
                        second != nullptr ? distance(*closest->beliefs, *second->beliefs) : infinity);
            if (distance(out, *closest->beliefs) < distance(out, *lead.beliefs))
                out.info.method = closest->beliefs->info.method;
        }
        double error = mean([&](Index i) { return std::sqrt(out.variances[i]); });
        for (const Opinion& other : opinions_) {
            const double unexplained = contradiction(lead, other);
            if (unexplained > 0 && !is_discredited(other))
                error = std::max(error, std::min(unexplained, mean_distance(out, *other.beliefs)));
        }
        return error;
    }

    /// How many families bear the answer out. One that cannot miss a mode counts twice.
    int witnesses(const Beliefs& answer, const Opinion& lead) const {
        std::array<int, static_cast<std::size_t>(policy::Family::none)> votes{};
        for (const Opinion& other : opinions_) {
            const bool sound = other.sampled() ? other.noise <= policy::witness_noise : other.beliefs->info.converged;
            if (!sound || mean_distance(answer, *other.beliefs) > policy::agreeing) continue;
            int& vote = votes[static_cast<std::size_t>(other.family())];
            vote = std::max(vote, is_complete(other) ? 2 : 1);
        }
        // Without a sample, not even the evidence is known to be possible.
        return lead.sampled() ? std::accumulate(votes.begin(), votes.end(), 0) : 0;
    }

    /// Takes the estimate with the least error, of those that agree with the leader. For a deterministic one, that
    /// error is its distance from the nearest other.
    void settle_log_z(SampledBeliefs& out, const Opinion& lead) const {
        out.known_log_z = std::isnan(lead.log_z) ? out.bounds.upper : lead.log_z;
        out.log_z_error = infinity;
        for (const Opinion& candidate : opinions_) {
            if (std::isnan(candidate.log_z) || (&candidate != &lead && is_discredited(candidate))) continue;
            if (contradiction(lead, candidate) > 0) continue;
            double error = candidate.beliefs->log_z_error;
            const bool sound = candidate.family() == policy::Family::propagation && candidate.beliefs->info.converged &&
                               distance(out, *candidate.beliefs) <= policy::agreeing;
            for (const Opinion& other : opinions_) {
                if (sound && &other != &candidate && !std::isnan(other.log_z) && error > policy::log_z_tolerance)
                    error = std::min(error, std::max(policy::log_z_tolerance, std::abs(candidate.log_z - other.log_z)));
            }
            if (error > out.log_z_error || (error == infinity && !(sound && std::isnan(lead.log_z)))) continue;
            out.known_log_z = candidate.log_z;
            out.log_z_error = error;
        }
        out.log_z_error = std::min(out.log_z_error, out.bounds.upper - out.bounds.lower);
    }

    void judge(SampledBeliefs& out, double error, bool supported) const {
        RunInfo& info = out.info;
        const double tolerance =
            std::max(policy::log_z_tolerance, policy::log_z_tolerance_a_variable * model_.num_vars());
        info.error = error < infinity ? std::optional(error * dilution_) : std::nullopt;
        info.exact = false;
        info.converged = supported && error <= SampledBeliefs::accurate && out.log_z_error <= tolerance;
        info.diagnostics.emplace_back("log_z_error", out.log_z_error);
        for (const Opinion& other : opinions_)
            info.diagnostics.emplace_back("distance_from_" + other.beliefs->info.method,
                                          mean_distance(out, *other.beliefs));
        const char* cause = opinions_.size() == 1           ? "There was no time for a second method to check it"
                            : out.bounds.lower == -infinity ? "No possible assignment was found, so there may be none"
                            : !supported                    ? "No independent method bears it out"
                            : error > SampledBeliefs::accurate ? "Its marginals are still noisy"
                                                               : "Its marginals are borne out, but its log Z is not";
        info.advice = info.converged ? "" : concat(cause, "; a longer time_limit or a higher memory_limit may help.");
    }

    const Model& model_;
    std::vector<Index> focus_;  // the unobserved variables of those that were asked for
    double dilution_;           // their share of those
    std::vector<Opinion> opinions_;
};

}  // namespace factorix::detail
