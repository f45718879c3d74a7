// One factor of a run in Wide numbers, for work that is done once.
#pragma once
#include <numeric>
#include <utility>
#include <vector>

#include <factorix/methods/bp/run_state.hpp>

namespace factorix::detail::bp {

/// Each list has a run of values for each variable of the factor, end to end.
class WideFactor {
public:
    std::vector<Wide> n;        ///< The messages from the variables, each up to scale.
    std::vector<Wide> inverse;  ///< The reciprocals of its last messages to them.
    std::vector<Wide> out;      ///< The messages that it would send now.

    /// Sets `n` and `inverse` for factor f.
    void read(const RunState& run, std::size_t lane, Index f) {
        const Model& model = run.plan().model;
        std::size_t states = 0;
        for (const Index i : model.scope(f)) states += model.states(i);
        for (std::vector<Wide>* values : {&n, &inverse, &out}) values->resize(states);
        Wide* next = n.data();
        for (const Index i : model.scope(f)) run.belief(lane, i, std::exchange(next, next + model.states(i)));
        run.inverse_messages(lane, f, inverse.data());
        for (std::size_t k = 0; k < states; ++k) n[k] *= inverse[k];
    }

    /// Sets `out` from `n`, and returns the scale that the table was divided by.
    template <bool Max>
    Wide send(const MessagePlan& plan, Index f) {
        shape_ = Shape(plan.model, f, form_of(plan.model, f, plan.weight(f), Max), key_);
        const Wide scale = scaled_numbers(plan.model, f, shape_, plan.weight(f), numbers_);
        work_.resize(shape_.workspace());
        baseline::bp_kernels::factor_messages<Max, Wide, Wide>(shape_, {numbers_.data()}, n.data(), out.data(),
                                                               work_.data());
        return scale;
    }

    /// Factor f's part of Z, as in run.hpp, for a case that is possible.
    Wide term(const RunState& run, std::size_t lane, Index f, bool stationary) {
        const Model& model = run.plan().model;
        read(run, lane, f);
        const Wide scale = send<false>(run.plan(), f);
        Wide term = std::inner_product(n.data(), n.data() + shape_.sizes[0], out.data(), Wide());
        const Wide* cavity = n.data();
        for (const Index i : model.scope(f)) {
            const auto [state, probability] = run.likeliest(lane, i);
            term *= Wide(probability) / cavity[state];
            cavity += model.states(i);
        }
        if (!stationary) each_gap([&](std::size_t k, double gap) { term *= Wide::from_log(gap * n[k].log()); });
        return scale * term.pow(run.plan().weight(f));
    }

    /// How far the belief of factor f is from agreeing with those of its variables.
    double disagreement(const RunState& run, std::size_t lane, Index f, bool maximise) {
        read(run, lane, f);
        maximise ? send<true>(run.plan(), f) : send<false>(run.plan(), f);
        double largest = 0;
        each_gap([&](std::size_t /*k*/, double gap) { largest = std::max(largest, std::abs(gap)); });
        return largest;
    }

private:
    /// Calls `visit(k, b_j(s) - b_I(s))` for each possible state s of each variable j, where k is its place in `n`.
    template <class Visit>
    void each_gap(const Visit& visit) const {
        std::size_t first = 0;
        for (const State count : shape_.sizes) {
            const Wide total = std::inner_product(&n[first], &n[first] + count, &out[first], Wide());
            for (std::size_t k = first; k < first + count && !total.is_zero(); ++k) {
                if (n[k].is_zero()) continue;
                visit(k, static_cast<double>(n[k] / inverse[k]) - static_cast<double>(n[k] * out[k] / total));
            }
            first += count;
        }
    }

    Shape shape_;
    std::vector<Index> key_;
    std::vector<Wide> numbers_, work_;
};

}  // namespace factorix::detail::bp
