// The shape of a mini-bucket elimination. Each variable's bucket holds the tables in which it is the first to go. Where
// their product would be too large they are split among mini-buckets, and the variable is eliminated from each apart.
// R. Dechter and I. Rish, "Mini-buckets: a general scheme for bounded inference", JACM 50(2), 2003.
#pragma once
#include <algorithm>
#include <cmath>
#include <iterator>
#include <vector>

#include <factorix/graph/elimination.hpp>
#include <factorix/scores/score_model.hpp>

namespace factorix::detail {

struct MiniBucket {
    Index var = 0;
    /// The scope of its message, the first fastest. The last to be eliminated comes first.
    std::vector<Index> separator;
    std::vector<Index> factors, children;
    std::size_t size = 1;    ///< Of its message.
    std::size_t offset = 0;  ///< Of its message, among all of them.
};

class BucketPlan {
public:
    /// No mini-bucket has over 2^`bits` entries, unless one of its factors does.
    BucketPlan(const ScoreModel& model, std::vector<Index> order, double bits, const Progress& progress)
        : order_(std::move(order)) {
        const Hypergraph& graph = model.graph;
        std::vector<Index> position(order_.size());
        for (Index k = 0; k < order_.size(); ++k) position[order_[k]] = k;
        const auto later = [&](Index a, Index b) { return position[a] > position[b]; };
        std::vector<std::vector<Item>> waiting(order_.size());
        for (Index f = 0; f < model.num_factors(); ++f) {
            Item item{model.scope(f).to_vector(), graph.table_size(model.scope(f)), f, false};
            std::sort(item.scope.begin(), item.scope.end(), later);
            waiting[item.scope.back()].push_back(std::move(item));
        }
        minis_.reserve(order_.size());
        std::vector<bool> member(order_.size());
        for (const Index i : order_) {
            if (first_.size() % 256 == 0 || waiting[i].size() > 64) progress.check();
            std::vector<Item> items = std::move(waiting[i]);
            partition(graph, i, items, std::exp2(bits), member);
            for (Index k = first_[first_.size() - 2]; k < minis_.size(); ++k) {
                MiniBucket& mini = minis_[k];
                std::sort(mini.separator.begin(), mini.separator.end(), later);
                const double size = graph.table_size(mini.separator);
                mini.size = static_cast<std::size_t>(size);
                mini.offset = message_entries_;
                message_entries_ += mini.size;
                work_ += size * graph.states[i] *
                             (1 + 0.25 * static_cast<double>(mini.factors.size() + mini.children.size())) +
                         60;
                if (!mini.separator.empty()) waiting[mini.separator.back()].push_back({mini.separator, size, k, true});
            }
        }
    }

    const std::vector<Index>& order() const { return order_; }
    const std::vector<MiniBucket>& minis() const { return minis_; }
    /// The mini-buckets of the variable at this place in the order start here.
    Index first(std::size_t place) const { return first_[place]; }
    bool exact() const { return minis_.size() == order_.size(); }
    std::size_t message_entries() const { return message_entries_; }
    /// Steps in one pass over the mini-buckets, of a nanosecond or two each.
    double work() const { return work_; }

private:
    struct Item {
        std::vector<Index> scope;
        double size;
        Index source;
        bool is_message;
    };

    /// Largest first, each item joins the mini-bucket that it enlarges least.
    void partition(const Hypergraph& graph, Index i, std::vector<Item>& items, double most, std::vector<bool>& member) {
        std::stable_sort(items.begin(), items.end(), [](const Item& a, const Item& b) { return a.size > b.size; });
        const std::size_t begin = minis_.size();
        for (const Item& item : items) {
            for (const Index j : item.scope) member[j] = true;
            std::size_t chosen = minis_.size();
            double least = infinity;
            for (std::size_t k = begin; k < minis_.size() && least > 1; ++k) {
                double own = graph.states[i], joined = item.size;
                for (const Index j : minis_[k].separator) {
                    own *= graph.states[j];
                    joined *= member[j] ? 1 : graph.states[j];
                }
                if (joined > std::max(most, own) || joined / own >= least) continue;
                least = joined / own;
                chosen = k;
            }
            if (chosen == minis_.size()) minis_.emplace_back().var = i;
            MiniBucket& mini = minis_[chosen];
            (item.is_message ? mini.children : mini.factors).push_back(item.source);
            for (const Index j : mini.separator) member[j] = false;
            for (const Index j : item.scope) {
                if (member[j] && j != i) mini.separator.push_back(j);
                member[j] = false;
            }
        }
        if (items.empty()) minis_.emplace_back().var = i;
        first_.push_back(static_cast<Index>(minis_.size()));
    }

    std::vector<Index> order_;
    std::vector<MiniBucket> minis_;
    std::vector<Index> first_{0};
    std::size_t message_entries_ = 0;
    double work_ = 0;
};

/// No mini-bucket is larger than this, so that 32 bits address its entries.
inline constexpr double most_bucket_bits = 30;

/// A few elimination orders. The narrowest is best when little has to be split, but on a grid it is a sweep that keeps
/// every bucket full, whereas minimum fill leaves most buckets whole.
class BucketOrders {
public:
    /// The search for the narrowest takes about `steps` steps. For `stages`, see `OrderOptions`.
    BucketOrders(const ScoreModel& model, double steps, std::uint64_t seed, const Progress& progress,
                 Span<const Index> stages = {})
        : model_(model) {
        OrderOptions options;
        options.stages = stages;
        options.most_work = steps;
        options.give_up_bits = 48;
        options.seed = seed;
        if (EliminationOrder found = elimination_order(model.graph, options, progress); !found.given_up) {
            orders_.push_back(std::move(found.order));
            if (found.bits < 8) return;
        }
        options.heuristic = Heuristic::min_fill;
        options.give_up_bits = model.num_vars() < 10000 ? 120 : 60;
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
