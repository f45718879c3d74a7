// A model's tables in logarithms, and what their extremes say about the numbers that a method can meet.
#pragma once
#include <algorithm>
#include <cmath>
#include <type_traits>
#include <vector>

#include <factorix/infer/answers.hpp>
#include <factorix/model/log_terms.hpp>

namespace factorix::detail {

/// A probability below this may have lost terms to underflow.
inline constexpr double tiny_belief = 1e-290;

/// e^`logarithm`, as a double or a `Wide`. Sets `left_range` if that is too small for the type.
template <class T>
T weight_from_log(double logarithm, bool& left_range) {
    if constexpr (std::is_same_v<T, Wide>) {
        return Wide::from_log(logarithm);
    } else {
        left_range = left_range || (logarithm < -log_reach && logarithm > -infinity);
        return std::exp(logarithm);
    }
}

/// How much a weight that is too small to show in a belief has changed: relatively, in its logarithm.
inline double hidden_change(double old_log, double new_log) {
    const bool hidden = new_log < std::log(tiny_belief) && std::min(old_log, new_log) > -infinity;
    return hidden ? std::abs(1 - old_log / new_log) : 0;
}

class LogTables {
public:
    explicit LogTables(const Model& model) : logs(log_numbers(model)) {
        std::vector<Bounds> tables(model.num_tables(), Bounds{});
        for (Index f = 0; f < model.num_factors(); ++f) {
            const Index t = model.table_id(f);
            if (tables[t].upper == infinity) tables[t] = extremes(of(model, f));
            scores_.lower += tables[t].lower;
            scores_.upper += tables[t].upper;
            largest_ = std::max({largest_, -tables[t].lower, tables[t].upper});
        }
        // By the inequality of the means, this is at least the logarithm of the number of assignments.
        const double vars = std::max<Index>(model.num_vars(), 1);
        log_states_ = vars * std::log(std::max(static_cast<double>(model.total_states()) / vars, 1.0));
    }

    Span<const double> of(const Model& model, Index f) const {
        return {&logs[model.table_offset(model.table_id(f))], model.table(f).size()};
    }

    /// Around a loop of hard constraints a log belief can double with every sweep. It is held at this floor, which is
    /// far below any that the model's own energies could lift, counted several times over, or its likelihoods.
    double log_floor() const {
        constexpr double times_counted = 16, least_depth = 1e8;
        return -std::max(times_counted * (scores_.upper - scores_.lower), least_depth);
    }

    /// A positive `tol`, raised to what rounding in a sum of a few of the largest energies does to a belief.
    double attainable(double tol) const {
        constexpr double rounding = 2e-15, coarsest = 1e-3;
        return tol > 0 && largest_ > log_reach ? std::max(tol, std::min(rounding * largest_, coarsest)) : tol;
    }

    /// If Z is not 0, it lies between the least score and the largest times the number of assignments. A fixed point
    /// whose estimate is well outside them has not converged in any useful sense.
    void doubt_if_absurd(double log_z, const Findings& findings, RunInfo& info) const {
        Bounds crude{scores_.lower, scores_.upper + log_states_};
        for (auto [i, weights] : findings.likelihoods) {
            log_entries(weights.data(), weights.data(), weights.size());
            crude.lower += extremes(weights).lower;
            crude.upper += extremes(weights).upper;
        }
        // An approximation may well count half a solution, and sums of large energies round.
        const double margin = 1 + 1e-9 * (std::abs(crude.lower) + std::abs(crude.upper));
        if (log_z >= crude.lower - margin && log_z <= crude.upper + margin) return;
        info.converged = info.exact = false;
        info.advice = "Its estimate of log Z is one that no model with these tables can have; use method 'auto'.";
    }

    Buffer<double> logs;  ///< Laid out like the model's numbers.

private:
    /// Of the finite values; 0 if there are none.
    static Bounds extremes(Span<const double> values) {
        Bounds found{infinity, -infinity};
        for (const double value : values) {
            if (value > -infinity) found = {std::min(found.lower, value), std::max(found.upper, value)};
        }
        return found.lower <= found.upper ? found : Bounds{0, 0};
    }

    Bounds scores_{0, 0};
    double log_states_ = 0, largest_ = 0;
};

}  // namespace factorix::detail
