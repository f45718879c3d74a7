// The forward, backward and Viterbi recursions, with a state in each lane. See steps.hpp and chain.hpp.
// Each is compiled twice: `Narrow` knows that one vector holds all the states, so that its loops vanish.

namespace chain_kernels {

using chain::Pass;
using Vector = Pack<double>;
inline constexpr std::size_t step = lanes<double>;

/// `Count` vectors of carried = message * matrix, from column j. Two sums halve the chain of dependent additions; an
/// odd count of states reads one padded row, against a zero.
template <std::size_t Count>
FACTORIX_INLINE void multiply_columns(const Pass& pass, std::size_t width, std::size_t j) {
    Vector even[Count], odd[Count];
    const double* row = pass.matrix + j;
    for (std::size_t v = 0; v < Count; ++v) {
        even[v] = pass.message[0] * load(row + v * step);
        odd[v] = pass.message[1] * load(row + width + v * step);
    }
    for (std::size_t i = 2; i < width && i < pass.states; i += 2) {
        row += 2 * width;
        for (std::size_t v = 0; v < Count; ++v) {
            even[v] += pass.message[i] * load(row + v * step);
            odd[v] += pass.message[i + 1] * load(row + width + v * step);
        }
    }
    for (std::size_t v = 0; v < Count; ++v) store(pass.carried + j + v * step, even[v] + odd[v]);
}

FACTORIX_INLINE void multiply(const Pass& pass, std::size_t width) {
    std::size_t j = 0;
    for (; j + 4 * step <= width; j += 4 * step) multiply_columns<4>(pass, width, j);
    for (; j + 2 * step <= width; j += 2 * step) multiply_columns<2>(pass, width, j);
    if (j < width) multiply_columns<1>(pass, width, j);
}

/// Stores the first `count` lanes, or all if there are no more.
FACTORIX_INLINE void store_some(double* to, Vector values, std::size_t count) {
    if (count >= step) return store(to, values);
#pragma GCC unroll 8
    for (std::size_t i = 0; i + 1 < step; ++i) {
        if (i < count) to[i] = values[i];
    }
}

FACTORIX_INLINE Vector load_some(const double* from, std::size_t count) {
    if (count >= step) return load(from);
    Vector values{};
#pragma GCC unroll 8
    for (std::size_t i = 0; i + 1 < step; ++i) {
        if (i < count) values[i] = from[i];
    }
    return values;
}

template <bool Narrow>
FACTORIX_INLINE void forward_steps(Pass& shared, std::size_t begin, std::size_t end) {
    Pass pass = shared;  // a copy, which no store through a pointer can change
    const std::size_t width = Narrow ? step : pass.width;
    Vector least = broadcast(pass.least_carried);
    for (std::size_t t = begin; t < end; ++t) {
        if (t > 0) multiply(pass, width);
        Vector total{};
        for (std::size_t j = 0; j < width; j += step) {
            const Vector carried = load(pass.carried + j), message = carried * load(pass.emitted(t) + j);
            if (t > 0) least = smaller(least, carried);
            store(pass.message + j, message);
            total += message;
        }
        pass.sum = sum_lanes(total);
        double scale = 1;
        if (__builtin_expect(pass.sum < chain::low_sum, 0)) {
            if (pass.sum == 0) break;
            scale = chain::high_sum / pass.sum;
            for (std::size_t j = 0; j < width; j += step) store(pass.message + j, load(pass.message + j) * scale);
            pass.sum = chain::high_sum;
            pass.log_scale += std::log(scale);
            pass.largest_scale = larger(pass.largest_scale, scale);
        }
        if (pass.rows == nullptr) continue;
        if (pass.scales != nullptr) pass.scales[t] = scale;
        for (std::size_t j = 0; j < width; j += step) {
            const Vector message = load(pass.message + j);
            store_some(pass.rows + t * pass.states + j, pass.scales != nullptr ? message : message / pass.sum,
                       pass.states - j);
        }
    }
    pass.least_carried = smallest_lane(least);
    shared = pass;
}

/// Turns the forward messages in `rows` into posteriors, from step `end` - 1 down to `begin`.
template <bool Narrow>
FACTORIX_INLINE void backward_steps(const Pass pass, std::size_t begin, std::size_t end) {
    const std::size_t width = Narrow ? step : pass.width;
    for (std::size_t t = end; t-- > begin;) {
        double* row = pass.rows + t * pass.states;
        if (t % 32 == 31) {  // the posteriors sum to 1 by construction, but for rounding, which must not build up
            Vector total{};
            for (std::size_t j = 0; j < width; j += step) {
                total += load_some(row + j, pass.states - j) * load(pass.carried + j);
            }
            const double sum = sum_lanes(total);
            for (std::size_t j = 0; j < width; j += step) store(pass.carried + j, load(pass.carried + j) / sum);
        }
        for (std::size_t j = 0; j < width; j += step) {
            const Vector carried = load(pass.carried + j);
            store(pass.message + j, carried * (load(pass.emitted(t) + j) * pass.scales[t]));
            store_some(row + j, smaller(load_some(row + j, pass.states - j) * carried, broadcast(1.0)),
                       pass.states - j);
        }
        if (t == 0) break;
        multiply(pass, width);
        if (pass.pairs == nullptr) continue;
        const double* before = row - pass.states;
        for (std::size_t j = 0; j < width; j += step) {
            const Vector message = load(pass.message + j);
            double* pairs = pass.pairs + j;
            for (std::size_t i = 0; i < pass.states; ++i, pairs += width)
                store(pairs, load(pairs) + before[i] * message);
        }
    }
}

/// `Count` vectors of the best way into each state, from column j. A tie goes to the lowest state.
template <std::size_t Count>
FACTORIX_INLINE void maximise_columns(const Pass& pass, std::size_t width, std::size_t j, std::int32_t* origins) {
    typedef std::int32_t Origins __attribute__((vector_size(sizeof(Vector) / 2)));  // NOLINT(modernize-use-using)
    Vector best[Count], origin[Count] = {}, from{};
    const double* row = pass.matrix + j;
    for (std::size_t v = 0; v < Count; ++v) best[v] = pass.message[0] + load(row + v * step);
    for (std::size_t i = 1; i < width && i < pass.states; ++i) {
        row += width;
        from += 1;
        for (std::size_t v = 0; v < Count; ++v) {
            const Vector score = pass.message[i] + load(row + v * step);
            origin[v] = larger(origin[v], best[v] < score ? from : Vector{});
            best[v] = larger(best[v], score);
        }
    }
    for (std::size_t v = 0; v < Count; ++v) {
        store(pass.carried + j + v * step, best[v]);
        const Origins whole = __builtin_convertvector(origin[v], Origins);
        std::memcpy(origins + j + v * step, &whole, sizeof whole);
    }
}

/// The tables and vectors hold logarithms.
template <bool Narrow>
FACTORIX_INLINE void viterbi_steps(const Pass pass, std::size_t begin, std::size_t end) {
    const std::size_t width = Narrow ? step : pass.width;
    for (std::size_t t = begin; t < end; ++t) {
        std::int32_t* origins = pass.origins + t * width;
        std::size_t j = t == 0 ? width : 0;
        for (; j + 4 * step <= width; j += 4 * step) maximise_columns<4>(pass, width, j, origins);
        for (; j + 2 * step <= width; j += 2 * step) maximise_columns<2>(pass, width, j, origins);
        if (j < width) maximise_columns<1>(pass, width, j, origins);
        for (j = 0; j < width; j += step) store(pass.message + j, load(pass.carried + j) + load(pass.emitted(t) + j));
    }
}

inline void forward(Pass& pass, std::size_t begin, std::size_t end) {
    pass.width == step ? forward_steps<true>(pass, begin, end) : forward_steps<false>(pass, begin, end);
}
inline void backward(Pass& pass, std::size_t begin, std::size_t end) {
    pass.width == step ? backward_steps<true>(pass, begin, end) : backward_steps<false>(pass, begin, end);
}
inline void viterbi(Pass& pass, std::size_t begin, std::size_t end) {
    pass.width == step ? viterbi_steps<true>(pass, begin, end) : viterbi_steps<false>(pass, begin, end);
}

inline constexpr chain::Kernels kernels{step, forward, backward, viterbi};

}  // namespace chain_kernels
