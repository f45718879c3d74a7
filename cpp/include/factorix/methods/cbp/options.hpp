// The options of conditioned BP.
#pragma once
#include <string>

#include <factorix/infer/engine.hpp>

namespace factorix {

/// `bethe` is the free energy, -log Z. The entropies are summed and negated. The others sum b, b^2 / 2 or e^b over the
/// beliefs b, of the variables or of the factors, in one assignment.
enum class BeliefCost : std::uint8_t {
    bethe,
    variable_entropy,
    gibbs_b,
    gibbs_b2,
    gibbs_exp,
    factor_entropy,
    gibbs_b_factor,
    gibbs_b2_factor,
    gibbs_exp_factor
};

namespace detail {
inline Rule belief_cost_names() {
    return one_of({"bethe", "variable_entropy", "gibbs_b", "gibbs_b2", "gibbs_exp", "factor_entropy", "gibbs_b_factor",
                   "gibbs_b2_factor", "gibbs_exp_factor"});
}
}  // namespace detail

struct CbpOptions : CommonOptions {
    enum class Choose : std::uint8_t { random, entropy, backprop, change, cost };
    enum class Clamp : std::uint8_t { variable, factor };
    enum class Recursion : std::uint8_t { fixed, log_z, belief_change };
    enum class Schedule : std::uint8_t { sequential, parallel };

    std::string method = "bp[max_iter=500]";
    std::size_t max_levels = 10;
    Choose choose = Choose::backprop;
    Clamp clamp = Clamp::variable;
    Recursion recursion = Recursion::fixed;
    double recursion_tol = 1e-9;
    BeliefCost cost = BeliefCost::factor_entropy;
    double min_gradient = 0;
    double gradient_tol = 1e-6;
    std::size_t gradient_max_iter = 500;
    double gradient_damping = 0;
    Schedule gradient_schedule = Schedule::sequential;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("method", method, detail::any_value(),
              "The method run under each set of conditions. It must give log Z.");
        visit("max_levels", max_levels, detail::at_least(0), "Most splits on a path; each level doubles the work.");
        visit("choose", choose, detail::one_of({"random", "entropy", "backprop", "change", "cost"}),
              "Split at random, by largest entropy, by the gradient of the cost, or by trying every state for the "
              "largest change in the beliefs or the largest cost.");
        visit("clamp", clamp, detail::one_of({"variable", "factor"}),
              "Split on a variable's state or on a factor's entry.");
        visit("recursion", recursion, detail::one_of({"fixed", "log_z", "belief_change"}),
              "Go to full depth, or stop at branches of little weight, or at splits that change little.");
        visit("recursion_tol", recursion_tol, detail::at_least(0), "What counts as little in the recursion rule.");
        visit("cost", cost, detail::belief_cost_names(), "The function of the beliefs that guides the choice.");
        visit("min_gradient", min_gradient, detail::at_least(0), "Do not split where the chosen gradient is smaller.");
        visit("gradient_tol", gradient_tol, detail::at_least(0), "The tolerance of back-propagation.");
        visit("gradient_max_iter", gradient_max_iter, detail::at_least(1), "Most sweeps of back-propagation.");
        visit("gradient_damping", gradient_damping, detail::half_open(0, 1), "The damping of back-propagation.");
        visit("gradient_schedule", gradient_schedule, detail::one_of({"sequential", "parallel"}),
              "Whether a sweep of back-propagation reads its own updates.");
    }
};

namespace detail {
class CbpSolver;
}
using Cbp = EngineOf<detail::CbpSolver, CbpOptions, detail::runs_others>;

}  // namespace factorix
