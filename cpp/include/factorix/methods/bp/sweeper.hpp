// The schedules: passes over a layout's factors until the beliefs settle.
#pragma once
#include <atomic>
#include <optional>
#include <vector>

#include <factorix/methods/bp/layout.hpp>
#include <factorix/methods/bp/residual_queue.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail::bp {

class Sweeper {
public:
    /// `pass` gives the messages, the beliefs, the number of cases and the semiring.
    Sweeper(const Layout& layout, Pass pass, std::size_t threads, const Progress& progress)
        : layout_(layout),
          options_(layout.plan->options),
          progress_(progress),
          pass_(pass),
          by_lanes_{&kernels(layout.type, pass.cases > 1), &kernels(layout.type, true)},
          threads_(layout.has_large_stage ? thread_count(threads) : 1),
          scratch_each_((layout.scratch * lane_count(layout.type) / cache_line + 1) * cache_line),
          scratch_(layout.type, scratch_each_ * threads_),
          changes_(layout.type, pass.cases > 1 ? pass.cases : 0) {
        pass_.ends = layout.ends.data();
        pass_.tables = layout.tables.at(0);
        pass_.weights = layout.weights.at(0);
        pass_.scratch = scratch_.at(0);
    }

    /// The change at or below which a run has converged. Rounding alone moves beliefs by a few units in the last place.
    double tolerance() const { return options_.tol == 0 ? 0 : std::max(options_.tol, 8 * scratch_.epsilon()); }

    /// Whether the last sweep, in a batch, showed that the case in this lane has converged.
    bool settled(std::size_t lane) const {
        const bool complete = done_ > 0 && !cut_short_ && options_.schedule != Schedule::residual;
        return complete && undamped(changes_.real(lane)) <= tolerance();
    }

    /// Multiplies the beliefs by the messages of the core, for a warm start.
    void absorb() {
        for (const Phase& phase : layout_.core) each_group(phase, Task::absorb);
    }

    /// The sweeps that `max_iter` and about so many steps for each case allow; the steps always allow one.
    std::size_t sweeps_within(double work) const {
        const double cost_seconds = layout_.type == NumberType::wide ? 5e-9 : 0.5e-9;  // see `Shape::cost`
        const double sweeps = 1 + work * step_seconds / (cost_seconds * (layout_.sweep_cost + 1));
        return sweeps < static_cast<double>(options_.max_iter) ? static_cast<std::size_t>(sweeps) : options_.max_iter;
    }

    /// Runs to convergence or to a limit. Returns false if the numbers left the range of their type.
    bool run(std::size_t most_sweeps, RunInfo& info) {
        if (info.iterations >= most_sweeps) return in_range();
        constexpr std::size_t usual_sweeps = 32;
        info.residuals.reserve(usual_sweeps);
        pass_.reversed = false;
        update(layout_.tree);
        pass_.damping = options_.damping;
        pass_.floored = true;
        if (pass_.cases > 1) pass_.changes = changes_.at(0);
        while (in_range() && info.iterations < most_sweeps) {
            changes_.fill(0);
            const auto [change, complete] = sweep();
            info.residuals.push_back(undamped(change));
            info.converged = complete && info.residuals.back() <= tolerance();
            done_ = ++info.iterations;
            poll();
            if ((info.converged && options_.tol > 0) || progress_.out_of_time()) break;
        }
        pass_.damping = 0;
        pass_.floored = false;
        pass_.changes = nullptr;
        pass_.reversed = true;
        if (in_range()) update(layout_.tree);
        info.converged = info.converged && !cut_short_;
        return in_range();
    }

    /// Multiplies each case's `product` by the factors' part of Z. Returns false if that left the range of their type.
    bool multiply_terms(Wide* product) {
        terms_.assign(layout_.groups.size() * pass_.cases, Wide(1));
        each_group({0, layout_.groups.size(), true}, Task::multiply_terms);
        for (std::size_t k = 0; k < terms_.size(); ++k) product[k % pass_.cases] *= terms_[k];
        return in_range();
    }

private:
    static constexpr std::size_t cache_line = 64;  // threads share none

    /// A sweep is complete if it updated every factor; only then does a small change show convergence.
    struct Sweep {
        double change = 0;
        bool complete = true;
    };

    enum class Task : std::uint8_t { update, absorb, multiply_terms };

    const Kernels& kernel(const Group& group) const { return *by_lanes_[group.lanes > 1 ? 1 : 0]; }

    /// Returns the largest change of an update.
    double perform(Task task, const Pass& pass, std::size_t index) {
        const Group& group = layout_.groups[index];
        if (task == Task::update) return kernel(group).update(pass, group, 0, group.packs);
        if (task == Task::absorb) kernel(group).absorb(pass, group);
        if (task == Task::multiply_terms) kernel(group).multiply_terms(pass, group, &terms_[index * pass.cases]);
        return 0;
    }

    /// Turns a kernel's change into that of an undamped update.
    double undamped(double change) const { return layout_.packing.ratios ? change : change / (1 - options_.damping); }

