// A model as a weighted formula with the same Z. A variable of two states is one Boolean variable, and any other has an
// indicator for each state, exactly one of which holds. A table is scaled to a largest entry of 1 and cut into blocks
// of equal entries. A block of zeros is a clause. Any other block below 1 gets a parameter: a Boolean variable that
// holds exactly in that block, and weighs what its entries do. So each assignment of the model extends to one solution.
// M. Chavira and A. Darwiche, "On probabilistic inference by weighted model counting", Artif. Intell. 172, 2008.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/methods/compile/formula.hpp>
#include <factorix/model/evidence.hpp>
#include <factorix/support/effort.hpp>

namespace factorix::detail {

class FormulaEncoding {
public:
    /// With `by_entry`, every positive entry has a parameter of its own, and no weight is set: the formula then serves
    /// any tables with these zeros, and gives their expected counts.
    FormulaEncoding(const Model& model, bool by_entry, Effort& effort) {
        for (Index i = 0; i < model.num_vars(); ++i) {
            add_states(model.states(i));
            effort.spend(Effort::item * model.states(i), bytes());
        }
        for (Index f = 0; f < model.num_factors(); ++f) add_factor(model, f, by_entry, effort);
    }

    /// Multiplies in the findings' weights, of which some may be 0.
    void weigh(const Model& model, const Findings& findings, std::vector<Wide>& weights) const {
        for (const auto& [i, seen] : findings.observed) weights[negated(states[model.state_offset(i) + seen])] = 0;
        for (const auto& [i, likelihood] : findings.likelihoods) {
            for (State s = 0; s < likelihood.size(); ++s) weights[states[model.state_offset(i) + s]] *= likelihood[s];
        }
    }

    /// Makes the findings part of the formula, whose weights stay positive.
    void absorb(const Model& model, const Findings& findings) {
        weigh(model, findings, formula.weights);
        for (Literal literal = 0; literal < formula.weights.size(); ++literal) {
            if (!formula.weights[literal].is_zero()) continue;
            formula.weights[literal] = 1;
            add_clause({negated(literal)});
        }
    }

    Assignment decoded(const Model& model, const Assignment& solution) const {
        Assignment x(model.num_vars());
        for (Index i = 0; i < x.size(); ++i) {
            const Literal* literals = &states[model.state_offset(i)];
            while (solution[variable_of(literals[x[i]])] != literals[x[i]] % 2) ++x[i];
        }
        return x;
    }

    WeightedFormula formula;
    std::vector<Literal> states;   ///< For each state of each variable.
    std::vector<Literal> entries;  ///< With `by_entry`, for each entry of each factor in turn; `no_index` for a zero.

private:
    /// With the copies and the lists that a search makes of the formula.
    double bytes() const {
        constexpr std::size_t bytes_a_literal = 64, bytes_a_variable = 400;
        return static_cast<double>(bytes_a_literal * formula.clauses.total() + bytes_a_variable * formula.num_vars());
    }

    void add_clause(std::initializer_list<Literal> literals) {
        formula.clauses.add({literals.begin(), literals.size()});
    }

    void add_states(State count) {
        const std::size_t first = states.size();
        if (count == 2) states.push_back(literal_of(formula.num_vars(), 0));
        while (states.size() < first + count) states.push_back(literal_of(formula.add_variable(), 1));
        if (count == 2) return;
        formula.clauses.add({&states[first], count});
        // Indicators exclude each other in pairs. So that those stay few, each group hands on whether one has held.
        constexpr std::size_t group_size = 32;
        std::vector<Literal> group;
        for (std::size_t k = first; k < states.size(); ++k) {
            if (group.size() == group_size) {
                std::transform(group.begin(), group.end(), group.begin(), negated);
                group = {negated(conjunction(group))};
            }
            for (const Literal other : group) add_clause({negated(other), negated(states[k])});
            group.push_back(states[k]);
        }
    }

    /// A literal that holds exactly where all of these do.
    Literal conjunction(const std::vector<Literal>& literals) {
        if (literals.size() == 1) return literals[0];
        const Literal all = literal_of(formula.add_variable(), 1);
        for (const Literal literal : literals) add_clause({negated(all), literal});
        formula.clauses.push(all);
        forbid(literals);
        return all;
    }

    void forbid(const std::vector<Literal>& literals) {
        for (const Literal literal : literals) formula.clauses.push(negated(literal));
        formula.clauses.close();
    }

    void add_factor(const Model& model, Index f, bool by_entry, Effort& effort) {
        const Span<const double> table = model.table(f);
        const double zero = model.zero_of_table(model.table_id(f));
        const auto peak = static_cast<std::size_t>(std::max_element(table.begin(), table.end()) - table.begin());
        if (table[peak] == zero) throw ImpossibleEvidence();
        if (!by_entry) formula.constant *= model.wide(f, peak);
        covered_.assign(table.size(), false);
        for (std::size_t at = 0; at < table.size(); ++at) {
            if (by_entry) entries.push_back(no_index);
            if (covered_[at] || (!by_entry && table[at] == table[peak])) continue;
            const bool is_zero = table[at] == zero;
            // Clauses may overlap, which makes them shorter; the blocks of parameters must not.
            grow_block(model, f, at, [&](std::size_t other) {
                return table[other] == table[at] && (is_zero || (!by_entry && !covered_[other]));
            });
            effort.spend(Effort::item + model.scope(f).size() * block_.size(), bytes());
            if (is_zero) {
                forbid(literals_);
            } else if (by_entry) {
                entries.back() = conjunction(literals_);
            } else {
                const Literal parameter = conjunction(literals_);
                formula.weights[parameter] *= model.wide(f, at) / model.wide(f, peak);
            }
        }
        effort.spend(table.size());
    }

    /// Starts from entry `at`, and frees each variable in turn if all the entries that this adds may `join`.
    /// `literals_` has the states of the others.
    template <class Joins>
    void grow_block(const Model& model, Index f, std::size_t at, const Joins& joins) {
        block_.assign(1, at);
        literals_.clear();
        for (const Index i : model.scope(f)) {
            const std::size_t stride = stride_of(model, f, i), own = at / stride % model.states(i),
                              before = block_.size();
            bool all = true;
            for (std::size_t s = 0; all && s < model.states(i); ++s) {
                for (std::size_t k = 0; all && s != own && k < before; ++k) {
                    block_.push_back(block_[k] + s * stride - own * stride);
                    all = joins(block_.back());
                }
            }
            if (all) continue;
            block_.resize(before);
            literals_.push_back(states[model.state_offset(i) + own]);
        }
        for (const std::size_t entry : block_) covered_[entry] = true;
    }

    std::vector<bool> covered_;
    std::vector<std::size_t> block_;
    std::vector<Literal> literals_;
};

}  // namespace factorix::detail
