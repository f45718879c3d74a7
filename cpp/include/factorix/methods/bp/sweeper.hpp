// The schedules: passes over a layout's factors until the beliefs settle.
#pragma once
#include <atomic>
#include <optional>
#include <vector>

#include <factorix/methods/bp/layout.hpp>
#include <factorix/methods/bp/residual_queue.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail::bp {

template <class T>
class Sweeper {
public:
    /// `pass` gives the messages, the beliefs, the number of cases and the semiring.
    Sweeper(const Layout<T>& layout, Pass<T> pass, std::size_t threads, const Progress& progress)
        : layout_(layout),
          options_(layout.plan->options),
          progress_(progress),
          pass_(pass),
          by_lanes_{&kernels<T>(pass.cases > 1), &kernels<T>(true)},
          threads_(layout.has_large_stage ? thread_count(threads) : 1),
          scratch_each_((layout.scratch * lane_count<T>() / cache_line + 1) * cache_line),
          scratch_(scratch_each_ * threads_) {
        pass_.ends = layout.ends.data();
        pass_.tables = layout.tables.data();
        pass_.weights = layout.weights.data();
        pass_.scratch = scratch_.data();
        left_range();  // forgets what came before
    }

    /// The change at or below which a run has converged. Rounding alone moves beliefs by a few units in the last place.
    double tolerance() const {
        return options_.tol == 0 ? 0 : std::max<double>(options_.tol, 8 * std::numeric_limits<Real<T>>::epsilon());
    }

    /// Turns a kernel's change into that of an undamped update.
    double undamped(double change) const { return layout_.packing.ratios ? change : change / (1 - options_.damping); }

    /// Multiplies the beliefs by the messages of the core, for a warm start.
    void absorb() {
        for (const Phase& phase : layout_.core) {
            each_group(phase, [&](const Pass<T>& pass, const Group& group, std::size_t /*index*/) {
                kernel(group).absorb(pass, group);
                return 0.0;
            });
        }
    }

    /// Runs to convergence or to a limit. Returns false if the numbers left the range of T.
    bool run(RunInfo& info) {
        update(layout_.tree);
        pass_.damping = options_.damping;
        while (in_range() && info.iterations < options_.max_iter) {
            if (pass_.changes != nullptr) std::fill_n(pass_.changes, pass_.cases, T{});
            const auto [change, complete] = sweep();
            info.residuals.push_back(undamped(change));
            info.converged = complete && info.residuals.back() <= tolerance();
            done_ = ++info.iterations;
            poll(left_);
            if ((info.converged && options_.tol > 0) || progress_.out_of_time()) break;
        }
        pass_.damping = 0;
        pass_.changes = nullptr;
        pass_.reversed = true;
        if (in_range()) update(layout_.tree);
        return in_range();
    }

    /// Multiplies each case's `product` by the factors' part of Z. Returns false if that left the range of T.
    bool multiply_terms(Wide* product) {
        std::vector<Wide> parts(layout_.groups.size() * pass_.cases, Wide(1));
        const Phase all{0, layout_.groups.size(), true};
        each_group(all, [&](const Pass<T>& pass, const Group& group, std::size_t index) {
            kernel(group).multiply_terms(pass, group, &parts[index * pass.cases]);
            return 0.0;
        });
        for (std::size_t k = 0; k < parts.size(); ++k) product[k % pass_.cases] *= parts[k];
        return in_range();
    }

private:
    static constexpr std::size_t cache_line = 64;  // threads share none

    /// A sweep is complete if it updated every factor; only then does a small change show convergence.
    struct Sweep {
        double change = 0;
        bool complete = true;
    };

    const Kernels<T>& kernel(const Group& group) const { return *by_lanes_[group.lanes > 1 ? 1 : 0]; }

    bool in_range() {
        left_ = left_range() || left_;
        return !left_ || std::is_same_v<T, Wide>;
    }

    /// The listener may do arithmetic of its own, or clear the flags, so they are saved to `left` first.
    void poll(bool& left) const {
        left = left_range() || left;
        progress_.report("sweeps", static_cast<double>(done_),
                         options_.tol == 0 ? static_cast<double>(options_.max_iter) : 0);
        left_range();
    }

    void count_work(std::size_t cost) {
        constexpr std::size_t between_checks = 1000000;
        work_ += cost;
        if (work_ < between_checks) return;
        work_ = 0;
        poll(left_);
    }

    /// Returns the largest value of `visit(pass, group, its index)`.
    template <class Visit>
    double each_group(const Phase& phase, const Visit& visit) {
        const std::size_t count = phase.end - phase.begin;
        if (phase.independent && threads_ > 1) return share_groups(phase, visit);
        double largest = 0;
        for (std::size_t k = 0; k < count; ++k) {
            const std::size_t index = pass_.reversed ? phase.end - 1 - k : phase.begin + k;
            const Group& group = layout_.groups[index];
            largest = std::max(largest, visit(pass_, group, index));
            count_work(group.count * group.shape->entries);
        }
        return largest;
    }

