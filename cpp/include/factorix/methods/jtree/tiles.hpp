// Batches on a circuit: a tile of rows at a time, one row in each lane, and tiles across threads.
#pragma once
#include <functional>
#include <vector>

#include <factorix/infer/answers.hpp>
#include <factorix/methods/jtree/circuit_run.hpp>
#include <factorix/model/cases.hpp>

namespace factorix::detail::jtree {

class TiledBatch {
public:
    /// Each function sets `rest` for the rows whose numbers left the range that a circuit can handle.
    TiledBatch(const Model& model, const LoadedCircuit& program, const Cases& cases, const Allowance& allowance,
               Span<std::uint8_t> rest)
        : model_(model),
          program_(program),
          domains_(program.plan->problem.domains),
          cases_(cases),
          allowance_(allowance),
          tiles_((cases.rows + tile_cases - 1) / tile_cases),
          rest_(rest) {}

    /// What each thread needs.
    static double bytes(const Circuit& circuit) {
        return 8.0 * static_cast<double>(circuit.cells * tile_cases +
                                         circuit.sources.size() * (max_lanes<double> + most_counting_tasks));
    }

    void marginals(const std::optional<std::vector<Index>>& query, BatchBeliefs& out) {
        const std::vector<Instruction> steps = program_.way_down(false, query);
        each_task(false, most_tasks, [&](CircuitRun& run, std::size_t /*task*/, std::size_t begin, std::size_t end) {
            for (std::size_t first = begin; first < end; first += tile_cases) {
                const std::size_t count = collect(run, first, out.log_z.data());
                if (!run.distribute(steps)) give_up(first, first + count);
                for (Index i = 0; i < model_.num_vars(); ++i) {
                    if (out.has(i)) write_marginal(run, i, out.column(i, 0) + first, count);
                }
            }
        });
    }

    void most_probable(BatchOptima& out) {
        each_task(true, most_tasks, [&](CircuitRun& run, std::size_t /*task*/, std::size_t begin, std::size_t end) {
            for (std::size_t first = begin; first < end; first += tile_cases) {
                const std::size_t count = collect(run, first, out.log_score.data());
                run.decode(count);
                for (Index i = 0; i < model_.num_vars(); ++i) {
                    for (std::size_t c = 0; c < count; ++c)
                        out.column(i)[first + c] = run.usable(c) ? static_cast<std::int32_t>(run.state(i, c)) : -1;
                }
            }
        });
    }

    /// Adds to `out.counts`.
    void counts(ExpectedCounts& out) {
        const std::vector<Instruction> steps = program_.way_down(true);
        const std::vector<std::size_t>& sources = program_.circuit->sources;
        const std::size_t lanes = FACTORIX_DISPATCH(lanes<double>);
        std::vector<std::vector<double>> totals(most_counting_tasks);
        each_task(false, most_counting_tasks,
                  [&](CircuitRun& run, std::size_t task, std::size_t begin, std::size_t end) {
                      Buffer<double> partial(sources.size() * lanes, 0.0);
                      for (std::size_t first = begin; first < end; first += tile_cases) {
                          const std::size_t count = collect(run, first, out.log_z.data());
                          std::array<double, tile_cases> weights{};
                          for (std::size_t c = 0; c < count; ++c) weights[c] = cases_.weight(first + c);
                          if (!run.distribute(steps, weights.data(), partial.data())) return give_up(begin, end);
                      }
                      totals[task].resize(sources.size());
                      for (std::size_t k = 0; k < sources.size(); ++k) {
                          const double* const sums = &partial[k * lanes];
                          totals[task][k] = program_.parameters[k] * std::accumulate(sums, sums + lanes, 0.0);
                      }
                  });
        for (const std::vector<double>& total : totals) {
            for (std::size_t k = 0; k < total.size(); ++k) out.counts[sources[k]] += total[k];
        }
    }

private:
    /// Enough to keep any machine's threads level; but fewer for counts, of which each task keeps its own.
    static constexpr std::size_t most_tasks = 256, most_counting_tasks = 16;
    static constexpr double task_operations = 3e4;  // for one case; a tile of them then takes a tenth of a millisecond

