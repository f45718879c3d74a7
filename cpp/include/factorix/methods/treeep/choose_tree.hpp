// TreeEP's tree: a maximum spanning forest of the pairs of variables that share a factor.
#pragma once
#include <algorithm>
#include <cmath>
#include <vector>

#include <factorix/graph/set_table.hpp>
#include <factorix/graph/spanning_tree.hpp>
#include <factorix/infer/iteration.hpp>
#include <factorix/methods/treeep/options.hpp>
#include <factorix/model/log_terms.hpp>
#include <factorix/scores/logs.hpp>

namespace factorix::detail {

class PairWeigher {
public:
    PairWeigher(const Model& model, const Buffer<double>& logs)
        : model_(model), logs_(logs), unaries_(log_unaries(model, logs, {})) {}

    /// The mutual information under the pair's one-variable factors and its `factors`, each summed onto it separately.
    double information(Index i, Index j, Span<const Index> factors) {
        const std::size_t rows = model_.states(i), size = rows * model_.states(j);
        product_.resize(size + rows + model_.states(j));
        for (std::size_t k = 0; k < size; ++k) {
            product_[k] = unaries_[model_.state_offset(i) + k % rows] + unaries_[model_.state_offset(j) + k / rows];
        }
        for (const Index& f : factors) {
            set_axes(i, j, {&f, 1});
            spread(f);
            if (spread_.size() > size) {
                const double most = std::max(peak_of(spread_), std::numeric_limits<double>::lowest());
                for (double& entry : spread_) entry -= most;
                exp_entries(spread_.data(), spread_.data(), spread_.size());
                for (std::size_t k = size; k < spread_.size(); ++k) spread_[k % size] += spread_[k];
                log_entries(spread_.data(), spread_.data(), size);
            }
            for (std::size_t k = 0; k < size; ++k) product_[k] += spread_[k];
        }
        if (!softmax({product_.data(), size})) return 0;
        std::fill(product_.data() + size, product_.data() + product_.size(), 0);  // both marginals follow the joint
        for (std::size_t k = 0; k < size; ++k) {
            product_[size + k % rows] += product_[k];
            product_[size + rows + k / rows] += product_[k];
        }
        spread_.resize(product_.size());
        log_entries(product_.data(), spread_.data(), spread_.size());
        double total = 0;
        for (std::size_t k = 0; k < product_.size(); ++k) {
            if (product_[k] > 0) total += (k < size ? 1 : -1) * product_[k] * spread_[k];
        }
        return total;
    }

    /// The largest log cross ratio in the product of `factors`. The strength of J. Mooij and H. Kappen (IEEE Trans.
    /// Inf. Theory 53(12), 2007) is the tanh of a quarter of it.
    double coupling(Index i, Index j, Span<const Index> factors) {
        set_axes(i, j, factors);
        constexpr double most_entries = 1e6;  // past this, the sum over the factors serves, which is an upper bound
        if (factors.size() == 1 || joint_states(axes_) <= most_entries) return cross_ratio(factors);
        double total = 0;
        for (const Index& f : factors) total += coupling(i, j, {&f, 1});
        return total;
    }

private:
    /// The pair first, then the other variables of `factors`.
    void set_axes(Index i, Index j, Span<const Index> factors) {
        axes_.assign({model_.var(i), model_.var(j)});
        for (const Index f : factors) {
            for (const Index k : model_.scope(f)) {
                if (std::find(axes_.begin(), axes_.end(), model_.var(k)) == axes_.end()) axes_.push_back(model_.var(k));
            }
        }
    }

    void spread(Index f) {
        spread_.resize(table_size(axes_));
        rearrange(&logs_[model_.table_offset(model_.table_id(f))], model_.vars_at(model_.scope(f)), spread_.data(),
                  axes_);
    }

    double cross_ratio(Span<const Index> factors) {
        constexpr double log_of_zero = -1e3;  // below that of any double, yet finite, so that two can be subtracted
        product_.assign(table_size(axes_), 0);
        for (const Index f : factors) {
            spread(f);
            for (std::size_t k = 0; k < product_.size(); ++k)
                product_[k] += spread_[k] > -infinity ? spread_[k] : log_of_zero;
        }
        const std::size_t rows = axes_[0].states, columns = axes_[1].states;
        double most = 0;
        for (std::size_t a = 0; a < rows; ++a) {
            for (std::size_t other = 0; other < a; ++other) {
                double high = -infinity, low = infinity;  // of the log ratio, over the earlier columns
                for (std::size_t b = 0; b < columns; ++b) {
                    double column_high = -infinity, column_low = infinity;
                    for (std::size_t k = b * rows; k < product_.size(); k += rows * columns) {
                        column_high = std::max(column_high, product_[k + a] - product_[k + other]);
                        column_low = std::min(column_low, product_[k + a] - product_[k + other]);
                    }
                    most = std::max({most, column_high - low, high - column_low});
                    high = std::max(high, column_high);
                    low = std::min(low, column_low);
                }
            }
        }
        return most;
    }

    const Model& model_;
    const Buffer<double>& logs_;
    Buffer<double> unaries_;
    std::vector<Var> axes_;
    std::vector<double> product_, spread_;
};

/// The `given` edges, which must have no cycle, and then the strongest pairs that make none.
inline std::vector<NodePair> choose_tree(const Model& model, const Buffer<double>& logs,
                                         TreeEpOptions::Strength strength, std::vector<NodePair> given,
                                         const Progress& progress) {
    // Sorting the pairs and hanging the tree come last, and cannot be interrupted.
    constexpr double steps_an_edge = 60;
    Effort effort("choosing TreeEP's tree",
                  reserving(progress, steps_an_edge * model.first_edge(model.num_factors()), "treeep"));
    SetTable pairs;
    std::vector<Index> pair_of, factor_of, factors;
    for (Index f = 0; f < model.num_factors(); ++f) {
        for (const Index i : model.scope(f)) {
            for (const Index j : model.scope(f)) {
                const Index pair[] = {i, j};
                if (i >= j) continue;
                pair_of.push_back(pairs.add({pair, 2}));
                factor_of.push_back(f);
                effort.spend(Effort::item);
            }
        }
    }
    const Classes uses = group_by(pair_of);
    std::vector<NodePair> edges = std::move(given);
    std::vector<double> weights(edges.size(), infinity);
    PairWeigher weigher(model, logs);
    for (Index p = 0; p < pairs.size(); ++p) {
        factors.clear();
        for (Index k = uses.starts[p]; k < uses.starts[p + 1]; ++k) factors.push_back(factor_of[uses.items[k]]);
        const auto [i, j] = edges.emplace_back(pairs[p][0], pairs[p][1]);
        weights.push_back(strength == TreeEpOptions::Strength::information ? weigher.information(i, j, factors)
                                                                           : weigher.coupling(i, j, factors));
        for (const Index f : factors) effort.spend(Effort::item + 8 * model.table(f).size());  // some eight passes
    }
    std::vector<NodePair> tree;
    for (const Index e : maximum_spanning_forest(model.num_vars(), edges, weights)) tree.push_back(edges[e]);
    return tree;
}

}  // namespace factorix::detail
