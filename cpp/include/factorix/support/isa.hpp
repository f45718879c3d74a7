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

/// `baseline` is what the compiler targets by default: SSE2 on x86-64, NEON on ARM.
enum class Isa : std::uint8_t { baseline, avx2, avx512 };

/// The names of the sets that this processor has, in the order of `Isa`.
inline std::vector<std::string> available_isas() {
    std::vector<std::string> names{"baseline"};
#ifdef __x86_64__
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return names;
    names.emplace_back("avx2");
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw")) {
        names.emplace_back("avx512");
    }
#endif
    return names;
}

inline Isa active_isa() {
    static const Isa chosen = [] {
        const std::vector<std::string> names = available_isas();
        const char* wanted = std::getenv("FACTORIX_ISA");
        if (wanted == nullptr || *wanted == 0) return static_cast<Isa>(names.size() - 1);
        for (std::size_t i = 0; i < names.size(); ++i) {
            if (names[i] == detail::lower_case(wanted)) return static_cast<Isa>(i);
        }
        throw InvalidInput(
            detail::concat("FACTORIX_ISA is '", wanted, "', but this processor has only ", detail::listed(names)));
    }();
    return chosen;
}

inline std::string active_isa_name() { return available_isas()[static_cast<std::size_t>(active_isa())]; }

/// The most values of type T in one vector on any instruction set. Pad and tile by it, and one layout serves all.
template <class T>
inline constexpr std::size_t max_lanes = 64 / sizeof(T);

}  // namespace factorix

/// A kernel's name (or constant) in the active set: `FACTORIX_DISPATCH(sweep<double>)(arguments)`.
#ifdef __x86_64__
#define FACTORIX_DISPATCH(...)                                                                     \
    (::factorix::active_isa() == ::factorix::Isa::avx512 ? ::factorix::detail::avx512::__VA_ARGS__ \
     : ::factorix::active_isa() == ::factorix::Isa::avx2 ? ::factorix::detail::avx2::__VA_ARGS__   \
                                                         : ::factorix::detail::baseline::__VA_ARGS__)
#else
#define FACTORIX_DISPATCH(...) (::factorix::detail::baseline::__VA_ARGS__)
#endif
