// Importance sampling from mini-buckets. Variables are drawn in reverse order of elimination, each in proportion to
// e^(sum of its bucket's inputs). With N_i the normaliser of that draw, a sample's weight is
//     ln weight = constant + sum_i ln N_i - sum over the messages passed on of m(x),
// and its mean is Z. From weighted mini-buckets no weight exceeds their bound, by Holder's inequality.
// Q. Liu, J. Fisher and A. Ihler, "Probabilistic variational bounds for graphical models", NIPS 2015.
#pragma once
#include <array>
#include <vector>

#include <factorix/methods/wmb/elimination.hpp>
#include <factorix/scores/estimate.hpp>

namespace factorix::detail {

class ImportanceSampler {
public:
    /// `buckets` has made a forward pass, and outlives the sampler.
    ImportanceSampler(const BucketElimination& buckets, std::uint64_t seed)
        : buckets_(buckets), model_(buckets.model()), exact_below_(model_.num_vars(), true) {
        const BucketPlan& plan = buckets.plan();
        for (std::size_t place = 0; place < plan.order().size(); ++place) {
            const Index i = plan.order()[place];
            if (plan.first(place + 1) - plan.first(place) > 1) exact_below_[i] = false;
            for (Index k = plan.first(place); k < plan.first(place + 1) && !exact_below_[i]; ++k) {
                if (!plan.minis()[k].separator.empty()) exact_below_[plan.minis()[k].separator.back()] = false;
            }
        }
        for (std::size_t r = 0; r < runs; ++r) {
            randoms_.emplace_back(seed, r);
            tallies_.push_back({std::vector<double>(model_.unary.size(), 0.0)});
        }
    }

    /// Draws about `samples` more, or fewer if the deadline comes first.
    void draw(double samples, std::size_t threads, const Progress& progress) {
        const double at_once = std::ceil(1e5 / static_cast<double>(sample_batch * (model_.unary.size() + 1)));
        for (double left = std::ceil(samples / (runs * sample_batch)); left > 0 && !progress.out_of_time();
             left -= at_once) {
            const auto run = [&](std::size_t r, std::size_t /*worker*/) {
                Assignment states(model_.num_vars() * sample_batch);
                Buffer<double> chances(model_.unary.size() * sample_batch);
                for (double batch = 0; batch < std::min(left, at_once) && !progress.out_of_time(); ++batch) {
                    draw_one_batch(r, states, chances);
                }
            };
            parallel_for(runs, threads, run, progress);
        }
    }

    Estimate estimate() const { return pooled(model_, tallies_); }

private:
    static constexpr std::size_t runs = 8;
    template <class T>
    using Batch = std::array<T, sample_batch>;

    struct Input {
        const double* table;
        std::size_t stride;
        bool is_message;
        Batch<std::uint32_t> places;
    };

    void draw_one_batch(std::size_t run, Assignment& states, Buffer<double>& chances) {
        Batch<double> log_weights, uniforms;
        log_weights.fill(model_.constant);
        std::vector<Input> inputs;
        for (std::size_t place = model_.num_vars(); place-- > 0;) {
            const Index i = buckets_.plan().order()[place];
            locate_inputs(place, states, inputs);
            double* rows = &chances[model_.offset[i] * sample_batch];
            for (State s = 0; s < model_.states(i); ++s) {
                double* row = rows + s * sample_batch;
                std::fill_n(row, sample_batch, model_.unary_of(i)[s]);
                for (const Input& input : inputs) {
                    const double* table = input.table + s * input.stride;
                    for (std::size_t b = 0; b < sample_batch; ++b) row[b] += table[input.places[b]];
                }
            }
            for (double& uniform : uniforms) uniform = randoms_[run].uniform();
            State* drawn = &states[i * sample_batch];
            FACTORIX_DISPATCH(draw_batch)(rows, model_.states(i), uniforms.data(), drawn, log_weights.data());
            for (const Input& input : inputs) {
                for (std::size_t b = 0; input.is_message && b < sample_batch; ++b) {
                    log_weights[b] -= std::max(input.table[input.places[b] + drawn[b] * input.stride], -1e300);
                }
            }
        }
        record(tallies_[run], log_weights, states, chances);
    }

    void locate_inputs(std::size_t place, const Assignment& states, std::vector<Input>& inputs) const {
        const Index i = buckets_.plan().order()[place];
        inputs.clear();
        buckets_.each_input(place, [&](const double* table, Span<const Index> scope, bool is_message) {
            Input& input = inputs.emplace_back(Input{table, 0, is_message, {}});
            std::uint32_t stride = 1;
            for (const Index j : scope) {
                if (j == i) input.stride = stride;
                if (j != i) FACTORIX_DISPATCH(advance_places)(input.places.data(), &states[j * sample_batch], stride);
                stride *= model_.states(j);
            }
        });
    }

    void record(Tally& tally, Batch<double> weights, const Assignment& states, const Buffer<double>& chances) const {
        tally.samples += sample_batch;
        const double peak = weights[best_state(weights)];
        if (peak == -infinity || peak < tally.log_scale - 40) return;
        if (peak > tally.log_scale) {
            const double shrink = std::exp(tally.log_scale - peak);
            for (double& count : tally.counts) count *= shrink;
            tally.weight *= shrink;
            tally.log_scale = peak;
        }
        tally.weight += FACTORIX_DISPATCH(exponentiate_row)(weights.data(), sample_batch, tally.log_scale, 1);
        for (Index i = 0; i < model_.num_vars(); ++i) {
            // Where nothing below a variable was split, it was drawn from its true conditional, which is less noisy.
            for (State s = 0; s < model_.states(i); ++s) {
                const std::size_t at = model_.offset[i] + s;
                tally.counts[at] += FACTORIX_DISPATCH(weigh_batch)(
                    weights.data(), exact_below_[i] ? &chances[at * sample_batch] : nullptr, &states[i * sample_batch],
                    s);
            }
        }
    }

    const BucketElimination& buckets_;
    const ScoreModel& model_;
    std::vector<bool> exact_below_;
    std::vector<Random> randoms_;
    std::vector<Tally> tallies_;
};

}  // namespace factorix::detail
