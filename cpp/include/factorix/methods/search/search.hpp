// The most probable assignments, with a bound. TRW-S gives the first bound and the first assignments. Then rounds of
// growing effort do two things side by side: local search improves the assignment; and mini-buckets tighten the bound,
// rule out the states that cannot beat the leaders, and guide branch and bound over what is left. Effort is counted,
// not timed, so only the deadline makes one run differ from another.
#pragma once
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/methods/search/branch_and_bound.hpp>
#include <factorix/methods/search/incumbents.hpp>
#include <factorix/methods/search/local_search.hpp>
#include <factorix/methods/trws/dual.hpp>
#include <factorix/scores/wide_factors.hpp>

namespace factorix::detail {

struct SearchLimits {
    std::size_t threads = 0;
    MemoryLimit memory;
    std::uint64_t seed = 0;
    double bits = most_bucket_bits;
    /// The search may stop once the bound is within this fraction of the energy. By default only a large model may.
    std::optional<double> gap;
    /// Most rounds after TRW-S.
    std::optional<std::size_t> rounds;
};

class MapSearch {
public:
    /// `progress` has a deadline. Throws `ImpossibleEvidence` where that is proved, here or in `run`.
    MapSearch(const Model& model, const Findings& findings, std::size_t count, const SearchLimits& limits,
              const Progress& progress)
        : model_(model),
          findings_(findings),
          limits_(limits),
          progress_(progress),
          loose_(needs_relaxing(model)),
          base_(simplified(relaxed(model), findings, progress)),
          leaders_(count),
          ideal_(base_.model.ideal_score()),
          bound_(ideal_),
          gap_(limits.gap.value_or(count == 1 && base_.model.unary.size() >= large_model_states ? 4e-3 : 0)) {}

    /// Lets `x`, an assignment of the caller's model, compete after single changes have done what they can for it.
    void suggest(Assignment x) {
        const Assignment seen = findings_.states(model_);
        std::vector<State> states;
        std::vector<double> weights(model_.total_states(), 0.0);
        states.reserve(model_.num_vars());
        for (Index i = 0; i < model_.num_vars(); ++i) states.push_back(model_.states(i));
        for (const auto& [i, likelihood] : findings_.likelihoods) {
            for (State s = 0; s < states[i]; ++s) weights[model_.state_offset(i) + s] += std::log(likelihood[s]);
        }
        x.resize(model_.num_vars());
        climb(states, x, 20, progress_, [&](Index i, double* out) {
            const State held = x[i];
            for (x[i] = 0; x[i] < states[i]; ++x[i]) {
                double& total = out[x[i]] =
                    seen[i] == unobserved || x[i] == held ? weights[model_.state_offset(i) + x[i]] : -infinity;
                for (const Index f : model_.factors_of(i))
                    total += total > -infinity ? model_.log_value(f, x.data()) : 0;
            }
            x[i] = held;
        });
        const double score = findings_.log_score(model_, x.data());
        leaders_.offer(std::move(x), score, "wmb");
    }

    std::vector<Optimum> run() {
        const ScoreModel& model = base_.model;

        x_.resize(model.num_vars());
        for (Index i = 0; i < x_.size(); ++i) x_[i] = best_state(model.unary_of(i));
        consider(x_, "trws");
        if (x_.empty()) bound_ = -infinity;
        if (!finished() && limits_.memory.allows(Dual::bytes(model))) pass_messages();
        until_deadline([&] {
            if (!finished() && score_ == -infinity) insist(3e7);
            if (!finished()) add_neighbours();
            const auto size = static_cast<double>(model.num_vars() + model.num_factors());
            for (double steps = 3e5 + 500 * size; !finished() && rounds_ != limits_.rounds; steps *= 2.5) round(steps);
        });
        if (leaders_.best_score() > -infinity) return leaders_.ranked(bound_, {"", false, close_enough(), iterations_});
        if (bound_ == -infinity) throw ImpossibleEvidence();
        throw OutOfTime("no assignment of positive probability was found within the time limit; there may be none");
    }

private:
    bool proved() const { return bound_ <= leaders_.cutoff(); }
    bool close_enough() const {
        const double last = leaders_.cutoff();
        // The energy is minus the score, unless the tables' scale makes that unlike the distance from the ideal.
        const double distance = std::max(0.0, ideal_ - last);
        return last > -infinity && bound_ - last <= gap_ * std::clamp(-last, distance, 4 * distance);
    }
    bool finished() const { return proved() || close_enough() || progress_.out_of_time(); }

