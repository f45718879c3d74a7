// One run of Gibbs sampling: which sweeps it counts, and what it makes of them.
#pragma once
#include <functional>
#include <optional>
#include <vector>

#include <factorix/infer/iteration.hpp>
#include <factorix/methods/gibbs/chains.hpp>
#include <factorix/methods/gibbs/options.hpp>
#include <factorix/methods/gibbs/starts.hpp>

namespace factorix::detail {

/// Which sweeps, numbered from 0, are counted.
struct GibbsSchedule {
    /// By default a fifth of a run is discarded. A chain that a thousand sweeps leave unsettled fails R-hat anyway.
    static constexpr std::size_t parts_a_burn_in = 5, longest_burn_in = 1000;

    explicit GibbsSchedule(const GibbsOptions& options)
        : sweeps(std::clamp<std::size_t>(options.max_iter, 1, no_index)),
          period(std::min(options.restart.value_or(sweeps), sweeps)),
          burn_in(options.burn_in.value_or(std::min(period / parts_a_burn_in, longest_burn_in))),
          thin(options.thin) {
        if (options.max_iter == 0) {  // nothing is run, so nothing can be amiss
            burn_in = 0;
            thin = 1;
        }
        if (burn_in < period && thin <= period - burn_in) return;
        throw InvalidInput(concat("no sweep would be counted: a chain runs for ", period,
                                  " sweeps, with burn_in=", burn_in, " and thin=", thin));
    }

    /// Ends the run after about `most` sweeps, if that is sooner.
    void shorten(std::size_t most) {
        if (std::max(most, 2 * thin) >= sweeps) return;
        sweeps = std::max(most, 2 * thin);
        period = std::min(period, sweeps);
        burn_in = std::min(period / parts_a_burn_in, period - thin);
    }

    /// How many of the first `done` sweeps are counted.
    std::size_t draws(std::size_t done) const {
        return done / period * per_period() + (std::max(done % period, burn_in) - burn_in) / thin;
    }
    /// The sweep that gives draw k.
    std::size_t sweep_of(std::size_t k) const {
        return k / per_period() * period + burn_in + (k % per_period() + 1) * thin - 1;
    }
    bool counts(std::size_t sweep) const {
        return sweep % period >= burn_in && (sweep % period - burn_in + 1) % thin == 0;
    }
    std::size_t per_period() const { return (period - burn_in) / thin; }

    std::size_t sweeps, period, burn_in, thin;
};

/// A run is fixed by these, so it can be repeated to count what was not asked for at first.
struct GibbsRecipe {
    Model model;
    Findings findings;
    GibbsOptions options;
    std::vector<Assignment> starts{};  ///< Of a run that goes on from another.
    std::uint64_t generation = 0;      ///< How many runs it goes on from.
    double work = infinity;            ///< As in `Request`.
    double table_bytes = 0;            ///< What the memory limit leaves for tabulating.
    /// Where the clock ended the burn-in.
    std::optional<std::size_t> timed_burn_in{};
};

class GibbsRun {
public:
    using Observer = std::function<void(const GibbsChains&)>;

    GibbsRun(const GibbsRecipe& recipe, const Progress& progress)
        : options_(recipe.options),
          schedule_(options_),
          progress_(reserving(progress,
                              steps_a_tally * static_cast<double>(options_.chains + chains_a_block) *
                                  static_cast<double>(recipe.model.total_states()),
                              "gibbs")),
          possible_(recipe.model, recipe.findings, set_up_progress(progress_, recipe.model)),
          starts_(possible_, Random(options_.seed, 2 * recipe.generation)),
          first_(recipe.starts.empty() ? starts_.draw(options_.chains, progress_) : recipe.starts),
          sites_(possible_.scores(), possible_.domains(), first_[0],
                 static_cast<double>(schedule_.sweeps) * chains_a_block, recipe.table_bytes, progress_),
          chains_(possible_.scores(), sites_, options_.chains, options_.threads,
                  Random(options_.seed, 2 * recipe.generation + 1)),
          tally_(possible_.scores()) {
        const double blocks = std::ceil(static_cast<double>(options_.chains) / chains_a_block);
        schedule_.shorten(affordable_sweeps(schedule_.sweeps, recipe.work, steps_a_vector * blocks * sites_.work));
        schedule_.burn_in = recipe.timed_burn_in.value_or(schedule_.burn_in);
    }

    const ScoreModel& scores() const { return possible_.scores(); }

    std::size_t planned_sweeps() const { return std::min(options_.max_iter, schedule_.sweeps); }
    std::size_t burn_in() const { return schedule_.burn_in; }
    bool out_of_time() const { return progress_.out_of_time(); }

