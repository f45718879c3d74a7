// Readers and writers over bytes, the draft of a network file, and the pieces of the writers that are in Python.
#include <factorix/io/drafts.hpp>
#include <factorix/io/files.hpp>
#include <factorix/io/mirroring.hpp>
#include <factorix/io/writing.hpp>
#include <factorix/io/xml.hpp>

#include "common.hpp"

namespace factorix::bindings {
namespace {

using detail::DraftNode;
using detail::NetworkDraft;
using detail::Properties;
using detail::XmlFile;
using Words = std::vector<std::string>;

/// Annotations need not be UTF-8. Other bytes become lone surrogates, which turn back into them on saving.
py::str text_of(std::string_view bytes) {
    PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), static_cast<py::ssize_t>(bytes.size()), "surrogateescape");
    if (text == nullptr) throw py::error_already_set();
    return py::reinterpret_steal<py::str>(text);
}

using Pairs = std::vector<std::pair<py::str, py::str>>;

Pairs pairs_of(const Properties& properties) {
    Pairs pairs;
    for (const auto& [key, value] : properties) pairs.emplace_back(text_of(key), text_of(value));
    return pairs;
}

/// A draft points into the text, which it therefore keeps alive.
template <class Result, class Read, class... Lifetime>
void bind_reader(py::module_& module, const char* function, Read* read, Lifetime... lifetime) {
    module.def(
        function,
        [read](const py::bytes& data, const std::string& name) {
            const std::string_view text = data;
            return Result(released(py::none(), [&](const Progress& p) { return read(text, name, p); }));
        },
        "data"_a, "name"_a, lifetime...);
}

template <class Write>
void bind_writer(py::module_& module, const char* function, Write* write) {
    module.def(
        function,
        [write](const FactorGraph& graph) {
            const Model model = graph.snapshot();
            return py::bytes(released(py::none(), [&](const Progress& p) { return write(model, p); }));
        },
        "graph"_a);
}

template <class Write>
void bind_network_writer(py::module_& module, const char* function, Write* write) {
    module.def(
        function,
        [write](const FactorGraph& graph, Properties network, std::vector<Properties> nodes,
                std::vector<Properties> tables, decltype(detail::FileProperties::diagram_nodes) diagram_nodes) {
            const Model model = graph.snapshot();
            const detail::FileProperties properties{std::move(network), std::move(nodes), std::move(tables),
                                                    std::move(diagram_nodes)};
            return py::bytes(released(py::none(), [&](const Progress& p) { return write(model, properties, p); }));
        },
        "graph"_a, "network"_a, "nodes"_a, "tables"_a, "diagram_nodes"_a = py::dict());
}