    /// A thread starts with the same share of the groups in every sweep, which its cache may still hold, and then
    /// helps the others.
    template <class Visit>
    double share_groups(const Phase& phase, const Visit& visit) {
        struct alignas(cache_line) Share {
            std::atomic<std::size_t> taken{0};
            double largest = 0;
            bool left_range = false;
        };
        std::vector<Share> shares(threads_);
        const auto start = [&](std::size_t share) {
            return phase.begin + (phase.end - phase.begin) * share / threads_;
        };
        const auto work = [&](std::size_t /*task*/, std::size_t worker) {
            Pass<T> pass = pass_;
            pass.scratch += worker * scratch_each_;
            if (worker > 0) left_range();  // forgets what other jobs did on this thread
            double largest = shares[worker].largest;
            for (std::size_t k = 0; k < threads_; ++k) {
                const std::size_t share = (worker + k) % threads_, end = start(share + 1);
                for (std::size_t index = 0; (index = start(share) + shares[share].taken++) < end;) {
                    largest = std::max(largest, visit(pass, layout_.groups[index], index));
                    if (index % 64 == 0) poll(shares[worker].left_range);
                }
            }
            shares[worker].largest = largest;
            if (left_range()) shares[worker].left_range = true;
        };
        parallel_for(threads_, threads_, work);
        double largest = 0;
        for (const Share& share : shares) {
            largest = std::max(largest, share.largest);
            left_ = left_ || share.left_range;
        }
        return largest;
    }

    double update(const std::vector<Phase>& phases) {
        const auto visit = [&](const Pass<T>& pass, const Group& group, std::size_t /*index*/) {
            return kernel(group).update(pass, group, 0, group.packs);
        };
        double change = 0;
        for (std::size_t k = 0; k < phases.size(); ++k) {
            change = std::max(change, each_group(phases[pass_.reversed ? phases.size() - 1 - k : k], visit));
        }
        return change;
    }

    double update(FactorPlace at) {
        const Group& group = layout_.groups[at.group];
        count_work(group.shape->entries);
        return kernel(group).update(pass_, group, at.slot, at.slot + 1);
    }

    Sweep sweep() {
        switch (options_.schedule) {
            case Schedule::parallel:
                return parallel_sweep();
            case Schedule::random:
                return random_sweep();
            case Schedule::residual:
                return residual_sweep();
            default:
                return {update(layout_.core)};
        }
    }

    Sweep parallel_sweep() {
        previous_.resize(layout_.priors.size() * pass_.cases);
        std::copy_n(pass_.write, previous_.size(), previous_.data());
        pass_.read = previous_.data();
        const double change = update(layout_.core);
        pass_.read = pass_.write;
        return {change};
    }

    Sweep random_sweep() {
        if (shuffled_.empty()) shuffled_ = layout_.picks;
        random_.shuffle(shuffled_);
        double change = 0;
        for (const FactorPlace at : shuffled_) change = std::max(change, update(at));
        return {change};
    }

    /// As many updates as there are factors, by priority; or, when none is waiting, one of each.
    Sweep residual_sweep() {
        const auto count = static_cast<Index>(layout_.picks.size());
        if (!queue_) queue_.emplace(count, tolerance());
        Sweep done{0, queue_->top() == no_index};
        for (Index k = 0; k < count; ++k) {
            const Index item = done.complete ? k : queue_->top();
            if (item == no_index) break;
            const double change = update(layout_.picks[item]);
            done.change = std::max(done.change, change);
            const Group& group = layout_.groups[layout_.picks[item].group];
            queue_->reset(item);
            if (change == 0) continue;
            // Only damping and weights leave a factor with a residual of its own.
            if (!pass_.is_plain(group)) queue_->raise(item, change);
            for (const Index i : layout_.plan->model.scope(layout_.factor(layout_.picks[item]))) {
                const Index* const end = layout_.picks_of.items.data() + layout_.picks_of.starts[i + 1];
                const Index* other = layout_.picks_of.items.data() + layout_.picks_of.starts[i];
                count_work(static_cast<std::size_t>(end - other));
                for (; other != end; ++other) {
                    if (*other != item) queue_->raise(*other, change);
                }
            }
        }
        return done;
    }

    const Layout<T>& layout_;
    const BpOptions& options_;
    const Progress& progress_;
    Pass<T> pass_;
    const Kernels<T>* by_lanes_[2];
    std::size_t threads_, scratch_each_, work_ = 0, done_ = 0;
    Buffer<T> scratch_, previous_;
    bool left_ = false;  // the range of T
    Random random_{options_.seed};
    std::vector<FactorPlace> shuffled_;
    std::optional<ResidualQueue> queue_;
};

}  // namespace factorix::detail::bp
