// The outer loop of generalized BP. Left to itself, the double loop takes one sweep a step on the tightest convex
// bound, with momentum, and reviews each stretch of steps:
//  - If it wanders, it moves to the bound whose inner loop is sure to converge, and doubles the sweeps in a step.
//  - If it crawls, it may be in the nearly flat valley between two phases that a symmetric start leads to. It tries
//    once from the phase that it leans to, and stays there if that converges to a lower free energy.
#pragma once
#include <algorithm>
#include <utility>

#include <factorix/methods/gbp/momentum.hpp>
#include <factorix/methods/gbp/options.hpp>

namespace factorix::detail {

class RegionLoop {
public:
    RegionLoop(const RegionPlan& plan, RegionRun& run, const GbpOptions& options, std::size_t most_sweeps_in_all,
               double floor_in_logs, const Progress& progress)
        : plan_(plan),
          run_(run),
          options_(options),
          progress_(progress),
          sweeps_left_(most_sweeps_in_all),
          floor_in_logs_(floor_in_logs),
          single_(options.loop == GbpOptions::Loop::single_loop || (plan.is_forest && options.inner_iter == 0)),
          adaptive_(!single_ && options.inner_iter == 0),
          sweeps_(single_ || adaptive_ ? 1 : options.inner_iter),
          weights_(plan.weights(single_     ? EntropySplit::all
                                : adaptive_ ? EntropySplit::just_convex
                                            : EntropySplit::none)) {}

    RunInfo iterate() {
        run_.rebuild();
        while (going()) {
            const double residual = stretch();
            if (adaptive_ && going()) review(residual);
        }
        info_.exact = plan_.is_forest && info_.converged && info_.residuals.back() < rounding;
        return std::move(info_);
    }

private:
    /// Steps between reviews: a review costs about two sweeps, and needs a trend to see.
    static constexpr std::size_t stretch_length = 64;
    /// Momentum costs a rebuild, so it is spread over several sweeps; easy runs end before it starts.
    static constexpr std::size_t sweeps_per_push = 8, first_push = 32;
    /// Past these, a longer inner loop or a longer trial of the other phase only delays the outer loop.
    static constexpr std::size_t most_sweeps = 32, trial_stretches = 8;
    /// The share of the residual that a stretch leaves if it crawls (two in a row, within `valley`) or has stalled.
    static constexpr double crawling = 0.8, stalled = 0.95, valley = 1e-3;
    /// A residual that is only rounding, and the rise of a log belief that is too slow to lift it into view.
    static constexpr double rounding = 1e-13, settled_growth = 1e-2;

    bool going() const {
        return !info_.converged && info_.iterations < options_.max_iter && sweeps_left_ > 0 && !progress_.out_of_time();
    }

    SweepChange step() {
        if (sweeps_ > 1) tangent_ = run_.state.log_beliefs;
        const double* tangent = sweeps_ > 1 ? tangent_.data() : run_.state.log_beliefs.data();
        SweepChange total;
        for (std::size_t k = 0; k < sweeps_; ++k) {
            const SweepChange change = run_.sweep(weights_, tangent, options_.damping);
            total.include(change);
            if (sweeps_left_ > 0) --sweeps_left_;
            if (k + 1 == sweeps_ || change.residual < options_.tol || progress_.out_of_time()) break;
            progress_.check();
        }
        return total;
    }

    /// Returns the largest residual.
    double stretch() {
        double worst = 0;
        for (std::size_t k = 1; k <= stretch_length && going(); ++k) {
            const bool fresh = run_.is_fresh();
            const SweepChange change = step();
            worst = std::max(worst, change.residual);
            info_.residuals.push_back(change.residual);
            progress_.report("iterations", static_cast<double>(++info_.iterations));
            // A sweep that met an underflow has guessed at some messages, which only the next one can confirm.
            // On a forest the answer is to be exact, which a belief that is held at its floor could spoil.
            const bool floored = plan_.is_forest && change.least_marginal < std::exp(log_floor + 1);
            if (floored) run_.use_logs(floor_in_logs_);
            const bool measured = !floored && change.least_marginal > tiny_belief && !progress_.out_of_time();
            if (measured && change.residual < options_.tol &&
                change.growth < std::max(settled_growth, 100 * options_.tol)) {
                info_.converged = fresh;  // else look again, in case an underflow hides something
                if (!fresh) run_.rebuild();
            } else if (adaptive_ && sweeps_ == 1 && k % sweeps_per_push == 0 && info_.iterations >= first_push &&
                       going()) {
                if (momentum_.push(run_.state)) run_.rebuild();
            }
        }
        return worst;
    }

    void review(double residual) {
        if (residual < 10 * rounding) return;
        const double log_z = run_.log_z();
        crawls_ = residual > crawling * least_residual_ && residual < valley ? crawls_ + 1 : 0;
        if (crawls_ == 2 && !std::exchange(polarised_, true)) return try_polarised(log_z);
        // The residual rises while a run leaves a saddle, but then the estimate rises too.
        if (residual > stalled * least_residual_ && log_z <= best_log_z_ && sweeps_ < most_sweeps) {
            if (sweeps_ == 1) weights_ = plan_.weights(EntropySplit::none);
            sweeps_ *= 2;
            least_residual_ = infinity;
            best_log_z_ = -infinity;
        } else {
            least_residual_ = std::min(least_residual_, residual);
            best_log_z_ = std::max(best_log_z_, log_z);
        }
    }

    void try_polarised(double log_z_to_beat) {
        RegionMessages before = run_.state;
        run_.polarise();
        run_.rebuild();
        RegionMomentum earlier = std::exchange(momentum_, {});
        for (std::size_t k = 0; k < trial_stretches && going(); ++k) stretch();
        if (info_.converged && run_.log_z() >= log_z_to_beat) return;
        info_.converged = false;
        momentum_ = std::move(earlier);
        run_.state = std::move(before);
        run_.rebuild();
    }

    const RegionPlan& plan_;
    RegionRun& run_;
    const GbpOptions& options_;
    const Progress& progress_;
    std::size_t sweeps_left_;
    double floor_in_logs_;
    bool single_, adaptive_, polarised_ = false;
    std::size_t sweeps_, crawls_ = 0;
    RegionWeights weights_;
    Buffer<double> tangent_;
    RegionMomentum momentum_;
    RunInfo info_{"gbp"};
    double least_residual_ = infinity, best_log_z_ = -infinity;
};

}  // namespace factorix::detail
