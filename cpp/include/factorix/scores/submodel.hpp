// A model cut down to some states of some variables, with the others held fixed. Simplifying, pruning, conditioning,
// searching a neighbourhood and fusing two assignments all come to this.
#pragma once
#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include <factorix/scores/domains.hpp>

namespace factorix::detail {

/// Variables, in ascending order, each with the states that it keeps, in ascending order.
struct Selection {
    std::vector<Index> vars;
    IndexLists states;

    void add_whole(Index i, State count) {
        vars.push_back(i);
        for (State s = 0; s < count; ++s) states.push(s);
        states.close();
    }
};

struct Submodel {
    ScoreModel model;
    Selection kept;

    /// Writes `own` into an assignment of the larger model.
    void lift(const Assignment& own, Assignment& whole) const {
        for (Index i = 0; i < own.size(); ++i) whole[kept.vars[i]] = kept.states[i][own[i]];
    }

    /// The part of `whole`, whose states must have been kept, that is in this model.
    Assignment project(const Assignment& whole) const {
        Assignment own(kept.vars.size());
        for (Index i = 0; i < own.size(); ++i) {
            const Span<const State> states = kept.states[i];
            own[i] = static_cast<State>(std::find(states.begin(), states.end(), whole[kept.vars[i]]) - states.begin());
        }
        return own;
    }
};

/// Cuts submodels from one model, each in a time that depends on its own size only.
class Cutter {
public:
    explicit Cutter(const ScoreModel& model) : model_(model), local_(model.num_vars(), no_index) {}

    /// The terms that depend on the selected variables, with the rest as in `x`. Factors on one scope are merged.
    Submodel cut(Selection selection, const Assignment& x) {
        Submodel part{{}, std::move(selection)};
        ScoreModel& out = part.model;
        const Selection& kept = part.kept;
        for (Index i = 0; i < kept.vars.size(); ++i) {
            local_[kept.vars[i]] = i;
            out.add_variable(static_cast<State>(kept.states[i].size()));
            for (State s = 0; s < out.states(i); ++s) {
                out.unary[out.offset[i] + s] = model_.unary_of(kept.vars[i])[kept.states[i][s]];
            }
        }
        copied_.clear();
        for (Index i = 0; i < kept.vars.size(); ++i) add_factors_led_by(i, part, x);
        for (const Index i : kept.vars) local_[i] = no_index;
        out.link();
        return part;
    }

    /// The same with a constant for all other terms, so that scores agree with those of the whole model.
    Submodel cut_with_constant(Selection selection, const Assignment& x) {
        std::vector<bool> free(model_.num_vars());
        for (const Index i : selection.vars) free[i] = true;
        Submodel part = cut(std::move(selection), x);
        double& constant = part.model.constant = model_.constant;
        for (Index i = 0; i < model_.num_vars(); ++i) constant += free[i] ? 0 : model_.unary_of(i)[x[i]];
        for (Index f = 0; f < model_.num_factors(); ++f) {
            const Span<const Index> scope = model_.scope(f);
            if (std::none_of(scope.begin(), scope.end(), [&](Index i) { return free[i]; }))
                constant += model_.value(f, x.data());
        }
        return part;
    }

private:
    /// A factor, and where its cut scope is in `scopes_`.
    struct Led {
        Index factor;
        std::size_t first, end;
    };

    /// Adds the factors whose first selected variable is i.
    void add_factors_led_by(Index i, Submodel& part, const Assignment& x) {
        scopes_.clear();
        led_.clear();
        for (const Index f : model_.factors_of[part.kept.vars[i]]) {
            const std::size_t first = scopes_.size();
            for (const Index j : model_.scope(f)) {
                if (local_[j] != no_index) scopes_.push_back(local_[j]);
            }
            if (scopes_[first] != i) continue;
            if (scopes_.size() == first + 1) {
                add_slice(f, part, x, &part.model.unary[part.model.offset[i]]);
            } else {
                led_.push_back({f, first, scopes_.size()});
            }
        }
        const auto scope_of = [&](const Led& led) {
            return Span<const Index>(&scopes_[led.first], led.end - led.first);
        };
        const auto before = [&](const Led& a, const Led& b) {
            const Span<const Index> p = scope_of(a), q = scope_of(b);
            return std::lexicographical_compare(p.begin(), p.end(), q.begin(), q.end());
        };
        if (!std::is_sorted(led_.begin(), led_.end(), before)) {
            std::sort(led_.begin(), led_.end(),
                      [&](const Led& a, const Led& b) { return a.factor < b.factor ? !before(b, a) : before(a, b); });
        }
        for (std::size_t begin = 0, end = 0; begin < led_.size(); begin = end) {
            for (++end; end < led_.size() && !before(led_[begin], led_[end]);) ++end;
            part.model.graph.scopes.add(scope_of(led_[begin]));
            add_table({&led_[begin], end - begin}, part, x);
        }
    }