    /// Runs up to `sweeps`, and returns how many it did in time. `observe` sees the chains after each counted sweep.
    /// A run that ends within the first burn-in has nothing better than that, and counts it; one of no sweeps, its
    /// starts.
    std::size_t run(std::size_t sweeps, const Observer& observe) {
        // The clock is read after a stint of about a millisecond. Even a sweep of no site has its generators to load.
        constexpr double work_a_stint = 1e7, work_a_sweep = 8;
        const double work = (sites_.work + work_a_sweep) * static_cast<double>(options_.chains + chains_a_block);
        const auto stint = static_cast<std::size_t>(progress_.out_of_time() ? 1 : 1 + work_a_stint / work);
        const bool fixed_burn_in = options_.burn_in || options_.keep_samples;
        const Progress burning =
            progress_.within(fixed_burn_in ? infinity : progress_.seconds_left() / GibbsSchedule::parts_a_burn_in);
        chains_.start_from(first_);
        if (sweeps == 0 && observe) observe(chains_);
        std::size_t done = 0, tallied = 0;
        for (double seconds = 0; done < sweeps && (done == 0 || seconds < progress_.seconds_left());) {
            if (!fixed_burn_in && done > 0 && done < schedule_.burn_in && burning.out_of_time())
                schedule_.burn_in = done;
            const std::size_t warm = schedule_.sweep_of(0), half = schedule_.draws(schedule_.sweeps) / 2;
            const std::size_t middle = half > 0 ? schedule_.sweep_of(half - 1) + 1 : 0;
            if (done > 0 && done % schedule_.period == 0) chains_.start_from(restarts());
            if (done == warm) chains_.clear_counts();
            std::size_t end = std::min({sweeps, done + stint, (done / schedule_.period + 1) * schedule_.period});
            for (const std::size_t stop : {warm, middle}) end = stop > done ? std::min(end, stop) : end;
            if (observe) end = std::min(end, sweeps <= warm ? done + 1 : schedule_.sweep_of(schedule_.draws(done)) + 1);
            const double start = Progress::now();
            const auto counted = [&](std::size_t t) { return t < warm || schedule_.counts(t); };
            chains_.advance(done, end, counted, done == 0 && stint == 1 ? progress_ : progress_.untimed());
            seconds = Progress::now() - start;  // the next stint starts only if it can end in time
            done = end;
            if (observe && (sweeps <= warm || schedule_.counts(done - 1))) observe(chains_);
            if (done == middle) tally_.add(chains_, sites_, tallied = half);
            progress_.report("sweeps", static_cast<double>(done), static_cast<double>(sweeps));
        }
        tally_.add(chains_, sites_, done <= schedule_.sweep_of(0) ? done : schedule_.draws(done) - tallied);
        return done;
    }

    RunInfo verdict(std::size_t done, bool starts_were_trusted) {
        const auto [r_hat, ess] = tally_.diagnose();
        RunInfo info{"gibbs", false, false, done, {}, {{"r_hat", r_hat}, {"ess", ess}}};
        info.converged = done == schedule_.sweeps && r_hat <= options_.max_r_hat && ess >= options_.min_ess &&
                         starts_were_trusted && starts_.explored(tally_.visits, progress_);
        return info;
    }

    Buffer<double> frequencies() const {
        Buffer<double> marginals(tally_.visits.begin(), tally_.visits.end());
        for (Index i = 0; i < scores().num_vars(); ++i) {
            double* marginal = &marginals[scores().offset[i]];
            if (scale_to_one(marginal, scores().states(i)) > 0) continue;
            for (const Assignment& x : first_) ++marginal[x[i]];  // it was never drawn
            scale_to_one(marginal, scores().states(i));
        }
        return marginals;
    }

    std::vector<double> variances() const { return tally_.variances(); }
    std::vector<Assignment> states() const { return chains_.assignments(scores().num_vars()); }

private:
    /// For each chain and state: allocating its count, adding it up and copying out the chain. And for each of the
    /// vector operations in `GibbsSites::work`, most of which gather.
    static constexpr double steps_a_tally = 4, steps_a_vector = 6;

    std::vector<Assignment> restarts() {
        try {
            return starts_.draw(options_.chains, progress_);
        } catch (const OutOfTime&) {
            return first_;
        }
    }

    const GibbsOptions& options_;
    GibbsSchedule schedule_;
    Progress progress_;
    PossibleStarts possible_;
    GibbsStarts starts_;
    std::vector<Assignment> first_;
    GibbsSites sites_;
    GibbsChains chains_;
    GibbsTally tally_;
};

}  // namespace factorix::detail
