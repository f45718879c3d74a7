// Factors and their algebra.
#include <factorix/model/algebra.hpp>
#include <factorix/model/structured.hpp>
#include <factorix/support/options.hpp>

#include "common.hpp"

namespace factorix::bindings {
namespace {

/// Python's own variables, which are known to be tuples. The general caster looks up their `__getitem__`, and on a
/// small table that takes as long as the arithmetic.
Var trusted_var(py::handle pair) {
    const auto fields = py::reinterpret_borrow<py::tuple>(pair);
    return {fields[0].cast<Label>(), fields[1].cast<State>()};
}

template <Factor (*project)(const Factor&, const std::vector<Var>&)>
Factor projected(const Factor& factor, const py::tuple& onto) {
    std::vector<Var> vars(onto.size());
    std::transform(onto.begin(), onto.end(), vars.begin(), trusted_var);
    return project(factor, vars);
}

Factor reduced(const Factor& factor, const py::dict& evidence) {
    std::vector<std::pair<Var, State>> observed;
    for (const auto& [var, state] : evidence) observed.emplace_back(trusted_var(var), state.cast<State>());
    return reduce(factor, observed);
}

py::array_t<double> values_view(Factor& f) { return table_view(f.flat().data(), f.axes(), f.vars(), f.buffer()); }

void bind_variables(py::module_& module) {
    module.def("sorted_vars", [](std::vector<Var> vars) { return VarSet(std::move(vars)).list(); }, "vars"_a);
    module.def(
        "linear_state",
        [](std::vector<Var> vars, const Assignment& x) { return VarSet(std::move(vars)).linear_state(x); }, "vars"_a,
        "states"_a);
    module.def(
        "states_at", [](std::vector<Var> vars, std::size_t at) { return VarSet(std::move(vars)).states_at(at); },
        "vars"_a, "linear"_a);
}

void bind_makers(py::module_& module) {
    module.def(
        "dense_factor",
        [](std::vector<Var> vars, const std::vector<Var>& c_order, const Input<double>& values) {
            Factor factor(std::vector<Var>(c_order.rbegin(), c_order.rend()), span_of(values));
            return detail::without_nan(std::move(factor).ordered(std::move(vars)), "table");
        },
        "vars"_a, "c_order"_a, "values"_a);
    module.def("first_non_weight",
               [](const Input<double>& values) { return Model::first_non_weight(span_of(values)); });
    module.def(
        "structured_factor",
        [](const std::string& kind, std::vector<Var> vars, const Input<double>& numbers) {
            return detail::structured(detail::kind_named(kind), std::move(vars), span_of(numbers).to_vector());
        },
        "kind"_a, "vars"_a, "numbers"_a);
    module.attr("log_reach") = detail::log_reach;
    module.def("clause", clause, "vars"_a, "signs"_a);
    module.def("noisy_or", noisy_or, "parents"_a, "child"_a, "probabilities"_a, "leak"_a);
}

}  // namespace

void bind_factor(py::module_& module) {
    py::class_<Factor>(module, "Factor")
        .def(py::init<std::vector<Var>>(), "vars"_a)
        .def_property_readonly("vars", &Factor::vars)
        .def_property_readonly("arity", [](const Factor& f) { return f.vars().size(); })
        .def_property_readonly("kind", [](const Factor& f) { return detail::kind_name(f.kind()); })
        .def_property_readonly("is_canonical", &Factor::is_canonical)
        .def_property_readonly("fits_floats", &Factor::fits_floats)
        .def("flat",
             [](Factor& f) {
                 return py::array_t<double>(static_cast<py::ssize_t>(f.flat().size()), f.flat().data(),
                                            keeping(f.buffer()));
             })
        .def("values", values_view)
        .def("dense_values",
             [](Factor& f, std::size_t most_axes) -> std::optional<py::array_t<double>> {
                 if (f.kind() != TableKind::dense || f.vars().size() > most_axes) return std::nullopt;
                 return values_view(f);
             })
        .def("at", &Factor::at, "states"_a)
        .def("log_at", &Factor::log_at, "states"_a)
        .def("dense", &Factor::dense)
        .def("dense_logs", &Factor::dense_logs)
        .def("as_logs", [](const Factor& logs) { return logs.dense().as_logs(); })
        .def("shared_with", &Factor::shared_with, "vars"_a)
        .def("times", [](const Factor& a, const Factor& b) { return a * b; })
        .def("over", [](const Factor& a, const Factor& b) { return a / b; })
        .def("plus", [](const Factor& a, const Factor& b) { return a + b; })
        .def("minus", [](const Factor& a, const Factor& b) { return a - b; })
        .def("power", [](const Factor& f, double power) { return pow(f, power); })
        .def("log", [](const Factor& f) { return log(f); })
        .def("exp", [](const Factor& f) { return exp(f); })
        .def("marginal", projected<marginal>, "onto"_a)
        .def("max_marginal", projected<max_marginal>, "onto"_a)
        .def("reduce", reduced, "evidence"_a)
        .def("normalized", normalized)
        .def("entropy", entropy)
        .def("distance", [](const Factor& p, const Factor& q, const std::string& kind) {
            const detail::Rule kinds = detail::one_of({"l1", "linf", "tv", "kl", "hellinger"});
            return distance(p, q, static_cast<Distance>(detail::read_word("kind", kind, kinds)));
        });
    bind_variables(module);
    bind_makers(module);
}

}  // namespace factorix::bindings
