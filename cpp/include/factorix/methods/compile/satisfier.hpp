// Finds one solution of a formula, or proves that there is none, by conflict-driven search with restarts. It branches
// on the variable that was last in a conflict (L. Ryan, "Efficient algorithms for clause-learning SAT solvers", 2004),
// in the state that it last had (K. Pipatsrisawat and A. Darwiche, SAT 2007).
#pragma once
#include <algorithm>
#include <functional>
#include <optional>
#include <queue>
#include <utility>
#include <vector>

#include <factorix/methods/compile/propagator.hpp>

namespace factorix::detail {

/// Told the steps spent so far, says whether a search must stop.
using SearchLimit = std::function<bool(double steps)>;

class Satisfier {
public:
    /// Tries the heavier literal of each variable first.
    Satisfier(UnitPropagator& clauses, const std::vector<Wide>& weights, const SearchLimit& must_stop)
        : clauses_(clauses), must_stop_(must_stop), stamps_(clauses.num_vars()) {
        for (Index v = 0; v < clauses.num_vars(); ++v) {
            phases_.push_back(weights[literal_of(v, 1)] > weights[literal_of(v, 0)] ? 1 : 0);
            stamps_[v] = clauses.num_vars() - v;
        }
        clock_ = clauses.num_vars();
    }

    /// A solution in which `wanted` holds, unless that is `no_index`. Nothing if it gave up after about `steps`, or if
    /// there is none: then `wanted` fails at level 0, or the formula is refuted.
    std::optional<Assignment> solve(Literal wanted, double steps) {
        constexpr double first_restart = 100, restart_growth = 1.2;  // in conflicts; so that the search is complete
        steps += clauses_.steps;
        for (double conflicts = first_restart; is_open(wanted) && clauses_.steps < steps && !must_stop_(clauses_.steps);
             conflicts *= restart_growth) {
            const bool solved = descend(wanted, clauses_.conflicts + static_cast<std::size_t>(conflicts));
            undo_to(0);
            if (solved) return phases_;
        }
        return std::nullopt;
    }

    /// Fixes the literals that hold in every solution, as far as `steps` allow. `solution` is one.
    /// Each further solution clears all the candidates that it differs in, so it aims at differing in all.
    void fix_backbone(Assignment solution, double steps) {
        steps += clauses_.steps;
        for (Index v = 0; v < solution.size() && clauses_.steps < steps; ++v) {
            if (solution[v] == no_index || !clauses_.is_free(v)) continue;
            for (Index u = v; u < solution.size(); ++u)
                phases_[u] = solution[u] == no_index ? phases_[u] : 1 - solution[u];
            const std::optional<Assignment> other = solve(literal_of(v, 1 - solution[v]), steps - clauses_.steps);
            if (!other && clauses_.is_free(v)) return;
            for (Index u = v; other && u < solution.size(); ++u)
                solution[u] = (*other)[u] == solution[u] ? solution[u] : no_index;
        }
    }

private:
    bool is_open(Literal wanted) const { return !clauses_.refuted && (wanted == no_index || !clauses_.fails(wanted)); }

    void undo_to(Index level) {
        for (; clauses_.level() > level; clauses_.backtrack(clauses_.level() - 1)) {
            for (const Literal literal : clauses_.newest()) {
                const Index v = variable_of(literal);
                phases_[v] = literal % 2;
                if (std::exchange(queued_[v], stamps_[v]) != stamps_[v]) queue_.emplace(stamps_[v], v);
            }
        }
    }

    Literal next_decision() {
        constexpr double steps_a_pop = 30;
        for (; !queue_.empty(); queue_.pop()) {
            const auto [stamp, v] = queue_.top();
            if (clauses_.is_free(v) && stamp == queued_[v]) return literal_of(v, phases_[v]);
            if (stamp == queued_[v]) queued_[v] = 0;
            clauses_.steps += steps_a_pop;
        }
        return no_index;
    }

    /// Returns whether it has set every variable.
    bool descend(Literal wanted, std::size_t most_conflicts) {
        queued_ = stamps_;
        std::vector<Entry> entries;
        entries.reserve(stamps_.size());
        for (Index v = 0; v < stamps_.size(); ++v) entries.emplace_back(stamps_[v], v);
        queue_ = std::priority_queue<Entry>({}, std::move(entries));
        while (true) {
            if (!clauses_.propagate()) {
                clauses_.refuted = clauses_.level() == 0;
                if (clauses_.refuted) return false;
                const Index level = clauses_.learn().value();
                std::sort(clauses_.involved.begin(), clauses_.involved.end(),
                          [&](Index a, Index b) { return stamps_[a] < stamps_[b]; });
                for (const Index v : clauses_.involved) stamps_[v] = ++clock_;
                undo_to(level);
                clauses_.assert_learnt();
                continue;
            }
            if (!is_open(wanted) || clauses_.conflicts >= most_conflicts || must_stop_(clauses_.steps)) return false;
            const Literal next = wanted != no_index && !clauses_.holds(wanted) ? wanted : next_decision();
            if (next == no_index) break;
            clauses_.decide(next);
        }
        for (const Literal literal : clauses_.trail()) phases_[variable_of(literal)] = literal % 2;
        return true;
    }

    using Entry = std::pair<std::size_t, Index>;

    UnitPropagator& clauses_;
    const SearchLimit& must_stop_;
    Assignment phases_;
    std::vector<std::size_t> stamps_, queued_;  // when each variable was last in a conflict, and its stamp in the queue
    std::priority_queue<Entry> queue_;
    std::size_t clock_ = 0;
};

}  // namespace factorix::detail
