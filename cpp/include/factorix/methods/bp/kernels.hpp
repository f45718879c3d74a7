// What the message-passing kernels work on, and the choice of kernel.
//
// A run keeps each variable's belief, normalised, and the reciprocal of each message from a factor. An update divides
// the factor's old messages out of the beliefs, computes all its new ones from one pass over its table, and multiplies
// them in. A message of zero has a reciprocal of zero: such a state is impossible, and stays removed.
// In a binary pairwise model with positive tables, a belief or a message is instead one number, the odds of state 1.
//
// Nothing in the loops guards the range. The processor's own flags tell whether any operation under- or overflowed,
// and then the run is repeated in a wider type, at last in Wide.
#pragma once
#include <cmath>
#include <type_traits>
#include <utility>

#include <factorix/methods/bp/numbers.hpp>
#include <factorix/methods/bp/shape.hpp>
#include <factorix/support/lanes.hpp>
#include <factorix/support/range_guard.hpp>

namespace factorix::detail::bp {

/// The type of weights and of changes, when numbers are of type T.
template <class T>
using Real = std::conditional_t<std::is_same_v<T, Wide>, double, T>;

/// Odds are kept for tables whose entries are within this factor of the first. To such a table, any odds above
/// `certain_odds` are the same as infinite ones.
constexpr double most_table_ratio(NumberType type) { return type == NumberType::float32 ? 0x1p8 : 0x1p32; }
template <class T>
inline constexpr T certain_odds = sizeof(T) == sizeof(float) ? 0x1p58 : 0x1p190;

/// A product of four entries this large is far within the range of a double.
inline constexpr double least_bounded = 1e-30;

/// Fewer values than this take some tens of microseconds, which is too little to share among threads.
inline constexpr std::size_t least_shared_work = 20000;

/// Factors of one shape, stored pack after pack, with one factor in each lane of a pack. Spare lanes of the last pack
/// repeat its last factor. Each offset is where the group starts in one of the layout's arrays.
struct Group {
    const Shape* shape = nullptr;
    Index lanes = 1, count = 0, packs = 0;
    bool shared = false;  ///< One table serves every factor.
    bool weighted = false;
    bool bounded_below = false;  ///< No message can have an entry below about `least_bounded` of its total.
    std::size_t first_factor = 0, first_end = 0, first_number = 0, first_message = 0, first_weight = 0;
};

/// Each untyped array holds numbers of the kernel's own type T, but the weights, which are `Real<T>`.
struct Pass {
    const Index* ends = nullptr;   ///< By pack, axis and lane: where the variable's belief starts.
    const void* tables = nullptr;  ///< By pack, entry and lane.
    const void* weights = nullptr;
    void* messages = nullptr;  ///< By pack, axis, state and lane.
    const void* read = nullptr;
    void* write = nullptr;  ///< The beliefs to change: those that are read, but for the parallel schedule.
    void* scratch = nullptr;
    /// In a batch the lanes hold this many cases, groups have one lane, and `changes` gathers each case's largest.
    std::size_t cases = 1;
    void* changes = nullptr;
    double damping = 0;
    bool maximise = false;
    bool reversed = false;
    bool floored = false;  ///< See `keep_above_floor`.

    bool is_plain(const Group& group) const { return !group.weighted && damping == 0 && read == write; }
};

struct Kernels {
    double (*update)(const Pass&, const Group&, std::size_t begin, std::size_t end);
    void (*absorb)(const Pass&, const Group&);
    void (*multiply_terms)(const Pass&, const Group&, Wide* product);
};

}  // namespace factorix::detail::bp

#define FACTORIX_KERNELS "factorix/methods/bp/messages.inl"
#include <factorix/support/each_isa.inl>
#define FACTORIX_KERNELS "factorix/methods/bp/packs.inl"
#include <factorix/support/each_isa.inl>
#define FACTORIX_KERNELS "factorix/methods/bp/terms.inl"
#include <factorix/support/each_isa.inl>
#define FACTORIX_KERNELS "factorix/methods/bp/updates.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail::bp {

inline Index lane_count(NumberType type) {
    return type == NumberType::wide ? 1 : static_cast<Index>(FACTORIX_DISPATCH(lanes<char>) / bytes_of(type));
}

inline const Kernels& kernels(NumberType type, bool vectors) {
    using baseline::bp_kernels::kernels_for;
    if (type == NumberType::wide) return kernels_for<Wide, Wide>;
    if (type == NumberType::float32)
        return vectors ? FACTORIX_DISPATCH(bp_kernels::vector_kernels<float>) : kernels_for<float, float>;
    return vectors ? FACTORIX_DISPATCH(bp_kernels::vector_kernels<double>) : kernels_for<double, double>;
}

}  // namespace factorix::detail::bp
