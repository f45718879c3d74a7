// The Bayesian Interchange Format, in its bare (0.1) and quoted (0.15) versions and as real files bend them.
//
//     variable C { type discrete [ 2 ] { c0, c1 }; }
//     probability ( C | A, B ) { default 0.5, 0.5;  (a0, b1) 0.2, 0.8; }
//
// Rows are matched by the names of the parents' states. A `table` statement has the child slowest.
#pragma once
#include <deque>
#include <string>
#include <vector>

#include <factorix/io/network_draft.hpp>
#include <factorix/io/writing.hpp>

namespace factorix::detail {

inline constexpr Syntax bif_syntax{"{}()[];|\"", ",", '/'};
/// Names may have square brackets, as the levels of R's cut() do.
inline constexpr Syntax bif_name_syntax{"{}();|\"", ",", '/'};

class BifReader {
public:
    explicit BifReader(Scanner& in) : in_(in), draft_(in) {}

    NetworkDraft read() && {
        bool has_header = false;
        while (!in_.at_end()) {
            const std::size_t place = in_.last();
            if (starts_block("variable")) {
                read_variable(place);
            } else if (starts_block("probability")) {
                read_table_or_defer();
            } else if (starts_block("network")) {
                has_header = true;
                read_names('{');
                if (names_.size() == 1) draft_.properties.emplace_back("name", names_[0]);
                while (!in_.accept('}')) read_property("'property' or '}'", draft_.properties);
            } else {
                skip_free_text();
            }
        }
        if (!has_header && draft_.empty()) in_.fail(0, "this is not a BIF file: it has no network and no variable");
        for (const std::size_t place : deferred_) {
            in_.seek(place);
            read_table(read_family(), place);
        }
        return std::move(draft_);
    }

private:
    /// Reads `keyword` unless it is only a word of the free text that may stand between blocks: a real block goes on
    /// to its opening bracket on the same line, or after at most a name.
    bool starts_block(std::string_view keyword) {
        if (!in_.accept(keyword)) return false;
        const std::size_t start = in_.last(), after = start + keyword.size();
        const char opener = keyword == "probability" ? '(' : '{';
        if (opener == '{' && !in_.sees(opener)) in_.skip_token();
        bool found = in_.sees(opener) || in_.at_end();
        if (!found && opener == '{') {
            const std::string_view line = in_.text().substr(after, 256);
            found = line.find('{') < line.find_first_of("\r\n");
        }
        in_.seek(found ? after : start);
        return found;
    }

    void skip_free_text() {
        const std::size_t place = in_.next();
        if (in_.sees('{') || in_.sees('}')) {
            const std::size_t line = in_.text().find_last_of("\r\n", place) + 1;
            in_.fail(place, "expected a network, variable or probability block, but found ",
                     excerpt(trimmed(in_.text().substr(line, place + 1 - line))));
        }
        if (in_.word().empty()) in_.seek(place + 1);
    }

    /// A property is any text up to a semicolon that is not in quotes. Some files lack the last one of a block.
    void read_property(std::string_view wanted, Properties& properties) {
        if (in_.accept(';')) return;
        if (!in_.accept("property")) in_.expected(wanted);
        const std::size_t start = in_.last(), first = in_.next();
        const std::string_view text = in_.text();
        if (in_.sees('"')) in_.skip_token();
        for (std::size_t at = in_.next(); at < text.size(); ++at) {
            if (text[at] == ';' || (text[at] == '}' && (text[at - 1] == '\n' || text[at - 1] == '\r'))) {
                add_free_property(properties, text.substr(first, at - first));
                return in_.seek(at);
            }
            if (text[at] != '"') continue;
            const std::size_t close = text.find_first_of("\"\r\n", at + 1);
            if (close != std::string_view::npos && text[close] == '"') at = close;
        }
        in_.fail(start, "this property has no ';' to end it");
    }