    bool in_range() const { return !left_range_ || layout_.type == NumberType::wide; }

    /// Runs kernels, and notes whether they left the range of their type.
    template <class Work>
    void watched(const Work& work) {
        if (watch_range(work)) left_range_ = true;
    }

    void poll() const {
        progress_.report("sweeps", static_cast<double>(done_),
                         options_.tol == 0 ? static_cast<double>(options_.max_iter) : 0);
    }

    /// Returns whether there is time for a piece of work. `unpolled` is a thread's work since it last read the clock.
    bool has_time(std::size_t work, std::size_t& unpolled) {
        constexpr std::size_t between_polls = 200000;  // about a millisecond in Wide numbers
        if (unpolled >= between_polls) {
            unpolled = 0;
            unwatched([&] {
                poll();
                if (overdue(progress_)) cut_short_ = true;
            });
        }
        unpolled += work;
        return !cut_short_;
    }

    static std::size_t work_of(const Group& group) { return group.shape->entries + group.shape->states; }

    /// Returns the largest change.
    double each_group(const Phase& phase, Task task) {
        const std::size_t count = phase.end - phase.begin;
        if (phase.independent && threads_ > 1) return share_groups(phase, task);
        double largest = 0;
        watched([&] {
            for (std::size_t k = 0; k < count; ++k) {
                const std::size_t index = pass_.reversed ? phase.end - 1 - k : phase.begin + k;
                const Group& group = layout_.groups[index];
                if (!has_time(group.count * work_of(group), unpolled_)) return;
                largest = std::max(largest, perform(task, pass_, index));
            }
        });
        return largest;
    }

    /// A thread starts with the same share of the groups in every sweep, which its cache may still hold, and then
    /// helps the others.
    double share_groups(const Phase& phase, Task task) {
        struct alignas(cache_line) Share {
            std::atomic<std::size_t> taken{0};
            double largest = 0;
        };
        std::vector<Share> shares(threads_);
        const auto start = [&](std::size_t share) {
            return phase.begin + (phase.end - phase.begin) * share / threads_;
        };
        const auto work = [&](std::size_t worker) {
            Pass pass = pass_;
            pass.scratch = scratch_.at(worker * scratch_each_);
            double largest = shares[worker].largest;
            std::size_t unpolled = worker == 0 ? unpolled_ : 0;
            for (std::size_t k = 0; k < threads_; ++k) {
                const std::size_t share = (worker + k) % threads_, end = start(share + 1);
                for (std::size_t index = 0; (index = start(share) + shares[share].taken++) < end;) {
                    const Group& group = layout_.groups[index];
                    if (!has_time(group.count * work_of(group), unpolled)) break;
                    largest = std::max(largest, perform(task, pass, index));
                }
            }
            shares[worker].largest = largest;
            if (worker == 0) unpolled_ = unpolled;
        };
        parallel_for(threads_, threads_,
                     [&](std::size_t /*task*/, std::size_t worker) { watched([&] { work(worker); }); });
        double largest = 0;
        for (const Share& share : shares) largest = std::max(largest, share.largest);
        return largest;
    }

    double update(const std::vector<Phase>& phases) {
        double change = 0;
        for (std::size_t k = 0; k < phases.size(); ++k) {
            change = std::max(change, each_group(phases[pass_.reversed ? phases.size() - 1 - k : k], Task::update));
        }
        return change;
    }

    double update(FactorPlace at) {
        const Group& group = layout_.groups[at.group];
        return has_time(work_of(group), unpolled_) ? kernel(group).update(pass_, group, at.slot, at.slot + 1) : 0;
    }

    Sweep sweep() {
        if (options_.schedule == Schedule::parallel) return parallel_sweep();
        if (!layout_.plan->picks_factors()) return {update(layout_.core)};
        Sweep done;
        watched([&] { done = options_.schedule == Schedule::random ? random_sweep() : residual_sweep(); });
        return done;
    }

    Sweep parallel_sweep() {
        if (layout_.core.empty()) return {};
        previous_.resize(layout_.priors.size() * pass_.cases);
        pass_.read = std::memcpy(previous_.at(0), pass_.write, previous_.size() * bytes_of(layout_.type));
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
                unpolled_ += static_cast<std::size_t>(end - other);
                for (; other != end; ++other) {
                    if (*other != item) queue_->raise(*other, change);
                }
            }
        }
        return done;
    }

    const Layout& layout_;
    const BpOptions& options_;
    const Progress& progress_;
    Pass pass_;
    const Kernels* by_lanes_[2];
    std::size_t threads_, scratch_each_, unpolled_ = 0, done_ = 0;
    Numbers scratch_, changes_, previous_{layout_.type};
    std::vector<Wide> terms_;  // by group and case
    std::atomic<bool> left_range_{false}, cut_short_{false};
    Random random_{options_.seed};
    std::vector<FactorPlace> shuffled_;
    std::optional<ResidualQueue> queue_;
};

}  // namespace factorix::detail::bp
