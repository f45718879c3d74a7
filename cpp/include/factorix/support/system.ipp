#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <thread>

#include <factorix/support/control_groups.hpp>
#include <factorix/support/system.hpp>

#ifdef _WIN32
// Declared as <windows.h> declares them, since including it would bring its macros into every user's program.
struct _MEMORYSTATUSEX;
extern "C" __declspec(dllimport) int __stdcall GlobalMemoryStatusEx(_MEMORYSTATUSEX*);
#else
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#endif

namespace factorix::detail {

FACTORIX_API double usable_memory() {
#ifdef _WIN32
    struct {
        std::uint32_t length, load;
        std::uint64_t total_physical, others[6];
    } status{sizeof status, 0, 0, {}};
    GlobalMemoryStatusEx(reinterpret_cast<_MEMORYSTATUSEX*>(&status));
    return static_cast<double>(status.total_physical);
#else
    static const double granted =
        std::min(static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)),
                 own_group_limits().bytes);
    double bytes = granted;
    for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
        rlimit limit{};
        if (getrlimit(resource, &limit) == 0) bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
    }
    return bytes;
#endif
}

FACTORIX_API std::size_t usable_processors() {
    double processors = 0;
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) processors = CPU_COUNT(&allowed);
#endif
    if (processors == 0) processors = std::thread::hardware_concurrency();
    return static_cast<std::size_t>(std::max(1.0, std::min(processors, std::ceil(own_group_limits().processors))));
}

FACTORIX_API void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
    madvise(memory, bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace factorix::detail
