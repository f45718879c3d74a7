// Simulated annealing (S. Kirkpatrick, C. Gelatt and M. Vecchi, Science 220, 1983), with temperatures that are set from
// the model. A binary pairwise model runs as spins, and any other on the Gibbs chains. A zero becomes a finite penalty.
#pragma once
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/methods/anneal/spins.hpp>
#include <factorix/methods/search/state.hpp>
#include <factorix/scores/chains.hpp>

namespace factorix::detail {

/// The lowest and the highest decile of some sizes, so that a few extremes do not count. Both are 1 if there are none.
struct Deciles {
    double low = 1, high = 1;

    explicit Deciles(std::vector<double> sizes) {
        sizes.erase(std::remove(sizes.begin(), sizes.end(), 0.0), sizes.end());
        if (sizes.empty()) return;
        const auto decile = [&](std::size_t k) {
            const auto at = sizes.begin() + static_cast<std::ptrdiff_t>(sizes.size() * k / 10);
            std::nth_element(sizes.begin(), at, sizes.end());
            return *at;
        };
        low = decile(1);
        high = decile(9);
    }
};

/// Of the differences between the best and the worst finite entry of each table.
inline Deciles table_ranges(const ScoreModel& model) {
    std::vector<double> ranges;
    const auto add = [&](Span<const double> values) {
        const double range = finite_range(values);
        if (range > rounding_of(peak_of(values))) ranges.push_back(range);
    };
    for (Index f = 0; f < model.num_factors(); ++f) add(model.entries(f));
    for (Index i = 0; i < model.num_vars(); ++i) add(model.unary_of(i));
    return Deciles(std::move(ranges));
}

class Annealing {
public:
    struct Outcome {
        std::vector<Assignment> ends;  ///< Of each replica.
        std::size_t best, sweeps;
    };

    /// `model` must outlive it. `random` draws the penalty for a zero, as no one size suits every model.
    Annealing(const ScoreModel& model, Random& random) {
        const bool spins = is_binary_pairwise(model);
        if (!spins || model.has_zeros()) ranges_ = table_ranges(model);
        const double penalty = ranges_.high * (least_penalty + (most_penalty - least_penalty) * random.uniform());
        if (!spins) {
            program_.emplace(model, penalty);
            return;
        }
        model.has_zeros() ? spins_.emplace(softened(model, penalty)) : spins_.emplace(model);
        std::vector<double> spreads, weakest;
        for (Index i = 0; i < spins_->size(); ++i) {
            double squares = 0, least = infinity;
            for (const SpinModel::Coupling& c : spins_->row(i)) {
                squares += double{c.strength} * c.strength;
                least = c.strength == 0 ? least : std::min<double>(least, std::abs(c.strength));
            }
            spreads.push_back(std::sqrt(squares));
            weakest.push_back(squares > 0 ? least : 0);
        }
        ranges_ = Deciles(std::move(spreads));
        weakest_ = Deciles(std::move(weakest)).low;
    }

    /// The memory that it takes beyond a copy of the model: the chains expand each distinct smoothness term.
    static double bytes(const ScoreModel& model) {
        double entries = 0;
        for (Index f = 0; f < model.num_factors(); ++f) {
            if (model.tables[f].band > 0 && !model.repeats_table(f))
                entries += static_cast<double>(model.dense_size(f));
        }
        return entries * sizeof(float);
    }

    /// Measured, for constructing it.
    static double setup_steps(const ScoreModel& model) {
        constexpr double steps_a_variable_of_a_factor = 20;
        return steps_a_variable_of_a_factor * static_cast<double>(model.factors_of.total());
    }

    /// The assignments that one run gives.
    std::size_t replicas() const { return spins_ ? spin_replicas : chain_count; }
    /// For one sweep of them all.
    double sweep_steps() const {
        if (!spins_) return program_->work();
        return spin_steps * spins_->size() + coupling_steps * static_cast<double>(spins_->couplings.size());
    }

