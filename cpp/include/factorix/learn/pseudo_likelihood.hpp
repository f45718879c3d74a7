// The log pseudo-likelihood  sum_rows sum_i ln P(x_i | all other variables),  which needs no Z, and its gradient
//     d / d ln f(e)  =  sum_rows sum_{i in f} [x_f = e] - P(x_i = e_i | others) [x_{f \ i} = e_{f \ i}].
// J. Besag, "Statistical analysis of non-lattice data", The Statistician 24(3), 1975.
#pragma once
#include <algorithm>
#include <cmath>
#include <vector>

#include <factorix/learn/distinct_rows.hpp>
#include <factorix/learn/options.hpp>
#include <factorix/learn/statistics.hpp>
#include <factorix/model/axis.hpp>
#include <factorix/model/log_terms.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail::learn {

/// The distribution of one variable given all the others.
class LocalConditional {
public:
    /// For each factor, the numbers that differ only in the variable's state.
    std::vector<TableRow> rows;
    /// In proportion to each state's probability; they sum to `total`, which is 0 if no state is possible.
    std::vector<double> weights;
    double total = 0;
    /// The logarithm of the present state's weight, which may be too small for a float.
    double log_present = 0;

    void compute(const Model& model, const double* log_numbers, Index i, const State* x) {
        rows.clear();
        weights.assign(model.states(i), 0.0);
        for (const Index f : model.factors_of(i)) {
            TableRow row = row_at(model, f, i, x);
            row.first += model.table_offset(model.table_id(f));
            for (std::size_t s = 0; s < weights.size(); ++s) weights[s] += log_numbers[row.first + s * row.stride];
            rows.push_back(row);
        }
        const double top = *std::max_element(weights.begin(), weights.end());
        log_present = top == -infinity ? top : weights[x[i]] - top;
        total = 0;
        for (double& weight : weights) {
            weight = top == -infinity ? 0 : weight == top ? 1 : std::exp(weight - top);
            total += weight;
        }
    }
};

inline Assignment complete_row(const Model& model, const DistinctRows& rows, std::size_t r) {
    Assignment x(model.num_vars(), unobserved);
    for (std::size_t c = 0; c < rows.vars().size(); ++c) x[rows.vars()[c]] = static_cast<State>(rows.row(r)[c]);
    const auto gap = std::find(x.begin(), x.end(), unobserved);
    if (gap == x.end()) return x;
    throw InvalidInput(concat("row ", rows.origin(r), " has no state for ",
                              model.name(static_cast<Index>(gap - x.begin())),
                              ", but pseudo-likelihood needs complete rows; fit by likelihood instead"));
}

inline Statistics pseudo_likelihood(const Model& model, const DistinctRows& rows, const CommonOptions& common,
                                    const Progress& progress) {
    const Buffer<double> logs = log_numbers(model);
    // The shares do not depend on the threads, so that the sums do not. Together they take at most 128 MB, or a
    // quarter of the limit, and each has enough updates to be worth a thread.
    constexpr double most_bytes = 128e6, enough_shares = 32;
    constexpr std::size_t least_updates = 4096;
    const double room =
        common.memory_limit.bytes > 0 ? std::min(most_bytes, common.memory_limit.bytes / 4) : most_bytes;
    const double most_shares =
        std::clamp(room / static_cast<double>(sizeof(double) * (logs.size() + 1)), 1.0, enough_shares);
    const std::size_t grain =
        std::max(rows.size() / static_cast<std::size_t>(most_shares), least_updates / (model.num_vars() + 1)) + 1;
    std::vector<Statistics> shares((rows.size() + grain - 1) / grain, Statistics(model));
    const auto add_rows = [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
        Statistics& share = shares[begin / grain];
        LocalConditional local;
        for (std::size_t r = begin; r < end; ++r) {
            if (r % 16 == 0) progress.check();
            const Assignment x = complete_row(model, rows, r);
            for (Index i = 0; i < model.num_vars(); ++i) {
                local.compute(model, logs.data(), i, x.data());
                if (local.log_present == -infinity) {
                    share.note_impossible(rows.origin(r));
                    break;
                }
                share.log_mass += rows.weight(r) * (local.log_present - std::log(local.total));
                const double scale = rows.weight(r) / local.total;
                for (const auto [start, stride] : local.rows) {
                    share.counts[start + x[i] * stride] += rows.weight(r);
                    for (State s = 0; s < model.states(i); ++s)
                        share.counts[start + s * stride] -= scale * local.weights[s];
                }
            }
        }
    };
    parallel_ranges(rows.size(), grain, common.threads, add_rows, progress);
    Statistics total(model);
    for (const Statistics& share : shares) total += share;
    total.complete = false;
    return total;
}

}  // namespace factorix::detail::learn
