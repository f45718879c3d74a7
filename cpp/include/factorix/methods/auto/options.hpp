// The options of the default method.
#pragma once
#include <factorix/infer/engine.hpp>

namespace factorix {

struct AutoOptions : CommonOptions {
    double budget = 10;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("budget", budget, detail::between(1e-6, 1e9),
              "With no time limit, approximations get about so many seconds of work, which is counted and not timed.");
    }
};

namespace detail {
class AutoSolver;
}  // namespace detail
using Auto = EngineOf<detail::AutoSolver, AutoOptions, detail::runs_others>;

}  // namespace factorix
