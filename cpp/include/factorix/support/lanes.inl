// Vectors of one instruction set, as the compiler's own vector types: arithmetic, comparisons, `mask ? a : b`, `v[i]`
// and mixing with scalars all work on them. See each_isa.inl.

template <class T>
struct PackOf {
    typedef T type __attribute__((vector_size(FACTORIX_VECTOR_BYTES)));  // NOLINT(modernize-use-using)
};
template <class T>
using Pack = typename PackOf<T>::type;

template <class T>
inline constexpr std::size_t lanes = FACTORIX_VECTOR_BYTES / sizeof(T);

template <class T>
FACTORIX_INLINE Pack<T> load(const T* from) {
    Pack<T> pack;
    std::memcpy(&pack, from, sizeof pack);
    return pack;
}

template <class T>
FACTORIX_INLINE void store(T* to, Pack<T> pack) {
    std::memcpy(to, &pack, sizeof pack);
}

template <class T>
FACTORIX_INLINE Pack<T> broadcast(T value) {
    return value - Pack<T>{};
}

/// Lane i gets from[at[i]].
template <class T, class Offset>
FACTORIX_INLINE Pack<T> gather(const T* from, const Offset* at) {
    Pack<T> pack{};
#pragma GCC unroll 16
    for (std::size_t i = 0; i < lanes<T>; ++i) pack[i] = from[at[i]];
    return pack;
}

/// to[at[i]] gets lane i.
template <class T, class Offset>
FACTORIX_INLINE void scatter(T* to, const Offset* at, Pack<T> pack) {
#pragma GCC unroll 16
    for (std::size_t i = 0; i < lanes<T>; ++i) to[at[i]] = pack[i];
}

/// These three take scalars too.
template <class V>
FACTORIX_INLINE V larger(V a, V b) {
    return a > b ? a : b;
}
template <class V>
FACTORIX_INLINE V smaller(V a, V b) {
    return a < b ? a : b;
}
template <class V>
FACTORIX_INLINE V magnitude(V a) {
    return larger(a, -a);
}

template <class V>
FACTORIX_INLINE auto sum_lanes(V pack) {
    auto low = pack[0], high = pack[1];
#pragma GCC unroll 8
    for (std::size_t i = 2; i < sizeof pack / sizeof low; i += 2) {
        low += pack[i];
        high += pack[i + 1];
    }
    return low + high;
}

template <class V>
FACTORIX_INLINE auto largest_lane(V pack) {
    auto most = pack[0];
#pragma GCC unroll 16
    for (std::size_t i = 1; i < sizeof pack / sizeof most; ++i) most = pack[i] > most ? pack[i] : most;
    return most;
}

template <class V>
FACTORIX_INLINE auto smallest_lane(V pack) {
    return -largest_lane(-pack);
}

/// The bit layout of a floating-point type.
template <class T>
struct Bits {
    using Word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
    static constexpr int fraction = std::numeric_limits<T>::digits - 1;
    static constexpr Word bias = std::numeric_limits<T>::max_exponent - 1;
    /// Adding this rounds to an integer and leaves it in the low bits.
    static constexpr T rounder = T(Word{3} << (fraction - 1));
};

/// 2^n for whole n within the range of normal numbers.
template <class T>
FACTORIX_INLINE Pack<T> power_of_two(Pack<T> n) {
    using Words = Pack<typename Bits<T>::Word>;
    return Pack<T>((Words(n + Bits<T>::rounder) + Bits<T>::bias) << Bits<T>::fraction);
}

/// floor(log2 x) for positive normal x.
template <class T>
FACTORIX_INLINE Pack<T> exponent_of(Pack<T> x) {
    using Words = Pack<typename Bits<T>::Word>;
    const Words shifted = (Words(x) >> Bits<T>::fraction) + Words(broadcast(Bits<T>::rounder));
    return Pack<T>(shifted) - (Bits<T>::rounder + T(Bits<T>::bias));
}

/// e^x to a few units in the last place, with e^-inf = 0: 2^n times the Taylor series at x - n ln 2.
template <class T>
FACTORIX_INLINE Pack<T> exp_lanes(Pack<T> x) {
    constexpr T reach = sizeof(T) == 8 ? 1400 : 170;
    x = smaller(larger(x, broadcast(-reach)), broadcast(reach));
    const Pack<T> n = (x * T(1.4426950408889634) + Bits<T>::rounder) - Bits<T>::rounder;
    const Pack<T> r = (x - n * T(0.693359375)) + n * T(2.1219444005469058e-4);
    constexpr int degree = sizeof(T) == 8 ? 13 : 7;
    T coefficient = sizeof(T) == 8 ? T(1 / 6227020800.0) : T(1 / 5040.0);  // 1 / degree!
    Pack<T> series = broadcast(coefficient);
#pragma GCC unroll 16
    for (int k = degree; k > 0; --k) {
        coefficient *= T(k);
        series = series * r + (k <= 2 ? T(1) : coefficient);
    }
    const Pack<T> half = (n * T(0.5) + Bits<T>::rounder) - Bits<T>::rounder;  // two steps reach the subnormals
    return series * power_of_two<T>(half) * power_of_two<T>(n - half);
}

/// ln x for finite x >= 0, with ln 0 = -inf: n ln 2 + 2 artanh((m - 1) / (m + 1)) for x = 2^n m, m near 1.
template <class T>
FACTORIX_INLINE Pack<T> log_lanes(Pack<T> x) {
    const Pack<T> shift = x < T(1) ? broadcast(T(64)) : broadcast(T(-64));  // clear of both ends of the range
    const Pack<T> scaled = x * power_of_two<T>(shift);
    const Pack<T> n = exponent_of<T>(scaled * T(1.4142135623730951));
    const Pack<T> m = scaled * power_of_two<T>(-n);
    const Pack<T> s = (m - T(1)) / (m + T(1));
    Pack<T> series{};
#pragma GCC unroll 16
    for (int k = sizeof(T) == 8 ? 21 : 9; k > 0; k -= 2) series = series * (s * s) + T(2) / T(k);
    const Pack<T> value = (n - shift) * T(0.6931471805599453) + s * series;
    return x > T(0) ? value : broadcast(-std::numeric_limits<T>::infinity());
}
