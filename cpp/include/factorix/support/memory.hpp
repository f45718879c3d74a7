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

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#else
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#endif

#include <factorix/support/error.hpp>
#include <factorix/support/text.hpp>

namespace factorix {
namespace detail {

template <class T>
struct BufferAllocator {
    using value_type = T;
    static constexpr std::size_t huge_page = std::size_t{1} << 21;

    BufferAllocator() = default;
    template <class U>
    BufferAllocator(const BufferAllocator<U>& /*other*/) {}

    static bool is_huge(std::size_t count) { return count * sizeof(T) >= 2 * huge_page; }
    static std::align_val_t alignment(std::size_t count) { return std::align_val_t{is_huge(count) ? huge_page : 64}; }

    T* allocate(std::size_t count) {
        void* memory = ::operator new(count * sizeof(T), alignment(count));
#ifdef MADV_HUGEPAGE
        // Faulting in small pages costs more than most kernels spend on them.
        if (is_huge(count)) madvise(memory, count * sizeof(T), MADV_HUGEPAGE);
#endif
        return static_cast<T*>(memory);
    }
    void deallocate(T* memory, std::size_t count) { ::operator delete(memory, alignment(count)); }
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

/// Such as "1.5 GB", in powers of 1000.
inline std::string format_bytes(double bytes) {
    const char* const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    std::size_t unit = 0;
    for (; bytes >= 999.5 && unit < 5; ++unit) bytes /= 1000;
    char digits[32];
    char* end = std::to_chars(digits, digits + sizeof digits, bytes, std::chars_format::general, 3).ptr;
    return std::string(digits, end) + " " + units[unit];
}

/// The bytes that this process may use: the least of the machine's memory, its container's and its own limits.
inline double usable_memory() {
#if __has_include(<sys/mman.h>)
    static const double installed = [] {
        double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
        for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
            std::FILE* file = std::fopen(path, "r");
            if (file == nullptr) continue;
            char text[32];
            const std::size_t length = std::fread(text, 1, sizeof text, file);
            std::fclose(file);
            bytes = std::min(bytes, detail::to_number<double>(detail::trimmed({text, length})).value_or(bytes));
        }
        return bytes;
    }();
    double bytes = installed;
    for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
        rlimit limit{};
        if (getrlimit(resource, &limit) == 0) bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
    }
    return bytes;
#else
    MEMORYSTATUSEX status{sizeof(MEMORYSTATUSEX)};
    GlobalMemoryStatusEx(&status);
    return static_cast<double>(status.ullTotalPhys);
#endif
}

/// A memory budget. Zero stands for the default: half of what the process may use.
struct MemoryLimit {
    double bytes = 0;

    MemoryLimit(double limit = 0) : bytes(limit) {}
    double budget() const { return bytes > 0 ? bytes : usable_memory() / 2; }

    bool allows(double needed) const { return (bytes == 0 && needed < 1e6) || needed <= budget(); }

    /// Throws `TooLarge` if `what`, such as "the junction tree", needs more than the budget.
    void require(double needed, std::string_view what) const {
        if (allows(needed)) return;
        throw TooLarge(detail::concat(what, " needs ", format_bytes(needed), " of memory, but the limit is ",
                                      format_bytes(budget())));
    }
};

}  // namespace factorix
