// Marginals, ln Z and bounds on it within a deadline, for a model too wide to solve exactly.
//
// BP answers first, and weighted mini-buckets bound Z. Join-graph propagation, with clusters as large as the time
// allows, and GBP, on the short loops, offer better marginals. Two samplers then get a trial each: importance sampling
// from the join graph, which copes with zeros, and parallel tempering, which copes with frustration. The one whose
// independent runs agree better gets the remaining time. It picks the deterministic answer nearest to its own, and
// corrects that wherever the two differ by more than its noise. A model too large for any of that gets BP, with a
// fallback if that oscillates.
#pragma once
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <factorix/infer/buckets/analysis.hpp>
#include <factorix/infer/buckets/importance.hpp>
#include <factorix/infer/method.hpp>
#include <factorix/infer/portfolio/approximate_beliefs.hpp>
#include <factorix/infer/portfolio/tempering.hpp>
#include <factorix/infer/scores/wide_factors.hpp>

namespace factorix::detail {

class Portfolio {
public:
    /// `request` has a deadline.
    Portfolio(const Solver& caller, const Registry& registry, const Request& request)
        : caller_(caller),
          common_(caller.common()),
          registry_(registry),
          request_(request),
          progress_(request.progress.within(0.96 * request.progress.seconds_left())),
          seconds_(progress_.seconds_left()),
          part_(simplified(narrowed(caller.model()), request.findings, progress_)) {}

    BeliefsPtr run() {
        const ScoreModel& model = part_.model;
        out_->findings = request_.findings;
        out_->bounds = plain_bounds(model);
        const double entries = model.expanded_size();
        const double setup_seconds = 2e-5 * model.num_vars() + 3e-6 * model.num_factors() + 3e-8 * entries;
        if (setup_seconds > std::max(0.8 * seconds_, 0.01) || entries > 2 * most_expanded_entries) {
            answer_large();
        } else {
            ask_bp(share(0.08));
            raise_by_mean_field(share(0.03));
            const BucketRun run = setup_seconds < std::max(0.25 * seconds_, 0.01) ? eliminate() : BucketRun();
            if (!run.exact) improve(run);
        }
        Bounds& bounds = out_->bounds;
        if (!out_->info.exact) raise_by_likeliest_states();
        out_->known_log_z =
            std::clamp(out_->known_log_z.value_or(bounds.upper), std::min(bounds.lower, bounds.upper), bounds.upper);
        return out_;
    }

private:
    using Goal = BucketAnalysis::Goal;

    /// Marginals whose error seems to be below this are good enough to stop early.
    static constexpr double accurate = 1e-4;

    Progress share(double fraction) const { return progress_.within(fraction * seconds_); }

    /// Runs another method. It may be of no use here, but what it proves impossible is so.
    std::pair<SolverPtr, BeliefsPtr> ask(const MethodSpec& method, const Progress& progress,
                                         BeliefsPtr start = nullptr) const {
        try {
            // These methods need a few times the model's own memory, which is the least that any answer takes.
            CommonOptions options = common_;
            const auto size = static_cast<double>(caller_.model().numbers().size() + caller_.model().total_states());
            if (options.memory_limit.bytes > 0)
                options.memory_limit.bytes = std::max(options.memory_limit.bytes, 1e6 + 100 * size);
            SolverPtr solver = registry_.plan(caller_.model(), method, {nullptr, progress, true}, options);
            return {solver, solver->marginals({request_.findings, std::nullopt, std::move(start), progress})};

        } catch (const TooLarge&) {
            return {};
        } catch (const OutOfTime&) {
            return {};
        }
    }

    void adopt(const Beliefs& beliefs) {
        out_->marginals = beliefs.marginals;
        out_->info = beliefs.info;
        out_->info.exact = false;
    }

    void ask_bp(const Progress& progress) {
        const double start = Progress::now();
        for (const char* method : {"bp[max_iter=200,tol=1e-7]", "bp[max_iter=500,tol=1e-6,damping=0.5]"}) {
            auto [solver, beliefs] = ask(method, progress, out_->guide ? out_->guide : request_.start);
            if (!beliefs) return;
            adopt(*beliefs);
            out_->guide_solver = std::move(solver);
            out_->guide = std::move(beliefs);
            if (out_->info.converged || progress.seconds_left() < Progress::now() - start) break;
        }
        out_->known_log_z = out_->guide->log_z(progress);
        bp_seconds_ = Progress::now() - start;
    }

