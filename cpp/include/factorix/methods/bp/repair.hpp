// Turns a guess of probability zero into a nearby assignment that is possible.
#pragma once
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include <factorix/model/transforms/lowering.hpp>
#include <factorix/scores/domains.hpp>

namespace factorix::detail::bp {

/// Satisfies the hard parity factors by Gaussian elimination, flipping only the least reliable bits that it takes. A
/// search would need exponential time on a code. `beliefs` has an entry for each state. It gives up on huge systems.
/// M. Fossorier and S. Lin, "Soft-decision decoding of linear block codes based on ordered statistics", 1995.
inline void satisfy_parities(const Model& model, const std::vector<double>& beliefs, Assignment& x,
                             const Progress& progress) {
    std::vector<Index> checks, bits, column(model.num_vars(), no_index);
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (model.kind(f) != TableKind::parity || std::min(model.table(f)[0], model.table(f)[1]) > 0) continue;
        checks.push_back(f);
        for (const Index i : model.scope(f)) {
            if (std::exchange(column[i], 0) == no_index) bits.push_back(i);
        }
    }
    const std::size_t words = bits.size() / 64 + 1;
    if (std::pow(static_cast<double>(checks.size()), 2) * static_cast<double>(words) > 1e11) return;
    const auto doubt = [&](Index i) { return beliefs[model.state_offset(i) + 1 - x[i]]; };
    std::stable_sort(bits.begin(), bits.end(), [&](Index a, Index b) { return doubt(a) > doubt(b); });
    for (Index c = 0; c < bits.size(); ++c) column[bits[c]] = c;

    // A row has a column for each bit, then one that tells whether its check fails.
    std::vector<std::vector<std::uint64_t>> rows(checks.size(), std::vector<std::uint64_t>(words, 0));
    const auto has = [](const std::vector<std::uint64_t>& row, std::size_t c) {
        return (row[c / 64] >> c % 64 & 1) != 0;
    };
    for (std::size_t r = 0; r < checks.size(); ++r) {
        const auto set = [&](std::size_t c) { rows[r][c / 64] |= std::uint64_t{1} << c % 64; };
        for (const Index i : model.scope(checks[r])) set(column[i]);
        if (model.log_value(checks[r], x.data()) == -infinity) set(bits.size());
    }
    std::vector<Index> pivots;
    for (std::size_t c = 0; c < bits.size() && pivots.size() < rows.size(); ++c) {
        progress.check();
        const auto pivot = rows.begin() + static_cast<std::ptrdiff_t>(pivots.size());
        const auto found = std::find_if(pivot, rows.end(), [&](const auto& row) { return has(row, c); });
        if (found == rows.end()) continue;
        std::iter_swap(pivot, found);
        for (auto& row : rows) {
            if (&row == &*pivot || !has(row, c)) continue;
            for (std::size_t w = c / 64; w < words; ++w) row[w] ^= (*pivot)[w];
        }
        pivots.push_back(bits[c]);
    }
    for (std::size_t r = 0; r < pivots.size(); ++r) x[pivots[r]] ^= has(rows[r], bits.size()) ? 1 : 0;
}

/// Makes `x` possible, keeping to it and then to `beliefs` where there is a choice.
inline void make_possible(const Model& model, const Findings& findings, std::vector<double> beliefs, Assignment& x,
                          const Progress& progress) {
    constexpr std::uint64_t first_steps = 1000000, most_steps = 2000000000;
    Assignment solved = x;
    satisfy_parities(model, beliefs, solved, progress);
    const auto agrees = [&](const auto& seen) { return solved[seen.first] == seen.second; };
    if (std::all_of(findings.observed.begin(), findings.observed.end(), agrees) &&
        findings.log_score(model, solved.data()) > -infinity) {
        x = std::move(solved);
        return;
    }
    const ScoreModel scores = score_model(lowered(model), findings, progress);
    for (Index i = 0; i < model.num_vars(); ++i) ++beliefs[model.state_offset(i) + x[i]];
    beliefs.resize(scores.unary.size(), 0.0);
    PossibleSearch search(scores);
    // Past the deadline there is a moment's grace, since the sweeps may have used all the time.
    const Progress graced = progress.out_of_time() ? Progress().within(0.05) : progress;
    for (std::uint64_t steps = first_steps; steps < most_steps && !graced.out_of_time(); steps *= 2) {
        if (const std::optional<Assignment> found = search.run(beliefs, static_cast<double>(steps), graced)) {
            std::copy_n(found->begin(), x.size(), x.begin());
            return;
        }
    }
    throw OutOfTime("message passing found no assignment of positive probability; try method 'auto'");
}

}  // namespace factorix::detail::bp
