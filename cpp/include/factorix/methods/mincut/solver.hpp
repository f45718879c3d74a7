// Minimum cuts: the optimum of a binary submodular model (submodular.hpp); for any other, roof duality where it is
// binary, and expansion moves (stage.hpp).
#pragma once
#include <optional>
#include <utility>

#include <factorix/methods/mincut/options.hpp>
#include <factorix/methods/mincut/stage.hpp>
#include <factorix/methods/mincut/submodular.hpp>

namespace factorix::detail {

class MinCutSolver : public Solver {
public:
    using Options = MinCutOptions;

    static MethodInfo info() {
        return {"mincut", "Graph cuts: the MAP of a binary submodular model; otherwise expansion moves.",
                search_abilities};
    }

    MinCutSolver(Model model, const Options& options, const Setup& /*setup*/)
        : Solver(std::move(model), options), max_iter_(options.max_iter) {}

    /// With `request.exact_only`, it returns nothing unless one cut gives the optimum in time.
    std::optional<Optimum> most_probable(const Request& request) const override {
        refuse_marginal_map("mincut", request);
        std::optional<Optimum> best = submodular_optimum(model(), request, common());
        if (request.exact_only && !(best && best->optimal)) return std::nullopt;
        return best ? best : search(request);
    }

private:
    std::optional<Optimum> search(const Request& request) const {
        if (std::optional<Optimum> hurried = hurried_optimum("mincut", model(), request)) return hurried;
        SearchState state("mincut", model(), request, common());
        if (state.can_begin() && is_binary_pairwise(state.model()) && state.wants_one_optimum()) {
            common().memory_limit.require(roof_duality_bytes(state.model()), "the flow network");
            apply_roof_duality(state, state.budget);
        }
        state.require_possible();
        bool gained = true;
        if (state.can_begin() && state.score() > -infinity) {
            common().memory_limit.require(ExpansionStage::bytes(state.model()), "the flow network");
            ExpansionStage stage(state);
            stage.offer_states({}, infinity);
            while (gained && !state.finished() && state.iterations < max_iter_) gained = stage.cycle(state.budget) > 0;
        }
        return std::move(state.results(!gained && !state.budget.exhausted()).front());
    }

    std::size_t max_iter_;
};

inline void register_mincut(Registry& registry) { registry.add<MinCutSolver>(); }

}  // namespace factorix::detail
