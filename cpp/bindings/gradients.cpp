#include <factorix/infer/engine.hpp>
#include <factorix/model/stacking.hpp>

#include "common.hpp"

namespace factorix::bindings {

void bind_gradients(py::module_& module) {
    py::class_<ExpectedCounts>(module, "ExpectedCounts")
        .def_readonly("info", &ExpectedCounts::info)
        .def("counts", [](const ExpectedCounts& found) { return copy_to_array<double>(found.counts); })
        .def("log_z", [](const ExpectedCounts& found) { return copy_to_array<double>(found.log_z); });
    module.def("expected_counts", [](const Engine& engine, const HeldCases& held, const py::object& listener) {
        return released(listener, [&](const Progress& progress) {
            Request request = detail::request_for({}, progress);
            const SolverPtr solver = engine.prepare(request);
            held.cases.check(solver->model());
            return expected_counts(*solver, held.cases, request);
        });
    });
    module.def("stacked_tables", [](const FactorGraph& graph, Index begin, Index end) {
        return to_array(stacked_tables(graph.snapshot(), begin, end));
    });
    module.def("gives_log_z", [](const std::string& method) {
        return (compiled_registry().find(method).abilities & gives_log_z) != 0;
    });
}

}  // namespace factorix::bindings
