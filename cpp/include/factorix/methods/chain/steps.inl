// The forward, backward and Viterbi recursions, with a state in each lane. See steps.hpp and chain.hpp.
// A step waits for the one before, so what counts is the length of the chain of operations between them. Each
// recursion is compiled twice: where one vector holds all the states (`Narrow`), that chain never leaves the registers.

namespace chain_kernels {

using chain::ChainPass;
using Vector = Pack<double>;
inline constexpr std::size_t step = lanes<double>;

/// A number for each state, read and written a vector at a time.
template <bool Narrow>
struct States {
    double* memory;
    Vector held;

    FACTORIX_INLINE explicit States(double* from) : memory(from), held(load(from)) {}
    FACTORIX_INLINE Vector at(std::size_t j) const { return Narrow ? held : load(memory + j); }
    FACTORIX_INLINE void set(std::size_t j, Vector values) {
        if (Narrow) held = values;
        if (!Narrow) store(memory + j, values);
    }
    FACTORIX_INLINE void save() const {
        if (Narrow) store(memory, held);
    }
};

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

/// `Count` vectors of carried = message * matrix, from column j. Two sums halve the chain of additions; an odd count of
/// states reads one padded row, against a zero.
template <std::size_t Count>
FACTORIX_INLINE void multiply_columns(const ChainPass& pass, std::size_t j) {
    Vector even[Count] = {}, odd[Count] = {};
    const double* row = pass.matrix + j;
    for (std::size_t i = 0; i < pass.states; i += 2, row += 2 * pass.width) {
#pragma GCC unroll 4
        for (std::size_t v = 0; v < Count; ++v) {
            even[v] += pass.message[i] * load(row + v * step);
            odd[v] += pass.message[i + 1] * load(row + pass.width + v * step);
        }
    }
#pragma GCC unroll 4
    for (std::size_t v = 0; v < Count; ++v) store(pass.carried + j + v * step, even[v] + odd[v]);
}

/// The share of a narrow product that comes from `Count` states, summed as a balanced tree.
template <std::size_t First, std::size_t Count>
FACTORIX_INLINE Vector product_of(Vector message, const double* matrix) {
    if constexpr (Count == 1) {
        return message[First] * load(matrix + First * step);
    } else {
        return product_of<First, Count / 2>(message, matrix) +
               product_of<First + Count / 2, Count / 2>(message, matrix);
    }
}

template <bool Narrow>
FACTORIX_INLINE void multiply(const ChainPass& pass, const States<Narrow>& message, States<Narrow>& carried) {
    if constexpr (Narrow) return carried.set(0, product_of<0, step>(message.held, pass.matrix));
    std::size_t j = 0;
    for (; j + 4 * step <= pass.width; j += 4 * step) multiply_columns<4>(pass, j);
    for (; j + 2 * step <= pass.width; j += 2 * step) multiply_columns<2>(pass, j);
    if (j < pass.width) multiply_columns<1>(pass, j);
}

template <bool Narrow>
FACTORIX_INLINE void forward_steps(ChainPass& shared, std::size_t begin, std::size_t end) {
    const ChainPass pass = shared;  // a copy, which no store through a pointer can change
    const std::size_t width = Narrow ? step : pass.width;
    States<Narrow> carried(pass.carried), message(pass.message);
    Vector least = broadcast(pass.least_carried), lifted{};
    double sum = pass.sum;
    for (std::size_t t = begin; t < end && sum > 0; ++t) {
        if (t > 0) multiply(pass, message, carried);
        for (std::size_t j = 0; pass.floor > 0 && j < width; j += step) {
            const Vector low = carried.at(j);
            carried.set(j, low > 0 ? larger(low, broadcast(pass.floor)) : low);
            lifted = carried.at(j) > low ? carried.at(j) : lifted;
            if (pass.least_emitted == 0) continue;
            const Vector emitted = load(pass.emitted(t) + j), possible = emitted > 0 ? emitted : broadcast(1.0);
            carried.set(j, carried.at(j) * larger(pass.least_emitted / possible, broadcast(1.0)));
        }
        Vector total = carried.at(0) * load(pass.emitted(t));
        message.set(0, total);
        for (std::size_t j = step; j < width; j += step) {
            message.set(j, carried.at(j) * load(pass.emitted(t) + j));
            total += message.at(j);
        }
        for (std::size_t j = 0; t > 0 && j < width; j += step) least = smaller(least, carried.at(j));
        sum = sum_lanes(total);
        if (pass.floor > 0) shared.remember(sum);
        if (__builtin_expect(sum < chain::low_sum, 0)) {
            if (sum == 0) break;
            const double scale = chain::high_sum / sum;
            if (pass.rescaled != nullptr) *++shared.rescaled = {t, scale};
            for (std::size_t j = 0; j < width; j += step) message.set(j, message.at(j) * scale);
            sum = chain::high_sum;
            shared.log_scale += std::log(scale);
            shared.largest_scale = larger(shared.largest_scale, scale);
        }
        if (pass.rows == nullptr) continue;
        const double unit = pass.rescaled != nullptr ? 1 : 1 / sum;
        for (std::size_t j = 0; j < width; j += step) {
            store_some(pass.rows + t * pass.states + j, message.at(j) * unit, pass.states - j);
        }
    }
    message.save();
    shared.sum = sum;
    shared.least_carried = smallest_lane(least);
    shared.lifted = shared.lifted || largest_lane(lifted) > 0;
}

/// Turns the forward messages in `rows` into posteriors, from step `end` - 1 down to `begin`.
template <bool Narrow>
FACTORIX_INLINE void backward_steps(ChainPass& shared, std::size_t begin, std::size_t end) {
    const ChainPass pass = shared;
    chain::Rescaling* rescaled = pass.rescaled;
    const std::size_t width = Narrow ? step : pass.width, k = pass.states;
    States<Narrow> carried(pass.carried), message(pass.message);
    for (std::size_t t = end; t-- > begin;) {
        double* row = pass.rows + t * k;
        if (t % chain::steps_a_correction == chain::steps_a_correction - 1) {
            Vector total{};
            for (std::size_t j = 0; j < width; j += step) total += load_some(row + j, k - j) * carried.at(j);
            const double sum = sum_lanes(total);
            for (std::size_t j = 0; j < width; j += step) {
                carried.set(j, carried.at(j) > chain::negligible ? carried.at(j) / sum : Vector{});
            }
        }
        const double scale = __builtin_expect(rescaled->step == t, 0) ? (rescaled--)->scale : 1;
        for (std::size_t j = 0; j < width; j += step) {
            const Vector onward = carried.at(j);
            message.set(j, onward * (load(pass.emitted(t) + j) * scale));
            store_some(row + j, smaller(load_some(row + j, k - j) * onward, broadcast(1.0)), k - j);
        }
        if (t == 0) break;
        multiply(pass, message, carried);
        for (std::size_t j = 0; pass.pairs != nullptr && j < width; j += step) {
            const Vector onward = message.at(j);
            double* pairs = pass.pairs + j;
            for (const double* from = row - k; from < row; ++from, pairs += width)
                store(pairs, load(pairs) + *from * onward);
        }
    }
    carried.save();
    shared.rescaled = rescaled;
}

/// The best score of a way into each state, and the state that it comes from. A tie goes to the lowest.
struct Best {
    Vector score, origin;

