// In a Bayesian network, the probability of the evidence is at most the product, over the observed variables, of the
// largest probability that any row gives their state. On a wide network that can beat the mini-buckets' bound.
#pragma once
#include <algorithm>
#include <cmath>

#include <factorix/model/evidence.hpp>
#include <factorix/model/network.hpp>
#include <factorix/scores/logs.hpp>

namespace factorix::detail {

/// An upper bound on ln Z, to rounding; infinite unless the model is a network whose rows sum to 1.
inline double network_bound(const Model& model, const Findings& findings) {
    if (!model.is_network()) return infinity;
    for (Index i = 0; i < model.num_vars(); ++i) {
        if (!is_conditional(model, i, i)) return infinity;
    }
    constexpr double rounding = 1e-13;  // of the sum of a row
    double bound = rounding * model.num_vars();
    for (const auto& [i, weights] : findings.likelihoods) bound += std::log(peak_of(weights));
    for (const auto& [i, state] : findings.observed) {
        if (model.kind(i) != TableKind::dense) continue;
        const AxisView axis(model, i, i);
        const double* entries = model.table(i).data() + state * axis.stride;
        double most = 0;
        axis.each_row([&](std::size_t first) { most = std::max(most, entries[first]); });
        bound += std::log(most);
    }
    return bound;
}

}  // namespace factorix::detail
