// Many cases through any method: its own batch code where it has some, and otherwise one run a row, across threads.
#pragma once
#include <string>
#include <vector>

#include <factorix/infer/clamping.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail {

/// A batch is as doubtful as its worst row.
inline void merge_info(RunInfo& all, const RunInfo& one) {
    if (one.method.empty()) return;
    if (all.method.empty()) all = {one.method, true, true, 0};
    if ((all.exact && !one.exact) || (all.converged && !one.converged)) {
        all.method = one.method;
        all.advice = one.advice;
    }
    const std::optional<double> before = all.known_error(), own = one.known_error();
    all.error = before && own ? std::optional(std::max(*before, *own)) : std::nullopt;
    all.exact = all.exact && one.exact;
    all.converged = all.converged && one.converged;
    all.iterations = std::max(all.iterations, one.iterations);
}

/// Calls `run(row, request, block)` for each row and merges the RunInfo that it returns. Rows are dealt into at most
/// `blocks` blocks, each done in order by one thread. `run` leaves an impossible row as it is by throwing. Each row
/// gets an equal share of the time that is left.
template <class Run>
RunInfo each_row(const Solver& solver, const Cases& cases, const Request& request, std::size_t blocks, const Run& run) {
    // Rows that are only a little late are still worth having.
    constexpr double grace_share = 0.1, grace_seconds = 0.02;
    const double grace = grace_share * std::max(request.progress.seconds_left(), 0.0) + grace_seconds;
    const auto rows = static_cast<double>(cases.rows),
               workers = static_cast<double>(thread_count(solver.common().threads));
    std::vector<RunInfo> infos(std::min(blocks, cases.rows));
    std::atomic<std::size_t> begun{0};
    const auto run_row = [&](std::size_t row, Request& one, std::size_t block) {
        const auto before = static_cast<double>(begun++);
        request.progress.report("rows", before, rows);
        const double left = request.progress.seconds_left(), turns = std::ceil((rows - before) / workers);
        if (left < -grace) throw OutOfTime(concat("the time limit allowed only ", before, " of the ", rows, " rows"));
        one.findings = checked(cases.findings(solver.model(), row), solver.model());
        one.progress = request.progress.quiet().within(left / turns);
        try {
            return run(row, one, block);
        } catch (const OutOfTime&) {
            if (turns == 1 || left == infinity) throw;
        }
        one.progress = request.progress.quiet();  // it had nothing to show for its share, so it may borrow
        return run(row, one, block);
    };
    const auto run_block = [&](std::size_t block, std::size_t /*worker*/) {
        Request one = request;
        one.work = request.work / rows;
        for (std::size_t row = block; row < cases.rows; row += infos.size()) {
            try {
                merge_info(infos[block], run_row(row, one, block));
            } catch (const ImpossibleEvidence&) {
                continue;
            }
        }
    };
    parallel_for(infos.size(), solver.common().threads, run_block, request.progress);
    RunInfo all{"", false, true};
    for (const RunInfo& info : infos) merge_info(all, info);
    return all;
}

/// Enough blocks to keep many threads busy, and few enough that each keeps its request for many rows.
inline constexpr std::size_t row_blocks = 64;

inline BeliefsPtr required(BeliefsPtr beliefs) {
    if (!beliefs) throw Unsupported("this method gives no marginals");
    return beliefs;
}

/// The cases must have passed `Cases::check`, here and below.
inline BatchBeliefs batch_marginals(const Solver& solver, const Cases& cases, const Request& request) {
    if (std::optional<BatchBeliefs> own = solver.batch_marginals(cases, request)) return std::move(*own);
    const Model& model = solver.model();
    BatchBeliefs out(model, cases.rows, request.query);
    std::fill(out.marginals.begin(), out.marginals.end(), 0.0);
    std::fill(out.log_z.begin(), out.log_z.end(), -infinity);
    out.errors.assign(cases.rows, 0.0);
    std::atomic<bool> has_log_z{true};
    out.info = each_row(solver, cases, request, row_blocks, [&](std::size_t row, const Request& one, std::size_t) {
        const BeliefsPtr beliefs = required(solver.marginals(one));
        for (Index i = 0; i < model.num_vars(); ++i) {
            for (State s = 0; out.has(i) && s < model.states(i); ++s) {
                out.column(i, s)[row] = beliefs->marginals[model.state_offset(i) + s];
            }
        }
        const std::optional<double> log_z = beliefs->log_z(one.progress);
        if (!log_z) has_log_z = false;
        out.log_z[row] = log_z.value_or(0);
        out.converged[row] = beliefs->info.converged ? 1 : 0;
        out.errors[row] = beliefs->info.known_error().value_or(std::nan(""));
        return beliefs->info;
    });
    out.has_log_z = has_log_z;
    return out;
}

inline BatchOptima batch_most_probable(const Solver& solver, const Cases& cases, const Request& request) {
    if (std::optional<BatchOptima> own = solver.batch_most_probable(cases, request)) return std::move(*own);
    BatchOptima out(solver.model(), cases.rows);
    std::fill(out.states.begin(), out.states.end(), -1);
    std::fill(out.log_score.begin(), out.log_score.end(), -infinity);
    out.info = each_row(solver, cases, request, row_blocks, [&](std::size_t row, const Request& one, std::size_t) {
        const std::optional<Optimum> best = solver.most_probable(one);
        if (!best) throw Unsupported("this method gives no most probable assignment");
        for (Index i = 0; i < solver.model().num_vars(); ++i) {
            out.column(i)[row] = static_cast<std::int32_t>(best->assignment[i]);
        }
        out.log_score[row] = best->log_score;
        out.optimal[row] = best->optimal ? 1 : 0;
        return best->info;
    });
    return out;
}

/// Structured factors have no entries to count, and get zeros. A method with no log Z gives 0 for each possible row.
inline ExpectedCounts expected_counts(const Solver& solver, const Cases& cases, const Request& request) {
    if (std::optional<ExpectedCounts> own = solver.batch_counts(cases, request)) return std::move(*own);
    const Model& model = solver.model();
    constexpr std::size_t blocks = 16;  // fixed, so that the sums do not depend on the number of threads
    std::vector<std::vector<double>> sums(blocks);
    ExpectedCounts out{{}, Buffer<double>(model.numbers().size(), 0.0), Buffer<double>(cases.rows, -infinity)};
    out.info = each_row(solver, cases, request, blocks, [&](std::size_t row, const Request& one, std::size_t block) {
        const BeliefsPtr beliefs = required(solver.marginals(one));
        out.log_z[row] = beliefs->log_z(one.progress.untimed()).value_or(0);
        sums[block].resize(out.counts.size());
        Request reading = one;  // a row that is half counted could not be tried again
        reading.progress = one.progress.untimed();
        std::vector<double> belief;
        for (Index f = 0; f < model.num_factors(); ++f) {
            if (!model.has_entries(f)) continue;
            belief.resize(model.table(f).size());
            factor_belief(solver, reading, beliefs, f, belief.data());
            double* sum = &sums[block][model.table_offset(model.table_id(f))];
            for (const double p : belief) *sum++ += cases.weight(row) * p;
        }
        return beliefs->info;
    });
    for (const std::vector<double>& sum : sums) {
        for (std::size_t k = 0; k < sum.size(); ++k) out.counts[k] += sum[k];
    }
    return out;
}

}  // namespace factorix::detail
