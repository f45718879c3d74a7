// The outer loop of the methods that update beliefs until they settle.
#pragma once
#include <algorithm>
#include <optional>

#include <factorix/infer/solver.hpp>

namespace factorix::detail {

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

/// The largest of `update(k)` for k below `count`, or nothing if the deadline comes first.
template <class Update>
std::optional<double> largest_change(Index count, const Progress& progress, const Update& update) {
    double largest = 0;
    for (Index k = 0; k < count; ++k) {
        progress.check();
        if (progress.out_of_time()) return std::nullopt;
        largest = std::max(largest, update(k));
    }
    return largest;
}

}  // namespace factorix::detail
