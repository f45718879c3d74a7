// See elementwise.hpp.

template <bool kExp>
inline void map_entries(const double* from, double* to, std::size_t count) {
    constexpr std::size_t width = lanes<double>;
    double tail[width] = {};
    for (std::size_t at = 0; at < count; at += width) {
        const bool whole = at + width <= count;
        if (!whole) std::memcpy(tail, from + at, (count - at) * sizeof(double));
        const Pack<double> x = load(whole ? from + at : tail);
        store(whole ? to + at : tail, kExp ? exp_lanes<double>(x) : log_lanes<double>(x));
        if (!whole) std::memcpy(to + at, tail, (count - at) * sizeof(double));
    }
}
