// Marginals, ln Z and bounds on it within a deadline, for a model too wide to solve exactly.
//
// BP answers first, and weighted mini-buckets bound Z. Join-graph propagation, with clusters as large as the time
// allows, and GBP, on the short loops, offer better marginals. Two samplers then get a trial each: importance sampling
// from the join graph, which copes with zeros, and parallel tempering, which copes with frustration. The one whose
// independent runs agree better gets the remaining time. It picks the deterministic answer nearest to its own, and
// corrects that wherever the two differ by more than its noise. A model too large for any of that gets BP, with a
// fallback where that oscillates.
#pragma once
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <factorix/infer/method.hpp>
#include <factorix/methods/auto/approximate_beliefs.hpp>
#include <factorix/methods/auto/network_bound.hpp>
#include <factorix/methods/tempering/ladder.hpp>
#include <factorix/methods/wmb/analysis.hpp>
#include <factorix/methods/wmb/importance.hpp>
#include <factorix/scores/wide_factors.hpp>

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
        const double ceiling = network_bound(caller_.model(), request_.findings);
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
        bounds.upper = std::min(bounds.upper, ceiling + 100 * rounding_of(ceiling));
        out_->known_log_z =
            std::clamp(out_->known_log_z.value_or(bounds.upper), std::min(bounds.lower, bounds.upper), bounds.upper);
        return out_;
    }

private:
    using Goal = BucketAnalysis::Goal;

    /// Marginals whose error seems to be below this are good enough to stop early.
    static constexpr double accurate = 1e-4;

    /// Seconds for each variable of each factor, in which a method cannot be stopped or has nothing to show.
    static constexpr double mean_field_setup = 1.5e-7, trwbp_setup = 6e-7, gibbs_setup = 1.5e-6;

    bool affords(double setup) const {
        const Model& model = caller_.model();
        return progress_.seconds_left() > setup * model.first_edge(model.num_factors());
    }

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
    }

    BeliefsPtr raise_by_mean_field(const Progress& progress) {
        if (part_.model.has_zeros() || !affords(mean_field_setup)) return nullptr;
        BeliefsPtr beliefs = ask("mf[max_iter=100,tol=1e-3]", progress, out_->guide).second;
        if (beliefs)
            out_->bounds.lower =
                std::max(out_->bounds.lower, beliefs->bounds.lower - 100 * rounding_of(beliefs->bounds.lower));
        return beliefs;
    }

    void raise_by_likeliest_states() {
        const Model& model = caller_.model();
        if (out_->marginals.empty()) throw OutOfTime("no method had an answer within the limits on time and memory");
        if (out_->bounds.lower > -infinity) return;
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
        const BeliefsPtr later = !converged && out_->info.iterations >= 30 && affords(2 * mean_field_setup)
                                     ? ask("bp[max_iter=5,tol=0]", progress_, out_->guide).second
                                     : nullptr;
        const bool samples = later && !part_.model.has_zeros() && affords(gibbs_setup + mean_field_setup);
        BeliefsPtr other = raise_by_mean_field(progress_.within((samples ? 0.2 : 0.7) * progress_.seconds_left()));
        if (!later) return;
        const auto prefer = [&](const char* method, std::size_t least_sweeps) {
            BeliefsPtr found = ask(method, progress_.within(0.8 * progress_.seconds_left())).second;
            if (found && found->info.iterations >= least_sweeps) other = std::move(found);
        };
        if (samples && affords(gibbs_setup / 1.5)) prefer("gibbs[max_iter=1000000]", 100);
        if (!other && affords(trwbp_setup)) prefer("trwbp[damping=0.3,tol=1e-5]", 5);
        if (other) replace_unsettled(*later, *other);
    }

    /// BP mostly oscillates in patches, and elsewhere beats the fallbacks. So only the variables whose beliefs differ
    /// in a `later` sweep change: to a sampler's, or else to a mean, since mean field alone is far too sure.
    void replace_unsettled(const Beliefs& later, const Beliefs& other) {
        const Model& model = caller_.model();
        const double trust = other.info.method == "gibbs" ? 1 : 0.25;
        const auto settled = [](double a, double b) { return std::abs(a - b) < 0.01; };
        for (Index i = 0; i < model.num_vars(); ++i) {
            const std::size_t first = model.state_offset(i);
            double* own = &out_->marginals[first];
            if (std::equal(own, own + model.states(i), &later.marginals[first], settled)) continue;
            for (State s = 0; s < model.states(i); ++s) {
                const double mean = (own[s] + later.marginals[first + s]) / 2;
                own[s] = mean + trust * (other.marginals[first + s] - mean);
            }
        }
        out_->info.method += "+" + other.info.method;
        out_->info.converged = other.info.converged;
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
    double seconds_;
    Reduction part_;

    std::vector<Candidate> candidates_;
    Estimate weighted_, tempered_;
    std::shared_ptr<ApproximateBeliefs> out_ = std::make_shared<ApproximateBeliefs>();
};

}  // namespace factorix::detail
