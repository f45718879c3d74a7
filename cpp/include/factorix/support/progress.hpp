// How a run tells its caller how far it is, learns that it should stop, and keeps to a time limit.
#pragma once
#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <limits>
#include <memory>
#include <thread>
#include <utility>

#include <factorix/support/error.hpp>

namespace factorix {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// A handle that is cheap to copy. The default one has no listener and no deadline.
class Progress {
public:
    struct Status {
        const char* stage = "";  ///< A string literal, such as "sweeps".
        double done = 0;
        double total = 0;  ///< 0 when the end cannot be foreseen.
    };
    /// Called about 20 times a second, only on the thread that made the handle. It stops the run by throwing.
    using Listener = std::function<void(const Status&)>;

    Progress() = default;
    explicit Progress(Listener listener) : shared_(std::make_shared<Shared>()) {
        shared_->listener = std::move(listener);
    }

    /// Seconds on a steady clock.
    static double now() {
        return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
    }

    /// The same handle with a deadline at most `seconds` from now.
    Progress within(double seconds) const {
        Progress tighter = *this;
        if (seconds < infinity) tighter.deadline_ = std::min(deadline_, now() + seconds);
        return tighter;
    }

    /// The same handle for work that is of no use unfinished: past the present deadline, `check` throws `OutOfTime`.
    Progress strict() const {
        Progress binding = *this;
        binding.cutoff_ = deadline_;
        return binding;
    }

    /// The same handle for a run inside another: it can be cancelled, but its reports are dropped.
    Progress quiet() const {
        Progress inner = *this;
        inner.quiet_ = true;
        return inner;
    }

    /// The same handle with no deadline, for work that must finish once it is asked for.
    Progress untimed() const {
        Progress patient = *this;
        patient.deadline_ = patient.cutoff_ = infinity;
        return patient;
    }

    double seconds_left() const { return deadline_ < infinity ? deadline_ - now() : infinity; }
    bool is_strict() const { return cutoff_ < infinity; }
    bool out_of_time() const { return seconds_left() <= 0; }

    /// Throws if the run is cancelled. Any thread may call it; it costs one reading of the clock.
    void check() const {
        if (shared_ || cutoff_ < infinity) poll();
    }

    /// Does `check` now and then, in a loop whose steps take up to a microsecond.
    void check_at(std::size_t step) const {
        constexpr std::size_t stretch = 4096;
        if (step % stretch == stretch - 1) check();
    }

    /// Records how far the run is, then does `check`.
    void report(const char* stage, double done, double total = 0) const {
        if (shared_ && !quiet_ && on_owner()) shared_->status = {stage, done, total};
        check();
    }

private:
    static constexpr double period = 0.05;

    struct Shared {
        Listener listener;
        Status status;
        std::thread::id owner = std::this_thread::get_id();
        double next_call = now() + period;
        std::atomic<bool> cancelled{false};
    };

    [[gnu::noinline]] void poll() const {
        if (cutoff_ < infinity && now() >= cutoff_) {
            throw OutOfTime("the time limit passed before there was an answer; raise it, or use method auto");
        }
        if (!shared_) return;
        if (shared_->cancelled.load(std::memory_order_relaxed)) throw Cancelled();
        if (!on_owner() || now() < shared_->next_call) return;
        try {
            shared_->listener(shared_->status);
        } catch (...) {
            shared_->cancelled = true;
            throw;
        }
        shared_->next_call = now() + period;
    }

    bool on_owner() const { return std::this_thread::get_id() == shared_->owner; }

    std::shared_ptr<Shared> shared_;
    double deadline_ = infinity, cutoff_ = infinity;
    bool quiet_ = false;
};

}  // namespace factorix
