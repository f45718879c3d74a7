// Learns whether arithmetic left the range of floats, from the sticky flags that IEEE 754 keeps for each thread.
// Compilers do not promise to keep arithmetic on its side of a call that reads the flags. So the watched work is called
// through a volatile pointer: no compiler can see into that call, and all that it computes is computed inside it.
// Arithmetic that is moved or speculated into the watch can only raise a false alarm, which costs time but no accuracy.
// Where a trial shows that the flags are not kept, as under some emulators, every watch reports both faults.
#pragma once
#include <cfenv>
#include <limits>

#include <factorix/support/compiler.hpp>

namespace factorix::detail {

struct RangeFaults {
    bool underflow = false, overflow = false;

    explicit operator bool() const { return underflow || overflow; }
    RangeFaults& operator|=(RangeFaults other) {
        underflow = underflow || other.underflow;
        overflow = overflow || other.overflow;
        return *this;
    }
};

template <class Work>
void call_opaquely(const Work& work) {
    void (*const volatile call)(const Work&) = [](const Work& hidden) { hidden(); };
    call(work);
}

/// Raises the flags by real arithmetic, which is quicker than `feraiseexcept` and tests the processor itself.
inline void raise_range_faults(RangeFaults faults) {
    volatile double least = (std::numeric_limits<double>::min)(), most = (std::numeric_limits<double>::max)();
    if (faults.underflow) least = least * least;
    if (faults.overflow) most = most * most;
}

inline RangeFaults take_range_flags() {
#if defined(FE_UNDERFLOW) && defined(FE_OVERFLOW)
    const int raised = std::fetestexcept(FE_UNDERFLOW | FE_OVERFLOW);
    if (raised != 0) std::feclearexcept(raised);
    return {(raised & FE_UNDERFLOW) != 0, (raised & FE_OVERFLOW) != 0};
#else
    return {};
#endif
}

inline bool keeps_range_flags() {
    static const bool kept = [] {
        const RangeFaults before = take_range_flags();
        call_opaquely([] { raise_range_faults({true, true}); });
        const RangeFaults seen = take_range_flags();
        raise_range_faults(before);
        return seen.underflow && seen.overflow;
    }();
    return kept;
}

/// Runs `work` and returns the faults that it met on this thread. One watch must not run inside another.
template <class Work>
RangeFaults watch_range(const Work& work) {
    const bool kept = keeps_range_flags();
    take_range_flags();
    call_opaquely(work);
    return kept ? take_range_flags() : RangeFaults{true, true};
}

/// Runs `work`, such as a progress listener or a watch of its own, and leaves the flags as it found them.
template <class Work>
void unwatched(const Work& work) {
    call_opaquely([&] {
        const RangeFaults before = take_range_flags();
        call_opaquely(work);
        take_range_flags();
        raise_range_faults(before);
    });
}

}  // namespace factorix::detail
