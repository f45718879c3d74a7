// Minimum cuts as stages of a search: expansion moves improve an assignment, and roof duality bounds a binary model and
// fixes some of its variables.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/methods/mincut/flow.hpp>
#include <factorix/methods/search/state.hpp>

namespace factorix::detail {

/// For looking up a pair's energies and adding its arcs.
inline constexpr double pair_steps = 8;

/// Whether each factor is a pair that scores best where its states agree. Expansion moves are at their best there.
inline bool favours_agreement(const ScoreModel& model) {
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (model.scope(f).size() != 2) return false;
        if (model.repeats_table(f)) continue;
        const double peak = peak_of(model.entries(f));
        const State first = model.states(model.scope(f)[0]), second = model.states(model.scope(f)[1]);
        for (std::size_t s = 0; s < first; ++s) {
            if (first != second || model.entry(f, s * first + s) < peak - rounding_of(peak)) return false;
        }
    }
    return true;
}

/// In an expansion move each variable keeps its state or takes one given state, and a cut makes the best choice for all
/// at once (Y. Boykov, O. Veksler and R. Zabih, PAMI 23(11), 2001). A pair that is not submodular in a move has the
/// energy of disagreeing raised until it is, so the move is no longer the best, but never loses (C. Rother and others,
/// "Digital tapestry", CVPR 2005). The variables of a wider factor stay as they are.
class ExpansionStage {
public:
    explicit ExpansionStage(SearchState& state)
        : state_(state),
          model_(state.model()),
          network_(model_.num_vars(), model_.num_factors()),
          node_(model_.num_vars(), no_index) {}

    static double bytes(const ScoreModel& model) {
        return MinimumCut::bytes(model.num_vars(), model.num_factors()) +
               2.0 * sizeof(Index) * static_cast<double>(model.unary.size());
    }

    /// From now on, moves offer the states whose `beliefs` are highest, so many on average, or all if there are
    /// none. A move costs in proportion to the variables that it is offered to.
    void offer_states(const Buffer<float>& beliefs, double states_a_variable) {
        constexpr std::size_t samples = 4096;  // enough for a quantile
        std::vector<float> sample;
        Random random(0);
        while (!beliefs.empty() && sample.size() < samples) sample.push_back(-beliefs[random.below(beliefs.size())]);
        std::sort(sample.begin(), sample.end());
        const double rank = states_a_variable * samples * model_.num_vars() / static_cast<double>(model_.unary.size());
        const bool all = rank >= static_cast<double>(sample.size()), pairwise = is_pairwise(model_);
        const float least = all ? 0 : -sample[static_cast<std::size_t>(rank)];
        const auto is_wide = [&](Index f) { return model_.scope(f).size() > 2; };
        IndexLists numbers;
        State count = 0;
        for (Index i = 0; i < model_.num_vars(); numbers.close(), ++i) {
            if (!pairwise && std::any_of(model_.factors_of[i].begin(), model_.factors_of[i].end(), is_wide)) continue;
            for (std::size_t at = model_.offset[i]; at < model_.offset[i + 1]; ++at) {
                if ((!all && beliefs[at] < least) || model_.unary[at] == -infinity) continue;
                const State number = state_.number_of(i, static_cast<State>(at - model_.offset[i]));
                numbers.push(number);
                count = std::max(count, number + 1);
            }
        }
        offered_ = numbers.transposed(count);
    }

    /// Expands each state in turn, from the best assignment, which must be possible. Returns the gain.
    double cycle(const Budget& budget) {
        Assignment x = state_.best();
        const double before = state_.score();
        for (State number = 0; number < offered_.size() && !budget.exhausted(); ++number) {
            budget.progress().report("expansion moves", number, offered_.size());
            expand(x, number, budget);
        }
        ++state_.iterations;
        state_.consider(x, "mincut");
        return state_.score() > before + rounding_of(before) ? state_.score() - before : 0;
    }

private:
    struct Change {
        Index var;
        State state;
    };

    void expand(Assignment& x, State number, const Budget& budget) {
        changes_.clear();
        for (const Index i : offered_[number]) {
            const State s = state_.state_called(i, number);
            if (s == x[i]) continue;
            node_[i] = static_cast<Index>(changes_.size());
            changes_.push_back({i, s});
        }
        network_.reset(static_cast<Index>(changes_.size()));
        double pairs = 0;
        for (const auto [i, s] : changes_) {
            network_.add_energy(node_[i], model_.unary_of(i)[x[i]] - model_.unary_of(i)[s]);
            for (const Index f : model_.factors_of[i]) add_pair(f, {i, s}, x);
            pairs += static_cast<double>(model_.factors_of[i].size());
        }
        const bool solved = cut_.solve(network_, state_.common.threads, budget.progress());
        budget.spend(pair_steps * pairs + cut_.steps());
        for (const auto [i, s] : changes_) {
            if (solved && cut_.with_sink(node_[i])) x[i] = s;
            node_[i] = no_index;
        }
    }

