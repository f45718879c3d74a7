// Rows of logarithms; see tiles.hpp. A soft maximum of weight w is w ln sum e^(x / w), and the maximum for w = 0.
// A `padded` length is a multiple of the widest vector.

inline void assemble_row(const RowInput* inputs, std::size_t count, double base, std::size_t length,
                         double* __restrict row) {
    for (std::size_t k = 0; k < count; ++k)
        base += inputs[k].pattern == RowInput::Pattern::constant ? *inputs[k].table : 0;
    for (std::size_t b = 0; b < length; ++b) row[b] = base;
    for (std::size_t k = 0; k < count; ++k) {
        const double* table = inputs[k].table;
        const std::uint32_t* places = inputs[k].places;
        if (inputs[k].pattern == RowInput::Pattern::contiguous) {
            for (std::size_t b = 0; b < length; ++b) row[b] += table[b];
        } else if (inputs[k].pattern == RowInput::Pattern::scattered) {
            for (std::size_t b = 0; b < length; ++b) row[b] += table[places[b]];
        }
    }
}

/// Replaces the first of `count` rows by their soft maximum, entry by entry.
inline void soft_max_rows(double* rows, std::size_t count, std::size_t padded, double weight) {
    const double sharpness = 1 / weight;
    for (std::size_t b = 0; b < padded; b += lanes<double>) {
        Pack<double> most = load(rows + b);
        for (std::size_t s = 1; s < count; ++s) most = larger(most, load(rows + s * padded + b));
        if (weight > 0) {
            const Pack<double> anchor = larger(most, broadcast(-1e300));
            Pack<double> total{};
            if (count == 2) {
                total =
                    1 + exp_lanes<double>(larger(
                            (smaller(load(rows + b), load(rows + padded + b)) - anchor) * sharpness, broadcast(-60.0)));
            }
            for (std::size_t s = 0; count != 2 && s < count; ++s) {
                total +=
                    exp_lanes<double>(larger((load(rows + s * padded + b) - anchor) * sharpness, broadcast(-60.0)));
            }
            most += weight * log_lanes<double>(total);
        }
        store(rows + b, most);
    }
}

/// Replaces a row by e^((x - anchor) / weight), and returns its sum. What would be subnormal, and slow, becomes 0.
inline double exponentiate_row(double* row, std::size_t padded, double anchor, double weight) {
    const double sharpness = 1 / weight;
    Pack<double> total{};
    for (std::size_t b = 0; b < padded; b += lanes<double>) {
        const Pack<double> power = (load(row + b) - anchor) * sharpness;
        const Pack<double> value =
            power > -690.0 ? exp_lanes<double>(larger(power, broadcast(-690.0))) : Pack<double>{};
        store(row + b, value);
        total += value;
    }
    return sum_lanes(total);
}

inline double largest_in_row(const double* row, std::size_t padded) {
    Pack<double> most = load(row);
    for (std::size_t b = lanes<double>; b < padded; b += lanes<double>) most = larger(most, load(row + b));
    return largest_lane(most);
}

/// Adds a row, whose own sum is `total`, onto the table `out` that is laid out like `input`; or takes maxima.
inline void fold_row(const double* __restrict row, std::size_t length, double total, const RowInput& input,
                     bool maximise, double* out) {
    const std::uint32_t* places = input.places;
    if (input.pattern == RowInput::Pattern::constant) {
        *out = maximise ? larger(*out, total) : *out + total;
    } else if (input.pattern == RowInput::Pattern::contiguous) {
        for (std::size_t b = 0; b < length; ++b) out[b] = maximise ? larger(out[b], row[b]) : out[b] + row[b];
    } else if (maximise) {
        for (std::size_t b = 0; b < length; ++b) out[places[b]] = larger(out[places[b]], row[b]);
    } else {
        for (std::size_t b = 0; b < length; ++b) out[places[b]] += row[b];
    }
}

/// For a batch of samples: places += stride * states.
inline void advance_places(std::uint32_t* __restrict places, const State* states, std::uint32_t stride) {
    for (std::size_t b = 0; b < sample_batch; ++b) places[b] += stride * states[b];
}

/// For a batch of samples, turns `count` rows of scores into probabilities, draws `states` from them by `uniforms`, and
/// adds the logarithm of each normaliser to `log_weights`, unless that is null.
inline void draw_batch(double* rows, std::size_t count, const double* uniforms, State* states, double* log_weights) {
    for (std::size_t b = 0; b < sample_batch; b += lanes<double>) {
        Pack<double> most = load(rows + b), total{}, chosen{};
        for (std::size_t s = 1; s < count; ++s) most = larger(most, load(rows + s * sample_batch + b));
        const Pack<double> anchor = larger(most, broadcast(-1e300));
        for (std::size_t s = 0; s < count; ++s) {
            const Pack<double> power = load(rows + s * sample_batch + b) - anchor;
            const Pack<double> value =
                power > -300.0 ? exp_lanes<double>(larger(power, broadcast(-300.0))) : Pack<double>{};
            store(rows + s * sample_batch + b, value);
            total += value;
        }
        total = larger(total, broadcast(1.0));  // less only at a dead end, whose weight is 0
        if (log_weights != nullptr) store(log_weights + b, load(log_weights + b) + most + log_lanes<double>(total));
        const Pack<double> scale = 1 / total;
        Pack<double> left = load(uniforms + b);
        for (std::size_t s = 0; s < count; ++s) {
            const Pack<double> chance = load(rows + s * sample_batch + b) * scale;
            store(rows + s * sample_batch + b, chance);
            chosen = (left >= 0.0 ? chance : Pack<double>{}) > 0.0 ? broadcast(static_cast<double>(s)) : chosen;
            left -= chance;
        }
        for (std::size_t lane = 0; lane < lanes<double>; ++lane) states[b + lane] = static_cast<State>(chosen[lane]);
    }
}

/// The sum over a batch of `weights` times `chances` or, without those, of the weights where `states` is s.
inline double weigh_batch(const double* weights, const double* chances, const State* states, State s) {
    double hits[sample_batch];
    for (std::size_t b = 0; chances == nullptr && b < sample_batch; ++b) hits[b] = states[b] == s ? 1 : 0;
    Pack<double> total{};
    for (std::size_t b = 0; b < sample_batch; b += lanes<double>)
        total += load(weights + b) * load((chances != nullptr ? chances : hits) + b);
    return sum_lanes(total);
}
