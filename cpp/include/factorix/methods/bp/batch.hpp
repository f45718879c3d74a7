// Many cases at once: a tile of rows rides in the vector lanes, and threads take tiles. A tile whose numbers leave the
// range is redone row by row.
#pragma once
#include <atomic>
#include <memory>
#include <vector>

#include <factorix/methods/bp/propagator.hpp>

namespace factorix::detail::bp {

/// Rows `first` to `first + count - 1` of a batch, solved in the first lanes of `run`.
struct Tile {
    const AnyRun& run;
    std::size_t first, count;
};

template <class T>
void enter_cases(Run<T>& run, std::size_t lanes, const Cases& cases, std::size_t first, std::size_t count) {
    const Model& model = run.plan().model;
    // Spare lanes repeat the last row, so that they take no more sweeps than it does.
    const auto row = [&](std::size_t lane) { return first + std::min(lane, count - 1); };
    for (const Cases::Column& column : cases.columns) {
        for (std::size_t lane = 0; lane < lanes; ++lane) {
            const std::int32_t state = column[row(lane)];
            if (state >= 0) run.observe(lane, column.var, static_cast<State>(state));
        }
    }
    for (const Cases::Likelihood& soft : cases.likelihoods) {
        for (std::size_t lane = 0; lane < lanes; ++lane) {
            run.weigh(lane, soft.var, soft.weights + row(lane) * model.states(soft.var));
        }
    }
}

/// Whether cases in lanes beat one run a row, which has the lanes and threads to itself and needs less memory.
inline bool suits_lanes(const MessagePlan& plan, std::size_t rows) {
    const double ends = plan.model.first_edge(plan.model.num_factors());
    const double states = static_cast<double>(plan.model.total_states());
    const double bytes = 64 * (states + ends * states / std::max<Index>(1, plan.model.num_vars()));
    return rows > 2 && bytes < 2e8 &&
           plan.options.memory_limit.allows(bytes * static_cast<double>(thread_count(plan.options.threads)));
}

/// Solves every row, and calls `finish(tile)` on tiles that cover each row once. Returns the record of the whole batch.
template <class Finish>
RunInfo each_tile(const Propagator& propagator, const Cases& cases, const Request& request, bool maximise,
                  const Finish& finish) {
    const std::size_t threads = thread_count(propagator.plan().options.threads);
    const Progress quiet = request.progress.quiet();
    std::vector<std::size_t> sweeps(threads, 0);
    std::atomic<bool> converged{true};
    std::atomic<std::size_t> done{0};
    const auto solve = [&](const auto& layout, std::size_t lanes, std::size_t first, std::size_t count,
                           std::size_t worker) {
        Run run(layout, lanes, maximise);
        enter_cases(run, lanes, cases, first, count);
        RunInfo info;
        if (!run.solve(Propagator::start_of(request), 1, quiet, info)) return false;
        finish(Tile{run, first, count});
        for (std::size_t lane = 0; lane < count; ++lane) {
            if (!run.converged(lane) && !run.refuted(lane)) converged = false;
        }
        sweeps[worker] = std::max(sweeps[worker], info.iterations);
        return true;
    };
    propagator.first_that_works(false, maximise, request.progress, [&](const auto& layout) {
        const std::size_t lanes = lane_count<typename std::decay_t<decltype(*layout)>::Number>();
        const auto solve_tile = [&](std::size_t begin, std::size_t end, std::size_t worker) {
            request.progress.report("rows", static_cast<double>(done += end - begin), static_cast<double>(cases.rows));
            if (solve(layout, lanes, begin, end - begin, worker)) return;
            for (std::size_t row = begin; row < end; ++row) {
                propagator.first_that_works(true, maximise, quiet,
                                            [&](const auto& wider) { return solve(wider, 1, row, 1, worker); });
            }
        };
        parallel_ranges(cases.rows, lanes, cases.rows * layout->num_messages > 2000 ? threads : 1, solve_tile,
                        request.progress);
        return true;
    });
    RunInfo info = propagator.fresh_info(maximise);
    info.converged = converged;
    info.iterations = *std::max_element(sweeps.begin(), sweeps.end());
    return info;
}

inline BatchBeliefs batch_beliefs(const Propagator& propagator, const Cases& cases, const Request& request) {
    const Model& model = propagator.plan().model;
    BatchBeliefs out(model, cases.rows, request.query);
    out.info = each_tile(propagator, cases, request, false, [&](const Tile& tile) {
        for (Index i = 0; i < model.num_vars(); ++i) {
            if (out.has(i)) tile.run.marginal(i, tile.count, out.column(i, 0) + tile.first, cases.rows);
        }
        std::vector<Wide> z = tile.run.partition(1);
        for (std::size_t lane = 0, row = tile.first; lane < tile.count; ++lane, ++row) {
            for (const Cases::Likelihood& soft : cases.likelihoods) {
                z[lane] *= soft.weights[row * model.states(soft.var) + tile.run.likeliest(lane, soft.var).first];
            }
            out.log_z[row] = z[lane].log();
            out.converged[row] = tile.run.converged(lane) || z[lane].is_zero() ? 1 : 0;
            for (std::size_t k = row; z[lane].is_zero() && k < out.marginals.size(); k += cases.rows)
                out.marginals[k] = 0;
        }
    });
    return out;
}

inline BatchOptima batch_optima(const Propagator& propagator, const Cases& cases, const Request& request) {
    const Model& model = propagator.plan().model;
    const bool exact = propagator.fresh_info(true).exact;
    BatchOptima out(model, cases.rows);
    out.info = each_tile(propagator, cases, request, true, [&](const Tile& tile) {
        for (std::size_t lane = 0, row = tile.first; lane < tile.count; ++lane, ++row) {
            Optimum best;
            try {
                if (!tile.run.refuted(lane)) {
                    best = MapDecoder(tile.run, lane, request.progress)
                               .decode(cases.findings(model, row), tile.run.converged(lane));
                }
            } catch (const ImpossibleEvidence&) {
                best = {};  // the search for a possible assignment proved what the messages did not
            }
            const bool possible = best.log_score > -infinity;
            for (Index i = 0; i < model.num_vars(); ++i) {
                out.column(i)[row] = possible ? static_cast<std::int32_t>(best.assignment[i]) : -1;
            }
            out.log_score[row] = best.log_score;
            out.optimal[row] = exact && possible ? 1 : 0;
        }
    });
    return out;
}

}  // namespace factorix::detail::bp
