// The answer of a sampler, which a deterministic approximation may sharpen. Of two estimates whose squared errors are
// a and b, the best mix gives the first the weight b / (a + b), and has the squared error ab / (a + b). The sampler's
// error shows in its runs, and the other's is whatever of their distance that leaves unexplained: the James-Stein rule.
// B. Efron and C. Morris, "Stein's estimation rule and its competitors", JASA 68, 1973.
#pragma once
#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <vector>

#include <factorix/infer/answers.hpp>
#include <factorix/infer/iteration.hpp>
#include <factorix/scores/estimate.hpp>
#include <factorix/scores/submodel.hpp>

namespace factorix::detail {

/// Moves `sampled` to `share` of the way towards `other`. Square roots are mixed, for the errors were measured in them:
/// a trace of one must not swamp a state that is rare in the other.
inline void mix_roots(double* sampled, const double* other, std::size_t count, double share) {
    double total = 0;
    for (std::size_t s = 0; s < count; ++s) {
        const double root = (1 - share) * std::sqrt(sampled[s]) + share * std::sqrt(other[s]);
        total += sampled[s] = root * root;
    }
    for (std::size_t s = 0; s < count; ++s) sampled[s] /= total;
}

/// `request`, with a deadline that leaves time to pool a sampler's runs and lift them to the whole model.
inline Request leaving_time_to_pool(Request request, const Topology& model, std::string_view method) {
    constexpr double steps_an_edge = 60, steps_a_state = 60;
    const double steps = steps_an_edge * model.first_edge(model.num_factors()) +
                         steps_a_state * static_cast<double>(model.total_states());
    request.progress = reserving(request.progress, steps, method);
    return request;
}

class SampledBeliefs : public Beliefs {
public:
    /// A mean Hellinger distance that counts as converged. It is about a point and a half in a probability of one half.
    static constexpr double accurate = 0.01;
    /// Runs that differ by more than this are too few, or too stuck, to vouch for anything.
    static constexpr double credible = 0.025;

    explicit SampledBeliefs(Topology topology) : model_(std::move(topology)) {}

    /// How many draws a sampler keeps for joint marginals: enough to make a small table `accurate`, if they fit in an
    /// eighth of the memory, and in 32 MB, which takes milliseconds to write.
    static std::size_t draws_to_keep(const MemoryLimit& memory, Index vars) {
        return static_cast<std::size_t>(std::min(4096.0, std::min(memory.budget() / 8, 32e6) / (4.0 * vars + 64)));
    }

    /// Takes an estimate that was made on `part` of the model.
    void adopt(const Reduction& part, const Estimate& estimate) {
        part.lift_marginals(estimate.marginals, model_, marginals);
        variances.assign(model_.num_vars(), 0.0);
        for (Index i = 0; i < part.model.num_vars() && part.kept.vars[i] < model_.num_vars(); ++i)
            variances[part.kept.vars[i]] = estimate.variances[i];
        known_log_z = estimate.log_z;
        log_z_error = estimate.log_z_error;
        noise = std::sqrt(estimate.mean_variance);
        info.diagnostics = {{"samples", estimate.samples}, {"sampling_error", noise}};
        auto lifted = std::make_shared<std::vector<State>>();
        lifted->reserve(estimate.draws.size() * model_.num_vars());
        for (const Draw& draw : estimate.draws) {
            if (!draw) continue;
            const Assignment whole = part.lifted(*draw);
            lifted->insert(lifted->end(), whole.begin(), whole.begin() + model_.num_vars());
        }
        draws = std::move(lifted);
        judge();
    }

    /// Mixes in `other`. Its error is taken to be at least `doubt`, or half the noise if that is less, since a smaller
    /// one would not show.
    void sharpen(Span<const double> other, double doubt) {
        const Index n = model_.num_vars();
        std::vector<double> excess(n);
        for (Index i = 0; i < n; ++i) {
            const std::size_t at = model_.state_offset(i);
            excess[i] = squared_hellinger(&other[at], &marginals[at], model_.states(i)) - variances[i];
        }
        const double mean_excess = std::accumulate(excess.begin(), excess.end(), 0.0) / n;
        const double mean_variance = std::accumulate(variances.begin(), variances.end(), 0.0) / n;
        for (Index i = 0; i < n; ++i) {
            if (variances[i] == 0 && excess[i] == 0) continue;
            // A few runs tell little about one variable, so both errors lean on their means.
            const double variance = (3 * variances[i] + mean_variance) / 4;
            const double unseen = noise > credible ? variance / 4 : std::min(variance / 4, doubt * doubt);
            const double bias = std::max(unseen, (excess[i] + mean_excess) / 2);
            const double share = bias > 0 ? variance / (bias + variance) : 1;
            mix_roots(&marginals[model_.state_offset(i)], &other[model_.state_offset(i)], model_.states(i), share);
            variances[i] = share * bias;
        }
        judge();
    }

