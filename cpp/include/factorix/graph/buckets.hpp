// The shape of a mini-bucket elimination. Each variable's bucket holds the tables in which it is the first to go. Where
// their product would be too large they are split among mini-buckets, and the variable is eliminated from each apart.
// R. Dechter and I. Rish, "Mini-buckets: a general scheme for bounded inference", JACM 50(2), 2003.
#pragma once
#include <algorithm>
#include <cassert>
#include <vector>

#include <factorix/graph/hypergraph.hpp>
#include <factorix/support/effort.hpp>

namespace factorix::detail {

class BucketPartition {
public:
    struct MiniBucket {
        Index var = 0;
        /// The scope of its message, the first fastest. The last to be eliminated comes first.
        std::vector<Index> separator;
        std::vector<Index> factors, children;
        std::size_t size = 1;    ///< Of its message.
        std::size_t offset = 0;  ///< Of its message, among all of them.
    };

    /// No mini-bucket has over `most_entries`, unless one of its factors does. A constant factor is in none.
    /// Only a strict deadline stops it.
    BucketPartition(const Hypergraph& graph, std::vector<Index> order, double most_entries, const Progress& progress)
        : order_(std::move(order)) {
        assert(order_.size() == graph.num_vars());
        Effort effort("dividing the model into buckets", progress.is_strict() ? progress : progress.untimed());
        std::vector<Index> position(order_.size());
        for (Index k = 0; k < order_.size(); ++k) position[order_[k]] = k;
        const auto later = [&](Index a, Index b) { return position[a] > position[b]; };
        std::vector<std::vector<Item>> waiting(order_.size());
        for (Index f = 0; f < graph.scopes.size(); ++f) {
            const Span<const Index> scope = graph.scopes[f];
            if (scope.empty()) continue;
            waiting[*std::max_element(scope.begin(), scope.end(), later)].push_back(
                {graph.table_size(scope), f, false});
            effort.spend(Effort::item);
        }
        minis_.reserve(order_.size());
        std::vector<bool> member(order_.size());
        for (const Index i : order_) {
            std::vector<Item> items = std::move(waiting[i]);
            partition(graph, i, items, most_entries, member, effort);
            for (Index k = first_[first_.size() - 2]; k < minis_.size(); ++k) {
                MiniBucket& mini = minis_[k];
                std::sort(mini.separator.begin(), mini.separator.end(), later);
                const double size = graph.table_size(mini.separator);
                mini.size = static_cast<std::size_t>(std::min(size, static_cast<double>(max_table_entries)));
                mini.offset = message_entries_;
                message_entries_ += mini.size;
                const auto inputs = static_cast<double>(mini.factors.size() + mini.children.size());
                work_ += size * graph.states[i] * (1 + steps_an_input * inputs) + steps_a_mini_bucket;
                if (!mini.separator.empty()) waiting[mini.separator.back()].push_back({size, k, true});
            }
        }
    }

    const std::vector<Index>& order() const { return order_; }
    const std::vector<MiniBucket>& minis() const { return minis_; }
    /// The mini-buckets of the variable at this place in the order start here.
    Index first(std::size_t place) const { return first_[place]; }
    bool exact() const { return minis_.size() == order_.size(); }
    std::size_t message_entries() const { return message_entries_; }
    /// Steps in one pass over the mini-buckets, where summing one entry of a product is a step.
    double work() const { return work_; }

private:
    /// Adding an input's entry is a vector operation with no exponential; a mini-bucket also has its loops to set up.
    static constexpr double steps_an_input = 0.25, steps_a_mini_bucket = 60;

    /// A factor, or a mini-bucket's message.
    struct Item {
        double size;
        Index source;
        bool is_message;
    };

    /// Largest first, each item joins the mini-bucket that it enlarges least. `member` is all false, before and after.
    void partition(const Hypergraph& graph, Index i, std::vector<Item>& items, double most, std::vector<bool>& member,
                   Effort& effort) {
        std::stable_sort(items.begin(), items.end(), [](const Item& a, const Item& b) { return a.size > b.size; });
        const std::size_t begin = minis_.size();
        for (const Item& item : items) {
            const Span<const Index> scope = item.is_message ? minis_[item.source].separator : graph.scopes[item.source];
            effort.spend(Effort::item + scope.size() * (minis_.size() - begin));
            for (const Index j : scope) member[j] = true;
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
            if (chosen == minis_.size()) minis_.emplace_back().var = i;  // moving a mini-bucket keeps `scope` valid
            MiniBucket& mini = minis_[chosen];
            (item.is_message ? mini.children : mini.factors).push_back(item.source);
            for (const Index j : mini.separator) member[j] = false;
            for (const Index j : scope) {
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

}  // namespace factorix::detail
