// Factor graphs, addressed by variable and factor index, and the evidence that is put to them.
#include <factorix/graph/neighbours.hpp>
#include <factorix/model/flat_model.hpp>
#include <factorix/model/network.hpp>
#include <factorix/model/pairwise.hpp>
#include <factorix/model/transforms/absorb.hpp>
#include <factorix/model/transforms/in_floats.hpp>

#include "common.hpp"

namespace factorix::bindings {
namespace {

template <class Visit>
void each_array(detail::FlatModel& flat, const Visit& visit) {
    visit("labels", flat.labels);
    visit("states", flat.states);
    visit("scope_begin", flat.scope_begin);
    visit("scope", flat.scope);
    visit("given", flat.given);
    visit("table_id", flat.table_id);
    visit("table_offset", flat.table_offset);
    visit("table_kind", flat.table_kind);
    visit("numbers", flat.numbers);
}

py::typing::Dict<py::str, py::array> graph_arrays(const FactorGraph& graph) {
    detail::FlatModel flat = detail::flatten(graph.snapshot());
    py::dict arrays;
    each_array(flat, [&](const char* name, auto& values) { arrays[name] = to_array(std::move(values)); });
    return arrays;
}

FactorGraph from_arrays(const py::dict& arrays) {
    detail::FlatModel flat;
    each_array(flat, [&](const char* name, auto& values) {
        const auto array = py::cast<Input<typename std::decay_t<decltype(values)>::value_type>>(arrays[name]);
        values.assign(array.data(), array.data() + array.size());
    });
    return detail::unflatten(std::move(flat));
}

template <class T, class Get>
py::array_t<T> per_variable(const FactorGraph& graph, const Get& get) {
    Buffer<T> values(graph.num_vars());
    for (Index i = 0; i < graph.num_vars(); ++i) values[i] = static_cast<T>(get(graph.var(i)));
    return to_array(std::move(values));
}

HeldCases hold(std::size_t rows, const std::vector<Index>& vars, const std::vector<py::array_t<std::int32_t>>& columns,
               const std::vector<std::pair<Index, Input<double>>>& likelihoods,
               const std::optional<Input<double>>& weights) {
    HeldCases held;
    held.cases.rows = rows;
    const auto keep = [&](const py::array& array, py::ssize_t dimensions) {
        if (array.ndim() != dimensions || array.shape(0) != static_cast<py::ssize_t>(rows)) {
            throw InvalidInput(detail::concat("every column, likelihood and list of weights needs ", rows, " rows"));
        }
        held.arrays.push_back(array);
    };
    for (std::size_t k = 0; k < columns.size(); ++k) {
        keep(columns[k], 1);
        held.cases.columns.push_back({vars.at(k), columns[k].data(), columns[k].strides(0) / 4});
    }
    for (const auto& [i, array] : likelihoods) {
        keep(array, 2);
        held.cases.likelihoods.push_back({i, array.data()});
    }
    if (weights) {
        keep(*weights, 1);
        held.cases.weights = weights->data();
    }
    return held;
}

void bind_queries(py::class_<FactorGraph>& graph) {
    using G = FactorGraph;
    graph.def_property_readonly("num_vars", &G::num_vars)
        .def_property_readonly("num_factors", &G::num_factors)
        .def_property_readonly("is_network", &G::is_network)
        .def("labels", [](const G& g) { return per_variable<std::int64_t>(g, [](Var v) { return v.label; }); })
        .def("states", [](const G& g) { return per_variable<std::int64_t>(g, [](Var v) { return v.states; }); })
        .def("variable_names", [](const G& g) { return g.names().variables; })
        .def("state_names", [](const G& g) { return g.names().states; })
        .def("scope", [](const G& g, Index f) { return g.scope(f).to_vector(); })
        .def("given_scope", [](const G& g, Index f) { return g.given_scope(f).to_vector(); })
        .def("kind", [](const G& g, Index f) { return detail::kind_name(g.kind(f)); })
        .def("table_id", &G::table_id)
        .def("shares_table", &G::shares_table)
        .def("factors_of", [](const G& g, Index i) { return g.factors_of(i).to_vector(); })
        .def("markov_blanket", [](const G& g, Index i) { return detail::markov_blanket(g, i); })
        .def("topological_order", [](const G& g) { return detail::topological_order(g); })
        .def("components",
             [](const G& g) {
                 detail::Components found = detail::components(g);
                 return std::tuple(found.count, std::move(found.of), found.acyclic);
             })
        .def("log_score", &G::log_score, "states"_a);
}

void bind_tables(py::class_<FactorGraph>& graph) {
    graph.def("factor", &FactorGraph::factor)
        .def("flat",
             [](FactorGraph& g, Index f) {
                 const Span<double> table = g.table(f);
                 return py::array_t<double>(static_cast<py::ssize_t>(table.size()), table.data(), keeping(g.live()));
             })
        .def("values",
             [](FactorGraph& g, Index f) {
                 return table_view(g.table(f).data(), g.vars_at(g.scope(f)), g.vars_at(g.given_scope(f)), g.live());
             })
        .def("log_values",
             [](FactorGraph& g, Index f) {
                 return table_view(g.log_table(f).data(), g.vars_at(g.scope(f)), g.vars_at(g.given_scope(f)), g.live());
             })
        .def("fits_floats", [](const FactorGraph& g) { return !g.has_structured() || g.snapshot().fits_floats(); })
        .def(
            "in_floats",
            [](const FactorGraph& g, const std::string& purpose) {
                return FactorGraph(detail::in_floats(g.snapshot(), purpose));
            },
            "purpose"_a)
        .def("to_arrays", graph_arrays)
        .def_static("from_arrays", from_arrays, "arrays"_a)
        .def(
            "with_numbers",
            [](const FactorGraph& g, const Input<double>& numbers) {
                Buffer<double> copy(numbers.data(), numbers.data() + numbers.size());
                return FactorGraph(detail::with_plain_numbers(g.snapshot(), std::move(copy)));
            },
            "numbers"_a);
}

}  // namespace

void bind_model(py::module_& module) {
    using Words = std::vector<std::string>;
    py::class_<FactorGraph> graph(module, "Graph");
    graph
        .def(py::init([](const std::vector<const Factor*>& factors, std::vector<Var> vars) {
                 return FactorGraph(detail::model_of(factors, std::move(vars)));
             }),
             "factors"_a, "vars"_a)
        .def_static(
            "pairwise",
            [](State states, const Input<double>& unary, const Input<std::int64_t>& edges, const Input<double>& tables,
               bool shared, const std::string& kind, bool log_unary) {
                const py::gil_scoped_release unlocked;
                return FactorGraph(pairwise(states, span_of(unary), span_of(edges), span_of(tables), shared,
                                            detail::kind_named(kind), log_unary));
            },
            "states"_a, "unary"_a, "edges"_a, "tables"_a, "shared"_a, "kind"_a, "log_unary"_a = false)
        .def("copy", [](const FactorGraph& g) { return FactorGraph(g); })
        .def(
            "annotated",
            [](const FactorGraph& g, Words variables, std::vector<Words> states, bool network) {
                return FactorGraph(g.snapshot().annotated({std::move(variables), std::move(states)}, network));
            },
            "variables"_a, "states"_a, "network"_a)
        .def(
            "as_network",
            [](const FactorGraph& g, Words variables, std::vector<Words> states, bool weights) {
                const detail::Rows rows = weights ? detail::Rows::weights : detail::Rows::probabilities;
                return FactorGraph(detail::as_network(g.snapshot(), {std::move(variables), std::move(states)}, rows));
            },
            "variables"_a, "states"_a, "weights"_a = false)
        .def(
            "absorb",
            [](const FactorGraph& g, const Observed& observed, const Likelihoods& likelihoods) {
                return FactorGraph(detail::absorb(g.snapshot(), detail::checked(Findings{observed, likelihoods}, g)));
            },
            "observed"_a, "likelihoods"_a);
    bind_queries(graph);
    bind_tables(graph);
    py::class_<HeldCases>(module, "Cases")
        .def(py::init(&hold), "rows"_a, "variables"_a, "columns"_a, "likelihoods"_a = py::list(),
             "weights"_a = py::none());
}

}  // namespace factorix::bindings
