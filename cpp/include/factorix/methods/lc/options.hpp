// The options of loop-corrected BP.
#pragma once
#include <string>

#include <factorix/infer/engine.hpp>

namespace factorix {

struct LcOptions : IterationOptions {
    enum class Cavity : std::uint8_t { full, pair, pair2, uniform };
    enum class Schedule : std::uint8_t { sequential, random };

    Cavity cavity = Cavity::full;
    std::string method = "bp";
    Schedule schedule = Schedule::sequential;
    double max_states = 1e7;

    template <class Visit>
    void fields(Visit&& visit) {
        IterationOptions::fields(visit);
        visit("cavity", cavity, detail::one_of({"full", "pair", "pair2", "uniform"}),
              "Clamp all of a variable's neighbours together, one at a time, in pairs, or not at all.");
        visit("method", method, detail::any_value(), "The method run on cavities. It must give log Z.");
        visit("schedule", schedule, detail::one_of({"sequential", "random"}), "The order of the variables in a sweep.");
        visit("max_states", max_states, detail::at_least(1), "Most joint states of a variable and its neighbours.");
    }
};

namespace detail {
class LcSolver;
}
using Lc = EngineOf<detail::LcSolver, LcOptions, detail::runs_others>;

}  // namespace factorix
