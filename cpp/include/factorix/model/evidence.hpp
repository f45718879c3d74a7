// What is known about some variables: by variable as callers give it, and by index as algorithms take it.
#pragma once
#include <initializer_list>
#include <utility>
#include <vector>

#include <factorix/model/model.hpp>

namespace factorix {

struct Evidence {
    std::vector<std::pair<Var, State>> observed;
    /// Soft evidence: a weight for each state. It acts as one more factor, so it scales Z.
    std::vector<std::pair<Var, std::vector<double>>> likelihoods;

    Evidence() = default;
    Evidence(std::initializer_list<std::pair<Var, State>> states) : observed(states) {}

    Evidence& observe(Var var, State state) {
        observed.emplace_back(var, state);
        return *this;
    }
    Evidence& likelihood(Var var, std::vector<double> weights) {
        likelihoods.emplace_back(var, std::move(weights));
        return *this;
    }
};

inline constexpr State unobserved = ~State{0};

/// Evidence by variable index. A variable is in `observed` at most once, but may have any number of likelihoods too.
struct Findings {
    std::vector<std::pair<Index, State>> observed;
    std::vector<std::pair<Index, std::vector<double>>> likelihoods;

    bool empty() const { return observed.empty() && likelihoods.empty(); }

    /// The observed state of each variable, or `unobserved`.
    Assignment states(const Topology& model) const {
        Assignment x(model.num_vars(), unobserved);
        for (const auto& [i, state] : observed) x[i] = state;
        return x;
    }

    /// The log score of `x`, which agrees with what was observed, under the model and the likelihoods.
    double log_score(const Model& model, const State* x) const {
        double total = model.log_score(x);
        for (const auto& [i, weights] : likelihoods) total += std::log(weights[x[i]]);
        return total;
    }
};

namespace detail {

/// Returns `findings` sorted and without repeats, or throws if they do not fit the model.
inline Findings checked(Findings findings, const Topology& model) {
    auto& observed = findings.observed;
    std::sort(observed.begin(), observed.end());
    observed.erase(std::unique(observed.begin(), observed.end()), observed.end());
    for (std::size_t k = 0; k < observed.size(); ++k) {
        const auto [i, state] = observed[k];
        if (state >= model.states(i)) {
            throw UnknownName(concat("variable ", model.name(i), " has no state ", state, "; it has ", model.states(i),
                                     ", counted from 0"));
        }
        if (k > 0 && observed[k - 1].first == i) {
            throw ImpossibleEvidence(concat("variable ", model.name(i), " is observed in two different states"));
        }
    }
    for (const auto& [i, weights] : findings.likelihoods) {
        if (weights.size() != model.states(i) || !std::all_of(weights.begin(), weights.end(), Model::is_weight)) {
            throw InvalidInput(concat("the likelihood of ", model.name(i), " needs ", model.states(i),
                                      " finite numbers, none negative, not (", listed(weights), ")"));
        }
        if (*std::max_element(weights.begin(), weights.end()) == 0) {
            throw ImpossibleEvidence(concat("the likelihood of ", model.name(i), " is 0 for every state"));
        }
    }
    return findings;
}

inline Findings resolve(const Evidence& evidence, const Topology& model) {
    Findings findings;
    for (const auto& [var, state] : evidence.observed) findings.observed.emplace_back(model.index_of(var), state);
    for (const auto& [var, weights] : evidence.likelihoods)
        findings.likelihoods.emplace_back(model.index_of(var), weights);
    return checked(std::move(findings), model);
}

}  // namespace detail
}  // namespace factorix
