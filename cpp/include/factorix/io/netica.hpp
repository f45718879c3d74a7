// Netica's DNET-1. A statement is `key = value;` or `type name { statements };`.
//
//     bnet demo { node C { states = (c0, c1); parents = (A, B); probs = (0.1, 0.9, 0.2, 0.8, ...); }; };
//
// The child is fastest and the first parent slowest. Findings and beliefs stored in the file are not applied.
#pragma once
#include <string>
#include <vector>

#include <factorix/io/network_draft.hpp>

namespace factorix::detail {

inline constexpr Syntax netica_syntax{"{}();=\"", ",", '/'};

class NeticaReader {
public:
    explicit NeticaReader(Scanner& in) : in_(in), draft_(in) {}

    NetworkDraft read() && {
        if (!in_.accept("bnet")) {
            in_.expected("'bnet', as Netica's .dne files start (it can save a .neta file as one)");
        }
        draft_.properties.emplace_back("bnet", read_word("the network's name"));
        read_block(
            draft_.properties, [](std::string_view /*key*/) { return false; },
            [&](std::string_view type, std::string_view name, std::size_t place) {
                if (type == "user") read_own_fields(draft_.properties);
                return (type == "node" || type == "param") && read_node(name, place);
            });
        in_.accept(';');
        if (!in_.at_end()) in_.expected("the end of the file after one network");
        for (Definition& definition : definitions_) define(definition);
        return std::move(draft_);
    }

private:
    /// A node's parents may be declared after it, so that tables wait for the end of the file.
    struct Definition {
        std::vector<std::string> family;
        std::size_t place = 0;
        std::vector<double> numbers;
        std::vector<std::string_view> results;
        bool has_table = false, is_disconnected = false;
    };

    std::string_view read_word(std::string_view what) {
        const std::string_view found = in_.word();
        if (found.empty()) in_.expected(what);
        return found;
    }

    /// Offers each statement to `read_value(key)` or `read_inner(type, name, place)`. What they decline is a property.
    template <class ReadValue, class ReadInner>
    void read_block(Properties& properties, const ReadValue& read_value, const ReadInner& read_inner) {
        in_.expect('{');
        while (!in_.accept('}')) {
            const std::size_t place = in_.last();
            const std::string_view key = read_word("a statement or '}'");
            if (in_.accept('=')) {
                if (!read_value(key)) properties.emplace_back(key, in_.raw_value("}="));
            } else {
                const std::string_view name = in_.sees('{') ? "" : read_word("'=' or a name");
                if (!in_.sees('{')) in_.expected("'{' (inheritance is not supported)");
                const std::size_t start = in_.last();
                if (!read_inner(key, name, place)) {
                    in_.seek(start);
                    properties.emplace_back(concat(key, ' ', name), in_.raw_value("}="));
                }
            }
            in_.expect(';');
        }
    }

    /// The mark for a row that has no numbers, or else 0.
    static double mark_of(std::string_view word) {
        if (is_spelt(word, "@imposs")) return NetworkDraft::impossible_entry;
        return is_spelt(word, "@undef") || word == "*" ? NetworkDraft::undefined_entry : 0;
    }

    /// Old versions give a deterministic node's states under `probs`.
    void read_table(Definition& definition, bool is_function) {
        if (std::exchange(definition.has_table, true)) in_.fail(in_.last(), "this node has a second table");
        const std::size_t start = definition.place = in_.next();
        if (!is_function) {
            while (in_.accept('(') || mark_of(in_.word()) != 0) continue;
            in_.seek(in_.last());
            const std::string_view first = in_.word();
            is_function = !first.empty() && std::string_view("0123456789+-.").find(first[0]) == first.npos;
            in_.seek(start);
        }
        in_.read_list([&] {
            if (is_function) return definition.results.push_back(read_word("a state, a number or ';'"));
            const std::optional<double> number = in_.try_number(Number::probability);
            const double entry = number ? *number : mark_of(in_.word());
            if (!number && entry == 0) {
                in_.seek(in_.last());
                in_.expected(in_.wanted(Number::probability));
            }
            definition.numbers.push_back(entry);
        });
    }

    /// Returns false for a constant, which is a caption or a number for equations, and no variable.
    bool read_node(std::string_view name, std::size_t place) {
        DraftNode node(name, place);
        Definition definition;
        definition.family = {node.id};
        definition.place = place;
        std::string_view kind = "NATURE";
        bool continuous = false;
        std::size_t count = 0;
        const auto read_names = [&](std::vector<std::string>& names) {
            in_.read_list([&] { names.emplace_back(in_.text_token("a name or ';'", spare_)); });
        };
        const auto read_value = [&](std::string_view key) {
            if (key == "kind") {
                kind = read_word("a kind of node");
            } else if (key == "discrete") {
                continuous = is_spelt(read_word("TRUE or FALSE"), "false");
            } else if (key == "states") {
                read_names(node.states);
            } else if (key == "numstates") {
                count = in_.state_count();
            } else if (key == "levels") {
                in_.read_list([&] { node.values.push_back(in_.number(Number::bound)); });
            } else if (key == "parents") {
                read_names(definition.family);
            } else if (key == "probs" || key == "functable") {
                read_table(definition, key == "functable");
            } else {
                return false;
            }
            return true;
        };
        read_block(node.properties, read_value, [&](std::string_view type, std::string_view /*name*/, std::size_t) {
            if (type == "user") read_own_fields(node.properties);
            return false;
        });
        if (is_spelt(kind, "constant") || is_spelt(kind, "assume")) return false;
        if (is_spelt(kind, "decision")) node.kind = NodeKind::decision;
        if (is_spelt(kind, "utility")) node.kind = NodeKind::utility;
        definition.is_disconnected = is_spelt(kind, "disconnected");
        if (node.kind == NodeKind::chance && !definition.is_disconnected && !is_spelt(kind, "nature")) {
            in_.fail(place, excerpt(name), " is of the kind ", excerpt(kind), "; ", only_discrete_tables);
        }
        if (const std::string* delays = find_property(node.properties, "delays");
            delays != nullptr && delays->find_first_not_of("0.(), \t\r\n") != std::string::npos) {
            in_.fail(place, excerpt(name), " has a link with a time delay; expand time in Netica first");
        }
        if (node.has_states()) settle_states(node, continuous, count);
        draft_.add(std::move(node));
        definitions_.push_back(std::move(definition));
        return true;
    }

