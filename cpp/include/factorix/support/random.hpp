// Seeded random numbers that are the same on every platform, which the standard distributions are not.
// The generator is SplitMix64: G. Steele, D. Lea and C. Flood, OOPSLA 2014.
#pragma once
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <factorix/support/compiler.hpp>

namespace factorix::detail {

/// Give each chain, row or restart its own `stream`, so that no answer depends on the number of threads.
class Random {
public:
    explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : state_(mix(mix(seed + step) + stream)) {}

    FACTORIX_INLINE std::uint64_t bits() { return mix(state_ += step); }

    /// Uniform on [0, 1).
    FACTORIX_INLINE double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

    /// Uniform on 0, ..., count - 1.
    FACTORIX_INLINE std::size_t below(std::size_t count) {
        return static_cast<std::size_t>(uniform() * static_cast<double>(count));
    }

    /// An index drawn in proportion to `weights`, whose sum is `total` > 0. A zero weight is never drawn.
    std::size_t choose(const double* weights, std::size_t count, double total) {
        double left = uniform() * total;
        std::size_t chosen = 0;
        for (std::size_t i = 0; i < count && left >= 0; ++i) {
            if (weights[i] > 0) chosen = i;
            left -= weights[i];
        }
        return chosen;
    }

    template <class Range>
    void shuffle(Range& items) {
        for (std::size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
    }

private:
    static constexpr std::uint64_t step = 0x9e3779b97f4a7c15;

    FACTORIX_INLINE static std::uint64_t mix(std::uint64_t x) {
        x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
        x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
        return x ^ (x >> 31);
    }

    std::uint64_t state_;
};

}  // namespace factorix::detail