    BeliefsPtr raise_by_mean_field(const Progress& progress) {
        if (part_.model.has_zeros() || progress_.seconds_left() < bp_seconds_) return nullptr;
        BeliefsPtr beliefs = ask("mf[max_iter=100,tol=1e-3]", progress, out_->guide).second;
        if (beliefs)
            out_->bounds.lower =
                std::max(out_->bounds.lower, beliefs->bounds.lower - 100 * rounding_of(beliefs->bounds.lower));
        return beliefs;
    }

    void raise_by_likeliest_states() {
        const Model& model = caller_.model();
        if (out_->marginals.empty()) throw OutOfTime("no method had an answer within the limits on time and memory");
        if (out_->bounds.lower > -infinity || progress_.out_of_time()) return;
        Assignment x(model.num_vars());
        for (Index i = 0; i < x.size(); ++i)
            x[i] = best_state({&out_->marginals[model.state_offset(i)], model.states(i)});
        const double score = request_.findings.log_score(model, x.data());
        out_->bounds.lower = score - 100 * rounding_of(score);
    }

    void answer_large() {
        ask_bp(progress_.within(0.5 * progress_.seconds_left()));
        const bool converged = out_->info.converged;
        // BP that was only short of time is still the best there is; one that had sweeps enough is oscillating.
        const bool oscillating = !converged && out_->info.iterations >= 30;
        const BeliefsPtr mean_field = raise_by_mean_field(progress_.within(std::min(0.15 * seconds_, bp_seconds_)));
        if (!oscillating) return;
        BeliefsPtr other =
            part_.model.has_zeros()
                ? nullptr
                : ask("gibbs[max_iter=1000000]", progress_.within(0.8 * progress_.seconds_left())).second;
        if (other && other->info.iterations < 100) other = mean_field;
        if (!other && !progress_.out_of_time())
            other = ask("trwbp[damping=0.3,tol=1e-5]", progress_.within(0.8 * progress_.seconds_left())).second;
        if (other) adopt(*other);
    }

    /// A deterministic approximation, by the states of the simplified model.
    struct Candidate {
        RunInfo info;
        std::vector<double> marginals;
        std::optional<double> log_z;
    };

    void propose(const BeliefsPtr& beliefs) {
        if (!beliefs) return;
        Candidate candidate{beliefs->info, part_.project_marginals(beliefs->marginals, caller_.model()),
                            beliefs->log_z(progress_)};
        candidate.info.exact = false;
        if (!candidate.marginals.empty()) candidates_.push_back(std::move(candidate));
    }

    /// A most probable assignment is where the lower bound best fixes its cutset. Empty if none is found.
    Assignment find_mode(const Progress& progress) const {
        try {
            const SolverPtr search =
                registry_.plan(narrowed(caller_.model()), "wmb", {nullptr, progress, true}, common_);
            const std::optional<Optimum> best =
                search->most_probable({request_.findings, std::nullopt, nullptr, progress});
            return best ? part_.project(best->assignment) : Assignment();
        } catch (const OutOfTime&) {
            return {};
        } catch (const TooLarge&) {
            return {};
        }
    }

    /// Tightens the bounds, and returns the run of join-graph propagation; or settles the answer, if that is exact.
    BucketRun eliminate() {
        const ScoreModel& model = part_.model;
        BucketLimits limits{common_.threads, common_.memory_limit, common_.seed};
        limits.max_iter = 60;
        BucketAnalysis analysis(model, limits, share(0.5));
        BucketRun run = analysis.refine(Goal::bound, 2, -1, share(0.08));
        if (!run.exact) {
            const Assignment mode = find_mode(share(0.03));
            analysis.raise_lower_bound(run, mode, share(0.03));
            run = BucketRun();
            run = analysis.refine(Goal::propagate, 8, accurate / 3, share(0.2));
        }
        out_->bounds = {std::max(out_->bounds.lower, analysis.bounds.lower), analysis.bounds.upper};
        if (run.exact) {
            out_->bounds = analysis.bounds;
            settle({{"wmb", true, true, 1}, run.marginals, run.log_z});
        }
        return run;
    }

