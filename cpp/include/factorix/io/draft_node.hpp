// One node as a file declares it, in terms that are the same for every format.
#pragma once
#include <map>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include <factorix/io/scanner.hpp>

namespace factorix::detail {

/// What a file says beside the distribution, as keys and values in its own syntax. Python reads annotations from them.
using Properties = std::vector<std::pair<std::string, std::string>>;

/// What to write beside the tables of a network, already in the format's syntax. Each is by variable, or empty.
struct FileProperties {
    Properties network;
    std::vector<Properties> nodes, tables;
    /// The keyword and the parents of each decision and utility. A utility's numbers are a property of its table.
    std::map<Index, std::pair<std::string, std::vector<Index>>> diagram_nodes;

    static const Properties& of(const std::vector<Properties>& each, Index i) {
        static const Properties none;
        return i < each.size() ? each[i] : none;
    }

    /// The keyword of a node, which is `chance` unless it is one of `diagram_nodes`.
    std::string_view kind(Index i, std::string_view chance) const {
        const auto found = diagram_nodes.find(i);
        return found == diagram_nodes.end() ? chance : std::string_view(found->second.first);
    }

    Span<const Index> parents(const Topology& model, Index i) const {
        const auto found = diagram_nodes.find(i);
        return found == diagram_nodes.end() ? model.parents(i) : Span<const Index>(found->second.second);
    }
};

/// How the keys of our own properties start. They hold what a format has no place for, such as the type of a name.
inline constexpr std::string_view own_prefix = "factorix_";

/// The end of a message about a kind of node that no model class holds.
inline constexpr std::string_view only_discrete_tables = "only discrete nodes with tables are supported";

inline bool is_own(std::string_view key) { return key.substr(0, own_prefix.size()) == own_prefix; }

inline const std::string* find_property(const Properties& properties, std::string_view key) {
    const auto found = std::find_if(properties.begin(), properties.end(), [&](auto& p) { return p.first == key; });
    return found == properties.end() ? nullptr : &found->second;
}

/// Adds the free text of BIF or XMLBIF under the key "property", unless it is one of ours, `key = "value"`.
inline void add_free_property(Properties& properties, std::string_view text) {
    text = trimmed(text);
    const std::size_t open = text.find('"'), close = text.rfind('"');
    if (is_own(text) && open != close) {
        properties.emplace_back(text.substr(0, text.find_first_of(" =\"")), text.substr(open, close + 1 - open));
    } else if (!text.empty()) {
        properties.emplace_back("property", text);
    }
}

enum class NodeKind : std::uint8_t {
    chance,
    decision,          ///< Its parents are what is known when it is taken. It has no table.
    utility,           ///< It has no states, and a number for each joint state of its parents.
    combined_utility,  ///< GeNIe's MAU node: `table` has a weight for each parent, or a property has an expression.
};

struct DraftNode {
    DraftNode(std::string_view identifier, std::size_t place, NodeKind node_kind = NodeKind::chance)
        : id(identifier), name(identifier), kind(node_kind), declared(place), defined(place) {}

    std::string id;    ///< What other statements call it.
    std::string name;  ///< What the model calls it.
    NodeKind kind;
    std::size_t declared, defined;  ///< Offsets into the file.

    std::vector<std::string> states;
    /// The number that each state stands for, or the ends of their intervals, which are one more. Often empty.
    std::vector<double> values;
    bool named_by_value = false;  ///< Whether the states had no usable names in the file.
    bool mirrored = false;        ///< Whether the file lists the states in the reverse of the model's order.

    bool has_family = false, deterministic = false;
    std::vector<Index> parents;
    TableKind table_kind = TableKind::dense;
    Buffer<double> table;  ///< If dense, in rows with the last parent fastest.
    /// Which rows have numbers, if some have none. Those are filled in only on request, since they may be very many.
    std::vector<bool> given_rows;
    /// Rows that were made uniform: those of zeros, and those whose parents' states the file says cannot occur.
    std::vector<std::size_t> zero_rows, impossible_rows;

    /// In a dynamic network, a node that repeats has one copy for slice 0 and one for all later slices.
    std::optional<Index> slice;
    Index first_copy = no_index;      ///< Of a later copy.
    bool repeats_definition = false;  ///< Whether a later copy has the table of the first.

    Properties properties, table_properties;

    bool has_states() const { return kind == NodeKind::chance || kind == NodeKind::decision; }
    Number entry() const { return has_states() ? Number::probability : Number::utility; }
};

/// A name that is there twice, or null.
inline const std::string* first_repeat(const std::vector<std::string>& names) {
    constexpr std::size_t few = 8;  // comparing each pair of so many takes less time than a set does to allocate
    std::unordered_set<std::string_view> seen;
    for (auto name = names.begin(); name != names.end(); ++name) {
        if (names.size() <= few ? std::find(names.begin(), name, *name) != name : !seen.insert(*name).second) {
            return &*name;
        }
    }
    return nullptr;
}

inline bool has_blank(const std::vector<std::string>& names) {
    return std::any_of(names.begin(), names.end(), [](const std::string& name) { return name.empty(); });
}

/// As Python spells it: 100000, not 1e+05.
inline std::string spelt_number(double x) {
    constexpr double first_with_exponent = 1e16;
    return x == std::floor(x) && std::abs(x) < first_with_exponent ? concat(static_cast<std::int64_t>(x)) : concat(x);
}

/// As our own bins are spelt.
inline std::string spelt_interval(double low, double high) {
    if (low == -infinity) return "<" + spelt_number(high);
    return high == infinity ? ">=" + spelt_number(low) : spelt_number(low) + ".." + spelt_number(high);
}

/// Names the states by their numbers or intervals, or else by their positions.
inline void name_states_by_value(DraftNode& node) {
    const std::vector<double>& values = node.values;
    const std::size_t count = node.states.size();
    for (std::size_t s = 0; s < count && !values.empty(); ++s) {
        const auto [low, high] = std::minmax(values[s], values[values.size() > count ? s + 1 : s]);
        node.states[s] = values.size() > count ? spelt_interval(low, high) : spelt_number(low);
    }
    node.named_by_value = !values.empty() && first_repeat(node.states) == nullptr;
    for (std::size_t s = 0; s < count && !node.named_by_value; ++s) node.states[s] = concat(s);
}

/// The ends of a state that pyAgrum spells `[0;10[`. A round bracket says that all numbers beyond that end count too.
inline std::optional<std::pair<double, double>> agrum_interval(std::string_view state) {
    if (state.empty() || (state[0] != '[' && state[0] != '(')) return std::nullopt;
    const std::size_t middle = state.find(';');
    if (middle == state.npos || std::string_view("[])").find(state.back()) == state.npos) return std::nullopt;
    const std::optional<double> low = to_number<double>(state.substr(1, middle - 1));
    const std::optional<double> high = to_number<double>(state.substr(middle + 1, state.size() - middle - 2));
    if (!low || !high || !(*low < *high)) return std::nullopt;
    return std::pair(state[0] == '(' ? -infinity : *low, state.back() == ')' ? infinity : *high);
}

/// The ends of states that are all pyAgrum's intervals, one after another. Otherwise none.
inline std::vector<double> agrum_ends(const std::vector<std::string>& states) {
    std::vector<double> ends;
    for (const std::string& state : states) {
        const auto interval = agrum_interval(state);
        const bool is_last = &state == &states.back();
        if (!interval || (!is_last && state.back() != '[')) return {};
        if (ends.empty()) ends.push_back(interval->first);
        if (ends.back() != interval->first) return {};
        ends.push_back(interval->second);
    }
    return ends;
}

}  // namespace factorix::detail
