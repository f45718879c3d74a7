// Batches by parts: each part's share of the cases, and how each kind of batch is run and put together.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include <factorix/graph/set_table.hpp>
#include <factorix/infer/batch.hpp>
#include <factorix/methods/auto/joined.hpp>

namespace factorix::detail {

/// The columns of `whole` that bear on part p. It borrows the same arrays.
inline Cases part_cases(const Cases& whole, const Partition& partition, Index p) {
    Cases own{whole.rows, {}, {}, whole.weights};
    for (Cases::Column column : whole.columns) {
        column.var = partition.parts[p].local(column.var);
        if (column.var != no_index) own.columns.push_back(column);
    }
    for (const Cases::Likelihood& soft : whole.likelihoods) {
        if (partition.var_part[soft.var] == p)
            own.likelihoods.push_back({partition.parts[p].local(soft.var), soft.weights});
    }
    return own;
}

/// Each case once, with the sum of its weights. An approximation is too dear to repeat.
class DistinctCases {
public:
    DistinctCases(const Cases& all, const Topology& model) : row_of(all.rows) {
        SetTable distinct;
        std::vector<Index> cells;  // a row's states, and the bits of its likelihoods
        std::vector<std::size_t> firsts;
        for (std::size_t row = 0; row < all.rows; ++row) {
            cells.clear();
            for (const Cases::Column& column : all.columns) cells.push_back(static_cast<Index>(column[row]));
            for (const Cases::Likelihood& soft : all.likelihoods) {
                const std::size_t k = model.states(soft.var), start = cells.size();
                cells.resize(start + k * sizeof(double) / sizeof(Index));
                std::memcpy(&cells[start], soft.weights + row * k, k * sizeof(double));
            }
            row_of[row] = distinct.add(cells);
            firsts.resize(distinct.size(), row);
            weights_.resize(distinct.size());
            weights_[row_of[row]] += all.weight(row);
        }
        cases = {firsts.size(), {}, {}, weights_.data()};
        for (const Cases::Column& column : all.columns) {
            std::vector<std::int32_t>& states = states_.emplace_back();
            for (const std::size_t row : firsts) states.push_back(column[row]);
            cases.columns.push_back({column.var, states.data()});
        }
        for (const Cases::Likelihood& soft : all.likelihoods) {
            const std::size_t k = model.states(soft.var);
            std::vector<double>& weights = likelihoods_.emplace_back();
            for (const std::size_t row : firsts)
                weights.insert(weights.end(), soft.weights + row * k, soft.weights + (row + 1) * k);
            cases.likelihoods.push_back({soft.var, weights.data()});
        }
    }
    DistinctCases(const DistinctCases&) = delete;
    DistinctCases& operator=(const DistinctCases&) = delete;
    ~DistinctCases() = default;

    Cases cases;
    std::vector<std::size_t> row_of;  ///< Among `cases`, for each of all the rows.

private:
    std::vector<std::vector<std::int32_t>> states_;
    std::vector<std::vector<double>> likelihoods_;
    std::vector<double> weights_;
};

/// Where the answers of a smaller batch belong in a larger one.
struct Placement {
    const Model& whole;
    const Part* part = nullptr;                      ///< Null if the model is the same.
    const std::vector<std::size_t>* rows = nullptr;  ///< Null if the rows are.
    double share = 1;                                ///< Of the variables that were asked for.

    const Model& model() const { return part != nullptr ? part->model : whole; }
    Index var(Index k) const { return part != nullptr ? part->vars[k] : k; }
    Index factor(Index f) const { return part != nullptr ? part->factors[f] : f; }
    std::size_t source(std::size_t row) const { return rows != nullptr ? (*rows)[row] : row; }
};

// Each kind of batch has `run`, a `blank` to `add` parts to, and `finish`, which clears the rows that one part found
// impossible. `unchecked` marks a batch that plain BP answered.

struct MarginalBatches {
    using Batch = BatchBeliefs;

