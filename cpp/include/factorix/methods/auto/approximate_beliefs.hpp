// The beliefs that the portfolio returns. Its marginals come from methods that keep no joint beliefs, so those are
// BP's, rescaled along each variable in turn until they agree with the marginals (iterative proportional fitting).
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/infer/clamping.hpp>

namespace factorix::detail {

struct ApproximateBeliefs : Beliefs {
    bool joint(Span<const Index> vars, double* out, const Progress& progress) const override {
        if (info.exact || !guide) return false;
        joint_belief(*guide_solver, {findings, std::nullopt, nullptr, progress}, guide, vars, out);
        fit(vars, out);
        return true;
    }

    bool factor_belief(Index f, double* out, const Progress& progress) const override {
        if (info.exact || !guide || !guide->factor_belief(f, out, progress)) return false;
        fit(guide_solver->model().scope(f), out);
        return true;
    }

    SolverPtr guide_solver;
    BeliefsPtr guide;
    Findings findings;

private:
    void fit(Span<const Index> vars, double* table) const {
        const Model& model = guide_solver->model();
        const std::size_t size = table_size(model.vars_at(vars));
        std::vector<double> sums;
        double error = 1;
        for (int round = 0; round < 500 && error > 1e-12; ++round) {
            error = 0;
            std::size_t stride = 1;
            for (const Index i : vars) {
                const double* wanted = &marginals[model.state_offset(i)];
                sums.assign(model.states(i), 0.0);
                for (std::size_t at = 0; at < size; ++at) sums[at / stride % sums.size()] += table[at];
                double reachable = 0;
                for (State s = 0; s < sums.size(); ++s) reachable += sums[s] > 0 ? wanted[s] : 0;
                for (std::size_t at = 0; at < size && reachable > 0; ++at) {
                    const std::size_t s = at / stride % sums.size();
                    if (table[at] > 0) table[at] = table[at] / sums[s] * (wanted[s] / reachable);
                    error = std::max(error, std::abs(sums[s] - wanted[s]));
                }
                stride *= sums.size();
            }
        }
    }
};

}  // namespace factorix::detail
