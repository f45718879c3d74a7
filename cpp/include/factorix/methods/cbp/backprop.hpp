// Back-propagation through BP: the gradient of a cost V(beliefs) with respect to the logarithms of the tables.
// At a fixed point each belief is a derivative of the Bethe log Z, so the Jacobian of the beliefs is a Hessian, and is
// symmetric. The adjoint equations are therefore those of response.hpp, with dV/db as the push:
//     dV / d ln psi_i = db_i        dV / d ln f_I = db_I.
// F. Eaton and Z. Ghahramani, "Choosing a variable to clamp", AISTATS 2009.
#pragma once
#include <cmath>
#include <optional>
#include <vector>

#include <factorix/infer/conditions.hpp>
#include <factorix/methods/cavity/response.hpp>
#include <factorix/methods/cbp/options.hpp>

namespace factorix::detail {

inline bool reads_factors(BeliefCost cost) { return cost >= BeliefCost::factor_entropy; }
inline bool reads_assignment(BeliefCost cost) {
    return cost > BeliefCost::variable_entropy && cost != BeliefCost::factor_entropy;
}

/// One run's beliefs, for a model whose factors own their tables.
struct FixedPoint {
    BeliefsPtr beliefs;
    Buffer<double> factors;  ///< From `own_factor_beliefs`.
    double log_z = 0;

    const Buffer<double>& tables(bool of_factors) const { return of_factors ? factors : beliefs->marginals; }
};

struct CostTerms {
    double value = 0;
    std::vector<double> slopes;  ///< dV/db, laid out like the beliefs that the cost reads. None for `bethe`.
};

/// `x` covers the model if the cost reads an assignment.
inline CostTerms cost_terms(BeliefCost cost, const Model& model, const FixedPoint& point, const Assignment& x) {
    if (cost == BeliefCost::bethe) return {-point.log_z, {}};
    const Buffer<double>& b = point.tables(reads_factors(cost));
    CostTerms terms{0, std::vector<double>(b.size())};
    if (!reads_assignment(cost)) {
        for (std::size_t at = 0; at < b.size(); ++at) {
            if (b[at] > 0) terms.slopes[at] = std::log(b[at]);  // the further + 1 is constant, and moves nothing
            terms.value += b[at] * terms.slopes[at];
        }
        return terms;
    }
    const bool linear = cost == BeliefCost::gibbs_b || cost == BeliefCost::gibbs_b_factor;
    const bool square = cost == BeliefCost::gibbs_b2 || cost == BeliefCost::gibbs_b2_factor;
    const auto add = [&](std::size_t at) {
        terms.slopes[at] = linear ? 1 : square ? b[at] : std::exp(b[at]);
        terms.value += linear ? b[at] : square ? b[at] * b[at] / 2 : std::exp(b[at]);
    };
    for (Index i = 0; !reads_factors(cost) && i < model.num_vars(); ++i) add(model.state_offset(i) + x[i]);
    for (Index f = 0; reads_factors(cost) && f < model.num_factors(); ++f)
        add(model.table_offset(f) + entry_at(model, f, x.data()));
    return terms;
}

/// dV / d ln f_I, laid out like the tables, or else dV / d ln psi_i for an imagined factor on each variable, laid out
/// like the marginals. Nothing if the adjoint series does not converge.
inline std::optional<Buffer<double>> back_propagate(BeliefCost cost, const Model& model, const FixedPoint& point,
                                                    const Assignment& x, bool to_factors,
                                                    const ResponseOptions& options, const Progress& progress) {
    Buffer<double> gradient = point.tables(to_factors);
    if (cost == BeliefCost::bethe) {  // the free energy is stationary in the beliefs, so only the direct term is left
        for (double& entry : gradient) entry = -entry;
        return gradient;
    }
    const std::vector<double> slopes = cost_terms(cost, model, point, x).slopes;
    const bool factors = reads_factors(cost);
    LinearResponse response(model, point.beliefs->marginals.data(), point.factors.data(), progress);
    if (!response.solve(factors ? nullptr : slopes.data(), factors ? slopes.data() : nullptr, options, progress)) {
        return std::nullopt;
    }
    if (to_factors) {
        for (Index f = 0; f < model.num_factors(); ++f) response.factor_change(f, &gradient[model.table_offset(f)]);
    } else {
        for (Index i = 0; i < model.num_vars(); ++i) response.variable_change(i, &gradient[model.state_offset(i)]);
    }
    return gradient;
}

}  // namespace factorix::detail
