// Scores that are sums over families. For a child with r states whose parents have q joint states u, with counts N:
//     likelihood   sum_u,x N(u,x) ln N(u,x) - sum_u N(u) ln N(u)
//     AIC, BIC     the same, less q (r - 1), or less q (r - 1) ln(N) / 2
//     K2, BDeu     sum_u,x ln Gamma(a + N(u,x)) / Gamma(a) - sum_u ln Gamma(r a + N(u)) / Gamma(r a),
//                  with a = 1, or a = (equivalent sample size) / (q r)
// D. Heckerman, D. Geiger and D. Chickering, "Learning Bayesian networks", Machine Learning 20, 1995.
#pragma once
#include <algorithm>
#include <cmath>
#include <vector>

#include <factorix/learn/options.hpp>
#include <factorix/learn/structure/observations.hpp>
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

class FamilyScorer {
public:
    FamilyScorer(const Observations& data, Score kind, double equivalent_size)
        : data_(data), kind_(kind), equivalent_size_(equivalent_size) {
        if (is_bayesian() || !data.weights().empty()) return;
        n_log_n_.resize(std::min<std::size_t>(data.rows(), 1 << 16) + 1);
        for (std::size_t n = 1; n < n_log_n_.size(); ++n) n_log_n_[n] = n_log_n(static_cast<double>(n));
    }

    const Observations& data() const { return data_; }

    /// `candidates` are the variables that may become parents too.
    ScoredFamily family(Index child, std::vector<Index> parents, std::vector<Index> candidates,
                        FamilyCounter& counter) const {
        const State r = data_.states(child);
        const double q = data_.joint_states(parents);
        if (q * r > 1 << 26) {
            throw TooLarge(concat("the table of ", data_.variables().name(child), " given its ", parents.size(),
                                  " parents would have ", q * r, " entries; structure learning allows 2^26"));
        }
        counter.sort(child, parents);
        ScoredFamily found{
            std::move(parents), table_score(counter.family(), r), std::vector<double>(data_.num_vars(), -infinity), {}};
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
    /// The pseudo-count of an entry and of a row, each with its ln Gamma.
    struct Prior {
        double entry = 0, row = 0, log_entry = 0, log_row = 0;
    };

    bool is_bayesian() const { return kind_ == Score::bdeu || kind_ == Score::k2; }

    Prior prior(double q, State r) const {
        if (!is_bayesian()) return {};
        const double a = kind_ == Score::k2 ? 1 : equivalent_size_ / (q * r);
        return {a, a * r, log_gamma(a), log_gamma(a * r)};
    }

    double penalty(double q, State r) const {
        return q * (r - 1) *
               (kind_ == Score::bic   ? std::log(std::max(data_.total(), 1.0)) / 2
                : kind_ == Score::aic ? 1
                                      : 0);
    }

    double n_log_n(double count) const { return count > 0 ? count * data_.unit() * std::log(count * data_.unit()) : 0; }

    /// The terms of one joint state of the parents, whose r counts are `stride` apart.
    double row_score(const double* counts, std::size_t stride, State r, const Prior& prior) const {
        double total = 0, score = 0;
        if (is_bayesian()) {
            for (State x = 0; x < r; ++x) {
                const double count = counts[x * stride] * data_.unit();
                total += count;
                if (count > 0) score += log_gamma(prior.entry + count) - prior.log_entry;
            }
            return total > 0 ? score - log_gamma(prior.row + total) + prior.log_row : 0;
        }
        const auto tabled = static_cast<double>(n_log_n_.size());
        const auto term = [&](double n) { return n < tabled ? n_log_n_[static_cast<std::uint32_t>(n)] : n_log_n(n); };
        for (State x = 0; x < r; ++x) {
            total += counts[x * stride];
            score += term(counts[x * stride]);
        }
        return score - term(total);
    }

    double table_score(const std::vector<double>& counts, State r) const {
        const double q = static_cast<double>(counts.size()) / r;
        const Prior pseudo = prior(q, r);
        double score = -penalty(q, r);
        for (std::size_t row = 0; row < counts.size(); row += r) score += row_score(&counts[row], 1, r, pseudo);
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
        std::vector<Prior> priors;
        const double penalty_each = penalty(q, r);
        for (const Index z : candidates) {
            priors.push_back(prior(q * data_.states(z), r));
            family.adding[z] = -penalty_each * data_.states(z) - family.score;
        }
        const std::size_t width = data_.width();
        counter.each_stratum(candidates, [&](const double* counts) {
            for (std::size_t c = 0; c < candidates.size(); ++c) {
                const double* own = counts + data_.variables().state_offset(candidates[c]);
                double score = 0;
                for (State s = 0, k = data_.states(candidates[c]); s < k; ++s)
                    score += row_score(own + s, width, r, priors[c]);
                family.adding[candidates[c]] += score;
            }
        });
        family.best_adding = *std::max_element(family.adding.begin(), family.adding.end());
    }

    const Observations& data_;
    Score kind_;
    double equivalent_size_;
    std::vector<double> n_log_n_;
};

}  // namespace factorix::detail::learn
