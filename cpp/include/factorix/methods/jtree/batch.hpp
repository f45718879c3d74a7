// Many cases. They ride through the circuit in tiles; those that cannot, or all if there is no circuit, get a dense
// run each.
#pragma once
#include <functional>
#include <vector>

#include <factorix/methods/jtree/beliefs.hpp>
#include <factorix/methods/jtree/planner.hpp>
#include <factorix/methods/jtree/tiles.hpp>

namespace factorix::detail::jtree {

class ExactBatch {
public:
    ExactBatch(const Model& model, const JunctionTreeOptions& options, PlanChooser& planner, const Cases& cases,
               Allowance allowance)
        : model_(model), options_(options), cases_(cases), allowance_(std::move(allowance)) {
        if (cases.rows > 0) general_ = planner.general(cases.rows, allowance_);
        const auto threads = static_cast<double>(thread_count(allowance_.threads));
        tiled_ =
            general_.program && options.memory_limit.allows(threads * TiledBatch::bytes(*general_.program->circuit));
        // Evidence can cut a model so well that a plan for each row beats even a tile's share of the circuit. Two trial
        // plans tell, and are made only where the circuit costs ten times as much as one.
        constexpr double lanes_gain = 4, ten_plans_a_factor = 10 * JunctionPlan::planning_a_leaf;
        const double share = tiled_ ? general_.program->circuit->operations / lanes_gain : 0;
        if (share > ten_plans_a_factor * model.num_factors())
            tiled_ = share < price_of_row(0) + price_of_row(cases.rows - 1);
        rest_.assign(cases.rows, tiled_ ? 0 : 1);
    }

    BatchBeliefs marginals(const std::optional<std::vector<Index>>& query) {
        BatchBeliefs out(model_, cases_.rows, query);
        out.info = exact_run();
        if (tiled_) tiles().marginals(query, out);
        const auto solve = [&](std::size_t row, DenseAnswers* answers) {
            std::vector<double> found(model_.total_states());
            out.log_z[row] = answers != nullptr ? answers->beliefs(found) : -infinity;
            for (Index i = 0; i < model_.num_vars(); ++i) {
                for (State s = 0; s < model_.states(i) && out.has(i); ++s)
                    out.column(i, s)[row] = found[model_.state_offset(i) + s];
            }
        };
        each_row({QuestionKind::marginals, false, {}, query, true}, rows_left(), solve);
        return out;
    }

    BatchOptima most_probable() {
        BatchOptima out(model_, cases_.rows);
        out.info = exact_run();
        if (tiled_) tiles().most_probable(out);
        each_row({QuestionKind::assignment, true}, rows_left(), [&](std::size_t row, DenseAnswers* answers) {
            Assignment best(model_.num_vars(), unobserved);
            out.log_score[row] = answers != nullptr ? answers->best(best.data()) : -infinity;
            for (Index i = 0; i < model_.num_vars(); ++i) out.column(i)[row] = static_cast<std::int32_t>(best[i]);
        });
        for (std::size_t row = 0; row < cases_.rows; ++row) out.optimal[row] = out.log_score[row] > -infinity ? 1 : 0;
        return out;
    }

    ExpectedCounts counts() {
        ExpectedCounts out{exact_run(), Buffer<double>(model_.numbers().size(), 0.0), Buffer<double>(cases_.rows)};
        if (tiled_) tiles().counts(out);
        const std::vector<std::size_t> left = rows_left();
        if (left.empty()) return out;
        // A few rows at a time, added in order, so that the sums do not depend on the threads.
        const std::size_t most_entries = factor_offsets(model_).back() + 1;
        constexpr double entry_bytes = 2 * 16;               // a growing list takes twice its size
        constexpr double most_bytes = 5e8, most_rows = 128;  // of a group, which then has work for every thread
        const double room = std::min(most_bytes, options_.memory_limit.budget() / 2) / entry_bytes;
        const auto group =
            static_cast<std::size_t>(std::clamp(room / static_cast<double>(most_entries), 1.0, most_rows));
        std::vector<std::vector<std::pair<std::size_t, double>>> found(group);
        for (std::size_t first = 0; first < left.size(); first += group) {
            const Span<const std::size_t> rows(&left[first], std::min(group, left.size() - first));
            each_row({QuestionKind::factor_beliefs}, rows, [&](std::size_t row, DenseAnswers* answers) {
                auto& own =
                    found[static_cast<std::size_t>(std::lower_bound(rows.begin(), rows.end(), row) - rows.begin())];
                own.clear();
                out.log_z[row] = answers != nullptr ? answers->listed_beliefs(own) : -infinity;
            });
            for (std::size_t k = 0; k < rows.size(); ++k) {
                for (const auto& [at, belief] : found[k]) out.counts[at] += cases_.weight(rows[k]) * belief;
            }
        }
        return out;
    }

private:
    TiledBatch tiles() { return {model_, *general_.program, cases_, allowance_, rest_}; }

    std::vector<std::size_t> rows_left() const {
        std::vector<std::size_t> rows;
        for (std::size_t row = 0; row < cases_.rows; ++row) {
            if (rest_[row] != 0) rows.push_back(row);
        }
        return rows;
    }

    double price_of_row(std::size_t row) const {
        try {
            const JunctionPlan plan(model_, {QuestionKind::marginals, false, cases_.findings(model_, row)}, options_,
                                    allowance_.progress);
            return plan.cost.operations + plan.planning;
        } catch (const ImpossibleEvidence&) {
            return infinity;  // which tells nothing about the others
        }
    }

    /// Plans `question` for each row's findings and calls `solve(row, answers)`, with null for an impossible row.
    void each_row(const Question& question, Span<const std::size_t> rows,
                  const std::function<void(std::size_t, DenseAnswers*)>& solve) const {
        // Small runs go side by side, each within its share of the memory. Large ones wait, and take every thread.
        constexpr double most_side_by_side = 1e8;  // bytes; a larger run has work enough for every thread
        const std::size_t threads = thread_count(allowance_.threads);
        const double share = std::min(most_side_by_side, options_.memory_limit.budget() / static_cast<double>(threads));
        std::vector<Buffer<double>> memory(threads);
        std::vector<std::uint8_t> waits(rows.size());
        const auto one_row = [&](std::size_t k, std::size_t worker) {
            allowance_.check();
            allowance_.progress.report("rows", static_cast<double>(rows[k]), static_cast<double>(cases_.rows));
            const Allowance inner{waits[k] != 0 ? allowance_.threads : 1, allowance_.progress.quiet()};
            Question own = question;
            own.findings = cases_.findings(model_, rows[k]);
            try {
                const JunctionPlan plan(model_, std::move(own), options_, inner.progress);
                plan.require_fit();
                if (plan.cost.bytes > share && std::exchange(waits[k], 1) == 0) return;
                DenseAnswers answers(model_, plan, plan.question.findings, inner, memory[worker]);
                solve(rows[k], &answers);
            } catch (const ImpossibleEvidence&) {
                solve(rows[k], nullptr);
            }
        };
        parallel_for(rows.size(), allowance_.threads, one_row, allowance_.progress);
        memory.resize(1);
        for (std::size_t k = 0; k < rows.size(); ++k) {
            if (waits[k] != 0) one_row(k, 0);
        }
    }

    const Model& model_;
    const JunctionTreeOptions& options_;
    const Cases& cases_;
    Allowance allowance_;
    GeneralPlan general_;
    bool tiled_ = false;
    std::vector<std::uint8_t> rest_;  ///< Whether each row is left for a dense run.
};

}  // namespace factorix::detail::jtree