    /// `later` must come from higher states.
    FACTORIX_INLINE void challenge(const Best& later) {
        origin = score < later.score ? later.origin : origin;
        score = larger(score, later.score);
    }

    FACTORIX_INLINE void save_origins(chain::Origin* to) const {
        // NOLINTBEGIN(modernize-use-using)
        typedef std::int32_t Integers __attribute__((vector_size(step * sizeof(std::int32_t))));
        typedef chain::Origin Origins __attribute__((vector_size(step * sizeof(chain::Origin))));
        // NOLINTEND(modernize-use-using)
        const Origins whole = __builtin_convertvector(__builtin_convertvector(origin, Integers), Origins);
        std::memcpy(to, &whole, sizeof whole);
    }
};

template <std::size_t Count>
FACTORIX_INLINE void maximise_columns(const ChainPass& pass, std::size_t j, chain::Origin* origins) {
    Best best[Count];
    Vector from{};
    const double* row = pass.matrix + j;
#pragma GCC unroll 4
    for (std::size_t v = 0; v < Count; ++v) best[v] = {pass.message[0] + load(row + v * step), from};
    for (std::size_t i = 1; i < pass.states; ++i) {
        row += pass.width;
        from += 1;
#pragma GCC unroll 4
        for (std::size_t v = 0; v < Count; ++v) best[v].challenge({pass.message[i] + load(row + v * step), from});
    }
#pragma GCC unroll 4
    for (std::size_t v = 0; v < Count; ++v) {
        store(pass.carried + j + v * step, best[v].score);
        best[v].save_origins(origins + j + v * step);
    }
}

/// The emission joins the matrix, where it need not wait for the message.
template <std::size_t First, std::size_t Count>
FACTORIX_INLINE Best best_of(Vector message, const double* matrix, Vector emitted) {
    if constexpr (Count == 1) {
        return {message[First] + (load(matrix + First * step) + emitted), broadcast(double{First})};
    } else {
        Best best = best_of<First, Count / 2>(message, matrix, emitted);
        best.challenge(best_of<First + Count / 2, Count / 2>(message, matrix, emitted));
        return best;
    }
}

/// The tables and vectors hold logarithms.
template <bool Narrow>
FACTORIX_INLINE void viterbi_steps(const ChainPass pass, std::size_t begin, std::size_t end) {
    const std::size_t width = Narrow ? step : pass.width;
    States<Narrow> message(pass.message);
    for (std::size_t t = begin; t < end; ++t) {
        chain::Origin* origins = pass.origins + t * width;
        if (Narrow && t > 0) {
            const Best best = best_of<0, step>(message.held, pass.matrix, load(pass.emitted(t)));
            message.set(0, best.score);
            best.save_origins(origins);
            continue;
        }
        std::size_t j = t == 0 ? width : 0;
        for (; j + 4 * step <= width; j += 4 * step) maximise_columns<4>(pass, j, origins);
        for (; j + 2 * step <= width; j += 2 * step) maximise_columns<2>(pass, j, origins);
        if (j < width) maximise_columns<1>(pass, j, origins);
        for (j = 0; j < width; j += step) message.set(j, load(pass.carried + j) + load(pass.emitted(t) + j));
    }
    message.save();
}

inline void forward(ChainPass& pass, std::size_t begin, std::size_t end) {
    pass.width == step ? forward_steps<true>(pass, begin, end) : forward_steps<false>(pass, begin, end);
}
inline void backward(ChainPass& pass, std::size_t begin, std::size_t end) {
    pass.width == step ? backward_steps<true>(pass, begin, end) : backward_steps<false>(pass, begin, end);
}
inline void viterbi(ChainPass& pass, std::size_t begin, std::size_t end) {
    pass.width == step ? viterbi_steps<true>(pass, begin, end) : viterbi_steps<false>(pass, begin, end);
}

/// to += weight * from
inline void add(double weight, const double* from, std::size_t count, double* to) {
    std::size_t at = 0;
    for (; at + step <= count; at += step) store(to + at, load(to + at) + weight * load(from + at));
    for (; at < count; ++at) to[at] += weight * from[at];
}

}  // namespace chain_kernels
