// Sweeps of the replicas of spins.hpp. Every product is exact, so all instruction sets give the same bits.

inline constexpr std::size_t replica_lanes = lanes<float> < spin_replicas ? lanes<float> : spin_replicas;
// NOLINTNEXTLINE(modernize-use-using)
typedef float ReplicaPack __attribute__((vector_size(replica_lanes * sizeof(float)), aligned(4), may_alias));

FACTORIX_INLINE ReplicaPack& replicas_at(float* numbers, std::size_t spin) {
    return *reinterpret_cast<ReplicaPack*>(numbers + spin * spin_replicas);
}

inline void refresh_fields(const SpinModel& model, SpinReplicas& replicas) {
    for (std::size_t lane = 0; lane < spin_replicas; lane += replica_lanes) {
        float *spins = replicas.spins.data() + lane, *fields = replicas.fields.data() + lane;
        for (Index i = 0; i < model.size(); ++i) {
            ReplicaPack field = model.biases[i] - ReplicaPack{};
            for (const SpinModel::Coupling& c : model.row(i)) field += c.strength * replicas_at(spins, c.other);
            replicas_at(fields, i) = field;
        }
    }
}

/// A spin flips if that loses less than the temperature times an exponential variate.
inline void sweep_spins(const SpinModel& model, SpinReplicas& replicas, float temperature, std::uint64_t seed) {
    // Up to this many neighbours, adding zeros to their fields is quicker than a branch that cannot be foreseen.
    constexpr std::ptrdiff_t few_neighbours = 12;
    const SpinModel::Coupling* const couplings = model.couplings.data();
    const std::size_t* const first = model.first.data();
    const Index count = model.size();
    for (std::size_t lane = 0; lane < spin_replicas; lane += replica_lanes) {
        float *spins = replicas.spins.data() + lane, *fields = replicas.fields.data() + lane,
              *thresholds = replicas.thresholds.data() + lane;
        std::uint64_t random = seed;
        for (Index i = 0; i < count; ++i) {
            random = random * 6364136223846793005U + 1442695040888963407U;  // Knuth's MMIX generator
            const ReplicaPack spin = replicas_at(spins, i),
                              allowed = replicas_at(thresholds + (random >> (64 - threshold_bits)), 0) * temperature;
            const ReplicaPack twice = spin + spin;
            const ReplicaPack change = twice * replicas_at(fields, i) < allowed ? -twice : ReplicaPack{};
            const SpinModel::Coupling *c = couplings + first[i], *end = couplings + first[i + 1];
            if (end - c > few_neighbours) {
                std::uint64_t words[replica_lanes / 2], any = 0;
                std::memcpy(words, &change, sizeof words);
#pragma GCC unroll 4
                for (const std::uint64_t word : words) any |= word;
                if (any == 0) continue;
#pragma GCC unroll 4
                for (; c != end; ++c) replicas_at(fields, c->other) += c->strength * change;
            }
            for (; c != end; ++c) replicas_at(fields, c->other) += c->strength * change;
            replicas_at(spins, i) = spin + change;
        }
    }
}
