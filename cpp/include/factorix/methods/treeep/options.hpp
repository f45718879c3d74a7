// The options of TreeEP.
#pragma once
#include <vector>

#include <factorix/infer/engine.hpp>

namespace factorix {

struct TreeEpOptions : IterationOptions {
    enum class Strength : std::uint8_t { information, coupling };

    Strength strength = Strength::information;
    std::vector<std::vector<Label>> tree;

    template <class Visit>
    void fields(Visit&& visit) {
        IterationOptions::fields(visit);
        visit("strength", strength, detail::one_of({"information", "coupling"}),
              "What the tree maximises: the mutual information of its pairs, or their coupling.");
        visit("tree", tree, detail::any_value(), "Pairs of variables that the tree must have as edges.");
    }
};

namespace detail {
class TreeEpSolver;
}
using TreeEp = EngineOf<detail::TreeEpSolver, TreeEpOptions>;

}  // namespace factorix
