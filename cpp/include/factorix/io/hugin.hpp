// Hugin's NET language, for a network of discrete nodes or for one class that has no instances of others.
//
//     node C { states = ("c0" "c1"); }
//     potential (C | A B) { data = (((0.1 0.9) (0.2 0.8) (0.3 0.7)) ((0.4 0.6) (0.5 0.5) (0.6 0.4))); }
//
// The child is fastest and the first parent slowest. Rows are weights, which are rescaled to sum to 1.
// A node is known by an identifier, so any other name travels in an attribute of our own, `factorix_name`.
#pragma once
#include <string>
#include <vector>

#include <factorix/io/network_draft.hpp>
#include <factorix/io/writing.hpp>

namespace factorix::detail {

inline constexpr Syntax hugin_syntax{"{}();|=\"", ",", '%'};

class HuginReader {
public:
    explicit HuginReader(Scanner& in) : in_(in), draft_(in, Rows::weights) {}

    NetworkDraft read() && {
        if (in_.at_end()) in_.expected("'net'");
        while (!in_.at_end()) {
            if (in_.accept("class")) {
                read_class(in_.last());
            } else if (in_.accept("net")) {
                if (!in_.sees('{')) in_.skip_token();
                read_attributes(
                    [&](std::string_view key) { draft_.properties.emplace_back(key, in_.raw_value("{}")); });
            } else {
                read_node_or_potential();
            }
        }
        return std::move(draft_);
    }

private:
    void read_class(std::size_t place) {
        const std::string name = read_name("the class's name");
        if (!draft_.empty()) in_.fail(place, excerpt(name), " is a second class; only one flat class is supported");
        draft_.properties.emplace_back("class", name);
        in_.expect('{');
        while (!in_.accept('}')) {
            const std::size_t start = in_.last();
            const std::string_view key = in_.word();
            if (!key.empty() && in_.accept('=')) {
                draft_.properties.emplace_back(key, in_.raw_value("{}"));
                in_.expect(';');
            } else {
                in_.seek(start);
                read_node_or_potential();
            }
        }
    }

    /// Calls `read_value(key)` for each `key = value;` of a block.
    template <class ReadValue>
    void read_attributes(const ReadValue& read_value) {
        in_.expect('{');
        while (!in_.accept('}')) {
            const std::string_view key = in_.word();
            if (key.empty()) in_.expected("an attribute or '}'");
            in_.expect('=');
            read_value(key);
            in_.expect(';');
        }
    }

    std::string read_name(std::string_view what) { return std::string(in_.text_token(what, spare_)); }

    /// pyAgrum leaves states unquoted, even such as >=7.5 and [0;10[.
    std::string read_state() {
        const std::size_t start = in_.next();
        if (in_.sees('"')) return read_name("a state");
        const std::string_view rest = in_.text().substr(start);
        constexpr std::size_t longest_interval = 64;  // two numbers of 24 characters, and their marks
        std::string_view state = rest.substr(0, rest.substr(0, longest_interval).find_first_of(" \t\r\n"));
        if (state.size() > longest_interval || !agrum_interval(state)) {
            state = rest.substr(0, rest.find_first_of(" \t\r\n,();{}\""));
        }
        if (state.empty()) in_.expected("a state or ')'");
        in_.seek(start + state.size());
        return std::string(state);
    }

    NodeKind read_kind(std::size_t place) {
        in_.accept("discrete");
        for (const char* kind : {"continuous", "function", "temporal", "instance"}) {
            if (!in_.accept(kind)) continue;
            in_.accept("node");
            in_.fail(place, excerpt(in_.word()), " is declared as '", kind, "'; ", only_discrete_tables);
        }
        if (in_.accept("decision")) return NodeKind::decision;
        if (in_.accept("utility")) return NodeKind::utility;
        if (!in_.accept("node")) in_.expected("'net', 'node' or 'potential'");
        return NodeKind::chance;
    }

    void read_node_or_potential() {
        const std::size_t place = in_.next();
        if (in_.accept("potential")) return read_potential(place);
        const NodeKind kind = read_kind(place);
        DraftNode node(read_name("the node's name"), place, kind);
        std::string_view labels, subtype;
        read_attributes([&](std::string_view key) {
            const std::size_t start = in_.next();
            if (key == "states") {
                in_.expect('(');
                for (node.states.clear(); !in_.accept(')');) node.states.push_back(read_state());
                labels = in_.text().substr(start, in_.place() - start);
            } else if (key == "state_values") {
                node.values = read_numbers(Number::bound);
            } else if (key == "subtype") {
                subtype = in_.raw_value("{}");
            } else if (key == "factorix_name") {
                node.name = read_name("a name");
            } else {
                node.properties.emplace_back(key, in_.raw_value("{}"));
            }
        });
        const bool intervals = is_spelt(subtype, "interval");
        if (is_spelt(subtype, "boolean")) node.properties.emplace_back("subtype", subtype);
        if (!intervals && !is_spelt(subtype, "number")) node.values.clear();
        if (!node.values.empty()) draft_.require_values(node, intervals);
        // Hugin tells states apart by position, so that their labels may be empty or repeated.
        if (first_repeat(node.states) != nullptr || (!node.values.empty() && has_blank(node.states))) {
            node.properties.emplace_back("states", labels);
            name_states_by_value(node);
        }
        draft_.add(std::move(node));
    }