    void read_own_fields(Properties& properties) {
        const std::size_t start = in_.next();
        if (in_.raw_value("}=").find(own_prefix) == std::string_view::npos) return;
        in_.seek(start);
        Properties fields;
        read_block(fields, [](auto...) { return false; }, [](auto...) { return false; });
        for (auto& field : fields) {
            if (is_own(field.first)) properties.push_back(std::move(field));
        }
    }

    void settle_states(DraftNode& node, bool continuous, std::size_t count) {
        if (continuous && node.values.empty()) {
            in_.fail(node.declared, excerpt(node.name), " is continuous, and has no levels; ", only_discrete_tables);
        }
        const bool unnamed = node.states.empty();
        if (!node.values.empty()) count = node.values.size() - (continuous ? 1 : 0);
        if (const std::string* titles = find_property(node.properties, "statetitles");
            titles != nullptr && count == 0) {
            Scanner list(*titles, in_.name(), netica_syntax);
            for (; !list.at_end(); list.skip_token()) count += list.sees('"') ? 1 : 0;
        }
        unnamed_states_ += unnamed ? count : 0;
        if (unnamed_states_ > std::max(in_.text().size(), most_unnamed_states)) {
            in_.fail<TooLarge>(node.declared, excerpt(node.name), " declares more states than the file has numbers");
        }
        if (unnamed) node.states.resize(count);
        if (!node.values.empty()) draft_.require_values(node, continuous);
        if (unnamed) name_states_by_value(node);
    }

    /// The state that a `functable` names, numbers as `#k`, or gives by a value that it stands for.
    double result_of(Index i, std::string_view word) {
        const std::size_t place = static_cast<std::size_t>(word.data() - in_.text().data());
        if (const double mark = mark_of(word); mark != 0) return mark;
        const std::vector<double>& values = draft_.nodes[i].values;
        const std::size_t count = draft_.states(i);
        if (word[0] == '#') {
            if (const auto s = to_number<std::uint64_t>(word.substr(1)); s && *s < count)
                return static_cast<double>(*s);
        } else if (const auto x = to_number<double>(word); x && !values.empty() && std::isfinite(*x)) {
            std::optional<std::size_t> found;
            for (std::size_t s = 0; s < count; ++s) {
                const auto [low, high] = std::minmax(values[s], values[values.size() > count ? s + 1 : s]);
                if (*x == low && *x == high) return static_cast<double>(s);
                if (low <= *x && (*x < high || (*x == high && !found))) found = s;
            }
            if (found) return static_cast<double>(*found);
        }
        return draft_.find_state(i, word, place);
    }

    void define(Definition& definition) {
        const std::size_t place = definition.place;
        draft_.begin_table(definition.family, place);
        const Index i = draft_.find(definition.family[0], place);
        const DraftNode& node = draft_.open();
        if (node.kind == NodeKind::decision) return;  // its table is a stored policy
        if (node.kind == NodeKind::utility) {
            for (const std::string_view word : definition.results) {
                in_.seek(static_cast<std::size_t>(word.data() - in_.text().data()));
                definition.numbers.push_back(
                    mark_of(word) == NetworkDraft::impossible_entry ? 0 : in_.number(Number::utility));
            }
            definition.results.clear();
        }
        if (!definition.results.empty()) {
            draft_.set_function(
                definition.results.size(), [&](std::size_t r) { return result_of(i, definition.results[r]); }, place);
        } else if (definition.has_table) {
            draft_.set_all(std::exchange(definition.numbers, {}), NetworkDraft::Order::rows, place);
        } else if (find_property(node.properties, "equation") != nullptr) {
            draft_.note_gap(place, excerpt(node.name),
                            " has an equation but no table; use Equation to Table in Netica");
        } else {
            draft_.note_gap(place, "variable ", excerpt(node.name),
                            definition.is_disconnected ? " is DISCONNECTED, and" : "", " has no table");
        }
        draft_.end_table();
    }

    /// So many states may be declared by a count alone, even in a short file. Their names take some 4 MB.
    static constexpr std::size_t most_unnamed_states = 100'000;

    Scanner& in_;
    NetworkDraft draft_;
    std::vector<Definition> definitions_;
    std::size_t unnamed_states_ = 0;
    std::string spare_;
};

}  // namespace factorix::detail
