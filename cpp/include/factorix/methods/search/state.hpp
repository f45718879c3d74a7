// What the stages of a search for the most probable assignments share: the simplified model, the best assignments so
// far, the bound and the budget. Methods `trws`, `mincut` and `anneal` each run one stage on it, and `wmb` all of them.
#pragma once
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/infer/budget.hpp>
#include <factorix/infer/method.hpp>
#include <factorix/methods/search/hurried.hpp>
#include <factorix/methods/search/incumbents.hpp>
#include <factorix/scores/climb.hpp>
#include <factorix/scores/submodel.hpp>
#include <factorix/scores/wide_factors.hpp>

namespace factorix::detail {

/// With no time limit, a search that has no proof ends after the work of about this long.
inline constexpr double search_seconds = 10;

inline constexpr unsigned search_abilities = gives_map | takes_structured | takes_logs;

/// Runs `work`, whose results so far stand if it meets the deadline.
template <class Work>
void until_deadline(const Work& work) {
    try {
        work();
    } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch)
    }
}

inline void refuse_marginal_map(const char* method, const Request& request) {
    if (request.query) throw Unsupported(concat("method '", method, "' gives no marginal MAP; 'auto' and 'wmb' do"));
}

inline bool is_pairwise(const ScoreModel& model) {
    return model.graph.scopes.total() == 2 * std::size_t{model.num_factors()};
}
inline bool is_binary_pairwise(const ScoreModel& model) { return model.most_states() == 2 && is_pairwise(model); }

class SearchState {
public:
    /// It keeps the best `count` assignments, and refers to `model` and `request`. `method` is a string literal. Throws
    /// `ImpossibleEvidence` where that is proved, here or in any stage.
    SearchState(const char* method, const Model& model, const Request& request, const CommonOptions& options,
                std::size_t count = 1)
        : common(options),
          budget(Budget(request, search_seconds).share(stages_share)),
          method_(method),
          whole_(model),
          findings_(request.findings),
          closing_(request.progress.untimed().within(std::max(request.progress.seconds_left(), 0.0) * (1 + overrun) +
                                                     overrun_seconds)),
          relaxed_(needs_relaxing(model)),
          base_(simplified(relaxed(model), findings_, request.progress)),
          incumbents_(count),
          ideal_(base_.model.ideal_score()),
          bound_(ideal_) {
        const Assignment x = best_states(base_.model, base_.model.unary.data());
        consider(x, method);
        if (x.empty()) bound_ = -infinity;
        if (!request.initial.empty()) start_from(request.initial);
    }

    const CommonOptions common;
    const Budget budget;
    std::size_t iterations = 0;

    const Progress& progress() const { return budget.progress(); }
    /// What the stages work on. It has no variable with a single state.
    const ScoreModel& model() const { return base_.model; }
    /// The best assignment of that model, and its score, which is minus infinity until one is possible.
    const Assignment& best() const { return x_; }
    double score() const { return score_; }
    const Incumbents& incumbents() const { return incumbents_; }
    /// Whether any one optimum of that model is all that is wanted.
    bool wants_one_optimum() const { return incumbents_.count() == 1 && !relaxed_; }

    /// No assignment but the incumbents scores more.
    double bound() const { return bound_; }
    void tighten(double bound) { bound_ = std::min(bound_, bound); }
    double gap() const { return bound_ - incumbents_.cutoff(); }
    /// The score if every term could be at its best at once. Stopping rules measure against the distance from it, which
    /// no constant added to the energies changes.
    double ideal() const { return ideal_; }
    bool within(double fraction) const { return gap() < infinity && gap() <= fraction * (ideal_ - score_); }
    bool proved() const { return bound_ <= incumbents_.cutoff(); }
    bool finished() const { return proved() || budget.exhausted(); }

    /// Whether the deadline allows a stage to be set up, which takes a few passes over the scopes, and to give a
    /// result.
    bool can_begin() const {
        constexpr double edge_steps = 50;
        return !finished() && has_time_for(edge_steps * static_cast<double>(model().factors_of.total()), progress());
    }

    /// The state of variable i that has this number in the caller's model, or `unobserved` if it has none.
    State state_called(Index i, State number) const {
        if (!renumbered_) return number < model().states(i) ? number : unobserved;
        const Span<const State> kept = base_.kept.states[i];
        const State* found = std::lower_bound(kept.begin(), kept.end(), number);
        return found != kept.end() && *found == number ? static_cast<State>(found - kept.begin()) : unobserved;
    }
    /// The inverse.
    State number_of(Index i, State s) const { return renumbered_ ? base_.kept.states[i][s] : s; }
    /// An assignment of the caller's model.
    Assignment lifted(const Assignment& x) const {
        Assignment whole = base_.lifted(x);
        whole.resize(whole_.num_vars());
        return whole;
    }
    /// The score of `x` in the caller's model.
    double true_score(const Assignment& x) const {
        return relaxed_ ? findings_.log_score(whole_, lifted(x).data()) : model().score(x.data());
    }

    /// Lets `x` compete with the incumbents, and returns its score in the model of the stages.
    double offer(const Assignment& x, const char* method) {
        const double score = model().score(x.data());
        if (score > -infinity && score >= incumbents_.cutoff())
            incumbents_.offer(lifted(x), relaxed_ ? true_score(x) : score, method);
        return score;
    }