    void improve(const BucketRun& run) {
        if (run.iterations > 0)
            candidates_.push_back({{"ijgp", false, run.residual < 1e-3, run.iterations}, run.marginals, run.log_z});
        if (run.change > accurate && !progress_.out_of_time()) propose(ask("gbp[tol=1e-6]", share(0.12)).second);
        propose(out_->guide);
        if (!progress_.out_of_time()) sample(run);
        conclude();
    }

    const Estimate& best_estimate() const {
        if (weighted_.mean_variance > tempered_.mean_variance) return tempered_;
        // Importance samples may agree only because their proposal misses a mode. Without zeros, tempering finds it.
        const double noise = std::sqrt(weighted_.mean_variance + tempered_.mean_variance);
        const bool contradicted = noise < 0.03 && !part_.model.has_zeros() &&
                                  mean_distance(part_.model, weighted_.marginals, tempered_.marginals) > 2 * noise;
        return contradicted ? tempered_ : weighted_;
    }

    void sample(const BucketRun& run) {
        const double left = progress_.seconds_left();
        std::optional<ImportanceSampler> importance;
        const auto draw = [&](const Progress& progress) {
            importance->draw(infinity, common_.threads, progress);
            weighted_ = importance->estimate();
        };

        if (run.buckets) {
            importance.emplace(*run.buckets, common_.seed);
            draw(progress_.within(0.08 * left));
        }
        if (progress_.out_of_time()) return;
        Tempering tempering(part_.model, part_.model.num_vars() < 300 ? 4 : 2, common_.seed, common_.threads);
        tempering.warm_up(progress_.within(0.1 * left));
        tempering.sample(progress_.within(0.12 * left));
        tempered_ = tempering.estimate();
        // Enough, if the last two join graphs agree and the samples see no fault in them.
        const Estimate& best = best_estimate();
        if (run.change < accurate && best.mean_variance < 1e-4 &&
            mean_distance(part_.model, run.marginals, best.marginals) < 1.5 * std::sqrt(best.mean_variance))
            return;
        if (importance && &best == &weighted_) return draw(progress_);
        if (tempered_.mean_variance > 0.02 * 0.02) {  // the chains are still far from settled
            tempering.sample(progress_.within(0.1 * left));
            if (progress_.seconds_left() > 0.3 * left) tempering.discard();
        }
        tempering.sample(progress_);
        tempered_ = tempering.estimate();
    }

    /// Takes the candidate nearest to the samples, or else the first that converged, and lets the samples correct it.
    void conclude() {
        const Estimate& estimate = best_estimate();
        const auto distance = [&](const Candidate& candidate) {
            if (!estimate.usable()) return candidate.info.converged ? 0.0 : 1.0;
            double total = 0;
            for (Index i = 0; i < part_.model.num_vars(); ++i)
                total += squared_distance(part_.model, i, candidate.marginals, estimate.marginals);
            return total;
        };
        const auto nearer = [&](const Candidate& a, const Candidate& b) { return distance(a) < distance(b); };
        if (candidates_.empty() && !estimate.usable()) return;
        Candidate best =
            candidates_.empty() ? Candidate() : *std::min_element(candidates_.begin(), candidates_.end(), nearer);
        if (weighted_.log_z_error < 0.2) best.log_z = weighted_.log_z;
        if (estimate.usable()) {
            best.info.method +=
                concat(candidates_.empty() ? "" : "+", &estimate == &weighted_ ? "importance" : "tempering");
            best.info.converged = best.info.converged || estimate.mean_variance < 1e-4;
            best.info.diagnostics = {{"samples", estimate.samples},
                                     {"sampling_error", std::sqrt(estimate.mean_variance)}};
            best.marginals = blended(part_.model, std::move(best.marginals), estimate);
        }
        settle(best);
    }

    void settle(const Candidate& answer) {
        out_->info = answer.info;
        if (answer.log_z) out_->known_log_z = answer.log_z;
        part_.lift_marginals(answer.marginals, caller_.model(), out_->marginals);
    }

    const Solver& caller_;
    const CommonOptions& common_;
    const Registry& registry_;
    const Request& request_;
    Progress progress_;
    double seconds_, bp_seconds_ = 0;
    Reduction part_;

    std::vector<Candidate> candidates_;
    Estimate weighted_, tempered_;
    std::shared_ptr<ApproximateBeliefs> out_ = std::make_shared<ApproximateBeliefs>();
};

}  // namespace factorix::detail
