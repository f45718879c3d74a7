// Mini-buckets for Z and marginals, as large as the time and the memory allow. Plans grow sixteenfold from one to the
// next; the earlier ones cost little, give an answer should time run out, and measure the speed that sizes the last.
// The lower bound on Z fixes some variables at a good assignment, just enough of them to sum over the rest exactly.
#pragma once
#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include <factorix/infer/budget.hpp>
#include <factorix/methods/wmb/cutset.hpp>
#include <factorix/methods/wmb/elimination.hpp>
#include <factorix/scores/estimate.hpp>
#include <factorix/scores/plain_bounds.hpp>
#include <factorix/scores/submodel.hpp>

namespace factorix::detail {

struct BucketLimits {
    CommonOptions common;
    double bits = most_bucket_bits;
    std::size_t max_iter = 10;
    double tol = 1e-6;
};

/// What the passes over one plan came to.
struct BucketRun {
    /// After a whole forward pass; null if there was no time for one.
    std::unique_ptr<BucketElimination> buckets;
    std::vector<double> marginals;
    double log_z = infinity;
    bool exact = false;
    std::size_t iterations = 0;
    /// The mean Hellinger distance of the marginals from those of the last iteration, and of the last plan.
    double residual = infinity, change = infinity;
};

class BucketAnalysis {
public:
    using Goal = BucketElimination::Goal;

    /// The search for an order takes about a twentieth of `budget`, which is that of the passes.
    BucketAnalysis(const ScoreModel& model, const BucketLimits& limits, const Budget& budget)
        : bounds{-infinity, plain_upper_bound(model)},
          model_(model),
          limits_(limits),
          orders_(model, std::min(order_share * budget.steps_left(), OrderOptions().most_work), limits.common.seed,
                  budget.progress()) {}

    /// Whether no bucket need be split, for one pass within `budget`.
    bool can_be_exact(const Budget& budget) const { return sized_plan(affordable(1, budget), budget).exact(); }

    /// Returns the run of the largest plan that `budget` allows for about `passes` iterations. A pass that has begun is
    /// finished, unless the deadline of `hard` comes. Throws `ImpossibleEvidence` if Z turns out to be 0.
    BucketRun refine(Goal goal, double passes, const Budget& budget, const Progress& hard) {
        constexpr double growth = 16, first_work = 2e5, work_a_variable = 300;  // the first plan takes a millisecond
        constexpr double least_growth = 1.5;
        BucketRun best;
        double done = 0;
        for (double work = first_work + work_a_variable * model_.num_vars(); !best.exact; work *= growth) {
            const double most = affordable(passes, budget);
            const bool last = work * std::sqrt(growth) > most;
            BucketPlan plan = sized_plan(last ? most : work, budget);
            if (last && !plan.exact() && can_be_exact(budget)) plan = sized_plan(affordable(1, budget), budget);
            // A plan that is hardly larger has met the limit on memory or on bits.
            if (plan.work() < least_growth * done && !plan.exact()) {
                iterate(best, goal, infinity, budget, hard);
                break;
            }
            done = plan.work();
            best.buckets.reset();
            BucketRun run;
            run.buckets = std::make_unique<BucketElimination>(model_, std::move(plan), goal, limits_.common.threads);
            iterate(run, goal, last ? infinity : passes, budget, hard);
            if (run.iterations == 0) break;
            if (best.iterations > 0) run.change = mean_distance(model_, best.marginals, run.marginals);
            best = std::move(run);
            if (last || budget.exhausted()) break;
        }
        return best;
    }

    /// The run of the largest plan within the limits on bits and memory, straight away.
    BucketRun run_largest(Goal goal, const Budget& budget) {
        BucketRun run;
        run.buckets =
            std::make_unique<BucketElimination>(model_, sized_plan(infinity, budget), goal, limits_.common.threads);
        iterate(run, goal, infinity, budget, budget.progress());
        return run;
    }

    /// Raises the lower bound, by fixing ever fewer variables, the last in `order`, as in the possible assignment `x`.
    void raise_lower_bound(const Assignment& x, const std::vector<Index>& order, const Budget& budget) {
        constexpr double first_bits = 8, more_bits = 3;
        raise(model_.score(x.data()));
        try {
            double work = work_of_planning() / std::exp2(more_bits);
            for (double bits = std::min(first_bits, limits_.bits); bits <= limits_.bits; bits += more_bits) {
                if (std::exp2(more_bits) * work > speed_ * budget.seconds_left()) break;
                work = condition(x, order, bits, budget);
            }
        } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the bound so far stands
        }
    }

