// The instruction set that kernels run on, chosen once from what the processor has and FACTORIX_ISA.
#pragma once
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include <factorix/support/error.hpp>
#include <factorix/support/text.hpp>

namespace factorix {
namespace detail {

/// `baseline` is what the compiler targets by default: SSE2 on x86-64, NEON on ARM.
enum class Isa : std::uint8_t { baseline, avx2, avx512 };

/// The widest set that both the processor and the operating system support. This asks the processor itself, because
/// __builtin_cpu_supports needs a run-time library that Clang does not link on Windows. The bits are those of Intel's
/// Software Developer's Manual, volume 2, under CPUID and XGETBV.
inline Isa widest_isa() {
#ifdef FACTORIX_BASELINE_ONLY
    return Isa::baseline;
#else
    std::uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
    const auto ask = [&](std::uint32_t leaf) {
        __asm__ volatile("cpuid" : "=a"(eax), "=b"(ebx), "=c"(ecx), "=d"(edx) : "a"(leaf), "c"(0));
    };
    const auto has = [](std::uint32_t bits, std::uint32_t wanted) { return (bits & wanted) == wanted; };
    constexpr std::uint32_t features = 1, fma = 1U << 12, osxsave = 1U << 27, avx = 1U << 28;
    constexpr std::uint32_t more_features = 7, avx2 = 1U << 5, avx512_f_dq_bw_vl = 3U << 16 | 3U << 30;
    constexpr std::uint32_t ymm_registers = 0x6, zmm_registers = 0xe6;

    ask(0);
    if (eax < more_features) return Isa::baseline;
    ask(features);
    if (!has(ecx, fma | osxsave | avx)) return Isa::baseline;
    std::uint32_t saved = 0;  // the registers that the system saves when it switches threads
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
    ask(more_features);
    if (!has(ebx, avx2) || !has(saved, ymm_registers)) return Isa::baseline;
    return has(ebx, avx512_f_dq_bw_vl) && has(saved, zmm_registers) ? Isa::avx512 : Isa::avx2;
#endif
}

inline constexpr std::string_view isa_names[] = {"baseline", "avx2", "avx512"};

}  // namespace detail

/// The names of the sets that this processor has, in the order of `Isa`.
FACTORIX_COLD inline std::vector<std::string> available_isas() {
    return {detail::isa_names, detail::isa_names + static_cast<std::size_t>(detail::widest_isa()) + 1};
}

namespace detail {

FACTORIX_COLD inline Isa choose_isa() {
    const char* wanted = std::getenv("FACTORIX_ISA");
    if (wanted == nullptr || *wanted == 0) return widest_isa();
    const std::vector<std::string> names = available_isas();
    for (std::size_t i = 0; i < names.size(); ++i) {
        if (names[i] == lower_case(wanted)) return static_cast<Isa>(i);
    }
    throw InvalidInput(concat("FACTORIX_ISA is '", wanted, "', but this processor has only ", listed(names)));
}

inline Isa active_isa() {
    static const Isa chosen = choose_isa();
    return chosen;
}

}  // namespace detail

inline std::string active_isa_name() {
    return std::string(detail::isa_names[static_cast<std::size_t>(detail::active_isa())]);
}

namespace detail {

/// The most values of type T in one vector on any instruction set. Pad and tile by it, and one layout serves all.
template <class T>
inline constexpr std::size_t max_lanes = 64 / sizeof(T);

}  // namespace detail
}  // namespace factorix

/// A kernel's name (or constant) in the active set: `FACTORIX_DISPATCH(sweep<double>)(arguments)`.
#ifndef FACTORIX_BASELINE_ONLY
#define FACTORIX_DISPATCH(...)                                                                                     \
    (::factorix::detail::active_isa() == ::factorix::detail::Isa::avx512 ? ::factorix::detail::avx512::__VA_ARGS__ \
     : ::factorix::detail::active_isa() == ::factorix::detail::Isa::avx2 ? ::factorix::detail::avx2::__VA_ARGS__   \
                                                                         : ::factorix::detail::baseline::__VA_ARGS__)
#else
#define FACTORIX_DISPATCH(...) (::factorix::detail::baseline::__VA_ARGS__)
#endif
