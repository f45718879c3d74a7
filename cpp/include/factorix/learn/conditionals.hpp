// The conditional tables that EM learns, and its M-step:
//     theta(y | u) = S(y, u) / sum_y' S(y', u),    S = pseudo-counts + the expected counts of the factors that use it.
// That maximises the expected log likelihood plus the log prior  sum pseudo-count(y, u) ln theta(y | u).
#pragma once
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include <factorix/learn/options.hpp>
#include <factorix/model/axis.hpp>

namespace factorix::detail::learn {

/// A fit holds about eight numbers for each entry: the tables of three iterates, counts, a prior and a position.
inline constexpr double bytes_per_fitted_entry = 8 * sizeof(double);

/// Variable i's table in a network.
inline TiedTable conditional_of(const Topology& network, Index i) {
    std::vector<Index> vars{i};
    vars.insert(vars.end(), network.parents(i).begin(), network.parents(i).end());
    return {{{i, std::move(vars)}}};
}

inline Index checked_factor(const Topology& model, Index f) {
    if (f < model.num_factors()) return f;
    throw InvalidInput(concat("there is no factor ", f, " among the model's ", model.num_factors()));
}

/// Whether each table belongs to one of `factors`.
inline std::vector<bool> tables_of(const Topology& model, const std::vector<Index>& factors) {
    std::vector<bool> found(model.num_tables());
    for (const Index f : factors) found[model.table_id(checked_factor(model, f))] = true;
    return found;
}

/// A `TiedTable`, checked and resolved to positions among the model's numbers.
struct Ties {
    std::vector<Index> tables;
    /// For each of `tables`, where each entry of theta lies.
    std::vector<std::vector<std::size_t>> copies;

    Ties(const Model& model, const TiedTable& tied) {
        if (tied.uses.empty()) throw InvalidInput("a tied table needs at least one factor");
        for (const TiedTable::Use& use : tied.uses) {
            check(model, use, tied.uses.front());
            add(model, use);
        }
    }

private:
    static void check(const Model& model, const TiedTable::Use& use, const TiedTable::Use& first) {
        const Span<const Index> scope = model.scope(checked_factor(model, use.factor));
        if (scope.empty() || !std::is_permutation(scope.begin(), scope.end(), use.vars.begin(), use.vars.end())) {
            std::vector<std::string> names;
            for (const Index i : scope) names.push_back(model.name(i));
            throw InvalidInput(
                concat("a table for factor ", use.factor, " must list each of its variables once: ", listed(names)));
        }
        const auto alike = [&](Index a, Index b) { return model.states(a) == model.states(b); };
        if (!std::equal(use.vars.begin(), use.vars.end(), first.vars.begin(), first.vars.end(), alike)) {
            throw InvalidInput(concat("the tables of ", model.name(first.vars[0]), " (factor ", first.factor, ") and ",
                                      model.name(use.vars[0]), " (factor ", use.factor,
                                      ") cannot be tied: their state counts differ, axis by axis"));
        }
    }

    void add(const Model& model, const TiedTable::Use& use) {
        const Index table = model.table_id(use.factor);
        std::vector<std::size_t> places{model.table_offset(table)};
        places.reserve(model.table_length(table));
        for (const Index i : use.vars) {
            const std::size_t done = places.size(), stride = stride_of(model, use.factor, i);
            for (std::size_t k = done; k < done * model.states(i); ++k) places.push_back(places[k - done] + stride);
        }
        const auto known = static_cast<std::size_t>(std::find(tables.begin(), tables.end(), table) - tables.begin());
        if (known == tables.size()) {
            tables.push_back(table);
            copies.push_back(std::move(places));
        } else if (copies[known] != places) {
            throw InvalidInput(concat("factor ", use.factor, " shares its table, but is tied in another order"));
        }
    }
};

/// Marks the tables of `tied` in `taken`, where none of them may be marked yet.
inline void claim_tables(const Model& model, const TiedTable& tied, std::vector<bool>& taken) {
    for (const auto& [f, vars] : tied.uses) {
        if (!taken[model.table_id(f)]) continue;
        throw InvalidInput(concat("the table of ", model.name(vars[0]), " (factor ", f,
                                  ") is to be learnt, but is also fixed or tied elsewhere"));
    }
    for (const TiedTable::Use& use : tied.uses) taken[model.table_id(use.factor)] = true;
}

class ConditionalTable : public Ties {
public:
    /// Unless the table has its own, each entry gets the pseudo-count `each` + `spread` / (number of entries).
    ConditionalTable(const Model& model, const TiedTable& table, double each, double spread)
        : Ties(model, table), states_(model.states(table.uses[0].vars[0])) {
        const std::size_t size = copies.front().size(), given = table.pseudo_counts.size();
        const std::string child = model.name(table.uses.front().vars.front());
        if (given > 1 && given != size) {
            throw InvalidInput(concat("the table of ", child, " needs ", size, " pseudo-counts, not ", given));
        }
        for (std::size_t k = 0; k < size; ++k) {
            const double count =
                given == 0 ? each + spread / static_cast<double>(size) : table.pseudo_counts[k % given];
            if (!Model::is_weight(count)) throw InvalidInput(concat("a pseudo-count of ", child, " cannot be ", count));
            open_.push_back(!table.keeps_zeros || model.numbers()[copies.front()[k]] > 0 ? 1 : 0);
            prior_.push_back(open_.back() != 0 ? count : 0);
            has_prior_ = has_prior_ || count > 0;
        }
    }

