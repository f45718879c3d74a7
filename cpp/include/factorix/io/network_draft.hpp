// A Bayesian network as a file declares it, piece by piece. Every network format, in C++ or Python, is read into one
// of these, so that all of them get the same checks and the same messages.
#pragma once
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include <factorix/io/scanner.hpp>
#include <factorix/model/builder.hpp>
#include <factorix/model/network.hpp>

namespace factorix::detail {

class NetworkDraft {
public:
    /// A position in the file, in the reader's own terms.
    using Place = std::size_t;
    /// `rows` has the child fastest and `planes` has it slowest. In both, the last parent is the fastest parent.
    enum class Order : std::uint8_t { rows, planes };

    /// `where` gives the start of a message about a place, such as "asia.bif, line 3: ".
    explicit NetworkDraft(std::function<std::string(Place)> where, Rows rows = Rows::probabilities)
        : where_(std::move(where)), rows_(rows) {}

    bool empty() const { return nodes_.empty(); }

    /// Other statements refer to the variable as `id`; the model calls it `name`.
    void add_variable(const std::string& id, const std::string& name, std::vector<std::string> states, Place place) {
        if (name.empty()) fail(place, "a variable has no name");
        require_utf8(name, place);
        if (!index_.emplace(id, static_cast<Index>(nodes_.size())).second) {
            fail(place, "variable ", excerpt(id), " is declared twice");
        }
        if (states.empty()) fail(place, "variable ", excerpt(name), " has no states");
        Node& node = nodes_.emplace_back();
        node.declared = place;
        node.by_name.resize(states.size());
        std::iota(node.by_name.begin(), node.by_name.end(), State{0});
        std::sort(node.by_name.begin(), node.by_name.end(), [&](State a, State b) { return states[a] < states[b]; });
        for (std::size_t k = 0; k < states.size(); ++k) {
            const std::string& state = states[node.by_name[k]];
            require_utf8(state, place);
            if (k > 0 && state == states[node.by_name[k - 1]]) {
                fail(place, "variable ", excerpt(name), " has the state ", excerpt(state), " twice");
            }
        }
        names_.variables.push_back(name);
        names_.states.push_back(std::move(states));
    }

    bool knows(const std::string& id) const { return index_.count(id) > 0; }

    /// Starts the table of `family[0]`, whose parents are the rest. The calls up to `end_table` fill it.
    void begin_table(const std::vector<std::string>& family, Place place) {
        if (family.empty()) fail(place, "this table names no variable");
        child_ = find(family[0], place);
        Node& node = nodes_[child_];
        if (!node.scope.empty()) fail(place, "variable ", child_name(), " has a second table");
        node.defined = place;
        node.seen_by = child_;
        auto entries = static_cast<double>(width());
        for (std::size_t k = 1; k < family.size(); ++k) {
            const Index parent = find(family[k], place);
            if (std::exchange(nodes_[parent].seen_by, child_) == child_) {
                fail(place, "variable ", excerpt(family[k]), " appears twice in the table of ", child_name());
            }
            node.scope.push_back(parent);
            entries *= states(parent);
        }
        node.scope.push_back(child_);
        total_entries_ += entries;
        // The draft, the model and its rescaled copy are all held at once.
        if (const double bytes = 3 * sizeof(double) * total_entries_; bytes > allowed_bytes_) {
            located([&] { return where_(place); },
                    [&] { MemoryLimit{}.require(bytes, concat("reading the table of ", child_name())); });
            allowed_bytes_ = MemoryLimit{}.budget();
        }
        size_ = static_cast<std::size_t>(entries);
        node.table.resize(size_);
        is_set_.assign(size_ / width(), false);
        has_all_ = false;
        default_.clear();
    }

    std::size_t num_parents() const { return nodes_[child_].scope.size() - 1; }
    /// The number of entries in a row of the open table.
    std::size_t width() const { return states(child_); }

    /// Gives every row but those that `set_row` gives, before or after.
    void set_all(Span<const double> entries, Order order, Place place) {
        if (std::exchange(has_all_, true)) fail(place, "the table of ", child_name(), " is given twice");
        if (entries.size() != size_) {
            fail(place, "the table of ", child_name(), " needs ", size_, " numbers, but has ", entries.size());
        }
        const std::size_t k = width(), rows = is_set_.size();
        double* table = nodes_[child_].table.data();
        for (std::size_t r = 0; r < rows; ++r) {
            if (is_set_[r]) continue;
            for (std::size_t s = 0; s < k; ++s) {
                table[r * k + s] = entries[order == Order::rows ? r * k + s : s * rows + r];
            }
        }
    }

    /// Gives the rows that nothing else does.
    void set_default(Span<const double> row, Place place) {
        if (!default_.empty()) fail(place, "the table of ", child_name(), " has two default rows");
        require_width(row, place);
        default_.assign(row.begin(), row.end());
    }

    /// Gives the row where the parents are in the named states.
    template <class Strings>
    void set_row(const Strings& parent_states, Span<const double> row, Place place) {
        if (parent_states.size() != num_parents()) {
            fail(place, child_name(), " has ", num_parents(), " parents, but this row names ", parent_states.size(),
                 " states");
        }
        Node& node = nodes_[child_];
        std::size_t r = 0;
        for (std::size_t a = 0; a < parent_states.size(); ++a) {
            r = r * states(node.scope[a]) + find_state(node.scope[a], parent_states[a], place);
        }
        require_width(row, place);
        if (is_set_[r]) fail(place, row_name(r), " is given twice");
        is_set_[r] = true;
        double* to = node.table.data() + r * row.size();
        std::copy(row.begin(), row.end(), to);
        check_row(r, place);
    }

