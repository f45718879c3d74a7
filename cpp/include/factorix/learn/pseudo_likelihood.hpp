// The log pseudo-likelihood  sum_rows sum_i ln P(x_i | all other variables),  which needs no Z, and its gradient
//     d / d ln f(e)  =  sum_rows sum_{i in f} [x_f = e] - P(x_i = e_i | others) [x_{f \ i} = e_{f \ i}].
// J. Besag, "Statistical analysis of non-lattice data", The Statistician 24(3), 1975.
#pragma once
#include <algorithm>
#include <cmath>
#include <vector>

#include <factorix/learn/distinct_rows.hpp>
#include <factorix/learn/statistics.hpp>
#include <factorix/model/log_terms.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail::learn {

/// The distribution of one variable given all the others.
class LocalConditional {
public:
    /// The entries of one factor that differ only in the variable's state.
    struct Line {
        std::size_t start, stride;
    };
    std::vector<Line> lines;
    /// In proportion to each state's probability; they sum to `total`, which is 0 if no state is possible.
    std::vector<double> weights;
    double total = 0;

    void compute(const Model& model, const double* log_numbers, Index i, const State* x) {
        lines.clear();
        weights.assign(model.states(i), 0.0);
        for (const Index f : model.factors_of(i)) {
            Line line{model.table_offset(model.table_id(f)), 0};
            std::size_t stride = 1;
            for (const Index j : model.scope(f)) {
                if (j == i) {
                    line.stride = stride;
                } else {
                    line.start += stride * x[j];
                }
                stride *= model.states(j);
            }
            for (std::size_t s = 0; s < weights.size(); ++s) weights[s] += log_numbers[line.start + s * line.stride];
            lines.push_back(line);
        }
        const double top = *std::max_element(weights.begin(), weights.end());
        total = 0;
        for (double& weight : weights)
            total += weight = top == -infinity ? 0 : weight == top ? 1 : std::exp(weight - top);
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

inline Statistics pseudo_likelihood(const Model& model, const DistinctRows& rows, std::size_t threads,
                                    const Progress& progress) {
    const Buffer<double> logs = log_numbers(model);
    const std::size_t most_shares = std::clamp<std::size_t>((std::size_t{1} << 24) / (logs.size() + 1), 1, 32);
    const std::size_t grain = std::max<std::size_t>(rows.size() / most_shares, 4096 / (model.num_vars() + 1)) + 1;
    std::vector<Statistics> shares((rows.size() + grain - 1) / grain, Statistics(model));
    const auto add_rows = [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
        Statistics& share = shares[begin / grain];
        LocalConditional local;
        for (std::size_t r = begin; r < end; ++r) {
            if (r % 16 == 0) progress.check();
            const Assignment x = complete_row(model, rows, r);
            for (Index i = 0; i < model.num_vars(); ++i) {
                local.compute(model, logs.data(), i, x.data());
                if (local.weights[x[i]] == 0) {
                    share.note_impossible(rows.origin(r));
                    break;
                }
                share.log_mass += rows.weight(r) * std::log(local.weights[x[i]] / local.total);
                const double scale = rows.weight(r) / local.total;
                for (const auto [start, stride] : local.lines) {
                    share.counts[start + x[i] * stride] += rows.weight(r);
                    for (State s = 0; s < model.states(i); ++s)
                        share.counts[start + s * stride] -= scale * local.weights[s];
                }
            }
        }
    };
    parallel_ranges(rows.size(), grain, threads, add_rows, progress);
    Statistics total(model);
    for (const Statistics& share : shares) total += share;
    total.complete = false;
    return total;
}

}  // namespace factorix::detail::learn
