// How kernels reach the beliefs, tables and messages of a pack. See kernels.hpp for what the arrays hold.

namespace bp_kernels {

using bp::Group;
using bp::Pass;
using bp::Real;

/// V itself, but a double for a Wide.
template <class V>
FACTORIX_INLINE auto real(V value) {
    if constexpr (std::is_same_v<V, Wide>) {
        return static_cast<double>(value);
    } else {
        return value;
    }
}

template <class V>
FACTORIX_INLINE V quotient(V a, V b) {
    return b > V{} ? a / b : V{};
}

template <class T, class V, class R>
__attribute__((noinline)) V raised(V base, R exponent) {
    if constexpr (std::is_same_v<V, Wide>) {
        return base.pow(exponent);
    } else if constexpr (is_scalar<V, T>) {
        return std::pow(base, exponent);
    } else {  // a zero stays out of the series, where it would count as an underflow
        return base > V{} ? exp_lanes<T>(log_lanes<T>(base > V{} ? base : one<V>()) * exponent) : V{};
    }
}

/// Where the packs of a group find their variables, messages and tables.
template <class V, class T>
struct View {
    FACTORIX_INLINE View(const Pass& pass, const Group& group)
        : ends(pass.ends + group.first_end),
          read(static_cast<const T*>(pass.read)),
          write(static_cast<T*>(pass.write)),
          messages(reinterpret_cast<V*>(static_cast<T*>(pass.messages) + group.first_message * pass.cases)),
          tables(static_cast<const T*>(pass.tables) + group.first_number),
          weights(group.weighted ? static_cast<const Real<T>*>(pass.weights) + group.first_weight : nullptr),
          width(group.lanes),
          table_step(group.shared ? 0 : group.shape->entries * group.lanes),
          interleaved(!is_scalar<V, T> && group.lanes > 1 && !group.shared) {}

    /// State s of the variables that start at `at`.
    FACTORIX_INLINE V get(const T* beliefs, const Index* at, std::size_t s) const {
        if constexpr (is_scalar<V, T>) {
            return beliefs[*at + s];
        } else {
            return width == 1 ? load(beliefs + (*at + s) * lanes<T>) : gather(beliefs + s, at);
        }
    }

    FACTORIX_INLINE void set(const Index* at, std::size_t s, V value) const {
        if constexpr (is_scalar<V, T>) {
            write[*at + s] = value;
        } else if (width == 1) {
            store(write + (*at + s) * lanes<T>, value);
        } else {
            scatter(write + s, at, value);
        }
    }

    /// A number of each factor of a pack, such as a weight.
    template <class Number>
    FACTORIX_INLINE auto lanes_at(const Number* numbers) const {
        if constexpr (is_scalar<V, T>) {
            return *numbers;
        } else {
            return width == 1 ? broadcast(*numbers) : load(numbers);
        }
    }

    /// `value` to the power of the pack's weight.
    FACTORIX_INLINE V weighted(V value, std::size_t pack) const {
        return weights != nullptr ? raised<T>(value, lanes_at(weights + pack * width)) : value;
    }

    const Index* ends;
    const T* read;
    T* write;
    V* messages;
    const T* tables;
    const Real<T>* weights;
    std::size_t width, table_step;
    bool interleaved;
};

template <class V>
FACTORIX_INLINE V total_of(const V* values, State count) {
    V total = values[0];
#pragma GCC unroll 4
    for (State s = 1; s < count; ++s) total = total + values[s];
    return total;
}

template <class V>
FACTORIX_INLINE void normalise(V* values, State count) {
    const V scale = quotient(one<V>(), total_of(values, count));
#pragma GCC unroll 4
    for (State s = 0; s < count; ++s) values[s] = values[s] * scale;
}

/// Both messages of a K by K matrix.
template <State K, bool Max, class V, class E>
FACTORIX_INLINE void square_messages(const E* table, const V* n, V* out) {
#pragma GCC unroll 4
    for (State s = 0; s < K; ++s) {
        out[s] = table[s] * n[K];
        out[K + s] = table[s * K] * n[0];
#pragma GCC unroll 4
        for (State t = 1; t < K; ++t) {
            out[s] = plus<Max>(out[s], table[t * K + s] * n[K + t]);
            out[K + s] = plus<Max>(out[K + s], table[s * K + t] * n[t]);
        }
    }
}

/// K is the size of a square matrix, or 0 for any shape.
template <State K, class V, class T>
FACTORIX_INLINE void send(const View<V, T>& view, const Shape& shape, bool maximise, std::size_t pack, const V* n,
                          V* out, V* work) {
    const T* table = view.tables + pack * view.table_step;
    if constexpr (K == 0) {
        const Entries<V, T> entries{table, view.interleaved};
        maximise ? factor_messages<true>(shape, entries, n, out, work)
                 : factor_messages<false>(shape, entries, n, out, work);
    } else if (view.interleaved) {
        const V* packed = reinterpret_cast<const V*>(table);
        maximise ? square_messages<K, true>(packed, n, out) : square_messages<K, false>(packed, n, out);
    } else {
        maximise ? square_messages<K, true>(table, n, out) : square_messages<K, false>(table, n, out);
    }
}

/// The entries of a 2x2 table whose first is 1.
template <class V>
struct Ratios {
    V f10, f01, f11;
};

template <class V, class T>
FACTORIX_INLINE Ratios<V> ratios_of(const View<V, T>& view, std::size_t pack) {
    const T* table = view.tables + pack * view.table_step;
    const V first = view.lanes_at(table);
    if (view.table_step == view.width) return {first, first, one<V>()};
    return {first, view.lanes_at(table + view.width), view.lanes_at(table + 2 * view.width)};
}

}  // namespace bp_kernels
