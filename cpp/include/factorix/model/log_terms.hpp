// The parts of a model's log score that involve no variable, or only one.
#pragma once
#include <cmath>
#include <vector>

#include <factorix/model/evidence.hpp>
#include <factorix/support/entrywise.hpp>

namespace factorix::detail {

/// The logarithms of `model.numbers()`, whose tables are all dense.
inline Buffer<double> log_numbers(const Model& model) {
    Buffer<double> logs(model.numbers().size());
    log_entries(model.numbers().data(), logs.data(), logs.size());
    return logs;
}

/// The logarithm of the product of the factors that have no variable. Throws `ImpossibleEvidence` if one is 0.
inline double log_constant(const Model& model) {
    double total = 0;
    for (Index f = 0; f < model.num_factors(); ++f) total += model.scope(f).empty() ? std::log(model.table(f)[0]) : 0;
    if (total == -infinity) throw ImpossibleEvidence();
    return total;
}

/// Calls `visit(variable, a log weight for each of its states)` for each finding.
template <class Visit>
void each_log_finding(const Topology& model, const Findings& findings, const Visit& visit) {
    std::vector<double> logs;
    for (const auto& [i, state] : findings.observed) {
        logs.assign(model.states(i), -infinity);
        logs[state] = 0;
        visit(i, logs);
    }
    for (const auto& [i, weights] : findings.likelihoods) {
        logs.resize(weights.size());
        log_entries(weights.data(), logs.data(), logs.size());
        visit(i, logs);
    }
}

/// For each state of each variable, the logarithm of its findings and its one-variable factors together.
inline Buffer<double> log_unaries(const Model& model, const Buffer<double>& logs, const Findings& findings) {
    Buffer<double> totals(model.total_states(), 0.0);
    const auto add = [&](Index i, Span<const double> terms) {
        for (State s = 0; s < terms.size(); ++s) totals[model.state_offset(i) + s] += terms[s];
    };
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (model.scope(f).size() != 1) continue;
        add(model.scope(f)[0], {&logs[model.table_offset(model.table_id(f))], model.table(f).size()});
    }
    each_log_finding(model, findings, add);
    return totals;
}

}  // namespace factorix::detail
