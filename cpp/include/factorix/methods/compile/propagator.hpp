// Unit propagation with two watched literals (M. Moskewicz and others, "Chaff", DAC 2001), and a clause learnt from
// each conflict at its first unique implication point (J. Marques-Silva and K. Sakallah, "GRASP", IEEE Trans. Comput.
// 48(5), 1999). Learnt clauses that span the most levels are forgotten first (G. Audemard and L. Simon, IJCAI 2009).
#pragma once
#include <algorithm>
#include <cassert>
#include <cstdint>
#include <optional>
#include <vector>

#include <factorix/methods/compile/formula.hpp>

namespace factorix::detail {

class UnitPropagator {
public:
    explicit UnitPropagator(const WeightedFormula& formula)
        : activity(formula.num_vars()),
          truth_(formula.weights.size()),
          watches_(truth_.size()),
          level_(formula.num_vars()),
          reason_(formula.num_vars()),
          seen_(formula.num_vars()) {
        for (Index c = 0; c < formula.clauses.size(); ++c) {
            const Span<const Literal> clause = formula.clauses[c];
            if (clause.size() > 1) attach(clause, 0);
            if (clause.empty() || (clause.size() == 1 && !assume(clause[0]))) refuted = true;
        }
        refuted = refuted || !propagate();
    }

    Index num_vars() const { return static_cast<Index>(level_.size()); }
    bool holds(Literal literal) const { return truth_[literal] > 0; }
    bool fails(Literal literal) const { return truth_[literal] < 0; }
    bool is_free(Index v) const { return truth_[literal_of(v, 0)] == 0; }
    Index level() const { return static_cast<Index>(level_begin_.size()); }
    const std::vector<Literal>& trail() const { return trail_; }
    /// What the current level has set.
    Span<const Literal> newest() const {
        const std::size_t begin = level_begin_.empty() ? 0 : level_begin_.back();
        return {trail_.data() + begin, trail_.size() - begin};
    }

    /// Opens a level at which the free `literal` holds.
    void decide(Literal literal) {
        assert(is_free(variable_of(literal)));
        level_begin_.push_back(trail_.size());
        set(literal, {});
    }

    /// Sets a literal that the formula alone implies. Returns false if its negation holds.
    bool assume(Literal literal) {
        if (truth_[literal] == 0) {
            set(literal, {});
            level_[variable_of(literal)] = 0;
        }
        return holds(literal);
    }

    /// Undoes the levels above `kept`.
    void backtrack(Index kept) {
        if (kept >= level()) return;
        for (; trail_.size() > level_begin_[kept]; trail_.pop_back())
            truth_[trail_.back()] = truth_[negated(trail_.back())] = 0;
        level_begin_.resize(kept);
        head_ = trail_.size();
    }

    /// Returns false at a conflict.
    bool propagate() {
        while (head_ < trail_.size()) {
            if (!visit_watches(negated(trail_[head_++]))) return false;
        }
        return true;
    }

    /// Learns a clause from the last conflict, which must be above level 0. Returns the lowest level at which it
    /// implies its first literal; or nothing, if the conflict owes nothing to the current level's decision.
    std::optional<Index> learn() {
        learnt_.assign(1, 0);
        std::size_t open = 0, at = trail_.size();
        const auto meet = [&](Literal literal) {
            const Index v = variable_of(literal);
            if (seen_[v] != 0 || level_[v] == 0) return;
            seen_[v] = 1;
            involved.push_back(v);
            if (level_[v] == level())
                ++open;
            else
                learnt_.push_back(literal);
        };
        involved.clear();
        meet(conflict_literal_);
        each_cause(conflict_, meet);
        if (open == 0) {
            for (const Index v : involved) seen_[v] = 0;
            return std::nullopt;
        }
        while (true) {
            while (seen_[variable_of(trail_[--at])] == 0) {
            }
            if (--open == 0) break;
            each_cause(reason_[variable_of(trail_[at])], meet);
        }
        learnt_[0] = negated(trail_[at]);
        drop_implied_literals();
        for (const Index v : involved) {
            seen_[v] = 0;
            ++activity[v];
        }
        steps += static_cast<double>(steps_a_literal * involved.size());
        if (++conflicts % decay_period == 0) {
            for (float& score : activity) score /= 2;
        }
        return keep_learnt();
    }

    /// After backtracking, sets what the last learnt clause implies. Returns false if that is a conflict.
    bool assert_learnt() {
        if (learnt_.size() == 1) return assume(learnt_[0]);
        if (truth_[learnt_[0]] == 0) set(learnt_[0], learnt_reason_);
        return holds(learnt_[0]);
    }

    bool refuted = false;         ///< The formula has no solution.
    std::vector<float> activity;  ///< How often each variable was in a recent conflict.
    std::vector<Index> involved;  ///< The variables of the last one.
    std::vector<Literal> units;   ///< The learnt clauses of one literal.
    std::size_t conflicts = 0;
    double steps = 0;

private:
    static constexpr std::size_t decay_period = 128;                      // conflicts, as in Chaff's order of magnitude
    static constexpr std::size_t steps_a_literal = 8, steps_a_watch = 2;  // both are branches that cannot be foreseen
    static constexpr Index glue = 2;  // a clause that spans so few levels is always kept

    /// A long clause with one of its other literals; or `no_index`, with the other literal of a clause of two.
    struct Watch {
        Index clause = no_index;
        Literal other = no_index;
    };
    struct Clause {
        std::vector<Literal> literals;  ///< The first two are watched, and the first is the one that it implies.
        Index levels = 0;               ///< That it spanned when it was learnt; 0 for a given clause.
    };

