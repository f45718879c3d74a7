// Log-likelihoods of observations and their expected statistics, with a state in each lane. See observations.hpp.

namespace chain_kernels {

using chain::Density;

inline void scale_rows(double* rows, std::size_t count, std::size_t width, chain::RowScaling& scaling) {
    const bool raised = scaling.low == chain::LowEmissions::raised;
    const double least_log = raised ? std::log(chain::emission_floor) : -700;  // e^-700 is still a normal number
    const Vector stand_in = broadcast(raised ? chain::emission_floor : 0);
    const Vector never = broadcast(-infinity);
    double total = 0;
    for (double* row = rows; row < rows + count * width; row += width) {
        Vector most = load(row);
        for (std::size_t j = step; j < width; j += step) most = larger(most, load(row + j));
        const double top = largest_lane(most);
        total += top;
        for (std::size_t j = 0; j < width && top > -infinity; j += step) store(row + j, load(row + j) - top);
    }
    scaling.log_scale += total;
    if (scaling.low == chain::LowEmissions::kept_in_logs) return;
    Vector changed = never;
    for (double* at = rows; at < rows + count * width; at += step) {
        const Vector logs = load(at), plain = exp_lanes<double>(logs < least_log ? Vector{} : logs);
        changed = larger(changed, logs < least_log ? logs : never);
        store(at, logs < least_log ? (logs > never ? stand_in : Vector{}) : plain);
    }
    scaling.changed = scaling.changed || largest_lane(changed) > -infinity;
}

/// Returns false if an entry is NaN or infinity.
inline bool copy_logs(const Density& density, std::size_t first, std::size_t count, double* rows) {
    const std::size_t k = density.states, width = density.width;
    const double* from = density.observed.values.data() + first * k;
    Vector padding{}, bad{};
    for (std::size_t j = k; j < width; ++j) padding[j % step] = -infinity;
    for (std::size_t t = 0; t < count; ++t, from += k, rows += width) {
        for (std::size_t j = 0; j < width; j += step) {
            const Vector logs = load_some(from + j, k - j);
            bad = logs < infinity ? bad : broadcast(1.0);
            store(rows + j, j + step > k ? logs + padding : logs);
        }
    }
    return largest_lane(bad) == 0;
}

/// The squared length of `Count` whitened points at once, which share each load of a parameter.
template <std::size_t Count>
FACTORIX_INLINE void gaussian_rows(const Density& density, const double* points, double* rows) {
    const std::size_t d = density.observed.columns, width = density.width;
    for (std::size_t j = 0; j < width; j += step) {
        const double* weight = density.weights + j;
        Vector squares[Count] = {};
        for (std::size_t a = 0; a < d; ++a) {
            Vector whitened[Count] = {};
            for (std::size_t b = density.full ? 0 : a; b <= a; ++b, weight += width) {
                const Vector mean = load(density.means + b * width + j);
#pragma GCC unroll 4
                for (std::size_t t = 0; t < Count; ++t) whitened[t] += load(weight) * (points[t * d + b] - mean);
            }
#pragma GCC unroll 4
            for (std::size_t t = 0; t < Count; ++t) squares[t] += whitened[t] * whitened[t];
        }
#pragma GCC unroll 4
        for (std::size_t t = 0; t < Count; ++t) {
            const Vector logs = load(density.constants + j) - 0.5 * squares[t];
            store(rows + t * width + j, logs < infinity ? logs : broadcast(-infinity));  // a NaN comes of overflow
        }
    }
}

inline void gaussian_logs(const Density& shared, std::size_t first, std::size_t count, double* rows) {
    const Density density = shared;  // a copy, which no store through a pointer can change
    const std::size_t d = density.observed.columns;
    const double* points = density.observed.values.data() + first * d;
    std::size_t t = 0;
    for (; t + 4 <= count; t += 4) gaussian_rows<4>(density, points + t * d, rows + t * density.width);
    for (; t < count; ++t) gaussian_rows<1>(density, points + t * d, rows + t * density.width);
}

/// Adds `Count` steps at once, which share each load and store of a sum.
template <std::size_t Count>
FACTORIX_INLINE void gaussian_sums(const Density& density, const double* points, const double* posteriors,
                                   double weight, double* sums) {
    const std::size_t d = density.observed.columns, k = density.states, width = density.width;
    for (std::size_t j = 0; j < width; j += step) {
        Vector shares[Count], total = load(sums + j);
#pragma GCC unroll 4
        for (std::size_t t = 0; t < Count; ++t) total += shares[t] = weight * load_some(posteriors + t * k + j, k - j);
        store(sums + j, total);
        double* product = sums + (1 + d) * width + j;
        for (std::size_t a = 0; a < d; ++a) {
            Vector weighted[Count];
            total = load(sums + (1 + a) * width + j);
#pragma GCC unroll 4
            for (std::size_t t = 0; t < Count; ++t)
                total += weighted[t] = shares[t] * (points[t * d + a] - load(density.means + a * width + j));
            store(sums + (1 + a) * width + j, total);
            for (std::size_t b = density.full ? 0 : a; b <= a; ++b, product += width) {
                const Vector mean = load(density.means + b * width + j);
                total = load(product);
#pragma GCC unroll 4
                for (std::size_t t = 0; t < Count; ++t) total += weighted[t] * (points[t * d + b] - mean);
                store(product, total);
            }
        }
    }
}

inline void gaussian_statistics(const Density& shared, std::size_t first, std::size_t count, const double* posteriors,
                                double weight, double* sums) {
    const Density density = shared;
    const std::size_t d = density.observed.columns, k = density.states;
    const double* points = density.observed.values.data() + first * d;
    std::size_t t = 0;
    for (; t + 4 <= count; t += 4) gaussian_sums<4>(density, points + t * d, posteriors + t * k, weight, sums);
    for (; t < count; ++t) gaussian_sums<1>(density, points + t * d, posteriors + t * k, weight, sums);
}

/// The stored values of one row of a matrix.
struct StoredRow {
    FACTORIX_INLINE StoredRow(const StepMatrix& matrix, std::size_t t) {
        const bool dense = matrix.starts.empty();
        const std::size_t start = dense ? t * matrix.columns : static_cast<std::size_t>(matrix.starts[t]);
        size = dense ? matrix.columns : static_cast<std::size_t>(matrix.starts[t + 1]) - start;
        values = matrix.values.data() + start;
        indices = dense ? nullptr : matrix.indices.data() + start;
    }
    FACTORIX_INLINE std::size_t column(std::size_t at) const {
        return indices != nullptr ? static_cast<std::size_t>(indices[at]) : at;
    }

