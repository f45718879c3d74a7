// The options of simulated annealing.
#pragma once
#include <optional>

#include <factorix/infer/engine.hpp>

namespace factorix {

struct AnnealOptions : CommonOptions {
    std::optional<std::size_t> sweeps, reads;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("sweeps", sweeps, detail::at_least(1),
              "Sweeps from hot to cold; by default 1,000, or what a time limit allows.");
        visit("reads", reads, detail::at_least(1), "Anneal this many times, independently, and keep every assignment.");
    }
};

namespace detail {
class AnnealSolver;
}
using Anneal = EngineOf<detail::AnnealSolver, AnnealOptions>;

}  // namespace factorix
