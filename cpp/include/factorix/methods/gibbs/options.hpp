// The options of Gibbs sampling.
#pragma once
#include <optional>

#include <factorix/infer/engine.hpp>

namespace factorix {

struct GibbsOptions : CommonOptions {
    std::size_t max_iter = 10000;
    std::optional<std::size_t> burn_in, restart;
    std::size_t thin = 1;
    std::size_t chains = 32;
    bool keep_samples = false;
    double max_r_hat = 1.01;
    double min_ess = 400;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("max_iter", max_iter, detail::at_least(0),
              "Sweeps of each chain, burn-in included; 2^32 at most are run.");
        visit("burn_in", burn_in, detail::at_least(0),
              "Sweeps to discard after each start; by default a fifth, up to 1000.");
        visit("restart", restart, detail::at_least(1), "Start afresh after every so many sweeps.");
        visit("thin", thin, detail::at_least(1), "Count only one sweep in so many.");
        visit("chains", chains, detail::between(1, 1e6), "Independent chains. Sixteen cost as much as one.");
        visit("keep_samples", keep_samples, detail::any_value(),
              "Keep the counted states: sweep by sweep, chain by chain.");
        visit("max_r_hat", max_r_hat, detail::at_least(1), "The largest split R-hat of a run that has converged.");
        visit("min_ess", min_ess, detail::at_least(0),
              "The smallest effective sample size of a run that has converged.");
    }
};

namespace detail {
class GibbsSolver;
}
using Gibbs = EngineOf<detail::GibbsSolver, GibbsOptions>;

}  // namespace factorix
