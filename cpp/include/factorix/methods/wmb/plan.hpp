// Plans of mini-buckets for a model: which order, and how large. graph/buckets.hpp splits the buckets.
#pragma once
#include <algorithm>
#include <cmath>
#include <vector>

#include <factorix/graph/buckets.hpp>
#include <factorix/graph/elimination.hpp>
#include <factorix/methods/wmb/options.hpp>
#include <factorix/scores/score_model.hpp>

namespace factorix::detail {

/// No mini-bucket has over 2^`bits` entries, unless one of its factors does.
struct BucketPlan : BucketPartition {
    BucketPlan(const ScoreModel& model, std::vector<Index> order, double bits, const Progress& progress)
        : BucketPartition(model.graph, std::move(order), std::exp2(bits), progress) {}
};

/// A few elimination orders. The narrowest is best when little has to be split, but on a grid it is a sweep that keeps
/// every bucket full, whereas minimum fill leaves most buckets whole.
class BucketOrders {
public:
    /// The search for the narrowest takes about `steps` steps. For `stages`, see `OrderOptions`.
    BucketOrders(const ScoreModel& model, double steps, std::uint64_t seed, const Progress& progress,
                 Span<const Index> stages = {})
        : model_(model) {
        constexpr double never_exact_bits = 48;  // beyond which the narrowest order has nothing to offer
        constexpr double never_split_bits = 8;   // below which every plan keeps its buckets whole
        // Minimum fill is cubic in the width, so it is followed less far on a large model.
        constexpr double fill_bits = 120, large_fill_bits = 60, large_vars = 10000;
        OrderOptions options;
        options.stages = stages;
        options.most_work = steps;
        options.give_up_bits = never_exact_bits;
        options.seed = seed;
        if (EliminationOrder found = elimination_order(model.graph, options, progress); !found.given_up) {
            orders_.push_back(std::move(found.order));
            if (found.bits < never_split_bits) return;
        }
        options.heuristic = Heuristic::min_fill;
        options.give_up_bits = model.num_vars() < large_vars ? fill_bits : large_fill_bits;
        orders_.push_back(elimination_order(model.graph, options, progress).order);
    }

    const std::vector<Index>& narrowest() const { return orders_.front(); }

    /// The plan with the fewest splits, and at most 2^`bits` entries a table, that keeps within the work and the
    /// entries of messages allowed. If none does, the smallest.
    BucketPlan plan_within(double work, double entries, const Progress& progress, double bits) const {
        const double most =
            std::floor(std::min({bits, most_bucket_bits, std::log2(work), std::log2(entries * model_.most_states())}));
        BucketPlan best = largest(narrowest(), work, entries, most, progress);
        if (best.exact() || orders_.size() == 1) return best;
        BucketPlan other = largest(orders_.back(), work, entries, most, progress);
        return other.minis().size() < best.minis().size() ? std::move(other) : std::move(best);
    }

private:
    BucketPlan largest(const std::vector<Index>& order, double work, double entries, double bits,
                       const Progress& progress) const {
        for (;;) {
            BucketPlan plan(model_, order, bits, progress);
            const double excess = std::max(plan.work() / work, static_cast<double>(plan.message_entries()) / entries);
            if (excess <= 1 || bits <= 2) return plan;
            bits = std::max(2.0, bits - std::max(1.0, std::round(std::log2(excess))));
        }
    }

    const ScoreModel& model_;
    std::vector<std::vector<Index>> orders_;
};

}  // namespace factorix::detail
