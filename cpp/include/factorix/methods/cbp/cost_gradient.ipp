#pragma once
#include <factorix/infer/inner.hpp>
#include <factorix/methods/cbp/backprop.hpp>
#include <factorix/methods/cbp/cost_gradient.hpp>

namespace factorix {

FACTORIX_API CostGradient back_propagate(const Engine& bp, Request request, BeliefCost cost, const Assignment& x) {
    const SolverPtr solver = bp.prepare(request);
    if (bp.method() != "bp" || !solver->model().has_entries()) {
        throw Unsupported("back-propagation needs method 'bp', and a model whose factors all have tables");
    }
    const Model model = detail::with_own_tables(solver->model(), solver->common().memory_limit, request.progress);
    for (Index i = 0; detail::reads_assignment(cost) && i < model.num_vars(); ++i) {
        if (i < x.size() && x[i] < model.states(i)) continue;
        throw InvalidInput(detail::concat("this cost needs an assignment with a state for variable ", model.name(i)));
    }
    detail::FixedPoint point{solver->marginals(request), {}};
    const std::optional<double> log_z = point.beliefs->log_z(request.progress);
    if (!log_z) throw Unsupported("back-propagation needs sum-product BP");
    point.log_z = *log_z;
    point.factors = detail::own_factor_beliefs(model, *point.beliefs, request.progress);
    const detail::ResponseOptions tight{1e-11, 10000};  // so that BP's own tolerance limits the gradient's digits
    std::optional<Buffer<double>> flat;
    if (point.beliefs->info.converged)
        flat = detail::back_propagate(cost, model, point, x, true, tight, request.progress);
    if (!flat) throw OutOfTime("BP reached no stable fixed point, so there is no gradient; try damping or more time");

    CostGradient out{detail::cost_terms(cost, model, point, x).value, {}};
    for (Index f = 0; f < model.num_factors(); ++f) {
        std::vector<Var> given = model.vars_at(solver->model().given_scope(f));
        std::reverse(given.begin(), given.end());
        detail::rearrange(&(*flat)[model.table_offset(f)], model.vars_at(model.scope(f)),
                          out.factors.emplace_back(model.table_length(f)).data(), given);
    }
    return out;
}

}  // namespace factorix