    Bounds bounds;

private:
    static constexpr double order_share = 0.05, bytes_an_entry = 20, planning_an_item = 200;
    /// An iteration goes over the tables three times: to match, to send and to distribute.
    static constexpr double sweeps_an_iteration = 3;
    /// A step in logarithms, with its exponential, takes about as long as this many plain ones.
    static constexpr double steps_a_step = 2.5;

    double affordable(double passes, const Budget& budget) const {
        return speed_ * budget.seconds_left() / (sweeps_an_iteration * passes);
    }

    /// A plan and its successor are never held at once. Each keeps two doubles for an entry, and a quarter is spare.
    double most_entries() const { return limits_.common.memory_limit.budget() / bytes_an_entry; }
    double work_of_planning() const { return planning_an_item * (model_.num_vars() + model_.num_factors()); }

    BucketPlan sized_plan(double work, const Budget& budget) const {
        constexpr double least_work = 4, plans_tried = 4;
        budget.spend(plans_tried * work_of_planning());
        return orders_.plan_within(std::max(work, least_work), most_entries(), budget.progress(), limits_.bits);
    }

    void raise(double log_z) { bounds.lower = std::max(bounds.lower, log_z - bound_slack(log_z)); }

    /// Goes on with `run`. Where the marginals stop settling, or the bound rises, the shifts take shorter steps.
    void iterate(BucketRun& run, Goal goal, double passes, const Budget& budget, const Progress& hard) try {
        constexpr double stalled = 0.9, shorter = 0.7, shortest = 0.25, timeable_seconds = 2e-3;
        BucketElimination& buckets = *run.buckets;
        const bool exact = buckets.plan().exact();
        const double most = std::min(passes, static_cast<double>(limits_.max_iter));
        const double work = sweeps_an_iteration * buckets.plan().work();
        double step = 1, seconds = -infinity;
        while (static_cast<double>(run.iterations) < most && run.residual > limits_.tol &&
               seconds < budget.seconds_left()) {
            const double start = budget.now(), log_z = buckets.forward(step, hard);
            if (log_z == -infinity) throw ImpossibleEvidence();
            if (goal == Goal::bound) bounds.upper = std::min(bounds.upper, log_z + bound_slack(log_z));
            if (goal == Goal::bound && log_z > run.log_z) step /= 2;
            std::vector<double> marginals = buckets.backward(hard);
            const double residual = run.iterations > 0 ? mean_distance(model_, marginals, run.marginals) : infinity;
            if (goal == Goal::propagate && run.iterations > 1 && residual > stalled * run.residual)
                step = std::max(shortest, shorter * step);
            run.marginals = std::move(marginals);
            run.log_z = log_z;
            run.residual = exact ? 0 : residual;
            run.exact = exact;
            if (exact) bounds = {log_z, log_z};
            budget.spend(steps_a_step * work);
            seconds = budget.now() - start;
            if (budget.timed() && seconds > timeable_seconds) speed_ = work / seconds;
            hard.report("mini-bucket passes", static_cast<double>(++run.iterations));
        }
    } catch (const OutOfTime&) {
        run.buckets.reset();
    }

    /// Sums over all but a cutset, which stays as in `x`. Returns the steps that it took, or infinity to say stop.
    double condition(const Assignment& x, const std::vector<Index>& whole_order, double bits, const Budget& budget) {
        Block block = block_along(model_, whole_order, bits);
        const Submodel rest = Cutter(model_).cut_with_constant(std::move(block.free), x);
        BucketPlan plan(rest.model, std::move(block.order), most_bucket_bits, budget.progress());
        if (!plan.exact() || static_cast<double>(plan.message_entries()) > most_entries() / 2) return infinity;
        const double work = plan.work();
        budget.spend(steps_a_step * work + work_of_planning());
        BucketElimination buckets(rest.model, std::move(plan), Goal::bound, limits_.common.threads);
        raise(buckets.forward(1, budget.progress()));
        return rest.model.num_vars() == x.size() ? infinity : work;
    }

    const ScoreModel& model_;
    BucketLimits limits_;
    BucketOrders orders_;
    double speed_ = 1 / (steps_a_step * step_seconds);  // of a plan's work, a second
};

}  // namespace factorix::detail
