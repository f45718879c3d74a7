// A round of the search does two things side by side: annealing and local search improve the assignment; and
// mini-buckets tighten the bound, rule out the states that cannot beat the incumbents, and guide branch and bound over
// what is left. Its effort is counted, not timed.
#pragma once
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/methods/anneal/annealing.hpp>
#include <factorix/methods/search/branch_and_bound.hpp>
#include <factorix/methods/search/local_search.hpp>

namespace factorix::detail {

class Rounds {
public:
    /// A round takes about this many times its `steps`: the sum of the shares below, for a model without zeros.
    static constexpr double cost = 3;

    /// `shifted` is the model of `state` as TRW-S has reparametrised it. Without it, rounds can prove nothing.
    Rounds(SearchState& state, std::optional<ScoreModel> shifted, double bits)
        : state_(state),
          shifted_(std::move(shifted)),
          bits_(bits),
          entries_(state.common.memory_limit.budget() / entry_bytes) {
        if (shifted_) domains_.emplace(*shifted_);
    }

    /// For expanding the tables, ordering the variables and planning the mini-buckets. The first rounds are mostly
    /// this.
    static double setup_steps(const ScoreModel& model) {
        // Measured steps. A table is compared with the others of its bucket, which is its least busy variable's.
        constexpr double variable_steps = 2000, factor_steps = 1000, rival_steps = 4, entry_steps = 8;
        double steps = variable_steps * model.num_vars() + entry_steps * model.expanded_size();
        for (Index f = 0; f < model.num_factors(); ++f) {
            std::size_t rivals = model.num_factors();
            for (const Index i : model.scope(f)) rivals = std::min(rivals, model.factors_of[i].size());
            steps += factor_steps + rival_steps * static_cast<double>(rivals);
        }
        return steps;
    }

    /// Throws `OutOfTime` at the deadline; what it has found by then stands.
    void run(double steps) {
        state_.progress().report("rounds of search", static_cast<double>(++count_));
        ++state_.iterations;
        if (state_.score() == -infinity) state_.find_possible(shifted_ ? shifted_->unary : state_.model().unary, steps);
        moves_steps_ = 0;
        shifted_ ? improve_and_prove(steps) : improve_alone(steps);
        state_.budget.spend(std::max(cost * steps, moves_steps_));
    }

private:
    /// Shares of a round's steps. Annealing and regions matter alike across the UAI instances; scatters are dear, but
    /// alone cross zeros; propagation succeeds early or not at all.
    static constexpr double satisfy_share = 0.05, anneal_share = 0.8, explore_share = 0.8, scatter_share = 2;
    /// The plan's share is for one of the six or so sweeps that the passes make. Exact elimination ends the search, so
    /// it is worth more than a round.
    static constexpr double order_share = 0.05, plan_share = 0.1, branch_share = 0.5, exact_share = 4;
    /// Shifting costs gains little after the third pass, and later passes go half way so as not to overshoot.
    static constexpr int passes = 3;
    static constexpr double later_step = 0.5;
    /// A message goes forwards and back, and half of the memory is kept for open nodes and for local search.
    static constexpr double entry_bytes = 4 * sizeof(double);
    /// Fewer sweeps than this are no better than a climb.
    static constexpr double least_sweeps = 10;

    /// An assignment that is being improved, and the method that last gained.
    struct Candidate {
        Assignment x;
        const char* method = "wmb";
    };

    void improve_alone(double steps) {
        if (state_.score() == -infinity) return;
        Candidate candidate{state_.best()};
        improve(state_.model(), candidate, {}, steps);
        if (candidate.x != state_.best()) state_.consider(candidate.x, candidate.method);
    }

    void improve_and_prove(double steps) {
        const Progress& progress = state_.progress();
        if (!domains_->propagate(progress)) return state_.tighten(-infinity);
        const double start = state_.budget.now();
        const Reduction core = reduced(*shifted_, *domains_);
        if (core.model.num_vars() == 0) {
            state_.consider(core.fixed, "wmb");
            return state_.tighten(-infinity);
        }
        Candidate candidate{state_.score() > -infinity ? core.project(state_.best())
                                                       : Assignment(core.model.num_vars())};
        std::optional<BucketPlan> plan;
        // A plan is of no use unless there is as long again to run it.
        if (state_.budget.seconds_left() > 2 * planning_seconds_) {
            plan = plan_for(core.model, steps);
            planning_seconds_ = state_.budget.now() - start;
            if (plan->exact()) return prove(core, std::move(*plan), steps);
        }
        const auto task = [&](std::size_t which, std::size_t /*worker*/) {
            if (which == 0) improve(core.model, candidate, anchors(core), steps);
            if (which == 1 && plan) until_deadline([&] { prove(core, std::move(*plan), steps); });
        };
        parallel_for(2, state_.common.threads, task, progress);
        // The proof may have ruled out some of its states, in which case it is no better than the incumbents.
        const Assignment x = core.lifted(candidate.x);
        Index alive = 0;
        while (alive < x.size() && domains_->has(alive, x[alive])) ++alive;
        if (alive == x.size()) return state_.consider(x, candidate.method);
        state_.offer(x, candidate.method);
    }

