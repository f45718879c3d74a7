// A variable is barren if it is in one factor only, and summing it out leaves a constant: a childless, unobserved node
// of a Bayesian network. Without it, its parents may be barren in turn. Such variables have no bearing on the rest, and
// can be drawn exactly once the rest is. R. Shachter, "Evaluating influence diagrams", Operations Research 34, 1986.
#pragma once
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include <factorix/model/axis.hpp>
#include <factorix/scores/score_model.hpp>

namespace factorix::detail {

/// It looks at a simplified model, where evidence and the breaking up of noisy nodes have changed which are barren.
class BarrenTail {
public:
    struct Node {
        Index var, factor;
    };

    BarrenTail() = default;
    explicit BarrenTail(const ScoreModel& model) : dropped_(model.num_factors()) {
        std::vector<std::size_t> uses(model.num_vars());
        std::vector<Index> pending;
        for (Index i = 0; i < model.num_vars(); ++i) {
            uses[i] = model.factors_of[i].size();
            if (uses[i] == 1) pending.push_back(i);
        }
        while (!pending.empty()) {
            const Index i = pending.back();
            pending.pop_back();
            if (uses[i] != 1) continue;
            const Span<const Index> around = model.factors_of[i];
            const Index f = *std::find_if(around.begin(), around.end(), [&](Index g) { return !dropped_[g]; });
            if (!sums_to_constant(model, {i, f})) continue;
            nodes.push_back({i, f});
            dropped_[f] = true;
            for (const Index j : model.scope(f)) {
                if (--uses[j] == 1) pending.push_back(j);
            }
        }
        std::reverse(nodes.begin(), nodes.end());
    }

    /// A model with the same Z, in which the barren variables stand alone in their first state.
    ScoreModel core(const ScoreModel& model) const {
        ScoreModel out = model;
        out.graph.scopes = {};
        out.tables.clear();
        for (Index f = 0; f < model.num_factors(); ++f) {
            if (dropped_[f]) continue;
            out.graph.scopes.add(model.scope(f));
            out.tables.push_back(model.tables[f]);
        }
        for (const Node& node : nodes) {
            std::fill_n(&out.unary[out.offset[node.var]], out.states(node.var), -infinity);
            out.unary[out.offset[node.var]] = 0;
        }
        out.constant += log_total_;
        out.link();
        return out;
    }

    /// Fills in the barren variables' marginals as if each one's parents were independent.
    void propagate(const ScoreModel& model, std::vector<double>& marginals) const {
        for (const Node& node : nodes) {
            double* own = &marginals[model.offset[node.var]];
            std::fill_n(own, model.states(node.var), 0.0);
            each_row(model, node, [&](std::size_t first, Span<const double> scores) {
                double weight = 1;
                for (const Index j : model.scope(node.factor)) {
                    if (j != node.var) weight *= marginals[model.offset[j] + first % model.states(j)];
                    first /= model.states(j);
                }
                const double total = log_sum_exp(scores);
                for (State s = 0; s < scores.size(); ++s) own[s] += weight * std::exp(scores[s] - total);
            });
            // Rounding would otherwise double with each generation.
            const double total = std::accumulate(own, own + model.states(node.var), 0.0);
            for (State s = 0; s < model.states(node.var); ++s) own[s] /= total;
        }
    }

    std::vector<Node> nodes;  ///< Parents first.

private:
    /// Calls `visit(first entry, the variable's scores)` for each joint state of its parents.
    template <class Visit>
    static void each_row(const ScoreModel& model, Node node, const Visit& visit) {
        const AxisView axis(model, node.factor, node.var);
        std::vector<double> scores(model.states(node.var));
        axis.each_row([&](std::size_t first) {
            for (State s = 0; s < scores.size(); ++s)
                scores[s] = model.unary_of(node.var)[s] + model.table(node.factor)[first + s * axis.stride];
            visit(first, Span<const double>(scores));
        });
    }

    bool sums_to_constant(const ScoreModel& model, Node node) {
        constexpr double rounding = 1e-13;  // of a sum of probabilities
        if (model.tables[node.factor].band > 0) return false;
        double least = infinity, most = -infinity;
        each_row(model, node, [&](std::size_t /*first*/, Span<const double> scores) {
            const double total = log_sum_exp(scores);
            least = std::min(least, total);
            most = std::max(most, total);
        });
        if (least == -infinity || most - least > rounding) return false;
        log_total_ += (least + most) / 2;
        return true;
    }

    std::vector<bool> dropped_;  // by factor
    double log_total_ = 0;
};

}  // namespace factorix::detail
