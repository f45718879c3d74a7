// The sweeps of mean field. Variables of one colour share no factor, so they are updated together, tile by tile.
// Most variables settle long before the slowest, so a sweep skips those whose neighbours have all stood still.
#pragma once
#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include <factorix/infer/iteration.hpp>
#include <factorix/methods/mean_field/plan.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail {

class MeanFieldAscent {
public:
    /// `unaries` is from `log_unaries`, with minus infinity for each state that is ruled out.
    MeanFieldAscent(const Model& model, const MeanFieldPlan& plan, Buffer<double> unaries, std::size_t threads,
                    const Progress& progress)
        : beliefs(unaries.size()),
          model_(model),
          plan_(plan),
          unaries_(std::move(unaries)),
          threads_(plan.work < 5 * steps_a_task ? 1 : thread_count(threads)),
          progress_(progress),
          workspaces_(threads_),
          stale_(model.num_vars()) {}

    /// Makes the next sweep skip no variable.
    void wake_all() {
        for (Index i = 0; i < model_.num_vars(); ++i) wake(i);
    }

    /// Returns the largest change. One within the tolerance is confirmed by a sweep that skips nothing.
    double sweep(bool hard_spin, const IterationOptions& options) {
        const double change = sweep_stale(hard_spin, options);
        if (change > options.tol) return change;
        wake_all();
        return sweep_stale(hard_spin, options);
    }

    /// The entropy plus the expected log score, without the model's constant factors.
    double bound() {
        Buffer<double> logs(beliefs.size());
        log_entries(beliefs.data(), logs.data(), logs.size());
        double total = 0;
        for (std::size_t k = 0; k < beliefs.size(); ++k) {
            if (beliefs[k] > 0) total += beliefs[k] * (unaries_[k] - logs[k]);
        }
        std::vector<double> means;
        for (std::size_t p = 0; p < model_.num_vars(); ++p) {  // each factor is counted at its fastest variable
            const Index i = plan_.colours.items[p];
            means.assign(model_.states(i), 0);
            for (std::size_t k = plan_.pair_begin[p]; k < plan_.pair_begin[p + 1]; ++k) {
                if (plan_.pairs[k].is_fastest)
                    expect(plan_.pairs[k], model_.states(i), plan_.logs.data(), means.data());
            }
            for (std::size_t k = plan_.other_begin[p]; k < plan_.other_begin[p + 1]; ++k) {
                const Index f = plan_.others[k];
                if (model_.scope(f)[0] == i) expect(f, i, plan_.logs.data(), means.data(), workspaces_[0].weights);
            }
            const double* belief = &beliefs[model_.state_offset(i)];
            for (State s = 0; s < means.size(); ++s) total += belief[s] > 0 ? belief[s] * means[s] : 0;
        }
        return total;
    }

    Buffer<double> beliefs;
    /// What stands for the logarithm of a zero.
    double forbidden = -infinity;

private:
    /// A task is worth handing to another thread, and its fields stay in cache.
    static constexpr double steps_a_task = 1e4, most_variables_a_task = 512;
    /// Stands for a product of positive beliefs that has underflowed, which must not hide a forbidden entry.
    static constexpr double least_weight = 1e-300;
    /// Stands for a belief of 0 in a geometric mean, so that a state that had no weight may gain some.
    static constexpr double revived = 1e-3;

    struct alignas(64) Workspace {
        std::vector<double> fields, weights, sums;
        std::vector<std::size_t> positions;
        double change = 0;
    };

