// The state of one run of generalized BP. With m_ba the log message from inner region b to outer region a,
//     Q_a  ~  psi_a exp(sum_b m_ba)
//     m_ab = ln (Q_a summed onto b) - m_ba
//     ln Q_b = (sum_a m_ab + (c'_b - c_b) ln R_b) / (n_b + c'_b)
//     m_ba = ln Q_b - m_ab
// where c'_b is the part of the counting number that the inner loop keeps, and R_b the tangent point for the rest.
// The messages are the state. Q_a is kept as plain numbers and rescaled in place, so that an update takes logarithms
// of small tables only; it is rebuilt from the messages now and then, which brings back whatever had underflowed.
// That moves a message by a few hundred in a sweep at most, so a model with larger energies keeps Q_a in logarithms.
#pragma once
#include <algorithm>
#include <cassert>
#include <cmath>
#include <deque>
#include <numeric>
#include <optional>
#include <vector>

#include <factorix/methods/gbp/log_update.hpp>
#include <factorix/model/evidence.hpp>
#include <factorix/support/random.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail {

/// What a warm start needs.
struct RegionMessages {
    Buffer<double> messages;
    /// Of the inner regions, up to a constant; minus infinity for padding and for states that zeros rule out.
    Buffer<double> log_beliefs;
};

}  // namespace factorix::detail

#define FACTORIX_KERNELS "factorix/methods/gbp/update.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail {

class RegionRun {
public:
    /// Starts from uniform messages. Throws `ImpossibleEvidence` if the zeros leave some region no state.
    RegionRun(const RegionPlan& plan, Buffer<double> log_potentials, std::size_t threads, Progress progress)
        : tables(log_potentials.size()),
          plan_(plan),
          log_potentials_(std::move(log_potentials)),
          threads_(plan.table_begin.back() < steps_a_task ? 1 : thread_count(threads)),
          progress_(std::move(progress)),
          scratch_(threads_ * plan.scratch_entries, 1.0),
          changes_(threads_) {
        state.messages.assign(plan.message_entries, 0);
        state.log_beliefs.assign(plan.inner_entries, -infinity);
        for (const RegionTile& tile : plan.tiles) {
            std::fill_n(&state.log_beliefs[tile.first_entry], tile.regions * tile.states, 0);
        }
        if (std::count(log_potentials_.begin(), log_potentials_.end(), -infinity) > 0) propagate_zeros();
    }

    void randomise(Random random) {
        for (double& message : state.messages) message = std::log(1 - random.uniform());
        for (double& log_belief : state.log_beliefs) log_belief += std::log(1 - random.uniform());
    }

    /// Takes over the messages of a run with other evidence.
    void resume(const RegionMessages& earlier) {
        state.messages = earlier.messages;
        for (std::size_t e = 0; e < plan_.inner_entries; ++e) {
            if (earlier.log_beliefs[e] > -infinity) state.log_beliefs[e] += earlier.log_beliefs[e];
        }
    }

    /// Starts again, with the inner beliefs and their messages firmly for the states that are now the likeliest.
    void polarise() {
        constexpr double disfavoured = -8;  // a belief of 3e-4: deep in one phase, yet able to recover
        for (const RegionTile& tile : plan_.tiles) {
            for (std::size_t e = 0; e < tile.slab; ++e) {
                double& log_belief = state.log_beliefs[tile.first_entry + e];
                if (log_belief < 0 && log_belief > -infinity) log_belief = disfavoured;
                for (std::size_t m = e; m < tile.links * tile.slab; m += tile.slab) {
                    state.messages[tile.first_message + m] = log_belief < 0 ? -1 : 0;
                }
            }
        }
    }

    /// From now on sweeps work in logarithms, and hold the log beliefs above `floor`.
    void use_logs(double floor) {
        floor_in_logs_ = floor;
        log_sums_.resize(plan_.graph.outer.size());
    }

    /// Makes the outer beliefs from the messages.
    void rebuild() {
        gather_logs();
        const Index count = plan_.graph.outer.size();
        const auto exponentiate = [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
            const std::size_t* starts = plan_.table_begin.data();
            for (std::size_t a = begin; a < end; ++a) {
                const double most = *std::max_element(&tables[starts[a]], tables.data() + starts[a + 1]);
                if (most == -infinity) throw ImpossibleEvidence();
                for (std::size_t k = starts[a]; k < starts[a + 1]; ++k) tables[k] -= most;
                if (floor_in_logs_) log_sums_[a] = most;
            }
            exp_entries(&tables[starts[begin]], &tables[starts[begin]], starts[end] - starts[begin]);
            for (std::size_t a = begin; a < end; ++a) {
                const double sum = scale_to_one(&tables[starts[a]], starts[a + 1] - starts[a]);
                if (floor_in_logs_) log_sums_[a] += std::log(sum);
            }
        };
        parallel_ranges(count, 1 + steps_a_task * count / (tables.size() + 1), threads_, exponentiate, progress_);
        sweeps_since_rebuild_ = 0;
    }

