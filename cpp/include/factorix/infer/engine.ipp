#pragma once
#include <factorix/infer/batch.hpp>
#include <factorix/infer/engine.hpp>

namespace factorix {

FACTORIX_API Engine::Engine(const FactorGraph& graph, const Registry& registry, const MethodSpec& spec, Setup setup)
    : Engine(graph, registry.find(spec.name).name,
             [&registry, spec](const Model& model, const Setup& now) { return registry.plan(model, spec, now); },
             {&registry, std::move(setup.progress), setup.once}) {}

FACTORIX_API Engine::Engine(const FactorGraph& graph, std::string name, detail::Planner plan, const Setup& setup)
    : live_(graph.live()), name_(std::move(name)), plan_(std::move(plan)), registry_(setup.registry) {
    const double start = Progress::now();
    solver_ = plan_(live_->snapshot(), setup);
    if (setup.once) planning_seconds_ = Progress::now() - start;
}

FACTORIX_API Result Engine::infer(const Evidence& evidence, const RunOptions& run) const {
    return marginals(request(evidence, run));
}

FACTORIX_API MapResult Engine::most_probable(const Evidence& evidence, const RunOptions& run) const {
    return optimum(request(evidence, run));
}

FACTORIX_API std::vector<MapResult> Engine::top_assignments(std::size_t count, const Evidence& evidence) const {
    return optima(count, request(evidence, {}));
}

FACTORIX_API Cost Engine::cost(const Evidence& evidence, const RunOptions& run) const {
    return price(request(evidence, run));
}

FACTORIX_API BatchResult Engine::infer_batch(const EvidenceBatch& batch, const RunOptions& run) const {
    const Model model = std::atomic_load(&solver_)->model();
    return {infer_batch(batch.cases(model), request({}, run)), model};
}

FACTORIX_API BatchBeliefs Engine::infer_batch(const Cases& cases, Request request) const {
    const SolverPtr solver = prepare(request);
    cases.check(solver->model());
    return named(detail::batch_marginals(*solver, cases, request));
}

FACTORIX_API MapBatchResult Engine::most_probable_batch(const EvidenceBatch& batch, const RunOptions& run) const {
    const Model model = std::atomic_load(&solver_)->model();
    return {most_probable_batch(batch.cases(model), request({}, run)), model};
}

FACTORIX_API BatchOptima Engine::most_probable_batch(const Cases& cases, Request request) const {
    const SolverPtr solver = prepare(request);
    cases.check(solver->model());
    return named(detail::batch_most_probable(*solver, cases, request));
}

FACTORIX_API Cost Engine::price(Request request) const {
    const std::optional<Cost> found = prepare(request)->cost(request);
    if (!found) throw Unsupported("method '" + name_ + "' cannot predict its cost; 'auto' and 'jtree' can");
    return *found;
}

FACTORIX_API Result Engine::marginals(Request request) const {
    SolverPtr solver = prepare(request);
    BeliefsPtr beliefs = solver->marginals(request);
    if (!beliefs) detail::refuse(name_, "marginals", gives_marginals, registry_);
    return {{std::move(solver), std::move(request.findings), registry_}, std::move(beliefs)};
}

FACTORIX_API MapResult Engine::optimum(Request request) const {
    SolverPtr solver = prepare(request);
    std::optional<Optimum> best = solver->most_probable(request);
    if (!best) detail::refuse(name_, "most probable assignment", gives_map, registry_);
    if (!request.query && !request.initial.empty() && !best->optimal) {  // not every method can start from it
        const double score = request.findings.log_score(solver->model(), request.initial.data());
        if (score > best->log_score) best->assignment = request.initial;
        best->log_score = std::max(best->log_score, score);
    }
    return {{std::move(solver), std::move(request.findings), registry_}, std::move(*best), request.query.has_value()};
}

FACTORIX_API std::vector<MapResult> Engine::optima(std::size_t count, Request request) const {
    const SolverPtr solver = prepare(request);
    std::optional<std::vector<Optimum>> ranked = solver->top(count, request);
    if (!ranked) throw Unsupported("method '" + name_ + "' cannot rank assignments; method 'auto' can");
    std::vector<MapResult> results;
    for (Optimum& one : *ranked)
        results.emplace_back(detail::Asked{solver, request.findings, registry_}, std::move(one), false);
    return results;
}

FACTORIX_API SolverPtr Engine::prepare(Request& request) const {
    const Model model = live_->snapshot();
    request.findings = detail::checked(std::move(request.findings), model);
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

FACTORIX_API BeliefsPtr Engine::start_from(const Result& result) const {
    if (!result.model().same_scopes(std::atomic_load(&solver_)->model()))
        throw InvalidInput("start must be a result for a model with the same variables and scopes");
    return result.beliefs();
}

FACTORIX_API Request Engine::request(const Evidence& evidence, const RunOptions& run) const {
    const SolverPtr solver = std::atomic_load(&solver_);
    Request made = detail::request_for(detail::resolve(evidence, solver->model()), run.progress);
    made.initial = run.initial;
    if (run.start != nullptr) made.start = start_from(*run.start);
    if (!run.query) return made;
    made.query.emplace();
    for (const Var var : *run.query) made.query->push_back(solver->model().index_of(var));
    return made;
}

FACTORIX_API void Engine::check_start(Request& request, const Model& model) {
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

}  // namespace factorix
