// What a search over conditions asks of a belief, and how it adds a condition.
#pragma once
#include <algorithm>
#include <cassert>
#include <cmath>
#include <vector>

#include <factorix/model/evidence.hpp>
#include <factorix/scores/logs.hpp>

namespace factorix::detail {

/// In nats, with 0 ln 0 = 0.
inline double entropy_of(Span<const double> belief) {
    double total = 0;
    for (const double p : belief) total -= p > 0 ? p * std::log(p) : 0;
    return total;
}

/// Adds x_i != s for an unobserved variable: an observation if one state is left, and otherwise a likelihood.
/// Returns false, and adds nothing, if no state is left.
inline bool rule_out(Findings& findings, const Topology& model, Index i, State s) {
    assert(s < model.states(i));
    std::vector<double> allowed(model.states(i), 1.0);
    allowed[s] = 0;
    for (const auto& [j, weights] : findings.likelihoods) {
        for (State t = 0; j == i && t < weights.size(); ++t) {
            if (weights[t] == 0) allowed[t] = 0;
        }
    }
    const auto left = std::count(allowed.begin(), allowed.end(), 1.0);
    if (left == 1) findings.observed.emplace_back(i, best_state(allowed));
    if (left > 1) findings.likelihoods.emplace_back(i, std::move(allowed));
    return left > 0;
}

}  // namespace factorix::detail
