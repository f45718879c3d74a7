// XMLBIF. In version 0.3 a table has the child fastest; in 0.2, JavaBayes's old dialect, it has the child slowest.
#pragma once
#include <string>
#include <vector>

#include <factorix/io/network_draft.hpp>
#include <factorix/io/writing.hpp>
#include <factorix/io/xml.hpp>

namespace factorix::detail {

class XmlbifReader {
public:
    explicit XmlbifReader(const XmlFile& file) : file_(file), draft_(file.scanner()) {}

    NetworkDraft read() && {
        std::vector<const Element*> tables;
        for (const Element& element : file_.one(file_.root(), "network").children()) {
            if (element.is("variable")) {
                read_variable(element);
            } else if (element.is("definition") || element.is("probability")) {
                tables.push_back(&element);
            } else if (element.is("name")) {
                draft_.properties.emplace_back("name", file_.text(element));
            } else if (element.is("property")) {
                read_property(element, draft_.properties);
            } else {
                file_.fail(element, XmlFile::shown(element), " is not a part of XMLBIF that is supported");
            }
        }
        const bool is_new = file_.attribute(file_.root(), "version") == "0.3";
        for (const Element* table : tables) {
            read_table(*table,
                       table->is("probability") && !is_new ? NetworkDraft::Order::planes : NetworkDraft::Order::rows);
        }
        return std::move(draft_);
    }

private:
    using Element = XmlFile::Element;

    void read_property(const Element& element, Properties& properties) const {
        if (element.descendants == 0) add_free_property(properties, file_.text(element));
    }

    void read_kind(const Element& element, const std::string& type, DraftNode& node) const {
        const std::string kind = lower_case(type);
        if (kind == "decision") {
            node.kind = NodeKind::decision;
        } else if (kind == "utility") {
            node.kind = NodeKind::utility;
        } else if (!kind.empty() && kind != "nature" && kind != "chance" && kind != "discrete") {
            file_.fail(element, excerpt(node.name), " is of the type ", excerpt(type), "; ", only_discrete_tables);
        }
    }

    void read_variable(const Element& element) {
        DraftNode node(file_.text(file_.one(element, "name")), element.place);
        read_kind(element, file_.attribute(element, "type"), node);
        for (const Element& part : element.children()) {
            if (part.is("outcome") || part.is("value")) node.states.push_back(file_.text(part));
            if (part.is("type")) read_kind(element, file_.text(part), node);
            if (part.is("property")) read_property(part, node.properties);
        }
        draft_.add(std::move(node));
    }

    void append_texts(const Element& parent, std::string_view tag, std::vector<std::string>& texts) const {
        for (const Element& part : parent.children()) {
            if (part.is(tag)) texts.push_back(file_.text(part));
        }
    }

    Span<const double> numbers(const Element& element) {
        file_.read_numbers(element, draft_.open().entry(), numbers_);
        return numbers_;
    }

    void read_table(const Element& element, NetworkDraft::Order order) {
        std::vector<std::string> family{file_.text(file_.one(element, "for"))};
        append_texts(element, "given", family);
        draft_.begin_table(family, element.place);
        if (draft_.open().kind == NodeKind::decision) return;
        for (const Element& part : element.children()) {
            if (part.is("table")) {
                if (!numbers(part).empty()) draft_.set_all(numbers_, order, part.place);
            } else if (part.is("default")) {
                draft_.set_default(numbers(part.descendants > 0 ? file_.one(part, "table") : part), part.place);
            } else if (part.is("entry")) {
                std::vector<std::string> states;
                append_texts(part, "value", states);
                draft_.set_row(states, numbers(file_.one(part, "table")), part.place);
            } else if (part.is("property")) {
                read_property(part, draft_.open().table_properties);
            } else if (!part.is("for") && !part.is("given")) {
                file_.fail(part, XmlFile::shown(part), " is not a part of an XMLBIF table");
            }
        }
        draft_.end_table();
    }

    const XmlFile& file_;
    NetworkDraft draft_;
    std::vector<double> numbers_;
};

/// A name as the text of an element, from which a reader strips the blanks at either end.
inline std::string xmlbif_name(std::string_view name) {
    const auto refuse = [&] {
        throw InvalidInput(concat("XMLBIF cannot hold the name ", excerpt(name),
                                  ": it has a control character, or a blank at one end; .factorix holds any"));
    };
    if (trimmed(name) != name) refuse();
    std::string text;
    for (std::size_t at = 0; at < name.size(); ++at) {
        const char c = name[at];
        if (c == '&' || c == '<' || c == '>' || c == '"') {
            text += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&quot;";
        } else if (c == '\r' || c == '\n') {
            text += concat("&#", int{c}, ';');
        } else {
            // XML has no other control character but the tab, nor U+FFFE and U+FFFF.
            if (static_cast<unsigned char>(c) < ' ' && c != '\t') refuse();
            if (c == '\xEF' && (name.substr(at + 1, 2) == "\xBF\xBE" || name.substr(at + 1, 2) == "\xBF\xBF")) refuse();
            text += c;
        }
    }
    return text;
}

inline void write_xmlbif_properties(Writer& write, const Properties& properties) {
    for (const auto& [key, text] : properties) {
        if (key == "table") write("  <TABLE>\n    ", text, "\n  </TABLE>\n");
        if (key == "property") write("  <PROPERTY>", text, "</PROPERTY>\n");
    }
}

inline void write_xmlbif_file(Writer& write, const Model& network, const FileProperties& properties) {
    Names names = spelt_names(network);
    const std::string* name = find_property(properties.network, "name");
    write("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<BIF VERSION=\"0.3\">\n<NETWORK>\n");
    write("<NAME>", name != nullptr ? *name : "unknown", "</NAME>\n");
    write_xmlbif_properties(write, properties.network);
    for (Index i = 0; i < network.num_vars(); ++i) {
        names.variables[i] = xmlbif_name(names.variables[i]);
        write("<VARIABLE TYPE=\"", properties.kind(i, "nature"), "\">\n  <NAME>", names.variables[i], "</NAME>\n");
        for (const std::string& state : names.states[i]) write("  <OUTCOME>", xmlbif_name(state), "</OUTCOME>\n");
        write_xmlbif_properties(write, FileProperties::of(properties.nodes, i));
        write("</VARIABLE>\n");
    }
    for (Index i = 0; i < network.num_vars(); ++i) {
        write("<DEFINITION>\n  <FOR>", names.variables[i], "</FOR>\n");
        for (const Index parent : properties.parents(network, i)) {
            write("  <GIVEN>", names.variables[parent], "</GIVEN>\n");
        }
        if (properties.diagram_nodes.count(i) == 0) {
            write("  <TABLE>\n");
            write_rows(write, network, i, "    ");
            write("  </TABLE>\n");
        }
        write_xmlbif_properties(write, FileProperties::of(properties.tables, i));
        write("</DEFINITION>\n");
    }
    write("</NETWORK>\n</BIF>\n");
}

}  // namespace factorix::detail
