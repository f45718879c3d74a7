// What the core asks of its compiler. Every other header comes after this one.
#pragma once

#if defined(_MSC_VER) && !defined(__clang__)
#error "Factorix needs vector types that MSVC lacks. Compile with clang-cl, Visual Studio's Clang: cmake -T ClangCL"
#endif
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "Factorix computes with infinities, which -ffast-math and -ffinite-math-only break. Compile without them"
#endif

// <windows.h> makes macros of these two. factorix.hpp puts them back at its end.
#undef min
#undef max

// GCC for Windows does not align the stack for vectors wider than 16 bytes (its bug 54412).
#if !defined(FACTORIX_BASELINE_ONLY) && (!defined(__x86_64__) || (defined(_WIN32) && !defined(__clang__)))
/// Kernels are compiled only for the compiler's own target, and not for AVX2 and AVX-512 besides.
#define FACTORIX_BASELINE_ONLY
#endif

/// For the small functions of hot loops, and above all those of a kernel, which take or return vectors.
#define FACTORIX_INLINE inline __attribute__((always_inline))

/// For work that is rare, such as wording an error: it is compiled once and for size, not again in each caller.
#define FACTORIX_COLD __attribute__((cold, noinline))
