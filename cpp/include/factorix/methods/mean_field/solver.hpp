// Mean field: the product distribution b that locally maximises the lower bound
//     ln Z  >=  sum_i H(b_i) + sum_I <ln f_I>_b
// by the naive update      b_i ~ prod_I exp <ln f_I>   (means over the other variables), which never lowers it,
// or the hard-spin update  b_i ~ prod_I <f_I>.
// The bound is finite only if b gives every zero of the model no weight. Where the start does, sweeps with the zeros
// softened guide a search for one possible assignment, and the ascent widens the beliefs from there.
// M. Jordan, Z. Ghahramani, T. Jaakkola and L. Saul, Machine Learning 37, 1999.
// R. Netz and A. Berker, Phys. Rev. Lett. 66, 1991.
#pragma once
#include <memory>
#include <optional>

#include <factorix/infer/iteration.hpp>
#include <factorix/methods/mean_field/ascent.hpp>
#include <factorix/methods/mean_field/options.hpp>
#include <factorix/scores/possible_starts.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail {

class MeanFieldSolver : public Solver {
public:
    using Options = MeanFieldOptions;

    static MethodInfo info() {
        return {"mf",
                "Mean field: independent beliefs, and a lower bound on log Z.",
                gives_marginals | gives_log_z | takes_logs,
                "",
                {{"updates", "updates", {{"hardspin", "hard_spin"}}}}};
    }

    MeanFieldSolver(Model model, const Options& options, const Setup& setup)
        : Solver(std::move(model), options),
          options_(options),
          plan_(this->model(), options.updates == Options::Updates::hard_spin,
                planning_progress(setup, options, this->model())) {}

    BeliefsPtr marginals(const Request& request) const override {
        // The bound costs about half a sweep, and where there are zeros it may be needed three times.
        const Progress progress =
            reserving(request.progress, plan_.sweep_steps() * (plan_.has_joint_zeros ? 1.5 : 0.5), "mf");
        const std::size_t sweeps = affordable_sweeps(options_.max_iter, request.work, plan_.sweep_steps());
        const double constant = log_constant(model());
        Buffer<double> unaries = log_unaries(model(), plan_.logs, request.findings);
        std::optional<PossibleStarts> zeros;
        if (plan_.has_joint_zeros) zeros.emplace(model(), request.findings, set_up_progress(progress, model()));
        for (Index i = 0; zeros && i < model().num_vars(); ++i) {
            for (State s = 0; s < model().states(i); ++s) {
                if (!zeros->domains().has(i, s)) unaries[model().state_offset(i) + s] = -infinity;
            }
        }
        const bool hard_spin = options_.updates == Options::Updates::hard_spin;
        MeanFieldAscent ascent(model(), plan_, unaries, options_.threads, progress);
        start(ascent.beliefs, unaries, request.start.get(), hard_spin);
        if (!hard_spin && zeros && ascent.bound() == -infinity) avoid_zeros(ascent, *zeros, progress);

        auto out = std::make_shared<Beliefs>();
        out->info = iterate(ascent, hard_spin, sweeps, progress);
        out->marginals = ascent.beliefs;
        double bound = ascent.bound();
        if (zeros && bound == -infinity) {  // hard spins touch zeros, so the bound comes from naive beliefs near them
            avoid_zeros(ascent, *zeros, progress);
            iterate(ascent, false, sweeps, progress);
            bound = ascent.bound();
        }
        out->known_log_z = out->bounds.lower = constant + bound;
        return out;
    }

private:
    void start(Buffer<double>& beliefs, const Buffer<double>& unaries, const Beliefs* earlier, bool hard_spin) const {
        const bool warm = earlier != nullptr && earlier->known.empty() && earlier->marginals.size() == beliefs.size();
        Random random(options_.seed);
        for (Index i = 0; i < model().num_vars(); ++i) {
            const std::size_t first = model().state_offset(i);
            double total = 0;
            for (State s = 0; warm && s < model().states(i); ++s) {
                total += unaries[first + s] > -infinity ? earlier->marginals[first + s] : 0;
            }
            for (State s = 0; s < model().states(i); ++s) {
                // Hard spins could never revive a state that their neighbours give no weight.
                const double least = hard_spin ? 1e-12 : 0;
                const double weight = total > 0 ? std::max(earlier->marginals[first + s], least)
                                      : options_.init == Options::Init::random ? 1 - random.uniform()
                                                                               : 1;
                beliefs[first + s] = unaries[first + s] > -infinity ? weight : 0;
            }
            if (scale_to_one(&beliefs[first], model().states(i)) == 0) throw ImpossibleEvidence();
        }
    }

    RunInfo iterate(MeanFieldAscent& ascent, bool hard_spin, std::size_t most, const Progress& progress) const {
        RunInfo run{"mf"};
        IterationOptions rule = options_;
        rule.max_iter = most;
        ascent.wake_all();
        sweep_until_settled(rule, progress, run, [&] { return ascent.sweep(hard_spin, rule); });
        return run;
    }

    void avoid_zeros(MeanFieldAscent& ascent, PossibleStarts& zeros, const Progress& progress) const {
        // A zero is 20 times less likely than any other entry: a harsher one freezes the beliefs where they start.
        // The sweeps only rank the states, so a few will do.
        constexpr double penalty = 3;
        constexpr std::size_t guiding_sweeps = 20;
        double least = 0;
        for (const double entry : plan_.logs) least = entry > -infinity ? std::min(least, entry) : least;
        ascent.forbidden = least - penalty;
        iterate(ascent, false, guiding_sweeps, progress.within(progress.seconds_left() / 2));
        ascent.forbidden = -infinity;
        const Assignment x = zeros.any({ascent.beliefs.begin(), ascent.beliefs.end()}, progress);
        for (Index i = 0; i < model().num_vars(); ++i) {
            if (!zeros.constrained(i)) continue;
            for (State s = 0; s < model().states(i); ++s) {
                ascent.beliefs[model().state_offset(i) + s] = s == x[i] ? 1 : 0;
            }
        }
    }

    Options options_;
    MeanFieldPlan plan_;
};

inline void register_mean_field(Registry& registry) { registry.add<MeanFieldSolver>(); }

}  // namespace factorix::detail
