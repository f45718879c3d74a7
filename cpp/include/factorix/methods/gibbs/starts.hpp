// Where Gibbs chains start. Zeros can cut the assignments into parts that no chain moves between, and R-hat notices
// only if the chains start in different parts. So the starts are spread over every state that is possible, and a run
// is trusted only if each state of each constrained variable was taken, or proved impossible.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/scores/possible_starts.hpp>
#include <factorix/support/effort.hpp>

namespace factorix::detail {

class GibbsStarts {
public:
    GibbsStarts(PossibleStarts& possible, Random random)
        : possible_(possible), model_(possible.scores()), random_(random), taken_(model_.unary.size(), 0.0) {
        for (Index i = 0; i < model_.num_vars(); ++i) {
            for (State s = 0; s < model_.states(i) && possible.domains().count(i) > 1; ++s) {
                if (s == 0 && !possible.constrained(i)) break;
                doubtful_.emplace_back(i, s);
            }
        }
        random_.shuffle(doubtful_);
    }

    /// `count` assignments of positive probability, or at least one if they are hard to find.
    std::vector<Assignment> draw(std::size_t count, const Progress& progress) {
        std::vector<Assignment> starts;
        Effort effort("drawing the starts of the chains", progress);
        constexpr double candidates = 2000;  // that a search weighs for each decision, at most
        const double vars = model_.num_vars(), search_cost = vars * std::min(vars, candidates);
        for (std::size_t failures = 0; starts.size() < count && failures < most_failures;) {
            effort.spend(model_.unary.size());
            if (doubtful_.empty()) {
                starts.push_back(uniform());
                continue;
            }
            if (starts.size() >= enough_starts && search_cost * static_cast<double>(starts.size()) > steps_for_starts)
                break;
            std::optional<Assignment> x = starts.empty() ? possible_.any(preference(), progress) : aimed(progress);
            failures += x ? 0 : 1;
            if (!x) continue;
            for (Index i = 0; i < x->size(); ++i) ++taken_[model_.offset[i] + (*x)[i]];
            starts.push_back(std::move(*x));
        }
        spread_ = spread_ && (doubtful_.empty() || starts.size() >= enough_starts);
        return starts;
    }

    /// Whether the starts and the states with `visits` leave no sign of a part that the chains never saw.
    bool explored(const std::vector<double>& visits, const Progress& progress) {
        std::size_t searches = 0;
        for (const auto& [i, s] : doubtful_) {
            if (!is_new(i, s) || visits[model_.offset[i] + s] > 0) continue;
            if (++searches > most_proofs) return false;
            possible_.given(i, s, preference(), search_steps, progress);
            if (possible_.domains().has(i, s)) return false;
        }
        return spread_;
    }

private:
    static constexpr std::size_t enough_starts = 4;  // the fewest that R-hat is usually given
    /// A search gets some 10 ms and all of them about a second, which is in proportion to the sampling. A few that
    /// give up, or hundreds of states that each need a proof, show a model that no chain will cross.
    static constexpr double search_steps = 1e7, steps_for_starts = 1e9;
    static constexpr std::size_t most_failures = 3, most_proofs = 256;

    bool is_new(Index i, State s) const { return possible_.domains().has(i, s) && taken_[model_.offset[i] + s] == 0; }

    Assignment uniform() {
        Assignment x(model_.num_vars());
        for (Index i = 0; i < x.size(); ++i) {
            std::size_t skip = random_.below(possible_.domains().count(i));
            while (!possible_.domains().has(i, x[i]) || skip-- > 0) ++x[i];
        }
        return x;
    }

    /// Random, but first for the states that no start has had.
    std::vector<double> preference() {
        std::vector<double> scores(taken_.size());
        for (std::size_t at = 0; at < scores.size(); ++at) scores[at] = random_.uniform() + (taken_[at] == 0 ? 1 : 0);
        return scores;
    }

    /// A start with a state that no other has had, while there is one.
    std::optional<Assignment> aimed(const Progress& progress) {
        for (std::size_t tries = 0; next_ < doubtful_.size() && tries < most_proofs / 4;) {
            const auto [i, s] = doubtful_[next_++];
            if (!is_new(i, s)) continue;
            std::optional<Assignment> x = possible_.given(i, s, preference(), search_steps, progress);
            if (possible_.domains().has(i, s)) return x;
            ++tries;
        }
        const Index i = doubtful_[random_.below(doubtful_.size())].first;
        return possible_.given(i, uniform()[i], preference(), search_steps, progress);
    }

    PossibleStarts& possible_;
    const ScoreModel& model_;
    Random random_;
    std::vector<double> taken_;
    std::vector<std::pair<Index, State>> doubtful_;  // the states of the free variables that zeros constrain
    std::size_t next_ = 0;
    bool spread_ = true;
};

}  // namespace factorix::detail