    /// A pair of which both may change is added for the first of them.
    void add_pair(Index f, Change change, const Assignment& x) {
        const Index i = model_.scope(f)[0], j = model_.scope(f)[1], first = node_[i], second = node_[j];
        if (change.var == j && first != no_index) return;
        const double* table = model_.table(f);
        const State band = model_.tables[f].band;
        const std::size_t stride = model_.states(i);
        const auto energy = [&](State a, State b) {
            return -table[band > 0 ? std::min(a > b ? a - b : b - a, band) : a + b * stride];
        };
        const double now = energy(x[i], x[j]);
        if (first == no_index) return network_.add_energy(second, energy(x[i], change.state) - now);
        if (second == no_index) return network_.add_energy(first, energy(change.state, x[j]) - now);
        const State other = changes_[second].state;
        PairEnergy e{now, energy(x[i], other), energy(change.state, x[j]), energy(change.state, other)};
        if (e.e11 == infinity) {  // they may not both change
            network_.add_energy(first, e.e10 - e.e00);
            return network_.add_energy(second, infinity);
        }
        const double lack = std::max(-e.coupling(), 0.0);
        e.e01 += lack / 2;
        e.e10 += lack / 2;
        network_.add_pair(first, second, PairCut::of(e));
    }

    SearchState& state_;
    const ScoreModel& model_;
    ArcLists network_;
    MinimumCut cut_;
    IndexLists offered_;  // for each number of a state, the variables that may take it
    std::vector<Change> changes_;
    std::vector<Index> node_;  // of each variable in the present move
};

/// Calls `visit(a, b, energies)` for the two submodular copies of each pair of a binary model, among nodes 2i, which
/// stands for variable i, and 2i + 1, for its negation.
template <class Visit>
void each_doubled_pair(const ScoreModel& model, const Visit& visit) {
    for (Index f = 0; f < model.num_factors(); ++f) {
        PairEnergy e = PairEnergy::of(model.table(f));
        Index a = 2 * model.scope(f)[0], b = 2 * model.scope(f)[1];
        if (e.coupling() < 0) {
            e = {e.e01, e.e00, e.e11, e.e10};
            b ^= 1;
        }
        visit(a, b, e);
        visit(a ^ 1, b ^ 1, PairEnergy{e.e11, e.e10, e.e01, e.e00});
    }
}

inline double roof_duality_bytes(const ScoreModel& model) { return 2 * ExpansionStage::bytes(model); }

/// Kahan's summation, so that a million finite terms lose no digits.
struct CompensatedSum {
    double total = 0, lost = 0;

    void add(double term) {
        const double corrected = term - lost, sum = total + corrected;
        lost = (sum - total) - corrected;
        total = sum;
    }
};

/// Merging the factors on one pair may have left a row of zeros, which no cut can stand for.
inline void fix_forced_variables(SearchState& state) {
    Domains domains(state.model());
    if (!domains.propagate(state.progress())) throw ImpossibleEvidence();
    Assignment partial(state.model().num_vars());
    for (Index i = 0; i < partial.size(); ++i) partial[i] = domains.count(i) == 1 ? domains.first(i) : unobserved;
    state.fix(partial, "mincut");
}

/// Roof duality, for a binary pairwise model. Half the least energy of the doubled model bounds its energy; and where a
/// variable and its negation do differ there, no assignment loses by taking that state.
/// P. Hammer, P. Hansen and B. Simeone, Mathematical Programming 28, 1984; V. Kolmogorov and C. Rother, PAMI 29(7),
/// 2007.
inline void apply_roof_duality(SearchState& state, const Budget& budget) {
    if (state.model().has_zeros()) fix_forced_variables(state);
    const ScoreModel& model = state.model();
    ArcLists network(2 * model.num_vars(), 2 * std::size_t{model.num_factors()});
    network.reset(2 * model.num_vars());
    for (Index i = 0; i < model.num_vars(); ++i) {
        const double rise = model.unary_of(i)[0] - model.unary_of(i)[1];
        network.add_energy(2 * i, rise);
        network.add_energy(2 * i + 1, -rise);
    }
    each_doubled_pair(model, [&](Index a, Index b, const PairEnergy& e) { network.add_pair(a, b, PairCut::of(e)); });
    MinimumCut cut;
    const bool solved = cut.solve(network, state.common.threads, budget.progress());
    budget.spend(2 * pair_steps * model.num_factors() + cut.steps());
    if (!solved) return;

    CompensatedSum doubled;
    Assignment partial(model.num_vars(), unobserved);
    for (Index i = 0; i < model.num_vars(); ++i) {
        const State own = cut.with_sink(2 * i) ? 1 : 0, mirrored = cut.with_sink(2 * i + 1) ? 0 : 1;
        doubled.add(model.unary_of(i)[own] + model.unary_of(i)[mirrored]);
        if (own == mirrored) partial[i] = own;
    }
    each_doubled_pair(
        model, [&](Index a, Index b, const PairEnergy& e) { doubled.add(-e.at(cut.with_sink(a), cut.with_sink(b))); });
    state.tighten(model.constant + doubled.total / 2);
    state.fix(partial, "mincut");
}

}  // namespace factorix::detail
