// Large arrays, and how much memory a run may take.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include <factorix/support/error.hpp>
#include <factorix/support/system.hpp>
#include <factorix/support/text.hpp>

namespace factorix {
namespace detail {

template <class T>
struct BufferAllocator {
    using value_type = T;

    BufferAllocator() = default;
    template <class U>
    BufferAllocator(const BufferAllocator<U>& /*other*/) {}

    T* allocate(std::size_t count) { return static_cast<T*>(allocate_aligned(count * sizeof(T))); }
    void deallocate(T* memory, std::size_t /*count*/) { free_aligned(memory); }
    template <class U>
    void construct(U* place) {
        ::new (static_cast<void*>(place)) U;
    }
    bool operator==(const BufferAllocator& /*other*/) const { return true; }
    bool operator!=(const BufferAllocator& /*other*/) const { return false; }
};

}  // namespace detail

/// A vector aligned for any vector lane. `Buffer<double>(n)` and `resize(n)` leave the numbers UNINITIALISED.
template <class T>
using Buffer = std::vector<T, detail::BufferAllocator<T>>;

namespace detail {

/// Such as "1.5 GB", in powers of 1000.
[[gnu::noinline]] inline std::string format_bytes(double bytes) {
    const char* const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    std::size_t unit = 0;
    for (; bytes >= 999.5 && unit < 5; ++unit) bytes /= 1000;
    char digits[32];
    char* end = std::to_chars(digits, digits + sizeof digits, bytes, std::chars_format::general, 3).ptr;
    return std::string(digits, end) + " " + units[unit];
}

}  // namespace detail

/// A memory budget. Zero stands for the default: half of what the process may use.
struct MemoryLimit {
    double bytes = 0;

    MemoryLimit(double limit = 0) : bytes(limit) {}
    double budget() const { return bytes > 0 ? bytes : detail::usable_memory() / 2; }

    bool allows(double needed) const {
        constexpr double always_there = 1e6;  // asking the system would take longer than a job of this size
        return (bytes == 0 && needed < always_there) || needed <= budget();
    }

    /// Throws `TooLarge` if `what`, such as "the junction tree", needs more than the budget.
    void require(double needed, std::string_view what) const {
        if (!allows(needed)) refuse(needed, what);
    }

private:
    [[noreturn]] FACTORIX_COLD void refuse(double needed, std::string_view what) const {
        throw TooLarge(detail::concat(what, " needs ", detail::format_bytes(needed), " of memory, but the limit is ",
                                      detail::format_bytes(budget())));
    }
};

}  // namespace factorix
