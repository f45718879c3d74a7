// Mini-buckets for Z and marginals, as large as the time and the memory allow. Plans grow sixteenfold from one to the
// next; the earlier ones cost little, give an answer should time run out, and measure the speed that sizes the last.
// The lower bound on Z fixes some variables at a good assignment, just enough of them to sum over the rest exactly.
#pragma once
#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include <factorix/infer/answers.hpp>
#include <factorix/methods/wmb/cutset.hpp>
#include <factorix/methods/wmb/elimination.hpp>
#include <factorix/scores/estimate.hpp>
#include <factorix/scores/submodel.hpp>

namespace factorix::detail {

struct BucketLimits {
    std::size_t threads = 0;
    MemoryLimit memory;
    std::uint64_t seed = 0;
    double bits = most_bucket_bits;
    /// The most steps for one pass.
    double work = infinity;
    std::size_t max_iter = 10;
    double tol = 1e-6;
};

/// What the passes over one plan came to.
struct BucketRun {
    /// Null if there was no time for one pass.
    std::unique_ptr<BucketElimination> buckets;
    std::vector<double> marginals;
    double log_z = infinity;
    bool exact = false;
    std::size_t iterations = 0;
    /// The mean Hellinger distance of the marginals from those of the last iteration, and of the last plan.
    double residual = infinity, change = infinity;
};

/// Bounds on ln Z that take one look at each table.
inline Bounds plain_bounds(const ScoreModel& model) {
    Bounds bounds{-infinity, model.factor_peaks()};
    for (Index i = 0; i < model.num_vars(); ++i) bounds.upper += log_sum_exp(model.unary_of(i));
    bounds.upper += 100 * rounding_of(bounds.upper);
    return bounds;
}

class BucketAnalysis {
public:
    using Goal = BucketElimination::Goal;

    BucketAnalysis(const ScoreModel& model, const BucketLimits& limits, const Progress& progress)
        : bounds(plain_bounds(model)),
          model_(model),
          limits_(limits),
          orders_(model, std::min({limits.work, 2e7 * progress.seconds_left(), 2e8}), limits.seed, progress) {}

    /// Returns the run of the largest plan that the deadline allows for about `passes` iterations. It ends early when
    /// two plans agree within `agreement`. Throws `ImpossibleEvidence` if Z turns out to be 0.
    BucketRun refine(Goal goal, double passes, double agreement, const Progress& progress) {
        BucketRun best;
        double done = 0;
        for (double work = 2e5 + 300.0 * model_.num_vars(); !best.exact && best.change > agreement; work *= 16) {
            const double affordable = std::min(limits_.work, speed_ * progress.seconds_left() / (3 * passes));
            const bool last = best.buckets && work * 4 > affordable;
            BucketPlan plan = sized_plan(last ? affordable : std::min(work, limits_.work), progress);
            if (last && !plan.exact()) {
                BucketPlan whole = sized_plan(std::min(limits_.work, speed_ * progress.seconds_left() / 2.5), progress);
                if (whole.exact()) plan = std::move(whole);
            }
            if (plan.work() > 1.5 * done || plan.exact()) {
                done = plan.work();
                if (!supersede(best, std::move(plan), goal, last ? 10 * passes : passes, progress)) break;
            }
            if (last || progress.out_of_time()) break;
        }
        return best;
    }

    /// The same without a deadline: the largest plan within the limits, straight away.
    BucketRun run_largest(Goal goal, const Progress& progress) {
        BucketRun run;
        iterate(run, sized_plan(limits_.work, progress), goal, infinity, progress);
        return run;
    }

    /// Raises the lower bound, by fixing a cutset as in `x` or, if that is empty, at about the states that `run`
    /// favours.
    void raise_lower_bound(const BucketRun& run, Assignment x, const Progress& progress) {
        if (run.exact || !run.buckets) return;
        if (x.empty()) x = run.buckets->decode();
        if (model_.score(x.data()) == -infinity) {
            x = PossibleSearch(model_)
                    .persist(run.marginals.empty() ? model_.unary : run.marginals, 3e7, progress)
                    .value_or(x);
        }
        raise(model_.score(x.data()));
        try {
            double work = 0;
            for (double bits = std::min(8.0, limits_.bits); bits <= limits_.bits && bounds.lower > -infinity;
                 bits += 3) {
                if (8 * work > std::min(limits_.work, speed_ * progress.seconds_left())) break;
                work = condition(x, run.buckets->plan().order(), bits, progress);
            }
        } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the bound so far stands
        }
    }

