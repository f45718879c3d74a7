// What the decoder's kernels work on. They are those of belief propagation, with a shot in each lane and one number,
// the odds of a flip, for each belief and message. Unlike a run of method "bp", they cap the odds, since every answer
// is verified against its checks; so floats suffice, and nothing is ever run again.
#pragma once
#include <cstdint>

#include <factorix/methods/bp/kernels.hpp>

namespace factorix::detail::decoding {

/// A message is at most this far from 1, and a belief at most this. A belief over a message then fits a float, and
/// three messages at the cap can be multiplied into a belief and divided out again.
inline constexpr float message_cap = 0x1p30F, belief_cap = 0x1p95F;

/// Each array but the first two has a vector of lanes for each of its items.
struct LaneArrays {
    const std::uint32_t *starts = nullptr, *members = nullptr;  ///< The bits of each check.
    std::size_t checks = 0, bits = 0;
    float *beliefs = nullptr, *messages = nullptr, *syndromes = nullptr;
    float* history = nullptr;  ///< For each bit, about the sum of the logarithms of its beliefs; null if not wanted.
    float* fresh = nullptr;    ///< 1 in a lane whose messages and history are left from another shot.
    float* failing = nullptr;  ///< After a sweep, 1 in a lane whose likeliest bits fail a check.
    float* scratch = nullptr;  ///< Five vectors for each bit of the widest check.
};

}  // namespace factorix::detail::decoding

#define FACTORIX_KERNELS "factorix/methods/decoding/sweeps.inl"
#include <factorix/support/each_isa.inl>