    void end_table() {
        Node& node = nodes_[child_];
        for (std::size_t r = 0; r < is_set_.size(); ++r) {
            if (is_set_[r]) continue;
            if (!has_all_) {
                if (default_.empty()) fail(node.defined, "the table is incomplete: ", row_name(r), " is missing");
                std::copy(default_.begin(), default_.end(), node.table.data() + r * width());
            }
            check_row(r, node.defined);
        }
    }

    /// The network, with variables labelled from 0 in the order of their declaration.
    Model build() && {
        std::vector<Var> vars;
        std::size_t edges = 0;
        for (Index i = 0; i < nodes_.size(); ++i) {
            if (nodes_[i].scope.empty()) {
                fail(nodes_[i].declared, "variable ", excerpt(names_.variables[i]), " has no table");
            }
            vars.push_back({i, states(i)});
            edges += nodes_[i].scope.size();
        }
        require_distinct_names();
        ModelBuilder builder{VarSet(std::move(vars))};
        builder.reserve(nodes_.size(), edges, static_cast<std::size_t>(total_entries_));
        for (Node& node : nodes_) {
            builder.add_dense(node.scope, node.table, ModelBuilder::Fastest::last);
            Buffer<double>().swap(node.table);
        }
        try {
            return as_network(std::move(builder).build(), std::move(names_), rows_);
        } catch (const InvalidNode& error) {
            fail(nodes_[error.variable].defined, error.what());
        }
    }

private:
    struct Node {
        Place declared = 0, defined = 0;
        std::vector<State> by_name;
        State last_named = 0;
        Index seen_by = no_index;
        std::vector<Index> scope;  // the parents, then the node
        Buffer<double> table;      // in rows
    };

    template <class... Parts>
    [[noreturn]] void fail(Place place, const Parts&... cause) const {
        throw FormatError(where_(place) + concat(cause...));
    }

    State states(Index i) const { return static_cast<State>(nodes_[i].by_name.size()); }
    std::string child_name() const { return excerpt(names_.variables[child_]); }

    std::string row_name(std::size_t r) const {
        if (num_parents() == 0) return "the row of " + child_name();
        std::vector<std::string> given(num_parents());
        for (std::size_t a = given.size(); a-- > 0;) {
            const Index parent = nodes_[child_].scope[a];
            given[a] = concat(names_.variables[parent], "=", names_.states[parent][r % states(parent)]);
            r /= states(parent);
        }
        return concat("the row of ", child_name(), " for (", listed(given), ")");
    }

    Index find(const std::string& id, Place place) const {
        const auto found = index_.find(id);
        if (found == index_.end()) fail(place, "variable ", excerpt(id), " is not declared");
        return found->second;
    }

    State find_state(Index i, std::string_view name, Place place) {
        // Rows come in order, so that a parent mostly keeps its state or takes the next.
        const std::vector<std::string>& known = names_.states[i];
        State& guess = nodes_[i].last_named;
        if (known[guess] == name) return guess;
        guess = guess + 1 < known.size() ? guess + 1 : 0;
        if (known[guess] == name) return guess;
        const std::vector<State>& sorted = nodes_[i].by_name;
        const auto found = std::partition_point(sorted.begin(), sorted.end(), [&](State s) { return known[s] < name; });
        if (found == sorted.end() || known[*found] != name) {
            fail(place, excerpt(names_.variables[i]), " has no state ", excerpt(name), "; it has ", listed(known));
        }
        return guess = *found;
    }

    void require_width(Span<const double> row, Place place) const {
        if (row.size() == width()) return;
        fail(place, "a row of ", child_name(), " needs ", width(), " numbers, but this has ", row.size());
    }

    void require_utf8(std::string_view name, Place place) const {
        for (std::string_view rest = name; !rest.empty(); rest.remove_prefix(utf8_length(rest))) {
            if (utf8_length(rest) > 0) continue;
            fail(place, "the name ", excerpt(name), " is not UTF-8; save the file as UTF-8, or in Python pass its ",
                 "encoding, such as encoding='latin-1'");
        }
    }

    /// Ids are distinct, so that only a name that differs from its id can clash.
    void require_distinct_names() {
        index_.clear();
        for (Index i = 0; i < nodes_.size(); ++i) {
            if (index_.emplace(names_.variables[i], i).second) continue;
            fail(nodes_[i].declared, "two variables are named ", excerpt(names_.variables[i]));
        }
    }

    /// Finds a bad row while its place is known. `as_network` does the rescaling.
    void check_row(std::size_t r, Place place) const {
        const double* row = nodes_[child_].table.data() + r * width();
        const double sum = std::accumulate(row, row + width(), 0.0);
        if (rows_ == Rows::weights ? sum > 0 && sum < infinity : sums_to_one(sum, states(child_))) return;
        fail(place, row_name(r), " sums to ", sum, rows_ == Rows::weights ? ", so it cannot be rescaled" : ", not 1");
    }

    std::function<std::string(Place)> where_;
    Rows rows_;
    Names names_;
    std::vector<Node> nodes_;
    std::unordered_map<std::string, Index> index_;
    double total_entries_ = 0, allowed_bytes_ = 1e6;

    // The open table.
    Index child_ = 0;
    std::size_t size_ = 0;
    std::vector<bool> is_set_;
    bool has_all_ = false;
    std::vector<double> default_;
};

}  // namespace factorix::detail
