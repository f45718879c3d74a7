// Hugin's NET language, for networks of discrete chance nodes.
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

namespace factorix {
namespace detail {

inline constexpr Syntax hugin_syntax{"{}();|=\"", ",", '%'};

class HuginReader {
public:
    explicit HuginReader(Scanner& in)
        : in_(in), draft_([&in](std::size_t place) { return in.where(place); }, Rows::weights) {}

    Model read() {
        if (in_.at_end()) in_.expected("'net'");
        while (!in_.at_end()) {
            const std::size_t place = in_.last();
            if (in_.accept("potential")) {
                read_potential(place);
            } else if (in_.accept("net")) {
                if (!in_.sees('{')) in_.skip_token();
                read_attributes([&](std::string_view /*key*/) { skip_value(); });
            } else {
                read_node(place);
            }
        }
        return std::move(draft_).build();
    }

private:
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

    /// Returns whether the value holds anything but brackets.
    bool skip_value() {
        bool has_content = false;
        while (!in_.sees(';')) {
            if (in_.at_end() || in_.sees('}') || in_.sees('{')) in_.expected("';'");
            has_content = has_content || !(in_.sees('(') || in_.sees(')'));
            in_.skip_token();
        }
        return has_content;
    }

    std::string read_name(std::string_view what) { return std::string(in_.text_token(what, spare_)); }

    /// pyAgrum leaves states unquoted, even such as >=7.5.
    std::string read_state() {
        const std::size_t start = in_.next();
        if (in_.sees('"')) return read_name("a state");
        const std::size_t end = std::min(in_.text().find_first_of(" \t\r\n,();{}\"", start), in_.text().size());
        if (end == start) in_.expected("a state or ')'");
        in_.seek(end);
        return std::string(in_.text().substr(start, end - start));
    }

    void refuse_other_kinds(std::size_t place) {
        for (const char* kind : {"continuous", "decision", "utility", "function", "temporal", "class", "instance"}) {
            if (!in_.accept(kind)) continue;
            in_.accept("node");
            in_.fail(place, excerpt(in_.word()), " is declared as '", kind,
                     "'; only networks of discrete chance nodes are supported");
        }
    }

    void read_node(std::size_t place) {
        in_.accept("discrete");
        refuse_other_kinds(place);
        if (!in_.accept("node")) in_.expected("'net', 'node' or 'potential'");
        const std::string id = read_name("the node's name");
        std::string name = id;
        std::vector<std::string> states;
        read_attributes([&](std::string_view key) {
            if (key == "states") {
                in_.expect('(');
                for (states.clear(); !in_.accept(')');) states.push_back(read_state());
            } else if (key == "factorix_name") {
                name = read_name("a name");
            } else {
                skip_value();
            }
        });
        // Hugin tells states apart by position, so that their labels may be empty or repeated.
        std::vector<std::string> sorted = states;
        std::sort(sorted.begin(), sorted.end());
        if (std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end()) {
            for (std::size_t s = 0; s < states.size(); ++s) states[s] = concat(s);
        }
        draft_.add_variable(id, name, std::move(states), place);
    }

    void read_potential(std::size_t place) {
        in_.expect('(');
        std::vector<std::string> family{read_name("a node's name")};
        if (!in_.accept('|') && !in_.sees(')')) in_.expected("'|' or ')'");
        while (!in_.accept(')')) family.push_back(read_name("a parent or ')'"));
        draft_.begin_table(family, place);
        bool has_data = false, has_expression = false;
        read_attributes([&](std::string_view key) {
            if (key == "data") {
                const std::size_t start = in_.next();
                draft_.set_all(read_data(), NetworkDraft::Order::rows, start);
                has_data = true;
            } else if (skip_value() && key == "model_data") {
                has_expression = true;
            } else if (lower_case(key) == "data") {
                in_.fail(place, "the attribute 'data' must be in lower case");
            }
        });
        if (!has_data && has_expression) {
            in_.fail(place, "the table of ", excerpt(family[0]), " is an expression (model_data), which is not ",
                     "supported; have Hugin generate the table and save again");
        }
        if (!has_data) draft_.set_default(std::vector<double>(draft_.width(), 1.0), place);
        draft_.end_table();
    }

    /// The brackets are only a visual aid.
    Span<const double> read_data() {
        numbers_.clear();
        while (!in_.sees(';')) {
            if (!in_.accept('(') && !in_.accept(')')) numbers_.push_back(in_.weight());
        }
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
    for (std::size_t at = 0; at < entries.size(); at += width) {
        write(at == 0 ? "  data = " : "\n    ", std::string(brackets(at), '('));
        write.join(Span<const double>(&entries[at], width), " ");
        write(std::string(brackets(at + width), ')'));
    }
    write(";\n");
}

}  // namespace detail

/// Reads the text of a Hugin .net file as a Bayesian network.
inline Model read_hugin(std::string_view text, std::string_view name = "<text>", const Progress& progress = {}) {
    detail::Scanner in(text, name, detail::hugin_syntax, progress);
    return detail::HuginReader(in).read();
}

/// The text of a Hugin .net file. Throws `InvalidInput` unless the model is a Bayesian network.
inline std::string write_hugin(const Model& model, const Progress& progress = {}) {
    const Model network = detail::network_to_write(model);
    Names names = detail::spelt_names(network);
    const std::vector<std::string> ids =
        detail::identifiers(names.variables, {"net", "node", "potential", "discrete", "continuous", "decision",
                                              "utility", "function", "temporal", "class", "instance", "data"});
    detail::Writer write(progress);
    write("net\n{\n  node_size = (80 40);\n}\n");
    for (Index i = 0; i < network.num_vars(); ++i) {
        const std::string name = detail::in_quotes(names.variables[i]);
        for (std::string& state : names.states[i]) state = detail::in_quotes(state);
        write("\nnode ", ids[i], "\n{\n  states = (");
        write.join(names.states[i], " ");
        write(");\n  label = ", name, ";\n");
        if (ids[i] != names.variables[i]) write("  factorix_name = ", name, ";\n");
        write("}\n");
    }
    for (Index i = 0; i < network.num_vars(); ++i) {
        write("\npotential (", ids[i], network.parents(i).empty() ? "" : " |");
        for (const Index parent : network.parents(i)) write(' ', ids[parent]);
        write(")\n{\n");
        detail::write_hugin_data(write, network, i);
        write("}\n");
    }
    return std::move(write).text();
}

}  // namespace factorix