    std::size_t size;
    const double* values;
    const std::int32_t* indices;
};

/// `Count` vectors of a step's scores, from column j.
template <std::size_t Count>
FACTORIX_INLINE void linear_columns(const Density& density, const StoredRow& row, double offset, std::size_t j,
                                    double* out) {
    Vector scores[Count];
#pragma GCC unroll 4
    for (std::size_t v = 0; v < Count; ++v) scores[v] = load(density.constants + j + v * step) + offset;
    for (std::size_t at = 0; at < row.size; ++at) {
        const double value = row.values[at], *weights = density.weights + row.column(at) * density.width + j;
#pragma GCC unroll 4
        for (std::size_t v = 0; v < Count; ++v)
            scores[v] += broadcast(value) != 0 ? value * load(weights + v * step) : Vector{};
    }
#pragma GCC unroll 4
    for (std::size_t v = 0; v < Count; ++v) store(out + j + v * step, scores[v]);
}

inline void linear_logs(const Density& shared, std::size_t first, std::size_t count, double* rows) {
    const Density density = shared;
    for (std::size_t t = first; t < first + count; ++t, rows += density.width) {
        const StoredRow row(density.observed, t);
        const double offset = density.offsets != nullptr ? density.offsets[t] : 0;
        std::size_t j = 0;
        for (; j + 4 * step <= density.width; j += 4 * step) linear_columns<4>(density, row, offset, j, rows);
        for (; j < density.width; j += step) linear_columns<1>(density, row, offset, j, rows);
    }
}

inline void linear_statistics(const Density& shared, std::size_t first, std::size_t count, const double* posteriors,
                              double weight, double* sums) {
    const Density density = shared;
    const std::size_t k = density.states, width = density.width;
    for (std::size_t t = first; t < first + count; ++t, posteriors += k) {
        const StoredRow row(density.observed, t);
        for (std::size_t j = 0; j < width; j += step) {
            const Vector shares = weight * load_some(posteriors + j, k - j);
            store(sums + j, load(sums + j) + shares);
            for (std::size_t at = 0; at < row.size; ++at) {
                double* sum = sums + (1 + row.column(at)) * width + j;
                store(sum, load(sum) + row.values[at] * shares);
            }
        }
    }
}

inline constexpr chain::ChainKernels kernels{step,
                                             forward,
                                             backward,
                                             viterbi,
                                             add,
                                             scale_rows,
                                             copy_logs,
                                             gaussian_logs,
                                             linear_logs,
                                             gaussian_statistics,
                                             linear_statistics};

}  // namespace chain_kernels