    /// Also makes it the one to improve, unless that is better.
    void consider(const Assignment& x, const char* method) {
        const double score = offer(x, method);
        if (score < score_) return;
        if (relaxed_ && score > score_) climb_whole(lifted(x), method, progress());
        score_ = score;
        x_ = x;
    }

    /// Considers an assignment of the caller's model. It must come before any `fix`.
    void start_from(const Assignment& whole) {
        const std::optional<Assignment> x = completed(whole);
        if (x) consider(*x, method_);
        if (relaxed_ || !x) climb_whole(whole, method_, progress());
    }

    /// Leaves out each variable that has a state in `partial`, given that an assignment never loses by taking those.
    void fix(const Assignment& partial, const char* method) {
        Selection rest;
        Assignment x = x_;
        for (Index i = 0; i < x.size(); ++i) {
            if (partial[i] == unobserved) rest.add_whole(i, model().states(i));
            if (partial[i] != unobserved) x[i] = partial[i];
        }
        if (rest.vars.size() == x.size()) return;
        Submodel part = Cutter(model()).cut_with_constant(std::move(rest), x);
        Reduction smaller{{std::move(part.model), {}}, base_.lifted(x)};
        for (const Index i : part.kept.vars) {
            smaller.kept.vars.push_back(base_.kept.vars[i]);
            smaller.kept.states.add(base_.kept.states[i]);
        }
        base_ = std::move(smaller);
        possible_.reset();
        tighten(ideal_ = model().ideal_score());
        score_ = -infinity;
        consider(part.project(x), method);
        if (x_.empty()) bound_ = -infinity;
    }

    /// Looks, for about `steps` steps, for an assignment that is possible at all; first at the states most `preferred`.
    void find_possible(const std::vector<double>& preferred, double steps) {
        if (!possible_) possible_.emplace(model());
        std::optional<Assignment> x = possible_->persist(preferred, steps, progress());
        if (!x) return budget.spend(steps);
        climb(model(), *x, progress());
        consider(*x, method_);
    }
    /// The same with all that is left of the budget, if it is needed.
    void require_possible() {
        if (score_ == -infinity && !finished())
            find_possible(model().unary, budget.timed() ? infinity : budget.steps_left());
    }

    /// The incumbents, best first. The first is a local optimum. `converged` tells whether a stopping rule was met.
    std::vector<Optimum> results(bool converged) {
        if (incumbents_.best_score() == -infinity && bound_ == -infinity) throw ImpossibleEvidence();
        if (incumbents_.best_score() == -infinity)
            throw OutOfTime("no assignment of positive probability was found within the time limit; there may be none");
        if (!proved() && (relaxed_ || base_.fixed.size() > whole_.num_vars())) {
            // One change of the caller's variables takes several of the auxiliary ones.
            climb_whole(incumbents_.best(), incumbents_.best_method(), closing_);
        } else if (!proved() && !closing_.out_of_time()) {
            Assignment x = base_.project(incumbents_.best());
            const Assignment before = x;
            climb(model(), x, closing_);
            if (x != before) offer(x, incumbents_.best_method());
        }
        RunInfo info;
        info.converged = converged;
        info.iterations = iterations;
        return incumbents_.ranked(bound_, info);
    }

private:
    /// The rest of the time is for the stage that meets the deadline to stop, and for the last climb.
    static constexpr double stages_share = 0.94;
    /// That climb may use half of the leeway that a time limit has: 20% and 50 ms.
    static constexpr double overrun = 0.1, overrun_seconds = 0.025;

    /// `whole` in the model of the stages, with the auxiliary variables that it implies; nothing if it is impossible.
    std::optional<Assignment> completed(const Assignment& whole) const {
        for (Index i = 0, own = 0; i < whole.size(); ++i) {
            const bool kept = own < model().num_vars() && base_.kept.vars[own] == i;
            if (kept ? state_called(own++, whole[i]) == unobserved : whole[i] != base_.fixed[i]) return std::nullopt;
        }
        Domains domains(model());
        for (Index i = 0; i < model().num_vars() && base_.kept.vars[i] < whole.size(); ++i) {
            for (State s = 0; s < model().states(i); ++s) {
                if (base_.kept.states[i][s] != whole[base_.kept.vars[i]]) domains.remove(i, s);
            }
        }
        if (!domains.propagate(progress())) return std::nullopt;
        Assignment x(model().num_vars());
        for (Index i = 0; i < x.size(); ++i) x[i] = domains.first(i);
        return x;
    }

    void climb_whole(Assignment whole, const char* method, const Progress& progress) {
        climb(whole_, findings_, whole, progress);
        if (relaxed_) return incumbents_.offer(whole, findings_.log_score(whole_, whole.data()), method);
        if (const std::optional<Assignment> x = completed(whole)) consider(*x, method);
    }

    bool lost_states() const {
        for (Index i = 0; i < model().num_vars(); ++i) {
            if (base_.kept.states[i].back() + 1 != model().states(i)) return true;
        }
        return false;
    }

    const char* method_;
    const Model& whole_;
    const Findings& findings_;
    Progress closing_;
    bool relaxed_;  // the model of the stages only bounds the true scores; see wide_factors.hpp
    Reduction base_;
    bool renumbered_ = lost_states();
    std::optional<PossibleSearch> possible_;
    Incumbents incumbents_;
    Assignment x_;
    double score_ = -infinity, ideal_, bound_;
};

}  // namespace factorix::detail
