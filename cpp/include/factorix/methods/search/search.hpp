// The most probable assignments, with a bound. First come the quick stages that the model's structure suits: roof
// duality and annealing for a binary pairwise model; TRW-S, with expansion moves where neighbours like to agree, for
// any other. Then rounds of growing effort (rounds.hpp) go on until there is a proof, or the budget is spent.
#pragma once
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/methods/mincut/stage.hpp>
#include <factorix/methods/search/rounds.hpp>
#include <factorix/methods/trws/stage.hpp>

namespace factorix::detail {

struct SearchLimits {
    /// A mini-bucket has at most 2^bits entries.
    double bits = most_bucket_bits;
    /// Stop once the gap is within this fraction of the distance from the ideal; by default, see `MapSearch::settled`.
    std::optional<double> gap;
    /// Most rounds after the quick stages.
    std::optional<std::size_t> rounds;
};

class MapSearch {
public:
    MapSearch(SearchState& state, const SearchLimits& limits) : state_(state), limits_(limits) {}

    std::vector<Optimum> run() {
        bool stopped = false;
        until_deadline([&] { stopped = search(); });
        return state_.results(stopped);
    }

private:
    /// The default gap. On images, the energy is then as low as expansion moves alone ever make it.
    static constexpr double close_gap = 1e-2;
    /// Cycles of expansion moves go on while each gains this much of the gap, and of the default one.
    static constexpr double least_gain = 0.05;
    /// The states on offer for an average variable. At first they are little more than the likeliest, which does nearly
    /// as well in a third of the time; later, enough for the regions on both sides of a border, and one more.
    static constexpr double first_offer = 1.5, later_offer = 3;
    /// A gap that a batch of sweeps cuts to this fraction, well within the default, is on its way to a proof.
    static constexpr double closing_ratio = 0.25;
    /// A batch that guides expansion moves is long, so after it the gap must be this small as well.
    static constexpr double tight_gap = 3e-4;
    /// Work that nobody waits for: some tens of milliseconds.
    static constexpr double cheap_steps = 2e7;
    /// Shares of what is left. Where no round can follow a stage, it may have nearly all.
    static constexpr double bound_share = 0.25, lone_share = 0.85;
    /// Annealing needs sweeps in proportion to the spins; more than the most are left to the rounds.
    static constexpr double sweeps_a_spin = 4, most_sweeps = 2e4;
    /// The first round can visit each variable and factor a few dozen times. Each is then enough larger for its tables
    /// to take in another variable or two, and together they cost less than twice the last.
    static constexpr double least_round_steps = 3e5, round_steps_a_term = 500, round_growth = 2.5;
    /// An assignment that propagation finds at all, it mostly finds within this.
    static constexpr double first_possible_steps = 3e7;

    /// Returns whether it ended by the rule on the gap.
    bool search() {
        if (!state_.finished() && is_binary_pairwise(state_.model()) && state_.wants_one_optimum()) cut_or_anneal();
        if (!state_.can_begin() && state_.score() > -infinity) return false;
        if (state_.finished()) return false;
        setup_steps_ = Rounds::setup_steps(state_.model());
        std::optional<ScoreModel> shifted = pass_messages();
        if (settled()) return true;
        if (!state_.finished() && state_.score() == -infinity)
            state_.find_possible(shifted ? shifted->unary : state_.model().unary, first_possible_steps);
        if (!state_.finished()) add_neighbours();

        if (state_.finished()) return false;
        Rounds rounds(state_, std::move(shifted), limits_.bits);
        const ScoreModel& model = state_.model();
        double steps = least_round_steps + round_steps_a_term * (model.num_vars() + model.num_factors());
        for (std::size_t done = 0; !state_.finished() && done != limits_.rounds; ++done, steps *= round_growth) {
            if (!state_.can_begin() && state_.score() > -infinity) break;
            // A deadline cuts the last round short by itself. Without one, it is made to fit.
            const double most = state_.budget.timed() ? infinity : state_.budget.steps_left() / Rounds::cost;
            rounds.run(std::min(steps, most + least_round_steps));
            if (limits_.gap && settled()) return true;
        }
        return false;
    }

    /// By default the quick stages' answer stands if it is close to the bound, unless a proof looks cheap: because a
    /// round is, or because the gap is less than what the average variable loses, so that the bound rules out most
    /// states.
    bool settled() const {
        if (limits_.gap) return state_.within(*limits_.gap);
        return state_.incumbents().count() == 1 && state_.within(close_gap) && setup_steps_ > cheap_steps &&
               !state_.within(1.0 / state_.model().num_vars());
    }

    bool allows(double bytes) const { return state_.common.memory_limit.allows(bytes); }

    void cut_or_anneal() {
        const Index before = state_.model().num_vars();
        // Either stage takes about this to set up. If time is short, annealing has it, since it gives the answer.
        const double setup = Annealing::setup_steps(state_.model());
        const Budget cut = state_.budget.share(bound_share);
        if (allows(roof_duality_bytes(state_.model())) && has_time_for(setup, cut.progress()))
            apply_roof_duality(state_, cut);
        // Where most variables were fixed, the rest tend to fall into small parts, which the first round solves.
        const Index spins = state_.model().num_vars();
        if (state_.finished() || 2 * spins < before || limits_.rounds == std::size_t{0}) return;
        if (!has_time_for(setup, state_.progress())) return;
        Random random(state_.common.seed);
        const Annealing annealing(state_.model(), random);
        const Budget budget = state_.budget.share(state_.budget.timed() ? lone_share : bound_share);
        const double sweeps = std::min(sweeps_a_spin * spins, most_sweeps);
        const double affordable = budget.timed() ? sweeps : budget.steps_left() / annealing.sweep_steps();
        Annealing::Outcome outcome = annealing.run(std::min(sweeps, affordable), random, budget.progress());
        budget.spend(static_cast<double>(outcome.sweeps) * annealing.sweep_steps());
        Assignment x = outcome.ends[outcome.best];
        state_.consider(x, "anneal");
        LocalSearch search(state_.model(), random, state_.common.memory_limit.budget() / (2 * sizeof(double)));
        if (!search.can_fuse() || !state_.can_begin()) return;
        const double fusing = bound_share * state_.budget.steps_left();
        until_deadline([&] {
            for (const Assignment& end : outcome.ends) {
                if (state_.can_begin() && (budget.timed() || search.steps() < fusing))
                    search.fuse(x, end, state_.progress());
            }
        });
        budget.spend(search.steps());
        state_.consider(x, "anneal");
    }