    /// Offers an assignment of the base model, and returns its score there.
    double offer(const Assignment& x, const char* method) {
        const double score = base_.model.score(x.data());
        if (score == -infinity || score < leaders_.cutoff()) return score;
        Assignment whole = base_.lifted(x);
        whole.resize(model_.num_vars());
        const double true_score = loose_ ? findings_.log_score(model_, whole.data()) : score;
        leaders_.offer(std::move(whole), true_score, method);
        return score;
    }

    /// Also makes it the one to improve, unless that is better.
    void consider(const Assignment& x, const char* method) {
        const double score = offer(x, method);
        if (score < score_) return;
        if (loose_ && score > score_) suggest(base_.lifted(x));
        score_ = score;
        x_ = x;
    }

    void pass_messages() {
        const ScoreModel& model = base_.model;
        const bool expandable = model.expanded_size() <= most_expanded_entries;
        // Where nothing else is cheap, it may have nearly all the time. The rest is for reading an assignment off.
        const Progress allowed = progress_.within((gap_ > 0 || !expandable ? 0.75 : 0.25) * progress_.seconds_left());
        Dual dual(model, limits_.threads);
        for (std::size_t check = 2; !finished() && !allowed.out_of_time(); check += 2 + check / 4) {
            const double before = bound_;
            for (; iterations_ < check && !allowed.out_of_time(); ++iterations_)
                bound_ = std::min(bound_, dual.iterate(progress_));
            Assignment x = dual.decode(progress_);
            climb(model, x, 1, progress_);
            consider(x, "trws");
            progress_.report("TRW-S sweeps", static_cast<double>(iterations_));

            const double left = std::min(bound_ - score_, ideal_ - bound_ + 1);
            if (before - bound_ <= 5e-3 * left + rounding_of(bound_) || iterations_ > 3000) break;
        }
        if (finished() || !expandable || rounds_ == limits_.rounds ||
            progress_.seconds_left() < 2e-6 * model.num_factors())
            return;
        shifted_ = dual.reparametrised();
    }

    /// The best single changes of the assignment fill the list, in case the search should run out of time.
    void add_neighbours() {
        if (leaders_.count() == 1 || score_ == -infinity) return;
        const ScoreModel& model = base_.model;
        std::vector<std::pair<double, std::pair<Index, State>>> changes;
        std::vector<double> scores(model.most_states());
        for (Index i = 0; i < model.num_vars(); ++i) {
            model.local_scores(i, x_.data(), scores.data());
            for (State s = 0; s < model.states(i); ++s)
                changes.push_back({s == x_[i] ? infinity : scores[x_[i]] - scores[s], {i, s}});
        }
        std::sort(changes.begin(), changes.end());
        for (std::size_t k = 0; k < std::min(changes.size(), leaders_.count()) && !progress_.out_of_time(); ++k) {
            Assignment x = x_;
            x[changes[k].second.first] = changes[k].second.second;
            offer(x, "wmb");
        }
    }

    void round(double steps) {
        progress_.report("rounds of search", static_cast<double>(++rounds_));
        ++iterations_;
        if (!shifted_) return improve_alone(steps);
        if (!domains_) domains_.emplace(*shifted_);
        if (!domains_->propagate(progress_)) return void(bound_ = -infinity);
        const Reduction core = reduced(*shifted_, *domains_);
        if (core.model.num_vars() == 0) {
            consider(core.fixed, "wmb");
            return void(bound_ = -infinity);
        }
        // Orders and plans cannot be cut short, so they are not begun near the deadline.
        const double start = Progress::now();
        if (progress_.seconds_left() < 1.5 * std::max(planning_seconds_, 1e-5 * core.model.num_vars()) &&
            score_ > -infinity) {
            Assignment x = core.project(x_);
            improve(core, x, steps);
            return consider(core.lifted(x), "wmb");
        }
        const double entries = limits_.memory.budget() / 32;
        const BucketOrders orders(core.model, steps / 20, limits_.seed + rounds_, progress_);
        // Exact elimination ends the search, so it is worth more than a round.
        BucketPlan plan(core.model, orders.narrowest(), std::min(limits_.bits, std::log2(steps)), progress_);
        if (!plan.exact() || plan.work() > 4 * steps || static_cast<double>(plan.message_entries()) > entries) {
            plan = orders.plan_within(steps / 10, entries, progress_, limits_.bits);
        }
        planning_seconds_ = Progress::now() - start;
        if (plan.exact()) return prove(core, std::move(plan), steps);

        Assignment x = score_ > -infinity ? core.project(x_) : Assignment(core.model.num_vars());
        const auto task = [&](std::size_t which, std::size_t /*worker*/) {
            which == 0 ? improve(core, x, steps) : until_deadline([&] { prove(core, std::move(plan), steps); });
        };
        parallel_for(2, limits_.threads, task, progress_);
        // The proof may have ruled out some of its states, in which case it is no better than the leaders.
        consider_if_alive(core.lifted(x));
        if (score_ == -infinity) insist(steps);
    }

