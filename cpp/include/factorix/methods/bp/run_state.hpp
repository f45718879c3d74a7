// The beliefs and messages of one run, for one case or for one in each lane.
#pragma once
#include <memory>
#include <utility>
#include <vector>

#include <factorix/methods/bp/layout.hpp>

namespace factorix::detail::bp {

class RunState {
public:
    /// Starts from the priors, with uniform messages.
    RunState(std::shared_ptr<const Layout> layout, std::size_t cases)
        : layout_(std::move(layout)),
          cases_(cases),
          beliefs_(layout_->type, layout_->priors.size() * cases),
          messages_(layout_->type, layout_->num_messages * cases) {
        if (cases_ == 1) beliefs_.copy(layout_->priors);
        for (std::size_t k = 0; cases_ > 1 && k < layout_->priors.size(); ++k) {
            beliefs_.set(k * cases_, layout_->priors.real(k));  // cases share a run only in floats or doubles
            beliefs_.repeat(k * cases_, cases_);
        }
        messages_.fill(1);
        if ((layout_->prior_scale * layout_->table_scale).is_zero()) refuted_ = ~0U;
    }

    const MessagePlan& plan() const { return *layout_->plan; }
    const Model& model() const { return plan().model; }

    bool is_wide() const { return layout_->type == NumberType::wide; }

    /// Whether the case is known to be impossible.
    bool refuted(std::size_t lane) const { return ((refuted_ >> lane) & 1U) != 0; }

    void observe(std::size_t lane, Index i, State state) {
        const std::size_t first = first_of(lane, i);
        if (layout_->packing.ratios) {
            if (beliefs_.real(first) == (state == 0 ? infinity : 0)) refute(lane);
            return beliefs_.set(first, state == 0 ? 0 : infinity);
        }
        if (beliefs_.is_zero(first + state * cases_)) refute(lane);
        for (State s = 0; s < model().states(i); ++s) beliefs_.set(first + s * cases_, s == state ? 1 : 0);
    }

    void weigh(std::size_t lane, Index i, const double* likelihood) {
        values_.resize(model().states(i));
        belief(lane, i, values_.data());
        for (State s = 0; s < values_.size(); ++s) values_[s] *= likelihood[s];
        if (std::max_element(values_.begin(), values_.end())->is_zero()) return refute(lane);
        in_range_ = layout_->write_belief(beliefs_, lane, cases_, i, values_.data()) && in_range_;
    }

    /// Writes the probabilities of variable i's states, `stride` apart, for each of the first cases, from
    /// `columns` plus its entry in `rows`.
    FACTORIX_INLINE void marginal(Index i, Span<const std::size_t> rows, double* columns, std::size_t stride) const {
        const State states = model().states(i);
        beliefs_.from(first_of(0, i), [&](const auto* belief) {
            for (std::size_t lane = 0; lane < rows.size(); ++lane) {
                const auto at = [&](State s) { return static_cast<double>(belief[s * cases_ + lane]); };
                double* out = columns + rows[lane];
                if (layout_->packing.ratios) {
                    out[0] = 1 / (1 + at(0));
                    out[stride] = std::isinf(at(0)) ? 1 : at(0) * out[0];
                    continue;
                }
                double total = 0;
                for (State s = 0; s < states; ++s) total += at(s);
                for (State s = 0; s < states; ++s) out[s * stride] = total > 0 ? at(s) / total : 0;
            }
        });
    }

    /// Writes the belief of variable i, up to scale.
    void belief(std::size_t lane, Index i, Wide* out) const {
        for (State s = 0; s < model().states(i); ++s) out[s] = layout_->read_belief(beliefs_, lane, cases_, i, s);
    }

    /// Writes the reciprocals of the messages of factor f, which has two or more variables, end to end.
    template <class Number>
    void inverse_messages(std::size_t lane, Index f, Number* out) const {
        const FactorPlace at = layout_->place(f);
        const std::size_t first = layout_->message_offset(at, 0) * cases_ + lane;
        const std::size_t stride = layout_->groups[at.group].lanes * cases_;
        const std::array<Wide, 2> fields = layout_->fields(f);
        for (std::size_t k = 0; k < layout_->shape(at).states; ++k) {
            const auto value =
                messages_.from(first + k * stride, [](auto* stored) { return static_cast<Number>(*stored); });
            if (layout_->packing.ratios) *out++ = value * static_cast<Number>(fields[k]);
            *out++ = layout_->packing.ratios ? 1 : value;
        }
    }

    /// The first likeliest state of variable i, and its probability.
    std::pair<State, double> likeliest(std::size_t lane, Index i) const {
        const std::size_t first = first_of(lane, i);
        std::pair<State, double> best{0, beliefs_.real(first)};
        if (layout_->packing.ratios) {
            const double odds = best.second;
            return {odds > 1 ? 1 : 0, std::isinf(odds) ? 1 : std::max(odds, 1.0) / (1 + odds)};
        }
        for (State s = 1, states = model().states(i); s < states; ++s) {
            const double probability = beliefs_.real(first + s * cases_);
            best = {probability > best.second ? s : best.first, std::max(probability, best.second)};
        }
        return best;
    }

protected:
    void refute(std::size_t lane) { refuted_ |= 1U << lane; }

    /// Gives every case the core's messages from the single case of `start`. Returns false if its model differs.
    bool copy_messages(const RunState& start) {
        if (start.layout_ == layout_ && cases_ == 1) {
            messages_.copy(start.messages_, layout_->tree_messages);
            return true;
        }
        if (!start.model().same_scopes(model())) return false;
        const Classes& stages = plan().stages;
        const bool ratios = layout_->packing.ratios;
        for (std::size_t k = stages.starts[plan().tree_stages]; k < stages.items.size(); ++k) {
            const FactorPlace at = layout_->place(stages.items[k]);
            values_.resize(ratios ? 4 : layout_->shape(at).states);
            start.inverse_messages(0, stages.items[k], values_.data());
            const std::array<Wide, 2> fields = layout_->fields(stages.items[k]);
            for (std::size_t v = 0; v < layout_->shape(at).states; ++v) {
                const Wide over = values_[ratios ? 2 * v : v],
                           under = ratios ? values_[2 * v + 1] * fields[v] : Wide(1);
                const std::size_t first = layout_->message_offset(at, v) * cases_;
                if (over.is_zero() || under.is_zero() || !messages_.narrow(first, over / under))
                    messages_.set(first, 1);
                messages_.repeat(first, cases_ * layout_->copies(at));
            }
        }
        return true;
    }

    std::shared_ptr<const Layout> layout_;
    std::size_t cases_;
    Numbers beliefs_, messages_;
    unsigned refuted_ = 0;  ///< A bit for each case.
    bool in_range_ = true;

private:
    std::size_t first_of(std::size_t lane, Index i) const { return layout_->belief_offset(i) * cases_ + lane; }

    std::vector<Wide> values_;
};

}  // namespace factorix::detail::bp
