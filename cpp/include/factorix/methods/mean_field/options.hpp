// The options of mean field.
#pragma once
#include <factorix/infer/engine.hpp>

namespace factorix {

struct MeanFieldOptions : IterationOptions {
    enum class Updates : std::uint8_t { naive, hard_spin };
    enum class Init : std::uint8_t { uniform, random };

    Updates updates = Updates::naive;
    Init init = Init::uniform;

    template <class Visit>
    void fields(Visit&& visit) {
        IterationOptions::fields(visit);
        visit("updates", updates, detail::one_of({"naive", "hard_spin"}),
              "Average each factor's logarithm, or the factor.");
        visit("init", init, detail::one_of({"uniform", "random"}), "The starting beliefs.");
    }
};

namespace detail {
class MeanFieldSolver;
}
using MeanField = EngineOf<detail::MeanFieldSolver, MeanFieldOptions>;

}  // namespace factorix