    void consider_if_alive(const Assignment& x) {
        for (Index i = 0; i < x.size(); ++i) {
            if (!domains_->has(i, x[i])) return void(offer(x, "wmb"));
        }
        consider(x, "wmb");
    }

    void insist(double steps) {
        if (!possible_) possible_.emplace(base_.model);
        std::optional<Assignment> x =
            possible_->persist(shifted_ ? shifted_->unary : base_.model.unary, steps, progress_);
        if (!x) return;
        climb(base_.model, *x, 10, progress_);
        consider(*x, "wmb");
    }

    /// For a model too large to expand, or to keep messages for.
    void improve_alone(double steps) {
        if (score_ == -infinity) return insist(steps);
        Assignment x = x_;
        LocalSearch search(base_.model, Random(limits_.seed, rounds_));
        until_deadline([&] { search.explore(x, std::min(steps, 1e9), progress_); });
        consider(x, "trws");
    }

    /// Runs `work`, whose results so far stand if it meets the deadline.
    template <class Work>
    static void until_deadline(const Work& work) {
        try {
            work();
        } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch)
        }
    }

    void improve(const Reduction& core, Assignment& x, double steps) const {
        const ScoreModel& model = core.model;
        LocalSearch search(model, Random(limits_.seed, rounds_));
        until_deadline([&] {
            search.satisfy(x, 0.05 * steps, progress_);
            if (!progress_.out_of_time()) search.anneal(x, 0.8 * steps, progress_);
            if (model.score(x.data()) == -infinity) return;
            search.explore(x, 0.8 * steps, progress_);
            if (!model.has_zeros()) return;
            std::vector<bool> anchors;  // the variables with preferences of their own
            for (const Index i : core.kept.vars) {
                const Span<const double> unary = base_.model.unary_of(i);
                anchors.push_back(*std::min_element(unary.begin(), unary.end()) < unary[best_state(unary)]);
            }
            search.scatter(x, anchors, 2 * steps, progress_);
        });
    }

    void prove(const Reduction& core, BucketPlan plan, double steps) {
        const bool exact = plan.exact();
        BucketElimination buckets(core.model, std::move(plan), BucketElimination::Goal::maximise, limits_.threads);
        double bound = 0;
        std::vector<double> ceilings(core.model.unary.size(), infinity);
        for (int pass = 0; pass < (exact ? 1 : 3); ++pass) {
            if (pass > 0) {
                const std::vector<double> losses = buckets.backward(progress_);
                for (std::size_t at = 0; at < losses.size(); ++at)
                    ceilings[at] = std::min(ceilings[at], bound + losses[at]);
            }
            bound = buckets.forward(pass == 0 ? 1 : 0.5, progress_);
            bound_ = std::min(bound_, bound);
            if (bound == -infinity) return;
            Assignment x = buckets.decode();
            climb(core.model, x, 10, progress_);
            consider(core.lifted(x), "wmb");
            if (proved()) return;
        }
        const auto leaf = [&](const Assignment& x) {
            consider(core.lifted(x), "wmb");
            return leaders_.cutoff();
        };
        const double most = exact ? infinity : steps / 2;
        bound_ = std::min(
            bound_,
            BranchAndBound(buckets, bound).run(leaders_.cutoff(), most, limits_.memory.budget() / 2, progress_, leaf));
        if (exact && !proved()) throw OutOfTime("branch and bound ran out of time or memory");
        // The assignment that local search works on stays within the domains.
        for (Index i = 0; i < core.model.num_vars(); ++i) {
            for (State s = 0; s < core.model.states(i); ++s) {
                const auto [var, state] = std::pair(core.kept.vars[i], core.kept.states[i][s]);
                const bool held = score_ > -infinity && x_[var] == state;
                if (!held && ceilings[core.model.offset[i] + s] <= leaders_.cutoff()) domains_->remove(var, state);
            }
        }
    }

    const Model& model_;
    const Findings& findings_;
    SearchLimits limits_;
    Progress progress_;
    bool loose_;  // the base model only bounds the true scores
    Reduction base_;
    std::optional<ScoreModel> shifted_;  // the base model, reparametrised by TRW-S
    std::optional<Domains> domains_;     // its states that might yet beat the leaders
    std::optional<PossibleSearch> possible_;
    Leaders leaders_;
    Assignment x_;  // the best of the base model
    double score_ = -infinity;
    double ideal_, bound_, gap_;
    double planning_seconds_ = 0;  // in the last round

    std::size_t iterations_ = 0, rounds_ = 0;
};

}  // namespace factorix::detail
