// The options of the junction tree.
#pragma once
#include <factorix/graph/heuristic.hpp>
#include <factorix/infer/engine.hpp>

namespace factorix {

struct JunctionTreeOptions : CommonOptions {
    Heuristic heuristic = Heuristic::search;
    double effort = 1;
    double max_slowdown = 16;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("heuristic", heuristic,
              detail::one_of({"search", "min_fill", "weighted_min_fill", "min_weight", "min_neighbours"}),
              "How the elimination order is chosen.");
        visit("effort", effort, detail::between(0, 1e6),
              "Scales the search, which at 1 takes up to a quarter of the run's time.");
        visit("max_slowdown", max_slowdown, detail::at_least(1),
              "How much more work is accepted to keep within the memory limit; 1 refuses instead.");
    }
};

namespace detail {
class JunctionTreeSolver;
}  // namespace detail
using JunctionTree = EngineOf<detail::JunctionTreeSolver, JunctionTreeOptions>;

}  // namespace factorix