    /// Fills `names_` with the words and strings up to `closer`.
    void read_names(char closer) {
        names_.clear();
        spans_.clear();
        unescaped_.clear();
        in_.use(bif_name_syntax);
        while (!in_.accept(closer)) {
            if (closer == ')' && in_.accept('|')) continue;
            const std::size_t start = in_.last();
            const bool is_bare = !in_.sees('"');
            const std::string_view name = in_.text_token(closer == '{' ? "a name or '{'" : "a name", spare_);
            names_.push_back(name.data() == spare_.data() ? unescaped_.emplace_back(name) : name);
            spans_.push_back(is_bare ? start : std::string_view::npos);
        }
        in_.use(bif_syntax);
    }

    /// Some writers leave names with spaces unquoted. Joins the bare words that only spaces keep apart.
    void join_spaced_names() {
        std::size_t kept = 0, start = std::string_view::npos;
        for (std::size_t k = 0; k < names_.size(); ++k) {
            if (start != std::string_view::npos && spans_[k] != std::string_view::npos &&
                in_.text().find_first_not_of(' ', start + names_[kept - 1].size()) == spans_[k]) {
                names_[kept - 1] = in_.text().substr(start, spans_[k] + names_[k].size() - start);
            } else {
                start = spans_[k];
                names_[kept++] = names_[k];
            }
        }
        names_.resize(kept);
    }

    /// Reads a list that should have `count` names, and returns how many it has.
    std::size_t read_counted_names(char closer, std::uint64_t count) {
        read_names(closer);
        const std::size_t words = names_.size();
        if (words <= count) return words;
        const std::vector<std::string_view> unjoined = names_;
        // Without commas, spaces are all that separates the names.
        const bool has_commas =
            count == 1 || (spans_[0] != std::string_view::npos && in_.text().find(',', spans_[0]) < in_.last());
        if (has_commas) join_spaced_names();
        if (names_.size() != count) names_ = unjoined;
        return names_.size();
    }

    void read_variable(std::size_t place) {
        if (read_counted_names('{', 1) != 1) in_.fail(place, "a variable needs one name");
        DraftNode node(names_[0], place);
        const std::string& name = node.name;
        std::vector<std::string>& states = node.states;
        while (!in_.accept('}')) {
            if (!states.empty() || !in_.accept("type")) {
                read_property(states.empty() ? "'type', 'property' or '}'" : "'property' or '}'", node.properties);
                continue;
            }
            if (!in_.accept("discrete")) in_.expected("'discrete', the only type supported, for " + excerpt(name));
            in_.expect('[');
            const std::uint64_t count = in_.state_count();
            in_.expect(']');
            in_.expect('{');
            if (const std::size_t listed = read_counted_names('}', count); listed != count) {
                in_.fail(in_.last(), "variable ", excerpt(name), " declares ", count, " states, but lists ", listed);
            }
            states.assign(names_.begin(), names_.end());
        }
        draft_.add(std::move(node));
    }

    bool all_declared() const {
        return std::all_of(names_.begin(), names_.end(), [&](auto name) { return draft_.knows(std::string(name)); });
    }

    std::vector<std::string> read_family() {
        in_.expect('(');
        read_names(')');
        const std::vector<std::string_view> words = names_;
        join_spaced_names();
        if (!all_declared()) names_ = words;
        return {names_.begin(), names_.end()};
    }

    /// A table may stand before its variables.
    void read_table_or_defer() {
        const std::size_t place = in_.next();
        const std::vector<std::string> family = read_family();
        if (all_declared()) return read_table(family, place);
        deferred_.push_back(place);
        while (!in_.at_end() && !in_.accept('}')) {
            if (in_.accept("property")) {
                in_.seek(in_.last());
                Properties read_later;
                read_property("", read_later);
            } else {
                in_.skip_token();
            }
        }
    }

