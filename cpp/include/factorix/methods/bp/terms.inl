// The factors' part of Z; run.hpp has the formula.

namespace bp_kernels {

/// Multiplies `product`, or in a batch the product of each case, by a term of each factor in a pack, to its weight.
template <class V, class T>
__attribute__((noinline)) void multiply_in(const View<V, T>& view, const Group& group, std::size_t pack, V term,
                                           Wide* product) {
    if constexpr (is_scalar<V, T>) {
        *product *= Wide(term).pow(view.weights != nullptr ? view.weights[pack] : 1);
    } else {
        const bool batch = view.width == 1;
        const std::size_t live = batch ? lanes<T> : smaller<std::size_t>(lanes<T>, group.count - pack * lanes<T>);
        for (std::size_t lane = 0; lane < live; ++lane) {
            const double weight = view.weights == nullptr ? 1 : view.weights[pack * view.width + (batch ? 0 : lane)];
            product[batch ? lane : 0] *= Wide(term[lane]).pow(weight);
        }
    }
}

template <class V, class T>
FACTORIX_INLINE V ratio_term(const View<V, T>& view, std::size_t pack) {
    V n[2][2];
    for (std::size_t j = 0; j < 2; ++j) {
        const V odds = view.get(view.read, view.ends + (2 * pack + j) * view.width, 0);
        const V message = view.messages[2 * pack + j], capped = smaller(odds, V{} + bp::certain_odds<T>);
        const V scale = (odds > 1 ? one<V>() : 1 / message) / (1 + capped);
        n[j][0] = message * scale;
        n[j][1] = capped * scale;
    }
    const auto [f10, f01, f11] = ratios_of(view, pack);
    return (n[0][0] + f10 * n[0][1]) * n[1][0] + (f01 * n[0][0] + f11 * n[0][1]) * n[1][1];
}

/// Multiplies in the factors' part of Z: for each, (Z_I prod_j m_j(x*_j))^c, where x* is the first likeliest state.
template <class V, class T>
void multiply_terms(const Pass& pass, const Group& group, Wide* product) {
    const View<V, T> view(pass, group);
    const Shape& shape = *group.shape;
    V* const n = static_cast<V*>(pass.scratch);
    V* const out = n + shape.states;
    for (std::size_t pack = 0; pack < group.packs; ++pack) {
        if constexpr (!std::is_same_v<T, Wide>) {
            if (shape.form == Form::ratio) {
                multiply_in(view, group, pack, ratio_term(view, pack), product);
                continue;
            }
        }
        const V* inverse = view.messages + pack * shape.states;
        for (std::size_t j = 0, first = 0; j < shape.arity(); first += shape.sizes[j++]) {
            V best{}, inverse_at_best{};
            for (State s = 0; s < shape.sizes[j]; ++s) {
                const V belief = view.get(view.read, view.ends + (pack * shape.arity() + j) * view.width, s);
                inverse_at_best = belief > best ? inverse[first + s] : inverse_at_best;
                best = larger(belief, best);
                n[first + s] = belief * inverse[first + s];
            }
            multiply_in(view, group, pack, quotient(total_of(n + first, shape.sizes[j]), inverse_at_best), product);
            normalise(n + first, shape.sizes[j]);
        }
        send<0>(view, shape, false, pack, n, out, out + shape.states);
        for (State s = 0; s < shape.sizes[0]; ++s) out[s] = out[s] * n[s];
        multiply_in(view, group, pack, total_of(out, shape.sizes[0]), product);
    }
}

}  // namespace bp_kernels
