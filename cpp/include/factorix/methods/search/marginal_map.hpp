// Marginal MAP where exact elimination does not fit: the assignment of some variables that scores most once the rest
// are summed out. Weighted mini-buckets bound it, with weight 1 for a sum and 0 for a maximum. In a constrained order,
// sums first, they also guide branch and bound (R. Marinescu, R. Dechter and A. Ihler, UAI 2014). Any other order still
// bounds, since a maximum moved inside a sum only grows (J. Park and A. Darwiche, UAI 2003), and may split far less.
// The joint MAP is the first candidate, and local search improves each (partial_sum.hpp). Where the sums are small,
// they are simply done first.
#pragma once
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/methods/search/partial_sum.hpp>
#include <factorix/methods/search/search.hpp>

namespace factorix::detail {

class MarginalMapSearch {
public:
    /// `request` has a query. The search refers to it.
    MarginalMapSearch(const Model& model, const Request& request, const CommonOptions& common,
                      const SearchLimits& limits)
        : whole_(narrowed(model)),
          count_(model.num_vars()),
          request_(request),
          common_(common),
          limits_(limits),
          budget_(Budget(request, search_seconds).share(time_share)),
          base_(simplified(whole_, request.findings, request.progress)),
          entries_(common.memory_limit.budget() / entry_bytes) {
        for (const Index i : base_.kept.vars)
            maximised_.push_back(std::binary_search(request.query->begin(), request.query->end(), i) ? 1 : 0);
    }

    Optimum run() {
        const ScoreModel& model = base_.model;
        std::optional<Model> rest;
        const Budget trial = budget_.share(joint_share);
        until_deadline([&] {
            rest = summed_out(model, maximised_, std::min(summed_bits, limits_.bits), trial.steps_left(), entries_,
                              trial.progress().strict());
        });
        if (rest) return optimum_of(*rest);
        x_ = joint_optimum();
        score_ = model.score(x_.data());
        bound_ = model.ideal_score();
        for (const State states : model.graph.states) bound_ += std::log(states);
        const double first = least_round_steps + round_steps_a_term * (model.num_vars() + model.num_factors());
        until_deadline([&] {
            shift_costs();
            for (double steps = first; !proved() && !budget_.exhausted() && rounds_ != limits_.rounds;
                 steps *= growth) {
                // The round before the last takes in the last, if that would have been the smaller.
                const double left = budget_.steps_left() / round_cost;
                round(left < 2 * steps ? std::max(left, first) : steps);
            }
        });
        return result();
    }

private:
    /// The rest of the time is for the pass that meets the deadline to stop.
    static constexpr double time_share = 0.96, joint_share = 0.15;
    /// As in search.hpp, but a pass in logarithms is dearer, so fewer and larger rounds waste less.
    static constexpr double least_round_steps = 3e5, round_steps_a_term = 1000, growth = 4;
    /// Shares of a round's steps, and about what they come to.
    static constexpr double sum_share = 0.25, explore_share = 0.5, order_share = 0.05, plan_share = 0.06,
                            branch_share = 0.5, round_cost = 3;
    /// Sums that leave tables of up to 2^this entries are done first. Larger ones would slow every sweep of the search.
    static constexpr double summed_bits = 14;
    /// Two eliminations side by side, each forwards and back, in half of the memory.
    static constexpr double entry_bytes = 8 * sizeof(double);
    /// Shifting costs gets stuck at the corners of a true maximum, so it is softened, ever less, in nats.
    static constexpr double first_softness = 0.5, last_softness = 0.03, passes = 7;
    /// Later passes go part of the way, so as not to overshoot.
    static constexpr double later_step = 0.7;

    bool proved() const { return bound_ <= score_ + rounding_of(score_); }

    /// With the sums done, it is an ordinary MAP, for which the search is far stronger.
    Optimum optimum_of(const Model& rest) {
        x_.assign(base_.model.num_vars(), 0);
        Request plain = budget_.grant(Request());
        if (!request_.initial.empty()) x_ = initial();
        for (const Var var : rest.vars()) {
            if (!request_.initial.empty()) plain.initial.push_back(x_[var.label]);
        }
        Optimum best = std::move(search_optima(rest, 1, plain, common_, limits_).front());
        for (Index k = 0; k < rest.num_vars(); ++k) x_[rest.var(k).label] = best.assignment[k];
        best.info.method = "wmb";  // the one that can be asked this question
        best.assignment = answer();
        return best;
    }

    Assignment joint_optimum() const {
        const Request joint = request_for(request_.findings, {});
        const auto search = [&](double share) {
            const Request part = budget_.share(share).grant(joint);
            return base_.project(search_optima(whole_, 1, part, common_, {limits_.bits, {}, {}}).front().assignment);
        };
        try {
            return search(joint_share);
        } catch (const OutOfTime&) {
            return search(1);  // without a possible assignment there is nothing to improve
        }
    }

    /// Sweeps of TRW-S are far cheaper than passes over mini-buckets, and leave those less to do.
    void shift_costs() {
        constexpr double sweeps = 30;
        const ScoreModel& model = base_.model;
        const double steps = sweeps * TrwsStage::sweep_steps(model);
        if (steps > joint_share * budget_.steps_left() || model.expanded_size() > entries_) return;
        Dual dual(model, common_.threads);
        for (double sweep = 0; sweep < sweeps; ++sweep) dual.iterate(budget_.progress().untimed());
        budget_.spend(steps);
        shifted_ = dual.reparametrised();
    }

    /// Only the variables that `sum_` holds count in `x`.
    void consider(const Assignment& x) {
        const double score = sum_->score(x, common_.threads, budget_.progress());
        if (score < score_ - rounding_of(score_)) return;
        exact_score_ = sum_->exact();
        score_ = score;
        x_ = x;
    }

