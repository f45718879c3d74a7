// Sequential tree-reweighted message passing: a bound on the best score, and a good assignment. See dual.hpp.
#pragma once
#include <optional>
#include <utility>

#include <factorix/methods/trws/stage.hpp>

namespace factorix::detail {

class TrwsSolver : public Solver {
public:
    using Options = TrwsOptions;

    static MethodInfo info() {
        return {"trws", "Sequential tree-reweighted message passing: a MAP with a bound.", search_abilities};
    }

    TrwsSolver(Model model, const Options& options, const Setup& /*setup*/)
        : Solver(std::move(model), options), options_(options) {}

    std::optional<Optimum> most_probable(const Request& request) const override {
        refuse_marginal_map("trws", request);
        if (std::optional<Optimum> hurried = hurried_optimum("trws", model(), request)) return hurried;
        SearchState state("trws", model(), request, common());
        bool stalled = false;
        if (state.can_begin()) {
            common().memory_limit.require(Dual::bytes(state.model()), "the messages of TRW-S");
            TrwsStage stage(state, options_);
            const Budget sweeps = state.budget.share(sweeps_share);
            while (stage.advance(sweeps)) continue;
            stalled = stage.stalled();
        }
        state.require_possible();
        return std::move(state.results(stalled).front());
    }

private:
    /// The rest is for reading the last assignment off, and for making it possible.
    static constexpr double sweeps_share = 0.85;

    Options options_;
};

inline void register_trws(Registry& registry) { registry.add<TrwsSolver>(); }

}  // namespace factorix::detail
