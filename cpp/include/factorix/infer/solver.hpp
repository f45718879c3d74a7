// What an algorithm implements: a plan over one immutable Model, with const runs that any threads may share.
// Engine (engine.hpp) adds the checks, follows writes to the tables, and wraps the answers.
#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <factorix/infer/answers.hpp>
#include <factorix/model/cases.hpp>
#include <factorix/support/options.hpp>

namespace factorix {

/// Every method's options derive from these, and its `fields` calls this one.
struct CommonOptions {
    std::size_t threads = 0;
    double time_limit = infinity;
    MemoryLimit memory_limit;
    std::uint64_t seed = 0;

    template <class Visit>
    void fields(Visit&& visit) {
        visit("threads", threads, detail::at_least(0), "Most threads to use; 0 for one on each processor.");
        visit("time_limit", time_limit, detail::above(0), "Seconds after which a run returns what it has.");
        visit("memory_limit", memory_limit, detail::any_value(),
              "Such as 2GB; by default half of what the process may use.");
        visit("seed", seed, detail::at_least(0), "Seeds every random choice.");
    }
};

/// For a method that updates beliefs until they settle.
struct IterationOptions : CommonOptions {
    double damping = 0;
    double tol = 1e-9;
    std::size_t max_iter = 10000;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("damping", damping, detail::half_open(0, 1), "The weight of the old belief in each update.");
        visit("tol", tol, detail::at_least(0), "Stop when no belief changes by this much.");
        visit("max_iter", max_iter, detail::at_least(0), "Most sweeps, or most outer steps of a double loop.");
    }
};

/// One question, already checked against the model.
struct Request {
    Findings findings{};
    /// For marginals, the only variables that are needed now. For a MAP, the variables to maximise over while the rest
    /// are summed out; a method that cannot do that throws `Unsupported`.
    std::optional<std::vector<Index>> query{};
    /// An earlier run to start from. It may come from another method or other tables, and may then be ignored.
    BeliefsPtr start{};
    /// Carries the deadline. An iterative method that reaches it returns unconverged; an exact one throws `OutOfTime`.
    Progress progress{};
    /// Only an exact answer is of use, so a method that can choose need not spend time on another.
    bool exact_only = false;
    /// Where a search for the MAP, or a sampler, may start: a state for every variable, or empty for none.
    Assignment initial{};
    /// Without a deadline, about how many steps a method that could go on for ever may take; see budget.hpp.
    double work = infinity;
    /// No sampling, for a caller such as EM that needs answers to vary smoothly with the tables.
    bool deterministic = false;
    /// Asks `cost` about `most_probable` instead of `marginals`.
    bool maximise = false;
};

namespace detail {
/// The time for a step, which is a visit to one table entry, on one core of a current processor.
inline constexpr double step_seconds = 1.5e-9;
}  // namespace detail

/// What a run is predicted to take.
struct Cost {
    double operations = 0;  ///< Table entries visited.
    double bytes = 0;
    double width = 0;  ///< log2 of the largest table.

    /// The predicted time on one thread.
    double seconds() const { return operations * detail::step_seconds; }
};

namespace detail {
/// A plain question: these findings, and nothing else.
inline Request request_for(Findings findings, Progress progress) {
    Request request;
    request.findings = std::move(findings);
    request.progress = std::move(progress);
    return request;
}
}  // namespace detail

class Solver;
using SolverPtr = std::shared_ptr<const Solver>;

class Solver {
public:
    Solver(Model model, const CommonOptions& common) : model_(std::move(model)), common_(common) {}
    Solver(const Solver&) = default;
    Solver& operator=(const Solver&) = delete;
    virtual ~Solver() = default;

    const Model& model() const { return model_; }
    const CommonOptions& common() const { return common_; }

    /// A run that proves the findings impossible throws `ImpossibleEvidence`. These three return nothing if the method
    /// cannot answer that kind of question.
    virtual BeliefsPtr marginals(const Request& /*request*/) const { return nullptr; }
    virtual BeliefsPtr max_marginals(const Request& /*request*/) const { return nullptr; }
    virtual std::optional<Optimum> most_probable(const Request& /*request*/) const { return std::nullopt; }

    /// Faster ways through many cases, which bring their own findings. batch.hpp loops where a method has none.
    virtual std::optional<BatchBeliefs> batch_marginals(const Cases& /*cases*/, const Request& /*request*/) const {
        return std::nullopt;
    }
    virtual std::optional<BatchOptima> batch_most_probable(const Cases& /*cases*/, const Request& /*request*/) const {
        return std::nullopt;
    }
    virtual std::optional<detail::ExpectedCounts> batch_counts(const Cases& /*cases*/,
                                                               const Request& /*request*/) const {
        return std::nullopt;
    }

    /// `count` independent, exact draws from the posterior, one full assignment after another.
    virtual std::optional<std::vector<State>> sample(std::size_t /*count*/, const Request& /*request*/) const {
        return std::nullopt;
    }

    /// The `count` most probable assignments, best first; fewer if no more are possible.
    virtual std::optional<std::vector<Optimum>> top(std::size_t /*count*/, const Request& /*request*/) const {
        return std::nullopt;
    }

    /// What `marginals(request)` would take, without running it.
    virtual std::optional<Cost> cost(const Request& /*request*/) const { return std::nullopt; }

    /// A solver for a model of the same topology with other numbers, if that is cheaper than planning afresh.
    virtual SolverPtr with_tables(const Model& /*model*/) const { return nullptr; }

private:
    Model model_;
    CommonOptions common_;
};

}  // namespace factorix
