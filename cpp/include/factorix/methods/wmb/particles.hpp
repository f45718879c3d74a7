// Sequential Monte Carlo along a mini-bucket elimination. Variables are drawn in reverse order of elimination, each in
// proportion to e^(sum of its bucket's inputs), so that the messages look ahead. With N the normaliser of that draw, a
// bucket multiplies a particle's weight by N / e^(sum of the messages that it sent), which is 1 unless it was split.
// Particles are resampled whenever their weights grow uneven. The mean weight is an unbiased estimate of Z.
// Q. Liu, J. Fisher and A. Ihler, "Probabilistic variational bounds for graphical models", NIPS 2015.
// F. Lindsten, J. Helske and M. Vihola, "Graphical model inference: sequential Monte Carlo meets deterministic
// approximations", NeurIPS 2018.
#pragma once
#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <vector>

#include <factorix/infer/budget.hpp>
#include <factorix/methods/wmb/elimination.hpp>
#include <factorix/scores/barren.hpp>
#include <factorix/scores/estimate.hpp>

namespace factorix::detail {

/// The draws of one particle, in order.
struct ParticleProgram {
    struct Lookup {
        const double* table;
        Span<const Index> scope;
    };
    struct Step {
        Index var;
        std::vector<Lookup> inputs{}, sent{};  ///< `sent` is empty unless the bucket was split.
    };

    /// `buckets` has made a whole forward pass over the core of `whole`. Both outlive the program.
    ParticleProgram(const ScoreModel& whole, const BucketElimination& buckets, const BarrenTail& tail)
        : model(whole), log_start(buckets.model().constant), last_use(whole.num_vars(), 0) {
        const BucketPlan& plan = buckets.plan();
        std::vector<bool> weighs(model.num_vars()), barren(model.num_vars());
        for (std::size_t place = 0; place < plan.order().size(); ++place) {
            const Index i = plan.order()[place], begin = plan.first(place), end = plan.first(place + 1);
            weighs[i] = weighs[i] || end - begin > 1;
            for (Index k = begin; k < end; ++k) {
                const std::vector<Index>& separator = plan.minis()[k].separator;
                if (separator.empty()) log_start += *buckets.message(k);
                if (!separator.empty() && weighs[i]) weighs[separator.back()] = true;
            }
        }
        for (const BarrenTail::Node& node : tail.nodes) barren[node.var] = true;
        for (const bool weighted : {true, false}) {
            for (std::size_t place = plan.order().size(); place-- > 0;) {
                const Index i = plan.order()[place];
                if (weighs[i] == weighted && !barren[i]) add(bucket_step(buckets, place));
            }
            if (weighted) weighted_steps = steps.size();
        }
        for (const auto& [i, f] : tail.nodes) add({i, {{model.table(f), model.scope(f)}}});
    }

    const ScoreModel& model;
    /// First those on which weights depend. The others are drawn from their true conditionals, after all resampling.
    std::vector<Step> steps;
    std::size_t weighted_steps = 0;
    double log_start;
    std::vector<std::size_t> last_use;  ///< Of each variable, among the weighted steps.
    double work = 0;                    ///< For one particle.

private:
    static Step bucket_step(const BucketElimination& buckets, std::size_t place) {
        const BucketPlan& plan = buckets.plan();
        Step step{plan.order()[place]};
        buckets.each_input(
            place, [&](const double* table, Span<const Index> scope) { step.inputs.push_back({table, scope}); });
        const Index begin = plan.first(place), end = plan.first(place + 1);
        for (Index k = begin; end - begin > 1 && k < end; ++k)
            step.sent.push_back({buckets.message(k), plan.minis()[k].separator});
        return step;
    }

    void add(Step step) {
        constexpr double draw_work = 4, axes_a_step = 8;  // an exponential takes four steps, and lanes share the axes
        work += draw_work * model.states(step.var);
        for (const Lookup& input : step.inputs) {
            work += model.states(step.var) + static_cast<double>(input.scope.size()) / axes_a_step;
            for (const Index j : input.scope) last_use[j] = weighted_steps == 0 ? steps.size() : last_use[j];
        }
        steps.push_back(std::move(step));
    }
};

/// One population of particles, from the first variable to the last.
class ParticleSweep {
public:
    /// `count` is a multiple of `sample_batch`.
    ParticleSweep(const ParticleProgram& program, std::size_t count)
        : program_(program),
          model_(program.model),
          count_(count),
          states_(model_.num_vars() * count),
          log_weights_(count),
          weights_(count),
          chances_(model_.most_states() * sample_batch) {}

