// The inner loops of table contraction. See tiling.hpp for the terms, and each_isa.inl for how this is compiled.

/// total + x y, or the larger of the two, for scalars and vectors alike.
template <bool Max, class V>
FACTORIX_INLINE V fold_product(V total, V x, V y) {
    return Max ? larger(total, x * y) : total + x * y;
}

/// N vectors of one row. The last starts at `last` and may overlap the one before, so all are read before any is
/// stored.
template <bool Max, bool ScalarY, std::size_t N>
FACTORIX_INLINE void contract_block(const double* x, const double* y, double* out, std::size_t first, std::size_t last,
                                    const TileView& tile, bool fresh) {
    std::size_t at[N];
#pragma GCC unroll 4
    for (std::size_t i = 0; i < N; ++i) at[i] = i + 1 < N ? first + i * lanes<double> : last;
    Pack<double> total[N];
#pragma GCC unroll 4
    for (std::size_t i = 0; i < N; ++i) total[i] = fresh ? broadcast(Max ? -infinity : 0.0) : load(out + at[i]);
    for (const Offsets* term = tile.terms; term != tile.terms + tile.num_terms; ++term) {
        const double *from_x = x + term->x, *from_y = y + term->y;
#pragma GCC unroll 4
        for (std::size_t i = 0; i < N; ++i) {
            total[i] =
                fold_product<Max>(total[i], load(from_x + at[i]), ScalarY ? broadcast(*from_y) : load(from_y + at[i]));
        }
    }
#pragma GCC unroll 4
    for (std::size_t i = 0; i < N; ++i) store(out + at[i], total[i]);
}

template <bool Max, bool ScalarY>
void contract_rows(const double* x, const double* y, double* out, const TileView tile, bool fresh) {
    constexpr std::size_t width = lanes<double>;
    const std::size_t last = tile.run - width;
    for (const Offsets* row = tile.rows; row != tile.rows + tile.num_rows; ++row) {
        const double *from_x = x + row->x, *from_y = y + row->y;
        double* to = out + row->out;
        std::size_t first = 0, left = (tile.run + width - 1) / width;
        for (; left > 5; left -= 4, first += 4 * width) {
            contract_block<Max, ScalarY, 4>(from_x, from_y, to, first, first + 3 * width, tile, fresh);
        }
        if (left > 3) {
            contract_block<Max, ScalarY, 2>(from_x, from_y, to, first, first + width, tile, fresh);
            left -= 2;
            first += 2 * width;
        }
        if (left == 3) contract_block<Max, ScalarY, 3>(from_x, from_y, to, first, last, tile, fresh);
        if (left == 2) contract_block<Max, ScalarY, 2>(from_x, from_y, to, first, last, tile, fresh);
        if (left == 1) contract_block<Max, ScalarY, 1>(from_x, from_y, to, first, last, tile, fresh);
    }
}

/// Folds one tile into `out`, or overwrites it if `fresh`. The run is at least one vector long.
inline void contract_tile(bool max, const double* x, const double* y, double* out, const TileView& tile, bool fresh) {
    if (max) return (tile.scalar_y ? contract_rows<true, true> : contract_rows<true, false>)(x, y, out, tile, fresh);
    (tile.scalar_y ? contract_rows<false, true> : contract_rows<false, false>)(x, y, out, tile, fresh);
}

/// The largest of `count` numbers that are not negative.
inline double largest_entry(const double* table, std::size_t count) {
    constexpr std::size_t width = lanes<double>;
    double most = 0;
    std::size_t i = 0;
    if (count >= 2 * width) {
        Pack<double> even{}, odd{};
        for (; i + 2 * width <= count; i += 2 * width) {
            even = larger(even, load(table + i));
            odd = larger(odd, load(table + i + width));
        }
        most = largest_lane(larger(even, odd));
    }
    for (; i < count; ++i) most = larger(most, table[i]);
    return most;
}

/// table = table * factor + floor.
inline void scale_entries(double* table, std::size_t count, double factor, double floor) {
    std::size_t i = 0;
    for (; i + lanes<double> <= count; i += lanes<double>) store(table + i, load(table + i) * factor + floor);
    for (; i < count; ++i) table[i] = table[i] * factor + floor;
}
