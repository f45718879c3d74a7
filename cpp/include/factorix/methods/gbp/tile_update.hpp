// What the update of a tile of inner regions reads, writes and reports.
#pragma once
#include <algorithm>

#include <factorix/infer/log_tables.hpp>
#include <factorix/methods/gbp/plan.hpp>

namespace factorix::detail {

/// No belief of a possible state falls below e^log_floor; any further pull on it is kept in the messages.
inline constexpr double log_floor = -200;

struct alignas(64) SweepChange {
    double residual = 0;        ///< The largest gap between a new inner belief and the marginal of an outer one.
    double growth = 0;          ///< The largest rise of a log belief: a tiny belief that still grows has not settled.
    double least_marginal = 1;  ///< Or belief, of a possible state. A sweep in logarithms leaves it at 1.

    void include(const SweepChange& other) {
        residual = std::max(residual, other.residual);
        growth = std::max(growth, other.growth);
        least_marginal = std::min(least_marginal, other.least_marginal);
    }
};

struct TileUpdate {
    const RegionLink* links;
    const Projection* projections;
    const double *weight, *keep, *tangent;
    double *tables, *messages, *log_beliefs;
    double damping;
};

}  // namespace factorix::detail
