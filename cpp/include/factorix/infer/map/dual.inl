// One stretch of a TRW-S sweep; see dual.hpp. `fixed` is every variable's number of states, or 0 if they vary.

/// The largest of a[s] - b[s], or of a[s] if `b` is null.
FACTORIX_INLINE double largest_difference(const double* a, const double* b, std::size_t count) {
    double most = -infinity;
    std::size_t s = 0;
    if (count >= lanes<double>) {
        Pack<double> pack = broadcast(most);
        for (; s + lanes<double> <= count; s += lanes<double>)
            pack = larger(pack, b != nullptr ? load(a + s) - load(b + s) : load(a + s));
        most = largest_lane(pack);
    }
    for (; s < count; ++s) most = larger(most, b != nullptr ? a[s] - b[s] : a[s]);
    return most;
}

/// out[a] = max_b (by_gap[min(|a - b|, band)] - other[b]). `padded` has room for three times the states.
FACTORIX_INLINE void pull_banded(const double* by_gap, std::size_t band, const double* __restrict other,
                                 std::size_t states, double* __restrict padded, double* __restrict out) {
    double* in = padded + states;
    for (std::size_t s = 0; s < states; ++s) in[s] = -other[s];
    const double far = largest_difference(in, nullptr, states) + by_gap[band], near = by_gap[0],
                 slope = by_gap[1] - near;
    for (std::size_t s = 0; s < states; ++s) out[s] = larger(far, in[s] + near);
    bool linear = band > 8 && slope < 0;
    for (std::size_t gap = 2; linear && gap < band; ++gap) {
        linear = magnitude(by_gap[gap] - near - slope * static_cast<double>(gap)) <= 1e-14 * magnitude(by_gap[gap]);
    }
    if (linear && near + slope * static_cast<double>(band) <= by_gap[band] * (1 - 1e-14)) {  // two passes, however wide
        for (std::size_t s = 1; s < states; ++s) out[s] = larger(out[s], out[s - 1] + slope);
        for (std::size_t s = states - 1; s-- > 0;) out[s] = larger(out[s], out[s + 1] + slope);
        return;
    }
    for (std::size_t gap = 1; gap < band; ++gap) {
        const double *below = in - gap, *above = in + gap, value = by_gap[gap];
        padded[states - gap] = in[states + gap - 1] = -infinity;
        for (std::size_t s = 0; s < states; ++s) out[s] = larger(out[s], larger(below[s], above[s]) + value);
    }
}

/// Writes the max-marginal of factor f on variable i.
template <std::size_t fixed>
FACTORIX_INLINE void pull(DualMessages& messages, Index f, Index i, std::size_t states, double* __restrict out) {
    const ScoreModel& model = messages.model;
    const Span<const Index> scope = model.scope(f);
    const double* table = model.table(f);
    const bool first = scope[0] == i;
    const std::size_t others = fixed > 0 ? fixed : model.states(scope[first ? 1 : 0]);
    const double* other = &messages.values[messages.offset[f] + (first ? states : 0)];
    if (fixed == 0 && model.tables[f].band > 0) {
        pull_banded(table, model.tables[f].band, other, states, messages.scratch.data() + states, out);
    } else if (scope.size() == 2 && !first) {
        for (std::size_t s = 0; s < states; ++s) out[s] = largest_difference(table + s * others, other, others);
    } else {
        for (std::size_t s = 0; s < states; ++s) out[s] = -infinity;
        if (scope.size() > 2) return messages.max_marginal(f, i, nullptr, out);
        for (std::size_t b = 0; b < others; ++b, table += states) {
            const double removed = other[b];
            for (std::size_t s = 0; s < states; ++s) out[s] = larger(out[s], table[s] - removed);
        }
    }
}

/// Visits the variables from `begin` to `end`, counted in the direction of the sweep. Returns their part of the bound.
template <std::size_t fixed>
double dual_sweep(DualMessages& messages, Index begin, Index end, bool backwards) {
    const ScoreModel& model = messages.model;
    double* const total = messages.scratch.data();
    double bound = 0;
    for (Index step = begin; step < end; ++step) {
        const Index i = backwards ? model.num_vars() - 1 - step : step;
        const std::size_t states = fixed > 0 ? fixed : model.states(i);
        const double* unary = &model.unary[model.offset[i]];
        for (std::size_t s = 0; s < states; ++s) total[s] = unary[s];
        double earlier = 0, later = 0;
        for (const Index f : model.factors_of[i]) {
            const bool lowest = model.scope(f).front() == i, highest = model.scope(f).back() == i;
            const bool opens = backwards ? highest : lowest, closes = backwards ? lowest : highest;
            double* message = &messages.values[messages.place(f, i)];
            if (!opens) {
                pull<fixed>(messages, f, i, states, message);
                const double peak = largest_difference(message, nullptr, states);
                for (std::size_t s = 0; s < states; ++s) message[s] = larger(message[s] - peak, DualMessages::floor);
                bound += closes ? peak : 0;
                ++earlier;
            }
            later += closes ? 0 : 1;
            for (std::size_t s = 0; s < states; ++s) total[s] += message[s];
        }
        const double peak = largest_difference(total, nullptr, states), share = 1 / larger(1.0, larger(earlier, later));
        bound += peak;
        for (std::size_t s = 0; s < states; ++s) total[s] = share * larger(total[s] - peak, DualMessages::floor);
        for (const Index f : model.factors_of[i]) {
            if ((backwards ? model.scope(f).front() : model.scope(f).back()) == i) continue;
            double* message = &messages.values[messages.place(f, i)];
            for (std::size_t s = 0; s < states; ++s) message[s] -= total[s];
        }
    }
    return bound;
}
