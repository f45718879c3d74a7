// The independent parts of what a partial assignment leaves of a formula. A part is known by its variables and by its
// clauses that have lost a literal; the others follow from the variables. Learnt clauses play no part in this.
// M. Thurley, "sharpSAT: counting models with advanced component caching and implicit BCP", SAT 2006.
#pragma once
#include <algorithm>
#include <cstdint>
#include <vector>

#include <factorix/methods/compile/propagator.hpp>

namespace factorix::detail {

/// Its variables and then its long clauses, each ascending, among `ComponentSplitter`'s items.
struct FormulaPart {
    std::size_t first = 0;
    Index vars = 0, clauses = 0;
};

class ComponentSplitter {
public:
    /// No clause of `formula` but its units has a variable that `state` fixes.
    ComponentSplitter(const WeightedFormula& formula, const UnitPropagator& state)
        : occurrences(formula.num_vars()),
          cut_to_two(formula.weights.size()),
          state_(state),
          free_(formula.num_vars() / word_bits + 1),
          unmet_(free_),
          group_(formula.num_vars()) {
        std::vector<std::vector<Index>> neighbours(formula.num_vars());
        for (Index c = 0; c < formula.clauses.size(); ++c) {
            const Span<const Literal> open = formula.clauses[c];
            assert(open.size() < 2 || state.is_free(variable_of(open[0])));
            if (open.size() > 2) long_.add(open);
            for (std::size_t k = 0; open.size() == 2 && k < 2; ++k)
                neighbours[variable_of(open[k])].push_back(variable_of(open[1 - k]));
        }
        for (std::vector<Index>& around : neighbours) {
            std::sort(around.begin(), around.end());
            for (const Index u : around) {
                if (words_.size() == word_begin_.back() || words_.back().place != u / word_bits)
                    words_.push_back({0, u / word_bits});
                words_.back().bits |= bit(u);
            }
            word_begin_.push_back(words_.size());
        }
        for (Index v = 0; v < formula.num_vars(); ++v) items_.push_back(v);
        for (Index c = 0; c < long_.size(); ++c) items_.push_back(2 * c);
        parts.push_back({0, formula.num_vars(), long_.size()});
        open_literals_.resize(long_.total() + 1);
        open_clauses_.resize(long_.size() + 1);
    }

    Span<const Index> variables(const FormulaPart& part) const { return {items_.data() + part.first, part.vars}; }
    /// Each is twice its number, plus 1 if it has lost a literal.
    Span<const Index> clauses(const FormulaPart& part) const {
        return {items_.data() + part.first + part.vars, part.clauses};
    }

    /// Appends to `parts` those that are left of `whole`, the smallest first. A variable in no open clause goes to
    /// `lone`.
    void split(FormulaPart whole, std::vector<Index>& lone) {
        open_vars_.clear();
        for (const Index v : variables(whole)) {
            if (!state_.is_free(v)) continue;
            open_vars_.push_back(v);
            free_[v / word_bits] |= bit(v);
            unmet_[v / word_bits] |= bit(v);
        }
        const Span<OpenClause> open = list_open_clauses(whole);
        join_by_pairs();
        join_by_clauses(open);
        for (const Index v : open_vars_) free_[v / word_bits] = 0;
        gather(open, lone);
        steps += static_cast<double>(steps_a_variable * whole.vars + steps_a_clause * whole.clauses);
    }

    /// Forgets all parts but the first `count`.
    void truncate(std::size_t count) {
        for (; parts.size() > count; parts.pop_back()) used_ = std::min(used_, parts.back().first);
    }

    double bytes() const { return static_cast<double>(sizeof(Index) * items_.capacity()); }

    std::vector<FormulaPart> parts;  ///< A stack, with the whole formula at the bottom.
    std::vector<Index> occurrences;  ///< Of each variable in the open clauses, when its part was made.
    std::vector<Index> cut_to_two;   ///< For each literal, how many of those were long and had two literals left.
    double steps = 0;

private:
    static constexpr Index word_bits = 64;
    static constexpr std::size_t steps_a_variable = 12, steps_a_clause = 6;

    /// Some of a variable's neighbours through clauses of two literals.
    struct Word {
        std::uint64_t bits;
        Index place;
    };
    struct OpenClause {
        Index item, length, group;
    };
    struct Group {
        Index parent;
        FormulaPart part;
    };

    static std::uint64_t bit(Index v) { return std::uint64_t{1} << (v % word_bits); }

