// A variable whose clauses leave it exactly one state, whatever the other variables are, is the output of a gate that
// feeds nothing. If its two literals weigh the same, it and its clauses change no count. Removing it may lay bare the
// gates behind it, and so a circuit with no constraint on its outputs vanishes.
// J.-M. Lagniez, E. Lonca and P. Marquis, "Improving model counting by leveraging definability", IJCAI 2016.
#pragma once
#include <algorithm>
#include <iterator>
#include <numeric>
#include <vector>

#include <factorix/methods/compile/formula.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail {

class GateRemover {
public:
    explicit GateRemover(const WeightedFormula& formula)
        : formula_(formula),
          clauses_with_(formula.clauses.transposed(2 * formula.num_vars())),
          gone_(formula.clauses.size()),
          holds_(formula.weights.size()) {}

    /// The formula without the gates among the `removable` variables. Each of those is left fixed at state 0.
    /// At the deadline it leaves the rest.
    IndexLists run(std::vector<bool> removable, const Progress& progress) {
        IndexLists kept;
        std::vector<Index> pending(formula_.num_vars());
        std::iota(pending.begin(), pending.end(), 0);
        constexpr std::size_t tests_a_check = 256;
        for (std::size_t tests = 1; !pending.empty(); ++tests) {
            if (tests % tests_a_check == 0) progress.check();
            if (tests % tests_a_check == 0 && progress.out_of_time()) break;
            const Index v = pending.back();
            pending.pop_back();
            if (!removable[v] || !is_gate(v)) continue;
            removable[v] = false;
            for (const Index c : own_) {
                gone_[c] = true;
                for (const Literal literal : formula_.clauses[c]) pending.push_back(variable_of(literal));
            }
            kept.push(literal_of(v, 0));
            kept.close();
        }
        for (Index c = 0; c < gone_.size(); ++c) {
            if (!gone_[c]) kept.add(formula_.clauses[c]);
        }
        return kept;
    }

private:
    /// The test is quadratic in a gate's clauses, and its search exponential. These cover an AND of any usual width and
    /// a parity of six inputs.
    static constexpr std::size_t most_clauses = 64, most_branches = 256;

    bool is_gate(Index v) {
        const Span<const Index> low = clauses_with_[literal_of(v, 0)], high = clauses_with_[literal_of(v, 1)];
        if (low.size() + high.size() > most_clauses * most_clauses) return false;
        own_.clear();
        std::copy_if(low.begin(), low.end(), std::back_inserter(own_), [&](Index c) { return !gone_[c]; });
        const std::size_t lows = own_.size();
        std::copy_if(high.begin(), high.end(), std::back_inserter(own_), [&](Index c) { return !gone_[c]; });
        if (own_.size() > most_clauses) return false;
        for (std::size_t a = 0; a < lows; ++a) {  // no assignment rules out both states
            for (std::size_t b = lows; b < own_.size(); ++b) {
                if (!clash(own_[a], own_[b], v)) return false;
            }
        }
        std::size_t branches = 0;
        return !may_allow_both(v, 0, branches);
    }

    bool clash(Index a, Index b, Index besides) {
        for (const Literal literal : formula_.clauses[a]) holds_[literal] = variable_of(literal) != besides;
        const Span<const Literal> other = formula_.clauses[b];
        const bool found = std::any_of(other.begin(), other.end(), [&](Literal l) { return holds_[negated(l)]; });
        for (const Literal literal : formula_.clauses[a]) holds_[literal] = false;
        return found;
    }

    /// Whether the other variables might satisfy the clauses from `first` on, without the help of v.
    bool may_allow_both(Index v, std::size_t first,
                        std::size_t& branches) {  // NOLINT(misc-no-recursion): `most_clauses` deep
        if (first == own_.size() || ++branches > most_branches * most_clauses) return true;
        const Span<const Literal> clause = formula_.clauses[own_[first]];
        if (std::any_of(clause.begin(), clause.end(), [&](Literal l) { return holds_[l]; }))
            return may_allow_both(v, first + 1, branches);
        return std::any_of(clause.begin(), clause.end(), [&](Literal literal) {
            if (variable_of(literal) == v || holds_[negated(literal)]) return false;
            holds_[literal] = true;
            const bool allows = may_allow_both(v, first + 1, branches);
            holds_[literal] = false;
            return allows;
        });
    }

    const WeightedFormula& formula_;
    IndexLists clauses_with_;
    std::vector<bool> gone_, holds_;
    std::vector<Index> own_;
};

}  // namespace factorix::detail
