// One stretch of a TRW-S sweep; see dual.hpp. A number for each state is handled `width` at a time: one, or a vector.
// Vectors run past the last state into numbers that a mask turns to minus infinity.

/// The largest lane, in every lane. Each sweep waits on a chain of these, so it halves rather than scans.
template <std::size_t distance, std::size_t... lane>
FACTORIX_INLINE Pack<double> largest_everywhere(Pack<double> x, std::index_sequence<lane...> all) {
    x = larger(x, Pack<double>{x[lane ^ distance]...});
    if constexpr (distance > 1) x = largest_everywhere<distance / 2>(x, all);
    return x;
}

/// Unless it is 0, `fixed` is every variable's number of states; the loops then unroll, and their numbers stay in
/// registers.
template <std::size_t width, State fixed>
struct StateVectors {
    using V = std::conditional_t<width == 1, double, Pack<double>>;

    static FACTORIX_INLINE State count(State states) { return fixed > 0 ? fixed : states; }

    static FACTORIX_INLINE V get(const double* from) {
        V value;
        std::memcpy(&value, from, sizeof value);
        return value;
    }
    static FACTORIX_INLINE void put(double* to, V value) { std::memcpy(to, &value, sizeof value); }
    static FACTORIX_INLINE V all(double value) { return value - V{}; }
    static FACTORIX_INLINE V masked(V value, const double* mask) { return width == 1 ? value : value + get(mask); }
    static FACTORIX_INLINE V peak(V value) {
        if constexpr (width > 1) value = largest_everywhere<width / 2>(value, std::make_index_sequence<width>());
        return value;
    }
    static FACTORIX_INLINE double first(V value) {
        if constexpr (width == 1) {
            return value;
        } else {
            return value[0];
        }
    }

    static FACTORIX_INLINE bool is_linear(const double* by_gap, State band) {
        constexpr double rounding = 1e-14;
        const double slope = by_gap[1] - by_gap[0];
        for (State gap = 2; gap < band; ++gap) {
            if (magnitude(by_gap[gap] - by_gap[0] - slope * gap) > rounding * magnitude(by_gap[gap])) return false;
        }
        return slope < 0 && by_gap[0] + slope * band <= by_gap[band] + rounding * magnitude(by_gap[band]);
    }

    /// out[a] = max_b (by_gap[min(|a - b|, band)] + in[b]), less the most that it could be, which is returned. `most`
    /// is the largest of `in`, which has minus infinity before it and room after.
    static FACTORIX_INLINE double spread(const double* by_gap, State band, double* in, V most, State states,
                                         double* out) {
        double best_gap = by_gap[0];
        for (State gap = 1; gap < band; ++gap) best_gap = larger(best_gap, by_gap[gap]);
        const V top = most + best_gap, distant = all(larger(by_gap[band] - best_gap, DualState::floor));
        constexpr State widest_band = 12;  // beyond it, two scalar passes are quicker than a vector for each gap
        const bool two_passes = band > widest_band && is_linear(by_gap, band);
        const State reach = two_passes ? 1 : band;
        for (std::size_t s = 0; s + 1 < reach; s += width) put(in + states + s, all(-infinity));
        for (std::size_t s = 0; s < states; s += width) {
            V best = get(in + s) + by_gap[0];
            for (State gap = 1; gap < reach; ++gap)
                best = larger(best, larger(get(in + s - gap), get(in + s + gap)) + by_gap[gap]);
            put(out + s, larger(best - top, distant));
        }
        if (!two_passes) return first(top);
        const double slope = by_gap[1] - by_gap[0];
        for (State s = 1; s < states; ++s) out[s] = larger(out[s], out[s - 1] + slope);
        for (State s = states - 1; s-- > 0;) out[s] = larger(out[s], out[s + 1] + slope);
        return first(top);
    }

    /// Takes the largest entry off all, and returns it.
    static FACTORIX_INLINE double normalise(double* values, const double* mask, State states) {
        V most = masked(get(values), mask);
#pragma GCC unroll 4
        for (std::size_t s = width; s < states; s += width) most = larger(most, masked(get(values + s), mask + s));
        const V top = peak(most);
#pragma GCC unroll 4
        for (std::size_t s = 0; s < states; s += width)
            put(values + s, larger(masked(get(values + s), mask + s) - top, all(DualState::floor)));
        return first(top);
    }

