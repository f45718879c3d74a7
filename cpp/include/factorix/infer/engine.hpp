// An engine plans once and answers many questions. Before each it looks for writes to its graph's tables, and plans
// again if there were any. Any number of threads may share one.
#pragma once
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <factorix/infer/batch_result.hpp>
#include <factorix/infer/result.hpp>
#include <factorix/model/factor_graph.hpp>

#ifndef FACTORIX_COMPILED
#include <factorix/infer/adapters.hpp>
#endif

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
    FACTORIX_API Engine(const FactorGraph& graph, const Registry& registry, const MethodSpec& spec, Setup setup = {});

    FACTORIX_API Engine(const FactorGraph& graph, std::string name, detail::Planner plan, const Setup& setup);

    const std::string& method() const { return name_; }
    double time_limit() const { return std::atomic_load(&solver_)->common().time_limit; }

    FACTORIX_API Result infer(const Evidence& evidence = {}, const RunOptions& run = {}) const;
    FACTORIX_API MapResult most_probable(const Evidence& evidence = {}, const RunOptions& run = {}) const;

    /// The `count` most probable assignments, best first.
    FACTORIX_API std::vector<MapResult> top_assignments(std::size_t count, const Evidence& evidence = {}) const;

    /// What an exact answer would take, without running it. Throws `Unsupported` if the method cannot tell.
    FACTORIX_API Cost cost(const Evidence& evidence = {}, const RunOptions& run = {}) const;

    /// Marginals of many cases. `run.query`, if set, names the only variables to report.
    FACTORIX_API BatchResult infer_batch(const EvidenceBatch& batch, const RunOptions& run = {}) const;
    FACTORIX_API MapBatchResult most_probable_batch(const EvidenceBatch& batch, const RunOptions& run = {}) const;

    // The same questions by variable index.

    FACTORIX_API BatchBeliefs infer_batch(const Cases& cases, Request request = {}) const;

    FACTORIX_API BatchOptima most_probable_batch(const Cases& cases, Request request = {}) const;

    FACTORIX_API Cost price(Request request) const;

    FACTORIX_API Result marginals(Request request) const;

    FACTORIX_API MapResult optimum(Request request) const;

    FACTORIX_API std::vector<MapResult> optima(std::size_t count, Request request) const;

    /// Checks `request`, gives it the time limit, and returns the plan for the tables as they now stand.
    FACTORIX_API SolverPtr prepare(Request& request) const;

    /// Where a run may start from. Throws unless `result` is of a graph of this shape.
    FACTORIX_API BeliefsPtr start_from(const Result& result) const;

private:
    FACTORIX_API Request request(const Evidence& evidence, const RunOptions& run) const;

    /// Observations override the assignment that a search starts from.
    FACTORIX_API static void check_start(Request& request, const Model& model);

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
inline constexpr bool runs_others = true;

#ifdef FACTORIX_COMPILED
/// The engine of the library's method whose options have this type.
Engine compiled_engine(const FactorGraph& graph, const std::type_info& type,
                       const std::shared_ptr<const CommonOptions>& options, const Setup& setup);
#endif
}  // namespace detail

/// The engine of solver S, with typed options. Only a method that runs others asks for the registry, so that a
/// header-only program compiles just those that it uses. With factorix::compiled, S need only be declared.
template <class S, class Options = typename S::Options, bool with_registry = false>
class EngineOf : public Engine {
public:
    explicit EngineOf(const FactorGraph& graph, Options options = {}, Progress progress = {})
        : Engine(planned(graph, std::move(options), std::move(progress))) {}

private:
    static Engine planned(const FactorGraph& graph, Options options, Progress progress) {
        Setup setup{nullptr, std::move(progress)};
        if constexpr (with_registry) setup.registry = &registry();
#ifdef FACTORIX_COMPILED
        return detail::compiled_engine(graph, typeid(Options), std::make_shared<Options>(std::move(options)), setup);
#else
        const MethodInfo info = S::info();
        const CommonOptions common = options;  // NOLINT(*-slicing)
        const auto direct = [options = detail::checked(std::move(options))](const Model& model, const Setup& now) {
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

#ifndef FACTORIX_COMPILED
#include <factorix/infer/engine.ipp>
#endif
