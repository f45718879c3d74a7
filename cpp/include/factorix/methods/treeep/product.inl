// The matrix product that TreeEP spends its time in when variables have many states.

template <std::size_t block_rows>
FACTORIX_INLINE void product_rows(const MatrixProduct<double>& p, std::size_t row) {
    const double* left = p.left + row * p.row_step;
    for (std::size_t next = 0; next < p.width; next += lanes<double>) {
        const std::size_t d = smaller(next, p.width - lanes<double>);  // the last vector overlaps the one before
        Pack<double> sums[block_rows] = {};
        for (std::size_t k = 0; k < p.inner; ++k) {
            const Pack<double> right = load(p.right + k * p.width + d);
            for (std::size_t r = 0; r < block_rows; ++r) sums[r] += left[r * p.row_step + k * p.inner_step] * right;
        }
        for (std::size_t r = 0; r < block_rows; ++r) store(p.out + (row + r) * p.width + d, sums[r]);
    }
}

/// The width is at least one vector.
inline void vector_product(const MatrixProduct<double>& p) {
    std::size_t row = 0;
    for (; row + 8 <= p.rows; row += 8) product_rows<8>(p, row);
    for (; row + 2 <= p.rows; row += 2) product_rows<2>(p, row);
    if (row < p.rows) product_rows<1>(p, row);
}