    /// It cools faster if the deadline demands it.
    Outcome run(double sweeps, Random random, const Progress& progress) const {
        return spins_ ? run_spins(sweeps, random, progress) : run_chains(sweeps, random, progress);
    }

private:
    /// In units of a large table's range: a zero must be about as hard to cross as other barriers.
    static constexpr double least_penalty = 0.5, most_penalty = 2.5;
    static constexpr double spin_steps = 1, coupling_steps = 0.2;

    /// Calls `sweep(done)` as `done` goes from 0 to 1, and returns how often.
    template <class Sweep>
    std::size_t cool(double sweeps, const Progress& progress, const Sweep& sweep) const {
        constexpr double steps_a_poll = 2e4;  // against which the clock costs nothing
        const double seconds = progress.seconds_left(), stride = std::ceil(steps_a_poll / sweep_steps());
        double count = 0;
        for (double done = 0, late = 0, unpolled = 0; done < 1;) {
            if (++unpolled >= stride) {
                unpolled = 0;
                progress.check();
                if (seconds < infinity) late = seconds > 0 ? 1 - progress.seconds_left() / seconds : 1;
            }
            done = std::min(std::max(++count / sweeps, late), 1.0);
            sweep(done);
        }
        return static_cast<std::size_t>(count);
    }

    template <class Run>
    static Outcome outcome(const Run& run, Span<const double> scores, std::size_t sweeps) {
        Outcome made{{}, best_state(scores), sweeps};
        for (std::size_t replica = 0; replica < scores.size(); ++replica) made.ends.push_back(run.assignment(replica));
        return made;
    }

    /// Spins freeze at about the spread of their local fields, sqrt(sum_j J_ij^2): exactly there in the model of
    /// Sherrington and Kirkpatrick, and lower on lattices. They still mix quickly at half of it, and little changes
    /// below an eighth of it, so a short last part settles the weakest couplings.
    Outcome run_spins(double sweeps, Random random, const Progress& progress) const {
        constexpr double first = 0.47, last = 1.0 / 8, main_part = 0.93;
        const double hot = first * ranges_.high, cold = last * ranges_.low, frozen = last * std::min(cold, weakest_);
        SpinRun run(*spins_, random);
        const std::size_t made = cool(sweeps, progress, [&](double done) {
            run.sweep(done < main_part ? hot * std::pow(cold / hot, done / main_part)
                                       : cold * std::pow(frozen / cold, (done - main_part) / (1 - main_part)));
        });
        return outcome(run, run.scaled_scores(), made);
    }

    /// With no theory of where a general model freezes, each chain draws its own range: it starts between twice and a
    /// fifth of a large table's range, and ends at a tenth of a range between the small and the fairly large.
    Outcome run_chains(double sweeps, Random random, const Progress& progress) const {
        constexpr double hottest = 2, decade = 10, fairly_large = 0.7, temperatures = 500;
        Chains chains(*program_, Random(random.bits()));
        std::array<double, chain_count> hot{}, cold{};
        for (std::size_t lane = 0; lane < chain_count; ++lane) {
            hot[lane] = hottest * ranges_.high / std::pow(decade, random.uniform());
            cold[lane] = ranges_.low * std::pow(ranges_.high / ranges_.low, fairly_large * random.uniform()) / decade;
        }
        double next = 0;
        const std::size_t made = cool(sweeps, progress, [&](double done) {
            for (std::size_t lane = 0; done >= next && lane < chain_count; ++lane)
                chains.betas[lane] = static_cast<float>(std::pow(hot[lane] / cold[lane], done) / hot[lane]);
            if (done >= next) next = done + 1 / temperatures;
            chains.sweep();
        });
        chains.rescore();
        return outcome(chains, {chains.scores.data(), chain_count}, made);
    }

    std::optional<SpinModel> spins_;
    std::optional<ChainProgram> program_;
    Deciles ranges_{{}};  // of the tables or, for spins, of the local fields
    double weakest_ = 1;  // coupling of a spin
};

}  // namespace factorix::detail
