// libDAI's names for conditioned BP's options.
#pragma once
#include <string>
#include <vector>

#include <factorix/methods/cbp/options.hpp>

namespace factorix::detail {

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

}  // namespace factorix::detail
