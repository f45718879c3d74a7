// Gibbs sampling. A sweep redraws each free variable from  P(x_i | the rest) ~ prod_{I containing i} f_I,  colour by
// colour, in many independent chains. Beliefs are frequencies. A run has converged if the halves of the chains agree on
// every state (see GibbsTally), and the zeros of the model hide nothing from them (see GibbsStarts).
// S. Geman and D. Geman, IEEE Trans. PAMI 6, 1984.
#pragma once
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <factorix/methods/gibbs/run.hpp>

namespace factorix::detail {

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
