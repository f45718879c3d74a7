// Sequential tree-reweighted message passing (TRW-S), for factors of any size. Messages l_fi move score between the
// factors and the variables without changing any total:  u_i + sum_f l_fi  and  t_f - sum_i l_fi.  The sum of the
// maxima of all these terms bounds the best score. A sweep visits the variables in order; each pulls the max-marginals
// of the factors that have an earlier variable, and pushes a share 1 / max(earlier, later) of its total into those that
// have a later one. The bound never rises. V. Kolmogorov, PAMI 28(10), 2006, and PAMI 37(5), 2015.
#pragma once
#include <cstddef>
#include <vector>

#include <factorix/infer/scores/score_model.hpp>
#include <factorix/support/lanes.hpp>

namespace factorix::detail {

struct DualMessages {
    /// Stands in for minus infinity in a message, which only loosens the bound.
    static constexpr double floor = -1e9;

    const ScoreModel& model;
    std::vector<std::size_t> offset;  ///< Of each factor's messages, which follow its scope.
    Buffer<double> values;
    Buffer<double> scratch;  ///< Four numbers for each state of the largest variable.

    /// Where the message from factor f to variable i starts.
    std::size_t place(Index f, Index i) const {
        std::size_t at = offset[f];
        for (const Index* j = model.scope(f).data(); *j != i; ++j) at += model.states(*j);
        return at;
    }

    /// Raises out[s] to the largest of t_f less the other variables' messages, where x_i = s. With `x`, the variables
    /// before i are held there.
    void max_marginal(Index f, Index i, const State* x, double* out) const {
        const Index last = model.scope(f).back();
        descend(f, &model.scope(f).back(), i, x, {0, &values[place(f, last)], 0, nullptr}, out);
    }

private:
    struct Path {
        std::size_t entry;
        const double* message;
        double removed;
        double* target;
    };

    void descend(Index f, const Index* axis, Index i, const State* x, Path path, double* out) const {
        const Index j = *axis;
        const State states = model.states(j);
        const bool held = x != nullptr && j < i, innermost = axis == model.scope(f).data();
        for (State s = held ? x[j] : 0; s < (held ? x[j] + 1 : states); ++s) {
            Path next{path.entry * states + s, path.message, path.removed + (held || j == i ? 0 : path.message[s]),
                      j == i ? out + s : path.target};
            if (innermost) {
                *next.target = std::max(*next.target, model.table(f)[next.entry] - next.removed);
            } else {
                next.message -= model.states(axis[-1]);
                descend(f, axis - 1, i, x, next, out);
            }
        }
    }
};

}  // namespace factorix::detail

#define FACTORIX_KERNELS "factorix/infer/map/dual.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail {

class Dual {
public:
    explicit Dual(const ScoreModel& model)
        : messages_{model, {}, {}, Buffer<double>(4 * std::size_t{model.most_states()})} {
        std::size_t total = 0;
        messages_.offset.reserve(model.num_factors());
        for (Index f = 0; f < model.num_factors(); ++f) {
            messages_.offset.push_back(total);
            for (const Index i : model.scope(f)) total += model.states(i);
        }
        messages_.values.assign(total, 0.0);
    }

    /// The memory that the messages of `model` take.
    static double bytes(const ScoreModel& model) {
        double total = 0;
        for (Index i = 0; i < model.num_vars(); ++i)
            total += static_cast<double>(model.factors_of[i].size()) * model.states(i);
        return 8 * total;
    }

    /// Sweeps forwards and back. Returns a bound on the best score, or infinity if the deadline came first.
    double iterate(const Progress& progress) {
        constexpr Index stretch = 1024;
        const ScoreModel& model = messages_.model;
        const auto sweep =
            model.most_states() == 2 ? FACTORIX_DISPATCH(dual_sweep<2>) : FACTORIX_DISPATCH(dual_sweep<0>);
        double bound = infinity;
        for (const bool backwards : {false, true}) {
            double total = model.constant;
            for (Index done = 0; done < model.num_vars(); done += stretch) {
                progress.check();
                if (progress.out_of_time()) return bound;
                total += sweep(messages_, done, std::min(done + stretch, model.num_vars()), backwards);
            }
            bound = total;
        }
        return bound;
    }

    /// Gives each variable in turn its best state, given the earlier ones and the messages from the later ones.
    Assignment decode() const {
        const ScoreModel& model = messages_.model;
        Assignment x(model.num_vars());
        std::vector<double> scores, term;
        for (Index i = 0; i < model.num_vars(); ++i) {
            scores.assign(model.unary_of(i).begin(), model.unary_of(i).end());
            const auto add = [&](State s, double value) { scores[s] += value; };
            for (const Index f : model.factors_of[i]) {
                if (model.scope(f).back() == i) {
                    model.along(f, i, x.data(), add);
                } else if (model.scope(f).front() == i) {
                    for (State s = 0; s < scores.size(); ++s) add(s, messages_.values[messages_.offset[f] + s]);
                } else {
                    term.assign(scores.size(), -infinity);
                    messages_.max_marginal(f, i, x.data(), term.data());
                    for (State s = 0; s < scores.size(); ++s) add(s, term[s]);
                }
            }
            x[i] = best_state(scores);
        }
        return x;
    }

    /// For each state, its variable's term plus the max-marginals of all its factors.
    std::vector<double> preferences() const {
        const ScoreModel& model = messages_.model;
        std::vector<double> out = model.unary, term;
        for (Index f = 0; f < model.num_factors(); ++f) {
            for (const Index i : model.scope(f)) {
                term.assign(model.states(i), -infinity);
                if (model.tables[f].band == 0) messages_.max_marginal(f, i, nullptr, term.data());
                const double* say = model.tables[f].band == 0 ? term.data() : &messages_.values[messages_.place(f, i)];
                for (State s = 0; s < model.states(i); ++s) out[model.offset[i] + s] += say[s];
            }
        }
        return out;
    }

    /// A model with the same scores and dense tables, in which the messages have been moved for good.
    ScoreModel reparametrised() const {
        const ScoreModel& model = messages_.model;
        ScoreModel out = model;
        out.numbers.clear();
        for (Index f = 0; f < model.num_factors(); ++f) {
            const std::size_t start = out.numbers.size(), size = model.dense_size(f);
            out.tables[f] = {start, 0, model.tables[f].has_zeros};
            for (std::size_t at = 0; at < size; ++at) out.numbers.push_back(model.entry(f, at));
            std::size_t stride = 1;
            for (const Index i : model.scope(f)) {
                // Any shift is valid, and a bounded one keeps the digits.
                const double* message = &messages_.values[messages_.place(f, i)];
                const auto moved = [&](std::size_t s) { return std::clamp(message[s], -1e4, 1e4); };
                for (State s = 0; s < model.states(i); ++s) out.unary[model.offset[i] + s] += moved(s);
                for (std::size_t at = 0; at < size; ++at)
                    out.numbers[start + at] -= moved(at / stride % model.states(i));
                stride *= model.states(i);
            }
        }
        return out;
    }

private:
    DualMessages messages_;
};

}  // namespace factorix::detail
