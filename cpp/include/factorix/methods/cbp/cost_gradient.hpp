// Back-propagation through BP as one call, for callers that want the gradient itself.
#pragma once
#include <algorithm>
#include <utility>

#include <factorix/infer/engine.hpp>
#include <factorix/methods/cbp/options.hpp>

namespace factorix {

struct CostGradient {
    double value = 0;
    /// dV / d ln f for each factor, along its given scope with the LAST variable fastest.
    std::vector<std::vector<double>> factors;
};

/// The cost at the fixed point that `bp`, an engine of that method, reaches. `x` is read by the Gibbs costs only.
FACTORIX_API CostGradient back_propagate(const Engine& bp, Request request, BeliefCost cost, const Assignment& x = {});

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/methods/cbp/cost_gradient.ipp>
#endif
