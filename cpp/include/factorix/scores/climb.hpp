// The greedy climb: while changing one variable raises the score, change it. It ends at a local optimum, unless the
// deadline comes first. J. Besag, "On the statistical analysis of dirty pictures", JRSS B 48(3), 1986.
#pragma once
#include <cstdint>
#include <vector>

#include <factorix/scores/score_model.hpp>

namespace factorix::detail {

/// `local_scores(i, out)` scores each state of i given the rest of `x`, and `factors_of(i)` lists i's factors. A
/// variable is looked at again only after a neighbour has changed.
template <class Graph, class FactorsOf, class LocalScores>
void climb_by(const Graph& graph, const FactorsOf& factors_of, const LocalScores& local_scores, Assignment& x,
              const Progress& progress) {
    constexpr std::size_t factors_a_poll = 4096;  // some tens of microseconds, against which the clock costs nothing
    std::vector<double> scores;
    std::vector<std::uint8_t> stale(graph.num_vars(), 1);
    std::size_t unpolled = 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (Index i = 0; i < stale.size(); ++i) {
            if (stale[i] == 0) continue;
            if ((unpolled += 1 + factors_of(i).size()) > factors_a_poll) {
                unpolled = 0;
                progress.check();
                if (progress.out_of_time()) return;
            }
            scores.resize(graph.states(i));
            local_scores(i, scores.data());
            const State best = best_state(scores);
            if (scores[best] > scores[x[i]] + rounding_of(scores[best])) {
                x[i] = best;
                changed = true;
                for (const Index f : factors_of(i)) {
                    for (const Index j : graph.scope(f)) stale[j] = 1;
                }
            }
            stale[i] = 0;
        }
    }
}

inline void climb(const ScoreModel& model, Assignment& x, const Progress& progress) {
    const auto local_scores = [&](Index i, double* out) { model.local_scores(i, x.data(), out); };
    climb_by(model, [&](Index i) { return model.factors_of[i]; }, local_scores, x, progress);
}

/// The same on factors of any kind and width, more slowly. `x` agrees with what was observed.
inline void climb(const Model& model, const Findings& findings, Assignment& x, const Progress& progress) {
    std::vector<double> found(model.total_states(), 0.0);
    add_log_findings(model, findings, found.data());
    const auto local_scores = [&](Index i, double* out) {
        const State held = x[i];
        for (State s = 0; s < model.states(i); ++s) {
            x[i] = s;
            out[s] = found[model.state_offset(i) + s];
            for (const Index f : model.factors_of(i)) out[s] += out[s] > -infinity ? model.log_value(f, x.data()) : 0;
        }
        x[i] = held;
    };
    climb_by(model, [&](Index i) { return model.factors_of(i); }, local_scores, x, progress);
}

}  // namespace factorix::detail