    /// Returns the reparametrised model, if rounds will have the time and the memory to work on it.
    std::optional<ScoreModel> pass_messages() {
        const ScoreModel& model = state_.model();
        const auto affordable = [&](double steps) { return steps < state_.budget.steps_left(); };
        if (!allows(Dual::bytes(model)) || !affordable(TrwsStage::least_steps(model))) return std::nullopt;
        const bool provable = is_expandable() && limits_.rounds != std::size_t{0};
        const bool agreeing = state_.wants_one_optimum() && model.most_states() > 2 && favours_agreement(model) &&
                              allows(Dual::bytes(model) + ExpansionStage::bytes(model));
        const Budget budget = state_.budget.share(provable && !agreeing ? bound_share : lone_share);
        TrwsStage stage(state_, {}, agreeing);
        std::optional<ExpansionStage> expansion;
        for (bool more = true; more;) {
            const double gap = state_.gap();
            more = stage.advance(budget);
            if (agreeing && !state_.finished() && state_.score() > -infinity) expand(expansion, stage.beliefs());
            const bool closing =
                state_.gap() < closing_ratio * gap && state_.within(agreeing ? tight_gap : close_gap * closing_ratio);
            if (settled() && (limits_.gap || !closing)) break;
        }
        if (state_.finished() || settled() || !provable || !affordable(setup_steps_)) return std::nullopt;
        return stage.reparametrised();
    }

    void expand(std::optional<ExpansionStage>& stage, const Buffer<float>& beliefs) {
        const double offer = stage ? later_offer : first_offer;
        if (!stage) stage.emplace(state_);
        stage->offer_states(beliefs, offer);
        for (bool gains = true; gains && !state_.finished();) {
            const double gain = stage->cycle(state_.budget);
            gains = gain > least_gain * std::max(state_.gap(), close_gap * (state_.ideal() - state_.score()));
        }
    }

    /// Whether each factor can have a dense table of its own, in the few copies that a round makes.
    bool is_expandable() const {
        constexpr double copies = 4, small_table = 16;  // a small table takes no more than its factor's wiring
        const ScoreModel& model = state_.model();
        const double entries = model.expanded_size();
        const double added = entries - static_cast<double>(model.numbers.size()) - small_table * model.num_factors();
        return entries <= most_expanded_entries && allows(copies * sizeof(double) * added);
    }

    /// The best single changes of the assignment fill the list, in case the search should run out of time.
    void add_neighbours() {
        const std::size_t count = state_.incumbents().count();
        if (count == 1 || state_.score() == -infinity) return;
        const ScoreModel& model = state_.model();
        const Assignment& best = state_.best();
        std::vector<std::pair<double, std::pair<Index, State>>> changes;
        std::vector<double> scores(model.most_states());
        for (Index i = 0; i < model.num_vars(); ++i) {
            model.local_scores(i, best.data(), scores.data());
            for (State s = 0; s < model.states(i); ++s)
                changes.push_back({s == best[i] ? infinity : scores[best[i]] - scores[s], {i, s}});
        }
        std::sort(changes.begin(), changes.end());
        for (std::size_t k = 0; k < std::min(changes.size(), count) && !state_.progress().out_of_time(); ++k) {
            Assignment x = best;
            x[changes[k].second.first] = changes[k].second.second;
            state_.offer(x, "wmb");
        }
    }

    SearchState& state_;
    SearchLimits limits_;
    double setup_steps_ = 0;
};

/// The `count` most probable assignments, best first.
inline std::vector<Optimum> search_optima(const Model& model, std::size_t count, const Request& request,
                                          const CommonOptions& common, const SearchLimits& limits) {
    constexpr double entry_bytes = 200;  // for an `Optimum` and a node of the incumbents, beside their two assignments
    constexpr double causes_share = 1.0 / 3;
    if (count == 0) return {};
    const double length = std::min(static_cast<double>(count), joint_states(model.vars().list()));
    common.memory_limit.require(length * (2.0 * sizeof(State) * model.num_vars() + entry_bytes),
                                "the list of assignments");
    if (std::optional<Optimum> hurried = hurried_optimum("wmb", model, request)) return {std::move(*hurried)};
    SearchState state("wmb", model, request, common, count);
    if (needs_relaxing(model)) {
        // The likeliest way for things to have come about, noisy proposals and all, is a good start.
        const Model causes = lowered(model);
        const Request part = state.budget.share(causes_share).grant(request_for(request.findings, {}));
        until_deadline([&] {
            SearchState first("wmb", causes, part, common);
            Assignment x = MapSearch(first, limits).run().front().assignment;
            x.resize(model.num_vars());
            state.start_from(x);
        });
    }
    return MapSearch(state, limits).run();
}

}  // namespace factorix::detail
