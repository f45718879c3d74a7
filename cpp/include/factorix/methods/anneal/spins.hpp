// Simulated annealing of a binary pairwise model, as spins s = -1 or 1 with  score = sum h_i s_i + sum J_ij s_i s_j.
// Each spin's local field, h_i + sum_j J_ij s_j, is kept, so that a flip that is refused costs one comparison. Replicas
// ride in vector lanes, and Metropolis' thresholds come from a table.
// S. Isakov, I. Zintchenko, T. Ronnow and M. Troyer, Computer Physics Communications 192, 2015.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include <factorix/scores/score_model.hpp>
#include <factorix/support/lanes.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail {

/// More replicas would fill a wider vector, but push the fields of a dense model out of the first-level cache.
inline constexpr std::size_t spin_replicas = 8;
/// The table of thresholds has 2^this entries. It fits that cache too, and reaches nine times the temperature.
inline constexpr int threshold_bits = 12;

/// In single precision, scaled so that the strongest coupling is 1.
struct SpinModel {
    struct Coupling {
        Index other;
        float strength;
    };

    /// `model` is binary and pairwise, and has no zeros.
    explicit SpinModel(const ScoreModel& model) : first(model.num_vars() + 1, 0), couplings(2 * model.num_factors()) {
        const auto coupling_of = [](const double* t) { return ((t[0] - t[1]) + (t[3] - t[2])) / 4; };
        std::vector<double> fields(model.num_vars());
        for (Index i = 0; i < model.num_vars(); ++i) {
            fields[i] = (model.unary_of(i)[1] - model.unary_of(i)[0]) / 2;
            first[i + 1] = first[i] + model.factors_of[i].size();
        }
        double unit = std::numeric_limits<double>::min();
        for (Index f = 0; f < model.num_factors(); ++f) unit = std::max(unit, std::abs(coupling_of(model.table(f))));
        const auto scaled = [&](double value) {
            constexpr double reach = 1e20;  // sums of such numbers neither overflow nor become subnormal
            const double ratio = std::clamp(value / unit, -reach, reach);
            return static_cast<float>(std::abs(ratio) * reach < 1 ? 0 : ratio);
        };
        std::vector<std::size_t> next = first;
        for (Index f = 0; f < model.num_factors(); ++f) {
            const double* t = model.table(f);
            const Index i = model.scope(f)[0], j = model.scope(f)[1];
            fields[i] += ((t[1] - t[0]) + (t[3] - t[2])) / 4;
            fields[j] += ((t[2] - t[0]) + (t[3] - t[1])) / 4;
            couplings[next[i]++] = {j, scaled(coupling_of(t))};
            couplings[next[j]++] = {i, scaled(coupling_of(t))};
        }
        for (const double field : fields) biases.push_back(scaled(field));
    }

    Index size() const { return static_cast<Index>(biases.size()); }
    Span<const Coupling> row(Index i) const { return {couplings.data() + first[i], first[i + 1] - first[i]}; }

    std::vector<std::size_t> first;
    Buffer<Coupling> couplings;
    std::vector<float> biases;
};

/// The replicas of one run. `spins` and `fields` have `spin_replicas` numbers for each spin.
struct SpinReplicas {
    Buffer<float> spins, fields;
    /// Quantiles of the exponential distribution, shuffled. The replicas read neighbouring ones at a random place.
    std::vector<float> thresholds;
};

}  // namespace factorix::detail

#define FACTORIX_KERNELS "factorix/methods/anneal/spins.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail {

class SpinRun {
public:
    /// Starts each replica at random.
    SpinRun(const SpinModel& model, Random random) : model_(model), random_(random) {
        constexpr std::size_t count = std::size_t{1} << threshold_bits;
        for (std::size_t k = 0; k < count; ++k)
            replicas_.thresholds.push_back(static_cast<float>(-std::log((static_cast<double>(k) + 0.5) / count)));
        random_.shuffle(replicas_.thresholds);
        for (std::size_t k = 0; k < spin_replicas; ++k) replicas_.thresholds.push_back(float{replicas_.thresholds[k]});
        replicas_.spins.resize(model.size() * spin_replicas);
        replicas_.fields.resize(replicas_.spins.size());
        for (float& spin : replicas_.spins) spin = random_.below(2) == 0 ? -1 : 1;
    }

    void sweep(double temperature) {
        constexpr std::size_t sweeps_a_refresh = 256;  // rounding builds up in the fields; a refresh costs two sweeps
        if (sweeps_++ % sweeps_a_refresh == 0) FACTORIX_DISPATCH(refresh_fields)(model_, replicas_);
        FACTORIX_DISPATCH(sweep_spins)(model_, replicas_, static_cast<float>(temperature), random_.bits());
    }

    Assignment assignment(std::size_t replica) const {
        Assignment x(model_.size());
        for (Index i = 0; i < x.size(); ++i) x[i] = replicas_.spins[i * spin_replicas + replica] > 0 ? 1 : 0;
        return x;
    }

    /// Enough to rank the replicas, after a sweep.
    std::vector<double> scaled_scores() const {
        std::vector<double> totals(spin_replicas, 0.0);
        for (std::size_t at = 0; at < replicas_.spins.size(); ++at) {
            const double bias = model_.biases[at / spin_replicas];
            totals[at % spin_replicas] += replicas_.spins[at] * (replicas_.fields[at] + bias);
        }
        return totals;
    }

private:
    const SpinModel& model_;
    Random random_;
    SpinReplicas replicas_;
    std::size_t sweeps_ = 0;
};

}  // namespace factorix::detail