    /// Updates every inner region once, or those that it has time for. `tangent` is laid out like the log beliefs, and
    /// may be them.
    SweepChange sweep(const RegionWeights& weights, const double* tangent, double damping) {
        const TileUpdate update{plan_.links.data(),
                                plan_.projections.data(),
                                weights.weight.data(),
                                weights.keep.data(),
                                tangent,
                                tables.data(),
                                state.messages.data(),
                                state.log_beliefs.data(),
                                damping};
        assert(!floor_in_logs_ || *floor_in_logs_ < log_floor);
        const auto kernel = FACTORIX_DISPATCH(update_tile);
        if (floor_in_logs_) gather_logs();
        std::fill(changes_.begin(), changes_.end(), SweepChange{});
        each_tile(plan_.alternates && sweeps_ % 2 == 1, progress_, [&](const RegionTile& tile, std::size_t worker) {
            double* scratch = &scratch_[worker * plan_.scratch_entries];
            if (floor_in_logs_) return update_tile_in_logs(update, tile, *floor_in_logs_, scratch, changes_[worker]);
            kernel(update, tile, scratch, changes_[worker]);
        });
        SweepChange change;
        for (const SweepChange& part : changes_) change.include(part);
        ++sweeps_;
        ++sweeps_since_rebuild_;
        // Rescaling gathers rounding slowly; but where a marginal is below the rounding of its table, entries may
        // vanish.
        constexpr std::size_t usual_period = 64, extreme_period = 4;
        const std::size_t period = change.least_marginal < 1e-20 ? extreme_period : usual_period;
        if (floor_in_logs_ || change.least_marginal <= tiny_belief ||
            (sweeps_since_rebuild_ >= period && !progress_.out_of_time()))
            rebuild();
        return change;
    }

    /// Whether the outer beliefs were rebuilt after the last sweep.
    bool is_fresh() const { return sweeps_since_rebuild_ == 0; }

    /// The region estimate of ln Z, without the model's constant factors. Large energies magnify any gap that is left
    /// between the beliefs. So at a `fixed_point` in logarithms it takes the Lagrangian, which has the same value there
    /// but is stationary:  sum_a ln sum psi_a exp(sum_b m_ba)  +  sum_b ( c_b H(Q_b) - <sum_a m_ba> ).
    double log_z(bool fixed_point = false) const {
        const bool dual = fixed_point && floor_in_logs_;
        double total = dual ? std::accumulate(log_sums_.begin(), log_sums_.end(), 0.0) : 0;
        constexpr std::size_t block = 1024;  // stays in cache, and short sums lose few digits
        std::vector<double> logs(block), beliefs(plan_.scratch_entries);
        for (std::size_t first = 0; !dual && first < tables.size(); first += block) {
            const std::size_t count = std::min(block, tables.size() - first);
            log_entries(&tables[first], logs.data(), count);
            double part = 0;
            for (std::size_t k = 0; k < count; ++k) {
                if (tables[first + k] > 0) part += tables[first + k] * (log_potentials_[first + k] - logs[k]);
            }
            total += part;
        }
        for (const RegionTile& tile : plan_.tiles) {
            const double* log_beliefs = &state.log_beliefs[tile.first_entry];
            exp_entries(log_beliefs, beliefs.data(), tile.slab);
            for (std::size_t r = 0; r < tile.regions; ++r) {
                double mass = 0, mean = 0, sent = 0;
                for (std::size_t e = r; e < tile.regions * tile.states; e += tile.regions) {
                    mass += beliefs[e];
                    if (beliefs[e] > 0) mean += beliefs[e] * log_beliefs[e];
                    for (std::size_t j = 0; dual && j < tile.links; ++j)
                        sent += beliefs[e] * state.messages[tile.first_message + j * tile.slab + e];
                }
                total += plan_.graph.counting[plan_.order[tile.first_region + r]] * (std::log(mass) - mean / mass);
                total -= sent / mass;
            }
        }
        return total;
    }

    RegionMessages state;
    Buffer<double> tables;  ///< The normalised outer beliefs.

private:
    /// Some tens of microseconds of work, which is the least that is worth handing to another thread.
    static constexpr std::size_t steps_a_task = 15000;

    /// Makes the logarithms of the outer beliefs, unnormalised, from the messages.
    void gather_logs() {
        std::copy(log_potentials_.begin(), log_potentials_.end(), tables.begin());
        each_tile(false, progress_.untimed(), [&](const RegionTile& tile, std::size_t /*worker*/) {
            for (std::size_t j = 0; j < tile.links; ++j) {
                for (std::size_t r = 0; r < tile.regions; ++r) add_message(tile, j, r);
            }
        });
    }

