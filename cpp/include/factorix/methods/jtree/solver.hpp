// Exact inference on a junction tree: Z, marginals, max-marginals, MAP, marginal MAP and samples of the posterior.
// The factors are multiplied two at a time up a binary tree, each variable being summed out once all its factors are
// in. The root is Z, and a pass back down, which differentiates it, gives every marginal. Time and memory grow
// exponentially with the width of the tree, so both are predicted before any table is allocated.
// S. Lauritzen and D. Spiegelhalter, JRSS B 50, 1988; P. Shenoy and G. Shafer, 1990.
//
// In this folder: problem (simplifying), tree_search, plan (fitting the tree into memory), schedule (the passes and
// their memory), dense_run (one run), circuit (skipping zeros in repeated runs), tiles (batches), planner (choosing
// among them).
#pragma once
#include <memory>
#include <optional>
#include <vector>

#include <factorix/methods/jtree/batch.hpp>

namespace factorix::detail {

class JunctionTreeSolver final : public Solver {
public:
    using Options = JunctionTreeOptions;

    static MethodInfo info() {
        return {"jtree",
                "Exact inference on a junction tree.",
                gives_marginals | gives_log_z | gives_map | takes_logs,
                "",
                {{"updates"},
                 {"heuristic",
                  "heuristic",
                  {{"minfill", "min_fill"},
                   {"weightedminfill", "weighted_min_fill"},
                   {"minweight", "min_weight"},
                   {"minneighbors", "min_neighbours"},
                   {"min_neighbors", "min_neighbours"}}}},
                [](Settings& settings) {
                    const std::optional<std::string> bytes = settings.take("maxmem");
                    if (bytes && *bytes != "0") settings.set("memory_limit", *bytes);
                }};
    }

    /// Planning waits for the first question, whose evidence may be what makes the model fit.
    explicit JunctionTreeSolver(Model model, const Options& options = {}, const Setup& /*setup*/ = {})
        : Solver(std::move(model), options), options_(options), planner_(this->model(), options_) {}

    BeliefsPtr marginals(const Request& request) const override { return beliefs(request, false); }
    BeliefsPtr max_marginals(const Request& request) const override { return beliefs(request, true); }

    std::optional<Optimum> most_probable(const Request& request) const override {
        const Question question{QuestionKind::assignment, true, request.findings, request.query};
        Optimum best;
        best.assignment.resize(model().num_vars());
        const GeneralPlan general = request.query ? GeneralPlan() : planner_.route(question, allowance(request));
        Workspace workspace(planner_);
        if (auto run = collect(general, question, request, workspace)) {
            run->decode(1);
            for (Index i = 0; i < model().num_vars(); ++i) best.assignment[i] = run->state(i, 0);
            best.log_score = run->log_z[0];
        } else {
            const PlanPtr plan = planner_.special(question, request.progress);
            best.log_score = dense(*plan, request, workspace).best(best.assignment.data());
        }
        if (request.query) {
            const Assignment all = std::exchange(best.assignment, request.findings.states(model()));
            for (const Index i : *request.query) best.assignment[i] = all[i];
        }
        best.info = jtree::exact_run();
        best.upper_bound = best.log_score;
        best.optimal = true;
        return best;
    }

    std::optional<std::vector<State>> sample(std::size_t count, const Request& request) const override {
        const double bytes = static_cast<double>(count) * (8.0 * model().num_vars() + 32);
        options_.memory_limit.require(bytes, "drawing so many samples");
        const PlanPtr plan = planner_.special({QuestionKind::assignment, false, request.findings}, request.progress);
        Workspace workspace(planner_);
        return dense(*plan, request, workspace).sample(count, options_.seed);
    }

    std::optional<BatchBeliefs> batch_marginals(const Cases& cases, const Request& request) const override {
        return batch(cases, request).marginals(request.query);
    }
    std::optional<BatchOptima> batch_most_probable(const Cases& cases, const Request& request) const override {
        if (request.query) return std::nullopt;
        return batch(cases, request).most_probable();
    }
    std::optional<ExpectedCounts> batch_counts(const Cases& cases, const Request& request) const override {
        return batch(cases, request).counts();
    }

