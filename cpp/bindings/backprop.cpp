// Back-propagation through BP.
#include <factorix/methods/cbp/cost_gradient.hpp>

#include "common.hpp"

namespace factorix::bindings {

void bind_backprop(py::module_& module) {
    module.def("back_propagate", [](const Engine& bp, const Observed& observed, const Likelihoods& likelihoods,
                                    const std::string& name, const Assignment& x) {
        const auto cost = static_cast<BeliefCost>(detail::read_word("cost", name, detail::belief_cost_names()));
        CostGradient gradient = released(py::none(), [&](const Progress& progress) {
            return back_propagate(bp, detail::request_for({observed, likelihoods}, progress), cost, x);
        });
        return std::pair(gradient.value, std::move(gradient.factors));
    });
}

}  // namespace factorix::bindings
