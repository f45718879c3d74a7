// The options of generalized BP.
#pragma once
#include <vector>

#include <factorix/infer/engine.hpp>

namespace factorix {

struct GbpOptions : IterationOptions {
    enum class Regions : std::uint8_t { automatic, min, bethe, delta, loop, join_graph };
    enum class Loop : std::uint8_t { double_loop, single_loop };
    enum class Init : std::uint8_t { uniform, random };

    Regions regions = Regions::automatic;
    std::size_t loop_depth = 4;
    double max_entries = 1024;
    std::vector<std::vector<Label>> clusters;
    Loop loop = Loop::double_loop;
    std::size_t inner_iter = 0;
    Init init = Init::uniform;

    template <class Visit>
    void fields(Visit&& visit) {
        IterationOptions::fields(visit);
        visit("regions", regions, detail::one_of({"auto", "min", "bethe", "delta", "loop", "join_graph"}),
              "The outer regions. auto is loop where the loops are few and small, and otherwise min.");
        visit("loop_depth", loop_depth, detail::between(0, 1000), "Most variables in a loop that becomes a region.");
        visit("max_entries", max_entries, detail::at_least(1), "Most entries in a region of a join graph.");
        visit("clusters", clusters, detail::any_value(),
              "Sets of variables to take as outer regions, besides the factors.");
        visit("loop", loop, detail::one_of({"double", "single"}),
              "The single loop is faster when it does not diverge.");
        visit("inner_iter", inner_iter, detail::at_least(0),
              "Most sweeps in an inner loop. 0 starts with one sweep on a tighter bound, and takes more if it stalls.");
        visit("init", init, detail::one_of({"uniform", "random"}), "The starting messages.");
    }
};

namespace detail {
class GbpSolver;
}
using Gbp = EngineOf<detail::GbpSolver, GbpOptions>;

}  // namespace factorix
