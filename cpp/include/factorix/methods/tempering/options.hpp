// The options of parallel tempering.
#pragma once
#include <optional>

#include <factorix/infer/engine.hpp>

namespace factorix {

struct TemperingOptions : CommonOptions {
    std::size_t pairs = 4;
    std::optional<double> budget;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("pairs", pairs, detail::between(2, 4096), "Independent pairs of ladders. More measure the error better.");
        visit("budget", budget, detail::between(1e-6, 1e9),
              "With no time limit, about so many seconds of work, counted and not timed; by default up to 2.");
    }
};

namespace detail {
class TemperingSolver;
}  // namespace detail
using Tempering = EngineOf<detail::TemperingSolver, TemperingOptions>;

}  // namespace factorix
