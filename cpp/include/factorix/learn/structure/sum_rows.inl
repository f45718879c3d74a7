/// Adds to `sums` the listed rows of a matrix of zeros and ones, whose `width` is a multiple of 64.
inline void sum_rows(const std::uint8_t* matrix, std::size_t width, const std::uint32_t* rows, std::size_t count,
                     std::int32_t* sums) {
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
            for (std::size_t k = 0; k < 64; ++k) sums[column + k] += bytes[k];
        }
    }
}
