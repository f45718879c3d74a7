// An engine plans once and answers many questions. Before each it looks for writes to its graph's tables, and plans
// again if there were any. Any number of threads may share one.
#pragma once
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <factorix/infer/batch.hpp>
#include <factorix/infer/batch_result.hpp>
#include <factorix/infer/result.hpp>
#include <factorix/model/factor_graph.hpp>

namespace factorix {

struct RunOptions {
    /// For marginals, the only variables needed at once. For a MAP, those to maximise over, summing out the rest.
    std::optional<std::vector<Var>> query;
    /// An earlier result on this graph to start from, for a method that iterates.
    const Result* start = nullptr;
    Progress progress{};
    /// An assignment for a MAP search to start from, by variable index; empty for none.
    Assignment initial{};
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

    /// What an exact answer would take, without running it. Throws `Unsupported` if the method cannot tell.
    Cost cost(const Evidence& evidence = {}, const RunOptions& run = {}) const { return price(request(evidence, run)); }

    /// Marginals of many cases. `run.query`, if set, names the only variables to report.
    BatchResult infer_batch(const EvidenceBatch& batch, const RunOptions& run = {}) const {
        const Model model = std::atomic_load(&solver_)->model();
        return {infer_batch(batch.cases(model), request({}, run)), model};
    }
    MapBatchResult most_probable_batch(const EvidenceBatch& batch, const RunOptions& run = {}) const {
        const Model model = std::atomic_load(&solver_)->model();
        return {most_probable_batch(batch.cases(model), request({}, run)), model};
    }

    // The same questions by variable index.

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

    Cost price(Request request) const {
        const std::optional<Cost> found = prepare(request)->cost(request);
        if (!found) throw Unsupported("method '" + name_ + "' cannot predict its cost; 'auto' and 'jtree' can");
        return *found;
    }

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
        if (!request.query && !request.initial.empty() && !best->optimal) {  // not every method can start from it
            const double score = request.findings.log_score(solver->model(), request.initial.data());
            if (score > best->log_score) best->assignment = request.initial;
            best->log_score = std::max(best->log_score, score);
        }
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
        check_start(request, model);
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
        Request made = detail::request_for(resolve(evidence, solver->model()), run.progress);
        made.initial = run.initial;
        if (run.start != nullptr) made.start = start_from(*run.start);
        if (!run.query) return made;
        made.query.emplace();
        for (const Var var : *run.query) made.query->push_back(solver->model().index_of(var));
        return made;
    }

    /// Observations override the assignment that a search starts from.
    static void check_start(Request& request, const Model& model) {
        Assignment& x = request.initial;
        if (x.empty()) return;
        if (x.size() != model.num_vars()) {
            throw InvalidInput(
                detail::concat("start needs a state for each of the ", model.num_vars(), " variables, not ", x.size()));
        }
        for (const auto& [i, state] : request.findings.observed) x[i] = state;
        for (Index i = 0; i < x.size(); ++i) {
            if (x[i] >= model.states(i))
                throw UnknownName(detail::concat("start: variable ", model.name(i), " has no state ", x[i]));
        }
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

/// Every method. A header-only program that uses it includes methods/registry.hpp, and compiles them all.
FACTORIX_API const Registry& registry();

namespace detail {
#ifdef FACTORIX_COMPILED
/// The engine of the library's method whose options have this type.
Engine compiled_engine(const FactorGraph& graph, const std::type_info& type,
                       const std::shared_ptr<const CommonOptions>& options, const Setup& setup);
#endif
}  // namespace detail

/// The engine of solver S, with typed options. Only a method that runs others names its `inner` methods, so that a
/// header-only program compiles just those that it uses. With factorix::compiled, S need only be declared.
template <class S, class Options = typename S::Options, const Registry& (*inner)() = nullptr>
class EngineOf : public Engine {
public:
    explicit EngineOf(const FactorGraph& graph, Options options = {}, Progress progress = {})
        : Engine(planned(graph, std::move(options), std::move(progress))) {}

private:
    static Engine planned(const FactorGraph& graph, Options options, Progress progress) {
        Setup setup{nullptr, std::move(progress)};
        if constexpr (!std::is_same_v<EngineOf, EngineOf<S, Options>>) setup.registry = &inner();
#ifdef FACTORIX_COMPILED
        return detail::compiled_engine(graph, typeid(Options), std::make_shared<Options>(std::move(options)), setup);
#else
        const MethodInfo info = S::info();
        const CommonOptions common = options;  // NOLINT(*-slicing)
        const auto direct = [options = checked(std::move(options))](const Model& model, const Setup& now) {
            return detail::make_solver<S>(model, options, now);
        };
        const auto lowering = [direct, common, abilities = info.abilities](const Model& model, const Setup& now) {
            return detail::plan_lowering(model, abilities, direct, now, common);
        };
        return {graph, info.name, lowering, setup};
#endif
    }
};

}  // namespace factorix
