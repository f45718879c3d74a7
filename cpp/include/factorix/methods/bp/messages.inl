// The messages of one factor, or of one in each lane: out_j(x_j) = sum or max over the rest of f * prod_{i != j} n_i.
// `n` and `out` hold one run of values for each axis, end to end. V is a scalar or a vector; a dense table's numbers E
// are of the same type, or scalars that all lanes share. Nothing is ever subtracted, so small values keep their digits
// and the same code serves both semirings.

namespace bp_kernels {

using bp::Form;
using bp::Shape;

template <class V, class T>
inline constexpr bool is_scalar = std::is_same_v<V, T>;

/// A table that all lanes share, or one for each lane. A structured one is read so little that a branch costs less
/// than compiling its kernel twice.
template <class V, class T>
struct Entries {
    const T* first;
    bool interleaved = false;

    FACTORIX_INLINE V operator[](std::size_t k) const {
        if constexpr (is_scalar<V, T>) {
            return first[k];
        } else {
            return interleaved ? load(first + k * lanes<T>) : broadcast(first[k]);
        }
    }
    FACTORIX_INLINE Entries operator+(std::size_t k) const {
        return {first + (interleaved ? k * sizeof(V) / sizeof(T) : k), interleaved};
    }
};

template <bool Max, class V>
FACTORIX_INLINE V plus(V a, V b) {
    if constexpr (Max) {
        return larger(a, b);
    } else {
        return a + b;
    }
}

template <class V>
FACTORIX_INLINE V one() {
    return V{} + 1;
}

template <class V>
FACTORIX_INLINE void clear(V* values, std::size_t count) {
    for (std::size_t s = 0; s < count; ++s) values[s] = V{};
}

/// Adds `Columns` columns of a matrix, from one pass over them, to both messages.
template <bool Max, State Columns, class V, class E>
FACTORIX_INLINE void add_columns(const E* __restrict table, State rows, const V* __restrict n_row, const V* n_column,
                                 V* __restrict out_row, V* __restrict out_column) {
    V weights[Columns], sums[Columns];
#pragma GCC unroll 4
    for (State c = 0; c < Columns; ++c) {
        weights[c] = n_column[c];
        sums[c] = V{};
    }
    for (State s = 0; s < rows; ++s) {
        V total = out_row[s];
#pragma GCC unroll 4
        for (State c = 0; c < Columns; ++c) {
            const E entry = table[std::size_t{c} * rows + s];
            total = plus<Max>(total, entry * weights[c]);
            sums[c] = plus<Max>(sums[c], entry * n_row[s]);
        }
        out_row[s] = total;
    }
#pragma GCC unroll 4
    for (State c = 0; c < Columns; ++c) out_column[c] = sums[c];
}

/// Adds to the first message and sets the second.
template <bool Max, class V, class E>
void add_matrix(const E* table, State rows, State columns, const V* n_row, const V* n_column, V* out_row,
                V* out_column) {
    std::size_t c = 0;
    for (; c + 4 <= columns; c += 4) {
        add_columns<Max, 4>(table + c * rows, rows, n_row, n_column + c, out_row, out_column + c);
    }
    for (; c < columns; ++c) add_columns<Max, 1>(table + c * rows, rows, n_row, n_column + c, out_row, out_column + c);
}

/// Adds the part of a dense table that spans the axes up to `axis`, where the later axes contribute `outer`. Returns
/// the part's total under the messages of its own axes. The messages of `axis` start at `first`.
template <bool Max, class V, class E>
V add_slice(const E* table, std::size_t entries, const State* sizes, Index axis, Index first, V outer, const V* n,
            V* out, V* work) {
    const State count = sizes[axis];
    V* inner = work + count;
    if (axis == 1) {
        for (State s = 0; s < count; ++s) work[s] = n[first + s] * outer;
        add_matrix<Max>(table, sizes[0], count, n, work, out, inner);
    }
    const std::size_t stride = axis == 1 ? 0 : entries / count;
    V total{};
    for (State s = 0; s < count; ++s) {
        const V part = axis == 1 ? inner[s]
                                 : add_slice<Max>(table + s * stride, stride, sizes, axis - 1, first - sizes[axis - 1],
                                                  outer * n[first + s], n, out, work);
        out[first + s] = plus<Max>(out[first + s], part * outer);
        total = plus<Max>(total, part * n[first + s]);
    }
    return total;
}

/// Sets out(s) to the sum over d < length of powers[d] n(s - d), walking `count` values in the direction `step`.
/// A window is the head of one block of `length` values and the tail of the block before, so the time is O(count).
/// M. van Herk, "A fast algorithm for local minimum and maximum filters", Pattern Recognition Letters 13, 1992.
template <bool Max, class V, class Table>
void geometric_windows(Table powers, std::ptrdiff_t length, const V* n, std::ptrdiff_t step, std::ptrdiff_t count,
                       V* out) {
    const V base = powers[1];
    for (std::ptrdiff_t block = 0; block < count; block += length) {
        V head{}, tail{};
        for (std::ptrdiff_t s = block; s < count && s < block + length; ++s) {
            out[s * step] = head = plus<Max>(n[s * step], base * head);
        }
        for (std::ptrdiff_t back = 1; block > 0 && back < length; ++back) {
            tail = plus<Max>(tail, powers[back - 1] * n[(block - back) * step]);
            const std::ptrdiff_t s = block + length - 1 - back;
            if (s < count) out[s * step] = plus<Max>(out[s * step], powers[length - back] * tail);
        }
    }
}

/// One direction of a factor that depends on |a - b| alone, and is constant from `reach` on.
template <bool Max, class V, class Table>
void band_message(const Shape& shape, Table values, const V* n, State from, V* out, State to, V* work) {
    const State reach = shape.reach, count = larger(from, to);
    if (from < count) {
        for (State s = 0; s < count; ++s) work[s] = s < from ? n[s] : V{};
        n = work;
    }
    V* total = work + count;
    const V equal = values[0], adjacent = values[1], beyond = values[reach];
    if (shape.form == Form::geometric && reach > 1) {
        V* ahead = total + count;
        geometric_windows<Max>(values, reach, n, 1, count, total);
        geometric_windows<Max>(values, reach - 1, n + count - 1, -1, count, ahead + count - 1);
        for (State s = 0; s + 1 < count; ++s) total[s] = plus<Max>(total[s], adjacent * ahead[s + 1]);
    } else {
        for (State s = 0; s < count; ++s) total[s] = equal * n[s];
        for (State gap = 1; gap < reach; ++gap) {
            const V value = values[gap];
            for (State s = gap; s < count; ++s) total[s] = plus<Max>(total[s], value * n[s - gap]);
            for (State s = gap; s < count; ++s) total[s - gap] = plus<Max>(total[s - gap], value * n[s]);
        }
    }
    V below{}, above{};
    for (State s = reach; s < count; ++s) {
        const State mirrored = count - 1 - s;
        below = plus<Max>(below, n[s - reach]);
        above = plus<Max>(above, n[mirrored + reach]);
        total[s] = plus<Max>(total[s], beyond * below);
        total[mirrored] = plus<Max>(total[mirrored], beyond * above);
    }
    for (State s = 0; s < to; ++s) out[s] = total[s];
}

/// Turns the weights of an even and an odd count into those with one more bit, whose weights are `bit`.
template <bool Max, class V>
FACTORIX_INLINE void add_bit(V& even, V& odd, const V* bit) {
    const V was_even = even;
    even = plus<Max>(was_even * bit[0], odd * bit[1]);
    odd = plus<Max>(was_even * bit[1], odd * bit[0]);
}

template <bool Max, class V, class Table>
void parity_messages(std::size_t arity, Table values, const V* n, V* out) {
    V even = one<V>(), odd{};
    for (std::size_t j = 0; j < arity; ++j) {  // the parity of the bits before j
        out[2 * j] = even;
        out[2 * j + 1] = odd;
        add_bit<Max>(even, odd, n + 2 * j);
    }
    even = values[0];
    odd = values[1];
    for (std::size_t j = arity; j-- > 0;) {  // the worth of each parity, given the bits after j
        V zero = even, unit = odd;
        add_bit<Max>(zero, unit, out + 2 * j);
        out[2 * j] = zero;
        out[2 * j + 1] = unit;
        add_bit<Max>(even, odd, n + 2 * j);
    }
}

/// Turns the weights of no true literal and of some into those with one more, whose states have the weights `bit`.
template <bool Max, class V>
FACTORIX_INLINE void add_literal(V& none, V& some, V negative, V positive, const V* bit) {
    some = plus<Max>(some * plus<Max>(bit[0], bit[1]), none * (negative * bit[0] + positive * bit[1]));
    none = none * (positive * bit[0] + negative * bit[1]);
}

template <bool Max, class V, class Table>
void clause_messages(std::size_t arity, Table satisfies, const V* n, V* out) {
    V none = one<V>(), some{};
    for (std::size_t j = 0; j < 2 * arity; j += 2) {  // of the literals before j
        out[j] = none;
        out[j + 1] = some;
        add_literal<Max>(none, some, satisfies[j], satisfies[j + 1], n + j);
    }
    none = one<V>();
    some = V{};
    for (std::size_t j = 2 * arity; j > 0;) {  // of those after j
        j -= 2;
        const V by_others = plus<Max>(out[j + 1] * plus<Max>(none, some), out[j] * some), by_none = out[j] * none;
        for (std::size_t s = j; s < j + 2; ++s) out[s] = plus<Max>(by_others, satisfies[s] * by_none);
        add_literal<Max>(none, some, satisfies[j], satisfies[j + 1], n + j);
    }
}

/// Sets out(u) to the sum over z of weights(z) worth(max(u, z)).
template <bool Max, class V>
void pull_back_maximum(const V* weights, const V* worth, State count, V* out) {
    V above{}, up_to{};
    for (State u = count; u-- > 0;) {
        out[u] = above;
        above = plus<Max>(above, weights[u] * worth[u]);
    }
    for (State u = 0; u < count; ++u) {
        up_to = plus<Max>(up_to, weights[u]);
        out[u] = plus<Max>(out[u], up_to * worth[u]);
    }
}

/// Forward and backward along the chain of the largest proposal so far.
template <bool Max, class V, class Table>
void noisy_max_messages(const Shape& shape, Table chances, const V* n, V* out, V* work) {
    const std::size_t parents = shape.sizes.size() - 1;
    const State k = shape.sizes[parents];
    for (State y = 0; y < k; ++y) work[y] = chances[y];
    chances = chances + k;
    std::size_t first = 0;
    for (std::size_t j = 0; j < parents; first += shape.sizes[j++], work += 2 * k) {
        V *before = work, *proposal = work + k, *after = proposal + k;
        V below{}, up_to{};
        for (State y = 0; y < k; ++y) {
            V chance{};
            for (std::size_t x = first; x < first + shape.sizes[j]; ++x) {
                chance = plus<Max>(chance, chances[x * k + y] * n[x]);
            }
            proposal[y] = chance;
            up_to = plus<Max>(up_to, chance);
            after[y] = plus<Max>(before[y] * up_to, below * chance);
            below = plus<Max>(below, before[y]);
        }
    }
    V *worth = work + k, *scratch = worth + k;
    for (State y = 0; y < k; ++y) {
        const std::size_t child = first + (shape.mirrored ? k - 1 - y : y);
        out[child] = work[y];
        worth[y] = n[child];
    }
    for (std::size_t j = parents; j-- > 0;) {
        work -= 2 * k;
        first -= shape.sizes[j];
        pull_back_maximum<Max>(work, worth, k, scratch);
        for (std::size_t x = first; x < first + shape.sizes[j]; ++x) {
            V total{};
            for (State y = 0; y < k; ++y) total = plus<Max>(total, chances[x * k + y] * scratch[y]);
            out[x] = total;
        }
        pull_back_maximum<Max>(work + k, worth, k, scratch);
        std::swap(worth, scratch);
    }
}

template <bool Max, class V, class Table>
void sparse_messages(const Shape& shape, Table values, const V* n, V* out, V* before) {
    const std::size_t arity = shape.sizes.size();
    const Index* row = shape.rows.data();
    for (std::size_t r = 0; r < shape.entries; ++r, row += arity) {
        before[0] = values[r];
        for (std::size_t j = 1; j < arity; ++j) before[j] = before[j - 1] * n[row[j - 1]];
        V after = one<V>();
        for (std::size_t j = arity; j-- > 0; after = after * n[row[j]]) {
            out[row[j]] = plus<Max>(out[row[j]], before[j] * after);
        }
    }
}

template <bool Max, class V, class E>
FACTORIX_INLINE void dense_messages(const Shape& shape, const E* table, const V* n, V* out, V* work) {
    const State* sizes = shape.sizes.data();
    const Index last = shape.arity() - 1;
    if (last == 1) return add_matrix<Max>(table, sizes[0], sizes[1], n, n + sizes[0], out, out + sizes[0]);
    add_slice<Max>(table, shape.entries, sizes, last, shape.states - sizes[last], one<V>(), n, out, work);
}

/// `work` has room for `shape.workspace()` values.
template <bool Max, class V, class T>
void factor_messages(const Shape& shape, Entries<V, T> table, const V* n, V* out, V* work) {
    const State* sizes = shape.sizes.data();
    switch (shape.form) {
        case Form::band:
        case Form::geometric:
            band_message<Max>(shape, table, n + sizes[0], sizes[1], out, sizes[0], work);
            return band_message<Max>(shape, table, n, sizes[0], out + sizes[0], sizes[1], work);
        case Form::parity:
            return parity_messages<Max>(shape.arity(), table, n, out);
        case Form::clause:
            return clause_messages<Max>(shape.arity(), table, n, out);
        case Form::noisy_max:
            return noisy_max_messages<Max>(shape, table, n, out, work);
        case Form::sparse:
            clear(out, shape.states);
            return sparse_messages<Max>(shape, table, n, out, work);
        case Form::ratio:
        case Form::dense:
            clear(out, shape.arity() == 2 ? sizes[0] : shape.states);
            if (is_scalar<V, T> || !table.interleaved) return dense_messages<Max>(shape, table.first, n, out, work);
            return dense_messages<Max>(shape, reinterpret_cast<const V*>(table.first), n, out, work);
    }
}

}  // namespace bp_kernels
