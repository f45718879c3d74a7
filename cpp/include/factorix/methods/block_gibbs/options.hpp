// The options of block Gibbs sampling.
#pragma once
#include <optional>

#include <factorix/infer/engine.hpp>

namespace factorix {

struct BlockGibbsOptions : CommonOptions {
    std::size_t chains = 8;
    std::optional<std::size_t> ibound;
    std::optional<double> budget;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("chains", chains, detail::between(2, 4096), "Independent chains.");
        visit("ibound", ibound, detail::between(1, 24),
              "A block's tables have at most 2^ibound entries; by default as many as time and memory allow.");
        visit("budget", budget, detail::between(1e-6, 1e9),
              "With no time limit, about so many seconds of work, counted and not timed; by default up to 2.");
    }
};

namespace detail {
class BlockGibbsSolver;
}  // namespace detail
using BlockGibbs = EngineOf<detail::BlockGibbsSolver, BlockGibbsOptions>;

}  // namespace factorix
