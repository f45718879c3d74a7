// Starting points for methods that must never stand on a zero of the model.
#pragma once
#include <optional>
#include <vector>

#include <factorix/scores/domains.hpp>

namespace factorix::detail {

class PossibleStarts {
public:
    /// Throws `ImpossibleEvidence` if arc consistency leaves some variable no state.
    PossibleStarts(const Model& model, const Findings& findings, const Progress& progress)
        : scores_(score_model(model, findings, progress)), domains_(scores_), search_(scores_) {
        if (scores_.constant == -infinity || !domains_.propagate(progress)) throw ImpossibleEvidence();
    }
    PossibleStarts(const PossibleStarts&) = delete;
    PossibleStarts& operator=(const PossibleStarts&) = delete;

    const ScoreModel& scores() const { return scores_; }
    /// The states that are not known to be impossible.
    const Domains& domains() const { return domains_; }

    /// Whether a zero ties the variable to another.
    bool constrained(Index i) const {
        const Span<const Index> factors = scores_.factors_of[i];
        return std::any_of(factors.begin(), factors.end(), [&](Index f) { return scores_.tables[f].has_zeros; });
    }

    /// An assignment of positive probability, if possible of states with a high `preference`. Throws
    /// `ImpossibleEvidence` if there is none, and `OutOfTime` if the search gives up.
    Assignment any(const std::vector<double>& preference, const Progress& progress) {
        // Each restart is twice as long, from a fraction of a millisecond up to about a second in all.
        constexpr double first_steps = 1e5, steps_before_lowest = 1e6, most_steps = 5e8;
        // Parity checks defeat a search that follows the caller's wishes, yet the lowest states satisfy them.
        const std::vector<double> lowest(preference.size(), 0.0);
        for (double steps = first_steps; steps < most_steps && !progress.out_of_time(); steps *= 2) {
            if (auto x = search_.run(preference, steps, progress)) return std::move(*x);
            if (auto x = steps > steps_before_lowest ? search_.run(lowest, steps, progress) : std::nullopt)
                return std::move(*x);
        }
        throw OutOfTime("the search for an assignment of positive probability to start from gave up; try method 'bp'");
    }

    /// The same with variable i in state s, or nothing after about `steps`. If there is none, the state is removed.
    std::optional<Assignment> given(Index i, State s, const std::vector<double>& preference, double steps,
                                    const Progress& progress) {
        double* unary = &scores_.unary[scores_.offset[i]];
        std::vector<double> saved = scores_.unary_of(i).to_vector();
        for (State other = 0; other < saved.size(); ++other) unary[other] = other == s ? saved[s] : -infinity;
        std::optional<Assignment> x;
        try {
            // Five restarts, each twice as long.
            for (double tried = steps / 16; !x && tried <= steps && !progress.out_of_time(); tried *= 2)
                x = search_.run(preference, tried, progress);
        } catch (const ImpossibleEvidence&) {
            saved[s] = -infinity;
            domains_.remove(i, s);
            if (!domains_.propagate(progress)) throw;
        }
        std::copy(saved.begin(), saved.end(), unary);
        return x;
    }

private:
    ScoreModel scores_;
    Domains domains_;
    PossibleSearch search_;
};

}  // namespace factorix::detail
