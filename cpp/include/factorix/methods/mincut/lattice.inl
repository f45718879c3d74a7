// One pass of the diffusion of lattice.hpp, over the arcs from nodes i in [begin, end) to i + offset. All instruction
// sets give the same bits.

/// Overshooting by this factor, as in successive over-relaxation, about halves the passes.
inline constexpr double over_relaxation = 1.75;

/// A node with no excess gets none: each speck of it would take a path of its own to carry away.
template <class V>
FACTORIX_INLINE V evening_flow(V own, V other, V forward, V backward, V most) {
    const V even = (own - other) * (over_relaxation / 2);
    const V flow = larger(smaller(even, smaller(forward, most)), -smaller(backward, most));
    return own != 0 && other != 0 ? flow : V{};
}

template <std::size_t... lane>
FACTORIX_INLINE Pack<double> partners(Pack<double> x, std::index_sequence<lane...> /*lanes*/) {
    return Pack<double>{x[lane ^ 1]...};
}
template <std::size_t... lane>
FACTORIX_INLINE Pack<double> even_lanes(std::index_sequence<lane...> /*lanes*/) {
    return Pack<double>{static_cast<double>(1 - lane % 2)...};
}

FACTORIX_INLINE void diffuse_pair(Diffusion d, std::size_t i, std::size_t j) {
    const double flow = evening_flow(d.excess[i], d.excess[j], d.forward[i], d.backward[j], d.most);
    d.excess[i] -= flow;
    d.excess[j] += flow;
    d.forward[i] -= flow;
    d.backward[j] += flow;
}

/// Successive arcs share a node, so every other one is taken. A vector then holds both ends of each.
FACTORIX_INLINE void diffuse_neighbours(Diffusion d, std::size_t i, std::size_t end) {
    constexpr std::make_index_sequence<lanes<double>> all;
    const Pack<double> is_tail = even_lanes(all);
    for (; i + lanes<double> <= end; i += lanes<double>) {
        const Pack<double> own = load(d.excess + i), onwards = load(d.forward + i), back = load(d.backward + i);
        const Pack<double> residual = is_tail > 0 ? onwards : back;
        const Pack<double> flow =
            evening_flow(own, partners(own, all), residual, partners(residual, all), broadcast(d.most));
        store(d.excess + i, own - flow);
        store(d.forward + i, onwards - flow * is_tail);
        store(d.backward + i, back - flow * (1 - is_tail));
    }
    for (; i < end; i += 2) diffuse_pair(d, i, i + 1);
}

inline void diffuse(Diffusion d, std::size_t offset, std::size_t begin, std::size_t end) {
    if (offset == 1) {
        for (std::size_t first = begin; first < begin + 2; ++first) diffuse_neighbours(d, first, end);
        return;
    }
    std::size_t i = begin, j = begin + offset;
    for (; offset >= lanes<double> && i + lanes<double> <= end; i += lanes<double>, j += lanes<double>) {
        const Pack<double> own = load(d.excess + i), other = load(d.excess + j);
        const Pack<double> onwards = load(d.forward + i), back = load(d.backward + j);
        const Pack<double> flow = evening_flow(own, other, onwards, back, broadcast(d.most));
        store(d.excess + i, own - flow);
        store(d.excess + j, other + flow);
        store(d.forward + i, onwards - flow);
        store(d.backward + j, back + flow);
    }
    for (; i < end; ++i, ++j) diffuse_pair(d, i, j);
}
