// The options of TRW-S.
#pragma once
#include <factorix/infer/engine.hpp>

namespace factorix {

struct TrwsOptions : CommonOptions {
    std::size_t max_iter = 3000;
    double tol = 5e-3;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("max_iter", max_iter, detail::at_least(1), "Most sweeps, each forwards and back.");
        visit("tol", tol, detail::at_least(0),
              "Stop once a batch of sweeps closes less than this fraction of the gap.");
    }
};

namespace detail {
class TrwsSolver;
}
using Trws = EngineOf<detail::TrwsSolver, TrwsOptions>;

}  // namespace factorix