void bind_evidence(py::module_& module) {
    module.def(
        "read_uai_evidence",
        [](const py::bytes& data, const FactorGraph& graph, const std::string& name) {
            std::vector<Observed> cases;
            for (const Evidence& each : read_uai_evidence(data, graph, name)) {
                cases.push_back(detail::resolve(each, graph).observed);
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

void bind_node(py::module_& module) {
    using N = const DraftNode&;
    static constexpr const char* kinds[] = {"chance", "decision", "utility", "combined_utility"};
    py::class_<DraftNode>(module, "DraftNode")
        .def_property_readonly("id", [](N node) { return text_of(node.id); })
        .def_property_readonly("kind", [](N node) { return kinds[static_cast<std::size_t>(node.kind)]; })
        .def_property_readonly("table", [](N node) { return copy_to_array<double>(node.table); })
        .def_property_readonly("properties", [](N node) { return pairs_of(node.properties); })
        .def_property_readonly("table_properties", [](N node) { return pairs_of(node.table_properties); })
        .def_readonly("name", &DraftNode::name)
        .def_readonly("declared", &DraftNode::declared)
        .def_readonly("states", &DraftNode::states)
        .def_readonly("values", &DraftNode::values)
        .def_readonly("named_by_value", &DraftNode::named_by_value)
        .def_readonly("mirrored", &DraftNode::mirrored)
        .def_readonly("deterministic", &DraftNode::deterministic)
        .def_readonly("parents", &DraftNode::parents)
        .def_readonly("zero_rows", &DraftNode::zero_rows)
        .def_readonly("impossible_rows", &DraftNode::impossible_rows)
        .def_readonly("slice", &DraftNode::slice)
        .def_readonly("first_copy", &DraftNode::first_copy)
        .def_readonly("repeats_definition", &DraftNode::repeats_definition);
}

void bind_draft(py::module_& module) {
    using D = const NetworkDraft&;
    py::class_<NetworkDraft>(module, "NetworkDraft")
        .def("__len__", [](D draft) { return draft.nodes.size(); })
        .def(
            "node", [](D draft, std::size_t i) -> const DraftNode& { return draft.nodes.at(i); },
            py::return_value_policy::reference_internal)
        .def_property_readonly("properties", [](D draft) { return pairs_of(draft.properties); })
        .def_readonly("first_doubt", &NetworkDraft::first_doubt)
        .def_readonly("doubtful_rows", &NetworkDraft::doubtful_rows)
        .def("where", &NetworkDraft::where)
        .def("unusual_nodes", detail::unusual_nodes)
        .def("annotated_nodes", detail::annotated_nodes)
        .def("zero_row_complaint", detail::zero_row_complaint)
        .def("build", [](NetworkDraft& draft, bool allow_incomplete) {
            const py::gil_scoped_release unlocked;
            return FactorGraph(detail::build_network(draft, allow_incomplete));
        });
}

/// An element as (tag, attributes, text, children, source).
py::tuple tree_of(const XmlFile& file, const XmlFile::Element& element) {
    py::dict attributes;
    for (const auto& [key, value] : file.attributes(element)) attributes[text_of(key)] = text_of(file.decoded(value));
    py::list children;
    for (const XmlFile::Element& child : element.children()) children.append(tree_of(file, child));
    return py::make_tuple(text_of(detail::lower_case(element.tag)), attributes,
                          text_of(element.descendants == 0 ? file.text(element) : ""), children,
                          text_of(file.source(element)));
}

/// A model that is about to be written as a network.
struct NetworkText {
    NetworkText(const FactorGraph& graph, const std::vector<bool>& mirrored)
        : network(detail::network_to_write(graph.snapshot())), names(detail::spelt_names(network)) {
        if (mirrored.size() == network.num_vars()) network = detail::with_states_mirrored(network, mirrored);
    }

    Model network;
    Names names;  // in the model's own order
};

void bind_network_text(py::module_& module) {
    using T = const NetworkText&;
    py::class_<NetworkText>(module, "NetworkText")
        .def(py::init<const FactorGraph&, const std::vector<bool>&>(), "graph"_a, "mirrored"_a = py::list())
        .def_property_readonly("graph", [](T text) { return FactorGraph(text.network); })
        .def_property_readonly("names", [](T text) { return text.names.variables; })
        .def_property_readonly("states", [](T text) { return text.names.states; })
        .def("parents", [](T text, Index i) { return text.network.parents(i).to_vector(); })
        .def("order", [](T text) { return detail::topological_order(text.network); })
        .def("entries",
             [](T text, Index i) { return to_array(detail::entries_of(text.network, i, ModelBuilder::Fastest::last)); })
        .def("rows", [](T text, Index i) {
            return released(py::none(), [&](const Progress& progress) {
                detail::Writer write(progress);
                detail::write_rows(write, text.network, i, "");
                return std::move(write).text();
            });
        });
    module.def(
        "identifiers", [](const Words& names, std::size_t longest) { return detail::identifiers(names, {}, longest); },
        "names"_a, "longest"_a = std::numeric_limits<std::uint32_t>::max());
    module.def("structured_factors", [](const FactorGraph& graph) {
        std::vector<std::pair<Index, std::string_view>> found;
        for (Index f = 0; f < graph.num_factors(); ++f) {
            if (graph.kind(f) != TableKind::dense) found.emplace_back(f, detail::kind_name(graph.kind(f)));
        }
        return found;
    });
    module.def("shares_tables", [](const FactorGraph& graph) { return graph.num_tables() < graph.num_factors(); });
    module.def("has_names", [](const FactorGraph& graph) { return !graph.names().variables.empty(); });
    module.def("network_of",
               [](const FactorGraph& graph) { return FactorGraph(detail::network_to_write(graph.snapshot())); });
}

}  // namespace

void bind_io(py::module_& module) {
    bind_reader<FactorGraph>(module, "read_fg", read_fg);
    bind_reader<FactorGraph>(module, "read_uai", read_uai);
    bind_reader<FactorGraph>(module, "read_cnf", read_cnf);
    bind_writer(module, "write_fg", write_fg);
    bind_writer(module, "write_uai", write_uai);
    bind_evidence(module);
    bind_node(module);
    bind_draft(module);
    bind_reader<NetworkDraft>(module, "bif_draft", detail::bif_draft, py::keep_alive<0, 1>());
    bind_reader<NetworkDraft>(module, "hugin_draft", detail::hugin_draft, py::keep_alive<0, 1>());
    bind_reader<NetworkDraft>(module, "netica_draft", detail::netica_draft, py::keep_alive<0, 1>());
    bind_reader<NetworkDraft>(module, "xdsl_draft", detail::xdsl_draft, py::keep_alive<0, 1>());
    bind_reader<NetworkDraft>(module, "xmlbif_draft", detail::xmlbif_draft, py::keep_alive<0, 1>());
    bind_network_writer(module, "bif_text", detail::bif_text);
    bind_network_writer(module, "hugin_text", detail::hugin_text);
    bind_network_writer(module, "xmlbif_text", detail::xmlbif_text);
    bind_network_text(module);
    module.def("xml_tree", [](const py::bytes& data) {
        const XmlFile file(data, "<text>", {});
        return tree_of(file, file.root());
    });
    module.def("require_memory", [](double bytes, const std::string& what) { MemoryLimit{}.require(bytes, what); });
}

}  // namespace factorix::bindings
