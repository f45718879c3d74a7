// Compiles one file of kernels for each instruction set. At global scope, after every other include:
//
//     #define FACTORIX_KERNELS "factorix/methods/bp/updates.inl"
//     #include <factorix/support/each_isa.inl>
//
// The file lands in factorix::detail::baseline, ::avx2 and ::avx512, where it sees that set's lanes.inl. It must
// include nothing: the linker keeps one copy of each inline function, whichever set it was compiled for.
// Pass no vector to or from a lambda: GCC compiles a lambda inside a template for the baseline.

namespace factorix::detail::baseline {
#define FACTORIX_VECTOR_BYTES 16
#include FACTORIX_KERNELS
#undef FACTORIX_VECTOR_BYTES
}  // namespace factorix::detail::baseline

#ifndef FACTORIX_BASELINE_ONLY

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#endif
namespace factorix::detail::avx2 {
#define FACTORIX_VECTOR_BYTES 32
#include FACTORIX_KERNELS
#undef FACTORIX_VECTOR_BYTES
}  // namespace factorix::detail::avx2

#ifdef __clang__
#pragma clang attribute pop
#pragma clang attribute push(__attribute__((target("avx2,fma,avx512f,avx512dq,avx512vl,avx512bw"))), \
                             apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,avx512vl,avx512bw")
#endif
namespace factorix::detail::avx512 {
#define FACTORIX_VECTOR_BYTES 64
#include FACTORIX_KERNELS
#undef FACTORIX_VECTOR_BYTES
}  // namespace factorix::detail::avx512

#ifdef __clang__
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif

#endif
#undef FACTORIX_KERNELS
