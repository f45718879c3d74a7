// Learning and comparing the arcs of a network.
#include <factorix/learn/structure.hpp>
#include <factorix/learn/structure/pattern.hpp>
#include <factorix/model/network.hpp>

#include "common.hpp"

namespace factorix::bindings {
namespace {

using detail::learn::Parents;
using Texts = std::vector<Settings::Item>;

StructureOptions search_options(const Texts& texts, std::vector<Arc> required, std::vector<Arc> forbidden,
                                std::vector<Arc> start, Interventions interventions, std::optional<Index> target,
                                std::optional<Index> root) {
    Settings settings;
    for (const auto& [key, value] : texts) settings.set(key, value);
    auto options = detail::read_options<StructureOptions>(std::move(settings), "learn_structure");
    options.required = std::move(required);
    options.forbidden = std::move(forbidden);
    options.start = std::move(start);
    options.interventions = std::move(interventions);
    options.target = target;
    options.root = root;
    return options;
}

/// Each variable's parents, and the reversible arcs.
std::pair<Parents, std::vector<Arc>> learnt_arcs(const FactorGraph& variables, const HeldCases& held,
                                                 const StructureOptions& options, const py::object& listener) {
    auto found = released(listener, [&](const Progress& progress) {
        return detail::learn::learn_arcs(variables, held.cases, options, progress);
    });
    return {std::move(found.parents), std::move(found.reversible)};
}

py::array_t<double> resampled_arcs(const FactorGraph& variables, const HeldCases& held, const StructureOptions& options,
                                   std::size_t first, std::size_t last, const py::object& listener) {
    return to_array(released(listener, [&](const Progress& progress) {
        return detail::learn::resampled_arcs(variables, held.cases, options, first, last, progress);
    }));
}

/// The directed edges, and the undirected ones.
std::pair<std::vector<Arc>, std::vector<Arc>> class_of(const FactorGraph& network) {
    Parents parents;
    for (Index i = 0; i < network.num_vars(); ++i) parents.push_back(network.parents(i).to_vector());
    const auto pattern = detail::learn::equivalence_class(parents);
    std::vector<Arc> directed, undirected;
    for (Index a = 0; a < pattern.size(); ++a) {
        for (const Index b : pattern.neighbours(a)) {
            if (pattern.directed(a, b)) directed.emplace_back(a, b);
            if (a < b && pattern.undirected(a, b)) undirected.emplace_back(a, b);
        }
    }
    return {directed, undirected};
}

}  // namespace

void bind_structure(py::module_& module) {
    py::class_<StructureOptions>(module, "StructureOptions")
        .def(py::init(&search_options), "options"_a, "required"_a, "forbidden"_a, "start"_a, "interventions"_a,
             "target"_a, "root"_a);
    module.def("learn_arcs", learnt_arcs, "variables"_a, "cases"_a, "options"_a, "listener"_a);
    module.def("resampled_arcs", resampled_arcs, "variables"_a, "cases"_a, "options"_a, "first"_a, "last"_a,
               "listener"_a);
    module.def("equivalence_class", class_of, "network"_a);
    module.def(
        "structure_score",
        [](const FactorGraph& network, const HeldCases& held, const StructureOptions& options) {
            return released(py::none(), [&](const Progress&) { return structure_score(network, held.cases, options); });
        },
        "network"_a, "cases"_a, "options"_a);
    module.def(
        "uniform_network",
        [](const FactorGraph& variables, const Parents& parents) {
            const Model network = detail::learn::uniform_network(variables, parents, {});
            detail::topological_order(network);
            return FactorGraph(network);
        },
        "variables"_a, "parents"_a);
}

}  // namespace factorix::bindings
