// The cliques of a junction tree, for people to look at, and its slices and circuit, for other programs to evaluate.
#include <factorix/methods/jtree/outline.hpp>

#include "common.hpp"

namespace factorix::bindings {
namespace {

using Over = std::optional<std::vector<Index>>;

std::vector<Index> sliced_vars(const Engine& engine, const Observed& observed, const Likelihoods& likelihoods, bool max,
                               const Over& over, double max_slowdown) {
    return released(py::none(), [&](const Progress& progress) {
        Request request = detail::request_for({observed, likelihoods}, progress);
        request.query = over;
        return detail::jtree::sliced_vars(engine, std::move(request), max, max_slowdown);
    });
}

detail::Asked asked_of(const Engine& engine, const Observed& observed, const Likelihoods& likelihoods) {
    Request request = detail::request_for({observed, likelihoods}, {});
    SolverPtr solver = engine.prepare(request);
    return {std::move(solver), std::move(request.findings), &registry()};
}

}  // namespace

void bind_junction_tree(py::module_& module) {
    module.def("clique_tree", [](const FactorGraph& graph) {
        return released(py::none(), [&](const Progress& progress) { return detail::jtree::outline(graph, progress); });
    });
    module.def("flat_circuit", [](const FactorGraph& graph, std::size_t most_terms) {
        const auto model = graph.snapshot();
        auto flat = released(py::none(), [&](const Progress& progress) {
            return detail::jtree::flat_circuit(model, most_terms, progress);
        });
        return std::tuple(flat.weights, to_array(std::move(flat.log_parameters)), to_array(std::move(flat.lengths)),
                          to_array(std::move(flat.operands)));
    });
    module.def("likelihoods_of", [](const Result& result) { return result.findings().likelihoods; });
    module.def("sliced_vars", sliced_vars);
    module.def("exact_result", [](const Engine& engine, const Observed& observed, const Likelihoods& likelihoods,
                                  const Input<double>& marginals, double log_z) {
        const auto beliefs = std::make_shared<Beliefs>();
        beliefs->info = {"jtree", true, true, 1};
        beliefs->marginals.assign(marginals.data(), marginals.data() + marginals.size());
        beliefs->known_log_z = log_z;
        return Result(asked_of(engine, observed, likelihoods), beliefs);
    });
    module.def("exact_optimum", [](const Engine& engine, const Observed& observed, const Likelihoods& likelihoods,
                                   const Input<State>& states, double log_score, bool marginal_map) {
        Optimum best{{"jtree", true, true, 1}, span_of(states).to_vector(), log_score, log_score, true, nullptr};
        return MapResult(asked_of(engine, observed, likelihoods), std::move(best), marginal_map);
    });
}

}  // namespace factorix::bindings
