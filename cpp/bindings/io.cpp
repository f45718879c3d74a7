// Readers and writers over bytes, and the pieces that Python's XML formats share with them.
#include <factorix/io/bif.hpp>
#include <factorix/io/fg.hpp>
#include <factorix/io/hugin.hpp>
#include <factorix/io/uai.hpp>

#include "common.hpp"

namespace factorix::bindings {
namespace {

using detail::NetworkDraft;
using Words = std::vector<std::string>;

template <class Read, class Write>
void bind_format(py::module_& module, const std::string& format, Read* read, Write* write) {
    module.def(("read_" + format).c_str(),
               [read](const py::bytes& data, const std::string& name) {
                   const std::string_view text = data;
                   return FactorGraph(released(py::none(), [&](const Progress& p) { return read(text, name, p); }));
               },
               "data"_a, "name"_a);
    module.def(("write_" + format).c_str(),
               [write](const FactorGraph& graph) {
                   const Model model = graph.snapshot();
                   return py::bytes(released(py::none(), [&](const Progress& p) { return write(model, p); }));
               },
               "graph"_a);
}

void bind_evidence(py::module_& module) {
    module.def(
        "read_uai_evidence",
        [](const py::bytes& data, const FactorGraph& graph, const std::string& name) {
            std::vector<Observed> cases;
            for (const Evidence& each : read_uai_evidence(data, graph, name)) {
                cases.push_back(resolve(each, graph).observed);
            }
            return cases;
        },
        "data"_a, "graph"_a, "name"_a);
    module.def(
        "read_uai_query",
        [](const py::bytes& data, const FactorGraph& graph, const std::string& name) {
            std::vector<Index> query;
            for (const Var var : read_uai_query(data, graph, name)) query.push_back(graph.index_of(var));
            return query;
        },
        "data"_a, "graph"_a, "name"_a);
    module.def(
        "write_uai_evidence",
        [](const Observed& observed, const FactorGraph& graph) {
            Evidence evidence;
            for (const auto& [i, state] : observed) evidence.observe(graph.vars().list().at(i), state);
            return py::bytes(write_uai_evidence(evidence, graph));
        },
        "observed"_a, "graph"_a);
}

/// `line_of` turns a place into its line.
void bind_draft(py::module_& module) {
    py::class_<NetworkDraft>(module, "NetworkDraft")
        .def(py::init([](const std::string& name, const py::function& line_of) {
            return NetworkDraft([name = name, line_of = line_of](std::size_t place) {
                return detail::at_line(name, line_of(place).cast<std::size_t>());
            });
        }))
        .def("add_variable", &NetworkDraft::add_variable)
        .def("begin_table", &NetworkDraft::begin_table)
        .def("set_all",
             [](NetworkDraft& draft, const Input<double>& entries, bool planes, std::size_t place) {
                 draft.set_all(span_of(entries), planes ? NetworkDraft::Order::planes : NetworkDraft::Order::rows,
                               place);
             })
        .def("set_default", [](NetworkDraft& draft, const Input<double>& row,
                               std::size_t place) { draft.set_default(span_of(row), place); })
        .def("set_row", [](NetworkDraft& draft, const Words& states, const Input<double>& row,
                           std::size_t place) { draft.set_row(states, span_of(row), place); })
        .def("end_table", &NetworkDraft::end_table)
        .def("build", [](NetworkDraft& draft) { return FactorGraph(std::move(draft).build()); });
    module.def("read_numbers", [](std::string_view text, const std::string& name, std::size_t line) {
        static constexpr detail::Syntax syntax{"", ",", '#'};
        detail::Scanner in(text, name, syntax, {}, line);
        std::vector<double> numbers;
        while (!in.at_end()) numbers.push_back(in.weight());
        return copy_to_array<double>(numbers);
    });
}

/// A model that is about to be written as a network.
struct NetworkText {
    explicit NetworkText(const FactorGraph& graph)
        : network(detail::network_to_write(graph.snapshot())), names(detail::spelt_names(network)) {}

    Model network;
    Names names;
};

void bind_network_text(py::module_& module) {
    py::class_<NetworkText>(module, "NetworkText")
        .def(py::init<const FactorGraph&>())
        .def_property_readonly("names", [](const NetworkText& text) { return text.names.variables; })
        .def_property_readonly("states", [](const NetworkText& text) { return text.names.states; })
        .def("parents", [](const NetworkText& text, Index i) { return text.network.parents(i).to_vector(); })
        .def("order", [](const NetworkText& text) { return topological_order(text.network); })
        .def("rows", [](const NetworkText& text, Index i, const std::string& indent) {
            return released(py::none(), [&](const Progress& progress) {
                detail::Writer write(progress);
                detail::write_rows(write, text.network, i, indent);
                return std::move(write).text();
            });
        });
    module.def("identifiers", [](const Words& names) { return detail::identifiers(names); });
    module.def("network_of",
               [](const FactorGraph& graph) { return FactorGraph(detail::network_to_write(graph.snapshot())); });
}

}  // namespace

void bind_io(py::module_& module) {
    bind_format(module, "fg", read_fg, write_fg);
    bind_format(module, "uai", read_uai, write_uai);
    bind_format(module, "bif", read_bif, write_bif);
    bind_format(module, "hugin", read_hugin, write_hugin);
    bind_evidence(module);
    bind_draft(module);
    bind_network_text(module);
    module.def("require_memory", [](double bytes, const std::string& what) { MemoryLimit{}.require(bytes, what); });
}

}  // namespace factorix::bindings
