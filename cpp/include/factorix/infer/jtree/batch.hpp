// Many cases. They ride through the circuit in tiles; those that cannot, or all if there is no circuit, get a dense
// run each.
#pragma once
#include <numeric>
#include <vector>

#include <factorix/infer/jtree/beliefs.hpp>
#include <factorix/infer/jtree/planner.hpp>
#include <factorix/infer/jtree/tiles.hpp>

namespace factorix::detail::jtree {

class Batch {
public:
    Batch(const Model& model, const JunctionTreeOptions& options, Planner& planner, const Cases& cases,
          Allowance allowance)
        : model_(model), options_(options), cases_(cases), allowance_(std::move(allowance)) {
        if (cases.rows > 0) general_ = planner.general(cases.rows, allowance_);
        const auto threads = static_cast<double>(thread_count(allowance_.threads));
        tiled_ = general_.program && options.memory_limit.allows(threads * Tiles::bytes(*general_.program->circuit));
        if (!tiled_) rest_.resize(cases.rows);
        std::iota(rest_.begin(), rest_.end(), 0);
    }

    BatchBeliefs marginals(const std::optional<std::vector<Index>>& query) {
        BatchBeliefs out(model_, cases_.rows, query);
        out.info = exact_run();
        if (tiled_) rest_ = tiles().marginals(query, out);
        const auto solve = [&](std::size_t row, DenseAnswers* answers) {
            std::vector<double> found(model_.total_states());
            out.log_z[row] = answers != nullptr ? answers->beliefs(found) : -infinity;
            for (Index i = 0; i < model_.num_vars(); ++i) {
                for (State s = 0; s < model_.states(i) && out.has(i); ++s)
                    out.column(i, s)[row] = found[model_.state_offset(i) + s];
            }
        };
        each_row({Goal::marginals, false, {}, query, true}, rest_, solve);
        return out;
    }

    BatchOptima most_probable() {
        BatchOptima out(model_, cases_.rows);
        out.info = exact_run();
        if (tiled_) rest_ = tiles().most_probable(out);
        each_row({Goal::assignment, true}, rest_, [&](std::size_t row, DenseAnswers* answers) {
            Assignment best(model_.num_vars(), unobserved);
            out.log_score[row] = answers != nullptr ? answers->best(best.data()) : -infinity;
            for (Index i = 0; i < model_.num_vars(); ++i) out.column(i)[row] = static_cast<std::int32_t>(best[i]);
        });
        for (std::size_t row = 0; row < cases_.rows; ++row) out.optimal[row] = out.log_score[row] > -infinity ? 1 : 0;
        return out;
    }

    ExpectedCounts counts() {
        ExpectedCounts out{exact_run(), Buffer<double>(model_.numbers().size(), 0.0), Buffer<double>(cases_.rows)};
        if (tiled_) rest_ = tiles().counts(out);
        if (rest_.empty()) return out;
        // A few rows at a time, added in order, so that the sums do not depend on the threads.
        const std::vector<std::size_t> offsets = factor_offsets(model_);
        const std::size_t group = std::clamp<std::size_t>((std::size_t{1} << 22) / (offsets.back() + 1), 2, 64);
        Buffer<double> found(group * offsets.back());
        for (std::size_t first = 0; first < rest_.size(); first += group) {
            const Span<const std::size_t> rows(&rest_[first], std::min(group, rest_.size() - first));
            const auto beliefs_of = [&](std::size_t row) {
                const auto k = static_cast<std::size_t>(std::lower_bound(rows.begin(), rows.end(), row) - rows.begin());
                return Span<double>(found.data() + k * offsets.back(), offsets.back());
            };
            each_row({Goal::factor_beliefs}, rows, [&](std::size_t row, DenseAnswers* answers) {
                out.log_z[row] = answers != nullptr ? answers->beliefs(beliefs_of(row)) : -infinity;
            });
            for (const std::size_t row : rows) {
                for (Index f = 0; f < model_.num_factors() && out.log_z[row] > -infinity; ++f) {
                    double* const counts = &out.counts[model_.table_offset(model_.table_id(f))];
                    const double* const belief = &beliefs_of(row)[offsets[f]];
                    for (std::size_t k = 0; k < model_.table(f).size(); ++k)
                        counts[k] += cases_.weight(row) * belief[k];
                }
            }
        }
        return out;
    }

private:
    Tiles tiles() const { return {model_, *general_.program, cases_, allowance_}; }

    /// Plans `question` for each row's findings and calls `solve(row, answers)`, with null for an impossible row.
    template <class Solve>
    void each_row(const Question& question, Span<const std::size_t> rows, const Solve& solve) const {
        // Small runs go side by side, each with a share of the memory; a large one takes every thread.
        const std::size_t threads = thread_count(allowance_.threads);
        const bool side_by_side =
            general_.plan && general_.plan->fits() && general_.plan->cost.bytes < 1e8 &&
            options_.memory_limit.allows(4 * general_.plan->cost.bytes * static_cast<double>(threads));
        const Allowance inner{side_by_side ? 1 : allowance_.threads, allowance_.progress.quiet(), true};
        std::vector<Buffer<double>> memory(threads);
        const auto one_row = [&](std::size_t k, std::size_t worker) {
            allowance_.check();
            allowance_.progress.report("rows", static_cast<double>(rows[k]), static_cast<double>(cases_.rows));
            Question own = question;
            own.findings = cases_.findings(model_, rows[k]);
            try {
                const Plan plan(model_, std::move(own), options_, inner.progress);
                DenseAnswers answers(model_, plan, plan.question.findings, inner, memory[worker]);
                solve(rows[k], &answers);
            } catch (const ImpossibleEvidence&) {
                solve(rows[k], nullptr);
            }
        };
        parallel_for(rows.size(), side_by_side ? allowance_.threads : 1, one_row, allowance_.progress);
    }

    const Model& model_;
    const JunctionTreeOptions& options_;
    const Cases& cases_;
    Allowance allowance_;
    General general_;
    bool tiled_ = false;
    std::vector<std::size_t> rest_;  ///< The rows that are left for dense runs, in order.
};

}  // namespace factorix::detail::jtree