    /// Gives the newest scope the sum of `factors` for its table.
    void add_table(Span<const Led> factors, Submodel& part, const Assignment& x) {
        ScoreModel& out = part.model;
        const Index f = factors[0].factor;
        const Span<const Index> scope = model_.scope(f);
        const auto whole = [&](Index j) { return local_[j] != no_index && out.states(local_[j]) == model_.states(j); };
        ScoreTable table{out.numbers.size()};
        if (factors.size() == 1 && std::all_of(scope.begin(), scope.end(), whole)) {
            const Span<const double> entries = model_.entries(f);
            const bool worth_sharing = entries.size() > 8 || model_.tables[f].band > 0;  // else a copy is quicker
            table = model_.tables[f];
            table.offset =
                worth_sharing ? copied_.emplace(table.offset, out.numbers.size()).first->second : out.numbers.size();
            if (table.offset == out.numbers.size())
                out.numbers.insert(out.numbers.end(), entries.begin(), entries.end());
        } else {
            out.numbers.resize(table.offset + out.dense_size(out.num_factors() - 1), 0.0);
            double* entries = &out.numbers[table.offset];
            for (const Led& led : factors) add_slice(led.factor, part, x, entries);
            table.has_zeros = std::count(entries, &out.numbers.back() + 1, -infinity) > 0;
        }
        out.tables.push_back(table);
    }

    void add_slice(Index f, const Submodel& part, const Assignment& x, double* into) const {
        add_axes(f, model_.scope(f).size(), 0, part.kept, x, into);
    }

    void add_axes(Index f, std::size_t axes, std::size_t at, const Selection& kept, const Assignment& x,
                  double*& into) const {
        const Index j = model_.scope(f)[axes - 1];
        for (const State s : local_[j] == no_index ? Span<const State>(&x[j], 1) : kept.states[local_[j]]) {
            if (axes == 1) {
                *into++ += model_.entry(f, at * model_.states(j) + s);
            } else {
                add_axes(f, axes - 1, at * model_.states(j) + s, kept, x, into);
            }
        }
    }

    const ScoreModel& model_;
    std::vector<Index> local_, scopes_;
    std::vector<Led> led_;
    std::unordered_map<std::size_t, std::size_t> copied_;
};

/// Beyond this many entries, factors are not given tables of their own.
inline constexpr double most_expanded_entries = 2e7;

/// What is left of a model within some domains. Its scores and its Z are those of the whole.
struct Reduction : Submodel {
    Assignment fixed;  ///< A state for every variable of the whole; it counts where the variable was not kept.

    Assignment lifted(const Assignment& own) const {
        Assignment whole = fixed;
        lift(own, whole);
        return whole;
    }

    /// Writes probabilities by this model's states as marginals of the first variables of the whole, `topology`'s.
    void lift_marginals(const std::vector<double>& own, const Topology& topology, Buffer<double>& out) const {
        out.assign(topology.total_states(), 0.0);
        for (Index i = 0; i < topology.num_vars(); ++i) out[topology.state_offset(i) + fixed[i]] = 1;
        for (Index i = 0; i < model.num_vars() && kept.vars[i] < topology.num_vars(); ++i) {
            double* marginal = &out[topology.state_offset(kept.vars[i])];
            for (State s = 0; s < model.states(i); ++s) marginal[kept.states[i][s]] = own[model.offset[i] + s];
        }
    }
};

inline Reduction reduced(const ScoreModel& model, const Domains& domains) {
    // Dropping states would give each factor of a large model a dense table of its own, so there they stay.
    const bool trim =
        model.expanded_size() <= std::max(most_expanded_entries, static_cast<double>(model.numbers.size()));
    Assignment x(model.num_vars());
    Selection selection;
    for (Index i = 0; i < model.num_vars(); ++i) {
        x[i] = domains.first(i);
        if (domains.count(i) == 1) continue;
        selection.vars.push_back(i);
        for (State s = 0; s < model.states(i); ++s) {
            if (!trim || domains.has(i, s)) selection.states.push(s);
        }
        selection.states.close();
    }
    Reduction out{Cutter(model).cut_with_constant(std::move(selection), x), x};
    for (Index i = 0; !trim && i < out.model.num_vars(); ++i) {
        for (State s = 0; s < out.model.states(i); ++s) {
            if (!domains.has(out.kept.vars[i], s)) out.model.unary[out.model.offset[i] + s] = -infinity;
        }
    }
    return out;
}

/// `model` given `findings`, less the states that zeros rule out and the variables with one state left.
inline Reduction simplified(const Model& model, const Findings& findings, const Progress& progress) {
    ScoreModel whole = score_model(model, findings, progress);
    Domains domains(whole);
    if (whole.constant == -infinity || !domains.propagate(progress)) throw ImpossibleEvidence();
    constexpr Index many_factors = 20000;  // with fewer, the copy that merges those on one scope goes unnoticed
    const std::vector<State>& states = whole.graph.states;
    if (domains.removed() > 0 || whole.num_factors() < many_factors ||
        std::count(states.begin(), states.end(), 1) > 0) {
        return reduced(whole, domains);
    }
    Reduction out;  // a copy of a large model would gain nothing
    out.fixed.resize(whole.num_vars());
    out.kept.states.reserve(whole.num_vars(), whole.unary.size());
    for (Index i = 0; i < whole.num_vars(); ++i) out.kept.add_whole(i, whole.states(i));
    out.model = std::move(whole);
    return out;
}

}  // namespace factorix::detail
