// The parts of a model's log score that involve no variable, or only one.
#pragma once
#include <cmath>
#include <vector>

#include <factorix/model/evidence.hpp>
#include <factorix/support/entrywise.hpp>

namespace factorix::detail {

/// The logarithms of `model.numbers()`, whose tables all list their entries.
inline Buffer<double> log_numbers(const Model& model) {
    Buffer<double> logs(model.numbers().size());
    log_entries(model.numbers().data(), logs.data(), logs.size());
    for (Index t = 0; model.has_logs() && t < model.num_tables(); ++t) {
        if (!traits(model.table_kind(t)).in_logs) continue;
        const std::size_t first = model.table_offset(t);
        std::copy_n(model.numbers().data() + first, model.table_length(t), logs.data() + first);
    }
    return logs;
}

/// The logarithms of small tables that are read in order. They are taken a stretch at a time, to fill the vector lanes.
class TableLogs {
public:
    explicit TableLogs(const Model& model) : model_(model) {}

    /// Those of the numbers of factor f, which lists its entries. Valid until the next call.
    const double* of(Index f) {
        const Span<const double> table = model_.table(f);
        if (model_.in_logs(f)) return table.data();
        if (first_ == nullptr || table.begin() < first_ || table.end() > first_ + logs_.size()) {
            constexpr std::size_t stretch = 256;  // enough to hide the call, and little to waste on a shared table
            const std::size_t left = model_.numbers().size() - model_.table_offset(model_.table_id(f));
            first_ = table.begin();
            logs_.resize(std::max(table.size(), std::min(stretch, left)));
            log_entries(first_, logs_.data(), logs_.size());
        }
        return logs_.data() + (table.begin() - first_);
    }

private:
    const Model& model_;
    const double* first_ = nullptr;
    Buffer<double> logs_;
};

/// The logarithm of the product of the factors that have no variable. Throws `ImpossibleEvidence` if one is 0.
inline double log_constant(const Model& model) {
    double total = 0;
    for (Index f = 0; f < model.num_factors(); ++f) total += model.scope(f).empty() ? model.log_value(f, nullptr) : 0;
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

/// Adds the logarithms of the findings to `totals`, which is laid out by `state_offset`.
inline void add_log_findings(const Topology& model, const Findings& findings, double* totals) {
    each_log_finding(model, findings, [&](Index i, Span<const double> terms) {
        for (State s = 0; s < terms.size(); ++s) totals[model.state_offset(i) + s] += terms[s];
    });
}

/// For each state of each variable, the logarithm of its findings and its one-variable factors together.
inline Buffer<double> log_unaries(const Model& model, const Buffer<double>& logs, const Findings& findings) {
    Buffer<double> totals(model.total_states(), 0.0);
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (model.scope(f).size() != 1) continue;
        const double* terms = &logs[model.table_offset(model.table_id(f))];
        double* total = &totals[model.state_offset(model.scope(f)[0])];
        for (State s = 0; s < model.table(f).size(); ++s) total[s] += terms[s];
    }
    add_log_findings(model, findings, totals.data());
    return totals;
}

}  // namespace factorix::detail
