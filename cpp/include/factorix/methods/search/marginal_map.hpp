// Marginal MAP where exact elimination does not fit. The joint MAP and the likeliest states each suggest an assignment.
// The better is improved one variable at a time, for as long as the sum over the other variables is exact. Z bounds it.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/infer/solver.hpp>
#include <factorix/scores/score_model.hpp>

namespace factorix::detail {

/// `solver` gives marginals with bounds, and a joint MAP, within any deadline. `request` has one, and a query.
inline Optimum approximate_marginal_map(const Solver& solver, const Request& request) {
    const Model& model = solver.model();
    const Progress& progress = request.progress;
    const double seconds = progress.seconds_left();
    const Assignment seen = request.findings.states(model);
    const auto held_at = [&](const Assignment& x, Index except, double fraction) {
        Request held{request.findings, std::nullopt, nullptr, progress.within(fraction * seconds).quiet()};
        // An empty query is log Z alone. A query of `except` could leave out components that log Z needs.
        if (except == no_index) held.query.emplace();
        for (const Index i : *request.query) {
            if (seen[i] == unobserved && i != except) held.findings.observed.emplace_back(i, x[i]);
        }
        std::sort(held.findings.observed.begin(), held.findings.observed.end());
        return solver.marginals(held);
    };
    Optimum best;
    best.info = {"wmb", false, false, 0};
    bool exact_sums = false;
    const auto weigh = [&](const Assignment& x) {
        const BeliefsPtr beliefs = held_at(x, no_index, 0.1);
        const double score = beliefs->log_z(progress).value_or(-infinity);
        const bool possible = beliefs->info.exact || beliefs->bounds.lower > -infinity || best.assignment.empty();
        if (!possible || score <= best.log_score) return;
        best.log_score = score;
        best.assignment = seen;
        for (const Index i : *request.query) best.assignment[i] = x[i];
        exact_sums = beliefs->info.exact;
    };
    const auto joint = [&](double fraction) {
        return solver.most_probable({request.findings, std::nullopt, nullptr, progress.within(fraction * seconds)})
            ->assignment;
    };
    Assignment start;
    try {
        start = joint(0.2);
    } catch (const OutOfTime&) {
        start = joint(0.55);  // without a possible assignment there is nothing to improve
    }
    weigh(start);

    const BeliefsPtr whole =
        solver.marginals({request.findings, std::nullopt, nullptr, progress.within(0.25 * seconds)});
    const auto likeliest = [&](const Beliefs& beliefs, Index i) {
        return best_state({&beliefs.marginals[model.state_offset(i)], model.states(i)});
    };
    Assignment x(model.num_vars());
    for (Index i = 0; i < x.size(); ++i) x[i] = likeliest(*whole, i);
    try {
        weigh(x);
    } catch (const ImpossibleEvidence&) {  // NOLINT(bugprone-empty-catch): the likeliest states need not go together
    }

    for (; exact_sums && !best.info.converged && progress.seconds_left() > 0.05 * seconds; ++best.info.iterations) {
        best.info.converged = true;
        for (const Index i : *request.query) {
            if (seen[i] != unobserved) continue;
            const BeliefsPtr beliefs =
                progress.seconds_left() > 0.05 * seconds ? held_at(best.assignment, i, 0.05) : nullptr;
            if (!beliefs || !beliefs->info.exact) {
                best.info.converged = false;
                break;
            }
            const State s = likeliest(*beliefs, i);
            const double score = *beliefs->log_z(progress) + std::log(beliefs->marginals[model.state_offset(i) + s]);
            if (score <= best.log_score + 100 * rounding_of(score)) continue;
            best.assignment[i] = s;
            best.log_score = score;
            best.info.converged = false;
        }
    }
    best.upper_bound = std::max(best.log_score, whole->info.exact ? *whole->log_z(progress) : whole->bounds.upper);
    return best;
}

}  // namespace factorix::detail
