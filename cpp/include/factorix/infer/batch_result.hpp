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
    FACTORIX_API EvidenceBatch& observe(Var var, std::vector<std::int32_t> states);

    /// Soft evidence: case after case, a weight for each state of `var`.
    FACTORIX_API EvidenceBatch& likelihood(Var var, std::vector<double> weights);

    std::size_t size() const { return rows_; }

    /// The variables that have a column of states.
    std::vector<Var> vars() const {
        std::vector<Var> found;
        found.reserve(observed_.size());
        for (const auto& column : observed_) found.push_back(column.first);
        return found;
    }

    /// The same by the indices of `model`. It borrows from this batch.
    FACTORIX_API Cases cases(const Topology& model) const;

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
    FACTORIX_API Span<const double> probabilities(Var var, State state) const;

    /// The marginal of `var` in one case.
    FACTORIX_API Factor marginal(Var var, std::size_t row) const;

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

#ifndef FACTORIX_COMPILED
#include <factorix/infer/batch_result.ipp>
#endif
