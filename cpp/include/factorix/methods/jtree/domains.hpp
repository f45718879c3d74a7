// The states that each variable can still take, once evidence and the zeros in the tables have had their say.
// A state goes when some factor is zero wherever it holds: generalised arc consistency (A. Mackworth, 1977).
#pragma once
#include <numeric>
#include <vector>

#include <factorix/graph/hypergraph.hpp>
#include <factorix/model/evidence.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail::jtree {

class Domains {
public:
    Domains() = default;
    explicit Domains(const Topology& model) : states_(model.total_states()), ranges_(model.num_vars()) {
        for (Index i = 0; i < model.num_vars(); ++i) {
            ranges_[i] = {model.state_offset(i), model.states(i), model.states(i)};
            std::iota(states_.data() + ranges_[i].first, states_.data() + ranges_[i].first + ranges_[i].count, 0);
        }
    }

    /// In increasing order.
    Span<const State> operator[](Index i) const { return {states_.data() + ranges_[i].first, ranges_[i].count}; }

    bool whole(Span<const Index> scope) const {
        return std::all_of(scope.begin(), scope.end(), [&](Index i) { return ranges_[i].count == ranges_[i].all; });
    }

    /// Keeps the states of variable i that `allowed` accepts. Throws `ImpossibleEvidence` if there are none.
    template <class Allowed>
    void restrict(Index i, const Allowed& allowed) {
        State* first = states_.data() + ranges_[i].first;
        const State* end = std::remove_if(first, first + ranges_[i].count, [&](State s) { return !allowed(s); });
        ranges_[i].count = static_cast<State>(end - first);
        if (ranges_[i].count == 0) throw ImpossibleEvidence();
    }

    /// Calls `visit(offset)`, in order, for the entries that remain of a table over `scope`.
    template <class Visit>
    void each_entry(Span<const Index> scope, Visit&& visit) const {
        Walk walk(*this, scope);
        if (walk.count == 0) return visit(walk.start);
        walk.entries(walk.count - 1, walk.start, visit);
    }

    /// The axes of a table that have several states left.
    struct Walk {
        struct Free {
            Index var;
            State count;
            const State* states;
            std::size_t stride;
        };
        Free axes[48];  // a table has at most 2^40 entries
        std::size_t count = 0, start = 0;

        Walk(const Domains& domains, Span<const Index> scope) {  // NOLINT(*-member-init)
            std::size_t stride = 1;
            for (const Index i : scope) {
                const Span<const State> states = domains[i];
                if (states.size() == 1) {
                    start += states[0] * stride;
                } else {
                    axes[count++] = {i, static_cast<State>(states.size()), states.data(), stride};
                }
                stride *= domains.ranges_[i].all;
            }
        }

        template <class Visit>
        void entries(std::size_t axis, std::size_t offset, Visit& visit) const {
            const Free free = axes[axis];
            for (State k = 0; k < free.count && axis == 0; ++k) visit(offset + free.states[k] * free.stride);
            for (State k = 0; k < free.count && axis > 0; ++k)
                entries(axis - 1, offset + free.states[k] * free.stride, visit);
        }
    };

private:
    struct Range {
        std::size_t first;
        State count, all;
    };
    LongVector<State> states_;
    LongVector<Range> ranges_;
};

/// Finds the states that have a positive entry in one table. It skips what can tell nothing new, so that a table with
/// few zeros costs about the sum of its extents rather than their product.
class SupportScan {
public:
    SupportScan(const Model& model, Index f, const Domains& domains, std::vector<std::uint8_t>& supported)  // NOLINT
        : walk(domains, model.scope(f)), table_(model.table(f).data()), zero_(model.zero_of_table(model.table_id(f))) {
        for (std::size_t a = 0; a < walk.count; ++a) {
            seen[a] = &supported[model.state_offset(walk.axes[a].var)];
            missing[a] = walk.axes[a].count;
            std::fill_n(seen[a], model.states(walk.axes[a].var), 0);
        }
        if (!(walk.count == 0 ? table_[walk.start] > zero_ : scan(walk.count - 1, walk.start)))
            throw ImpossibleEvidence();
    }

    Domains::Walk walk;
    std::uint8_t* seen[48];  ///< By axis and state.
    State missing[48];       ///< By axis, the number of states not seen.

private:
    bool scan(std::size_t axis, std::size_t offset) {
        const Domains::Walk::Free free = walk.axes[axis];
        bool any = false;
        for (State k = 0; k < free.count && !(any && settled_ > axis); ++k) {
            const State s = free.states[k];
            if (any && settled_ == axis && seen[axis][s] != 0) continue;
            const std::size_t at = offset + s * free.stride;
            if (axis == 0 ? table_[at] == zero_ : !scan(axis - 1, at)) continue;
            any = true;
            if (seen[axis][s] != 0) continue;
            seen[axis][s] = 1;
            --missing[axis];
            while (settled_ < walk.count && missing[settled_] == 0) ++settled_;
        }
        return any;
    }

    const double* table_;
    double zero_;
    std::size_t settled_ = 0;  ///< This many of the first axes miss no state.
};

/// Applies the findings, and then the zeros of the `active` factors until nothing changes.
inline Domains possible_states(const Model& model, const Findings& findings, const std::vector<bool>& active,
                               const Progress& progress) {
    Domains domains(model);
    for (const auto& seen : findings.observed) domains.restrict(seen.first, [&](State s) { return s == seen.second; });
    for (const auto& soft : findings.likelihoods)
        domains.restrict(soft.first, [&](State s) { return soft.second[s] > 0; });
    std::vector<std::uint8_t> supported(model.total_states());
    std::vector<bool> queued = active;
    std::vector<Index> queue(model.num_factors());
    std::iota(queue.begin(), queue.end(), 0);
    for (std::size_t k = 0; k < queue.size(); ++k) {
        const Index f = queue[k];
        if (!active[f]) continue;
        if (k % 4096 == 4095) progress.check();
        const SupportScan scan(model, f, domains, supported);
        for (std::size_t a = 0; a < scan.walk.count; ++a) {
            if (scan.missing[a] == 0) continue;
            domains.restrict(scan.walk.axes[a].var, [&](State s) { return scan.seen[a][s] != 0; });
            for (const Index other : model.factors_of(scan.walk.axes[a].var)) {
                if (active[other] && !queued[other]) queue.push_back(other);
                queued[other] = true;
            }
        }
        queued[f] = false;
    }
    return domains;
}

}  // namespace factorix::detail::jtree
