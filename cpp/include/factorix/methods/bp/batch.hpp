// Many cases at once: a tile of rows rides in the vector lanes, and threads take tiles. A tile whose numbers leave the
// range is redone row by row.
#pragma once
#include <functional>
#include <memory>
#include <vector>

#include <factorix/methods/bp/propagator.hpp>

namespace factorix::detail::bp {

/// Rows of a batch, solved in the first lanes of `run`.
struct Tile {
    const Run& run;
    Span<const std::size_t> rows;
    bool hurried;  ///< The batch is behind its deadline, so only what is essential should be done.
};

inline void enter_cases(Run& run, std::size_t lanes, const Cases& cases, Span<const std::size_t> rows) {
    const Model& model = run.model();
    // Spare lanes repeat the last row, so that they take no more sweeps than it does.
    const auto row = [&](std::size_t lane) { return rows[std::min(lane, rows.size() - 1)]; };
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
    constexpr double most_bytes = 2e8;  // a larger tile is far out of any cache
    const Model& model = plan.model;
    auto values = static_cast<double>(model.total_states());
    for (const Index f : plan.stages.items) {
        for (const Index i : model.scope(f)) values += model.states(i);
    }
    const double bytes = values * max_lanes<char>;
    return rows > 2 && bytes < most_bytes &&
           plan.options.memory_limit.allows(bytes * static_cast<double>(thread_count(plan.options.threads)));
}

/// Solves `rows`, and calls `finish(tile)` on tiles that cover them. Returns the record of them all. `whole`
/// has the deadline of the call, of which `request` may have only a part.
/// Under a deadline each tile gets an equal share of the time that is left, so that hard rows starve no others. Those
/// that use it up are solved and finished again, for as long as they can be given much more.
inline RunInfo each_tile(const Propagator& propagator, const Cases& cases, std::vector<std::size_t> rows,
                         const Request& request, const Progress& whole, bool maximise,
                         const std::function<void(const Tile&)>& finish) {
    const std::size_t threads = thread_count(propagator.plan().options.threads);
    const Progress quiet = request.progress.quiet();
    const double work = request.work / static_cast<double>(rows.size());
    std::vector<std::size_t> sweeps(threads, 0);
    struct Overrun {
        double seconds = 0, rows = 0;
    };
    std::vector<Overrun> overruns(threads);  // what tiles took beyond their shares, which later shares must allow for
    std::vector<std::uint8_t> converged(cases.rows, 1), late(cases.rows, 0);
    const auto solve = [&](const LayoutPtr& stored, std::size_t lanes, Span<const std::size_t> tile, double seconds,
                           std::size_t worker) {
        const double started = Progress::now(), count = static_cast<double>(tile.size());
        Overrun& overrun = overruns[worker];
        seconds = std::max(seconds - count * overrun.seconds / std::max(overrun.rows, 1.0), 0.0);
        Run run(stored, lanes, maximise);
        enter_cases(run, lanes, cases, tile);
        RunInfo info;
        // A forest needs its two passes and no more, so only the batch's own deadline cuts it short.
        const Progress share = whole.quiet().within(propagator.plan().is_forest() ? infinity : seconds);
        if (!run.solve(Propagator::start_of(request), 1, share, work, info)) return false;
        for (std::size_t lane = 0; lane < tile.size(); ++lane) {
            converged[tile[lane]] = run.converged(lane) || run.refuted(lane) ? 1 : 0;
            late[tile[lane]] = converged[tile[lane]] == 0 && share.out_of_time() ? 1 : 0;
        }
        finish(Tile{run, tile, seconds == 0});
        overrun = {overrun.seconds + std::max(Progress::now() - started - seconds, 0.0), overrun.rows + count};
        sweeps[worker] = std::max(sweeps[worker], info.iterations);
        return true;
    };
    const LayoutPtr layout = propagator.first_layout(false, maximise, whole);
    const std::size_t lanes = lane_count(layout->type);
    const auto solve_rows = [&](bool every_row_answered) {
        const std::size_t sharers = rows.size() * layout->num_messages * lanes > least_shared_work ? threads : 1;
        const auto solve_tile = [&](std::size_t begin, std::size_t end, std::size_t worker) {
            request.progress.report("rows", static_cast<double>(begin), static_cast<double>(rows.size()));
            if (every_row_answered && quiet.out_of_time()) return;
            if (overdue(whole)) throw OutOfTime(concat("the time ran out at row ", rows[begin], "; raise time_limit"));
            const auto seconds_for = [&](std::size_t first, std::size_t count) {
                const double part = static_cast<double>(count * sharers) / static_cast<double>(rows.size() - first);
                return std::max(quiet.seconds_left(), 0.0) * part;
            };
            if (solve(layout, lanes, {&rows[begin], end - begin}, seconds_for(begin, end - begin), worker)) return;
            for (std::size_t k = begin; k < end; ++k) {
                LayoutPtr single = propagator.first_layout(true, maximise, whole);
                while (!solve(single, 1, {&rows[k], 1}, seconds_for(k, 1), worker))
                    single = propagator.wider_layout(*single, whole);
            }
        };
        parallel_ranges(rows.size(), lanes, sharers, solve_tile, request.progress);
    };
    const auto seconds_a_row = [&] { return quiet.seconds_left() / static_cast<double>(rows.size()); };
    for (double before = -infinity; !rows.empty() && seconds_a_row() > 2 * before;) {
        const bool again = before >= 0;
        before = std::max(seconds_a_row(), 0.0);
        solve_rows(again);
        rows.erase(std::remove_if(rows.begin(), rows.end(), [&](std::size_t row) { return late[row] == 0; }),
                   rows.end());
    }
    RunInfo info = propagator.fresh_info(maximise);
    info.converged = std::find(converged.begin(), converged.end(), 0) == converged.end();
    info.exact = info.exact && info.converged;
    info.iterations = *std::max_element(sweeps.begin(), sweeps.end());
    return info;
}

inline std::vector<std::size_t> every_row(const Cases& cases) {
    std::vector<std::size_t> rows(cases.rows);
    std::iota(rows.begin(), rows.end(), std::size_t{0});
    return rows;
}

inline BatchBeliefs batch_beliefs(const Propagator& propagator, const Cases& cases, const Request& request) {
    const Model& model = propagator.plan().model;
    BatchBeliefs out(model, cases.rows, request.query);
    out.info = each_tile(propagator, cases, every_row(cases), request, request.progress, false, [&](const Tile& tile) {
        for (Index i = 0; i < model.num_vars(); ++i) {
            if (out.has(i)) tile.run.marginal(i, tile.rows, out.column(i, 0), cases.rows);
        }
        std::vector<Wide> z = tile.run.partition(1);
        for (std::size_t lane = 0; lane < tile.rows.size(); ++lane) {
            const std::size_t row = tile.rows[lane];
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

/// As `Propagator::optimum`, with all the rows that are in doubt in one further batch.
inline BatchOptima batch_optima(const Propagator& propagator, const Cases& cases, const Request& request) {
    const Model& model = propagator.plan().model;
    BatchOptima out(model, cases.rows);
    std::vector<std::uint8_t> in_doubt(cases.rows, 0);
    const auto decode = [&](const Tile& tile, bool from_maxima) {
        for (std::size_t lane = 0; lane < tile.rows.size(); ++lane) {
            const std::size_t row = tile.rows[lane];
            Request one = request_for(cases.findings(model, row), request.progress);
            one.work = request.work / static_cast<double>(cases.rows);
            MapDecoder decoder(tile.run, lane, one);
            Optimum best;
            if (from_maxima && !tile.run.refuted(lane)) best = decoder.from_maxima(tile.hurried);
            try {
                if (!from_maxima && !tile.run.refuted(lane)) {
                    best.log_score = out.log_score[row];
                    for (Index i = 0; i < model.num_vars(); ++i)
                        best.assignment.push_back(static_cast<State>(out.column(i)[row]));
                    decoder.improve(best);
                }
            } catch (const ImpossibleEvidence&) {
                best = {};  // the search for a possible assignment proved what the messages did not
            }
            for (Index i = 0; i < model.num_vars(); ++i) {
                out.column(i)[row] = best.assignment.empty() ? -1 : static_cast<std::int32_t>(best.assignment[i]);
            }
            out.log_score[row] = best.log_score;
            out.optimal[row] = best.optimal ? 1 : 0;
            in_doubt[row] = decoder.in_doubt() ? 1 : 0;
        }
    };
    std::vector<std::size_t> rows = every_row(cases);
    const Request first = propagator.leaving_time(request);
    out.info = each_tile(propagator, cases, rows, first, request.progress, true,
                         [&](const Tile& tile) { decode(tile, true); });
    rows.erase(std::remove_if(rows.begin(), rows.end(), [&](std::size_t row) { return in_doubt[row] == 0; }),
               rows.end());
    if (!rows.empty())
        each_tile(propagator, cases, rows, request, request.progress, false,
                  [&](const Tile& tile) { decode(tile, false); });
    for (std::size_t row = 0; row < cases.rows; ++row) {
        out.info.exact = out.info.exact && (out.optimal[row] != 0 || out.log_score[row] == -infinity);
    }
    return out;
}

}  // namespace factorix::detail::bp
