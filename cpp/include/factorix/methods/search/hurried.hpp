// What a search does about work that cannot be interrupted, when the deadline is near.
#pragma once
#include <algorithm>
#include <optional>

#include <factorix/infer/solver.hpp>
#include <factorix/scores/score_model.hpp>

namespace factorix::detail {

/// Whether `steps` may be begun: they end by the deadline, or too soon after it to notice.
inline bool has_time_for(double steps, const Progress& progress) {
    constexpr double unnoticed_seconds = 0.01;
    return steps * step_seconds <= std::max(progress.seconds_left(), 0.0) + unnoticed_seconds;
}

/// Nothing, if there is time to set a search up. Otherwise each variable takes the state that its own factors like
/// best, and there is no bound.
inline std::optional<Optimum> hurried_optimum(const char* method, const Model& model, const Request& request) {
    // Measured: for copying the model into logarithms, and scoring a first assignment and the ideal.
    constexpr double edge_steps = 35, number_steps = 3;
    const double steps =
        edge_steps * model.first_edge(model.num_factors()) + number_steps * static_cast<double>(model.numbers().size());
    if (has_time_for(steps, request.progress)) return std::nullopt;
    Buffer<double> own(model.total_states(), 0.0);
    TableLogs logs(model);
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (model.scope(f).size() != 1 || !model.has_entries(f)) continue;
        const Index i = model.scope(f)[0];
        const double* terms = logs.of(f);
        for (State s = 0; s < model.states(i); ++s) own[model.state_offset(i) + s] += terms[s];
    }
    add_log_findings(model, request.findings, own.data());
    Optimum best;
    best.info.method = method;
    best.assignment = best_states(model, own.data());
    for (const auto& [i, state] : request.findings.observed) best.assignment[i] = state;
    best.log_score = request.findings.log_score(model, best.assignment.data());
    if (best.log_score > -infinity) return best;
    throw OutOfTime("the time limit is too short to set up a search of this model");
}

}  // namespace factorix::detail