    /// Adds the particles to `tally` and `reservoir`, unless the deadline comes first.
    void run(Random& random, Tally& tally, Reservoir& reservoir, const Progress& progress) {
        constexpr std::size_t steps_a_poll = 64;
        std::fill(log_weights_.begin(), log_weights_.end(), program_.log_start);
        generations_.assign(1, {});
        live_.clear();
        double peak = reweigh();
        for (std::size_t t = 0; t < program_.weighted_steps && peak > -infinity; ++t) {
            if (t % steps_a_poll == 0) progress.check();
            if (t % steps_a_poll == 0 && progress.out_of_time()) return;
            for (std::size_t first = 0; first < count_; first += sample_batch) draw(program_.steps[t], first, random);
            live_.push_back(program_.steps[t].var);
            if (program_.steps[t].sent.empty()) continue;
            peak = reweigh();
            const double squares = std::inner_product(weights_.begin(), weights_.end(), weights_.begin(), 0.0);
            if (peak == -infinity || 2 * total_ * total_ >= squares * static_cast<double>(count_)) continue;
            resample(t, peak, random);  // the effective number of particles is under half
            peak = reweigh();
        }
        tally.samples += static_cast<double>(count_);
        if (peak > -infinity) record(peak, random, tally, reservoir);
        tally.log_z = tally.log_scale + std::log(tally.weight / tally.samples);
    }

private:
    using Places = std::array<std::uint32_t, sample_batch>;

    /// The particles between two resamplings.
    struct Generation {
        std::vector<std::uint32_t> parents;  ///< In the generation before.
        std::vector<Index> settled;          ///< Variables that no later weight needs, left in this generation's order.
    };

    State* row(Index i) { return &states_[i * count_]; }

    /// Where each particle of a batch is in a table, with variable `own` in state 0. Returns that variable's stride.
    std::size_t locate(Span<const Index> scope, Index own, std::size_t first, Places& places) {
        places.fill(0);
        std::uint32_t stride = 1, own_stride = 0;
        for (const Index j : scope) {
            if (j == own) own_stride = stride;
            if (j != own) FACTORIX_DISPATCH(advance_places)(places.data(), row(j) + first, stride);
            stride *= model_.states(j);
        }
        return own_stride;
    }

    /// Leaves the probabilities that a batch was drawn from in `chances_`.
    void draw(const ParticleProgram::Step& step, std::size_t first, Random& random) {
        const State states = model_.states(step.var);
        Places places;
        for (State s = 0; s < states; ++s)
            std::fill_n(&chances_[s * sample_batch], sample_batch, model_.unary_of(step.var)[s]);
        for (const ParticleProgram::Lookup& input : step.inputs) {
            const std::size_t stride = locate(input.scope, step.var, first, places);
            for (State s = 0; s < states; ++s) {
                const double* table = input.table + s * stride;
                double* scores = &chances_[s * sample_batch];
                for (std::size_t b = 0; b < sample_batch; ++b) scores[b] += table[places[b]];
            }
        }
        std::array<double, sample_batch> uniforms;
        for (double& uniform : uniforms) uniform = random.uniform();
        double* log_weights = step.sent.empty() ? nullptr : &log_weights_[first];
        FACTORIX_DISPATCH(draw_batch)(chances_.data(), states, uniforms.data(), row(step.var) + first, log_weights);
        for (const ParticleProgram::Lookup& message : step.sent) {
            locate(message.scope, no_index, first, places);
            for (std::size_t b = 0; b < sample_batch; ++b)
                log_weights[b] -= std::max(message.table[places[b]], std::numeric_limits<double>::lowest());
        }
    }

    /// Sets `weights_` and `total_` relative to the largest weight, and returns its logarithm.
    double reweigh() {
        const double peak = FACTORIX_DISPATCH(largest_in_row)(log_weights_.data(), count_);
        weights_ = log_weights_;
        if (peak > -infinity) total_ = FACTORIX_DISPATCH(exponentiate_row)(weights_.data(), count_, peak, 1);
        return peak;
    }

    void permute(Index i, const std::vector<std::uint32_t>& from) {
        spare_.assign(row(i), row(i) + count_);
        State* states = row(i);
        for (std::size_t k = 0; k < count_; ++k) states[k] = spare_[from[k]];
    }

    /// Only the variables that later weights need follow their particles now.
    void resample(std::size_t t, double peak, Random& random) {
        const auto needed = [&](Index i) { return program_.last_use[i] > t; };
        const auto settled = std::partition(live_.begin(), live_.end(), needed);
        generations_.back().settled.assign(settled, live_.end());
        live_.erase(settled, live_.end());
        generations_.push_back({systematic_resample(weights_, total_, random), {}});
        for (const Index i : live_) permute(i, generations_.back().parents);
        std::fill(log_weights_.begin(), log_weights_.end(), peak + std::log(total_ / static_cast<double>(count_)));
    }

