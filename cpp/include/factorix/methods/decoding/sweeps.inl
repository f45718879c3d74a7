// A sweep over the checks, in place, so that each sees what those before it did. See sweeps.hpp.

namespace decoding_kernels {

using decoding::belief_cap;
using decoding::message_cap;
using Floats = Pack<float>;

FACTORIX_INLINE Floats capped(Floats odds, float cap) {
    return smaller(larger(odds, broadcast(1 / cap)), broadcast(cap));
}

inline void sweep(const decoding::LaneArrays& shared) {
    const decoding::LaneArrays lanes = shared;  // a copy, which no store through a pointer can change
    auto* const beliefs = reinterpret_cast<Floats*>(lanes.beliefs);
    const auto* const syndromes = reinterpret_cast<const Floats*>(lanes.syndromes);
    const Floats fresh = load(lanes.fresh), one = broadcast(1.0F);
    for (std::size_t c = 0; c < lanes.checks; ++c) {
        const std::size_t arity = lanes.starts[c + 1] - lanes.starts[c];
        const std::uint32_t* members = lanes.members + lanes.starts[c];
        Floats* const messages = reinterpret_cast<Floats*>(lanes.messages) + lanes.starts[c];
        Floats *const cavities = reinterpret_cast<Floats*>(lanes.scratch), *const n = cavities + arity,
                      *const out = n + 2 * arity;
        for (std::size_t j = 0; j < arity; ++j) {
            cavities[j] = beliefs[members[j]] / (fresh > 0 ? one : messages[j]);
            const Floats odds = capped(cavities[j], message_cap), scale = 1 / (1 + odds);
            n[2 * j] = scale;
            n[2 * j + 1] = odds * scale;
        }
        const Floats parities[] = {1 - syndromes[c], syndromes[c]};
        bp_kernels::parity_messages<false>(arity, parities, n, out);
        for (std::size_t j = 0; j < arity; ++j) {
            const Floats message = messages[j] = capped(out[2 * j + 1] / out[2 * j], message_cap);
            beliefs[members[j]] = cavities[j] > 0 ? capped(cavities[j] * message, belief_cap) : Floats{};
        }
    }
    auto failing = one < 0;
    for (std::size_t c = 0; c < lanes.checks; ++c) {
        auto odd = syndromes[c] > 0;
        for (std::size_t e = lanes.starts[c]; e < lanes.starts[c + 1]; ++e) odd ^= beliefs[lanes.members[e]] > 1;
        failing |= odd;
    }
    store(lanes.failing, failing != 0 ? one : Floats{});
    auto* const history = reinterpret_cast<Floats*>(lanes.history);
    for (std::size_t i = 0; history != nullptr && i < lanes.bits; ++i) {
        // The bits of a float, read as an integer, are its logarithm to within a constant, a scale and 0.06.
        const Floats logarithm = __builtin_convertvector(Pack<std::int32_t>(beliefs[i]), Floats);
        history[i] = fresh > 0 ? logarithm : history[i] + logarithm;
    }
}

/// Turns costs into the odds exp(-cost), which are 0 only for an infinite cost. Both have room for whole vectors.
inline void odds_of_costs(const float* costs, std::size_t count, float* odds) {
    constexpr float highest_cost = 65;  // just under the logarithm of `belief_cap`
    for (std::size_t i = 0; i < count; i += lanes<float>) {
        const Floats cost = load(costs + i);
        store(odds + i, cost < static_cast<float>(infinity) ? exp_lanes<float>(-smaller(cost, broadcast(highest_cost)))
                                                            : Floats{});
    }
}

}  // namespace decoding_kernels
