// Gibbs sampling. A sweep redraws each free variable from  P(x_i | the rest) ~ prod_{I containing i} f_I,  colour by
// colour, in many independent chains. Beliefs are frequencies. A run has converged if the halves of the chains agree on
// every state (see GibbsTally), and the zeros of the model hide nothing from them (see GibbsStarts).
// S. Geman and D. Geman, IEEE Trans. PAMI 6, 1984.
#pragma once
#include <functional>
#include <memory>
#include <mutex>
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

class GibbsBeliefs : public Beliefs {
public:
    explicit GibbsBeliefs(GibbsRecipe how) : recipe(std::move(how)) {}

    bool joint(Span<const Index> vars, double* out, const Progress& progress) const override {
        const std::size_t size = table_size(recipe.model.vars_at(vars));
        std::fill_n(out, size, 0.0);
        repeat(progress, [&](const GibbsChains& chains) { count(chains, vars, out); });
        scale_to_one(out, size);
        return true;
    }

    /// One repeat of the run serves all the factors.
    bool factor_belief(Index f, double* out, const Progress& progress) const override {
        const Model& model = recipe.model;
        const std::lock_guard lock(mutex_);
        if (factor_begin_.empty()) {
            std::vector<std::size_t> begin{0};
            for (Index g = 0; g < model.num_factors(); ++g) begin.push_back(begin.back() + model.table(g).size());
            // Past what the limit leaves, `joint` serves one table at a time.
            if (static_cast<double>(sizeof(double) * begin.back()) > recipe.table_bytes) return false;
            factor_counts_.assign(begin.back(), 0.0);
            repeat(progress, [&](const GibbsChains& chains) {
                for (Index g = 0; g < model.num_factors(); ++g)
                    count(chains, model.scope(g), &factor_counts_[begin[g]]);
            });
            factor_begin_ = std::move(begin);
        }
        std::copy_n(&factor_counts_[factor_begin_[f]], model.table(f).size(), out);
        scale_to_one(out, model.table(f).size());
        return true;
    }

    GibbsRecipe recipe;
    std::vector<Assignment> last;

private:
    /// The same sweeps again, however long they take now, so that every belief is of the same samples.
    void repeat(const Progress& progress, const GibbsRun::Observer& observe) const {
        const Progress untimed = progress.untimed();
        GibbsRun(recipe, untimed).run(info.iterations, observe);
    }

    void count(const GibbsChains& chains, Span<const Index> vars, double* counts) const {
        for (std::size_t chain = 0; chain < chains.size(); ++chain) {
            std::size_t at = 0;
            for (std::size_t a = vars.size(); a-- > 0;)
                at = at * recipe.model.states(vars[a]) + chains.state(chain, vars[a]);
            ++counts[at];
        }
    }

    mutable std::mutex mutex_;
    mutable std::vector<std::size_t> factor_begin_;
    mutable std::vector<double> factor_counts_;
};

class GibbsSolver : public Solver {
public:
    using Options = GibbsOptions;

    static MethodInfo info() {
        return {"gibbs",
                "Gibbs sampling in many chains.",
                gives_marginals | gives_map | takes_logs,
                "",
                {{"burnin", "burn_in"}}};
    }

    GibbsSolver(Model model, const Options& options, const Setup& /*setup*/)
        : Solver(std::move(model), options), options_(options) {
        const GibbsSchedule schedule(options);
        const auto chains = static_cast<double>(options.chains), vars = static_cast<double>(this->model().num_vars());
        if (options.keep_samples) kept_ = static_cast<double>(schedule.draws(schedule.sweeps)) * chains * vars;
        const double tallies = (chains + chains_a_block) * static_cast<double>(this->model().total_states());
        const double bytes = sizeof(State) * (kept_ + tallies + 2 * chains * vars);  // with each chain's start and end
        options.memory_limit.require(bytes, "Gibbs sampling with these options");
        table_bytes_ = (options.memory_limit.budget() - bytes) / 2;  // a vector doubles as it grows
    }

    BeliefsPtr marginals(const Request& request) const override {
        auto out = std::make_shared<GibbsBeliefs>(recipe(request));
        GibbsRun run(out->recipe, request.progress);
        out->samples.reserve(static_cast<std::size_t>(kept_));
        const GibbsRun::Observer keep = [&](const GibbsChains& chains) {
            for (std::size_t chain = 0; chain < chains.size(); ++chain) {
                for (Index i = 0; i < model().num_vars(); ++i) out->samples.push_back(chains.state(chain, i));
            }
        };
        const std::size_t done = run.run(run.planned_sweeps(), options_.keep_samples ? keep : nullptr);
        out->info =
            run.verdict(done, out->recipe.starts.empty() || !run.scores().has_zeros() || request.start->info.converged);
        out->marginals = run.frequencies();
        out->last = run.states();
        out->recipe.timed_burn_in = run.burn_in();
        out->variances = run.variances();
        double error = 0;
        for (const double variance : out->variances) error += std::sqrt(variance);
        const std::size_t free = model().num_vars() - request.findings.observed.size();
        if (!out->variances.empty() && free > 0) out->info.error = error / static_cast<double>(free);
        return out;
    }

    /// The best of the counted states.
    std::optional<Optimum> most_probable(const Request& request) const override {
        if (request.query) throw Unsupported("Gibbs sampling gives no marginal MAP; use method 'jtree' or 'auto'");
        const GibbsRecipe how = recipe(request);
        GibbsRun run(how, request.progress);
        Optimum best;
        Assignment x(model().num_vars());
        const auto finished = [&] { return !best.assignment.empty() && run.out_of_time(); };
        const auto consider = [&](const Assignment& candidate) {
            const double score = run.scores().score(candidate.data());
            if (score > best.log_score) best.assignment = candidate;
            best.log_score = std::max(best.log_score, score);
        };
        const std::size_t done = run.run(run.planned_sweeps(), [&](const GibbsChains& chains) {
            for (std::size_t chain = 0; chain < chains.size() && !finished(); ++chain) consider(chains.read(chain, x));
        });
        for (const Assignment& last : run.states()) {
            if (!finished()) consider(last);
        }
        best.info = run.verdict(done, true);
        return best;
    }

private:
    /// A warm start goes on from the earlier chains if they answered the same question.
    GibbsRecipe recipe(const Request& request) const {
        GibbsRecipe how{model(), request.findings, options_};
        how.work = request.work;
        how.table_bytes = table_bytes_;
        const auto* earlier = dynamic_cast<const GibbsBeliefs*>(request.start.get());
        if (earlier != nullptr && earlier->recipe.model.same_numbers(model()) &&
            earlier->last.size() == options_.chains && earlier->recipe.findings.observed == how.findings.observed &&
            earlier->recipe.findings.likelihoods == how.findings.likelihoods) {
            how.starts = earlier->last;
            how.generation = earlier->recipe.generation + 1;
        }
        return how;
    }

    Options options_;
    double kept_ = 0, table_bytes_ = 0;
};

inline void register_gibbs(Registry& registry) { registry.add<GibbsSolver>(); }

}  // namespace factorix::detail
