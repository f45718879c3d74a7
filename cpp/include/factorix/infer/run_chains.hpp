// What samplers that run Markov chains on the simplified model have in common.
#pragma once
#include <algorithm>
#include <memory>
#include <string>

#include <factorix/infer/budget.hpp>
#include <factorix/infer/sampled_beliefs.hpp>
#include <factorix/scores/wide_factors.hpp>

namespace factorix::detail {

/// `x` in the terms of `part`, with a state that was ruled out replaced; empty if it has other variables.
inline Assignment start_within(const Reduction& part, const Assignment& x) {
    if (x.size() != part.fixed.size()) return {};
    Assignment own = part.project(x);
    for (Index i = 0; i < own.size(); ++i) own[i] %= part.model.states(i);
    return own;
}

/// Runs `Run(model, options, draws to keep, budget).run(start)`. With no limit on time or work, the budget is
/// the options', or by default up to two seconds: less on a small model, whose noise is soon negligible.
template <class Run, class Options>
std::shared_ptr<SampledBeliefs> run_chains(const std::string& method, const Model& model, const Request& asked,
                                           const Options& options) {
    constexpr double default_seconds = 2, seconds_a_state = 2e-3;
    constexpr double wrapping_up = 0.04;  // of the time, for pooling the runs
    constexpr double search_steps = 1e6;  // a millisecond's try at proving that no assignment is possible
    const Request request = leaving_time_to_pool(asked, model, method);
    const Reduction part = simplified(narrowed(model), request.findings, set_up_progress(request.progress, model));
    const auto states = static_cast<double>(part.model.unary.size() + 1);
    const Budget budget(request, options.budget.value_or(std::min(default_seconds, seconds_a_state * states)));
    Run run(part.model, options, SampledBeliefs::draws_to_keep(options.memory_limit, model.num_vars()),
            budget.share(1 - wrapping_up));
    const Estimate estimate = run.run(start_within(part, request.initial));
    if (!estimate.usable()) {
        PossibleSearch(part.model).run(part.model.unary, search_steps, request.progress.untimed());
        throw OutOfTime(method + " drew no possible assignment in the time; give it longer, or use method 'auto'");
    }
    auto out = std::make_shared<SampledBeliefs>(model);
    out->info = {method, false, false, run.rounds()};
    out->adopt(part, estimate);
    if (!out->info.converged) out->info.advice = "Its independent chains disagree; a longer time_limit may help.";
    return out;
}

}  // namespace factorix::detail
