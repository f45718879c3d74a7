// The states that each variable can still take, once evidence and arc consistency have ruled out the rest.
#pragma once
#include <vector>

#include <factorix/scores/domains.hpp>

namespace factorix::detail::jtree {

/// The `active` factors of a model whose tables list their entries, as `ArcConsistency` takes them.
class ActiveTables {
public:
    ActiveTables(const Model& model, const std::vector<bool>& active) : model_(model), watched_(active) {
        constexpr std::size_t most_searched = 64;  // a longer table is revised sooner than it is searched for a zero
        for (Index f = 0; f < model.num_factors(); ++f) {
            if (model.table(f).size() <= most_searched && !model.may_have_zero(f)) watched_[f] = false;
        }
    }

    Index num_vars() const { return model_.num_vars(); }
    Index num_factors() const { return model_.num_factors(); }
    State states(Index i) const { return model_.states(i); }
    std::size_t first_state(Index i) const { return model_.state_offset(i); }
    Span<const Index> scope(Index f) const { return model_.scope(f); }
    Span<const Index> factors_around(Index i) const { return model_.factors_of(i); }
    const double* table(Index f) const { return model_.table(f).data(); }
    double zero(Index f) const { return model_.zero_of_table(model_.table_id(f)); }
    bool may_have_zeros(Index f) const { return watched_[f]; }

private:
    const Model& model_;
    std::vector<bool> watched_;
};

class StateLists {
public:
    StateLists() = default;

    /// Applies the findings, and then the zeros of the `active` factors. Throws `ImpossibleEvidence` if no state is
    /// left.
    StateLists(const Model& model, const Findings& findings, const std::vector<bool>& active, const Progress& progress)
        : states_(model.total_states(), 0), ranges_(model.num_vars()) {
        const ActiveTables tables(model, active);
        ArcConsistency possible(tables);
        for (const auto& [i, seen] : findings.observed) {
            for (State s = 0; s < model.states(i); ++s) {
                if (s != seen) possible.remove(i, s);
            }
        }
        for (const auto& [i, weights] : findings.likelihoods) {
            for (State s = 0; s < model.states(i); ++s) {
                if (weights[s] == 0) possible.remove(i, s);
            }
        }
        if (!possible.propagate(progress)) throw ImpossibleEvidence();
        for (Index i = 0; i < model.num_vars(); ++i) {
            progress.check_at(i);
            Range& range = ranges_[i] = {model.state_offset(i), 0, model.states(i)};
            for (State s = 0; s < range.all; ++s) {
                if (possible.has(i, s)) states_[range.first + range.count++] = s;
            }
        }
    }

    /// In increasing order.
    Span<const State> operator[](Index i) const { return {states_.data() + ranges_[i].first, ranges_[i].count}; }

    bool whole(Span<const Index> scope) const {
        return std::all_of(scope.begin(), scope.end(), [&](Index i) { return ranges_[i].count == ranges_[i].all; });
    }

    void keep_only(Index i, State state) {
        states_[ranges_[i].first] = state;
        ranges_[i].count = 1;
    }

    /// Calls `visit(offset)`, in order, for the entries that remain of a table over `scope`.
    template <class Visit>
    void each_entry(Span<const Index> scope, Visit&& visit) const {
        Walk walk(*this, scope);
        const auto [states, count, stride, unused] = walk.axes[0];
        do {
            for (std::size_t k = 0, start = walk.start; k < count; ++k) visit(start + states[k] * stride);
        } while (walk.next());
    }

private:
    struct Range {
        std::size_t first;
        State count, all;
    };

    /// The rows of a table along the first of its axes that have several states left.
    struct Walk {
        struct FreeAxis {
            const State* states;
            std::size_t count, stride, at;
        };
        FreeAxis axes[48];  // a table has at most 2^40 entries
        std::size_t used = 0, start = 0;

        [[gnu::noinline]] Walk(const StateLists& lists, Span<const Index> scope) {
            static constexpr State only = 0;
            axes[0] = {&only, 1, 0, 0};
            std::size_t stride = 1;
            for (const Index i : scope) {
                const Span<const State> states = lists[i];
                if (states.size() == 1 || used > 0) start += states[0] * stride;
                if (states.size() > 1) axes[used++] = {states.data(), states.size(), stride, 0};
                stride *= lists.ranges_[i].all;
            }
        }

        bool next() {
            for (FreeAxis* axis = axes + 1; axis < axes + used; ++axis) {
                start -= axis->states[axis->at] * axis->stride;
                if (++axis->at == axis->count) axis->at = 0;
                start += axis->states[axis->at] * axis->stride;
                if (axis->at > 0) return true;
            }
            return false;
        }
    };

    Buffer<State> states_;
    Buffer<Range> ranges_;
};

}  // namespace factorix::detail::jtree
