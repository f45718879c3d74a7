// The options of enumeration.
#pragma once
#include <factorix/infer/engine.hpp>

namespace factorix {

struct EnumerationOptions : CommonOptions {
    double max_states = 1e9;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("max_states", max_states, detail::at_least(1), "Most joint states to visit before refusing.");
    }
};

namespace detail {
class EnumerationSolver;
}
using Enumeration = EngineOf<detail::EnumerationSolver, EnumerationOptions>;

}  // namespace factorix
