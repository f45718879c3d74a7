// The options of decimation.
#pragma once
#include <string>

#include <factorix/infer/engine.hpp>

namespace factorix {

struct DecMapOptions : CommonOptions {
    enum class Guide : std::uint8_t { both, max, sum };

    std::string method = "bp[damping=0.1,tol=1e-6,max_iter=200]";
    Guide guide = Guide::both;
    double fraction = 0.1;
    bool warm = true;
    std::size_t max_backtracks = 10000;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("method", method, detail::any_value(), "The method run in each round.");
        visit("guide", guide, detail::one_of({"both", "max", "sum"}),
              "Follow max-marginals if they converge and otherwise marginals, or always the one or the other.");
        visit("fraction", fraction, detail::between(0, 1),
              "The share of the free variables to fix in a round; 0 fixes one.");
        visit("warm", warm, detail::any_value(), "Start each round from the one before.");
        visit("max_backtracks", max_backtracks, detail::at_least(0),
              "Most contradictions to back out of before giving up.");
    }
};

namespace detail {
class DecMapSolver;
}
using DecMap = EngineOf<detail::DecMapSolver, DecMapOptions, detail::runs_others>;

}  // namespace factorix
