// The outer loop of the methods that update beliefs until they settle, and how they keep to a time limit. Set-up has no
// answer to give, so at the deadline it throws `OutOfTime`. Sweeps stop early enough for the answer to be read out.
#pragma once
#include <algorithm>
#include <optional>

#include <factorix/infer/method.hpp>
#include <factorix/support/effort.hpp>

namespace factorix::detail {

/// The same handle with a deadline that leaves time for `steps`, which cannot be interrupted. Throws `OutOfTime` if
/// they alone would noticeably overrun.
inline Progress reserving(const Progress& progress, double steps, std::string_view job) {
    constexpr double unnoticed_seconds = 0.02;
    const double left = progress.seconds_left(), needed = steps * step_seconds;
    if (needed <= std::max(left, unnoticed_seconds)) return progress.within(left - needed);
    throw OutOfTime(concat(job, " would not finish within the time limit; raise time_limit, or use method 'bp'"));
}

/// The handle for set-up that is linear in the model. Its longest piece between two checks is a pass or two over the
/// scopes. On a small model, none is worth interrupting.
inline Progress set_up_progress(const Progress& progress, const Topology& model) {
    constexpr double steps_an_edge = 15, most_small_edges = 3e4;
    const double edges = model.first_edge(model.num_factors());
    return edges > most_small_edges ? reserving(progress, steps_an_edge * edges, "the set-up").strict() : progress;
}

/// Planning for a single question counts against that question's time limit.
inline Progress planning_progress(const Setup& setup, const CommonOptions& options, const Topology& model) {
    return set_up_progress(setup.once ? setup.progress.within(options.time_limit) : setup.progress, model);
}

/// How many sweeps of `steps` each fit in the request's work, up to `max_iter`.
inline std::size_t affordable_sweeps(std::size_t max_iter, double work, double steps) {
    const double affordable = std::max(work / (steps + 1), 1.0);
    return affordable < static_cast<double>(max_iter) ? static_cast<std::size_t>(affordable) : max_iter;
}

/// Repeats `sweep()`, which returns its largest change, or nothing to end the run. A tolerance of 0 never ends it.
template <class Sweep>
void sweep_until_settled(const IterationOptions& options, const Progress& progress, RunInfo& info, const Sweep& sweep) {
    while (info.iterations < options.max_iter && !(info.converged && options.tol > 0)) {
        const std::optional<double> change = progress.out_of_time() ? std::optional<double>() : sweep();
        info.converged = change && *change <= options.tol && !progress.out_of_time();  // else it may have skipped some
        if (!change) return;
        info.residuals.push_back(*change);
        progress.report("sweeps", static_cast<double>(++info.iterations));
    }
}

}  // namespace factorix::detail
