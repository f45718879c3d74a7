// Redraws a tile of sites in one block of chains. Each variable has a row of chains_a_block states, one chain a lane.

using Words = Pack<std::uint32_t>;

/// xoshiro128+ in each lane (D. Blackman and S. Vigna, ACM TOMS 47(4), 2021), whose best bits are the high ones.
struct LaneRandom {
    Words a, b, c, d;

    FACTORIX_INLINE Words below_2_to_31() {
        const Words drawn = a + d, shifted = b << 9;
        c ^= a;
        d ^= b;
        b ^= c;
        a ^= d;
        c ^= shifted;
        d = (d << 11) | (d >> 21);
        return drawn >> 1;
    }
};

FACTORIX_INLINE Words row_offsets(const GibbsNeighbour* first, const GibbsNeighbour* end, const State* x) {
    Words offsets{};
    for (; first != end; ++first) offsets += load(x + first->var * chains_a_block) * first->stride;
    return offsets;
}

FACTORIX_INLINE Words look_up(const GibbsTables& t, const GibbsSite& site, const State* x, Words chance) {
    const Words offsets = row_offsets(t.neighbours + site.first_neighbour, t.neighbours + site.end_neighbour, x);
    Words state{};
#if FACTORIX_VECTOR_BYTES > 16 && !defined(__clang__)  // Clang has no shuffle by indices that vary
    if (site.end - site.first <= 2 * lanes<State>) {
        const Words low = load(t.thresholds + site.first), high = load(t.thresholds + site.first + lanes<State>);
        for (State s = 0; s + 1 < site.states; ++s) state -= Words(chance >= __builtin_shuffle(low, high, offsets + s));
        return state;
    }
#endif
    std::uint32_t rows[lanes<State>];
    store(rows, offsets);
    for (State s = 0; s + 1 < site.states; ++s) state -= Words(chance >= gather(t.thresholds + site.first + s, rows));
    return state;
}

/// Writes a row of lanes<State> log weights for each state.
FACTORIX_INLINE void add_up(const GibbsTables& t, const GibbsSite& site, const State* x, double* scores) {
    constexpr std::size_t width = lanes<State>, half = lanes<double>;
    const double* unary = t.unary + t.state_offset[site.var];
    for (State s = 0; s < site.states; ++s) {
        store(scores + s * width, broadcast(unary[s]));
        store(scores + s * width + half, broadcast(unary[s]));
    }
    std::size_t neighbour = site.first_neighbour;
    for (const GibbsFactor* factor = t.factors + site.first; factor != t.factors + site.end; ++factor) {
        const Words offsets = row_offsets(t.neighbours + neighbour, t.neighbours + factor->end_neighbour, x);
        neighbour = factor->end_neighbour;
        std::uint32_t at[width];
        store(at, offsets);
        const double* table = t.numbers + factor->table;
#if FACTORIX_VECTOR_BYTES > 16 && !defined(__clang__)
        if (factor->small_entries <= 2 * half) {
            using HalfWords = std::uint32_t __attribute__((vector_size(FACTORIX_VECTOR_BYTES / 2)));
            const Pack<double> low = load(table), high = load(table + half);
            for (std::size_t l = 0; l < width; l += half) {
                HalfWords narrow;
                std::memcpy(&narrow, at + l, sizeof narrow);
                auto where = __builtin_convertvector(narrow, Pack<std::uint64_t>);
                for (double* row = scores + l; row < scores + site.states * width;
                     row += width, where += factor->stride) {
                    store(row, load(row) + __builtin_shuffle(low, high, where));
                }
            }
            continue;
        }
#endif
        for (State s = 0; s < site.states; ++s) {
            if (factor->band > 0) store(at, smaller(offsets > s ? offsets - s : s - offsets, broadcast(factor->band)));
            const double* column = factor->band > 0 ? table : table + std::size_t{s} * factor->stride;
            double* row = scores + s * width;
            store(row, load(row) + gather(column, at));
            store(row + half, load(row + half) + gather(column, at + half));
        }
    }
}

/// Draws from the log weights in `scores`, whose rows are lanes<State> apart, for lanes<double> chains.
FACTORIX_INLINE void choose_states(double* scores, State states, const std::uint32_t* chances, State* chosen) {
    constexpr std::size_t width = lanes<State>;
    Pack<double> most = load(scores), total{}, target{}, state{};
    for (State s = 1; s < states; ++s) most = larger(most, load(scores + s * width));
    for (State s = 0; s < states; ++s) {
        total += exp_lanes<double>(load(scores + s * width) - most);
        store(scores + s * width, total);
    }
    for (std::size_t l = 0; l < lanes<double>; ++l) target[l] = static_cast<std::int32_t>(chances[l]);
    target = (target + 0.5) * 0x1p-31 * total;
    for (State s = 0; s + 1 < states; ++s) state = target >= load(scores + s * width) ? state + 1.0 : state;
    for (std::size_t l = 0; l < lanes<double>; ++l) chosen[l] = static_cast<State>(static_cast<std::int32_t>(state[l]));
}

/// `seeds` holds four rows; `counts` is null for a sweep that does not count.
inline void redraw_sites(const GibbsTables& t, const GibbsSite* first, const GibbsSite* end, State* x,
                         std::uint32_t* seeds, std::uint32_t* counts, double* scores) {
    for (std::size_t lane = 0; lane < chains_a_block; lane += lanes<State>) {
        std::uint32_t* seed = seeds + lane;
        LaneRandom random{load(seed), load(seed + chains_a_block), load(seed + 2 * chains_a_block),
                          load(seed + 3 * chains_a_block)};
        for (const GibbsSite* site = first; site != end; ++site) {
            State* drawn = x + site->var * chains_a_block + lane;
            if (site->tabulated) {
                store(drawn, look_up(t, *site, x + lane, random.below_2_to_31()));
            } else {
                std::uint32_t chances[lanes<State>];
                store(chances, random.below_2_to_31());
                add_up(t, *site, x + lane, scores);
                for (std::size_t l = 0; l < lanes<State>; l += lanes<double>) {
                    choose_states(scores + l, site->states, chances + l, drawn + l);
                }
            }
            if (counts == nullptr) continue;
            const Words state = load(drawn);
            std::uint32_t* count = counts + site->first_count * chains_a_block + lane;
            for (State s = 1; s < site->states; ++s, count += chains_a_block)
                store(count, load(count) - Words(state == s));
        }
        store(seed, random.a);
        store(seed + chains_a_block, random.b);
        store(seed + 2 * chains_a_block, random.c);
        store(seed + 3 * chains_a_block, random.d);
    }
}
