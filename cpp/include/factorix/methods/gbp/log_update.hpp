// The update of one tile of inner regions, as in update.inl, for outer tables that hold logarithms.
#pragma once
#include <algorithm>
#include <cmath>

#include <factorix/methods/gbp/tile_update.hpp>

namespace factorix::detail {

/// Shifts `logs` to a maximum of 0, but not below `floor`, and returns the logarithm of the sum of their exponentials.
inline double shift_to_zero(Span<double> logs, double floor) {
    const double most = *std::max_element(logs.begin(), logs.end());
    double total = 0;
    for (double& entry : logs) {
        if (entry > -infinity) entry = std::max(entry - most, floor);
        total += std::exp(entry);
    }
    return std::log(total);
}

inline void update_tile_in_logs(const TileUpdate& u, const RegionTile& tile, double floor, double* scratch,
                                SweepChange& change) {
    const std::size_t states = tile.states, step = tile.regions;
    double *next = scratch, *log_totals = next + states, *marginals = log_totals + tile.links;
    for (std::size_t r = 0; r < tile.regions; ++r) {
        const RegionLink* links = u.links + tile.first_link + r;
        double* messages = u.messages + tile.first_message + r;
        std::fill_n(next, states, 0);
        for (std::size_t j = 0; j < tile.links; ++j) {
            double* marginal = marginals + j * states;
            u.projections[links[j * step].projection].log_sum(u.tables + links[j * step].table, {marginal, states});
            log_totals[j] = shift_to_zero({marginal, states}, -infinity);
            for (std::size_t k = 0; k < states; ++k) next[k] += marginal[k] - messages[j * tile.slab + k * step];
        }
        for (std::size_t k = 0, at = tile.first_entry + r; k < states; ++k, at += step) {
            const double old = u.log_beliefs[at], proposal = u.weight[at] * next[k] + u.keep[at] * u.tangent[at];
            next[k] = old > -infinity ? proposal + u.damping * (old - proposal) : old;
        }
        const double log_total = shift_to_zero({next, states}, floor);
        for (std::size_t k = 0, at = tile.first_entry + r; k < states; ++k, at += step) {
            if (next[k] > -infinity) change.growth = std::max(change.growth, next[k] - u.log_beliefs[at]);
            u.log_beliefs[at] = next[k];
        }
        for (std::size_t j = 0; j < tile.links; ++j) {
            double* marginal = marginals + j * states;
            for (std::size_t k = 0; k < states; ++k) {
                const double gap = std::exp(next[k] - log_total) - std::exp(marginal[k] - log_totals[j]);
                change.residual = std::max(change.residual, std::abs(gap));
                marginal[k] = next[k] > -infinity ? next[k] - marginal[k] : 0;
                change.growth = std::max(change.growth, next[k] > floor ? std::abs(marginal[k]) : 0);
                messages[j * tile.slab + k * step] += marginal[k];
            }
            u.projections[links[j * step].projection].add(u.tables + links[j * step].table, marginal, 1);
        }
    }
}

}  // namespace factorix::detail
