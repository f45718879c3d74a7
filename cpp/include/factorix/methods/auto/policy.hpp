// Every number by which `auto` chooses. Times are real under a time limit, and counted otherwise; see infer/budget.hpp.
#pragma once
#include <algorithm>
#include <cstdint>

#include <factorix/infer/solver.hpp>

namespace factorix::detail::policy {

// Exact or approximate

/// With no time limit, an exact answer is worth this long a wait.
inline constexpr double patience_seconds = 30;
/// One step of a fit, which takes dozens, gets this share of the budget for approximations.
inline constexpr double deterministic_share = 0.1;
/// Under a time limit, an exact run goes ahead if predicted to take the first share of it. It is abandoned at the
/// second, which leaves time to approximate.
inline constexpr double exact_share = 0.7, abandon_share = 0.85;
/// An engine whose tree takes this share with no evidence stops predicting, since no evidence makes it ten times worse.
inline constexpr double certain_share = 0.1;
/// The most of the time that predicting may take. The junction tree spends a third of that on a better order.
inline constexpr double prediction_share = 0.4;
/// No approximation would answer sooner, so an exact run this short goes ahead whatever the limit.
inline constexpr double instant_seconds = 1e-3;
/// A second thread speeds up an exact run by about this much, once it has so many steps.
inline constexpr double threaded_speedup = 1.6, threaded_steps = 1e8;
/// A batch shares its plan and fills the vector lanes, so a row takes about this share of a single question's time.
inline constexpr double batched_share = 1.0 / 16;
/// Planning a junction tree takes about this many steps for a factor.
inline constexpr double planning_steps = 1000;
/// Planning that takes less is simply tried. Otherwise it pays to look first for a forest, components and width.
inline constexpr double quick_planning_seconds = 0.01;
/// A table of so many bits takes about `instant_seconds`, so a component of that size needs no prediction.
inline constexpr double small_bits = 20;
/// The best order may be this many bits narrower than the greedy one of a probe.
inline constexpr double order_slack_bits = 8;
/// A search often ends long before a slow tree would, so it first gets a share of that tree's time. A bound proves many
/// optima in milliseconds, whereas counting seldom beats a tree that takes under half a second.
struct EarlySearch {
    double slow_tree_seconds, share;
};
inline constexpr EarlySearch early_optimum{0.05, 0.3}, early_count{0.5, 0.2};
/// Where no tree fits, exact search gets this share of the budget. Most searches that end at all end early.
inline constexpr double search_share = 0.25;
/// For Z alone it is tried before any tree, for about as long as planning a wide one would take.
inline constexpr double first_search_seconds = 1;

// The stages of an approximation

/// Methods that fail in the same way are one witness.
enum class Family : std::uint8_t {
    propagation,  ///< Settles in one mode, and is too sure of it.
    bound,        ///< Covers every mode, but thinly.
    chains,       ///< Start in different modes, and may stay in them.
    mobile,       ///< Start in different modes, and move between them.
    none,         ///< Run only for its bounds on Z, or in case it is exact.
};

/// What a sampler is worth while its chains have not mixed.
enum class Unmixed : std::uint8_t {
    noisy,   ///< As much as its noise says.
    frozen,  ///< Its chains are all wrong alike, so their errors do not average out; see `frozen_chains`.
    astray,  ///< Its chains start at random, far from where the mass is, so it can only raise a doubt.
};

struct Stage {
    const char* method;
    Family family;
    double share;  ///< Of the budget, for its trial.
    /// Steps for each unit of `size`, and for each variable, below which it has nothing to show.
    double least_work, least_work_a_variable;
    bool sampled;
    bool linear;  ///< Its memory is linear in the model's, which the limit does not cover.
    Unmixed unmixed = Unmixed::noisy;
};

/// In order. The trials take about half of the budget, and the best sampler gets the rest. The least work is for some
/// tens of sweeps of a deterministic method, the planning of buckets, or a few hundred sweeps or moves of chains.
inline constexpr Stage compile{"compile", Family::none, search_share, 500, 0, false, false};
inline constexpr Stage bp{"bp[max_iter=200,tol=1e-7]", Family::propagation, 0.02, 400, 0, false, true};
inline constexpr Stage damped_bp{
    "bp[max_iter=500,tol=1e-6,damping=0.5]", Family::propagation, 0.02, 400, 0, false, true};
inline constexpr Stage mean_field{"mf[max_iter=100,tol=1e-3]", Family::none, 0.01, 200, 0, false, true};
inline constexpr Stage gbp{"gbp[tol=1e-6]", Family::propagation, 0.05, 500, 12000, false, false};
inline constexpr Stage gibbs{
    "gibbs[max_iter=1000000000]", Family::chains, 0.04, 600, 4000, true, true, Unmixed::frozen};
inline constexpr Stage wmb{"wmb", Family::bound, 0.1, 2000, 20000, true, false};
inline constexpr Stage ijgp{"ijgp", Family::propagation, 0.12, 2000, 20000, true, false};
inline constexpr Stage tempering{"tempering", Family::mobile, 0.12, 1500, 50000, true, false};
/// The dearest, so it runs only where zeros keep the other chains from mixing.
inline constexpr Stage block_gibbs{"block_gibbs", Family::mobile, 0.15, 10000, 50000, true, false, Unmixed::astray};

/// No stage takes more than this share of what is left, since those after it are its check.
inline constexpr double largest_share = 0.6;
/// Bounds that look once at each table take about so many steps for each unit of `size`.
inline constexpr double plain_bounds_work = 40;
/// A row of a batch gets the stages only if there is time for so many steps for each unit of `size`, which pays for
/// planning twice. Otherwise all rows share one plan of BP.
inline constexpr double row_work = 3000;
/// The share of the time that is kept for putting the answer together, and further steps for each unit of `size`.
inline constexpr double wrapping_up = 0.03, wrapping_up_work = 12;

// Agreement

/// Answers differ in earnest if their distance is more than this many times their noise.
inline constexpr double significant = 2.5;
/// Answers this near, in Hellinger distance, bear each other out, unless a sampler's noise is over the second figure.
inline constexpr double agreeing = 0.03, witness_noise = 0.05;
/// The noise of Gibbs chains that have not mixed counts this many times: as that of one chain, not of their mean.
inline constexpr double frozen_chains = 5;
/// An answer whose error seems this small is not worth more time.
inline constexpr double finished = 1e-3;
/// ln Z has converged if it is within the first figure, or the second for each variable, since it grows with them.
inline constexpr double log_z_tolerance = 0.5, log_z_tolerance_a_variable = 1e-3;
/// Annealed chains and particles in a hurry all fall short of ln Z, by up to about this much for each variable.
inline constexpr double shortfall_a_variable = 0.005;
/// With bounds on ln Z this close, weights cannot vary enough for particles to miss a mode.
inline constexpr double tight_bounds = 1;
/// An answer that nothing bears out is given this share of its distance from the nearest witness as its error: the
/// witness is the worse of the two.
inline constexpr double unsupported_share = 1.0 / 3;

/// What one sweep visits, in units of an edge to a binary variable. A lane handles a table's entries several at a time.
inline double size(const Model& model) {
    constexpr double entries_an_edge = 16;
    double total = model.num_vars() / 2.0;
    for (Index f = 0; f < model.num_factors(); ++f) {
        const Span<const Index> scope = model.scope(f);
        for (const Index i : scope) total += model.states(i) / 2.0;
        const double entries = scope.size() == 2 ? static_cast<double>(model.states(scope[0])) * model.states(scope[1])
                                                 : static_cast<double>(model.table(f).size());
        total += entries / entries_an_edge;
    }
    return total;
}

}  // namespace factorix::detail::policy