    void set(Literal literal, Watch reason) {
        truth_[literal] = 1;
        truth_[negated(literal)] = -1;
        level_[variable_of(literal)] = level();
        reason_[variable_of(literal)] = reason;
        trail_.push_back(literal);
    }

    /// Returns the clause as a reason for its first literal.
    Watch attach(Span<const Literal> literals, Index levels) {
        Index id = no_index;
        if (literals.size() > 2) {
            if (vacant_.empty()) {
                vacant_.push_back(static_cast<Index>(clauses_.size()));
                clauses_.emplace_back();
            }
            id = vacant_.back();
            vacant_.pop_back();
            clauses_[id] = {literals.to_vector(), levels};
        }
        watches_[literals[0]].push_back({id, literals[1]});
        watches_[literals[1]].push_back({id, literals[0]});
        return {id, literals[1]};
    }

    /// Visits the false literals that made a clause imply its first.
    template <class Visit>
    void each_cause(Watch reason, const Visit& visit) const {
        if (reason.clause == no_index) return visit(reason.other);
        const std::vector<Literal>& literals = clauses_[reason.clause].literals;
        std::for_each(literals.begin() + 1, literals.end(), visit);
    }

    bool visit_watches(Literal falsified) {
        std::vector<Watch>& list = watches_[falsified];
        const std::int8_t* const truth = truth_.data();
        std::size_t work = steps_a_literal + steps_a_watch * list.size();
        Watch *watch = list.data(), *end = watch + list.size();
        while (watch != end) {
            if (truth[watch->other] <= 0 && watch->clause != no_index) {
                std::vector<Literal>& literals = clauses_[watch->clause].literals;
                watch->other = literals[0] ^= literals[1] ^ falsified;  // whichever of the two is not `falsified`
                literals[1] = falsified;
                auto next = truth[watch->other] > 0 ? literals.end() : literals.begin() + 2;
                while (next != literals.end() && truth[*next] < 0) ++next;
                work += steps_a_literal;
                if (next != literals.end()) {
                    std::swap(literals[1], *next);
                    watches_[literals[1]].push_back(std::exchange(*watch, *--end));
                    continue;
                }
            }
            if (truth[watch->other] < 0) break;
            if (truth[watch->other] == 0) set(watch->other, {watch->clause, falsified});
            ++watch;
        }
        const bool conflict = watch != end;
        if (conflict) {
            conflict_ = {watch->clause, falsified};
            conflict_literal_ = watch->other;
        }
        list.erase(list.begin() + (end - list.data()), list.end());
        steps += static_cast<double>(work);
        return !conflict;
    }

    /// A literal goes if all its causes are in the clause too.
    void drop_implied_literals() {
        const auto implied = [&](Literal literal) {
            const Watch reason = reason_[variable_of(literal)];
            bool all = reason.other != no_index;
            if (all)
                each_cause(reason, [&](Literal l) {
                    all = all && (seen_[variable_of(l)] != 0 || level_[variable_of(l)] == 0);
                });
            return all;
        };
        learnt_.erase(std::remove_if(learnt_.begin() + 1, learnt_.end(), implied), learnt_.end());
    }

    Index keep_learnt() {
        if (learnt_.size() == 1) {
            units.push_back(learnt_[0]);
            return 0;
        }
        const auto level_of = [&](Literal literal) { return level_[variable_of(literal)]; };
        std::sort(learnt_.begin() + 1, learnt_.end(),
                  [&](Literal a, Literal b) { return std::pair(level_of(a), a) > std::pair(level_of(b), b); });
        Index levels = 1;
        for (std::size_t k = 1; k < learnt_.size(); ++k)
            levels += level_of(learnt_[k]) != level_of(learnt_[k - 1]) ? 1 : 0;
        if (conflicts >= next_forgetting_) forget();
        learnt_reason_ = attach(learnt_, levels);
        return level_of(learnt_[1]);
    }

    /// Forgets the worse half of the learnt clauses, but none that is a reason now. The interval grows, as in Glucose.
    void forget() {
        constexpr std::size_t growth = 300;
        next_forgetting_ = conflicts + (interval_ += growth);
        std::vector<std::pair<Index, Index>> ranked;
        for (Index id = 0; id < clauses_.size(); ++id) {
            if (clauses_[id].levels <= glue) continue;
            const Literal first = clauses_[id].literals[0];
            if (!holds(first) || reason_[variable_of(first)].clause != id) ranked.emplace_back(clauses_[id].levels, id);
        }
        std::sort(ranked.begin(), ranked.end());
        for (std::size_t k = ranked.size() / 2; k < ranked.size(); ++k) {
            clauses_[ranked[k].second] = {};
            vacant_.push_back(ranked[k].second);
        }
        const auto forgotten = [&](Watch watch) {
            return watch.clause != no_index && clauses_[watch.clause].literals.empty();
        };
        for (std::vector<Watch>& list : watches_)
            list.erase(std::remove_if(list.begin(), list.end(), forgotten), list.end());
    }

    std::vector<std::int8_t> truth_;  // by literal: 1, -1, or 0 if its variable is free
    std::vector<std::vector<Watch>> watches_;
    std::vector<Clause> clauses_;
    std::vector<Index> level_, vacant_;
    std::vector<Watch> reason_;
    std::vector<std::uint8_t> seen_;
    std::vector<Literal> trail_, learnt_;
    std::vector<std::size_t> level_begin_;
    std::size_t head_ = 0, interval_ = 2000, next_forgetting_ = interval_;
    Watch conflict_, learnt_reason_;
    Literal conflict_literal_ = 0;
};

}  // namespace factorix::detail
