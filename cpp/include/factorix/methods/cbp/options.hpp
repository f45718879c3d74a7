// Conditioned BP's options, and libDAI's names for them.
#pragma once
#include <string>
#include <vector>

#include <factorix/infer/method.hpp>
#include <factorix/methods/cbp/backprop.hpp>

namespace factorix {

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
        visit("method", method, any_value(), "The method run under each set of conditions. It must give log Z.");
        visit("max_levels", max_levels, at_least(0), "Most splits on a path; each level doubles the work.");
        visit("choose", choose, one_of({"random", "entropy", "backprop", "change", "cost"}),
              "Split at random, by largest entropy, by the gradient of the cost, or by trying every state for the "
              "largest change in the beliefs or the largest cost.");
        visit("clamp", clamp, one_of({"variable", "factor"}), "Split on a variable's state or on a factor's entry.");
        visit("recursion", recursion, one_of({"fixed", "log_z", "belief_change"}),
              "Go to full depth, or stop at branches of little weight, or at splits that change little.");
        visit("recursion_tol", recursion_tol, at_least(0), "What counts as little in the recursion rule.");
        visit("cost", cost, detail::belief_cost_names(), "The function of the beliefs that guides the choice.");
        visit("min_gradient", min_gradient, at_least(0), "Do not split where the chosen gradient is smaller.");
        visit("gradient_tol", gradient_tol, at_least(0), "The tolerance of back-propagation.");
        visit("gradient_max_iter", gradient_max_iter, at_least(1), "Most sweeps of back-propagation.");
        visit("gradient_damping", gradient_damping, half_open(0, 1), "The damping of back-propagation.");
        visit("gradient_schedule", gradient_schedule, one_of({"sequential", "parallel"}),
              "Whether a sweep of back-propagation reads its own updates.");
    }

    detail::ResponseOptions response() const {
        return {gradient_tol, gradient_max_iter, gradient_damping, gradient_schedule == Schedule::parallel};
    }
};

namespace detail {

inline std::vector<Respelling> cbp_respellings() {
    return {{"rec_tol", "recursion_tol"},
            {"min_max_adj", "min_gradient"},
            {"rand_seed", "seed"},
            {"choose",
             "choose",
             {{"choose_random", "random"},
              {"choose_maxent", "entropy"},
              {"choose_bbp", "backprop"},
              {"choose_bp_l1", "change"},
              {"choose_bp_cfn", "cost"}}},
            {"clamp", "clamp", {{"clamp_var", "variable"}, {"clamp_factor", "factor"}}},
            {"recursion", "recursion", {{"rec_fixed", "fixed"}, {"rec_logz", "log_z"}, {"rec_bdiff", "belief_change"}}},
            {"bbp_cfn",
             "cost",
             {{"cfn_bethe_ent", "bethe"},
              {"cfn_var_ent", "variable_entropy"},
              {"cfn_factor_ent", "factor_entropy"},
              {"cfn_gibbs_b", "gibbs_b"},
              {"cfn_gibbs_b2", "gibbs_b2"},
              {"cfn_gibbs_exp", "gibbs_exp"},
              {"cfn_gibbs_b_factor", "gibbs_b_factor"},
              {"cfn_gibbs_b2_factor", "gibbs_b2_factor"},
              {"cfn_gibbs_exp_factor", "gibbs_exp_factor"}}},
            {"updates"},
            {"tol"},
            {"bbp_props"},
            {"clamp_outfile"}};
}

inline void translate_cbp(Settings& settings) {
    if (!settings.take("clamp_outfile").value_or("").empty()) {
        throw Unsupported("cbp writes no log of its splits; leave option 'clamp_outfile' empty");
    }
    Settings for_inner;
    for (const char* key : {"updates", "tol", "maxiter", "max_iter"}) {
        if (const auto value = settings.take(key)) for_inner.set(key, *value);
    }
    if (!for_inner.items().empty()) {
        MethodSpec inner(settings.take("method").value_or(CbpOptions{}.method));
        if (for_inner.has("maxiter")) inner.settings.take("max_iter");
        inner.settings.update(for_inner);
        settings.set("method", inner.text());
    }
    // The sequential orders of back-propagation all sum one series, and are one schedule here.
    const Settings nested(settings.take("bbp_props").value_or(""));
    for (const auto& [key, value] : nested.items()) {
        read_word("bbp_props", key, one_of({"updates", "tol", "maxiter", "damping", "verbose"}));
        const std::string ours = "gradient_" + (key == "updates" ? "schedule" : key == "maxiter" ? "max_iter" : key);
        if (key == "verbose" || settings.has(ours)) continue;
        const Rule orders = one_of({"par", "seq_fix", "seq_max", "seq_bp_rev", "seq_bp_fwd"});
        settings.set(ours, key != "updates" ? value : read_word(key, value, orders) == 0 ? "parallel" : "sequential");
    }
}

}  // namespace detail
}  // namespace factorix
