// Scores that are sums over families. For a child with r states whose parents have q joint states u, with counts N:
//     likelihood   sum_u,x N(u,x) ln N(u,x) - sum_u N(u) ln N(u)
//     AIC, BIC     the same, less q (r - 1), or less q (r - 1) ln(N) / 2
//     K2, BDeu     sum_u,x ln Gamma(a + N(u,x)) / Gamma(a) - sum_u ln Gamma(r a + N(u)) / Gamma(r a),
//                  with a = 1, or a = (equivalent sample size) / (q r)
// D. Heckerman, D. Geiger and D. Chickering, "Learning Bayesian networks", Machine Learning 20, 1995.
#pragma once
#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <vector>

#include <factorix/learn/options.hpp>
#include <factorix/learn/structure/family_counter.hpp>
#include <factorix/learn/structure/special.hpp>

namespace factorix::detail::learn {

/// The score of one child with its parents, and how it changes with one parent more or less.
struct ScoredFamily {
    std::vector<Index> parents;  ///< Sorted.
    double score = 0;
    std::vector<double> adding;    ///< By variable; minus infinity where it is not allowed.
    std::vector<double> dropping;  ///< By position in `parents`.
    double best_adding = -infinity;
};

/// The term n ln n for the counts of these rows.
inline CountTerm n_log_n(const Observations& data) {
    constexpr double most_tabled = 1 << 16;  // larger counts are too few to repay a table
    return {0, data.unit(),
            data.whole() ? static_cast<std::size_t>(std::min(data.total() / data.unit(), most_tabled)) + 1 : 0};
}

class FamilyScorer {
public:
    FamilyScorer(const Observations& data, Score kind, double equivalent_size)
        : data_(data), kind_(kind), equivalent_size_(equivalent_size) {
        if (!is_bayesian()) terms_.emplace(0, n_log_n(data));
    }

    const Observations& data() const { return data_; }

    /// Leaves the family's counts in `counter`.
    double score(Index child, Span<const Index> parents, FamilyCounter& counter) const {
        const State r = data_.states(child);
        const double q = data_.joint_states(parents);
        if (q * r > 1 << 26) {
            throw TooLarge(concat("the table of ", data_.variables().name(child), " given its ", parents.size(),
                                  " parents would have ", q * r, " entries; structure learning allows 2^26"));
        }
        counter.count(child, parents);
        return table_score(counter.family(), r);
    }

    /// `candidates` are the variables that may become parents too.
    ScoredFamily family(Index child, std::vector<Index> parents, std::vector<Index> candidates,
                        FamilyCounter& counter) const {
        const State r = data_.states(child);
        const double q = data_.joint_states(parents), own = score(child, parents, counter);
        ScoredFamily found{std::move(parents), own, std::vector<double>(data_.num_vars(), -infinity), {}};
        std::size_t stride = r;
        for (const Index parent : found.parents) {
            found.dropping.push_back(table_score(summed_out(counter.family(), stride, data_.states(parent)), r) -
                                     found.score);
            stride *= data_.states(parent);
        }
        const auto too_large = [&](Index z) { return q * r * data_.states(z) > data_.most_entries(); };
        candidates.erase(std::remove_if(candidates.begin(), candidates.end(), too_large), candidates.end());
        if (!candidates.empty()) score_additions(found, r, q, candidates, counter);
        return found;
    }

private:
    /// A row of a table scores the terms of its entries, less the term of their sum.
    struct Terms {
        const CountTerm *entry, *row;

        /// The r counts are `stride` apart.
        template <class Count>
        double of(const Count* counts, std::size_t stride, State r) const {
            Count total = 0;
            double score = 0;
            for (State x = 0; x < r; ++x) {
                total += counts[x * stride];
                score += (*entry)(counts[x * stride]);
            }
            return score - (*row)(total);
        }
    };

    bool is_bayesian() const { return kind_ == Score::bdeu || kind_ == Score::k2; }

    Terms terms(double q, State r) const {
        if (!is_bayesian()) return {&terms_.begin()->second, &terms_.begin()->second};
        constexpr std::size_t tabled = 512;  // each size of table has its own pseudo-count, and most counts are small
        const auto term = [&](double a) {
            return &terms_.try_emplace(a, a, data_.unit(), data_.whole() ? tabled : 0).first->second;
        };
        const std::scoped_lock lock(mutex_);
        if (kind_ == Score::k2) return {term(1), term(r)};
        return {term(equivalent_size_ / (q * r)), term(equivalent_size_ / q)};
    }

    double penalty(double q, State r) const {
        return q * (r - 1) *
               (kind_ == Score::bic   ? std::log(std::max(data_.total(), 1.0)) / 2
                : kind_ == Score::aic ? 1
                                      : 0);
    }

    double table_score(const std::vector<double>& counts, State r) const {
        const double q = static_cast<double>(counts.size()) / r;
        const Terms each = terms(q, r);
        double score = -penalty(q, r);
        for (std::size_t row = 0; row < counts.size(); row += r) score += each.of(&counts[row], 1, r);
        return score;
    }

    static std::vector<double> summed_out(const std::vector<double>& counts, std::size_t stride, State states) {
        std::vector<double> sums(counts.size() / states, 0.0);
        const double* from = counts.data();
        for (std::size_t start = 0; start < sums.size(); start += stride) {
            for (State s = 0; s < states; ++s) {
                for (std::size_t k = 0; k < stride; ++k) sums[start + k] += *from++;
            }
        }
        return sums;
    }

    void score_additions(ScoredFamily& family, State r, double q, const std::vector<Index>& candidates,
                         FamilyCounter& counter) const {
        struct Column {  // one state of a candidate
            std::size_t offset;
            Terms terms;
            double score;
        };
        std::vector<Column> columns;
        columns.reserve(data_.width());
        for (const Index z : candidates) {
            const Terms each = terms(q * data_.states(z), r);
            for (State s = 0; s < data_.states(z); ++s)
                columns.push_back({data_.variables().state_offset(z) + s, each, 0});
        }
        counter.each_stratum(candidates, [&columns, r, width = data_.width()](const auto* counts) {
            for (Column& column : columns) column.score += column.terms.of(counts + column.offset, width, r);
        });
        const double penalty_each = penalty(q, r);
        auto column = columns.begin();
        for (const Index z : candidates) {
            family.adding[z] = -penalty_each * data_.states(z) - family.score;
            for (State s = 0; s < data_.states(z); ++s, ++column) family.adding[z] += column->score;
        }
        family.best_adding = *std::max_element(family.adding.begin(), family.adding.end());
    }

    const Observations& data_;
    Score kind_;
    double equivalent_size_;
    /// By pseudo-count.
    mutable std::map<double, CountTerm> terms_;
    mutable std::mutex mutex_;
};

}  // namespace factorix::detail::learn
