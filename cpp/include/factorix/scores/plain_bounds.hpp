// Bounds on ln Z that take one look at each table.
#pragma once
#include <factorix/scores/score_model.hpp>

namespace factorix::detail {

/// How far a computed bound is widened, so that rounding in a long sum cannot make it false.
inline double bound_slack(double log_z) { return 100 * rounding_of(log_z); }

/// Every factor at its largest entry.
inline double plain_upper_bound(const ScoreModel& model) {
    const double bound = model.over_factors(peak_of) + model.over_variables(log_sum_exp);
    return bound + bound_slack(bound);
}

/// Every term at its least entry that is no zero. It bounds ln Z from below, unless Z is 0.
inline double least_possible_score(const ScoreModel& model) {
    return model.over_factors(least_finite) + model.over_variables(least_finite);
}

}  // namespace factorix::detail
