// The default method: exact wherever a model's structure and the limits allow, and elsewhere the best that the other
// methods reach together, with its error. It only schedules them.
//
// In this folder: policy (every number), path (the way of every question), exact_route, parts and joined (splitting),
// questions and batches, portfolio and consensus (approximate sums), maximum (approximate maxima).
#pragma once
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/methods/auto/batches.hpp>
#include <factorix/methods/auto/options.hpp>

namespace factorix::detail {

class AutoSolver : public ExactRouter {
public:
    using Options = AutoOptions;

    static MethodInfo info() {
        return {"auto", "Exact where that fits; otherwise the best approximation in the time, with its error.",
                gives_marginals | gives_log_z | gives_map | takes_structured | takes_logs};
    }

    AutoSolver(Model model, const Options& options, const Setup& setup, SolverPtr tree = nullptr)
        : ExactRouter(std::move(model), options, setup, std::move(tree)) {
        const Request anything = request_for({}, setup.progress.within(options.time_limit));
        if (setup.once || always_exact_ || forest(anything)) return;
        try {
            const Budget patience = limits(anything).patience;
            always_exact_ = tree_seconds(anything, patience) < policy::certain_share * patience.seconds_left();
        } catch (const ImpossibleEvidence&) {  // NOLINT(bugprone-empty-catch): each question will say so
        }
    }

    std::shared_ptr<const ExactRouter> for_part(const Model& part) const override {
        return std::make_shared<const AutoSolver>(part, options_, Setup{&methods(), {}, true});
    }

    BeliefsPtr marginals(const Request& request) const override {
        return MarginalsQuestion(*this, request, limits(request)).answer();
    }

    BeliefsPtr max_marginals(const Request& request) const override {
        const auto ask = [](const Solver& solver, const Request& r) { return solver.max_marginals(r); };
        if (BeliefsPtr exact = exactly(request, limits(request).patience, ask)) return exact;
        if (request.exact_only) return ask(*tree(request.progress), request);
        return ask(*plan(policy::damped_bp.method, request.progress), request);
    }

    std::optional<Optimum> most_probable(const Request& request) const override {
        return OptimumQuestion(*this, maximising(request), limits(request)).answer();
    }

    std::optional<std::vector<Optimum>> top(std::size_t count, const Request& request) const override {
        return plan("wmb", request.progress)->top(count, request);
    }

    std::optional<BatchBeliefs> batch_marginals(const Cases& cases, const Request& request) const override {
        return BatchOf<MarginalBatches>(*this, cases, request, limits(request)).answer();
    }

    std::optional<BatchOptima> batch_most_probable(const Cases& cases, const Request& request) const override {
        return BatchOf<OptimumBatches>(*this, cases, maximising(request), limits(request)).answer();
    }

    std::optional<ExpectedCounts> batch_counts(const Cases& cases, const Request& request) const override {
        return find_counts(*this, cases, request);
    }

    /// Draws are exact, whatever that takes.
    std::optional<std::vector<State>> sample(std::size_t count, const Request& request) const override {
        const auto ask = [&](const Solver& solver, const Request& r) { return solver.sample(count, r); };
        try {
            return ask(*tree(request.progress), request);
        } catch (const TooLarge&) {
            if (auto draws = by_search(request, limits(request).patience, ask)) return draws;
            throw;
        }
    }

    std::optional<Cost> cost(const Request& request) const override { return tree(request.progress)->cost(request); }

    SolverPtr with_tables(const Model& model) const override {
        SolverPtr replanned = always_exact_ ? tree({})->with_tables(model) : nullptr;
        return replanned ? std::make_shared<AutoSolver>(model, options_, Setup{&methods()}, replanned) : nullptr;
    }

private:
    static Request maximising(Request request) {
        request.maximise = true;
        return request;
    }
};

inline void register_auto(Registry& registry) { registry.add<AutoSolver>(); }

}  // namespace factorix::detail
