// Everything about a model but its numbers: variables, scopes, which table each factor uses, and names.
// It never changes, and copies share it. Flat arrays keep a million factors cheap.
#pragma once
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <factorix/model/table_kind.hpp>
#include <factorix/support/memory.hpp>

namespace factorix {

/// Names of variables and of their states, by index. Either list may be empty: then they go by their numbers.
struct Names {
    std::vector<std::string> variables;
    std::vector<std::vector<std::string>> states;
};

namespace detail {

struct TopologyData {
    VarSet vars;
    Buffer<std::size_t> state_offset{0};
    Buffer<Index> scope_begin{0}, scope, table_id;
    Buffer<Index> given;  // empty if it equals `scope`
    Buffer<std::size_t> table_offset{0};
    Buffer<TableKind> table_kind;
    Buffer<std::uint8_t> table_users;  // 0, 1, or 2 for more
    bool has_structured = false, has_logs = false, has_entries = true;

    mutable std::once_flag linking;
    mutable std::atomic<bool> linked{false};  // spares the hot loops a call into the thread library
    mutable Buffer<Index> factors_begin, factors;

    /// Records that table t has this kind, which may replace a plain one of the same layout.
    void set_kind(Index t, TableKind kind) {
        table_kind[t] = kind;
        has_structured = has_structured || kind != TableKind::dense;
        has_logs = has_logs || traits(kind).in_logs;
        has_entries = has_entries && traits(kind).plain == TableKind::dense;
    }

    [[gnu::noinline]] void link() const {
        std::call_once(linking, &TopologyData::list_factors, this);
        linked.store(true, std::memory_order_release);
    }

    void list_factors() const {
        factors_begin.assign(vars.size() + 2, 0);
        for (const Index i : scope) ++factors_begin[i + 2];
        std::partial_sum(factors_begin.begin(), factors_begin.end(), factors_begin.begin());
        factors.resize(scope.size());
        for (Index f = 0; f < table_id.size(); ++f) {
            for (Index at = scope_begin[f]; at < scope_begin[f + 1]; ++at) factors[factors_begin[scope[at] + 1]++] = f;
        }
    }
};

}  // namespace detail

class Topology {
public:
    Topology() = default;
    explicit Topology(std::shared_ptr<const detail::TopologyData> data) : data_(std::move(data)) {}

    Index num_vars() const { return static_cast<Index>(data_->vars.size()); }
    Index num_factors() const { return static_cast<Index>(data_->table_id.size()); }
    Index num_tables() const { return static_cast<Index>(data_->table_kind.size()); }

    const VarSet& vars() const { return data_->vars; }
    Var var(Index i) const { return data_->vars[i]; }
    State states(Index i) const { return data_->vars[i].states; }
    /// Where variable i starts in an array with an entry for each state of each variable; i may be `num_vars()`.
    std::size_t state_offset(Index i) const { return data_->state_offset[i]; }
    std::size_t total_states() const { return data_->state_offset.back(); }

    /// The variables of factor f in its table's storage order, the first fastest. They need not be sorted.
    FACTORIX_INLINE Span<const Index> scope(Index f) const { return slice(data_->scope, data_->scope_begin, f); }
    /// The same variables in the order that the caller gave.
    Span<const Index> given_scope(Index f) const {
        return slice(data_->given.empty() ? data_->scope : data_->given, data_->scope_begin, f);
    }
    /// Numbers the (factor, variable) edges: those of f start here; f may be `num_factors()`.
    Index first_edge(Index f) const { return data_->scope_begin[f]; }

    /// The factors that contain variable i, in order. The lists are made on first use.
    Span<const Index> factors_of(Index i) const {
        if (!data_->linked.load(std::memory_order_acquire)) data_->link();
        return slice(data_->factors, data_->factors_begin, i);
    }

    /// Factors with equal ids share one table.
    Index table_id(Index f) const { return data_->table_id[f]; }
    bool shares_table(Index f) const { return data_->table_users[table_id(f)] > 1; }
    /// Where table t starts among the model's numbers; t may be `num_tables()`.
    std::size_t table_offset(Index t) const { return data_->table_offset[t]; }
    std::size_t table_length(Index t) const { return table_offset(t + 1) - table_offset(t); }
    TableKind table_kind(Index t) const { return data_->table_kind[t]; }
    TableKind kind(Index f) const { return table_kind(table_id(f)); }
    /// The layout of factor f's numbers, whether or not they are logarithms.
    TableKind plain_kind(Index f) const { return detail::traits(kind(f)).plain; }
    bool in_logs(Index f) const { return detail::traits(kind(f)).in_logs; }
    /// Whether factor f lists every entry, plainly or in logarithms.
    bool has_entries(Index f) const { return plain_kind(f) == TableKind::dense; }

    /// Whether every factor does.
    bool has_entries() const { return data_->has_entries; }
    /// Whether any table is other than `dense`.
    bool has_structured() const { return data_->has_structured; }
    /// Whether any table holds logarithms.
    bool has_logs() const { return data_->has_logs; }

    std::vector<Var> vars_at(Span<const Index> indices) const {
        std::vector<Var> found;
        found.reserve(indices.size());
        for (const Index i : indices) found.push_back(var(i));
        return found;
    }

    Index index_of(Label label) const {
        const Index i = vars().find(label);
        if (i == no_index) throw UnknownName(detail::concat("the model has no variable with label ", label));
        return i;
    }
    Index index_of(Var wanted) const {
        vars().contains(wanted);  // throws if the state counts differ
        return index_of(wanted.label);
    }

    /// In a Bayesian network factor i is variable i's conditional table, and its given scope is the parents, then i.
    bool is_network() const { return network_; }
    Span<const Index> parents(Index i) const { return {given_scope(i).data(), given_scope(i).size() - 1}; }

    const Names& names() const { return *names_; }
    std::string name(Index i) const {
        return names_->variables.empty() ? detail::concat(var(i).label) : names_->variables[i];
    }
    std::string state_name(Index i, State s) const {
        return names_->states.empty() || names_->states[i].empty() ? detail::concat(s) : names_->states[i][s];
    }

    /// Factor f and its variables, for a message.
    std::string describe(Index f) const {
        std::vector<std::string> members;
        for (const Index i : given_scope(f)) members.push_back(name(i));
        return detail::concat("factor ", f, " over (", detail::listed(members), ")");
    }

    /// Whether both are copies of one topology.
    bool same_topology(const Topology& other) const { return data_ == other.data_; }

    /// Whether both have the same variables and the same scopes.
    bool same_scopes(const Topology& other) const {
        return same_topology(other) || (vars() == other.vars() && data_->scope_begin == other.data_->scope_begin &&
                                        data_->scope == other.data_->scope);
    }

protected:
    void annotate(std::shared_ptr<const Names> names, bool network) {
        names_ = std::move(names);
        network_ = network;
    }

private:
    FACTORIX_INLINE static Span<const Index> slice(const Buffer<Index>& items, const Buffer<Index>& begin, Index k) {
        return {items.data() + begin[k], begin[k + 1] - begin[k]};
    }

    std::shared_ptr<const detail::TopologyData> data_ = std::make_shared<detail::TopologyData>();
    std::shared_ptr<const Names> names_ = std::make_shared<Names>();
    bool network_ = false;
};

}  // namespace factorix