    void read_potential(std::size_t place) {
        in_.expect('(');
        std::vector<std::string> family{read_name("a node's name")};
        if (!in_.accept('|') && !in_.sees(')')) in_.expected("'|' or ')'");
        while (!in_.accept(')')) family.push_back(read_name("a parent or ')'"));
        draft_.begin_table(family, place);
        DraftNode& node = draft_.open();
        bool has_data = false, has_expression = false;
        read_attributes([&](std::string_view key) {
            if (key == "data" && node.kind != NodeKind::decision) {
                const std::size_t start = in_.next();
                draft_.set_all(read_numbers(node.entry()), NetworkDraft::Order::rows, start);
                has_data = true;
                return;
            }
            if (key != "data" && is_spelt(key, "data")) in_.fail(place, "the attribute 'data' must be in lower case");
            const std::string_view value = node.table_properties.emplace_back(key, in_.raw_value("{}")).second;
            if (key == "model_data" && value.find_first_not_of("(), \t\r\n") != value.npos) has_expression = true;
        });
        if (!has_data && has_expression) {
            in_.fail(place, "the table of ", excerpt(family[0]), " is an expression (model_data), which is not ",
                     "supported; have Hugin generate the table and save again");
        }
        // Hugin takes a potential without data to be uniform, or a utility of 0.
        if (!has_data) draft_.set_default(std::vector<double>(draft_.width(), node.has_states() ? 1 : 0), place);
        draft_.end_table();
    }

    const std::vector<double>& read_numbers(Number kind) {
        numbers_.clear();
        in_.read_list([&] { numbers_.push_back(in_.number(kind)); });
        return numbers_;
    }

    Scanner& in_;
    NetworkDraft draft_;
    std::vector<double> numbers_;
    std::string spare_;
};

inline void write_hugin_data(Writer& write, const Model& network, Index i) {
    const Buffer<double> entries = entries_of(network, i, ModelBuilder::Fastest::last);
    const Span<const Index> family = network.given_scope(i);
    const std::size_t width = network.states(i);
    // The brackets that close before a row, and open again with it: one for each axis that starts over there.
    const auto brackets = [&](std::size_t at) {
        std::size_t count = 0;
        for (; count < family.size(); ++count) {
            const State states = network.states(family[family.size() - 1 - count]);
            if (at % states != 0) break;
            at /= states;
        }
        return count;
    };
    for (std::size_t at = 0, depth = family.size(); at < entries.size(); at += width) {
        write(at == 0 ? "  data = " : "\n    ");
        write.repeat('(', depth);
        write.join(Span<const double>(&entries[at], width), " ");
        depth = brackets(at + width);
        write.repeat(')', depth);
    }
    write(";\n");
}

inline void write_hugin_attributes(Writer& write, const Properties& properties) {
    for (const auto& [key, value] : properties) {
        if (key != "class") write("  ", key, " = ", value, ";\n");
    }
}

inline void write_hugin_file(Writer& write, const Model& network, const FileProperties& properties) {
    Names names = spelt_names(network);
    const std::vector<std::string> ids =
        identifiers(names.variables, {"net", "node", "potential", "discrete", "continuous", "decision", "utility",
                                      "function", "temporal", "class", "instance", "data"});
    const std::string* class_name = find_property(properties.network, "class");
    write(class_name != nullptr ? "class " + *class_name : "net", "\n{\n");
    if (find_property(properties.network, "node_size") == nullptr) write("  node_size = (80 40);\n");
    write_hugin_attributes(write, properties.network);
    if (class_name == nullptr) write("}\n");
    for (Index i = 0; i < network.num_vars(); ++i) {
        const Properties& own = FileProperties::of(properties.nodes, i);
        const std::string_view kind = properties.kind(i, "node");
        write('\n', kind, ' ', ids[i], "\n{\n");
        if (kind != "utility" && find_property(own, "states") == nullptr) {
            for (std::string& state : names.states[i]) state = in_quotes(state);
            write("  states = (");
            write.join(names.states[i], " ");
            write(");\n");
        }
        if (find_property(own, "label") == nullptr) write("  label = ", in_quotes(names.variables[i]), ";\n");
        if (ids[i] != names.variables[i]) write("  factorix_name = ", in_quotes(names.variables[i]), ";\n");
        write_hugin_attributes(write, own);
        write("}\n");
    }
    for (Index i = 0; i < network.num_vars(); ++i) {
        const Span<const Index> parents = properties.parents(network, i);
        write("\npotential (", ids[i], parents.empty() ? "" : " |");
        for (const Index parent : parents) write(' ', ids[parent]);
        write(")\n{\n");
        write_hugin_attributes(write, FileProperties::of(properties.tables, i));
        if (properties.diagram_nodes.count(i) == 0) write_hugin_data(write, network, i);
        write("}\n");
    }
    if (class_name != nullptr) write("}\n");
}

}  // namespace factorix::detail
