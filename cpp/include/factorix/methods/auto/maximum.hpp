// The schedule of `auto` for most probable assignments, other than by exact elimination.
#pragma once
#include <algorithm>
#include <optional>
#include <utility>

#include <factorix/infer/budget.hpp>
#include <factorix/infer/method.hpp>

namespace factorix::detail {

/// A proved optimum, if the model's structure gives one cheaply. Otherwise it returns at once.
inline std::optional<Optimum> optimum_by_structure(const Model& model, const Request& request, const Registry& registry,
                                                   const CommonOptions& common) {
    // With so few edges it may be a forest, where two sweeps are quicker than a cut along its long paths.
    const bool has_loops = model.first_edge(model.num_factors()) >= std::size_t{model.num_vars()} + model.num_factors();
    if (request.query || !has_loops || model.total_states() != 2 * std::size_t{model.num_vars()}) return std::nullopt;
    Request exact = request;
    exact.exact_only = true;
    return registry.plan(model, "mincut", {&registry, request.progress, true}, common)->most_probable(exact);
}

namespace maximum {

/// With no time limit, the work of about this long.
inline constexpr double default_seconds = 10;
/// Of the budget: for each run of BP, and for estimating a marginal MAP's score.
inline constexpr double bp_share = 0.1, estimate_share = 0.12;

/// BP's best assignment, if it finds one. On pairs TRW-S does its job better; but on wider factors, such as parity
/// checks, the bound of TRW-S is too loose to guide it. A short run often settles, and a long one may wander off.
inline std::optional<Optimum> by_bp(const Model& model, const Request& request, const Registry& registry,
                                    const CommonOptions& common, const Budget& budget) {
    std::optional<Optimum> best;
    Index f = 0;
    while (f < model.num_factors() && model.scope(f).size() <= 2) ++f;
    if (f == model.num_factors()) return best;
    try {
        for (const char* method : {"bp[max_iter=30]", "bp[max_iter=200]"}) {
            const Request part = budget.share(bp_share).grant(request_for(request.findings, {}));
            Optimum found =
                *registry.plan(model, method, {&registry, part.progress, true}, common)->most_probable(part);
            const bool settled = found.info.converged;
            if (!best || found.log_score > best->log_score) best = std::move(found);
            if (settled) break;
        }
    } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the search does without
    } catch (const TooLarge&) {   // NOLINT(bugprone-empty-catch)
    }
    return best;
}

/// Replaces the lower bound that the search has for its assignment by the best estimate of that sum.
inline void estimate_score(Optimum& best, const Solver& sums, const Budget& budget, const Findings& findings) {
    Request held = budget.grant(request_for(findings, {}));
    held.query.emplace();
    held.findings.observed.clear();
    for (Index i = 0; i < best.assignment.size(); ++i) {
        if (best.assignment[i] != unobserved) held.findings.observed.emplace_back(i, best.assignment[i]);
    }
    try {
        const double estimate = sums.marginals(held)->log_z(held.progress).value_or(-infinity);
        if (estimate > best.log_score) best.info.diagnostics.clear();
        best.log_score = std::clamp(estimate, best.log_score, best.upper_bound);
    } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the lower bound stands
    }
}

}  // namespace maximum

/// The best assignment that a search finds, with a bound. With `request.query`, it is a marginal MAP.
inline Optimum searched_optimum(const Model& model, const Request& request, const Registry& registry,
                                const CommonOptions& common) {
    const Budget budget(request, maximum::default_seconds);
    const auto plan = [&](const char* method) {
        return registry.plan(model, method, {&registry, request.progress, true}, common);
    };
    if (request.query) {
        Optimum best = *plan("wmb")->most_probable(budget.share(1 - maximum::estimate_share).grant(request));
        if (!best.info.diagnostics.empty()) maximum::estimate_score(best, *plan("auto"), budget, request.findings);
        return best;
    }
    const std::optional<Optimum> quick = maximum::by_bp(model, request, registry, common, budget);
    if (quick && quick->optimal) return *quick;
    Request search = budget.grant(request);
    if (quick &&
        (search.initial.empty() || quick->log_score > request.findings.log_score(model, search.initial.data())))
        search.initial = quick->assignment;
    Optimum best = *plan("wmb")->most_probable(search);
    if (quick && !best.optimal && best.assignment == quick->assignment) best.info.method = quick->info.method;
    return best;
}

}  // namespace factorix::detail
