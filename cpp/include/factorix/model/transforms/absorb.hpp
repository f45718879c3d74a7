// Evidence folded into a model, for algorithms that plan on what is left.
#pragma once
#include <vector>

#include <factorix/model/builder.hpp>
#include <factorix/model/evidence.hpp>

namespace factorix::detail {

/// A model whose Z and marginals are those of `model` given `findings`. Variables and factors keep their indices, and
/// dense factors lose their observed variables. After them come an indicator for each observation and a factor for
/// each likelihood.
inline Model absorb(const Model& model, const Findings& findings) {
    if (findings.empty()) return model;
    const Assignment x = findings.states(model);
    ModelBuilder builder(model.vars());
    std::vector<Index> kept;
    for (Index f = 0; f < model.num_factors(); ++f) {
        const Span<const Index> scope = model.scope(f);
        kept.clear();
        std::size_t start = 0, stride = 1;
        for (const Index i : scope) {
            if (x[i] == unobserved || !model.has_entries(f)) {
                kept.push_back(i);
            } else {
                start += x[i] * stride;
            }
            stride *= model.states(i);
        }
        if (kept.size() == scope.size()) {
            builder.copy_factor(model, f);
        } else {
            const std::vector<Var> axes = model.vars_at(kept);
            rearrange(&model.table(f)[start], model.vars_at(scope), builder.add_blank(kept, table_size(axes)), axes);
            if (model.in_logs(f)) builder.last_table_holds_logs();
        }
    }
    for (const auto& [i, state] : findings.observed) {
        double* indicator = builder.add_blank({&i, 1}, model.states(i));
        for (State s = 0; s < model.states(i); ++s) indicator[s] = s == state ? 1 : 0;
    }
    for (const auto& [i, weights] : findings.likelihoods) {
        const bool known = x[i] != unobserved;  // then the weight is a constant
        builder.add_dense({&i, known ? 0U : 1U}, {&weights[known ? x[i] : 0], known ? 1 : weights.size()});
    }
    return std::move(builder).build();
}

}  // namespace factorix::detail
