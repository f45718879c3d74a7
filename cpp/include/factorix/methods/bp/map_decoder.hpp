// An assignment from max-product beliefs. Each variable's likeliest state will not do when there are ties, or when the
// run has not converged. So the variables are fixed breadth first, each to its likeliest state once the messages from
// factors that hold fixed variables are recomputed. On a forest that is a most probable assignment.
// V. Kolmogorov, "Convergent tree-reweighted message passing for energy minimization", IEEE PAMI 28(10), 2006.
//
// On loops that can end in an assignment of probability zero; and among parity checks, max-product overrates its own
// messages and fails on many words that sum-product decodes. Then sum-product's likeliest states are tried too.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/methods/bp/beliefs.hpp>
#include <factorix/methods/bp/repair.hpp>
#include <factorix/scores/climb.hpp>

namespace factorix::detail::bp {

class MapDecoder {
public:
    MapDecoder(const Run& run, std::size_t lane, const Request& request)
        : run_(run), model_(run.model()), lane_(lane), request_(request) {}

    /// Reads max-product beliefs. Unless `in_doubt`, the assignment is possible. If `hurried`, a run that has not
    /// converged gives its likeliest states wherever those are possible.
    Optimum from_maxima(bool hurried = false) {
        const MessagePlan& plan = run_.plan();
        const bool converged = run_.converged(lane_), is_code = plan.has_parity && !plan.is_forest();
        const bool reads_likeliest = converged || is_code || hurried;
        const bool clear = reads_likeliest && take_likeliest() && converged;
        Optimum best;
        if (clear || (reads_likeliest && !converged)) best.log_score = score();
        in_doubt_ = is_code && !(clear && best.log_score > -infinity);
        if (best.log_score == -infinity && (converged || !is_code)) {
            fix_in_turn();
            best.log_score = score();
        }
        in_doubt_ = in_doubt_ || best.log_score == -infinity;
        if (plan.approximate_maxima && best.log_score > -infinity) best.log_score = climbed();
        best.optimal = plan.is_forest() && !plan.approximate_maxima && converged && !cut_short_ && !in_doubt_;
        best.assignment = std::move(x_);
        return best;
    }

    bool in_doubt() const { return in_doubt_; }
    bool cut_short() const { return cut_short_; }

    /// Reads sum-product beliefs, and leaves in `best` an assignment that is possible, and no worse.
    void improve(Optimum& best) {
        take_likeliest();
        if (score() == -infinity) {
            if (best.log_score > -infinity) return;
            if (!run_.plan().has_parity) x_ = best.assignment;
            make_possible(run_.plan(), request_, probabilities(), x_);
        }
        const double found = climbed();
        if (found <= best.log_score) return;
        best.log_score = found;
        best.assignment = std::move(x_);
    }

private:
    double score() const { return request_.findings.log_score(model_, x_.data()); }

    double climbed() {
        climb(model_, request_.findings, x_, request_.progress);
        return score();
    }

    void read_belief(Index i) {
        belief_.resize(model_.states(i));
        run_.belief(lane_, i, belief_.data());
    }

    State best_state() const {
        return static_cast<State>(std::max_element(belief_.begin(), belief_.end()) - belief_.begin());
    }

    /// Returns false if some variable's two likeliest states are too close to tell apart.
    bool take_likeliest() {
        const Wide margin = 1.0001 + 100 * run_.plan().options.tol;  // well above what rounding and `tol` leave
        x_.resize(model_.num_vars());
        bool clear = true;
        for (Index i = 0; i < model_.num_vars(); ++i) {
            read_belief(i);
            x_[i] = best_state();
            for (State s = 0; clear && s < belief_.size(); ++s)
                clear = s == x_[i] || !(belief_[s] * margin > belief_[x_[i]]);
        }
        return clear;
    }

    /// If the time runs out, the rest take their likeliest states.
    void fix_in_turn() {
        constexpr std::size_t variables_a_poll = 16;  // some microseconds
        constexpr double scoring_steps = 20;          // for each factor, whose logarithm must still be taken afterwards
        const double scoring_seconds = scoring_steps * step_seconds * model_.num_factors();
        x_.assign(model_.num_vars(), unobserved);
        std::vector<bool> queued(model_.num_vars()), touched(model_.num_factors());
        std::vector<Index> queue;
        for (Index root = 0; root < model_.num_vars(); ++root) {
            if (queued[root]) continue;
            queued[root] = true;
            queue.assign(1, root);
            for (std::size_t next = 0; next < queue.size(); ++next) {
                const Index i = queue[next];
                if (next % variables_a_poll == 0) {
                    request_.progress.check();
                    cut_short_ = request_.progress.seconds_left() < scoring_seconds - grace_seconds;
                }
                if (cut_short_) {
                    for (Index j = 0; j < x_.size(); ++j)
                        x_[j] = x_[j] == unobserved ? run_.likeliest(lane_, j).first : x_[j];
                    return;
                }
                read_belief(i);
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
                x_[i] = belief_[best_state()].is_zero() ? run_.likeliest(lane_, i).first : best_state();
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
        if (scope.size() == 2 && model_.has_entries(f)) {  // one row or column of the table
            const std::size_t rows = model_.states(scope[0]);
            for (State s = 0; s < belief_.size(); ++s) {
                const Wide entry = model_.wide(f, own == 0 ? x_[scope[1]] * rows + s : s * rows + x_[scope[0]]);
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

    const Run& run_;
    const Model& model_;
    std::size_t lane_;
    const Request& request_;
    bool in_doubt_ = false, cut_short_ = false;
    Assignment x_;
    WideFactor local_;
    std::vector<Wide> belief_;
};

}  // namespace factorix::detail::bp
