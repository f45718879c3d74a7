// Moving a table between layouts. Transposing, slicing and broadcasting are one strided copy: a variable that the
// source lacks has a stride of zero, and a fixed one only moves the starting point.
#pragma once
#include <algorithm>
#include <cstddef>
#include <vector>

#include <factorix/model/var.hpp>
#include <factorix/support/isa.hpp>

namespace factorix::detail {

/// The distance between neighbouring states of `var` in a table over `axes` (the first fastest), or 0 if absent.
inline std::size_t stride_in(Span<const Var> axes, Var var) {
    std::size_t stride = 1;
    for (const Var axis : axes) {
        if (axis.label == var.label) return stride;
        stride *= axis.states;
    }
    return 0;
}

/// Steps `states` to the next joint state of `axes`, the first fastest. Returns false on wrapping round to all zeros.
inline bool next_state(Span<const Var> axes, State* states) {
    for (std::size_t a = 0; a < axes.size(); ++a) {
        if (++states[a] < axes[a].states) return true;
        states[a] = 0;
    }
    return false;
}

/// `count` entries, padded to whole vectors of any instruction set.
inline std::size_t whole_vectors(std::size_t count) {
    return (count + max_lanes<double> - 1) / max_lanes<double> * max_lanes<double>;
}

struct StridedAxis {
    std::size_t extent, stride;
};

/// Calls `inner(from, to)`, which returns the next `to`, at each joint state of `axes`.
template <class Inner>
double* each_offset(const double* from, const StridedAxis* axes, std::size_t count, double* to, const Inner& inner) {
    if (count == 0) return inner(from, to);
    const auto [extent, stride] = axes[count - 1];
    for (std::size_t i = 0; i < extent; ++i) to = each_offset(from + i * stride, axes, count - 1, to, inner);
    return to;
}

inline void copy_strided(const double* from, const StridedAxis* axes, std::size_t count, double* to) {
    const StridedAxis first = axes[0];
    constexpr std::size_t long_axis = 16;  // whose loop outweighs starting it
    if (first.extent >= long_axis || count <= 2) {
        each_offset(from, axes + 1, count - 1, to, [first](const double* in, double* out) {
            if (first.stride == 1) return std::copy_n(in, first.extent, out);
#pragma GCC unroll 4
            for (std::size_t i = 0; i < first.extent; ++i) out[i] = in[i * first.stride];
            return out + first.extent;
        });
        return;
    }
    // Short axes make short loops, so the first few are run as one, through a list of their offsets.
    std::size_t offsets[256], length = 1, used = 0;
    offsets[0] = 0;
    for (; used < count && length * axes[used].extent <= std::size(offsets); length *= axes[used++].extent) {
        for (std::size_t i = length; i < length * axes[used].extent; ++i)
            offsets[i] = offsets[i - length] + axes[used].stride;
    }
    each_offset(from, axes + used, count - used, to, [&](const double* in, double* out) {
#pragma GCC unroll 4
        for (std::size_t i = 0; i < length; ++i) out[i] = in[offsets[i]];
        return out + length;
    });
}

/// Fills the table `to` over `to_axes` from the table `from` over `from_axes`. An axis that `to` lacks stays at the
/// state that `from` points to.
inline void rearrange(const double* from, Span<const Var> from_axes, double* to, Span<const Var> to_axes) {
    StridedAxis axes[64];  // axes of one state are merged away, and no table has 2^64 entries
    axes[0] = {1, 1};
    std::size_t count = 1;
    for (const Var var : to_axes) {
        if (var.states == 1) continue;
        const std::size_t stride = stride_in(from_axes, var);
        StridedAxis& last = axes[count - 1];
        if (last.extent == 1) {
            last = {var.states, stride};
        } else if (stride == last.extent * last.stride) {
            last.extent *= var.states;
        } else {
            axes[count++] = {var.states, stride};
        }
    }
    copy_strided(from, axes, count, to);
}

}  // namespace factorix::detail
