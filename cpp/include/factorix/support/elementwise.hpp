// The exponential and the logarithm of whole arrays, in vector lanes. `to` may be `from`.
#pragma once
#include <algorithm>
#include <cstddef>

#include <factorix/support/lanes.hpp>

#define FACTORIX_KERNELS "factorix/support/elementwise.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail {

inline void exp_entries(const double* from, double* to, std::size_t count) {
    FACTORIX_DISPATCH(map_entries<true>)(from, to, count);
}

/// The logarithm of 0 is minus infinity.
inline void log_entries(const double* from, double* to, std::size_t count) {
    FACTORIX_DISPATCH(map_entries<false>)(from, to, count);
}

/// Scales entries that are not all zero to sum to 1.
inline void scale_to_one(double* entries, std::size_t count) {
    double total = 0;
    for (std::size_t k = 0; k < count; ++k) total += entries[k];

    for (std::size_t k = 0; k < count; ++k) entries[k] /= total;
}

}  // namespace factorix::detail