    /// Replaces a message by the factor's max-marginal on variable i, less a constant, which it returns.
    static FACTORIX_INLINE double pull(const DualState& state, const DualState::Link& link, Index i, State states,
                                       double* in, double* message) {
        if (link.other_states == 0) {
            state.max_marginal(link.factor, i, nullptr, message);
            return normalise(message, state.mask(states), states);
        }
        const State others = count(link.other_states);
        const double *table = &state.model.numbers[link.table], *mask = state.mask(others);
        V most = all(-infinity);
#pragma GCC unroll 4
        for (std::size_t b = 0; b < others; b += width) {
            put(in + b, masked(-get(message + b), mask + b));
            most = larger(most, get(in + b));
        }
        if (fixed == 0 && link.band > 0) return spread(table, link.band, in, peak(most), states, message);
        if (link.first_axis) {
#pragma GCC unroll 4
            for (std::size_t s = 0; s < states; s += width) {
                V best = get(table + s) + in[0];
#pragma GCC unroll 4
                for (std::size_t b = 1; b < others; ++b) best = larger(best, get(table + b * states + s) + in[b]);
                put(message + s, best);
            }
        } else {
#pragma GCC unroll 4
            for (std::size_t s = 0; s < states; ++s, table += others) {
                V best = get(table) + get(in);
#pragma GCC unroll 4
                for (std::size_t b = width; b < others; b += width) best = larger(best, get(table + b) + get(in + b));
                message[s] = first(peak(best));
            }
        }
        return normalise(message, state.mask(states), states);
    }

    /// Visits one variable, and returns its part of the bound.
    static FACTORIX_INLINE double visit(DualState& state, Index place, bool backwards, double* total, double* in) {
        const Index i = state.order[place];
        const State states = count(state.model.states(i));
        const double *unary = &state.unary[fixed > 0 ? i * std::size_t{fixed} : state.model.offset[i]],
                     *mask = state.mask(states);
        const DualState::Link *begin = state.links.data() + state.first_link[place],
                              *end = state.links.data() + state.first_link[place + 1];
        double* const messages = state.messages.data();
        double bound = 0;
        Index earlier = 0, later = 0;
        for (const DualState::Link* link = begin; link != end; ++link) {
            const bool opens = backwards ? link->latest : link->earliest,
                       closes = backwards ? link->earliest : link->latest;
            double* message = messages + link->message;
            constexpr std::ptrdiff_t ahead = 192;  // the messages of a few variables on, which lie next in a grid
            __builtin_prefetch(message + (backwards ? -ahead : ahead));
            __builtin_prefetch(message + (backwards ? -ahead : ahead) + max_lanes<double>);
            later += closes ? 0 : 1;
            if (opens) continue;
            const double top = pull(state, *link, i, states, in, message);
            bound += closes ? top : 0;
            ++earlier;
        }
        V most = all(-infinity);
#pragma GCC unroll 4
        for (std::size_t s = 0; s < states; s += width) {
            V sum = masked(get(unary + s), mask + s);
            for (const DualState::Link* link = begin; link != end; ++link) sum += get(messages + link->message + s);
            put(total + s, sum);
            most = larger(most, sum);
        }
        const V top = peak(most);
        const double share = 1.0 / larger(Index{1}, larger(earlier, later));
        for (State s = 0; backwards && !state.beliefs.empty() && s < states; ++s)
            state.beliefs[state.model.offset[i] + s] =
                static_cast<float>(larger(total[s] - first(top), DualState::floor));
        for (const DualState::Link* link = begin; link != end; ++link) {
            if (backwards ? link->earliest : link->latest) continue;
            double* message = messages + link->message;
#pragma GCC unroll 4
            for (std::size_t s = 0; s < states; s += width)
                put(message + s, get(message + s) - share * larger(get(total + s) - top, all(DualState::floor)));
        }
        return bound + first(top);
    }
};

/// Visits the places from `begin` to `end` of the order, and returns their part of the bound. `total` and `in` have
/// room for any variable's states, and `in` as much again on both sides, with minus infinity before it.
template <bool wide, State fixed = 0>
double dual_sweep(DualState& state, Index begin, Index end, bool backwards, double* total, double* in) {
    double bound = 0, own_total[fixed + 1], own_in[fixed + 1];
    if (fixed > 0) {
        total = own_total;
        in = own_in;
    }
    for (Index step = 0; step < end - begin; ++step) {
        bound += StateVectors<(wide ? lanes<double> : 1), fixed>::visit(
            state, backwards ? end - 1 - step : begin + step, backwards, total, in);
    }
    return bound;
}
