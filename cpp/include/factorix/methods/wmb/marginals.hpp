// Marginals and ln Z from mini-buckets: passes over them, and then particles that their messages guide.
#pragma once
#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include <factorix/infer/sampled_beliefs.hpp>
#include <factorix/methods/wmb/analysis.hpp>
#include <factorix/methods/wmb/options.hpp>
#include <factorix/methods/wmb/particles.hpp>
#include <factorix/scores/wide_factors.hpp>

namespace factorix::detail {

class BucketMarginals {
public:
    using Goal = BucketElimination::Goal;

    BucketMarginals(const Model& model, const Request& request, const BucketOptions& options, Goal goal)
        : model_(model),
          options_(options),
          goal_(goal),
          open_ended_(request.progress.seconds_left() == infinity && request.work == infinity),
          budget_(Budget(leaving_time_to_pool(request, model, "mini-bucket elimination"), open_ended_ ? infinity : 0)
                      .share(1 - wrapping_up)),
          samples_(options.samples ? static_cast<double>(*options.samples)
                   : open_ended_   ? default_samples
                                   : infinity),
          part_(simplified(narrowed(model), request.findings, set_up_progress(budget_.progress(), model))),
          out_(std::make_shared<SampledBeliefs>(model)) {
        if (request.deterministic) samples_ = 0;
    }

    BeliefsPtr run() {
        // Orders and plans for a pass take about so many steps for each variable and factor, mostly uninterrupted.
        constexpr double planning_steps = 700;
        reserving(budget_.progress(), planning_steps * (part_.model.num_vars() + part_.model.num_factors()),
                  "mini-bucket elimination");
        const Budget passes = open_ended_ && !options_.ibound ? budget_.within(default_seconds)
                                                              : budget_.share(samples_ > 0 ? passing : 1 - bounding);
        BucketLimits limits{options_, most_bucket_bits, options_.max_iter, options_.tol};
        if (options_.ibound) limits.bits = static_cast<double>(*options_.ibound);
        std::optional<BucketAnalysis> analysis = prune(limits, passes);
        BucketRun run = open_ended_ && options_.ibound
                            ? analysis->run_largest(goal_, passes)
                            : analysis->refine(goal_, goal_ == Goal::bound ? bound_passes : propagating_passes, passes,
                                               budget_.progress());
        if (run.iterations == 0) throw OutOfTime("the time limit did not allow one pass over the mini-buckets");
        tail_.propagate(part_.model, run.marginals);
        const bool exact = run.exact && tail_.nodes.empty();
        out_->info = {goal_ == Goal::bound ? "wmb" : "ijgp", exact, exact, run.iterations};
        out_->known_log_z = run.log_z;
        part_.lift_marginals(run.marginals, model_, out_->marginals);

        const Estimate estimate = exact ? Estimate() : sample(run);
        if (goal_ == Goal::bound && !run.exact && run.buckets) {
            if (const std::optional<Assignment> x = good_assignment(run, estimate))
                analysis->raise_lower_bound(*x, run.buckets->plan().order(), lower_bound_budget());
        }
        const Bounds bounds = out_->bounds = analysis->bounds;
        const double least = std::min(std::max(bounds.lower, least_possible_score(part_.model)), bounds.upper);
        out_->known_log_z = std::clamp(*out_->known_log_z, least, bounds.upper);
        out_->log_z_error = std::min(out_->log_z_error, bounds.upper - bounds.lower);
        // The passes of `wmb` are of use whenever they stop, for each gives a bound.
        if (!exact) out_->info.converged = goal_ == Goal::bound || out_->info.converged || run.residual <= settled;
        return out_;
    }

private:
    /// With no limit on time or work, the passes take about a second, and so many particles follow.
    static constexpr double default_seconds = 1, default_samples = 1e4;
    /// The shares of the time for the passes, for the lower bound, and for pooling the runs.
    static constexpr double passing = 0.4, bounding = 0.15, wrapping_up = 0.04;
    /// The passes that a plan is sized for. A bound gains most from its first few, whereas marginals must settle.
    static constexpr double bound_passes = 3, propagating_passes = 8;
    /// Marginals that a pass moves by less than this have settled, as far as the approximation is worth.
    static constexpr double settled = 1e-3;

    Budget lower_bound_budget() const { return open_ended_ ? budget_.within(bounding * default_seconds) : budget_; }

    /// Barren variables only disturb the messages of a plan that has to split, and particles reach them exactly.
    std::optional<BucketAnalysis> prune(const BucketLimits& limits, const Budget& passes) {
        std::optional<BucketAnalysis> whole(std::in_place, part_.model, limits, passes);
        if (samples_ == 0) return whole;
        BarrenTail tail(part_.model);
        if (tail.nodes.empty() || whole->can_be_exact(passes)) return whole;
        tail_ = std::move(tail);
        core_ = tail_.core(part_.model);
        return std::optional<BucketAnalysis>(std::in_place, core_, limits, passes);
    }

    Estimate sample(const BucketRun& run) {
        if (samples_ == 0 || !run.buckets || budget_.exhausted()) return {};
        const ParticleProgram program(part_.model, *run.buckets, tail_);
        const std::size_t kept = SampledBeliefs::draws_to_keep(options_.memory_limit, model_.num_vars());
        const Budget budget = budget_.share(goal_ == Goal::bound && !run.exact ? 1 - bounding : 1);
        Estimate estimate = particle_estimate(program, samples_, kept, options_, budget);
        if (!estimate.usable()) return estimate;
        const Buffer<double> passed = out_->marginals;
        out_->adopt(part_, estimate);
        out_->sharpen(passed, goal_ == Goal::propagate && tail_.nodes.empty() ? run.change : infinity);
        // Particles that have degenerated fall short of Z, whereas a fixed point of propagation errs either way.
        if (goal_ == Goal::propagate && estimate.log_z_error > 1 && run.residual <= settled) {
            out_->known_log_z = std::max(run.log_z, estimate.log_z);
            out_->log_z_error = infinity;
        }
        return estimate;
    }

    /// The best of the particles and the buckets' own choice, or else any possible assignment that a search finds.
    std::optional<Assignment> good_assignment(const BucketRun& run, const Estimate& estimate) const {
        constexpr std::size_t most_scored = 64;
        const ScoreModel& model = run.buckets->model();
        Assignment best = run.buckets->decode();
        double best_score = model.score(best.data());
        for (std::size_t k = 0; k < estimate.draws.size(); k += 1 + estimate.draws.size() / most_scored) {
            if (!estimate.draws[k]) continue;
            Assignment x = *estimate.draws[k];
            for (const BarrenTail::Node& node : tail_.nodes) x[node.var] = 0;
            if (const double score = model.score(x.data()); score > best_score) {
                best_score = score;
                best = std::move(x);
            }
        }
        if (best_score > -infinity) return best;
        const Budget budget = lower_bound_budget();
        return PossibleSearch(model).persist(run.marginals, budget.steps_left() / 4, budget.progress());
    }

    const Model& model_;
    const BucketOptions& options_;
    Goal goal_;
    bool open_ended_;
    Budget budget_;
    double samples_;
    Reduction part_;
    BarrenTail tail_;
    ScoreModel core_;
    std::shared_ptr<SampledBeliefs> out_;
};

}  // namespace factorix::detail
