// A network as a file declares it, piece by piece. Every network format is read into one of these, so that all of them
// get the same checks and the same messages. drafts.ipp makes a model of it.
#pragma once
#include <cassert>
#include <string>
#include <unordered_map>
#include <vector>

#include <factorix/io/draft_node.hpp>
#include <factorix/model/network.hpp>

namespace factorix::detail {

class NetworkDraft {
public:
    /// An offset into the text of the file.
    using Place = std::size_t;
    /// `rows` has the child fastest and `planes` has it slowest. In both, the last parent is the fastest parent.
    enum class Order : std::uint8_t { rows, planes };
    /// What a reader puts in a row that the file marks as never entered, or as one that cannot be reached.
    static constexpr double undefined_entry = -1, impossible_entry = -2;

    /// The text of `file` must outlive the draft.
    explicit NetworkDraft(const Scanner& file, Rows kind = Rows::probabilities)
        : rows(kind), text_(file.text()), name_(file.name()) {}

    Rows rows;
    std::vector<DraftNode> nodes;
    Properties properties;
    /// The complaint about the first row that has no numbers.
    std::string first_gap;
    /// How many rows of weights look like probabilities with a slip in them, and words for the first.
    std::size_t doubtful_rows = 0;
    std::string first_doubt;

    std::string where(Place place) const { return at_place(name_, text_, place); }

    template <class... Parts>
    [[noreturn]] FACTORIX_INLINE void fail(Place place, const Parts&... cause) const {
        fail_at<FormatError>(name_, text_, place, {MessagePart(cause)...});
    }

    template <class... Parts>
    void note_gap(Place place, const Parts&... cause) {
        if (first_gap.empty()) first_gap = where(place) + concat(cause...);
    }

    bool empty() const { return nodes.empty(); }
    bool knows(const std::string& id) const { return index_.count(id) > 0; }

    Index find(const std::string& id, Place place) const {
        const auto found = index_.find(id);
        if (found == index_.end()) fail(place, "variable ", excerpt(id), " is not declared");
        return found->second;
    }

    /// Checks that a node has a number for each state, or the ends of an interval for each.
    void require_values(const DraftNode& node, bool intervals) const {
        const std::vector<double>& values = node.values;
        if (const std::size_t needed = node.states.size() + (intervals ? 1 : 0); values.size() != needed) {
            fail(node.declared, "the states of ", excerpt(node.name), " need ", needed, " values, not ", values.size());
        }
        if (intervals && !std::is_sorted(values.begin(), values.end()) &&
            !std::is_sorted(values.rbegin(), values.rend())) {
            fail(node.declared, "the ends of the intervals of ", excerpt(node.name), " are out of order");
        }
    }

    void add(DraftNode node) {
        const Place place = node.declared;
        if (node.name.empty()) fail(place, "a variable has no name");
        require_utf8(node.name, place);
        if (!index_.emplace(node.id, static_cast<Index>(nodes.size())).second) {
            fail(place, "variable ", excerpt(node.id), " is declared twice");
        }
        if (!node.has_states()) node.states.clear();
        const std::vector<std::string>& states = node.states;
        if (node.has_states() && states.empty()) fail(place, "variable ", excerpt(node.name), " has no states");
        std::vector<State>& sorted = lookups_.emplace_back().by_name;
        sorted.resize(states.size());
        std::iota(sorted.begin(), sorted.end(), State{0});
        std::sort(sorted.begin(), sorted.end(), [&](State a, State b) { return states[a] < states[b]; });
        for (std::size_t k = 0; k < states.size(); ++k) {
            require_utf8(states[sorted[k]], place);
            if (k > 0 && states[sorted[k]] == states[sorted[k - 1]]) {
                fail(place, "variable ", excerpt(node.name), " has the state ", excerpt(states[sorted[k]]), " twice");
            }
        }
        if (node.values.empty()) node.values = agrum_ends(states);
        nodes.push_back(std::move(node));
    }

    /// Gives `family[0]` the rest as its parents, and makes it the open node.
    void set_family(const std::vector<std::string>& family, Place place) {
        if (family.empty()) fail(place, "this table names no variable");
        child_ = find(family[0], place);
        DraftNode& node = open();
        if (std::exchange(node.has_family, true)) fail(place, "variable ", child_name(), " has a second table");
        node.defined = place;
        lookups_[child_].seen_by = child_;
        for (std::size_t k = 1; k < family.size(); ++k) {
            const Index parent = find(family[k], place);
            if (std::exchange(lookups_[parent].seen_by, child_) == child_) {
                fail(place, "variable ", excerpt(family[k]), " appears twice in the table of ", child_name());
            }
            if (!nodes[parent].has_states() && node.kind != NodeKind::combined_utility) {
                fail(place, "the utility ", excerpt(family[k]), " cannot be a parent of ", child_name());
            }
            node.parents.push_back(parent);
        }
    }

