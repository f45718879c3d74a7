// The update of one tile of inner regions; run.hpp has the equations.

/// Into `next`, the new log beliefs up to a constant. `marginals` has a slab for each link; the messages from the inner
/// regions are replaced by those towards them. Returns the smallest marginal of a state that is not ruled out.
FACTORIX_INLINE double propose_beliefs(const TileUpdate& u, const RegionTile& tile, double* marginals, double* next) {
    Pack<double> least = broadcast(1.0);
    for (std::size_t e = 0, at = tile.first_entry; e < tile.slab; e += lanes<double>, at += lanes<double>) {
        const Pack<double> old = load(u.log_beliefs + at);
        const auto possible = old > -infinity;
        Pack<double> total{};
        for (std::size_t m = e; m < tile.links * tile.slab; m += tile.slab) {
            const Pack<double> marginal =
                possible ? larger(load(marginals + m), broadcast(tiny_belief)) : broadcast(1.0);
            const Pack<double> inward = log_lanes<double>(marginal) - load(u.messages + tile.first_message + m);
            store(marginals + m, marginal);
            store(u.messages + tile.first_message + m, inward);
            least = smaller(least, marginal);
            total += inward;
        }
        const Pack<double> proposal = load(u.weight + at) * total + load(u.keep + at) * load(u.tangent + at);
        store(next + e, possible ? proposal + u.damping * (old - proposal) : old);
    }
    return smallest_lane(least);
}

/// Shifts each region's log beliefs to a maximum of 0, and writes the normalised beliefs.
FACTORIX_INLINE void normalise_beliefs(const RegionTile& tile, double* __restrict next, double* __restrict beliefs,
                                       double* __restrict across) {
    const std::size_t count = tile.regions, size = count * tile.states;
    for (std::size_t r = 0; r < count; ++r) across[r] = next[r];
    for (std::size_t e = count; e < size; e += count) {
        for (std::size_t r = 0; r < count; ++r) across[r] = larger(across[r], next[e + r]);
    }
    for (std::size_t e = 0; e < size; e += count) {
        for (std::size_t r = 0; r < count; ++r) next[e + r] -= across[r];
    }
    for (std::size_t e = 0; e < tile.slab; e += lanes<double>) {
        const Pack<double> shifted = load(next + e);
        const Pack<double> floored = shifted > -infinity ? larger(shifted, broadcast(log_floor)) : shifted;
        store(next + e, floored);
        store(beliefs + e, exp_lanes<double>(floored));
    }
    for (std::size_t r = 0; r < count; ++r) across[r] = beliefs[r];
    for (std::size_t e = count; e < size; e += count) {
        for (std::size_t r = 0; r < count; ++r) across[r] += beliefs[e + r];
    }
    for (std::size_t r = 0; r < count; ++r) across[r] = 1 / across[r];
    for (std::size_t e = 0; e < size; e += count) {
        for (std::size_t r = 0; r < count; ++r) beliefs[e + r] *= across[r];
    }
}

inline void update_tile(const TileUpdate& u, const RegionTile& tile, double* scratch, SweepChange& change) {
    double *next = scratch, *beliefs = next + tile.slab, *across = beliefs + tile.slab, *marginals = across + tile.slab;
    const RegionLink* link = u.links + tile.first_link;
    for (std::size_t j = 0; j < tile.links; ++j) {
        for (std::size_t r = 0; r < tile.regions; ++r, ++link) {
            u.projections[link->projection].sum(u.tables + link->table, marginals + j * tile.slab + r, tile.regions);
        }
    }
    change.least_marginal = smaller(change.least_marginal, propose_beliefs(u, tile, marginals, next));
    normalise_beliefs(tile, next, beliefs, across);

    Pack<double> residual{}, growth{}, least = broadcast(1.0);
    for (std::size_t e = 0, at = tile.first_entry; e < tile.slab; e += lanes<double>, at += lanes<double>) {
        const Pack<double> log_belief = load(next + e), belief = load(beliefs + e);
        const auto possible = log_belief > -infinity;
        growth = possible ? larger(growth, log_belief - load(u.log_beliefs + at)) : growth;
        least = possible ? smaller(least, belief) : least;
        store(u.log_beliefs + at, log_belief);
        for (std::size_t m = e; m < tile.links * tile.slab; m += tile.slab) {
            double* message = u.messages + tile.first_message + m;
            const Pack<double> marginal = load(marginals + m);
            store(message, possible ? log_belief - load(message) : Pack<double>{});
            store(marginals + m, belief / marginal);
            residual = possible ? larger(residual, magnitude(belief - marginal)) : residual;
        }
    }
    change.least_marginal = smaller(change.least_marginal, smallest_lane(least));
    change.residual = larger(change.residual, largest_lane(residual));
    change.growth = larger(change.growth, largest_lane(growth));

    link = u.links + tile.first_link;
    for (std::size_t j = 0; j < tile.links; ++j) {
        for (std::size_t r = 0; r < tile.regions; ++r, ++link) {
            u.projections[link->projection].multiply(u.tables + link->table, marginals + j * tile.slab + r,
                                                     tile.regions);
        }
    }
}
