// The options of the loop corrections of Montanari and Rizzo.
#pragma once
#include <string>

#include <factorix/infer/engine.hpp>

namespace factorix {

struct MrOptions : IterationOptions {
    enum class Updates : std::uint8_t { full, linear };
    enum class Cavity : std::uint8_t { response, clamping, exact };

    Updates updates = Updates::full;
    Cavity cavity = Cavity::response;
    std::string method;

    MrOptions() { max_iter = 1000; }  // as in libDAI

    std::string inner_method() const { return !method.empty() ? method : cavity == Cavity::exact ? "jtree" : "bp"; }

    template <class Visit>
    void fields(Visit&& visit) {
        IterationOptions::fields(visit);
        visit("updates", updates, detail::one_of({"full", "linear"}),
              "All orders in the covariances, at a cost exponential in the degree, or the first order only.");
        visit("cavity", cavity, detail::one_of({"response", "clamping", "exact"}),
              "Covariances by BP's linear response, by clamping each pair, or exactly.");
        visit("method", method, detail::any_value(),
              "The method run on cavities; by default bp, or jtree for exact ones.");
    }
};

namespace detail {
class MrSolver;
}
using Mr = EngineOf<detail::MrSolver, MrOptions, detail::runs_others>;

}  // namespace factorix
