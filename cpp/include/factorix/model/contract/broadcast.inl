// Arithmetic on two runs of entries. See broadcast.hpp, and each_isa.inl for how this is compiled.

template <Arithmetic operation, class V>
FACTORIX_INLINE V arithmetic_on(V x, V y) {
    if (operation == Arithmetic::product) return x * y;
    if (operation == Arithmetic::quotient) return y == V{} ? V{} : x / y;
    return operation == Arithmetic::sum ? x + y : x - y;
}

template <Arithmetic operation>
bool combine_runs(const double* x, const double* y, double* out, std::size_t count) {
    decltype(Pack<double>{} < 0.0) nans{};
    std::size_t i = 0;
    for (; i + lanes<double> <= count; i += lanes<double>) {
        const Pack<double> entries = arithmetic_on<operation>(load(x + i), load(y + i));
        nans |= ~(entries >= -infinity);
        store(out + i, entries);
    }
    bool has_nan = sum_lanes(nans) != 0;
    for (; i < count; ++i) {
        out[i] = arithmetic_on<operation>(x[i], y[i]);
        has_nan = has_nan || !(out[i] >= -infinity);
    }
    return has_nan;
}
