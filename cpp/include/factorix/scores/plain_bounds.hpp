// Bounds on ln Z that take one look at each table.
#pragma once
#include <algorithm>

#include <factorix/scores/score_model.hpp>

namespace factorix::detail {

/// How far a computed bound is widened, so that rounding in a long sum cannot make it false.
inline double bound_slack(double log_z) { return 100 * rounding_of(log_z); }

/// Every factor at its largest entry.
inline double plain_upper_bound(const ScoreModel& model) {
    double bound = model.factor_peaks();
    for (Index i = 0; i < model.num_vars(); ++i) bound += log_sum_exp(model.unary_of(i));
    return bound + bound_slack(bound);
}

/// Every term at its least entry that is no zero. It bounds ln Z from below, unless Z is 0.
inline double least_possible_score(const ScoreModel& model) {
    const auto least = [](Span<const double> scores) {
        double found = scores[best_state(scores)];
        for (const double score : scores) found = score > -infinity ? std::min(found, score) : found;
        return found;
    };
    double total = model.constant;
    for (Index i = 0; i < model.num_vars(); ++i) total += least(model.unary_of(i));
    double last = 0;
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (f == 0 || model.tables[f].offset != model.tables[f - 1].offset) last = least(model.entries(f));
        total += last;
    }
    return total;
}

}  // namespace factorix::detail
