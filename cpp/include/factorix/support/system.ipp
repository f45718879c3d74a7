#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <new>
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
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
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

// The aligned form of `new` is slow, and glibc before 2.38 hardly reuses its blocks, so that a loop would leak them. So
// a plain block is taken with room to spare, and its true start is kept just before the part that is handed out.
[[gnu::noinline]] FACTORIX_API void* allocate_aligned(std::size_t bytes) {
    constexpr std::size_t widest_vector = 64, huge_page = 1 << 21;
    const std::size_t alignment = bytes >= 2 * huge_page ? huge_page : widest_vector;
    char* const block = static_cast<char*>(::operator new(bytes + alignment));
    const std::size_t skipped = alignment - reinterpret_cast<std::uintptr_t>(block) % alignment;
    char* const memory = block + skipped;
    std::memcpy(memory - sizeof block, static_cast<const void*>(&block), sizeof block);
#ifdef MADV_HUGEPAGE
    if (alignment == huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
#ifdef __SANITIZE_ADDRESS__
    ASAN_POISON_MEMORY_REGION(memory + bytes, alignment - skipped);
#endif
    return memory;
}

[[gnu::noinline]] FACTORIX_API void free_aligned(void* memory) noexcept {
    void* block = nullptr;
    std::memcpy(static_cast<void*>(&block), static_cast<char*>(memory) - sizeof block, sizeof block);
    ::operator delete(block);
}

}  // namespace factorix::detail