    /// `x_`, with the maximised variables that the request starts from.
    Assignment initial() const {
        Assignment x = x_;
        for (Index i = 0; i < x.size(); ++i) {
            const Span<const State> kept = base_.kept.states[i];
            if (maximised_[i] == 0) continue;
            const State* found = std::find(kept.begin(), kept.end(), request_.initial[base_.kept.vars[i]]);
            if (found != kept.end()) x[i] = static_cast<State>(found - kept.begin());
        }
        return x;
    }

    void round(double steps) {
        const Progress& progress = budget_.progress();
        progress.report("rounds of search", static_cast<double>(++rounds_));
        budget_.spend(round_cost * steps);
        if (!sum_ || (!sum_->exact() && steps > last_steps_)) {
            sum_.emplace(base_.model, maximised_, sum_share * steps, entries_, progress.strict());
            consider(x_);
            if (!request_.initial.empty()) consider(initial());
        }
        // What is left for the last round may be too little for a better bound, and then local search has it all.
        const bool bounds = steps > last_steps_;
        last_steps_ = std::max(last_steps_, steps);
        if (bounds) tighten(steps);
        if (proved() || progress.out_of_time()) return;
        Assignment x = x_;
        Random random(common_.seed, rounds_);
        until_deadline([&] {
            sum_->explore(x, (bounds ? explore_share : round_cost) * steps, random,
                          progress.within(progress.seconds_left() / 2));
        });
        consider(x);
    }

    void tighten(double steps) {
        const Progress& progress = budget_.progress();
        std::optional<BucketElimination> buckets[2];  // in a constrained order, and in a free one
        double bounds[] = {infinity, infinity};
        const auto task = [&](std::size_t k, std::size_t /*worker*/) {
            until_deadline([&] { bound_by(buckets[k], k == 0, steps, bounds[k]); });
        };
        parallel_for(2, common_.threads, task, progress);
        bound_ = std::min({bound_, bounds[0], bounds[1]});
        if (progress.out_of_time() || proved()) return;
        for (const std::optional<BucketElimination>& each : buckets) consider(each->decode());
        buckets[1].reset();
        if (sum_->exact() && !proved()) branch(*buckets[0], steps);
    }

    /// Lowers `bound` pass by pass, and leaves the messages of true maxima.
    void bound_by(std::optional<BucketElimination>& buckets, bool constrained, double steps, double& bound) {
        const Progress progress = budget_.progress().strict();
        const BucketOrders orders(base_.model, order_share * steps, common_.seed + rounds_, progress,
                                  constrained ? Span<const Index>(maximised_) : Span<const Index>());
        // Exact elimination takes a single pass, so it may be as large as all the passes together.
        BucketPlan plan(base_.model, orders.narrowest(), limits_.bits, progress);
        if (!plan.exact() || plan.work() > steps || static_cast<double>(plan.message_entries()) > entries_)
            plan = orders.plan_within(plan_share * steps, entries_, progress, limits_.bits);
        const bool exact = plan.exact();
        buckets.emplace(shifted_ ? *shifted_ : base_.model, std::move(plan), BucketElimination::Goal::bound,
                        common_.threads);
        double step = 1;
        for (double pass = exact ? passes : 1; pass <= passes; ++pass) {
            const double weight =
                pass == passes ? 0
                               : first_softness * std::pow(last_softness / first_softness, (pass - 1) / (passes - 2));
            weigh_maxima(*buckets, maximised_, weight);
            const double value = buckets->forward(std::exchange(step, later_step), progress);
            bound = std::min(bound, value);
            if (constrained) root_bound_ = value;
            if (weight > 0) buckets->backward(progress);
        }
    }

    void branch(const BucketElimination& buckets, double steps) {
        const Progress& progress = budget_.progress();
        const auto cutoff = [&] { return score_ + rounding_of(score_); };
        const auto leaf = [&](const Assignment& x) {
            consider(x);
            return cutoff();
        };
        BranchAndBound search(buckets, root_bound_);
        search.stop_at(static_cast<Index>(std::count(maximised_.begin(), maximised_.end(), 1)), sum_->steps());
        bound_ = std::min(bound_, search.run(cutoff(), branch_share * steps, common_.memory_limit.budget() / 2,
                                             progress.within(progress.seconds_left() / 2), leaf));
    }

    Optimum result() const {
        Optimum best;
        best.optimal = proved();
        best.info = {"wmb", best.optimal, best.optimal, rounds_};
        if (!exact_score_ && !best.optimal) best.info.diagnostics.emplace_back("score_is_lower_bound", 1);
        best.log_score = score_;
        best.upper_bound = best.optimal ? score_ : bound_ + rounding_of(bound_);
        best.assignment = answer();
        return best;
    }

    Assignment answer() const {
        Assignment states = request_.findings.states(whole_);
        states.resize(count_);
        const Assignment x = base_.lifted(x_);
        for (const Index i : *request_.query) states[i] = x[i];
        return states;
    }

    Model whole_;
    Index count_;  // of the caller's variables
    const Request& request_;
    CommonOptions common_;
    SearchLimits limits_;
    Budget budget_;
    Reduction base_;
    double entries_;
    Maximised maximised_;
    std::optional<ScoreModel> shifted_;  // the same scores, as TRW-S has reparametrised them
    std::optional<PartialSum> sum_;
    Assignment x_;
    double score_ = -infinity, bound_ = infinity, root_bound_ = infinity;
    double last_steps_ = 0;
    bool exact_score_ = false;
    std::size_t rounds_ = 0;
};

}  // namespace factorix::detail