    /// What becomes of a row with neither counts nor a prior.
    enum class Unseen : std::uint8_t { uniform, stays };

    /// `iterating` says that more steps may follow.
    void maximise(const double* counts, double* numbers, Unseen unseen = Unseen::uniform,
                  bool iterating = false) const {
        // An entry that is dying away would soon be subnormal, which is slow. It is dropped once it is negligible and
        // still falling fast; one that some row needs, however light that row, holds its level.
        constexpr double negligible = 1e-30, already_tiny = 1e-12, fast_fall = 1e-3;
        const auto fill = [&](std::size_t start, Span<double> row) {
            for (State s = 0; s < states_; ++s) row[s] = has_prior_ ? prior_[start + s] : 0;
            for (const auto& copy : copies) {
                for (State s = 0; s < states_; ++s) row[s] += counts[copy[start + s]];
            }
            if (!iterating || has_prior_) return;
            const double seen = sum_of(row);
            for (State s = 0; seen > 0 && s < states_; ++s) {
                if (row[s] == 0 || row[s] >= negligible * seen) continue;
                const double old = numbers[copies.front()[start + s]];
                if (old < already_tiny && row[s] < fast_fall * old * seen) row[s] = 0;
            }
        };
        assign(numbers, fill, unseen == Unseen::stays ? numbers : nullptr);
    }

    /// Ends a fit that went from the numbers `given` to `fitted`, and adds this table's rows to `coverage`. If
    /// `restore`, a row with no data goes back to the given one, unless the table has a prior.
    void finish(const double* counts, const double* given, double* fitted, bool restore, Coverage& coverage) const {
        const std::vector<std::size_t>& first = copies.front();
        std::vector<double> row(states_);
        for (std::size_t start = 0; start < prior_.size(); start += states_) {
            bool seen = false;
            for (State s = 0; s < states_; ++s) {
                for (const auto& copy : copies) seen = seen || counts[copy[start + s]] > 0;
                row[s] = given[first[start + s]];
            }
            if (!seen && restore && !has_prior_ && sums_to_one(sum_of(row), states_)) write(start, row, 1, fitted);
            for (State s = 0; s < states_; ++s) {
                if (fitted[first[start + s]] == 0 && row[s] > 0) ++coverage.new_zeros;
            }
            ++coverage.table_rows;
            if (!seen) ++coverage.unseen_rows;
        }
    }

    double log_prior(const double* numbers) const {
        double total = 0;
        for (std::size_t k = 0; has_prior_ && k < prior_.size(); ++k) {
            if (prior_[k] > 0) total += prior_[k] * std::log(numbers[copies.front()[k]]);
        }
        return total;
    }

    /// Replaces each entry x, at position `at` of the numbers, by `change(x, at)`, and rescales each row to sum to 1.
    template <class Change>
    void transform(double* numbers, const Change& change) const {
        const std::vector<std::size_t>& first = copies.front();
        assign(numbers, [&](std::size_t k, Span<double> row) {
            for (double& x : row) {
                x = open_[k] != 0 ? change(numbers[first[k]], first[k]) : 0.0;
                ++k;
            }
        });
    }

private:
    static double sum_of(Span<double> row) { return std::accumulate(row.begin(), row.end(), 0.0); }

    /// Sets each row of every copy to what `fill(first entry, row)` writes, normalised.
    /// A row of zeros becomes that of `kept`, or else uniform.
    template <class Fill>
    void assign(double* numbers, const Fill& fill, const double* kept = nullptr) const {
        std::vector<double> row(states_);
        for (std::size_t start = 0; start < prior_.size(); start += states_) {
            fill(start, row);
            double total = sum_of(row);
            if (total == infinity)
                throw InvalidInput("the weights or pseudo-counts are so large that their sum overflows");
            if (total == 0 && kept != nullptr) {  // as one row for all the copies
                for (State s = 0; s < states_; ++s) row[s] = kept[copies.front()[start + s]];
                total = sum_of(row);
            }
            if (total == 0) {
                std::copy_n(&open_[start], states_, row.begin());
                total = sum_of(row);
            }
            write(start, row, total, numbers);
        }
    }

    void write(std::size_t start, Span<const double> row, double total, double* numbers) const {
        for (const auto& copy : copies) {
            for (State s = 0; s < states_; ++s) numbers[copy[start + s]] = row[s] / total;
        }
    }

    State states_;
    bool has_prior_ = false;
    std::vector<double> prior_;
    std::vector<std::uint8_t> open_;
};

}  // namespace factorix::detail::learn
