// Turns a guess of probability zero into a nearby assignment that is possible.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/methods/bp/column_basis.hpp>
#include <factorix/methods/bp/plan.hpp>
#include <factorix/model/transforms/lowering.hpp>
#include <factorix/scores/domains.hpp>

namespace factorix::detail::bp {

/// Satisfies the hard parity factors, flipping only the least reliable bits that it takes. A search would need
/// exponential time on a code. `beliefs` has an entry for each state. It gives up on huge systems.
inline void satisfy_parities(const MessagePlan& plan, const std::vector<double>& beliefs, Assignment& x,
                             const Progress& progress) {
    constexpr std::size_t most_checks = 20000;  // elimination is cubic, and may then take a minute
    const Model& model = plan.model;
    std::vector<Index> row_of(model.num_factors(), no_index), bits, rows;
    std::vector<std::uint8_t> failed;
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (model.plain_kind(f) != TableKind::parity) continue;
        if (std::min(model.log_weight(f, 0), model.log_weight(f, 1)) > -infinity) continue;
        row_of[f] = static_cast<Index>(failed.size());
        failed.push_back(model.log_value(f, x.data()) == -infinity ? 1 : 0);
        bits.insert(bits.end(), model.scope(f).begin(), model.scope(f).end());
    }
    const double bytes = ColumnBasis::bytes(static_cast<double>(failed.size()));
    if (failed.size() > most_checks || !plan.options.memory_limit.allows(bytes)) return;
    const auto doubt = [&](Index i) { return std::pair(beliefs[model.state_offset(i) + 1 - x[i]], i); };
    std::sort(bits.begin(), bits.end(), [&](Index a, Index b) { return doubt(a) > doubt(b); });
    bits.erase(std::unique(bits.begin(), bits.end()), bits.end());

    ColumnBasis basis(failed.size());
    basis.reset(failed.data());
    for (std::size_t k = 0; !basis.reaches_target(); ++k) {
        progress.check();
        if (k == bits.size() || overdue(progress)) return;
        rows.clear();
        for (const Index f : model.factors_of(bits[k])) {
            if (row_of[f] != no_index) rows.push_back(row_of[f]);
        }
        basis.take(rows, bits[k]);
    }
    basis.each_term(basis.target(), [&](Index i) { x[i] ^= 1; });
}

/// Makes `x` possible, keeping to it and then to `beliefs` where there is a choice.
inline void make_possible(const MessagePlan& plan, const Request& request, std::vector<double> beliefs, Assignment& x) {
    constexpr double least_steps = 1e6, most_steps = 4e9;  // about a millisecond, and some seconds
    const Model& model = plan.model;
    const Findings& findings = request.findings;
    for (const auto& [i, state] : findings.observed) {
        for (State s = 0; s < model.states(i); ++s) beliefs[model.state_offset(i) + s] = s == state ? 1 : -1;
    }
    Assignment solved = x;
    satisfy_parities(plan, beliefs, solved, request.progress);
    const auto agrees = [&](const auto& seen) { return solved[seen.first] == seen.second; };
    if (std::all_of(findings.observed.begin(), findings.observed.end(), agrees) &&
        findings.log_score(model, solved.data()) > -infinity) {
        x = std::move(solved);
        return;
    }
    if (!overdue(request.progress)) {
        const Progress graced = request.progress.untimed().within(request.progress.seconds_left() + grace_seconds);
        const ScoreModel scores = score_model(lowered(model), findings, graced);
        for (Index i = 0; i < model.num_vars(); ++i) ++beliefs[model.state_offset(i) + x[i]];
        beliefs.resize(scores.unary.size(), 0.0);
        const double steps = std::clamp(request.work, least_steps, most_steps);
        if (const std::optional<Assignment> found = PossibleSearch(scores).persist(beliefs, steps, graced)) {
            std::copy_n(found->begin(), x.size(), x.begin());
            return;
        }
    }
    throw OutOfTime("message passing found no assignment of positive probability; try method 'auto'");
}

}  // namespace factorix::detail::bp
