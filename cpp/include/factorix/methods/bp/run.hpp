// The beliefs and messages of one run, for one case or for one in each lane.
//
// With n_jI = b_j / m_Ij and Z_I the sum of f_I^(1/c_I) prod_j n_jI, the estimate of Z at a fixed point is
//     prod_j prior_j(x*_j) / b_j(x*_j)  prod_I (Z_I prod_j m_Ij(x*_j))^c_I
// for any x* that is possible. This is the (fractional) Bethe estimate, in a form that needs no logarithms, and that is
// stationary in the messages, so that its error is of second order in theirs. Away from a fixed point it
// differs from the estimate by beliefs, in solver.hpp, by the sum of c_I (b_j(s) - b_I(s)) ln n_jI(s). That has no
// bound once messages have left the range of a double, so there it is added back.
#pragma once
#include <memory>
#include <utility>
#include <vector>

#include <factorix/methods/bp/any_run.hpp>
#include <factorix/methods/bp/sweeper.hpp>

namespace factorix::detail::bp {

template <class T>
class Run final : public AnyRun {
public:
    /// Starts from the priors, with uniform messages.
    Run(std::shared_ptr<const Layout<T>> layout, std::size_t cases, bool maximise)
        : layout_(std::move(layout)),
          cases_(cases),
          maximise_(maximise),
          beliefs_(layout_->priors.size() * cases),
          messages_(layout_->num_messages * cases) {
        if (cases_ == 1) {
            std::copy(layout_->priors.begin(), layout_->priors.end(), beliefs_.begin());
        } else {
            for (std::size_t k = 0; k < layout_->priors.size(); ++k) {
                std::fill_n(&beliefs_[k * cases_], cases_, layout_->priors[k]);
            }
        }
        std::fill(messages_.begin(), messages_.end(), T(1));
        if ((layout_->prior_scale * layout_->table_scale).is_zero()) refuted_ = ~0U;
    }

    void observe(std::size_t lane, Index i, State state) {
        T* belief = &beliefs_[layout_->belief_offset(i) * cases_ + lane];
        if constexpr (!std::is_same_v<T, Wide>) {
            if (layout_->packing.ratios) {
                constexpr T certain = std::numeric_limits<T>::infinity();
                if (*belief == (state == 0 ? certain : 0)) refute(lane);
                *belief = state == 0 ? 0 : certain;
                return;
            }
        }
        if (!(belief[state * cases_] > T{})) refute(lane);
        for (State s = 0; s < model().states(i); ++s) belief[s * cases_] = s == state ? 1 : 0;
    }

    void weigh(std::size_t lane, Index i, const double* likelihood) {
        values_.resize(model().states(i));
        belief(lane, i, values_.data());
        for (State s = 0; s < values_.size(); ++s) values_[s] *= likelihood[s];
        if (std::max_element(values_.begin(), values_.end())->is_zero()) return refute(lane);
        in_range_ = layout_->write_belief(&beliefs_[lane], cases_, i, values_.data()) && in_range_;
    }

    /// Passes messages, from those of `start` if it is not null. Returns false if the numbers left the range of T.
    /// The sweeps may take about `work` steps for each case.
    bool solve(const AnyRun* start, std::size_t threads, const Progress& progress, double work, RunInfo& info) {
        const unsigned all = (1U << cases_) - 1;
        if ((refuted_ & all) == all && in_range_) return true;
        alignas(64) T changes[max_lanes<float>] = {};
        Pass<T> state = pass();
        if (cases_ > 1) state.changes = changes;
        const bool warm = start != nullptr && copy_messages(*start);
        Sweeper<T> sweeper(*layout_, state, threads, progress);
        if (warm) sweeper.absorb();
        const std::size_t most_sweeps = sweeper.sweeps_within(work);
        if (!in_range_ || !sweeper.run(most_sweeps, info)) return false;
        if constexpr (std::is_same_v<T, Wide>) confirm(sweeper, most_sweeps, progress, info);
        info.exact = info.exact && info.converged;
        converged_ = info.converged ? ~0U : 0U;
        const bool complete_sweeps =
            info.iterations > 0 && !sweeper.cut_short() && plan().options.schedule != Schedule::residual;
        for (std::size_t lane = 0; cases_ > 1 && complete_sweeps && lane < cases_; ++lane) {
            if (sweeper.undamped(static_cast<double>(changes[lane])) <= sweeper.tolerance()) converged_ |= 1U << lane;
        }
        if (layout_->packing.ratios) return true;  // positive tables refute nothing
        for (std::size_t lane = 0; lane < cases_; ++lane) {
            for (Index i = 0; i < model().num_vars() && !refuted(lane); ++i) {
                if (likeliest(lane, i).second == 0) refute(lane);
            }
        }
        return true;
    }