    /// Baseline x86-64 has no instruction for it, and the library's call is slower than this.
    static Index count_bits(std::uint64_t x) {
        x -= (x >> 1) & 0x5555555555555555;
        x = (x & 0x3333333333333333) + ((x >> 2) & 0x3333333333333333);
        return static_cast<Index>((((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101) >> 56);
    }

    Index root(Index g) {
        while (groups_[g].parent != g) g = groups_[g].parent = groups_[groups_[g].parent].parent;
        return g;
    }

    void join_by_pairs() {
        groups_.clear();
        for (const Index start : open_vars_) {
            if ((unmet_[start / word_bits] & bit(start)) == 0) continue;
            unmet_[start / word_bits] ^= bit(start);
            const auto group = static_cast<Index>(groups_.size());
            groups_.push_back({group, {}});
            for (pending_.assign(1, start); !pending_.empty();) {
                const Index v = pending_.back();
                pending_.pop_back();
                Index count = 0;
                for (std::size_t k = word_begin_[v]; k < word_begin_[v + 1]; ++k) {
                    const auto [bits, place] = words_[k];
                    count += count_bits(bits & free_[place]);
                    for (std::uint64_t met = bits & unmet_[place]; met != 0; met &= met - 1) {
                        pending_.push_back(place * word_bits + static_cast<Index>(__builtin_ctzll(met)));
                    }
                    unmet_[place] &= ~bits;
                }
                occurrences[v] = count;
                cut_to_two[literal_of(v, 0)] = cut_to_two[literal_of(v, 1)] = 0;
                group_[v] = group;
            }
        }
    }

    /// The long clauses that no literal satisfies, with their free literals end to end in `open_literals_`. Which those
    /// are cannot be foreseen, so all are written, and the others then overwritten.
    Span<OpenClause> list_open_clauses(const FormulaPart& whole) {
        OpenClause* open = open_clauses_.data();
        Literal* literals = open_literals_.data();
        for (const Index item : clauses(whole)) {
            const Span<const Literal> clause = long_[item / 2];
            Index length = 0, satisfied = 0;
            for (const Literal literal : clause) {
                literals[length] = literal;
                length += state_.fails(literal) ? 0 : 1;
                satisfied |= state_.holds(literal) ? 1 : 0;
            }
            *open = {item | (length < clause.size() ? 1 : 0), length, no_index};
            open += 1 - satisfied;
            literals += std::size_t{length} * (1 - satisfied);
        }
        return {open_clauses_.data(), static_cast<std::size_t>(open - open_clauses_.data())};
    }

    void join_by_clauses(Span<OpenClause> open) {
        const Literal* literal = open_literals_.data();
        std::size_t apart = groups_.size();
        for (OpenClause& clause : open) {
            Index joined = apart > 1 ? root(group_[variable_of(*literal)]) : 0;
            for (const Literal* const end = literal + clause.length; literal != end; ++literal) {
                ++occurrences[variable_of(*literal)];
                cut_to_two[*literal] += clause.length == 2 ? 1 : 0;
                if (apart == 1) continue;
                const Index group = group_[variable_of(*literal)] = root(group_[variable_of(*literal)]);
                apart -= group != joined ? 1 : 0;
                groups_[std::max(group, joined)].parent = std::min(group, joined);
                joined = std::min(group, joined);
            }
            clause.group = joined;
        }
    }

    void gather(Span<OpenClause> open, std::vector<Index>& lone) {
        for (Group& group : groups_) group.parent = groups_[group.parent].parent;  // a parent comes before its child
        for (const Index v : open_vars_) ++groups_[group_[v] = groups_[group_[v]].parent].part.vars;
        for (OpenClause& clause : open) ++groups_[clause.group = groups_[clause.group].parent].part.clauses;
        const std::size_t first = parts.size();
        used_ = std::max<std::size_t>(used_, parts[0].vars + parts[0].clauses);
        for (Group& group : groups_) {
            if (group.part.vars < 2) continue;
            group.part.first = std::exchange(used_, used_ + group.part.vars + group.part.clauses);
            parts.push_back(group.part);
        }
        items_.resize(std::max(items_.size(), used_));
        for (const Index v : open_vars_) {
            FormulaPart& part = groups_[group_[v]].part;
            if (part.vars == 1)
                lone.push_back(v);
            else
                items_[part.first++] = v;
        }
        for (const OpenClause& clause : open) items_[groups_[clause.group].part.first++] = clause.item;
        std::sort(parts.begin() + static_cast<std::ptrdiff_t>(first), parts.end(),
                  [](const FormulaPart& a, const FormulaPart& b) {
                      return std::pair(a.vars, a.first) < std::pair(b.vars, b.first);
                  });
    }

    const UnitPropagator& state_;
    IndexLists long_;
    std::vector<Word> words_;
    std::vector<std::size_t> word_begin_{0};
    std::vector<std::uint64_t> free_, unmet_;
    std::vector<Index> group_, items_, open_vars_, pending_;
    std::vector<OpenClause> open_clauses_;
    std::vector<Literal> open_literals_;
    std::vector<Group> groups_;
    std::size_t used_ = 0;  // of `items_`
};

}  // namespace factorix::detail
