// In a noisy-MAX table the last axis is the child, with k states. The leak and each parent propose a state
// independently, and the child takes the largest. There are k numbers for the leak's proposal, then k for each state of
// each parent in turn. A noisy-MIN, for states that are listed highest first, differs only in taking the smallest.
#pragma once
#include <numeric>

#include <factorix/model/kinds/kind.hpp>
#include <factorix/support/wide.hpp>

namespace factorix::detail {

/// Whether a distribution over `states` states whose entries add up to `total` is off by no more than the rounding in
/// a file: three decimals an entry, up to 0.01 in all.
inline bool sums_to_one(double total, std::size_t states) {
    return std::abs(total - 1) <= std::min(0.0005 * static_cast<double>(states), 0.01) + 1e-12;
}

struct NoisyMaxKind : ComputedEntries<NoisyMaxKind> {
    /// The chance that a proposal, whose distribution is `chances`, loses to state y.
    static double chance_to_lose(TableKind kind, Span<const double> chances, std::size_t y) {
        return kind == TableKind::noisy_max ? std::accumulate(chances.begin(), chances.begin() + y, 0.0)
                                            : std::accumulate(chances.begin() + y + 1, chances.end(), 0.0);
    }

    /// ln P(child = y | parents). The chances that the proposals so far all lose to y, and that their winner is y,
    /// are built up without a subtraction, so that a small probability keeps its digits.
    static double log_entry(const TableView& table, const State* x) {
        const std::size_t k = table.axes.back().states, y = x[table.axes.size() - 1];
        Wide below = 1, equal = 0;
        const auto propose = [&](const double* chances) {
            const double lower = chance_to_lose(table.kind, {chances, k}, y);
            equal = equal * (lower + chances[y]) + below * chances[y];
            below *= lower;
        };
        propose(table.numbers.data());
        const double* block = table.numbers.data() + k;
        for (std::size_t a = 0; a + 1 < table.axes.size(); block += table.axes[a++].states * k)
            propose(block + x[a] * k);
        return equal.log();
    }

    /// No positive entry is below the product of each proposer's least positive chance.
    static bool fits_floats(const TableView& table) {
        const std::size_t k = table.axes.back().states;
        const double* chance = table.numbers.data();
        double bound = 0;
        for (std::size_t a = 0; a < table.axes.size(); ++a) {
            double least = 1;
            for (const double* end = chance + (a == 0 ? 1 : table.axes[a - 1].states) * k; chance != end; ++chance) {
                if (*chance > 0) least = std::min(least, *chance);
            }
            bound += std::log(least);
        }
        return bound >= -log_reach;
    }

    /// Rescales each distribution that a file had rounded. One that is off only in its last digits keeps them.
    static void tidy(Span<double> numbers, Span<const Var> axes) {
        constexpr double last_digits = 1e-14;
        const std::size_t k = axes.empty() ? 0 : axes.back().states;
        for (std::size_t at = 0; k > 0 && at + k <= numbers.size(); at += k) {
            const Span<double> row(&numbers[at], k);
            const double total = std::accumulate(row.begin(), row.end(), 0.0);
            if (std::abs(total - 1) <= last_digits || !sums_to_one(total, k)) continue;
            for (double& chance : row) chance /= total;
        }
    }

    static void check(const TableView& table) {
        if (table.axes.empty()) throw InvalidInput("a noisy-MAX factor needs a child");
        const std::size_t k = table.axes.back().states;
        std::size_t rows = 1;
        for (std::size_t a = 0; a + 1 < table.axes.size(); ++a) rows += table.axes[a].states;
        if (table.numbers.size() != rows * k) {
            throw InvalidInput(concat("this noisy-MAX factor needs ", rows, " distributions over ", k,
                                      " states: the leak's, and one for each state of each parent"));
        }
        for (std::size_t row = 0; row < rows; ++row) {
            const double total = std::accumulate(&table.numbers[row * k], &table.numbers[row * k] + k, 0.0);
            if (sums_to_one(total, k)) continue;
            throw InvalidInput(concat("distribution ", row, " of a noisy-MAX factor (0 is the leak) sums to ", total));
        }
    }

    /// A chain that carries the winning proposal so far (D. Heckerman, UAI 1993). It is not a function of the parents,
    /// so a maximum over it does not give the factor back.
    static std::vector<State> auxiliary_states(const TableView& table, bool for_max) {
        std::vector<State> states(for_max ? 0 : table.axes.size() - 1, table.axes.back().states);
        return states;
    }
    template <class Pieces>
    static void break_up(const TableView& table, Span<const Index> scope, Index next, Pieces& pieces) {
        const std::size_t k = table.axes.back().states;
        const double* block = table.numbers.data();
        pieces.add({next}, [&](const Assignment& x) { return block[x[0]]; });
        block += k;
        for (std::size_t a = 0; a + 1 < scope.size(); block += table.axes[a++].states * k, ++next) {
            pieces.add({a + 2 < scope.size() ? next + 1 : scope.back(), next, scope[a]}, [&](const Assignment& x) {
                const double* chances = block + x[2] * k;
                if (x[0] == x[1]) return chance_to_lose(table.kind, {chances, k}, x[0]) + chances[x[0]];
                return (x[0] > x[1]) == (table.kind == TableKind::noisy_max) ? chances[x[0]] : 0.0;
            });
        }
    }
};

}  // namespace factorix::detail
