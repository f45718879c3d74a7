// Products of small matrices, in doubles or in Wide numbers.
#pragma once
#include <cstddef>
#include <type_traits>

#include <factorix/support/lanes.hpp>

namespace factorix::detail {

/// out[r][d] = sum_k left[r * row_step + k * inner_step] * right[k][d].
template <class T>
struct MatrixProduct {
    T* out;
    const T *left, *right;
    std::size_t rows, inner, width, row_step, inner_step;
};

}  // namespace factorix::detail

#define FACTORIX_KERNELS "factorix/methods/treeep/product.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail {

/// K, unless it is 0, is the number of rows, the inner size and the width.
template <std::size_t K, class T>
FACTORIX_INLINE void multiply_matrices(const MatrixProduct<T>& p) {
    if constexpr (K == 0 && std::is_same_v<T, double>) {
        if (p.width >= max_lanes<double>) return FACTORIX_DISPATCH(vector_product)(p);
    }
    for (std::size_t r = 0; r < p.rows; ++r) {
        T sums[K + 1] = {};
        for (std::size_t k = 0; k < K; ++k) {
            for (std::size_t d = 0; d < K; ++d)
                sums[d] += p.left[r * p.row_step + k * p.inner_step] * p.right[k * K + d];
        }
        for (std::size_t d = 0; d < p.width; ++d) {
            T sum = sums[K > 0 ? d : 0];
            for (std::size_t k = 0; K == 0 && k < p.inner; ++k) {
                sum += p.left[r * p.row_step + k * p.inner_step] * p.right[k * p.width + d];
            }
            p.out[r * p.width + d] = sum;
        }
    }
}

}  // namespace factorix::detail
