// The numbers at the leaves of a tree. A table is used where it lies, unless it must be cut down to the states that
// remain, scaled to a magnitude near 1, or turned into logarithms or out of them.
#pragma once
#include <cmath>
#include <vector>

#include <factorix/methods/jtree/plan.hpp>
#include <factorix/model/contract/pair.hpp>

namespace factorix::detail::jtree {

inline constexpr double ln2 = 0.6931471805599453;

/// Added to every entry of every table, this outweighs all that underflow can take away. If log Z is the same with
/// and without it, nothing that matters was lost.
inline constexpr double underflow_floor = 0x1p-800;

/// To the rounding of some hundreds of operations, and of the logarithm itself.
inline bool same_log_z(double lower, double upper) { return upper - lower <= 1e-13 + 4e-16 * std::abs(upper); }

/// The power of two to divide a table by, given its largest entry; 0 if that is moderate.
inline int excess_exponent(double largest) {
    constexpr double least_moderate = 0x1p-12, most_moderate = 0x1p20;  // most real tables, which then need no copy
    constexpr int most_shift = 1000;                                    // so that the factor is itself a float
    if (largest == 0 || (largest >= least_moderate && largest <= most_moderate)) return 0;
    return std::clamp(std::ilogb(largest), -most_shift, most_shift);
}

inline int excess_exponent(const double* table, std::size_t size) {
    return excess_exponent(size < 16 ? *std::max_element(table, table + size)
                                     : FACTORIX_DISPATCH(largest_entry)(table, size));
}

/// Divides a table by 2^exponent, which is exact short of underflow.
inline void shift_table(double* table, std::size_t size, int exponent) {
    if (exponent != 0) FACTORIX_DISPATCH(scale_entries)(table, size, std::ldexp(1.0, -exponent), 0);
}

/// Subtracts the largest from some logarithms, unless all stand for zeros, and returns it.
inline double subtract_largest(Span<double> logs) {
    const double most = logs.empty() ? -infinity : *std::max_element(logs.begin(), logs.end());
    if (most == -infinity) return 0;
    for (double& entry : logs) entry -= most;
    return most;
}

/// Turns a table, of weights or of their logarithms, into weights of a magnitude near 1, and returns the power of two,
/// or of e, that was taken out. It sets `lost` if an exponential underflows, which is far below `underflow_floor`.
inline double make_moderate(Span<double> table, bool in_logs, bool& lost) {
    if (!in_logs) {
        const int exponent = excess_exponent(table.data(), table.size());
        shift_table(table.data(), table.size(), exponent);
        return exponent;
    }
    const double largest = subtract_largest(table);
    for (double& entry : table) {
        lost = lost || !log_fits_float(entry);
        entry = entry < -log_reach ? 0 : std::exp(entry);
    }
    return largest;
}

/// Applies `findings` to weights that start at 1, or at 0 if they are `logs`. Those of variable i, one for each state
/// in its domain, are at `weights_of(i)`, or nowhere if that is null. Returns the power of two that was taken out.
template <class WeightsOf>
double weigh(const Findings& findings, const StateLists& domains, bool logs, const WeightsOf& weights_of) {
    double exponents = 0;
    for (const auto& [i, state] : findings.observed) {
        double* weights = weights_of(i);
        for (std::size_t k = 0; weights != nullptr && k < domains[i].size(); ++k) {
            if (domains[i][k] != state) weights[k] = logs ? -infinity : 0;
        }
    }
    for (const auto& [i, given] : findings.likelihoods) {
        double* weights = weights_of(i);
        if (weights == nullptr) continue;
        const int exponent = logs ? 0 : excess_exponent(given.data(), given.size());
        exponents += exponent;
        for (const State s : domains[i]) {
            *weights = logs ? *weights + std::log(given[s]) : *weights * std::ldexp(given[s], -exponent);
            ++weights;
        }
    }
    return exponents;
}

/// Returns room for `entries`. A smaller block is freed first, so that the two are never held at once.
inline double* grown(Buffer<double>& memory, std::size_t entries) {
    if (memory.size() < entries) memory = Buffer<double>();
    memory.resize(std::max(memory.size(), entries));
    return memory.data();
}

class Leaves {
public:
    const double* operator[](Index n) const {
        return where_[n].table != nullptr ? where_[n].table : &copies_[where_[n].copy];
    }
    /// The product of the true tables is 2^exponent e^log_scale times that of these.
    double exponent() const { return exponent_; }
    double log_scale() const { return log_scale_; }
    /// Whether a table in logarithms had entries too small for a float.
    bool underflowed() const { return underflowed_; }

    void load(const Model& model, const JunctionPlan& plan, const StateLists& domains, const Findings& findings,
              bool logs, const Allowance& allowance) {
        const ExactProblem& problem = plan.problem;
        where_.assign(plan.tree.unit + 1, {});
        copies_.clear();
        copies_.reserve(256);
        exponent_ = log_scale_ = 0;
        underflowed_ = false;
        std::size_t unchecked = 0;
        std::vector<Index> first_user(model.num_tables(), no_index);
        for (Index n = 0; n < problem.factors.size(); ++n) {
            const Index f = problem.factors[n];
            constexpr std::size_t entries_a_check = 1 << 16;  // about a millisecond, where each needs an exponential
            if ((unchecked += model.table(f).size()) > entries_a_check) {
                allowance.check();
                unchecked = 0;
            }
            const bool whole = domains.whole(model.scope(f));
            Index& user = first_user[model.table_id(f)];
            where_[n] = whole && user != no_index ? where_[user] : load_factor(model, f, domains, whole, logs);
            if (whole) user = n;
            (model.in_logs(f) ? log_scale_ : exponent_) += where_[n].taken;
        }
        for (auto n = static_cast<Index>(problem.factors.size()); n < where_.size(); ++n) {
            where_[n].copy = copies_.size();
            copies_.insert(copies_.end(), static_cast<std::size_t>(plan.tree.nodes[n].size), logs ? 0.0 : 1.0);
        }
        exponent_ += weigh(findings, domains, logs, [&](Index i) {
            return problem.weight_leaf[i] == no_index ? nullptr : &copies_[where_[problem.weight_leaf[i]].copy];
        });
    }

private:
    struct Where {
        const double* table = nullptr;
        std::size_t copy = 0;
        double taken = 0;  ///< The power of two, or from a table in logarithms the power of e, that was taken out.
    };

    Where load_factor(const Model& model, Index f, const StateLists& domains, bool whole, bool logs) {
        const Span<const double> table = model.table(f);
        if (whole && !logs && !model.in_logs(f) && excess_exponent(table.data(), table.size()) == 0)
            return {table.data()};
        const std::size_t first = copies_.size();
        std::size_t size = 1;
        for (const Index i : model.scope(f)) size *= domains[i].size();
        copies_.resize(first + size);
        double* const copy = &copies_[first];
        domains.each_entry(model.scope(f), [&, to = copy](std::size_t at) mutable { *to++ = table[at]; });
        if (!logs) return {nullptr, first, make_moderate({copy, size}, model.in_logs(f), underflowed_)};
        if (model.in_logs(f)) return {nullptr, first, subtract_largest({copy, size})};
        std::for_each(copy, copy + size, [](double& entry) { entry = std::log(entry); });
        return {nullptr, first};
    }

    Buffer<Where> where_;
    Buffer<double> copies_;
    double exponent_ = 0, log_scale_ = 0;
    bool underflowed_ = false;
};

}  // namespace factorix::detail::jtree
