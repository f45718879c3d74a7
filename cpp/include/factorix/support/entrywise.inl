// The kernels of entrywise.hpp.

FACTORIX_INLINE Pack<double> entrywise_lanes(Entrywise operation, Pack<double> x) {
    const Pack<double> zero{};
    if (operation == Entrywise::exp) return exp_lanes<double>(x);
    const Pack<double> finite = x < infinity ? log_lanes<double>(x) : x;
    const Pack<double> logarithm = x < zero ? broadcast(std::numeric_limits<double>::quiet_NaN()) : finite;
    if (operation == Entrywise::log) return logarithm;
    return x == zero ? zero : -x * logarithm;
}

template <Entrywise operation>
void apply_entrywise(const double* x, double* out, std::size_t count) {
    std::size_t i = 0;
    for (; i + lanes<double> <= count; i += lanes<double>) store(out + i, entrywise_lanes(operation, load(x + i)));
    if (i == count) return;
    double rest[lanes<double>] = {};
    std::memcpy(rest, x + i, (count - i) * sizeof(double));
    store(rest, entrywise_lanes(operation, load(rest)));
    std::memcpy(out + i, rest, (count - i) * sizeof(double));
}

inline EntrySummary summarise_entries(const double* x, std::size_t count) {
    Pack<double> least = broadcast(infinity), most = -least, total{}, nans{};
    for (std::size_t i = 0; i < count;) {
        const bool whole = i + lanes<double> <= count;
        const Pack<double> entries = whole ? load(x + i) : broadcast(x[i]);
        least = smaller(entries, least);
        most = larger(entries, most);
        nans = entries >= -infinity ? nans : broadcast(1.0);
        total += whole ? entries : Pack<double>{x[i]};
        i += whole ? lanes<double> : 1;
    }
    return {smallest_lane(least), largest_lane(most), sum_lanes(total), largest_lane(nans) > 0};
}
