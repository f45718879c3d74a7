#pragma once
#include <factorix/infer/batch_result.hpp>

namespace factorix {

FACTORIX_API EvidenceBatch& EvidenceBatch::observe(Var var, std::vector<std::int32_t> states) {
    require_rows(var, states.size(), 1);
    observed_.emplace_back(var, std::move(states));
    return *this;
}

FACTORIX_API EvidenceBatch& EvidenceBatch::likelihood(Var var, std::vector<double> weights) {
    require_rows(var, weights.size(), var.states);
    likelihoods_.emplace_back(var, std::move(weights));
    return *this;
}

FACTORIX_API Cases EvidenceBatch::cases(const Topology& model) const {
    Cases made;
    made.rows = rows_;
    for (const auto& [var, states] : observed_) made.columns.push_back({model.index_of(var), states.data()});
    for (const auto& [var, weights] : likelihoods_) made.likelihoods.push_back({model.index_of(var), weights.data()});
    return made;
}

FACTORIX_API Span<const double> BatchResult::probabilities(Var var, State state) const {
    const Index i = model_.index_of(var);
    if (!has(i)) throw UnknownName(detail::concat("variable ", model_.name(i), " was not in the query"));
    if (state >= var.states) throw UnknownName(detail::concat("variable ", model_.name(i), " has no state ", state));
    return {column(i, state), rows};
}

FACTORIX_API Factor BatchResult::marginal(Var var, std::size_t row) const {
    if (row >= rows) throw InvalidInput(detail::concat("the batch has no row ", row));
    Factor out(std::vector<Var>{var});
    for (State s = 0; s < var.states; ++s) out.flat()[s] = probabilities(var, s)[row];
    return out;
}

}  // namespace factorix
