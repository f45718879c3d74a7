// In a Bayesian network, the probability of the evidence is at most the product, over the observed variables, of the
// largest probability that any row gives their state. On a wide network that can beat the mini-buckets' bound.
#pragma once
#include <algorithm>
#include <cmath>

#include <factorix/model/evidence.hpp>
#include <factorix/model/network.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail {

/// An upper bound on ln Z, to rounding; infinite unless the model is a network whose rows sum to 1.
inline double network_bound(const Model& model, const Findings& findings) {
    if (!model.is_network()) return infinity;
    for (Index i = 0; i < model.num_vars(); ++i) {
        if (!is_conditional(model, i, i)) return infinity;
    }
    double bound = 1e-13 * model.num_vars();
    for (const auto& soft : findings.likelihoods) {
        bound += std::log(*std::max_element(soft.second.begin(), soft.second.end()));
    }
    for (const auto& [i, state] : findings.observed) {
        if (model.kind(i) != TableKind::dense) continue;
        const std::size_t stride = stride_in(model.vars_at(model.scope(i)), model.var(i));
        const Span<const double> table = model.table(i);
        double most = 0;
        for (std::size_t at = state * stride; at < table.size(); at += stride * model.states(i)) {
            most = std::max(most, *std::max_element(&table[at], &table[at] + stride));
        }
        bound += std::log(most);
    }
    return bound;
}

}  // namespace factorix::detail
