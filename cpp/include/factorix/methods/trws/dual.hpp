// Sequential tree-reweighted message passing (TRW-S), for factors of any size. Messages l_fi move score between the
// factors and the variables without changing any total:  u_i + sum_f l_fi  and  t_f - sum_i l_fi.  The sum of the
// maxima of all these terms bounds the best score. A sweep visits the variables in order; each pulls the max-marginals
// of the factors that have an earlier variable, and pushes a share 1 / max(earlier, later) of its total into those that
// have a later one. The bound never rises. V. Kolmogorov, PAMI 28(10), 2006, and PAMI 37(5), 2015.
#pragma once
#include <numeric>
#include <utility>
#include <vector>

#include <factorix/methods/trws/dual_state.hpp>
#include <factorix/support/threads.hpp>

#define FACTORIX_KERNELS "factorix/methods/trws/dual.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail {

class Dual {
public:
    Dual(const ScoreModel& model, std::size_t threads) : model_(model), state_(model), threads_(threads) {}

    /// About the memory that it takes.
    static double bytes(const ScoreModel& model) {
        double total = 0;
        for (Index i = 0; i < model.num_vars(); ++i)
            total += static_cast<double>(model.factors_of[i].size()) * model.states(i);
        return 8 * total;
    }

    /// Sweeps forwards and back. Returns a bound on the best score, or infinity if the deadline came first; then the
    /// messages are of no further use.
    double iterate(const Progress& progress) {
        double bound = infinity;
        for (const bool backwards : {false, true}) {
            std::vector<double> parts(state_.first_of_block.size(), 0.0);
            each_block(backwards, progress,
                       [&](std::size_t block) { parts[block] = sweep(block, backwards, progress); });
            bound = std::accumulate(parts.begin(), parts.end(), model_.constant);
        }
        return bound;
    }

    /// The same, and writes to `beliefs` how far each state falls below the best of its variable.
    double iterate(const Progress& progress, Buffer<float>& beliefs) {
        state_.beliefs = std::move(beliefs);
        state_.beliefs.resize(model_.unary.size());
        const double bound = iterate(progress);
        beliefs = std::exchange(state_.beliefs, {});
        return bound;
    }

    /// Gives each variable in turn its best state, given the earlier ones and the messages from the later ones.
    Assignment decode(const Progress& progress) const {
        Assignment x(model_.num_vars());
        each_block(false, progress, [&](std::size_t block) {
            std::vector<double> scores(model_.most_states()), term = scores;
            for (Index place = state_.first_of_block[block]; place < state_.first_of_block[block + 1]; ++place) {
                const Index i = state_.order[place];
                const State states = model_.states(i);
                std::copy_n(model_.unary_of(i).data(), states, scores.data());
                for (std::size_t k = state_.first_link[place]; k < state_.first_link[place + 1]; ++k) {
                    const DualState::Link& link = state_.links[k];
                    if (link.latest) {
                        model_.add_along(link.factor, i, x.data(), scores.data());
                        continue;
                    }
                    if (!link.earliest) state_.max_marginal(link.factor, i, x.data(), term.data());
                    const double* incoming = link.earliest ? &state_.messages[link.message] : term.data();
                    for (State s = 0; s < states; ++s) scores[s] += incoming[s];
                }
                x[i] = best_state({scores.data(), states});
            }
        });
        return x;
    }

    /// A model with the same scores and dense tables, in which each variable has taken in its factors' messages. The
    /// messages are of no further use.
    ScoreModel reparametrised() {
        ScoreModel out = model_;
        out.numbers.clear();
        for (Index f = 0; f < model_.num_factors(); ++f) {
            out.tables[f] = {out.numbers.size(), 0, model_.tables[f].has_zeros};
            for (std::size_t at = 0, size = model_.dense_size(f); at < size; ++at)
                out.numbers.push_back(model_.entry(f, at));
        }
        out.link();
        // A message may stand in for minus infinity, and no true one is far beyond the largest entry.
        double reach = 0;
        for (const auto* values : {&model_.numbers, &model_.unary}) {
            for (const double value : *values) reach = value > -infinity ? std::max(reach, std::abs(value)) : reach;
        }
        reach = std::max(reach, least_reach);
        std::vector<double> total(room()), in(3 * room(), -infinity);
        const auto sweep = kernel();
        // Each message of a pair is read off while it is there: after its variable's visit, before the other's.
        for (Index place = 0; place < model_.num_vars(); ++place) {
            sweep(state_, place, place + 1, false, total.data(), &in[room()]);
            for (std::size_t k = state_.first_link[place]; k < state_.first_link[place + 1]; ++k) {
                move_message(state_.links[k], state_.order[place], reach, out);
            }
        }
        return out;
    }

private:
    using Kernel = double (*)(DualState&, Index, Index, bool, double*, double*);

    /// Shifts of this size still leave a score twelve digits.
    static constexpr double least_reach = 1e4;

    Kernel kernel() const {
        const State most = model_.most_states();
        if (state_.wide) return FACTORIX_DISPATCH(dual_sweep<true>);
        // The rest is scalar code, so one instruction set will do.
        if (model_.unary.size() == std::size_t{most} * model_.num_vars()) {
            if (most == 2) return baseline::dual_sweep<false, 2>;
            if (most == 3) return baseline::dual_sweep<false, 3>;
            if (most == 4) return baseline::dual_sweep<false, 4>;
        }
        return baseline::dual_sweep<false>;
    }
    std::size_t room() const { return state_.room(model_.most_states()) + max_lanes<double>; }

    template <class Body>
    void each_block(bool backwards, const Progress& progress, const Body& body) const {
        const std::size_t separator = state_.first_of_block.size() - 2;
        if (backwards) body(separator);
        parallel_for(separator, threads_, [&](std::size_t block, std::size_t /*worker*/) { body(block); }, progress);
        if (!backwards) body(separator);
    }

    double sweep(std::size_t block, bool backwards, const Progress& progress) {
        const Index begin = state_.first_of_block[block], end = state_.first_of_block[block + 1];
        constexpr Index states_a_poll = 8192;  // some tens of microseconds
        const Index stretch = 1 + states_a_poll / model_.most_states();
        Buffer<double> total(room(), 0.0), in(3 * room(), -infinity);
        double bound = 0;
        for (Index done = 0; done < end - begin; done += stretch) {
            progress.check();
            if (progress.out_of_time()) return infinity;
            const Index length = std::min(stretch, end - begin - done),
                        from = backwards ? end - done - length : begin + done;
            bound += kernel()(state_, from, from + length, backwards, total.data(), &in[room()]);
        }
        return bound;
    }

    /// Any shift keeps the scores, and a bounded one keeps their digits too.
    void move_message(const DualState::Link& link, Index i, double reach, ScoreModel& out) const {
        const State states = model_.states(i);
        const auto shift = [&](std::size_t s) { return std::clamp(state_.messages[link.message + s], -reach, reach); };
        for (State s = 0; s < states; ++s) out.unary[model_.offset[i] + s] += shift(s);
        double* table = &out.numbers[out.tables[link.factor].offset];
        AxisView(model_, link.factor, i).each([&](std::size_t at, std::size_t s, std::size_t) {
            table[at] -= shift(s);
        });
    }

    const ScoreModel& model_;
    DualState state_;
    std::size_t threads_;
};

}  // namespace factorix::detail
