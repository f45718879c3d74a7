#include <factorix/infer/batch.hpp>
#include <factorix/infer/engine.hpp>
#include <factorix/model/stacking.hpp>

#include "common.hpp"

namespace factorix::bindings {

void bind_gradients(py::module_& module) {
    py::class_<detail::ExpectedCounts>(module, "ExpectedCounts")
        .def_readonly("info", &detail::ExpectedCounts::info)
        .def("counts", [](const detail::ExpectedCounts& found) { return copy_to_array<double>(found.counts); })
        .def("log_z", [](const detail::ExpectedCounts& found) { return copy_to_array<double>(found.log_z); });
    module.def("expected_counts", [](const Engine& engine, const HeldCases& held, const py::object& listener) {
        return released(listener, [&](const Progress& progress) {
            Request request = detail::request_for({}, progress);
            const SolverPtr solver = engine.prepare(request);
            held.cases.check(solver->model());
            return detail::expected_counts(*solver, held.cases, request);
        });
    });
    module.def("stacked_tables", [](const FactorGraph& graph, Index begin, Index end) {
        return to_array(detail::stacked_tables(graph.snapshot(), begin, end));
    });
    module.def("gives_log_z",
               [](const std::string& method) { return (registry().find(method).abilities & gives_log_z) != 0; });
}

}  // namespace factorix::bindings