    /// Gives each surviving particle the states of its ancestors.
    void trace_back() {
        std::vector<std::uint32_t> ancestors(count_);
        std::iota(ancestors.begin(), ancestors.end(), 0U);
        for (std::size_t g = generations_.size() - 1; g > 0; --g) {
            for (std::uint32_t& ancestor : ancestors) ancestor = generations_[g].parents[ancestor];
            for (const Index i : generations_[g - 1].settled) permute(i, ancestors);
        }
    }

    /// A variable drawn after the last weight counts by its probabilities, which are less noisy than its states.
    void record(double peak, Random& random, Tally& tally, Reservoir& reservoir) {
        trace_back();
        const double log_scale = tally.weight > 0 ? std::max(tally.log_scale, peak) : peak;
        const double shrink = tally.weight > 0 ? std::exp(tally.log_scale - log_scale) : 0;
        const double scale = std::exp(peak - log_scale);
        for (double& count : tally.counts) count *= shrink;
        tally.weight = tally.weight * shrink + total_ * scale;
        tally.log_scale = log_scale;
        for (std::size_t t = 0; t < program_.steps.size(); ++t) {
            const Index i = program_.steps[t].var;
            const bool fresh = t >= program_.weighted_steps;
            for (std::size_t first = 0; first < count_; first += sample_batch) {
                if (fresh) draw(program_.steps[t], first, random);
                for (State s = 0; s < model_.states(i); ++s) {
                    const double* chances = fresh ? &chances_[s * sample_batch] : nullptr;
                    tally.counts[model_.offset[i] + s] +=
                        scale * FACTORIX_DISPATCH(weigh_batch)(&weights_[first], chances, row(i) + first, s);
                }
            }
        }
        reservoir.offer(total_ * scale / tally.weight, [&](Random& chooser) {
            const std::size_t k = chooser.choose(weights_.data(), count_, total_);
            auto x = std::make_shared<Assignment>(model_.num_vars());
            for (Index i = 0; i < x->size(); ++i) (*x)[i] = row(i)[k];
            return x;
        });
    }

    const ParticleProgram& program_;
    const ScoreModel& model_;
    std::size_t count_;
    Buffer<State> states_;  // a row for each variable
    std::vector<double> log_weights_, weights_, chances_;
    double total_ = 0;
    std::vector<Generation> generations_;
    std::vector<Index> live_;
    std::vector<State> spare_;
};

/// About `samples` particles, or as many as `budget` allows, in independent runs. `kept` of them are returned.
inline Estimate particle_estimate(const ParticleProgram& program, double samples, std::size_t kept,
                                  const CommonOptions& common, const Budget& budget) {
    constexpr std::size_t runs = 8;  // their spread gives the error to about a quarter
    // Resampling needs a large population, but one that is over 2,048 falls out of the cache. Up to 256 count as
    // working memory. Each run should have time for two sweeps.
    constexpr double most = 2048, working = 256, least_sweeps = 2;
    const double room = std::max(working, common.memory_limit.budget() / (4.0 * runs * program.model.num_vars()));
    const double affordable = std::min(samples, budget.steps_left() / program.work / least_sweeps) / runs;
    const auto count =
        sample_batch * static_cast<std::size_t>(std::max(1.0, std::min({most, room, affordable}) / sample_batch));

    std::vector<Tally> tallies(runs, Tally{std::vector<double>(program.model.unary.size(), 0.0)});
    std::vector<Random> randoms;
    std::vector<Reservoir> reservoirs;
    for (std::size_t r = 0; r < runs; ++r) {
        randoms.emplace_back(common.seed, r);
        reservoirs.emplace_back(kept / runs, Random(common.seed, runs + r));
    }
    std::vector<std::unique_ptr<ParticleSweep>> sweeps(thread_count(common.threads));
    const auto sweep = [&](std::size_t r, std::size_t worker) {
        if (!sweeps[worker]) sweeps[worker] = std::make_unique<ParticleSweep>(program, count);
        sweeps[worker]->run(randoms[r], tallies[r], reservoirs[r], budget.progress());
    };
    const auto round = static_cast<double>(runs * count);
    for (double drawn = 0; drawn < samples && !budget.exhausted(); drawn += round) {
        parallel_for(runs, common.threads, sweep, budget.progress());
        budget.spend(round * program.work);
        budget.progress().report("particles", drawn);
    }
    Estimate out = pooled(program.model, tallies);
    for (const Reservoir& reservoir : reservoirs)
        out.draws.insert(out.draws.end(), reservoir.draws().begin(), reservoir.draws().end());
    return out;
}

}  // namespace factorix::detail