    /// Calls `body(run, task, first row, end)` for at most `most` tasks, whose rows do not depend on the threads.
    void each_task(bool max, std::size_t most,
                   const std::function<void(CircuitRun&, std::size_t, std::size_t, std::size_t)>& body) {
        constexpr std::size_t least_tasks = 4, ample_tiles = 8;  // so many tiles outweigh setting a task up
        const auto cheap = static_cast<std::size_t>(task_operations / program_.circuit->operations);
        const std::size_t tiles_each =
            std::max({(tiles_ + most - 1) / most, cheap, std::min(tiles_ / least_tasks, ample_tiles), std::size_t{1}});
        std::vector<Buffer<double>> memory(thread_count(allowance_.threads));
        const auto task = [&](std::size_t begin, std::size_t end, std::size_t worker) {
            CircuitRun run(program_, tile_cases, max, allowance_, memory[worker]);
            allowance_.progress.report("rows", static_cast<double>(begin), static_cast<double>(cases_.rows));
            body(run, begin / (tiles_each * tile_cases), begin, end);
        };
        parallel_ranges(cases_.rows, tiles_each * tile_cases, allowance_.threads, task, allowance_.progress);
    }

    /// Goes up for the tile that starts at row `first`, records log Z, and returns how many rows the tile has.
    std::size_t collect(CircuitRun& run, std::size_t first, double* log_z) {
        const std::size_t count = std::min(tile_cases, cases_.rows - first);
        constexpr std::size_t rows_a_check = 64 * tile_cases;  // some milliseconds at most
        if (first % rows_a_check == 0 || program_.circuit->operations > task_operations) allowance_.check();
        run.collect([&] { weigh_tile(run, first, count); });
        for (std::size_t c = 0; c < count; ++c) {
            log_z[first + c] = run.log_z[c];
            if (!run.sound[c]) give_up(first + c, first + c + 1);
        }
        return count;
    }

    void weigh_tile(CircuitRun& run, std::size_t first, std::size_t count) const {
        for (const Cases::Likelihood& soft : cases_.likelihoods) {
            std::fill_n(run.weights(soft.var), domains_[soft.var].size() * tile_cases, 1.0);
        }
        const auto indicators = FACTORIX_DISPATCH(tile_indicators);
        std::array<double, tile_cases> seen{};
        seen.fill(-1);
        for (const Cases::Column& column : cases_.columns) {
            for (std::size_t c = 0; c < count; ++c) seen[c] = column[first + c];
            indicators(seen.data(), domains_[column.var].data(), domains_[column.var].size(), run.weights(column.var));
        }
        run.exponents.fill(0);
        for (const Cases::Likelihood& soft : cases_.likelihoods) {
            const State states = model_.states(soft.var);
            for (std::size_t c = 0; c < count; ++c) {
                const double* const given = soft.weights + (first + c) * states;
                const int exponent = excess_exponent(given, states);
                const double factor = exponent == 0 ? 1 : std::ldexp(1.0, -exponent);
                run.exponents[c] += exponent;
                double* weight = run.weights(soft.var) + c;
                const Span<const State> domain = domains_[soft.var];
                for (std::size_t k = 0; k < domain.size(); ++k) weight[k * tile_cases] *= given[domain[k]] * factor;
            }
        }
    }

    void write_marginal(const CircuitRun& run, Index i, double* columns, std::size_t count) const {
        const Span<const State> states = domains_[i];
        const double* const marginal = run.derivatives(i);
        FACTORIX_DISPATCH(tile_marginal)(run.weights(i), run.derivatives(i), states.size());
        for (State s = 0, k = 0; s < model_.states(i); ++s, columns += cases_.rows) {
            if (k == states.size() || states[k] != s) {
                std::fill_n(columns, count, 0.0);
            } else if (count == tile_cases) {  // a constant length is copied without a call
                std::memcpy(columns, marginal + k++ * tile_cases, sizeof(double) * tile_cases);
            } else {
                std::copy_n(marginal + k++ * tile_cases, count, columns);
            }
        }
    }

    void give_up(std::size_t begin, std::size_t end) { std::fill_n(&rest_[begin], end - begin, 1); }

    const Model& model_;
    const LoadedCircuit& program_;
    const StateLists& domains_;
    const Cases& cases_;
    const Allowance& allowance_;
    std::size_t tiles_;
    Span<std::uint8_t> rest_;
};

}  // namespace factorix::detail::jtree
