// A variable is barren if it is in one factor only, and summing it out leaves a constant: a childless, unobserved node
// of a Bayesian network. Without it, its parents may be barren in turn. Such variables have no bearing on the rest, and
// can be drawn exactly once the rest is. R. Shachter, "Evaluating influence diagrams", Operations Research 34, 1986.
#pragma once
#include <algorithm>
#include <cmath>
#include <vector>

#include <factorix/model/axis.hpp>
#include <factorix/model/peeling.hpp>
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
        const auto is_barren = [&](Index f, Index i) { return sums_to_constant(model, {i, f}); };
        for (const auto& [f, i] : peel_leaves(model, {}, is_barren)) {
            nodes.push_back({i, f});
            dropped_[f] = true;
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
            scale_to_one(own, model.states(node.var));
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
