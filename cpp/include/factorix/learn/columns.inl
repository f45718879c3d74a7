namespace learn {

/// keys[r] += stride * cells[r], wrapping round.
template <class Cell>
void add_scaled(std::uint32_t* keys, const Cell* cells, std::uint32_t stride, std::size_t count) {
    constexpr std::size_t step = lanes<std::uint32_t>;
    typedef Cell Cells __attribute__((vector_size(step * sizeof(Cell))));  // NOLINT(modernize-use-using)
    std::size_t r = 0;
    for (; r + step <= count; r += step) {
        Cells some;
        std::memcpy(&some, cells + r, sizeof some);
        store(keys + r, load(keys + r) + stride * __builtin_convertvector(some, Pack<std::uint32_t>));
    }
    for (; r < count; ++r) keys[r] += stride * static_cast<std::uint32_t>(cells[r]);
}

/// Makes gaps[r] negative where cells[r] is, and returns whether every cell is from -1 to `states` - 1.
inline bool mark_gaps(std::int32_t* gaps, const std::int32_t* cells, std::int32_t states, std::size_t count) {
    constexpr std::size_t step = lanes<std::int32_t>;
    Pack<std::int32_t> low{}, high{};
    std::size_t r = 0;
    for (; r + step <= count; r += step) {
        const Pack<std::int32_t> some = load(cells + r);
        store(gaps + r, load(gaps + r) | some);
        low = smaller(low, some);
        high = larger(high, some);
    }
    bool valid = true;
    for (std::size_t k = 0; k < step; ++k) valid = valid && low[k] >= -1 && high[k] < states;
    for (; r < count; ++r) {
        gaps[r] |= cells[r];
        valid = valid && cells[r] >= -1 && cells[r] < states;
    }
    return valid;
}

/// Keeps the low 16 bits of each cell.
inline void narrow_cells(std::uint16_t* to, const std::int32_t* cells, std::size_t count) {
    constexpr std::size_t step = lanes<std::int32_t>;
    typedef std::uint16_t Narrow __attribute__((vector_size(step * 2)));  // NOLINT(modernize-use-using)
    std::size_t r = 0;
    for (; r + step <= count; r += step) {
        const Narrow some = __builtin_convertvector(load(cells + r), Narrow);
        std::memcpy(to + r, &some, sizeof some);
    }
    for (; r < count; ++r) to[r] = static_cast<std::uint16_t>(cells[r]);
}

/// Adds to `sums`, so many `times`, the listed rows of a matrix of zeros and ones, whose `width` is a multiple of 64.
inline void sum_rows(const std::uint8_t* matrix, std::size_t width, const std::uint32_t* rows, std::size_t count,
                     std::int32_t times, std::int32_t* sums) {
    constexpr std::size_t step = lanes<std::uint8_t>, packs = 64 / step;
    for (std::size_t first = 0; first < count; first += 255) {  // so many fit in a byte
        const std::size_t last = smaller(count, first + 255);
        for (std::size_t column = 0; column < width; column += 64) {
            Pack<std::uint8_t> partial[packs] = {};
#pragma GCC unroll 4
            for (std::size_t r = first; r < last; ++r) {
                const std::uint8_t* row = matrix + rows[r] * width + column;
#pragma GCC unroll 4
                for (std::size_t p = 0; p < packs; ++p) partial[p] += load(row + p * step);
            }
            std::uint8_t bytes[64];
#pragma GCC unroll 4
            for (std::size_t p = 0; p < packs; ++p) store(bytes + p * step, partial[p]);
            for (std::size_t k = 0; k < 64; ++k) sums[column + k] += times * bytes[k];
        }
    }
}

/// from[k] -= counts[k], for a `count` that is a multiple of 64.
inline void subtract(std::int32_t* from, const std::int32_t* counts, std::size_t count) {
    for (std::size_t k = 0; k < count; k += lanes<std::int32_t>) store(from + k, load(from + k) - load(counts + k));
}

}  // namespace learn
