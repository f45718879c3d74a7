// Keeps a piece of work that has no answer until it ends, such as planning, within its steps, its memory and its time.
#pragma once
#include <cstddef>
#include <utility>

#include <factorix/support/memory.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail {

/// A step is about one visit to a table's entry. Work of a few milliseconds is finished whatever the deadline.
class Effort {
public:
    /// The steps to charge for a variable or a factor, whose indices and allocations outweigh a small table.
    static constexpr std::size_t item = 32;

    /// `job` is a string literal that names the work in errors.
    Effort(const char* job, Progress progress, double most_steps = infinity, MemoryLimit memory = {})
        : job_(job), progress_(std::move(progress)), most_steps_(most_steps), memory_(memory) {}

    /// Throws `TooLarge` past the steps allowed or if the `bytes` now held are too many, `OutOfTime` past the deadline,
    /// and whatever cancels the run.
    void spend(std::size_t steps, double bytes = 0) {
        spent_ += static_cast<double>(steps);
        if (spent_ > most_steps_) throw TooLarge(concat(job_, " takes more than ", most_steps_, " steps"));
        if (spent_ >= next_check_) check(bytes);
    }

private:
    static constexpr double steps_a_check = 1e5;  // well under a millisecond, yet a thousand readings of the clock
    static constexpr double steps_of_grace = 1e6;

    void check(double bytes) {
        next_check_ = spent_ + steps_a_check;
        if (bytes > 0) memory_.require(bytes, job_);
        progress_.check();
        if (spent_ > steps_of_grace && progress_.out_of_time())
            throw OutOfTime(concat(job_, " did not finish within the time limit; raise time_limit"));
    }

    const char* job_;
    Progress progress_;
    double most_steps_, spent_ = 0, next_check_ = steps_a_check;
    MemoryLimit memory_;
};

}  // namespace factorix::detail