    BucketPlan plan_for(const ScoreModel& model, double steps) const {
        const Progress progress = state_.progress().strict();
        const BucketOrders orders(model, order_share * steps, state_.common.seed + count_, progress);
        BucketPlan plan(model, orders.narrowest(), std::min(bits_, std::log2(steps)), progress);
        const bool fits = plan.work() <= exact_share * steps && static_cast<double>(plan.message_entries()) <= entries_;
        return plan.exact() && fits ? plan : orders.plan_within(plan_share * steps, entries_, progress, bits_);
    }

    /// The variables with preferences of their own, for a model with zeros; see `LocalSearch::scatter`.
    std::vector<bool> anchors(const Reduction& core) const {
        std::vector<bool> found;
        if (!core.model.has_zeros()) return found;
        for (const Index i : core.kept.vars) {
            const Span<const double> unary = state_.model().unary_of(i);
            found.push_back(*std::min_element(unary.begin(), unary.end()) < peak_of(unary));
        }
        return found;
    }

    void improve(const ScoreModel& model, Candidate& candidate, const std::vector<bool>& anchors, double steps) {
        const Progress& progress = state_.progress();
        Random random(state_.common.seed, count_);
        LocalSearch search(model, Random(random.bits()), entries_);
        Assignment& x = candidate.x;
        until_deadline([&] {
            if (progress.out_of_time()) return;
            if (shifted_) search.satisfy(x, table_ranges(model).high, satisfy_share * steps, progress);
            // Spins are cheap to anneal, so they take over the share of scatters where there are none.
            const double share = anneal_share + (anchors.empty() && is_binary_pairwise(model) ? scatter_share : 0);
            for (Assignment& end : annealed(model, random, share * steps)) {
                climb(model, end, progress);
                if (model.score(end.data()) > model.score(x.data())) candidate.method = "anneal";
                search.fuse(x, end, progress);
                if (progress.out_of_time()) return;
                if (!state_.budget.timed() && search.steps() > state_.budget.steps_left()) break;
            }
            const double score = model.score(x.data());
            if (score == -infinity) return;
            search.explore(x, explore_share * steps, progress);
            if (!anchors.empty()) search.scatter(x, anchors, scatter_share * steps, progress);
            if (model.score(x.data()) > score + rounding_of(score)) candidate.method = "wmb";
        });
        moves_steps_ = search.steps();
    }

    /// The best replica comes first, in case the deadline leaves time for no other.
    std::vector<Assignment> annealed(const ScoreModel& model, Random& random, double steps) const {
        constexpr double cooling_share = 0.8;  // of the time left; the rest is for fusing the replicas
        const Progress& progress = state_.progress();
        const bool late = progress.seconds_left() < step_seconds * Annealing::setup_steps(model);
        if (late || !state_.common.memory_limit.allows(Annealing::bytes(model))) return {};
        const Annealing annealing(model, random);
        const double sweeps = steps / annealing.sweep_steps();
        if (sweeps < least_sweeps) return {};
        Annealing::Outcome outcome =
            annealing.run(sweeps, Random(random.bits()), progress.within(cooling_share * progress.seconds_left()));
        std::swap(outcome.ends.front(), outcome.ends[outcome.best]);
        return std::move(outcome.ends);
    }

    void prove(const Reduction& core, BucketPlan plan, double steps) {
        const Progress& progress = state_.progress();
        const Incumbents& incumbents = state_.incumbents();
        const bool exact = plan.exact();
        BucketElimination buckets(core.model, std::move(plan), BucketElimination::Goal::maximise,
                                  state_.common.threads);
        double bound = 0;
        std::vector<double> ceilings(core.model.unary.size(), infinity);  // on the score with each state
        for (int pass = 0; pass < (exact ? 1 : passes); ++pass) {
            if (pass > 0) {
                const std::vector<double> losses = buckets.backward(progress);
                for (std::size_t at = 0; at < losses.size(); ++at)
                    ceilings[at] = std::min(ceilings[at], bound + losses[at]);
            }
            bound = buckets.forward(pass == 0 ? 1 : later_step, progress);
            state_.tighten(bound);
            if (bound == -infinity) return;
            Assignment x = buckets.decode();
            climb(core.model, x, progress);
            state_.consider(core.lifted(x), "wmb");
            if (state_.proved()) return;
        }
        const auto leaf = [&](const Assignment& x) {
            state_.consider(core.lifted(x), "wmb");
            return incumbents.cutoff();
        };
        state_.tighten(BranchAndBound(buckets, bound)
                           .run(incumbents.cutoff(), exact ? infinity : branch_share * steps,
                                state_.common.memory_limit.budget() / 2, progress, leaf));
        if (exact && !state_.proved()) throw OutOfTime("branch and bound ran out of time or memory");
        // The assignment that local search works on stays within the domains.
        for (Index i = 0; i < core.model.num_vars(); ++i) {
            for (State s = 0; s < core.model.states(i); ++s) {
                const auto [var, state] = std::pair(core.kept.vars[i], core.kept.states[i][s]);
                const bool held = state_.score() > -infinity && state_.best()[var] == state;
                if (!held && ceilings[core.model.offset[i] + s] <= incumbents.cutoff()) domains_->remove(var, state);
            }
        }
    }

    SearchState& state_;
    std::optional<ScoreModel> shifted_;
    std::optional<Domains> domains_;  // the states that might yet beat the incumbents
    double bits_, entries_;
    double planning_seconds_ = 0;  // in the last round; never counted without a deadline
    double moves_steps_ = 0;       // in the last round; fusions may take more than their share
    std::size_t count_ = 0;
};

}  // namespace factorix::detail
