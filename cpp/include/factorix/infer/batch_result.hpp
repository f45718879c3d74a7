// Batches as users write and read them: by variable, with a row for each case.
#pragma once
#include <cstdint>
#include <utility>
#include <vector>

#include <factorix/infer/answers.hpp>
#include <factorix/model/cases.hpp>

namespace factorix {

/// Evidence for many cases. It owns its columns; `Cases` borrows them instead.
class EvidenceBatch {
public:
    /// The state of `var` in each case, or -1 where it is unobserved.
    EvidenceBatch& observe(Var var, std::vector<std::int32_t> states) {
        require_rows(var, states.size(), 1);
        observed_.emplace_back(var, std::move(states));
        return *this;
    }

    /// Soft evidence: case after case, a weight for each state of `var`.
    EvidenceBatch& likelihood(Var var, std::vector<double> weights) {
        require_rows(var, weights.size(), var.states);
        likelihoods_.emplace_back(var, std::move(weights));
        return *this;
    }

    std::size_t size() const { return rows_; }

    /// The variables that have a column of states.
    std::vector<Var> vars() const {
        std::vector<Var> found;
        found.reserve(observed_.size());
        for (const auto& column : observed_) found.push_back(column.first);
        return found;
    }

    /// The same by the indices of `model`. It borrows from this batch.
    Cases cases(const Topology& model) const {
        Cases made;
        made.rows = rows_;
        for (const auto& [var, states] : observed_) made.columns.push_back({model.index_of(var), states.data()});
        for (const auto& [var, weights] : likelihoods_)
            made.likelihoods.push_back({model.index_of(var), weights.data()});
        return made;
    }

private:
    void require_rows(Var var, std::size_t numbers, std::size_t each) {
        if (observed_.empty() && likelihoods_.empty() && each > 0) rows_ = numbers / each;
        if (numbers == rows_ * each) return;
        throw InvalidInput(detail::concat("the batch has ", rows_, " cases, so variable ", var.label, " needs ",
                                          rows_ * each, " numbers, not ", numbers));
    }

    std::size_t rows_ = 0;
    std::vector<std::pair<Var, std::vector<std::int32_t>>> observed_;
    std::vector<std::pair<Var, std::vector<double>>> likelihoods_;
};

/// Marginals of many cases. An impossible case has a `log_z` of minus infinity and probabilities of zero.
class BatchResult : public BatchBeliefs {
public:
    BatchResult(BatchBeliefs beliefs, Topology model) : BatchBeliefs(std::move(beliefs)), model_(std::move(model)) {}

    /// P(var = state) in each case.
    Span<const double> probabilities(Var var, State state) const {
        const Index i = model_.index_of(var);
        if (!has(i)) throw UnknownName(detail::concat("variable ", model_.name(i), " was not in the query"));
        if (state >= var.states)
            throw UnknownName(detail::concat("variable ", model_.name(i), " has no state ", state));
        return {column(i, state), rows};
    }

    /// The marginal of `var` in one case.
    Factor marginal(Var var, std::size_t row) const {
        if (row >= rows) throw InvalidInput(detail::concat("the batch has no row ", row));
        Factor out(std::vector<Var>{var});
        for (State s = 0; s < var.states; ++s) out.flat()[s] = probabilities(var, s)[row];
        return out;
    }

private:
    Topology model_;
};

/// Most probable assignments of many cases. An impossible case has a `log_score` of minus infinity and states of -1.
class MapBatchResult : public BatchOptima {
public:
    MapBatchResult(BatchOptima optima, Topology model) : BatchOptima(std::move(optima)), model_(std::move(model)) {}

    /// The state of `var` in each case.
    Span<const std::int32_t> operator[](Var var) const { return {column(model_.index_of(var)), rows}; }

private:
    Topology model_;
};

}  // namespace factorix
