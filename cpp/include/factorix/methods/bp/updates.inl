// Updates of the factors in a group, a pack at a time.

namespace bp_kernels {

/// Writes the reciprocals of a message that is scaled to sum to 1. Division is the slowest step of an update, so up to
/// four entries share one where their product is known to be in range.
template <class V>
FACTORIX_INLINE void invert(const V* message, State count, bool bounded_below, V* out) {
    const V total = total_of(message, count);
    if (bounded_below) {
        for (; count > 2; message += 4, out += 4, count -= 4) {
            const V last = count > 3 ? message[3] : one<V>();
            const V low = message[0] * message[1], high = message[2] * last, all = quotient(total, low * high);
            out[0] = all * high * message[1];
            out[1] = all * high * message[0];
            out[2] = all * low * last;
            if (count == 3) return;
            out[3] = all * low * message[2];
        }
        if (count == 2) {
            const V both = quotient(total, message[0] * message[1]);
            out[0] = both * message[1];
            out[1] = both * message[0];
            return;
        }
    }
#pragma GCC unroll 4
    for (State s = 0; s < count; ++s) out[s] = quotient(total, message[s]);
}

/// On loops through hard constraints a message can square itself in every sweep, which no exponent would survive.
/// The floor can hold beliefs still where the equations would not, so `Run` checks a fixed point that it reaches.
template <class V>
FACTORIX_INLINE void keep_above_floor(V* message, State count) {
    if constexpr (std::is_same_v<V, Wide>) {
        constexpr std::int64_t lowest_exponent = -(std::int64_t{1} << 34);  // leaves room to multiply and to raise
        const Wide floor = total_of(message, count) * Wide::power_of_two(lowest_exponent);
        for (State s = 0; s < count; ++s) message[s] = message[s].is_zero() ? Wide() : larger(message[s], floor);
    }
}

/// Takes one new message in with damping, with a weight, or into other beliefs than it was computed from.
template <class V, class T>
void blend(const Pass& pass, const View<V, T>& view, std::size_t pack, const Index* at, State count, const V* message,
           V* inverse, V* old, V* belief) {
    const V scale = quotient(one<V>(), total_of(message, count));
    for (State s = 0; s < count; ++s) {
        V step = message[s] * scale * inverse[s];
        if (pass.damping > 0) step = raised<T>(step, static_cast<Real<T>>(1 - pass.damping));
        inverse[s] = quotient(inverse[s], step);
        if (view.write != view.read) old[s] = view.get(view.write, at, s);
        belief[s] = old[s] * view.weighted(step, pack);
    }
}

/// Returns the largest change of a belief in each lane. A fixed K is only for updates that need no blending.
template <State K, class V, class T>
auto update_packs(const Pass& pass, const Group& group, std::size_t begin, std::size_t end) {
    const View<V, T> view(pass, group);
    const Shape& shape = *group.shape;
    const std::size_t arity = K > 0 ? 2 : shape.arity(), states = K > 0 ? 2 * K : shape.states;
    const bool blended = K == 0 && !pass.is_plain(group), maximise = pass.maximise, reversed = pass.reversed;
    const bool bounded_below = std::is_same_v<T, double> && group.bounded_below;
    V local[K > 0 ? 6 * K : 1];
    V* const old = K > 0 ? local : static_cast<V*>(pass.scratch);
    V* const n = old + states;
    V* const out = n + states;
    decltype(real(V{})) change{};
    for (std::size_t step = begin; step < end; ++step) {
        const std::size_t pack = reversed ? begin + end - 1 - step : step;
        const Index* ends = view.ends + pack * arity * view.width;
        V* inverse = view.messages + pack * states;
#pragma GCC unroll 2
        for (std::size_t j = 0, first = 0; j < arity; ++j) {
            const State count = K > 0 ? K : shape.sizes[j];
#pragma GCC unroll 4
            for (State s = 0; s < count; ++s) {
                old[first + s] = view.get(view.read, ends + j * view.width, s);
                n[first + s] = old[first + s] * inverse[first + s];
            }
            if (arity > 2) normalise(n + first, count);  // or long products would overflow
            first += count;
        }
        send<K>(view, shape, maximise, pack, n, out, out + states);
#pragma GCC unroll 2
        for (std::size_t j = 0, first = 0; j < arity; ++j) {
            const State count = K > 0 ? K : shape.sizes[j];
            const Index* at = ends + j * view.width;
            V* const belief = n + first;
            if (pass.floored) keep_above_floor(out + first, count);
            if (blended) {
                blend(pass, view, pack, at, count, out + first, inverse + first, old + first, belief);
            } else {
                invert(out + first, count, bounded_below, inverse + first);
#pragma GCC unroll 4
                for (State s = 0; s < count; ++s) belief[s] = belief[s] * out[first + s];
            }
            normalise(belief, count);
#pragma GCC unroll 4
            for (State s = 0; s < count; ++s) {
                change = larger(change, magnitude(real(belief[s]) - real(old[first + s])));
                view.set(at, s, belief[s]);
            }
            first += count;
        }
    }
    return change;
}

/// The same for binary variables, where a belief or a message is the odds of state 1. The change is a quarter of a
/// message's relative change, which bounds that of a belief.
template <bool Max, bool Plain, class V, class T>
V update_ratios(const Pass& pass, const Group& group, std::size_t begin, std::size_t end) {
    const View<V, T> view(pass, group);
    const bool reversed = pass.reversed;
    const V certain = V{} + bp::certain_odds<T>;
    V high = one<V>(), low = high;
    for (std::size_t step = begin; step < end; ++step) {
        const std::size_t pack = reversed ? begin + end - 1 - step : step;
        const Index* at[] = {view.ends + 2 * pack * view.width, view.ends + (2 * pack + 1) * view.width};
        V* message = view.messages + 2 * pack;
        const auto [f10, f01, f11] = ratios_of(view, pack);
        V odds[] = {view.get(view.read, at[0], 0), view.get(view.read, at[1], 0)};
        // The other variable's cavity is (its message, its odds), up to scale.
        const V m0 = message[0], m1 = message[1], b0 = smaller(odds[0], certain), b1 = smaller(odds[1], certain);
        const V over0 = plus<Max>(f10 * m1, f11 * b1), under0 = plus<Max>(m1, f01 * b1) * m0;
        const V over1 = plus<Max>(f01 * m0, f11 * b0), under1 = plus<Max>(m0, f10 * b0) * m1;
        V ratio[2];
        if constexpr (sizeof(T) == sizeof(double) && !is_scalar<V, T>) {  // there is range enough for one division
            const V scale = 1 / (under0 * under1);
            ratio[0] = over0 * under1 * scale;
            ratio[1] = over1 * under0 * scale;
        } else {
            ratio[0] = over0 / under0;
            ratio[1] = over1 / under1;
        }
        high = larger(high, larger(ratio[0], ratio[1]));
        low = smaller(low, smaller(ratio[0], ratio[1]));
#pragma GCC unroll 2
        for (std::size_t j = 0; j < 2; ++j) {
            if (!Plain && pass.damping > 0) ratio[j] = raised<T>(ratio[j], static_cast<T>(1 - pass.damping));
            if (!Plain && view.write != view.read) odds[j] = view.get(view.write, at[j], 0);
            message[j] *= ratio[j];
            view.set(at[j], 0, odds[j] * (Plain ? ratio[j] : view.weighted(ratio[j], pack)));
        }
    }
    return smaller(larger(high - 1, 1 - low) / 4, one<V>());
}

template <class V, class T>
FACTORIX_INLINE auto update_by_shape(const Pass& pass, const Group& group, std::size_t begin, std::size_t end) {
    if constexpr (!std::is_same_v<T, Wide>) {
        const Shape& shape = *group.shape;
        const bool plain = pass.is_plain(group);
        if (shape.form == Form::ratio && pass.maximise) {
            return plain ? update_ratios<true, true, V, T>(pass, group, begin, end)
                         : update_ratios<true, false, V, T>(pass, group, begin, end);
        }
        if (shape.form == Form::ratio) {
            return plain ? update_ratios<false, true, V, T>(pass, group, begin, end)
                         : update_ratios<false, false, V, T>(pass, group, begin, end);
        }
        if (plain && shape.form == Form::dense && shape.arity() == 2 && shape.sizes[0] == shape.sizes[1]) {
            if (shape.sizes[0] == 2) return update_packs<2, V, T>(pass, group, begin, end);
            if (shape.sizes[0] == 3) return update_packs<3, V, T>(pass, group, begin, end);
            if (shape.sizes[0] == 4) return update_packs<4, V, T>(pass, group, begin, end);
        }
    }
    return update_packs<0, V, T>(pass, group, begin, end);
}

/// Updates some packs of a group in turn, and returns the largest change.
template <class V, class T>
double update(const Pass& pass, const Group& group, std::size_t begin, std::size_t end) {
    const auto change = update_by_shape<V, T>(pass, group, begin, end);
    if constexpr (is_scalar<V, T>) {
        return change;
    } else {
        if (auto* largest = static_cast<T*>(pass.changes)) store(largest, larger(load(largest), change));
        return largest_lane(change);
    }
}

/// Multiplies the beliefs by messages from an earlier run. Their zeros came of that run's evidence, and are dropped.
template <class V, class T>
void absorb(const Pass& pass, const Group& group) {
    const View<V, T> view(pass, group);
    const Shape& shape = *group.shape;
    V* message = view.messages;
    V* belief = static_cast<V*>(pass.scratch);
    const Index* at = view.ends;
    for (std::size_t pack = 0; pack < group.packs; ++pack) {
        for (std::size_t j = 0; j < shape.arity(); ++j, at += view.width) {
            if (shape.form == Form::ratio) {
                view.set(at, 0, view.get(view.write, at, 0) * view.weighted(*message++, pack));
                continue;
            }
            for (State s = 0; s < shape.sizes[j]; ++s, ++message) {
                *message = *message > V{} ? *message : one<V>();
                belief[s] = view.get(view.write, at, s) / view.weighted(*message, pack);
            }
            normalise(belief, shape.sizes[j]);
            for (State s = 0; s < shape.sizes[j]; ++s) view.set(at, s, belief[s]);
        }
    }
}

template <class V, class T>
inline constexpr bp::Kernels kernels_for{update<V, T>, absorb<V, T>, multiply_terms<V, T>};

template <class T>
inline constexpr bp::Kernels vector_kernels{update<Pack<T>, T>, absorb<Pack<T>, T>, multiply_terms<Pack<T>, T>};

}  // namespace bp_kernels
