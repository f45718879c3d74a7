// One Gibbs sweep of all the chains; see chains.hpp.

/// A uniform number in (0, 1) for each lane, from a counter by multiplying and shifting.
FACTORIX_INLINE Pack<float> hashed_uniforms(Pack<std::uint32_t> x) {
    x = (x ^ (x >> 16)) * 0x85ebca6bU;
    x = (x ^ (x >> 13)) * 0xc2b2ae35U;
    return (__builtin_convertvector(Pack<std::int32_t>((x ^ (x >> 16)) >> 9), Pack<float>) + 0.5F) * 0x1p-23F;
}

/// Where a sweep is in each list of its program.
struct ChainCursor {
    const Index* links;
    const float* coefficients;
    const ChainProgram::Lookup* lookups;
    const ChainProgram::Axis* axes;
};

FACTORIX_INLINE Pack<float> linear_score(ChainCursor& at, Index links, const std::int32_t* states) {
    Pack<float> score = broadcast(*at.coefficients++);
    for (Index k = 0; k < links; ++k) {
        score += *at.coefficients++ * __builtin_convertvector(load(states + at.links[k] * chain_count), Pack<float>);
    }
    return score;
}

FACTORIX_INLINE Pack<std::int32_t> lookup_places(ChainCursor& at, const std::int32_t* states) {
    Pack<std::int32_t> places{};
    for (std::uint32_t a = 0; a < at.lookups->others; ++a, ++at.axes)
        places += at.axes->stride * load(states + at.axes->var * chain_count);
    return places;
}

/// Sweeps the chains from `first` on that fit one vector.
inline void sweep_vector(const ChainProgram& program, ChainSweep& job, std::size_t first) {
    constexpr std::size_t width = lanes<float>;
    ChainCursor at{program.links.data(), program.coefficients.data(), program.lookups.data(), program.axes.data()};
    const Pack<float> beta = load(&job.betas[first]), zero{};
    Pack<std::uint32_t> counter = load(&job.seeds[first]);
    Pack<float> gain{};
    std::int32_t* const states = job.states + first;
    double* const tally = job.watched / width == first / width ? job.tally : nullptr;
    const std::size_t watched = job.watched % width;
    float* const scores = job.scratch;
    std::int32_t places[width];
    for (const ChainProgram::Step& step : program.steps) {
        store(scores, zero);
        for (State s = 1; s < step.states; ++s) store(scores + s * width, linear_score(at, step.links, states));
        at.links += step.links;
        for (Index k = 0; k < step.lookups; ++k, ++at.lookups) {
            store(places, lookup_places(at, states));
            const float* table = &program.tables[at.lookups->table];
            for (State s = 0; s < step.states; ++s, table += at.lookups->stride) {
                store(scores + s * width, load(scores + s * width) + gather(table, places));
            }
        }
        const Pack<float> uniform = hashed_uniforms(counter += 0x9e3779b9U);
        const Pack<std::int32_t> old = load(states + step.var * chain_count);
        double* const counts = tally != nullptr ? tally + program.model().offset[step.var] : nullptr;
        Pack<std::int32_t> chosen{};
        if (step.states == 2) {
            const Pack<float> rise = load(scores + width) - load(scores);
            const Pack<float> odds =
                exp_lanes<float>(smaller(larger(beta * rise, broadcast(-60.0F)), broadcast(60.0F)));
            chosen = -(uniform * (1 + odds) < odds);
            gain += __builtin_convertvector(chosen - old, Pack<float>) * rise;
            if (counts != nullptr) {
                const double ratio = odds[watched], chance = 1 / (1 + ratio);
                counts[0] += chance;
                counts[1] += chance * ratio;
            }
        } else {
            Pack<float> most = load(scores), total{}, before{}, after{};
            for (State s = 1; s < step.states; ++s) most = larger(most, load(scores + s * width));
            float* const weights = scores + step.states * width;
            for (State s = 0; s < step.states; ++s) {
                const Pack<float> weight =
                    exp_lanes<float>(larger(beta * (load(scores + s * width) - most), broadcast(-60.0F)));
                store(weights + s * width, weight);
                total += weight;
            }
            Pack<float> left = uniform * total;
            for (State s = 0; s < step.states; ++s) {
                const Pack<std::int32_t> state = broadcast(static_cast<std::int32_t>(s));
                before = old == state ? load(scores + s * width) : before;
                after = left >= 0 ? load(scores + s * width) : after;
                chosen = left >= 0 ? state : chosen;
                left -= load(weights + s * width);
                if (counts != nullptr) counts[s] += weights[s * width + watched] / total[watched];
            }
            gain += after - before;
        }
        store(states + step.var * chain_count, chosen);
    }
    store(&job.gains[first], gain);
}

inline void sweep_chains(const ChainProgram& program, ChainSweep& job) {
    for (std::size_t first = 0; first < chain_count; first += lanes<float>) sweep_vector(program, job, first);
}