    /// The operations include any recomputing and slicing. Where the run would be refused they are infinite, and the
    /// bytes are what it would need. The plan is kept for the run.
    std::optional<Cost> cost(const Request& request) const override {
        const QuestionKind kind = request.maximise ? QuestionKind::assignment : QuestionKind::marginals;
        return planner_.cost({kind, request.maximise, request.findings, request.query}, request.progress, request.work);
    }

    SolverPtr with_tables(const Model& other) const override {
        auto next = std::make_shared<JunctionTreeSolver>(other, options_);
        next->planner_.inherit(planner_);
        return next;
    }

private:
    using GeneralPlan = jtree::GeneralPlan;
    using QuestionKind = jtree::QuestionKind;
    using PlanPtr = jtree::PlanPtr;
    using Question = jtree::Question;
    using Workspace = jtree::PlanChooser::Workspace;

    Allowance allowance(const Request& request) const { return {options_.threads, request.progress.strict()}; }

    jtree::ExactBatch batch(const Cases& cases, const Request& request) const {
        return {model(), options_, planner_, cases, allowance(request)};
    }

    jtree::DenseAnswers dense(const jtree::JunctionPlan& plan, const Request& request, Workspace& workspace) const {
        return {model(), plan, request.findings, allowance(request), workspace.memory};
    }

    /// The way up through the circuit, if there is one and it can handle these numbers.
    std::optional<jtree::CircuitRun> collect(const GeneralPlan& general, const Question& question,
                                             const Request& request, Workspace& workspace) const {
        if (!general.prefers_circuit()) return std::nullopt;
        jtree::CircuitRun run(*general.program, 1, question.max, allowance(request), workspace.memory);
        run.collect([&] {
            const auto weights = [&](Index i) { return run.weights(i); };
            run.exponents[0] = weigh(question.findings, general.plan->problem.domains, false, weights);
        });
        if (!run.sound[0]) return std::nullopt;
        if (!run.usable(0)) throw ImpossibleEvidence();
        return run;
    }

    BeliefsPtr beliefs(const Request& request, bool max) const {
        const Question question{QuestionKind::marginals, max, request.findings, request.query};
        const GeneralPlan general = planner_.route(question, allowance(request));
        Workspace workspace(planner_);
        auto run = collect(general, question, request, workspace);
        auto out = std::make_shared<jtree::ExactBeliefs>(model(), options_, question.findings, max);
        if (run && run->distribute(general.program->to_marginals)) {
            read_marginals(*run, general.plan->problem.domains, out->marginals);
            if (!max) out->known_log_z = run->log_z[0];
            return out;
        }
        const PlanPtr plan = general.plan && !max ? general.plan : planner_.special(question, request.progress);
        const double log_z = dense(*plan, request, workspace).beliefs(out->marginals);
        if (!max && plan->problem.gives_log_z) out->known_log_z = log_z;
        if (plan->question.vars) {
            out->known.resize(model().num_vars());
            for (const Index i : *request.query) out->known[i] = true;
        }
        return out;
    }

    void read_marginals(const jtree::CircuitRun& run, const jtree::StateLists& domains, Span<double> out) const {
        std::fill(out.begin(), out.end(), 0.0);
        for (Index i = 0; i < model().num_vars(); ++i) {
            const Span<double> marginal(&out[model().state_offset(i)], model().states(i));
            const double *weight = run.weights(i), *derivative = run.derivatives(i);
            for (const State s : domains[i]) marginal[s] = *weight++ * *derivative++;
            scale_to_one(marginal);
        }
    }

    Options options_;
    mutable jtree::PlanChooser planner_;
};

inline void register_jtree(Registry& registry) { registry.add<JunctionTreeSolver>(); }

}  // namespace factorix::detail
