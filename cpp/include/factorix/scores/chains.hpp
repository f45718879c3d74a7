// Sixteen Gibbs chains, one in each vector lane, each at its own inverse temperature: P(x) ~ e^(beta score(x)).
// Annealing and tempering both run on them. A zero becomes a finite penalty, so that a chain can cross it.
#pragma once
#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include <factorix/graph/colouring.hpp>
#include <factorix/scores/score_model.hpp>
#include <factorix/support/lanes.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail {

inline constexpr std::size_t chain_count = max_lanes<float>;

/// For each variable in turn, the terms of its score relative to its state 0.
class ChainProgram {
public:
    struct Step {
        Index var;
        State states;
        Index links, lookups;  ///< How many of each it consumes.
    };
    /// A table, read along the variable at the other variables' states.
    struct Lookup {
        std::size_t table;
        std::uint32_t stride, others;
    };
    struct Axis {
        Index var;
        std::int32_t stride;
    };

    /// A zero scores `penalty` less than anything else in its table.
    ChainProgram(const ScoreModel& source, double penalty) : model_(softened(source, penalty)) {
        const ScoreModel& model = model_;
        std::unordered_map<std::size_t, std::size_t> converted;
        for (Index f = 0; f < model.num_factors(); ++f) {
            const auto [known, fresh] = converted.emplace(model.tables[f].offset, tables.size());
            table_at_.push_back(known->second);
            const double peak = fresh ? peak_of(model.entries(f)) : 0;
            for (std::size_t at = 0, size = fresh ? model.dense_size(f) : 0; at < size; ++at)
                tables.push_back(static_cast<float>(model.entry(f, at) - peak));
        }
        // Colour by colour, successive updates are independent, and the processor overlaps them.
        const auto colours =
            greedy_colouring(model.num_vars(), model.num_factors(), [&](Index i) { return model.factors_of[i]; });
        const auto classes = group_by(colours);
        for (const Index i : classes.items) add_step(i);
    }

    /// With its zeros softened.
    const ScoreModel& model() const { return model_; }
    /// Steps in a sweep, of a nanosecond or two each.
    double work() const { return work_; }
    /// How far single precision may put a variable's scores out.
    double rounding() const {
        float most = 0;
        for (const float coefficient : coefficients) most = std::max(most, std::abs(coefficient));
        return most * std::numeric_limits<float>::epsilon();
    }

    std::vector<Step> steps;
    /// A link is a binary neighbour, whose factor is linear in its state and needs no table.
    std::vector<Index> links;
    /// For each step and state after the first: a constant, then a slope for each link.
    std::vector<float> coefficients;
    std::vector<Lookup> lookups;
    std::vector<Axis> axes;
    std::vector<float> tables;

private:
    void add_step(Index i) {
        Step step{i, model_.states(i), 0, 0};
        struct Link {
            Index factor;
            std::size_t stride, other_stride;
        };
        std::vector<Link> linear;
        for (const Index f : model_.factors_of[i]) {
            const Span<const Index> scope = model_.scope(f);
            const auto stride = static_cast<std::uint32_t>(stride_of(model_, f, i));
            const Index other = scope[scope[0] == i ? 1 : 0];
            if (scope.size() == 2 && model_.states(other) == 2) {
                linear.push_back({f, stride, stride_of(model_, f, other)});
                links.push_back(other);
                ++step.links;
                continue;
            }
            for (const Index j : scope) {
                if (j != i) axes.push_back({j, static_cast<std::int32_t>(stride_of(model_, f, j))});
            }
            lookups.push_back({table_at_[f], stride, static_cast<std::uint32_t>(scope.size() - 1)});
            ++step.lookups;
        }
        for (std::size_t s = 1; s < step.states; ++s) {
            const std::size_t first = coefficients.size();
            coefficients.push_back(0);
            double constant = model_.unary_of(i)[s] - model_.unary_of(i)[0];
            for (const auto& [f, stride, other] : linear) {
                const double at_zero = model_.entry(f, s * stride) - model_.entry(f, 0);
                const double at_one = model_.entry(f, s * stride + other) - model_.entry(f, other);
                constant += at_zero;
                coefficients.push_back(static_cast<float>(at_one - at_zero));
            }
            coefficients[first] = static_cast<float>(constant);
        }
        steps.push_back(step);
        work_ += step.states * (3 + 0.4 * step.links + 6.0 * step.lookups);
    }

    ScoreModel model_;
    std::vector<std::size_t> table_at_;
    double work_ = 20;
};

/// What one sweep reads and writes.
struct ChainSweep {
    std::int32_t* states;  ///< `chain_count` for each variable.
    float* scratch;
    std::array<float, chain_count> betas, gains;
    std::array<std::uint32_t, chain_count> seeds;
    /// If not null, gets the conditional probabilities of the chain `watched` added, by state.
    double* tally;
    std::size_t watched;
};

}  // namespace factorix::detail

#define FACTORIX_KERNELS "factorix/scores/chains.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail {

class Chains {
public:
    /// Starts each chain at a uniformly random assignment.
    Chains(const ChainProgram& program, Random source)
        : random(source), program_(program), scratch_(2 * chain_count * program.model().most_states()) {
        for (const State states : program.model().graph.states) {
            for (std::size_t lane = 0; lane < chain_count; ++lane)
                states_.push_back(static_cast<std::int32_t>(random.below(states)));
        }
    }

    void sweep(double* tally = nullptr, std::size_t watched = 0) {
        ChainSweep job{states_.data(), scratch_.data(), betas, {}, {}, tally, watched};
        for (std::uint32_t& seed : job.seeds) seed = static_cast<std::uint32_t>(random.bits());
        FACTORIX_DISPATCH(sweep_chains)(program_, job);
        for (std::size_t lane = 0; lane < chain_count; ++lane) scores[lane] += job.gains[lane];
    }

    Assignment assignment(std::size_t lane) const {
        Assignment x(states_.size() / chain_count);
        for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<State>(states_[i * chain_count + lane]);
        return x;
    }

    void set(Index i, std::size_t lane, State state) {
        states_[i * chain_count + lane] = static_cast<std::int32_t>(state);
    }

    void assign(std::size_t lane, const Assignment& x, double score) {
        for (Index i = 0; i < x.size(); ++i) set(i, lane, x[i]);
        scores[lane] = score;
    }

    /// Each chain takes the states of the one that `from` names.
    void permute(const std::vector<std::uint32_t>& from) {
        const auto rearrange = [&](auto* values) {
            std::array<std::decay_t<decltype(*values)>, chain_count> before;
            std::copy_n(values, chain_count, before.begin());
            for (std::size_t lane = 0; lane < chain_count; ++lane) values[lane] = before[from[lane]];
        };
        for (std::size_t at = 0; at < states_.size(); at += chain_count) rearrange(&states_[at]);
        rearrange(scores.data());
    }

    /// Sweeps follow `scores` by differences in single precision, which drift until this is called.
    void rescore() {
        for (std::size_t lane = 0; lane < chain_count; ++lane)
            scores[lane] = program_.model().score(assignment(lane).data());
    }

    std::array<float, chain_count> betas{};
    std::array<double, chain_count> scores{};
    Random random;

private:
    const ChainProgram& program_;
    Buffer<std::int32_t> states_;
    Buffer<float> scratch_;
};

}  // namespace factorix::detail