    template <class Visit>
    void each_tile(bool backwards, const Progress& progress, const Visit& visit) {
        double unchecked = 0;  // tasks since the clock was read
        const std::size_t colours = plan_.colour_work.size();
        for (std::size_t k = 0; k < colours; ++k) {
            const std::size_t c = backwards ? colours - 1 - k : k;
            const RegionTile* first = &plan_.tiles[plan_.colour_begin[c]];
            const std::size_t count = plan_.colour_begin[c + 1] - plan_.colour_begin[c];
            const double tasks = plan_.colour_work[c] / steps_a_task;
            const auto range = [&](std::size_t begin, std::size_t end, std::size_t worker) {
                if (tasks >= 2 && progress.out_of_time()) return;
                for (std::size_t t = begin; t < end; ++t) visit(first[t], worker);
            };
            if (tasks < 2) {
                range(0, count, 0);
            } else {
                parallel_ranges(count, static_cast<std::size_t>(1 + static_cast<double>(count) / tasks), threads_,
                                range, progress);
            }
            if ((unchecked += tasks) < 2) continue;
            unchecked = 0;
            progress.check();
            if (progress.out_of_time()) return;
        }
    }

    /// Adds a message to the log table of its outer region, first removing the constant that it has drifted by.
    void add_message(const RegionTile& tile, std::size_t j, std::size_t r) {
        double* message = &state.messages[tile.first_message + j * tile.slab + r];
        const double* log_beliefs = &state.log_beliefs[tile.first_entry + r];
        const std::size_t end = tile.regions * tile.states;
        std::size_t likeliest = 0;
        for (std::size_t e = 0; e < end; e += tile.regions)
            likeliest = log_beliefs[e] > log_beliefs[likeliest] ? e : likeliest;
        const double offset = message[likeliest];
        for (std::size_t e = 0; e < end; e += tile.regions) message[e] -= offset;
        const RegionLink& link = plan_.links[tile.first_link + j * tile.regions + r];
        plan_.projections[link.projection].add(&tables[link.table], message, tile.regions);
    }

    /// Rules out each state of an inner region that some outer region forbids, and so on until nothing changes.
    /// Afterwards a zero can only be an underflow. `ArcConsistency` would not do for that: it rules out states of
    /// single variables, and these are joint states of several.
    void propagate_zeros() {
        for (std::size_t k = 0; k < tables.size(); ++k) tables[k] = log_potentials_[k] > -infinity ? 1 : 0;
        const IndexLists children = plan_.graph.parents.transposed(plan_.graph.outer.size());
        std::vector<std::pair<const RegionTile*, std::size_t>> place(plan_.order.size());
        for (const RegionTile& tile : plan_.tiles) {
            for (std::size_t r = 0; r < tile.regions; ++r) place[plan_.order[tile.first_region + r]] = {&tile, r};
        }
        std::deque<Index> pending(plan_.order.begin(), plan_.order.end());
        std::vector<bool> waiting(place.size(), true);
        Effort effort("following the zeros of the model", progress_);
        for (; !pending.empty(); pending.pop_front()) {
            const Index b = pending.front();
            for (const Index a : plan_.graph.parents[b]) effort.spend(Effort::item + plan_.entries(a));
            if (rule_out(*place[b].first, place[b].second)) {
                for (const Index a : plan_.graph.parents[b]) {
                    for (const Index other : children[a]) {
                        if (!waiting[other]) pending.push_back(other);
                        waiting[other] = true;
                    }
                }
            }
            waiting[b] = false;
        }
        for (std::size_t k = 0; k < tables.size(); ++k)
            log_potentials_[k] = tables[k] > 0 ? log_potentials_[k] : -infinity;
    }

    /// Returns whether region r of the tile lost a state.
    bool rule_out(const RegionTile& tile, std::size_t r) {
        double *log_beliefs = &state.log_beliefs[tile.first_entry + r], *support = scratch_.data();
        const RegionLink* links = &plan_.links[tile.first_link + r];
        bool changed = false;
        for (std::size_t j = 0; j < tile.links * tile.regions; j += tile.regions) {
            plan_.projections[links[j].projection].sum(&tables[links[j].table], support, 1);
            for (std::size_t k = 0; k < tile.states; ++k) {
                if (support[k] > 0 || log_beliefs[k * tile.regions] == -infinity) continue;
                log_beliefs[k * tile.regions] = -infinity;
                changed = true;
            }
        }
        if (!changed) return false;
        for (std::size_t k = 0; k < tile.states; ++k) support[k] = log_beliefs[k * tile.regions] > -infinity ? 1 : 0;
        if (*std::max_element(support, support + tile.states) == 0) throw ImpossibleEvidence();
        for (std::size_t j = 0; j < tile.links * tile.regions; j += tile.regions) {
            plan_.projections[links[j].projection].multiply(&tables[links[j].table], support, 1);
        }
        return true;
    }

    const RegionPlan& plan_;
    Buffer<double> log_potentials_;
    std::size_t threads_;
    Progress progress_;
    Buffer<double> scratch_;
    std::vector<SweepChange> changes_;
    std::optional<double> floor_in_logs_;
    std::vector<double> log_sums_;  // of the outer tables at the last rebuild, once in logarithms
    std::size_t sweeps_ = 0, sweeps_since_rebuild_ = 0;
};

}  // namespace factorix::detail
