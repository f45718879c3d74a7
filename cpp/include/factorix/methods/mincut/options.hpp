// The options of the minimum cut.
#pragma once
#include <factorix/infer/engine.hpp>

namespace factorix {

struct MinCutOptions : CommonOptions {
    std::size_t max_iter = 100;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("max_iter", max_iter, detail::at_least(0),
              "Most cycles of expansion moves, each through all the states.");
    }
};

namespace detail {
class MinCutSolver;
}
using MinCut = EngineOf<detail::MinCutSolver, MinCutOptions>;

}  // namespace factorix
