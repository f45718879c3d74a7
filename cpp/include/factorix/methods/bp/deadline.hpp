// How message passing keeps a time limit. Sweeps stop at the deadline. Any other work goes on for a moment longer, so
// that a small model has an answer under any limit.
#pragma once
#include <cstddef>

#include <factorix/support/progress.hpp>

namespace factorix::detail::bp {

/// Under half of the 50 ms by which a run may be late, which leaves time to hand over the answer.
inline constexpr double grace_seconds = 0.02;

inline bool overdue(const Progress& progress) { return progress.seconds_left() < -grace_seconds; }

/// For work that is of no use until it is finished.
inline void require_time(const Progress& progress) {
    progress.check();
    if (overdue(progress)) throw OutOfTime("the time ran out before the first message was passed; raise time_limit");
}

/// The same inside a loop whose steps take nanoseconds, where the clock is read about once a millisecond.
inline void require_time(const Progress& progress, std::size_t step) {
    constexpr std::size_t steps_a_poll = 1 << 15;
    if (step % steps_a_poll == steps_a_poll - 1) require_time(progress);
}

}  // namespace factorix::detail::bp
