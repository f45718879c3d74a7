// What the sweeps of mean field need that depends only on the model.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/graph/colouring.hpp>
#include <factorix/model/log_terms.hpp>
#include <factorix/support/effort.hpp>

namespace factorix::detail {

struct MeanFieldPlan {
    /// A factor of two variables and no zeros, seen from one of them.
    struct Pair {
        std::size_t table, other;  ///< Offsets among the numbers and among the states.
        Index neighbour;
        State other_states;
        bool is_fastest;
    };

    MeanFieldPlan(const Model& model, bool hard_spin, const Progress& progress)
        : logs(log_numbers(model)),
          colours(group_by(
              greedy_colouring(model.num_vars(), model.num_factors(), [&](Index i) { return model.factors_of(i); }))) {
        std::vector<bool> positive(model.num_tables());
        for (Index t = 0; t < model.num_tables(); ++t) {
            const double* first = logs.data() + model.table_offset(t);
            positive[t] = std::count(first, first + model.table_length(t), -infinity) == 0;
        }
        pairs.reserve(model.first_edge(model.num_factors()));
        Effort effort("planning mean field", progress);
        for (const Index i : colours.items) {
            effort.spend(Effort::item * (1 + model.factors_of(i).size()));
            for (const Index f : model.factors_of(i)) {
                const Span<const Index> scope = model.scope(f);
                if (scope.size() == 2 && positive[model.table_id(f)] && !(hard_spin && model.in_logs(f))) {
                    const Index j = scope[scope[0] == i ? 1 : 0];
                    pairs.push_back({model.table_offset(model.table_id(f)), model.state_offset(j), j, model.states(j),
                                     scope[0] == i});
                } else if (scope.size() > 1) {
                    others.push_back(f);
                    other_work += static_cast<double>(model.table(f).size());
                    has_joint_zeros = has_joint_zeros || !positive[model.table_id(f)];
                }
                work += static_cast<double>(model.table(f).size());
            }
            pair_begin.push_back(pairs.size());
            other_begin.push_back(others.size());
        }
    }

    /// Of a sweep that skips nothing. An entry of a pair is one multiplication in a contiguous run, so half a step.
    double sweep_steps() const {
        return work / 2 + static_cast<double>(Effort::item * (colours.items.size() + others.size())) + other_work;
    }

    Buffer<double> logs;
    Classes colours;
    /// The factors of each variable, by its position in `colours.items`.
    std::vector<Pair> pairs;
    std::vector<Index> others;
    std::vector<std::size_t> pair_begin{0}, other_begin{0};
    double work = 0, other_work = 0;  ///< The entries that a sweep reads: all, and those of `others`.
    bool has_joint_zeros = false;     ///< In a factor of two or more variables.
};

}  // namespace factorix::detail
