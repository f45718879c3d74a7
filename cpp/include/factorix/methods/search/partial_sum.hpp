// The score of an assignment to some variables, with the rest summed out, and local search on it. Where that sum is too
// wide, a cutset of the summed variables is held too, and the score is then a lower bound.
#pragma once
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/methods/wmb/cutset.hpp>
#include <factorix/methods/wmb/elimination.hpp>
#include <factorix/model/builder.hpp>

namespace factorix::detail {

/// For each variable, 0 if it is summed out and 1 if it is maximised over: the stages of a constrained order.
using Maximised = std::vector<Index>;

/// Gives the maximised variables this weight: 0 for a maximum, and a little more for a soft one, which is no less.
inline void weigh_maxima(BucketElimination& buckets, const Maximised& maximised, double weight) {
    for (std::size_t place = 0; place < maximised.size(); ++place) {
        if (maximised[buckets.plan().order()[place]] != 0) buckets.set_weight(place, weight);
    }
}

/// The model over the maximised variables alone, with the others summed out, if that takes tables of at most 2^`bits`
/// entries, and at most about `steps` steps and `entries` entries in all.
inline std::optional<Model> summed_out(const ScoreModel& model, const Maximised& maximised, double bits, double steps,
                                       double entries, const Progress& progress) {
    constexpr double order_share = 0.02;  // a wider order costs little at this size
    const auto sums = static_cast<Index>(std::count(maximised.begin(), maximised.end(), 0));
    BucketPlan plan(model, BucketOrders(model, order_share * steps, 0, progress, maximised).narrowest(), bits,
                    progress);
    if (plan.first(sums) != sums || plan.work() > steps ||
        static_cast<double>(plan.message_entries()) + model.expanded_size() > entries)
        return std::nullopt;
    BucketElimination buckets(model, std::move(plan), BucketElimination::Goal::bound, 1);
    buckets.forward(1, progress);

    std::vector<Var> vars;
    std::vector<Index> local(model.num_vars()), own;
    for (Index i = 0; i < model.num_vars(); ++i) {
        local[i] = static_cast<Index>(vars.size());
        if (maximised[i] != 0) vars.push_back({i, model.states(i)});
    }
    ModelBuilder builder{VarSet(std::move(vars))};
    const auto add = [&](Span<const Index> scope, const auto& entry) {
        if (std::any_of(scope.begin(), scope.end(), [&](Index i) { return maximised[i] == 0; })) return;
        own.clear();
        for (const Index i : scope) own.push_back(local[i]);
        const auto size = static_cast<std::size_t>(model.graph.table_size(scope));
        double* table = builder.add_blank(own, size);
        for (std::size_t at = 0; at < size; ++at) table[at] = entry(at);
        builder.last_table_holds_logs();
    };
    add({}, [&](std::size_t /*at*/) { return model.constant; });
    for (Index i = 0; i < model.num_vars(); ++i) add({&i, 1}, [&](std::size_t s) { return model.unary_of(i)[s]; });
    for (Index f = 0; f < model.num_factors(); ++f)
        add(model.scope(f), [&](std::size_t at) { return model.entry(f, at); });
    for (Index k = 0; k < sums; ++k)
        add(buckets.plan().minis()[k].separator, [&](std::size_t at) { return buckets.message(k)[at]; });
    return std::move(builder).build();
}

class PartialSum {
public:
    /// One sum takes at most about `steps` steps, and messages of `entries` entries.
    PartialSum(const ScoreModel& model, const Maximised& maximised, double steps, double entries,
               const Progress& progress)
        : model_(model), cutter_(model), held_(maximised), entries_(entries) {
        Selection all;
        for (Index i = 0; i < model.num_vars(); ++i) {
            if (maximised[i] == 0) all.add_whole(i, model.states(i));
        }
        const Submodel part = cutter_.cut(std::move(all), Assignment(model.num_vars()));
        constexpr double order_share = 0.25;
        const std::vector<Index> order = BucketOrders(part.model, order_share * steps, 0, progress).narrowest();
        for (double bits = std::floor(std::min(std::log2(std::min(steps, entries)), most_bucket_bits));; --bits) {
            const Block block = block_along(part.model, order, bits);
            summed_ = {};
            for (Index k = 0; k < order.size(); ++k) {
                const Index i = part.kept.vars[k];
                held_[i] = block.fixed[k] ? 1 : 0;
                if (!block.fixed[k]) summed_.add_whole(i, model.states(i));
            }
            order_ = block.order;
            const BucketPlan plan(cutter_.cut(summed_, Assignment(model.num_vars())).model, order_, most_bucket_bits,
                                  progress);
            steps_ = plan.work() + term_steps * (model.num_vars() + model.num_factors());
            const double excess = std::max(plan.work() / steps, static_cast<double>(plan.message_entries()) / entries);
            if (excess <= 1 || bits <= 1) break;
            bits = std::max(2.0, bits - std::floor(std::log2(excess)));
        }
        exact_ = held_ == maximised;
    }