    void marginal(Index i, Span<const std::size_t> rows, double* columns, std::size_t stride) const override {
        const T* belief = &beliefs_[layout_->belief_offset(i) * cases_];
        for (std::size_t lane = 0; lane < rows.size(); ++lane) {
            double* out = columns + rows[lane];
            if (layout_->packing.ratios) {
                const auto odds = static_cast<double>(belief[lane]);
                out[0] = 1 / (1 + odds);
                out[stride] = std::isinf(odds) ? 1 : odds * out[0];
                continue;
            }
            double total = 0;
            const State states = model().states(i);
            for (State s = 0; s < states; ++s) total += static_cast<double>(belief[s * cases_ + lane]);
            for (State s = 0; s < states; ++s) {
                out[s * stride] = total > 0 ? static_cast<double>(belief[s * cases_ + lane]) / total : 0;
            }
        }
    }

    const Wiring& wiring() const override { return *layout_; }

    void belief(std::size_t lane, Index i, Wide* out) const override {
        layout_->read_belief(&beliefs_[lane], cases_, i, out);
    }

    void inverse_messages(std::size_t lane, Index f, Wide* out) const override {
        const FactorPlace at = layout_->place(f);
        const T* values = &messages_[layout_->message_offset(at, 0) * cases_ + lane];
        const std::size_t stride = layout_->groups[at.group].lanes * cases_;
        const std::array<Wide, 2> fields = layout_->fields(f);
        for (std::size_t k = 0; k < layout_->shape(at).states; ++k) {
            const Wide value = values[k * stride];
            if (layout_->packing.ratios) *out++ = value * fields[k];
            *out++ = layout_->packing.ratios ? Wide(1) : value;
        }
    }

    std::pair<State, double> likeliest(std::size_t lane, Index i) const override {
        const T* belief = &beliefs_[layout_->belief_offset(i) * cases_ + lane];
        if (layout_->packing.ratios) {
            const auto odds = static_cast<double>(*belief);
            return {odds > 1 ? 1 : 0, std::isinf(odds) ? 1 : std::max(odds, 1.0) / (1 + odds)};
        }
        State best = 0;
        for (State s = 1; s < model().states(i); ++s) best = belief[s * cases_] > belief[best * cases_] ? s : best;
        return {best, static_cast<double>(belief[best * cases_])};
    }

    std::vector<Wide> partition(std::size_t threads) const override {
        std::vector<Wide> z(cases_, layout_->prior_scale * layout_->table_scale);
        const Progress unlimited;
        Sweeper<T> reader(*layout_, const_cast<Run*>(this)->pass(), threads, unlimited);  // it writes to neither array
        const bool stationary = !std::is_same_v<T, Wide> || converged(0);
        const bool in_range = stationary && reader.multiply_terms(z.data());
        for (std::size_t lane = 0; !in_range && lane < cases_; ++lane) {
            if (!refuted(lane)) z[lane] = layout_->prior_scale * wide_terms(lane, stationary);
        }
        for (Index i = 0; i < model().num_vars(); ++i) {
            for (std::size_t lane = 0; lane < cases_; ++lane) {
                const auto [state, probability] = likeliest(lane, i);
                z[lane] *= refuted(lane) ? Wide() : layout_->prior(i, state) / probability;
            }
        }
        return z;
    }

private:
    const Model& model() const { return layout_->plan->model; }