    double sweep_stale(bool hard_spin, const IterationOptions& options) {
        const double grain =
            std::clamp(steps_a_task * model_.num_vars() / (plan_.work + 1), 1.0, most_variables_a_task);
        for (std::size_t c = 0; c < plan_.colours.size(); ++c) {
            const std::size_t first = plan_.colours.starts[c];
            const auto tile = [&](std::size_t begin, std::size_t end, std::size_t worker) {
                if (!progress_.out_of_time())
                    update(first + begin, first + end, hard_spin, options, workspaces_[worker]);
            };
            parallel_ranges(plan_.colours.starts[c + 1] - first, static_cast<std::size_t>(grain), threads_, tile,
                            progress_);
        }
        double change = 0;
        for (Workspace& space : workspaces_) change = std::max(change, std::exchange(space.change, 0));
        return change;
    }

    /// Sets `weights` to the product of the beliefs of factor f's variables other than i.
    void weigh_others(Index f, Index i, std::vector<double>& weights) const {
        weights.resize(model_.table(f).size() / model_.states(i));
        weights[0] = 1;
        std::size_t size = 1;
        for (const Index j : model_.scope(f)) {
            if (j == i) continue;
            for (State s = model_.states(j); s-- > 0;) {
                const double belief = beliefs[model_.state_offset(j) + s];
                for (std::size_t k = 0; k < size; ++k) {
                    weights[s * size + k] =
                        belief > 0 && weights[k] > 0 ? std::max(belief * weights[k], least_weight) : 0;
                }
            }
            size *= model_.states(j);
        }
    }

    /// Adds to `field`, for each state of i, the logarithm of the mean of factor f, whose table holds logarithms.
    void add_log_mean(Index f, Index i, double* field, std::vector<double>& weights) const {
        weigh_others(f, i, weights);
        std::vector<Wide> means(model_.states(i));
        AxisView(model_, f, i).each([&](std::size_t at, std::size_t s, std::size_t rest) {
            means[s] += model_.wide(f, at) * weights[rest];
        });
        for (State s = 0; s < means.size(); ++s) field[s] += means[s].log();
    }

    /// Adds to `means`, for each state of i, the mean of factor f's `numbers` under the other variables' beliefs.
    void expect(Index f, Index i, const double* numbers, double* means, std::vector<double>& weights) const {
        weigh_others(f, i, weights);
        const State states = model_.states(i);
        const std::size_t stride = stride_of(model_, f, i), size = weights.size();
        const double* entry = numbers + model_.table_offset(model_.table_id(f));
        for (std::size_t first = 0; first < size; first += stride) {
            for (State s = 0; s < states; ++s) {
                double sum = 0;
                for (std::size_t k = first; k < first + stride; ++k, ++entry) {
                    sum += weights[k] > 0 ? weights[k] * std::max(*entry, forbidden) : 0;
                }
                means[s] += sum;
            }
        }
    }

    void expect(const MeanFieldPlan::Pair& pair, State states, const double* numbers, double* means) const {
        const double *table = numbers + pair.table, *other = &beliefs[pair.other];
        if (states == 2 && pair.other_states == 2) {
            means[0] += table[0] * other[0] + table[pair.is_fastest ? 2 : 1] * other[1];
            means[1] += table[pair.is_fastest ? 1 : 2] * other[0] + table[3] * other[1];
        } else if (pair.is_fastest) {
            for (State t = 0; t < pair.other_states; ++t, table += states) {
                const double weight = other[t];
                for (State s = 0; s < states; ++s) means[s] += table[s] * weight;
            }
        } else {
            for (State s = 0; s < states; ++s, table += pair.other_states) {
                double sum = 0;
                for (State t = 0; t < pair.other_states; ++t) sum += table[t] * other[t];
                means[s] += sum;
            }
        }
    }