    /// Does `set_family`, and starts a full table. The calls up to `end_table` fill it.
    void begin_table(const std::vector<std::string>& family, Place place) {
        set_family(family, place);
        double entries = open().kind == NodeKind::decision ? 0 : static_cast<double>(width());
        for (const Index parent : open().parents) entries *= states(parent);
        total_entries_ += entries;
        // The draft, the model and its rescaled copy are all held at once.
        if (const double bytes = 3 * sizeof(double) * total_entries_; bytes > allowed_bytes_) {
            located([&] { return where(place); },
                    [&] { MemoryLimit{}.require(bytes, concat("reading the table of ", child_name())); });
            allowed_bytes_ = MemoryLimit{}.budget();
        }
        size_ = static_cast<std::size_t>(entries);
        is_set_.assign(size_ / width(), false);
        has_all_ = false;
        default_.clear();
    }

    DraftNode& open() { return nodes[child_]; }
    std::size_t num_parents() const { return nodes[child_].parents.size(); }
    std::size_t num_rows() const { return is_set_.size(); }
    /// The number of entries in a row of the open table.
    std::size_t width() const { return std::max<std::size_t>(states(child_), 1); }
    State states(Index i) const { return static_cast<State>(nodes[i].states.size()); }

    /// Gives every row but those that `set_row` gives, before or after.
    void set_all(Span<const double> entries, Order order, Place place) {
        if (std::exchange(has_all_, true)) fail(place, "the table of ", child_name(), " is given twice");
        if (entries.size() != size_) {
            fail(place, "the table of ", child_name(), " needs ", size_, " numbers, but has ", entries.size());
        }
        const std::size_t k = width(), count = num_rows();
        for (std::size_t r = 0; r < count; ++r) {
            if (is_set_[r]) continue;
            double* to = row(r);
            for (std::size_t s = 0; s < k; ++s) to[s] = entries[order == Order::rows ? r * k + s : s * count + r];
        }
    }

    /// Gives the rows that nothing else does.
    void set_default(Span<const double> entries, Place place) {
        if (!default_.empty()) fail(place, "the table of ", child_name(), " has two default rows");
        require_width(entries, place);
        default_.assign(entries.begin(), entries.end());
    }

    /// Gives the row where the parents are in the named states.
    template <class Strings>
    void set_row(const Strings& parent_states, Span<const double> entries, Place place) {
        if (parent_states.size() != num_parents()) {
            fail(place, child_name(), " has ", num_parents(), " parents, but this row names ", parent_states.size(),
                 " states");
        }
        const std::vector<Index>& parents = open().parents;
        std::size_t r = 0;
        for (std::size_t a = 0; a < parents.size(); ++a) {
            r = r * states(parents[a]) + find_state(parents[a], parent_states[a], place);
        }
        require_width(entries, place);
        if (is_set_[r]) fail(place, row_name(child_, r), " is given twice");
        is_set_[r] = true;
        std::copy(entries.begin(), entries.end(), row(r));
        check_row(r, place);
    }

    /// Gives the whole table by one result for each row: `result(r)` is a state, or one of the marks for a row.
    template <class Result>
    void set_function(std::size_t count, const Result& result, Place place) {
        if (count != num_rows()) fail(place, child_name(), " needs ", num_rows(), " resulting states, but has ", count);
        open().deterministic = has_all_ = true;
        for (std::size_t r = 0; r < count; ++r) {
            const double state = result(r);
            std::fill_n(row(r), width(), std::min(state, 0.0));
            if (state >= 0) row(r)[static_cast<std::size_t>(state)] = 1;
        }
    }

    void end_table() {
        for (std::size_t r = 0; r < num_rows(); ++r) {
            if (is_set_[r]) continue;
            if (!has_all_ && default_.empty()) {
                if (!open().has_states()) fail(open().defined, row_name(child_, r), " is missing");
                note_missing(r, open().defined);
                open().given_rows = is_set_;
                return;
            }
            if (!has_all_) std::copy(default_.begin(), default_.end(), row(r));
            check_row(r, open().defined);
        }
    }