    /// Beliefs of nearly 0 and 1 can stand still while the messages behind them run away. So such a run has converged
    /// only if every factor agrees with its variables. It sweeps on until they do, or until that moves nothing.
    void confirm(Sweeper<T>& sweeper, std::size_t most_sweeps, const Progress& progress, RunInfo& info) const {
        const double allowed = 0.01 + 10 * plan().options.tol;  // far above a last residual, far below a contradiction
        const std::vector<Index>& factors = plan().stages.items;
        WideFactor local;
        const auto disagrees = [&](Index f) {
            progress.check();
            return overdue(progress) || local.disagreement(*this, 0, f, maximise_) > allowed;
        };
        const auto core = factors.begin() + plan().stages.starts[plan().tree_stages];
        while (info.converged && std::any_of(core, factors.end(), disagrees)) {
            const std::size_t before = info.iterations;
            info.converged = false;
            sweeper.run(most_sweeps, info);
            if (!info.converged || info.iterations > before + 1) continue;
            info.converged = false;
            info.advice =
                "the messages grew without bound, to beliefs that contradict each other; try damping or 'auto'";
        }
    }

    /// The factors' part of Z, less the fields that the priors hold.
    Wide wide_terms(std::size_t lane, bool stationary) const {
        WideFactor local;
        Wide product = 1;
        for (const Index f : plan().stages.items) {
            product *= local.term(*this, lane, f, stationary);
            for (std::size_t j = 0; layout_->splits() && j < 2; ++j) {
                if (likeliest(lane, model().scope(f)[j]).first == 1)
                    product = product / FieldSplit(model(), f).fields[j];
            }
        }
        return product;
    }

    void refute(std::size_t lane) { refuted_ |= 1U << lane; }

    Pass<T> pass() {
        Pass<T> pass;
        pass.messages = messages_.data();
        pass.read = pass.write = beliefs_.data();
        pass.cases = cases_;
        pass.maximise = maximise_;
        return pass;
    }

    /// Gives every case the core's messages from the single case of `start`. Returns false if its model differs.
    bool copy_messages(const AnyRun& start) {
        if (&start.wiring() == layout_.get() && cases_ == 1) {
            const Buffer<T>& source = static_cast<const Run&>(start).messages_;
            const std::size_t skipped = layout_->tree_messages;
            std::copy(source.data() + skipped, source.data() + source.size(), messages_.data() + skipped);
            return true;
        }
        const Model& other = start.plan().model;
        if (!other.same_topology(model()) && !same_scopes(other)) return false;
        const Classes& stages = plan().stages;
        for (std::size_t k = stages.starts[plan().tree_stages]; k < stages.items.size(); ++k) {
            const FactorPlace at = layout_->place(stages.items[k]);
            const bool ratios = layout_->packing.ratios;
            values_.resize(ratios ? 4 : layout_->shape(at).states);
            start.inverse_messages(0, stages.items[k], values_.data());
            const std::array<Wide, 2> fields = layout_->fields(stages.items[k]);
            for (std::size_t v = 0; v < layout_->shape(at).states; ++v) {
                const Wide over = values_[ratios ? 2 * v : v],
                           under = ratios ? values_[2 * v + 1] * fields[v] : Wide(1);
                T value = 1;
                if (over.is_zero() || under.is_zero() || !narrow(over / under, value)) value = 1;
                std::fill_n(&messages_[layout_->message_offset(at, v) * cases_], cases_ * layout_->copies(at), value);
            }
        }
        return true;
    }

    bool same_scopes(const Model& other) const {
        if (other.num_vars() != model().num_vars() || other.num_factors() != model().num_factors()) return false;
        for (Index i = 0; i < other.num_vars(); ++i) {
            if (other.states(i) != model().states(i)) return false;
        }
        for (Index f = 0; f < other.num_factors(); ++f) {
            const Span<const Index> ours = model().scope(f), theirs = other.scope(f);
            if (!std::equal(ours.begin(), ours.end(), theirs.begin(), theirs.end())) return false;
        }
        return true;
    }

    std::shared_ptr<const Layout<T>> layout_;
    std::size_t cases_;
    bool maximise_;
    Buffer<T> beliefs_, messages_;
    std::vector<Wide> values_;
    bool in_range_ = true;
};

}  // namespace factorix::detail::bp