    static Batch run(const Solver& solver, const Cases& cases, const Request& request) {
        return batch_marginals(solver, cases, request);
    }
    static Batch blank(const Model& model, std::size_t rows, const Request& request) {
        Batch all(model, rows, request.query);
        all.log_z.assign(rows, 0.0);
        all.errors.assign(rows, 0.0);
        return all;
    }
    static void add(Batch& all, const Batch& own, const Placement& at) {
        for (Index k = 0; k < at.model().num_vars(); ++k) {
            for (State s = 0; own.has(k) && all.has(at.var(k)) && s < at.model().states(k); ++s) {
                for (std::size_t row = 0; row < all.rows; ++row)
                    all.column(at.var(k), s)[row] = own.column(k, s)[at.source(row)];
            }
        }
        for (std::size_t row = 0; row < all.rows; ++row) {
            all.log_z[row] += own.log_z[at.source(row)];
            all.converged[row] &= own.converged[at.source(row)];
            if (at.share > 0) all.errors[row] += at.share * own.error(at.source(row)).value_or(std::nan(""));
        }
    }
    static void finish(Batch& all) {
        for (std::size_t row = 0; row < all.rows; ++row) {
            if (all.log_z[row] > -infinity) continue;
            for (std::size_t at = row; at < all.marginals.size(); at += all.rows) all.marginals[at] = 0;
            all.errors[row] = 0;
            all.converged[row] = 1;
        }
    }
    static void unchecked(Batch& batch) {
        for (std::size_t row = 0; row < batch.rows; ++row) batch.converged[row] = batch.log_z[row] == -infinity ? 1 : 0;
        batch.info.converged = false;
    }
};

struct OptimumBatches {
    using Batch = BatchOptima;

    static Batch run(const Solver& solver, const Cases& cases, const Request& request) {
        return batch_most_probable(solver, cases, request);
    }
    static Batch blank(const Model& model, std::size_t rows, const Request& /*request*/) {
        Batch all(model, rows);
        all.states.assign(all.states.size(), -1);
        all.log_score.assign(rows, 0.0);
        all.optimal.assign(rows, 1);
        return all;
    }
    static void add(Batch& all, const Batch& own, const Placement& at) {
        for (Index k = 0; k < at.model().num_vars(); ++k) {
            for (std::size_t row = 0; row < all.rows; ++row) all.column(at.var(k))[row] = own.column(k)[at.source(row)];
        }
        for (std::size_t row = 0; row < all.rows; ++row) {
            all.log_score[row] += own.log_score[at.source(row)];
            all.optimal[row] &= own.optimal[at.source(row)];
        }
    }
    static void finish(Batch& all) {
        for (std::size_t row = 0; row < all.rows; ++row) {
            if (all.log_score[row] > -infinity) continue;
            for (std::size_t at = row; at < all.states.size(); at += all.rows) all.states[at] = -1;
            all.optimal[row] = 0;
        }
    }
    static void unchecked(Batch& batch) { batch.info.converged = false; }
};

struct CountBatches {
    using Batch = ExpectedCounts;

    static Batch run(const Solver& solver, const Cases& cases, const Request& request) {
        return expected_counts(solver, cases, request);
    }
    static Batch blank(const Model& model, std::size_t rows, const Request& /*request*/) {
        return {{}, Buffer<double>(model.numbers().size(), 0.0), Buffer<double>(rows, 0.0)};
    }
    static void add(Batch& all, const Batch& own, const Placement& at) {
        const Model& model = at.model();
        std::vector<bool> added(model.num_tables());
        for (Index f = 0; f < model.num_factors(); ++f) {
            const Index table = model.table_id(f);
            if (added[table]) continue;
            added[table] = true;
            double* counts = &all.counts[at.whole.table_offset(at.whole.table_id(at.factor(f)))];
            for (std::size_t k = 0; k < model.table_length(table); ++k)
                counts[k] += own.counts[model.table_offset(table) + k];
        }
        for (std::size_t row = 0; row < all.log_z.size(); ++row) all.log_z[row] += own.log_z[at.source(row)];
    }
    /// Counts cannot be taken back; see `find_counts`.
    static void finish(Batch& /*all*/) {}
    static void unchecked(Batch& batch) { batch.info.converged = false; }
};

}  // namespace factorix::detail
