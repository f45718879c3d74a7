// The outer loop that the loop corrections share.
#pragma once
#include <algorithm>
#include <cstddef>

#include <factorix/infer/answers.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail::clamp {

/// Repeats sweeps of `update(k)`, for k below `count`, until the largest change that they return is within
/// `options.tol`. With a tolerance of 0 it does all `options.max_iter` sweeps.
template <class Options, class Update>
void sweep_until_settled(std::size_t count, const Options& options, const Progress& progress, RunInfo& info,
                         const Update& update) {
    while (info.iterations < options.max_iter && !(info.converged && options.tol > 0)) {
        progress.report("sweeps", static_cast<double>(info.iterations));
        info.converged = false;
        double largest = 0;
        for (std::size_t k = 0; k < count; ++k) {
            progress.check();
            if (progress.out_of_time()) return;
            largest = std::max(largest, update(k));
        }
        ++info.iterations;
        info.residuals.push_back(largest);
        info.converged = largest <= options.tol;
    }
}

}  // namespace factorix::detail::clamp