    /// Whether no cutset is held.
    bool exact() const { return exact_; }
    /// For one `score`.
    double steps() const { return steps_; }

    double score(const Assignment& x, std::size_t threads, const Progress& progress) {
        const Submodel part = cutter_.cut_with_constant(summed_, x);
        BucketPlan plan(part.model, order_, most_bucket_bits, progress);
        return BucketElimination(part.model, std::move(plan), BucketElimination::Goal::bound, threads)
            .forward(1, progress);
    }

    /// Solves random regions of the held variables exactly, for about `steps` steps. The score of `x` is finite.
    void explore(Assignment& x, double steps, Random& random, const Progress& progress) {
        constexpr double growth = 1.3;      // a region grows while it can be solved, and shrinks otherwise
        constexpr double least_moves = 16;  // that the steps should allow
        std::vector<Index> held;
        for (Index i = 0; i < x.size(); ++i) {
            if (held_[i] != 0) held.push_back(i);
        }
        for (const double most = steps / least_moves; !held.empty() && steps > 0 && !progress.out_of_time();) {
            const Submodel part = cutter_.cut(region(held[random.below(held.size())], random), x);
            Maximised stages;
            for (const Index i : part.kept.vars) stages.push_back(held_[i]);
            OrderOptions quick;
            quick.most_work = 0;
            quick.stages = stages;
            quick.give_up_bits = most_bucket_bits;
            BucketPlan plan(part.model, elimination_order(part.model.graph, quick, progress).order, most_bucket_bits,
                            progress.strict());
            steps -= term_steps * (part.model.num_vars() + part.model.num_factors());
            const bool fits =
                plan.exact() && plan.work() <= most && static_cast<double>(plan.message_entries()) <= entries_;
            size_ = std::clamp<double>(fits ? size_ * growth : size_ / growth, 1, static_cast<double>(held.size()));
            if (!fits) continue;
            steps -= plan.work();
            BucketElimination buckets(part.model, std::move(plan), BucketElimination::Goal::bound, 1);
            weigh_maxima(buckets, stages, 0);
            buckets.forward(1, progress);
            part.lift(buckets.decode(), x);
        }
    }

private:
    /// Measured steps for cutting out, ordering and planning a variable or a factor.
    static constexpr double term_steps = 700;

    /// Some held variables near `start`, with all the summed ones whose sum depends on them.
    Selection region(Index start, Random& random) const {
        std::vector<Index> members{start};
        std::vector<bool> reached(model_.num_vars());
        reached[start] = true;
        for (std::size_t k = 0, freed = 1; k < members.size(); ++k) {
            std::swap(members[k], members[k + random.below(members.size() - k)]);
            for (const Index f : model_.factors_of[members[k]]) {
                for (const Index j : model_.scope(f)) {
                    if (reached[j] || (held_[j] != 0 && static_cast<double>(freed) >= size_)) continue;
                    reached[j] = true;
                    members.push_back(j);
                    freed += held_[j];
                }
            }
        }
        std::sort(members.begin(), members.end());
        Selection selection;
        for (const Index i : members) selection.add_whole(i, model_.states(i));
        return selection;
    }

    const ScoreModel& model_;
    Cutter cutter_;
    Maximised held_;  // with the cutset
    Selection summed_;
    std::vector<Index> order_;  // by places in `summed_`
    double entries_, steps_ = 0, size_ = 4;
    bool exact_ = false;
};

}  // namespace factorix::detail