    void read_table(const std::vector<std::string>& family, std::size_t place) {
        draft_.begin_table(family, place);
        in_.expect('{');
        while (!in_.accept('}')) {
            const std::size_t start = in_.last();
            if (in_.accept('(')) {
                read_counted_names(')', draft_.num_parents());
                draft_.set_row(names_, read_numbers(), start);
            } else if (in_.accept("table")) {
                draft_.set_all(read_numbers(), NetworkDraft::Order::planes, start);
            } else if (in_.accept("default")) {
                draft_.set_default(read_numbers(), start);
            } else {
                read_property("a row, 'table', 'default' or '}'", draft_.open().table_properties);
            }
        }
        draft_.end_table();
    }

    Span<const double> read_numbers() {
        numbers_.clear();
        for (char first = in_.peek(); first != ';' && first != '}'; first = in_.peek()) {
            numbers_.push_back(in_.number(Number::probability));
        }
        in_.accept(';');
        return numbers_;
    }

    Scanner& in_;
    NetworkDraft draft_;
    std::vector<std::size_t> deferred_;
    std::vector<double> numbers_;
    // The last list of names, and where each bare one starts.
    std::vector<std::string_view> names_;
    std::vector<std::size_t> spans_;
    std::deque<std::string> unescaped_;
    std::string spare_;
};

/// The name bare, as most readers prefer, unless it would not read back as one word.
inline std::string bif_token(const std::string& name) {
    const auto is_plain = [](char c) {
        return bif_syntax.roles[static_cast<unsigned char>(c)] <= Syntax::slash && static_cast<unsigned char>(c) > ' ';
    };
    const bool is_word = !name.empty() && std::all_of(name.begin(), name.end(), is_plain) &&
                         name.find("//") == std::string::npos && name.find("/*") == std::string::npos;
    return is_word ? name : in_quotes(name);
}

inline void write_bif_properties(Writer& write, const Properties& properties) {
    for (const auto& [key, text] : properties) {
        if (key == "property") write("  property ", text, ";\n");
    }
}

inline void write_bif_table(Writer& write, const Model& network, const Names& tokens, Index i) {
    const Span<const Index> parents = network.parents(i);
    write("probability ( ", tokens.variables[i]);
    for (std::size_t a = 0; a < parents.size(); ++a) write(a == 0 ? " | " : ", ", tokens.variables[parents[a]]);
    write(" ) {\n");
    const Buffer<double> entries = entries_of(network, i, ModelBuilder::Fastest::last);
    std::vector<Var> fastest_first = network.vars_at(parents);
    std::reverse(fastest_first.begin(), fastest_first.end());
    Assignment x(parents.size());
    for (std::size_t at = 0; at < entries.size(); at += network.states(i), next_state(fastest_first, x.data())) {
        for (std::size_t a = 0; a < parents.size(); ++a) {
            write(a == 0 ? "  (" : ", ", tokens.states[parents[a]][x[parents.size() - 1 - a]]);
        }
        write(parents.empty() ? "  table " : ") ");
        write.join(Span<const double>(&entries[at], network.states(i)), ", ");
        write(";\n");
    }
}

inline void write_bif_file(Writer& write, const Model& network, const FileProperties& properties) {
    Names tokens = spelt_names(network);
    const std::string* name = find_property(properties.network, "name");
    write("network ", name != nullptr ? bif_token(*name) : "unknown", " {\n");
    write_bif_properties(write, properties.network);
    write("}\n");
    for (Index i = 0; i < network.num_vars(); ++i) {
        tokens.variables[i] = bif_token(tokens.variables[i]);
        for (std::string& state : tokens.states[i]) state = bif_token(state);
        write("variable ", tokens.variables[i], " {\n  type discrete [ ", network.states(i), " ] { ");
        write.join(tokens.states[i], ", ");
        write(" };\n");
        write_bif_properties(write, FileProperties::of(properties.nodes, i));
        write("}\n");
    }
    for (Index i = 0; i < network.num_vars(); ++i) {
        write_bif_table(write, network, tokens, i);
        write_bif_properties(write, FileProperties::of(properties.tables, i));
        write("}\n");
    }
}

}  // namespace factorix::detail