    /// Adds to `field` the logarithm of the update of the variable at `position`.
    void add_field(std::size_t position, bool hard_spin, double* field, Workspace& space) const {
        const Index i = plan_.colours.items[position];
        const State states = model_.states(i);
        const double* numbers = hard_spin ? model_.numbers().data() : plan_.logs.data();
        const std::size_t first_pair = plan_.pair_begin[position], end_pair = plan_.pair_begin[position + 1];
        const std::size_t first_other = plan_.other_begin[position], end_other = plan_.other_begin[position + 1];
        if (hard_spin) space.sums.assign((end_pair - first_pair + end_other - first_other) * states, 0);
        double* means = hard_spin ? space.sums.data() : field;
        const std::size_t step = hard_spin ? states : 0;
        for (std::size_t k = first_pair; k < end_pair; ++k, means += step)
            expect(plan_.pairs[k], states, numbers, means);
        for (std::size_t k = first_other; k < end_other; ++k, means += step) {
            if (hard_spin && model_.in_logs(plan_.others[k])) {
                add_log_mean(plan_.others[k], i, field, space.weights);
                std::fill_n(means, states, 1.0);
            } else {
                expect(plan_.others[k], i, numbers, means, space.weights);
            }
        }
        if (!hard_spin) return;
        log_entries(space.sums.data(), space.sums.data(), space.sums.size());
        for (std::size_t k = 0; k < space.sums.size(); k += states) {
            for (State s = 0; s < states; ++s) field[s] += space.sums[k + s];
        }
    }

    void wake(Index i) { stale_[i].store(true, std::memory_order_relaxed); }

    void wake_neighbours(std::size_t position) {
        for (std::size_t k = plan_.pair_begin[position]; k < plan_.pair_begin[position + 1]; ++k)
            wake(plan_.pairs[k].neighbour);
        for (std::size_t k = plan_.other_begin[position]; k < plan_.other_begin[position + 1]; ++k) {
            for (const Index j : model_.scope(plan_.others[k])) wake(j);
        }
    }

    void update(std::size_t begin, std::size_t end, bool hard_spin, const IterationOptions& options, Workspace& space) {
        const double damping = options.damping;
        std::size_t size = 0;
        space.positions.clear();
        for (std::size_t p = begin; p < end; ++p) {
            const Index i = plan_.colours.items[p];
            if (!stale_[i].load(std::memory_order_relaxed)) continue;
            stale_[i].store(false, std::memory_order_relaxed);
            space.positions.push_back(p);
            size += model_.states(i);
        }
        space.fields.resize(size);
        double* field = space.fields.data();
        for (const std::size_t p : space.positions) {
            const Index i = plan_.colours.items[p];
            const State states = model_.states(i);
            const double* old = &beliefs[model_.state_offset(i)];
            for (State s = 0; s < states; ++s) field[s] = unaries_[model_.state_offset(i) + s];
            add_field(p, hard_spin, field, space);
            double most = *std::max_element(field, field + states);
            if (most == -infinity) {  // only by underflow; the belief stays, and the run cannot converge
                log_entries(old, field, states);
                most = 0;
                space.change = 1;
            }
            for (State s = 0; s < states; ++s) field[s] -= most;
            for (State s = 0; damping > 0 && s < states; ++s) {
                field[s] = (1 - damping) * field[s] + damping * std::log(old[s] > 0 ? old[s] : revived);
            }
            field += states;
        }
        exp_entries(space.fields.data(), space.fields.data(), size);
        field = space.fields.data();
        for (const std::size_t p : space.positions) {
            double change = 0;
            const Index i = plan_.colours.items[p];
            double* belief = &beliefs[model_.state_offset(i)];
            scale_to_one(field, model_.states(i));
            for (State s = 0; s < model_.states(i); ++s, ++field) {
                change = std::max(change, std::abs(*field - belief[s]));
                belief[s] = *field;
            }
            space.change = std::max(space.change, change);
            if (change < options.tol / 8) continue;  // even with those of several neighbours, it would be within `tol`
            wake_neighbours(p);
            if (damping > 0) wake(i);
        }
    }

    const Model& model_;
    const MeanFieldPlan& plan_;
    Buffer<double> unaries_;
    std::size_t threads_;
    const Progress& progress_;
    std::vector<Workspace> workspaces_;
    std::vector<std::atomic<bool>> stale_;
};

}  // namespace factorix::detail
