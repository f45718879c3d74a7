// An assignment from max-product beliefs. Each variable's likeliest state will not do when there are ties, or when the
// run has not converged. So the variables are fixed breadth first, each to its likeliest state once the messages from
// factors that hold fixed variables are recomputed. On a forest that is a most probable assignment.
// V. Kolmogorov, "Convergent tree-reweighted message passing for energy minimization", IEEE PAMI 28(10), 2006.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/methods/bp/beliefs.hpp>
#include <factorix/methods/bp/repair.hpp>
#include <factorix/scores/climb.hpp>

namespace factorix::detail::bp {

class MapDecoder {
public:
    MapDecoder(const AnyRun& run, std::size_t lane, const Progress& progress)
        : run_(run), model_(run.plan().model), lane_(lane), progress_(progress) {}

    /// Sets the assignment, whose probability is not zero, and its score.
    Optimum decode(const Findings& findings, bool converged) {
        Optimum best;
        if (converged && take_clear_winners()) best.log_score = findings.log_score(model_, x_.data());
        if (best.log_score == -infinity) {
            fix_in_turn();
            best.log_score = findings.log_score(model_, x_.data());
        }
        const bool dead_end = best.log_score == -infinity;
        if (dead_end) make_possible(model_, findings, probabilities(), x_, progress_);
        if (dead_end || run_.plan().approximate_maxima) {
            climb(model_, findings, x_, progress_);
            best.log_score = findings.log_score(model_, x_.data());
        }
        best.assignment = std::move(x_);
        return best;
    }

private:
    void read_belief(Index i) {
        belief_.resize(model_.states(i));
        run_.belief(lane_, i, belief_.data());
    }

    State best_state() const {
        return static_cast<State>(std::max_element(belief_.begin(), belief_.end()) - belief_.begin());
    }

    /// Returns false if some variable's two likeliest states are too close to tell apart.
    bool take_clear_winners() {
        const Wide margin = 1.0001 + 100 * run_.plan().options.tol;  // well above what rounding and `tol` leave
        x_.resize(model_.num_vars());
        for (Index i = 0; i < model_.num_vars(); ++i) {
            read_belief(i);
            x_[i] = best_state();
            for (State s = 0; s < belief_.size(); ++s) {
                if (s != x_[i] && belief_[s] * margin > belief_[x_[i]]) return false;
            }
        }
        return true;
    }

    void fix_in_turn() {
        x_.assign(model_.num_vars(), unobserved);
        std::vector<bool> queued(model_.num_vars()), touched(model_.num_factors());
        std::vector<Index> queue;
        for (Index root = 0; root < model_.num_vars(); ++root) {
            if (queued[root]) continue;
            queued[root] = true;
            queue.assign(1, root);
            for (std::size_t next = 0; next < queue.size(); ++next) {
                const Index i = queue[next];
                if (next % 16 == 0) progress_.check();
                read_belief(i);
                const State unconditional = best_state();
                for (const Index f : model_.factors_of(i)) {
                    if (touched[f]) {
                        condition_on_fixed(f, i);
                        continue;
                    }
                    touched[f] = true;
                    for (const Index j : model_.scope(f)) {
                        if (!queued[j]) queue.push_back(j);
                        queued[j] = true;
                    }
                }
                x_[i] = belief_[best_state()].is_zero() ? unconditional : best_state();
            }
        }
    }

    /// Replaces the message from f in the belief of i by the one that it sends given the fixed variables.
    void condition_on_fixed(Index f, Index i) {
        const Span<const Index> scope = model_.scope(f);
        const double weight = run_.plan().weight(f);
        local_.read(run_, lane_, f);
        std::size_t own = 0, first = 0;
        for (const Index j : scope) {
            if (j == i) own = first;
            for (State s = 0; x_[j] != unobserved && s < model_.states(j); ++s)
                local_.n[first + s] = s == x_[j] ? 1 : 0;
            first += model_.states(j);
        }
        if (scope.size() == 2 && model_.kind(f) == TableKind::dense) {  // one row or column of the table
            const std::size_t rows = model_.states(scope[0]);
            for (State s = 0; s < belief_.size(); ++s) {
                const Wide entry = model_.table(f)[own == 0 ? x_[scope[1]] * rows + s : s * rows + x_[scope[0]]];
                local_.out[own + s] = entry.pow(1 / weight);
            }
        } else {
            local_.send<true>(run_.plan(), f);
        }
        for (State s = 0; s < belief_.size(); ++s)
            belief_[s] *= (local_.out[own + s] * local_.inverse[own + s]).pow(weight);
    }

    std::vector<double> probabilities() {
        std::vector<double> all;
        for (Index i = 0; i < model_.num_vars(); ++i) {
            read_belief(i);
            const Wide total = std::accumulate(belief_.begin(), belief_.end(), Wide());
            for (const Wide value : belief_) all.push_back(static_cast<double>(value / total));
        }
        return all;
    }

    const AnyRun& run_;
    const Model& model_;
    std::size_t lane_;
    const Progress& progress_;
    Assignment x_;
    WideFactor local_;
    std::vector<Wide> belief_;
};

}  // namespace factorix::detail::bp
