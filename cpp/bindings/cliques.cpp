// The cliques of a junction tree, for people to look at.
#include <factorix/graph/cliques.hpp>

#include "common.hpp"

namespace factorix::bindings {

void bind_cliques(py::module_& module) {
    module.def("clique_tree", [](const FactorGraph& graph) {
        OrderOptions options;
        options.effort = 10;
        options.most_work = 2e7;
        options.give_up_bits = 256;
        const CliqueTree tree = released(
            py::none(), [&](const Progress& progress) { return clique_tree(hypergraph_of(graph), options, progress); });
        return std::pair(tree.cliques, tree.edges);
    });
}

}  // namespace factorix::bindings
