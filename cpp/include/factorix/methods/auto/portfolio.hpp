// Marginals, ln Z and bounds on it, for a component that is too wide to solve exactly. Each stage of policy.hpp that
// the budget can pay for gets a trial, and the best sampler gets what is left; consensus.hpp makes one answer of them.
#pragma once
#include <algorithm>
#include <memory>
#include <utility>

#include <factorix/methods/auto/consensus.hpp>
#include <factorix/methods/auto/exact_route.hpp>
#include <factorix/methods/auto/network_bound.hpp>
#include <factorix/scores/plain_bounds.hpp>
#include <factorix/scores/wide_factors.hpp>

namespace factorix::detail {

class Portfolio {
public:
    Portfolio(const ExactRouter& caller, const Request& request, const Budget& budget)
        : model_(caller.model()),
          common_(caller.common()),
          registry_(caller.methods()),
          request_(request_for(request.findings, request.progress)),
          deterministic_(request.deterministic),
          size_(policy::size(model_)),
          budget_(budget.within((1 - policy::wrapping_up) * budget.seconds_left() -
                                (budget.timed() ? policy::wrapping_up_work * size_ * step_seconds : 0))),
          seconds_(budget_.seconds_left()),
          consensus_(model_, request) {
        request_.start = request.start;
        request_.query = request.query;
    }

    BeliefsPtr run() {
        bound_plainly();
        if (!deterministic_ && suits_compilation(model_)) search();
        if (exact_) return exact_;
        request_.query.reset();
        propagate();
        if (!deterministic_ && !has_zeros_) attempt(policy::mean_field);
        request_.start = nullptr;
        attempt(policy::gbp);
        if (!deterministic_) sample();
        return exact_ ? exact_ : conclude();
    }

private:
    double least_seconds(const policy::Stage& stage) const {
        return (stage.least_work * size_ + stage.least_work_a_variable * model_.num_vars()) * step_seconds;
    }
    bool affords(const policy::Stage& stage) const {
        return least_seconds(stage) <= policy::largest_share * budget_.seconds_left();
    }

    /// Only search gains from a query, and if that is empty nothing else has much to add.
    void search() {
        const bool count_only = request_.query && request_.query->empty();
        if (affords(policy::compile))
            ask(policy::compile, count_only ? budget_.share(policy::largest_share) : trial(policy::compile));
        seconds_ = budget_.seconds_left();
    }

    /// BP always runs, with all the time that the stages after it cannot use.
    void propagate() {
        const double rest = affords(policy::gibbs) ? 0 : policy::largest_share * budget_.seconds_left();
        const double seconds = std::max({policy::bp.share * seconds_, least_seconds(policy::bp), rest});
        // With no deadline, its own limit on sweeps is its budget.
        const BeliefsPtr plain = ask(policy::bp, budget_.within(seconds), !budget_.timed());
        if (plain) request_.start = plain;
        if (plain && !plain->info.converged && (affords(policy::damped_bp) || !budget_.timed()))
            request_.start = ask(policy::damped_bp, budget_.within(seconds), !budget_.timed());
    }

    void sample() {
        if (!has_zeros_) attempt(policy::gibbs);  // it cannot cross them
        attempt(policy::wmb);
        attempt(policy::ijgp);
        if (exact_ || consensus_.empty()) return;
        request_.initial = best_states(model_, consensus_.leader().beliefs->marginals.data());
        attempt(policy::tempering);
        if (has_zeros_ && !consensus_.has_complete_opinion()) attempt(policy::block_gibbs);
        const RunInfo so_far = consensus_.conclude(bounds_)->info;
        if (so_far.converged && *so_far.error <= policy::finished) return;
        // If no sampler has met a possible assignment, larger buckets are the best hope of one.
        const Opinion& lead = consensus_.leader();
        const policy::Stage& stage = lead.sampled() ? *lead.stage : policy::ijgp;
        if (budget_.seconds_left() < std::max(stage.share * seconds_, least_seconds(stage))) return;
        ++common_.seed;
        ask(stage, budget_);
    }

    /// Gives `stage` its trial, if the budget can pay for one.
    void attempt(const policy::Stage& stage) {
        if (!exact_ && affords(stage)) ask(stage, trial(stage));
    }
    Budget trial(const policy::Stage& stage) const {
        return budget_.within(std::max(stage.share * seconds_, least_seconds(stage)));
    }

    /// A method may be of no use here, but what it proves impossible is so.
    BeliefsPtr ask(const policy::Stage& stage, const Budget& budget, bool uncounted = false) try {
        CommonOptions options = common_;
        if (stage.linear) options.memory_limit = {};
        Request request = budget.grant(request_);
        if (uncounted) request.work = infinity;
        BeliefsPtr found =
            registry_.plan(model_, stage.method, {nullptr, request.progress, true}, options)->marginals(request);
        if (found->info.exact) exact_ = found;
        bounds_.lower = std::max(bounds_.lower, found->bounds.lower - bound_slack(found->bounds.lower));
        bounds_.upper = std::min(bounds_.upper, found->bounds.upper);
        if (stage.family != policy::Family::none)
            consensus_.add(stage, found, found->log_z(request.progress.untimed()));
        return found;
    } catch (const TooLarge&) {
        return nullptr;
    } catch (const OutOfTime&) {
        return nullptr;
    }

    /// These are for when `wmb` has no time, and are skipped where even they would make the answer late.
    void bound_plainly() {
        const double seconds = policy::plain_bounds_work * size_ * step_seconds;
        if (budget_.timed() && seconds > std::max(policy::quick_planning_seconds, seconds_ / 4)) return;
        const ScoreModel scores = score_model(narrowed(model_), request_.findings, request_.progress.untimed());
        const double ceiling = network_bound(model_, request_.findings);
        bounds_.upper = std::min(plain_upper_bound(scores), ceiling + bound_slack(ceiling));
        if (bounds_.upper == -infinity) throw ImpossibleEvidence();
        least_ = least_possible_score(scores);
        has_zeros_ = scores.has_zeros();
    }

    /// Any one assignment bounds Z from below, and a sample is sure to be possible.
    void raise_lower_bound() {
        const Beliefs& lead = *consensus_.leader().beliefs;
        const auto* sampled = dynamic_cast<const SampledBeliefs*>(&lead);
        const bool drawn = sampled != nullptr && sampled->draws && !sampled->draws->empty();
        const Assignment likeliest = best_states(model_, lead.marginals.data());
        const double score = request_.findings.log_score(model_, drawn ? sampled->draws->data() : likeliest.data());
        bounds_.lower = score - bound_slack(score);
    }

    BeliefsPtr conclude() {
        if (consensus_.empty()) throw OutOfTime("no method had an answer within the limits on time and memory");
        if (bounds_.lower == -infinity) raise_lower_bound();
        const std::shared_ptr<SampledBeliefs> out = consensus_.conclude(bounds_);
        const double least = std::min(std::max(bounds_.lower, least_), bounds_.upper);
        out->known_log_z = std::clamp(*out->known_log_z, least, bounds_.upper);
        return out;
    }

    const Model& model_;
    CommonOptions common_;
    const Registry& registry_;
    Request request_;  // for the next stage
    bool deterministic_, has_zeros_ = true;
    double size_;
    Budget budget_;
    double seconds_;
    Bounds bounds_;
    double least_ = -infinity;  // that ln Z can be, unless Z is 0
    Consensus consensus_;
    BeliefsPtr exact_;
};

}  // namespace factorix::detail
