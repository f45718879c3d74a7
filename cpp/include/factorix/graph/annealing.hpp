// Simulated annealing on a contraction tree. A move turns ((A B) C) into ((A C) B), which changes one table and two
// cliques, and is judged by the ratio of their costs. G. Kalachev, P. Panteleev and M.-H. Yung, "Multi-tensor
// contraction for XEB verification of quantum circuits", 2021.
#pragma once
#include <cstdint>
#include <cstring>
#include <vector>

#include <factorix/graph/contraction_tree.hpp>
#include <factorix/support/progress.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail {

class Annealer {
public:
    Annealer(const ContractionTree& tree, const Hypergraph& graph, Random random, const Progress& progress)
        : tree_(tree), scopes_(tree.size()), vars_(graph.num_vars()), random_(random), progress_(progress) {
        for (Index n = 0; n < tree.size(); ++n) {
            progress.check_at(n);
            scopes_[n] = tree.scopes[n].to_vector();
        }
        for (Index v = 0; v < graph.num_vars(); ++v) vars_[v].states = graph.states[v];
    }

    /// Tries a move at each node that costs at least `least`, and returns the steps that this took.
    double sweep(double temperature, double least) {
        work_ = 0;
        for (Index n = tree_.unit + 1; n < tree_.size(); ++n) {
            progress_.check_at(n);
            const ContractionTree::Node& node = tree_.nodes[n];
            if (std::max({cost(n), cost(node.left), cost(node.right)}) >= least) try_move(n, temperature);
        }
        return static_cast<double>(work_ + 2 * std::size_t{tree_.size()});
    }

    double cost() const { return tree_.cost(); }
    ContractionTree tree() {
        tree_.scopes = {};
        for (const std::vector<Index>& scope : scopes_) tree_.scopes.add(scope);
        return arranged(tree_, static_cast<Index>(vars_.size()), progress_);
    }

private:
    struct Variable {
        double states = 0;
        std::uint64_t needed = 0, seen = 0;  ///< The last move in which it was so.
    };

    /// Within 0.09, and the same on every platform: the bits of a double are nearly its logarithm.
    static double quick_log2(double x) {
        std::int64_t bits = 0;
        std::memcpy(&bits, &x, sizeof bits);
        return static_cast<double>(bits) * 0x1p-52 - 1023;
    }

    double cost(Index n) const { return ContractionTree::node_cost(tree_.nodes[n].terms, tree_.nodes[n].size); }

    void try_move(Index top, double temperature) {
        ContractionTree::Node& upper = tree_.nodes[top];
        const std::uint64_t coins = random_.bits();
        const bool left = tree_.is_leaf(upper.right) || (!tree_.is_leaf(upper.left) && (coins & 1) != 0);
        const Index middle = left ? upper.left : upper.right;
        if (tree_.is_leaf(middle)) return;
        ContractionTree::Node& lower = tree_.nodes[middle];
        Index& c = left ? upper.right : upper.left;
        Index& b = (coins & 2) != 0 ? lower.left : lower.right;
        const Index a = (coins & 2) != 0 ? lower.right : lower.left;

        // The new table keeps the variables of A and C that B or the top has.
        const std::uint64_t move = ++moves_;
        for (const Index v : scopes_[top]) vars_[v].needed = move;
        for (const Index v : scopes_[b]) vars_[v].needed = move;
        scope_.resize(scopes_[a].size() + scopes_[c].size());
        std::size_t kept = 0;
        double lower_terms = 1, size = 1;
        for (const Index child : {a, c}) {
            for (const Index v : scopes_[child]) {
                Variable& var = vars_[v];
                const bool fresh = var.seen != move, stays = fresh && var.needed == move;
                const double factors[] = {1, var.states};  // a look-up, since a branch here cannot be predicted
                var.seen = move;
                lower_terms *= factors[fresh];
                size *= factors[stays];
                scope_[kept] = v;
                kept += stays ? 1 : 0;
            }
        }
        double upper_terms = size;
        for (const Index v : scopes_[b]) {
            const double factors[] = {1, vars_[v].states};
            upper_terms *= factors[vars_[v].seen != move];
        }
        constexpr std::size_t steps_a_move = 25;  // as measured, besides two for each variable
        work_ += steps_a_move + 2 * (scope_.size() + scopes_[b].size());

        const double before = upper.terms + cost(middle);
        const double after = upper_terms + ContractionTree::node_cost(lower_terms, size);
        if (after > before && quick_log2(after / before) > -temperature * quick_log2(random_.uniform())) return;
        std::swap(b, c);
        scopes_[middle].assign(scope_.data(), scope_.data() + kept);
        lower.size = size;
        lower.terms = lower_terms;
        upper.terms = upper_terms;
    }

    ContractionTree tree_;  ///< But for its scopes.
    std::vector<std::vector<Index>> scopes_;
    std::vector<Variable> vars_;
    std::vector<Index> scope_;
    Random random_;
    const Progress& progress_;
    std::uint64_t moves_ = 0;
    std::size_t work_ = 0;
};

/// The cheaper of `tree`, which is arranged and has no stages, and what about `work` steps of annealing make of it.
/// A step takes a nanosecond or two.
inline ContractionTree annealed(ContractionTree tree, const Hypergraph& graph, double work, Random random,
                                const Progress& progress) {
    constexpr double hottest = 0.35;     // at which a move that doubles a cost is taken one time in seven
    constexpr double negligible = 2e-5;  // a node with a smaller share of the cost is left alone
    constexpr double cooling = 1.05;     // so that the last twentieth of the work only descends
    Annealer annealer(tree, graph, random, progress);
    const double start = tree.cost();
    for (double done = 0; done < work && !progress.out_of_time();) {
        done += annealer.sweep(hottest * std::max(0.0, 1 - cooling * done / work), negligible * start);
        progress.report("annealing the tree", done, work);
    }
    if (annealer.cost() < start) return annealer.tree();
    return tree;
}

}  // namespace factorix::detail
