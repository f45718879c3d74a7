// The tree distribution that a run of TreeEP starts from, in logarithms.
#pragma once
#include <algorithm>
#include <cmath>

#include <factorix/methods/treeep/plan.hpp>
#include <factorix/model/log_terms.hpp>

namespace factorix::detail {

/// The factors that fit in the tree, the findings, and the stand-ins of an earlier run if there was one.
class TreePotentials {
public:
    TreePotentials(const Model& model, const Buffer<double>& logs, const TreePlan& plan, const Findings& findings)
        : edges(plan.edge_begin.back(), 0.0), nodes(log_unaries(model, logs, findings)), model_(model), plan_(plan) {
        for (const Index f : plan.on_tree) {
            const Index slow = model.scope(f)[1], fast = model.scope(f)[0];
            const bool upwards = plan.parent[fast] == slow;
            add({upwards ? fast : slow, model.states(fast), model.states(slow), upwards},
                &logs[model.table_offset(model.table_id(f))]);
        }
    }

    /// A zero among `inverses` came from the earlier evidence, and is replaced by 1.
    void include(Buffer<double>& inverses) {
        std::replace(inverses.begin(), inverses.end(), 0.0, 1.0);
        Buffer<double> logs(inverses.size());
        log_entries(inverses.data(), logs.data(), logs.size());
        for (double& entry : logs) entry = -entry;
        for (const TreeOperation& operation : plan_.operations) {
            for (std::size_t k = operation.first_step, at = operation.first_term; k < operation.end_step; ++k) {
                add(plan_.steps[k], &logs[at]);
                at += std::size_t{plan_.steps[k].from} * plan_.steps[k].to;
            }
        }
        for (const OffTreeFactor& factor : plan_.off_tree) {
            double* node = &nodes[model_.state_offset(factor.anchor)];
            for (State s = 0; s < model_.states(factor.anchor); ++s) node[s] += logs[factor.anchor_term + s];
        }
    }

    /// Turns `edges` into log conditionals, from the leaves in, and returns the logarithm of the tree's sum.
    double normalise() {
        double log_z = 0;
        for (auto i = plan_.downwards.rbegin(); i != plan_.downwards.rend(); ++i) {
            const Index parent = plan_.parent[*i];
            const State states = model_.states(*i);
            double* row = &edges[plan_.edge_begin[*i]];
            for (State p = 0; p < plan_.states(parent); ++p, row += states) {
                for (State s = 0; s < states; ++s) row[s] += nodes[model_.state_offset(*i) + s];
                const double most = *std::max_element(row, row + states);
                constexpr double negligible = -100;  // lost in the sum, and slow to exponentiate near underflow
                double sum = 0;
                for (State s = 0; s < states; ++s) sum += row[s] - most > negligible ? std::exp(row[s] - most) : 0;
                const double log_sum = std::log(sum);
                for (State s = 0; sum > 0 && s < states; ++s) row[s] = (row[s] - most) - log_sum;
                (parent == model_.num_vars() ? log_z : nodes[model_.state_offset(parent) + p]) += most + log_sum;
            }
        }
        if (log_z == -infinity) throw ImpossibleEvidence();
        return log_z;
    }

    Buffer<double> edges, nodes;  ///< Logarithms; an edge's are [parent][child].

private:
    /// `table` is [to][from].
    void add(const TreeStep& step, const double* table) {
        double* edge = &edges[plan_.edge_begin[step.edge]];
        for (std::size_t y = 0; y < step.to; ++y) {
            for (std::size_t x = 0; x < step.from; ++x)
                edge[step.upwards ? y * step.from + x : x * step.to + y] += *table++;
        }
    }

    const Model& model_;
    const TreePlan& plan_;
};

}  // namespace factorix::detail
