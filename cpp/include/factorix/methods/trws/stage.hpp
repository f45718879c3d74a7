// TRW-S as a stage of a search: batches of sweeps tighten the bound, and an assignment is read off after each.
#pragma once
#include <algorithm>

#include <factorix/methods/search/state.hpp>
#include <factorix/methods/trws/dual.hpp>
#include <factorix/methods/trws/options.hpp>

namespace factorix::detail {

class TrwsStage {
public:
    /// `guides` keeps the beliefs for another stage, which makes up for assignments that are read off more seldom.
    TrwsStage(SearchState& state, const TrwsOptions& options, bool guides = false)
        : state_(state),
          dual_(state.model(), state.common.threads),
          max_iter_(options.max_iter),
          tol_(options.tol),
          bound_(state.ideal()),
          sweep_steps_(sweep_steps(state.model())),
          guides_(guides) {}

    /// For one sweep forwards and back.
    static double sweep_steps(const ScoreModel& model) {
        double steps = 0;
        for (Index f = 0; f < model.num_factors(); ++f) {
            const std::size_t entries =
                model.tables[f].band > 0 ? model.states(model.scope(f)[0]) : model.dense_size(f);
            steps += static_cast<double>(model.scope(f).size() * (entries + message_steps));
        }
        return steps;
    }
    /// For the wiring, which costs about as much as a batch, and one batch with its assignment.
    static double least_steps(const ScoreModel& model) { return 3 * least_batch * sweep_steps(model); }

    /// Whether the bound has stopped falling.
    bool stalled() const { return stalled_; }

    /// For a stage that guides: see `Dual::iterate`. Empty until a whole batch has run.
    const Buffer<float>& beliefs() const { return beliefs_; }

    /// Runs the next batch, and returns whether another is of use.
    bool advance(const Budget& budget) {
        const double before = bound_;
        const std::size_t end = sweeps_ + (guides_ ? guiding_batch : least_batch) + sweeps_ / batch_divisor;
        const Budget guiding = budget.share(guiding_share);
        bool whole = false;
        for (; !whole && !budget.exhausted(); ++sweeps_, ++state_.iterations) {
            const bool goes_on = guides_ && fall_ > guiding_fall * (state_.ideal() - bound_) && !guiding.exhausted();
            whole = sweeps_ + 1 >= (goes_on ? max_iter_ : std::min(end, max_iter_));
            const Progress& progress = state_.progress();
            const double bound = guides_ && whole ? dual_.iterate(progress, beliefs_) : dual_.iterate(progress);
            fall_ = std::max(bound_ - bound, 0.0);
            bound_ = std::min(bound_, bound);
            budget.spend(sweep_steps_);
        }
        state_.tighten(bound_);
        if (state_.progress().out_of_time()) beliefs_.clear();
        if (sweeps_ == 0 || state_.progress().out_of_time()) return false;
        Assignment x = dual_.decode(state_.progress());
        // The stage that it guides makes better moves than a climb, but only from a possible assignment.
        if (!guides_ || state_.model().has_zeros()) climb(state_.model(), x, state_.progress());
        state_.consider(x, "trws");
        budget.spend(sweep_steps_);
        state_.progress().report("TRW-S sweeps", static_cast<double>(sweeps_));
        // While there is no good assignment, the gap says little, and the way come so far is the measure.
        const double scale = std::min(bound_ - state_.score(), state_.ideal() - bound_);
        stalled_ = whole && before - bound_ <= tol_ * scale + rounding_of(bound_);
        return !stalled_ && sweeps_ < max_iter_ && !budget.exhausted() && !state_.proved();
    }

    /// See `Dual::reparametrised`.
    ScoreModel reparametrised() { return dual_.reparametrised(); }

private:
    /// Reading an assignment off costs about two sweeps, so batches grow by a quarter of the sweeps so far.
    static constexpr std::size_t least_batch = 2, batch_divisor = 4;
    /// Fewer sweeps than this leave the beliefs too vague to guide.
    static constexpr std::size_t guiding_batch = 8;
    /// A sweep costs a fraction of a cycle of expansion moves, and spares them work. So a guiding batch goes on while
    /// each sweep adds this much to the bound's distance from the ideal, for up to this share of the budget.
    static constexpr double guiding_fall = 2.5e-4, guiding_share = 0.4;
    /// For normalising and storing a message, beside its entries.
    static constexpr std::size_t message_steps = 8;

    SearchState& state_;
    Dual dual_;
    std::size_t max_iter_, sweeps_ = 0;
    double tol_, bound_, sweep_steps_;
    double fall_ = 0;  // of the bound, in the last sweep
    bool guides_, stalled_ = false;
    Buffer<float> beliefs_;
};

}  // namespace factorix::detail