    Bounds bounds;

private:
    /// A plan and its successor are never held at once, and each keeps two numbers for an entry.
    double most_entries() const { return limits_.memory.budget() / 20; }

    BucketPlan sized_plan(double work, const Progress& progress) const {
        return orders_.plan_within(std::max(work, 4.0), most_entries(), progress, limits_.bits);
    }

    void raise(double log_z) { bounds.lower = std::max(bounds.lower, log_z - 100 * rounding_of(log_z)); }

    /// Runs `plan` in place of `best`. Returns false if time ran out, and then keeps the marginals that there were.
    bool supersede(BucketRun& best, BucketPlan plan, Goal goal, double passes, const Progress& progress) {
        best.buckets.reset();
        BucketRun run;
        try {
            iterate(run, std::move(plan), goal, passes, progress);
        } catch (const OutOfTime&) {
            if (run.iterations < 3 && !best.marginals.empty()) return best.buckets = std::move(run.buckets), false;
        }
        if (run.iterations == 0) return false;
        if (!best.marginals.empty()) run.change = mean_distance(model_, best.marginals, run.marginals);
        best = std::move(run);
        return !progress.out_of_time();
    }

    void iterate(BucketRun& run, BucketPlan plan, Goal goal, double passes, const Progress& progress) {
        const bool exact = plan.exact();
        auto fresh = std::make_unique<BucketElimination>(model_, std::move(plan), goal, limits_.threads);
        BucketElimination& buckets = *fresh;
        const double most = std::min(passes, static_cast<double>(limits_.max_iter));
        for (double step = 1, seconds = 0;
             static_cast<double>(run.iterations) < most && seconds < progress.seconds_left();) {
            const double start = Progress::now(), log_z = buckets.forward(step, progress);
            if (log_z == -infinity) throw ImpossibleEvidence();
            if (fresh) run.buckets = std::move(fresh);
            if (goal == Goal::bound || exact) bounds.upper = std::min(bounds.upper, log_z + 100 * rounding_of(log_z));
            if (goal == Goal::bound && log_z > run.log_z) step /= 2;
            std::vector<double> marginals = buckets.backward(progress);
            const double residual = run.iterations > 0 ? mean_distance(model_, marginals, run.marginals) : infinity;
            if (goal == Goal::propagate && run.iterations > 1 && residual > 0.9 * run.residual)
                step = std::max(0.25, 0.7 * step);
            run.marginals = std::move(marginals);
            run.log_z = log_z;
            run.residual = exact ? 0 : residual;
            ++run.iterations;
            seconds = Progress::now() - start;
            if (seconds > 2e-3) speed_ = (exact ? 2 : 3) * buckets.plan().work() / seconds;
            progress.report("mini-bucket passes", static_cast<double>(run.iterations));
            if (run.residual <= limits_.tol) break;
        }
        run.exact = exact && run.iterations > 0;
        if (run.exact) bounds = {run.log_z, run.log_z};
    }

    /// Sums over all but a cutset, which stays as in `x`. Returns the steps that it took, or infinity to say stop.
    double condition(const Assignment& x, const std::vector<Index>& whole_order, double bits,
                     const Progress& progress) {
        Block block = block_along(model_, whole_order, bits);
        const Submodel rest = Cutter(model_).cut_with_constant(std::move(block.free), x);
        BucketPlan plan(rest.model, std::move(block.order), most_bucket_bits, progress);
        if (!plan.exact() || static_cast<double>(plan.message_entries()) > most_entries() / 2) return infinity;
        const double work = plan.work();
        raise(BucketElimination(rest.model, std::move(plan), Goal::bound, limits_.threads).forward(1, progress));
        return rest.model.num_vars() == x.size() ? infinity : work;
    }

    const ScoreModel& model_;
    BucketLimits limits_;
    BucketOrders orders_;
    double speed_ = 2e8;  // steps a second
};

}  // namespace factorix::detail