    /// Only where the draws are many for the size of the table; otherwise clamping does better.
    bool joint(Span<const Index> vars, double* out, const Progress& progress) const override {
        constexpr double fewest_draws = 1000, draws_a_cell = 16;
        const double cells = joint_states(model_.vars_at(vars));
        if (draws && draw_count() < std::max(fewest_draws, draws_a_cell * cells)) return false;
        return estimate_joint(vars, guide && guide->joint(vars, out, progress), out);
    }

    bool factor_belief(Index f, double* out, const Progress& progress) const override {
        return estimate_joint(model_.scope(f), guide && guide->factor_belief(f, out, progress), out);
    }

    /// Rescales a table along each variable in turn until it agrees with the marginals, which rest on far more samples:
    /// iterative proportional fitting. A state that the table gives no weight stays so.
    void fit_margins(Span<const Index> vars, Span<double> table) const override {
        constexpr int most_rounds = 200;  // it is slow only where the table is nearly deterministic
        constexpr double tolerance = 1e-10;
        std::vector<double> sums;
        double change = 1;
        for (int round = 0; round < most_rounds && change > tolerance; ++round) {
            change = 0;
            std::size_t stride = 1;
            for (const Index i : vars) {
                const double* wanted = &marginals[model_.state_offset(i)];
                sums.assign(model_.states(i), 0.0);
                for (std::size_t at = 0; at < table.size(); ++at) sums[at / stride % sums.size()] += table[at];
                double reachable = 0;
                for (State s = 0; s < sums.size(); ++s) reachable += sums[s] > 0 ? wanted[s] : 0;
                for (std::size_t at = 0; at < table.size() && reachable > 0; ++at) {
                    const std::size_t s = at / stride % sums.size();
                    if (table[at] > 0) table[at] = table[at] / sums[s] * (wanted[s] / reachable);
                    change = std::max(change, std::abs(sums[s] - wanted[s]));
                }
                stride *= sums.size();
            }
        }
    }

    /// The root-mean-square Hellinger distance of the samples alone from the truth.
    double noise = infinity;
    std::shared_ptr<const std::vector<State>> draws;  ///< One full assignment after another.
    BeliefsPtr guide;  ///< A run whose joint beliefs sharpen the draws', or stand for them.

private:
    double draw_count() const {
        return draws ? static_cast<double>(draws->size()) / std::max<Index>(model_.num_vars(), 1) : 0;
    }

    void judge() {
        double total = 0;
        for (const double variance : variances) total += std::sqrt(variance);
        info.error = total / std::max<Index>(model_.num_vars(), 1);
        info.converged = noise <= credible && *info.error <= accurate;
    }

    /// `out` holds the guide's belief if `guided`.
    bool estimate_joint(Span<const Index> vars, bool guided, double* out) const {
        const double count = draw_count();
        if (count == 0 && !guided) return false;
        const std::size_t size = table_size(model_.vars_at(vars));
        if (count > 0) {
            std::vector<double> table(size, 0.0);
            for (std::size_t first = 0; first < draws->size(); first += model_.num_vars()) {
                std::size_t at = 0;
                for (std::size_t a = vars.size(); a-- > 0;)
                    at = at * model_.states(vars[a]) + (*draws)[first + vars[a]];
                table[at] += 1 / count;
            }
            if (guided) {
                const double variance = static_cast<double>(size) / (8 * count);  // of a multinomial, in this distance
                mix_roots(table.data(), out, size,
                          variance / std::max(variance, squared_hellinger(table.data(), out, size)));
            }
            std::copy(table.begin(), table.end(), out);
        }
        fit_margins(vars, {out, size});
        return true;
    }

    Topology model_;
};

}  // namespace factorix::detail
