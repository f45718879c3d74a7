// An engine plans once and answers many questions. Before each it looks for writes to its graph's tables, and plans
// again if there were any. Any number of threads may share one.
#pragma once
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <factorix/infer/batch.hpp>
#include <factorix/infer/result.hpp>
#include <factorix/model/factor_graph.hpp>

namespace factorix {

struct RunOptions {
    /// For marginals, the only variables needed at once. For a MAP, those to maximise over, summing out the rest.
    std::optional<std::vector<Var>> query;
    /// An earlier result on this graph to start from, for a method that iterates.
    const Result* start = nullptr;
    Progress progress{};
};

class Engine {
public:
    /// Plans the method that `spec` names.
    Engine(const FactorGraph& graph, const Registry& registry, const MethodSpec& spec, Setup setup = {})
        : Engine(graph, registry.find(spec.name).name,
                 [&registry, spec](const Model& model, const Setup& now) { return registry.plan(model, spec, now); },
                 {&registry, std::move(setup.progress), setup.once}) {}

    Engine(const FactorGraph& graph, std::string name, detail::Planner plan, const Setup& setup)
        : live_(graph.live()), name_(std::move(name)), plan_(std::move(plan)), registry_(setup.registry) {
        const double start = Progress::now();
        solver_ = plan_(live_->snapshot(), setup);
        if (setup.once) planning_seconds_ = Progress::now() - start;
    }

    const std::string& method() const { return name_; }

    Result infer(const Evidence& evidence = {}, const RunOptions& run = {}) const {
        return marginals(request(evidence, run));
    }
    MapResult most_probable(const Evidence& evidence = {}, const RunOptions& run = {}) const {
        return optimum(request(evidence, run));
    }

    /// The `count` most probable assignments, best first.
    std::vector<MapResult> top_assignments(std::size_t count, const Evidence& evidence = {}) const {
        return optima(count, request(evidence, {}));
    }

    /// Marginals of many cases. `request.query`, if set, names the only variables to report.
    BatchBeliefs infer_batch(const Cases& cases, Request request = {}) const {
        const SolverPtr solver = prepare(request);
        cases.check(solver->model());
        return named(batch_marginals(*solver, cases, request));
    }

    BatchOptima most_probable_batch(const Cases& cases, Request request = {}) const {
        const SolverPtr solver = prepare(request);
        cases.check(solver->model());
        return named(batch_most_probable(*solver, cases, request));
    }

    // The same questions by variable index.

    Result marginals(Request request) const {
        SolverPtr solver = prepare(request);
        BeliefsPtr beliefs = solver->marginals(request);
        if (!beliefs) detail::refuse(name_, "marginals", gives_marginals, registry_);
        return {{std::move(solver), std::move(request.findings), registry_}, std::move(beliefs)};
    }

    MapResult optimum(Request request) const {
        SolverPtr solver = prepare(request);
        std::optional<Optimum> best = solver->most_probable(request);
        if (!best) detail::refuse(name_, "most probable assignment", gives_map, registry_);
        return {
            {std::move(solver), std::move(request.findings), registry_}, std::move(*best), request.query.has_value()};
    }

    std::vector<MapResult> optima(std::size_t count, Request request) const {
        const SolverPtr solver = prepare(request);
        std::optional<std::vector<Optimum>> ranked = solver->top(count, request);
        if (!ranked) throw Unsupported("method '" + name_ + "' cannot rank assignments; method 'auto' can");
        std::vector<MapResult> results;
        for (Optimum& one : *ranked)
            results.emplace_back(detail::Asked{solver, request.findings, registry_}, std::move(one), false);
        return results;
    }

    /// Checks `request`, gives it the time limit, and returns the plan for the tables as they now stand.
    SolverPtr prepare(Request& request) const {
        const Model model = live_->snapshot();
        request.findings = checked(std::move(request.findings), model);
        if (request.query) {
            std::sort(request.query->begin(), request.query->end());
            request.query->erase(std::unique(request.query->begin(), request.query->end()), request.query->end());
        }
        SolverPtr solver = std::atomic_load(&solver_);
        request.progress = request.progress.within(solver->common().time_limit - planning_seconds_);
        if (solver->model().same_numbers(model)) return solver;
        solver = solver->with_tables(model);
        if (!solver) solver = plan_(model, {registry_, request.progress});
        std::atomic_store(&solver_, solver);
        return solver;
    }

    /// Where a run may start from. Throws unless `result` is of a graph of this shape.
    BeliefsPtr start_from(const Result& result) const {
        const Topology &theirs = result.model(), ours = std::atomic_load(&solver_)->model();
        bool fits = theirs.vars() == ours.vars() && theirs.num_factors() == ours.num_factors();
        for (Index f = 0; fits && !theirs.same_topology(ours) && f < ours.num_factors(); ++f) {
            fits =
                std::equal(ours.scope(f).begin(), ours.scope(f).end(), theirs.scope(f).begin(), theirs.scope(f).end());
        }
        if (!fits) throw InvalidInput("start must be a result for a model with the same variables and scopes");
        return result.beliefs();
    }

private:
    Request request(const Evidence& evidence, const RunOptions& run) const {
        const SolverPtr solver = std::atomic_load(&solver_);
        Request made{resolve(evidence, solver->model()), std::nullopt, nullptr, run.progress};
        if (run.start != nullptr) made.start = start_from(*run.start);
        if (!run.query) return made;
        made.query.emplace();
        for (const Var var : *run.query) made.query->push_back(solver->model().index_of(var));
        return made;
    }

    /// A batch with no possible row never heard the method's name.
    template <class Batch>
    Batch named(Batch batch) const {
        if (batch.info.method.empty()) batch.info.method = name_;
        return batch;
    }

    std::shared_ptr<detail::LiveModel> live_;
    std::string name_;
    detail::Planner plan_;
    const Registry* registry_;
    mutable SolverPtr solver_;
    double planning_seconds_ = 0;  // counted against the time limit of a one-off question
};

/// The engine of solver S, with typed options. Only a method that runs others names a `registry`, so that a program
/// compiles just the methods that it uses.
template <class S, const Registry& (*registry)() = nullptr>
class EngineOf : public Engine {
public:
    explicit EngineOf(const FactorGraph& graph, typename S::Options options = {}, Progress progress = {})
        : Engine(graph, S::info().name, planner(checked(std::move(options))), setup(std::move(progress))) {}

private:
    static Setup setup(Progress progress) {
        Setup made{nullptr, std::move(progress)};
        if constexpr (!std::is_same_v<EngineOf, EngineOf<S>>) made.registry = &registry();
        return made;
    }

    static detail::Planner planner(typename S::Options options) {
        const detail::Planner direct = [options = std::move(options)](const Model& model, const Setup& now) {
            return std::make_shared<const S>(model, options, now);
        };
        return [direct](const Model& model, const Setup& now) {
            return detail::plan_lowering(model, S::info().abilities, direct, now);
        };
    }
};

}  // namespace factorix
