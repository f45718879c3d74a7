// Moves that change many variables at once, where single changes would have to cross a barrier.
#pragma once
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <factorix/graph/spanning_tree.hpp>
#include <factorix/scores/estimate.hpp>

namespace factorix::detail {

/// The Swendsen-Wang move. A coupling of strength J that is satisfied bonds its two variables with probability
/// 1 - e^-J; any other factor always bonds its variables. Each cluster of bonded variables then adds one number to all
/// its states, modulo their count, in proportion to the weight of the outcome. So a chain passes in one step between
/// modes that differ by a relabelling. R. Swendsen and J.-S. Wang, Phys. Rev. Lett. 58, 1987.
class ClusterShift {
public:
    /// Only variables with the commonest number of states move.
    explicit ClusterShift(const ScoreModel& model) : model_(model), fields_(model.unary) {
        std::vector<Index> having(model.most_states() + std::size_t{1});
        for (const State states : model.graph.states) ++having[states];
        states_ = static_cast<State>(std::max_element(having.begin(), having.end()) - having.begin());
        for (Index f = 0; f < model.num_factors(); ++f) {
            const Span<const Index> scope = model.scope(f);
            const auto moving = std::count_if(scope.begin(), scope.end(), [&](Index i) { return moves(i); });
            if (moving > 0 && !(scope.size() == 2 && moving == 2 && add_coupling(f))) rigid_.push_back(f);
        }
    }

    /// The steps that one move takes.
    double work() const {
        return 8.0 * static_cast<double>(couplings_.size()) +
               (12.0 * static_cast<double>(rigid_.size()) + 8.0 * model_.num_vars()) * states_;
    }

    /// Moves `x`. `counts`, unless null, gets the probability of each variable's outcomes added.
    void move(Assignment& x, Random& random, double* counts) const {
        DisjointSets clusters = bond(x, random);
        const Index n = model_.num_vars();
        std::vector<double> weights(std::size_t{n} * states_, 0.0);  // of each shift, at each cluster's root
        const auto weights_of = [&](Index i) { return &weights[std::size_t{clusters.find(i)} * states_]; };
        Assignment shifted = x;
        for (State shift = 0; shift < states_; ++shift) {
            for (Index i = 0; i < n; ++i) {
                if (!moves(i)) continue;
                shifted[i] = plus(x[i], shift);
                weights_of(i)[shift] += fields_[model_.offset[i] + shifted[i]];
            }
            for (const Index f : rigid_) weights_of(first_moving(f))[shift] += model_.value(f, shifted.data());
        }
        for (Index i = 0; i < n; ++i) {
            if (!moves(i)) {
                if (counts != nullptr) ++counts[model_.offset[i] + x[i]];
                continue;
            }
            double* chances = weights_of(i);
            if (clusters.find(i) == i) {  // a root is the lowest of its cluster, so it comes first
                softmax({chances, states_});
                shifted[i] = static_cast<State>(random.choose(chances, states_, 1));
            }
            for (State s = 0; counts != nullptr && s < states_; ++s)
                counts[model_.offset[i] + plus(x[i], s)] += chances[s];
            x[i] = plus(x[i], shifted[clusters.find(i)]);
        }
    }

private:
    struct Coupling {
        Index a, b;
        float chance;
        bool attracts;
    };

    bool moves(Index i) const { return model_.states(i) == states_; }
    State plus(State s, State shift) const { return s + shift < states_ ? s + shift : s + shift - states_; }
    Index first_moving(Index f) const {
        return *std::find_if(model_.scope(f).begin(), model_.scope(f).end(), [&](Index i) { return moves(i); });
    }

    /// Any table on two binary variables is a coupling and two fields; a larger one must be an attractive Potts table.
    bool add_coupling(Index f) {
        const Index a = model_.scope(f)[0], b = model_.scope(f)[1];
        const auto at = [&](std::size_t s, std::size_t t) { return model_.entry(f, s + t * states_); };
        double strength = at(0, 0) - at(0, 1);
        if (states_ == 2) {
            strength = (at(0, 0) + at(1, 1) - at(0, 1) - at(1, 0)) / 2;
            fields_[model_.offset[a] + 1] += (at(1, 0) + at(1, 1) - at(0, 0) - at(0, 1)) / 2;
            fields_[model_.offset[b] + 1] += (at(0, 1) + at(1, 1) - at(0, 0) - at(1, 0)) / 2;
        } else {
            const State band = model_.tables[f].band;
            if (strength < 0 || band > 1) return false;
            for (State s = 0; band == 0 && s < states_; ++s) {
                for (State t = 0; t < states_; ++t) {
                    if (at(s, t) != at(0, s == t ? 0 : 1)) return false;
                }
            }
        }
        couplings_.push_back({a, b, static_cast<float>(-std::expm1(-std::abs(strength))), strength > 0});
        return true;
    }

    DisjointSets bond(const Assignment& x, Random& random) const {
        DisjointSets clusters(model_.num_vars());
        for (const Coupling& coupling : couplings_) {
            if ((x[coupling.a] == x[coupling.b]) == coupling.attracts && random.uniform() < coupling.chance)
                clusters.unite(coupling.a, coupling.b);
        }
        for (const Index f : rigid_) {
            for (const Index i : model_.scope(f)) {
                if (moves(i)) clusters.unite(first_moving(f), i);
            }
        }
        return clusters;
    }

    const ScoreModel& model_;
    State states_;
    std::vector<double> fields_;
    std::vector<Coupling> couplings_;
    std::vector<Index> rigid_;
};

/// Houdayer's move: two chains at one temperature swap their states on a random half of the connected clusters of
/// variables where they differ. The sum of their scores stays as it was, so it is always accepted. It is what lets a
/// cold, sparse spin glass mix. Returns what `x` gains. J. Houdayer, Eur. Phys. J. B 22, 2001.
inline double exchange_clusters(const ScoreModel& model, Assignment& x, Assignment& y, Random& random) {
    std::vector<bool> found(x.size()), scored(model.num_factors());
    std::vector<Index> cluster;
    double gain = 0;
    for (Index seed = 0; seed < x.size(); ++seed) {
        if (found[seed] || x[seed] == y[seed]) continue;
        const bool swapped = random.bits() % 2 == 0;
        found[seed] = true;
        cluster.assign(1, seed);
        for (std::size_t k = 0; k < cluster.size(); ++k) {  // NOLINT(modernize-loop-convert): it grows
            for (const Index f : model.factors_of[cluster[k]]) {
                if (scored[f]) continue;
                scored[f] = true;
                if (swapped) gain += model.value(f, y.data()) - model.value(f, x.data());
                for (const Index j : model.scope(f)) {
                    if (!found[j] && x[j] != y[j]) cluster.push_back(j);
                    found[j] = true;
                }
            }
        }
        for (std::size_t k = 0; swapped && k < cluster.size(); ++k) {
            const Index i = cluster[k];
            gain += model.unary_of(i)[y[i]] - model.unary_of(i)[x[i]];
            std::swap(x[i], y[i]);
        }
    }
    return gain;
}

}  // namespace factorix::detail