    State find_state(Index i, std::string_view name, Place place) {
        // Rows come in order, so that a parent mostly keeps its state or takes the next.
        const std::vector<std::string>& known = nodes[i].states;
        State& guess = lookups_[i].last_named;
        if (known[guess] == name) return guess;
        guess = guess + 1 < known.size() ? guess + 1 : 0;
        if (known[guess] == name) return guess;
        const std::vector<State>& sorted = lookups_[i].by_name;
        const auto found = std::partition_point(sorted.begin(), sorted.end(), [&](State s) { return known[s] < name; });
        if (found == sorted.end() || known[*found] != name) {
            fail(place, excerpt(nodes[i].name), " has no state ", excerpt(name), "; it has ", listed(known));
        }
        return guess = *found;
    }

    FACTORIX_COLD std::string row_name(Index i, std::size_t r) const {
        std::vector<std::string> given(nodes[i].parents.size());
        for (std::size_t a = given.size(); a-- > 0;) {
            const DraftNode& parent = nodes[nodes[i].parents[a]];
            given[a] = concat(parent.name, "=", parent.states[r % parent.states.size()]);
            r /= parent.states.size();
        }
        return concat("the row of ", excerpt(nodes[i].name), given.empty() ? "" : concat(" for (", listed(given), ")"));
    }

private:
    struct Lookup {
        std::vector<State> by_name;
        State last_named = 0;
        Index seen_by = no_index;
    };

    std::string child_name() const { return excerpt(nodes[child_].name); }

    /// The table is allocated only here, once the file has shown numbers for it.
    double* row(std::size_t r) {
        assert(r < num_rows());
        if (open().table.empty()) open().table.resize(size_);
        return open().table.data() + r * width();
    }

    void note_missing(std::size_t r, Place place) {
        if (first_gap.empty()) note_gap(place, "the table is incomplete: ", row_name(child_, r), " is missing");
    }

    void require_width(Span<const double> entries, Place place) const {
        if (entries.size() == width()) return;
        fail(place, "a row of ", child_name(), " needs ", width(), " numbers, but this has ", entries.size());
    }

    void require_utf8(std::string_view name, Place place) const {
        for (std::string_view rest = name; !rest.empty(); rest.remove_prefix(utf8_length(rest))) {
            if (utf8_length(rest) > 0) continue;
            fail(place, "the name ", excerpt(name), " is not UTF-8; save the file as UTF-8, or in Python pass its ",
                 "encoding, such as encoding='latin-1'");
        }
    }

    /// Finds a bad row while its place is known. `as_network` does the rescaling.
    void check_row(std::size_t r, Place place) {
        if (!open().has_states()) return;
        const Span<double> entries(row(r), width());
        double sum = 0, least = 0;
        for (const double entry : entries) {
            sum += entry;
            least = std::min(least, entry);
        }
        if (least == 0 && sums_to_one(sum, entries.size())) return;
        if (least < 0 || sum == 0) {
            if (least == 0) {
                open().zero_rows.push_back(r);
            } else if (sum == impossible_entry * static_cast<double>(entries.size())) {
                open().impossible_rows.push_back(r);
            } else {
                note_missing(r, place);
            }
            std::fill(entries.begin(), entries.end(), 1 / static_cast<double>(entries.size()));
        } else if (rows != Rows::weights || sum == infinity) {
            fail(place, row_name(child_, r), " sums to ", sum,
                 rows == Rows::weights ? ", which is too large" : ", not 1");
        } else if (look_like_probabilities(entries) && doubtful_rows++ == 0) {
            first_doubt = concat(where(place), row_name(child_, r), " sums to ", std::round(sum * 1e9) / 1e9);
        }
    }

    /// Counts such as (1 1 0) and (30 0.5) are meant as weights. A row such as (0.2 0.08) more likely has a slip in it.
    static bool look_like_probabilities(Span<const double> entries) {
        return std::all_of(entries.begin(), entries.end(), [](double x) { return x <= 1; }) &&
               std::any_of(entries.begin(), entries.end(), [](double x) { return x > 0 && x < 1; });
    }

    std::string_view text_;
    std::string name_;
    std::vector<Lookup> lookups_;
    std::unordered_map<std::string, Index> index_;
    double total_entries_ = 0, allowed_bytes_ = 1e6;  // small tables need no look at the machine's memory

    // The open table.
    Index child_ = 0;
    std::size_t size_ = 0;
    std::vector<bool> is_set_;
    bool has_all_ = false;
    std::vector<double> default_;
};

}  // namespace factorix::detail
