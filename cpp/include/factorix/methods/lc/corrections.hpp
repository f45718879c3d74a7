// The sweeps that make LC's distributions agree; solver.hpp has the equations.
#pragma once
#include <optional>
#include <utility>
#include <vector>

#include <factorix/methods/lc/blanket.hpp>
#include <factorix/support/range_guard.hpp>

namespace factorix::detail {

template <class T>
class LcBeliefs : public Beliefs {
public:
    /// `cavities` has ln zeta for each variable, or nothing where that is uniform.
    LcBeliefs(Model model, const LogTables& tables, const IndexLists& neighbours,
              const std::vector<std::vector<double>>& cavities, const Progress& progress)
        : model_(std::move(model)) {
        if constexpr (std::is_same_v<T, Wide>) least_ = Wide::from_log(tables.log_floor());
        Effort effort("setting up lc's corrections", progress);
        blankets_.reserve(model_.num_vars());
        for (Index i = 0; i < model_.num_vars(); ++i) {
            watch([&] { blankets_.emplace_back(model_, tables, i, neighbours[i], cavities[i], left_range_); });
            effort.spend(blankets_[i].steps() + Effort::item * Effort::item * neighbours[i].size());
        }
        marginals.assign(model_.total_states(), 0.0);
    }

    /// If so, nothing else can be trusted.
    bool left_range() const { return left_range_; }

    /// Updates the corrections of each variable in `order`. Returns the largest change in a belief or a target, or
    /// nothing if it ran out of time or range.
    std::optional<double> sweep(const std::vector<Index>& order, double damping, const Progress& progress) {
        double largest = 0;
        for (const Index i : order) {
            for (std::size_t k = 0; k < blankets_[i].links().size(); ++k) {
                if (left_range_ || !has_time(i, k, progress)) return std::nullopt;
                bool possible = true;
                watch([&] { largest = std::max(largest, update(i, k, damping, possible)); });
                if (!possible && !left_range_) throw ImpossibleEvidence();
            }
        }
        return largest;
    }

    void finish(const Progress& progress) {
        for (Index i = 0; i < model_.num_vars() && !left_range_; ++i) {
            progress.check();
            bool possible = true;
            watch([&] { possible = blankets_[i].belief({model_.var(i)}, &marginals[model_.state_offset(i)]); });
            if (!possible && !left_range_) throw ImpossibleEvidence();
        }
    }

    /// Q_i covers any set that holds i and otherwise only its neighbours.
    bool joint(Span<const Index> vars, double* out, const Progress& /*progress*/) const override {
        const std::vector<Var> axes = model_.vars_at(vars);
        for (const Index i : vars) {
            if (VarSet(blankets_[i].axes()).contains(VarSet(axes))) return blankets_[i].belief(axes, out);
        }
        return false;
    }

private:
    using Link = typename Blanket<T>::Link;

    template <class Work>
    void watch(const Work& work) {
        if (watch_range(work)) left_range_ = std::is_same_v<T, double>;
    }

    /// For the update of link k of variable i. The clock is read only after a good amount of work.
    bool has_time(Index i, std::size_t k, const Progress& progress) {
        constexpr std::size_t steps_a_check = 100000, steps_a_sum = 200;  // the second is its fixed cost
        std::size_t steps = 0;
        for (const Index j : model_.scope(blankets_[i].links()[k].factor)) steps += steps_a_sum + blankets_[j].steps();
        if ((unchecked_ += steps) < steps_a_check) return true;
        unchecked_ = 0;
        progress.check();
        return static_cast<double>(steps) * step_seconds < progress.seconds_left();
    }

    double update(Index i, std::size_t k, double damping, bool& possible) {
        const Link& link = blankets_[i].links()[k];
        others_view(i, link);
        cut(blankets_[i], k, link.axis, current_);
        const double change = k == 0 ? watch_belief(i, link, possible) : 0;
        return std::max(change, blankets_[i].correct(k, current_, target_, damping, least_));
    }

    /// Writes Q / f for link k of `blanket`, summed over one axis of the factor and normalised.
    void cut(const Blanket<T>& blanket, std::size_t k, const AxisView& summed, std::vector<T>& out) {
        const Link& link = blanket.links()[k];
        blanket.sum_others(k, table_, inputs_);
        link.axis.each([&](std::size_t at, std::size_t, std::size_t rest) { table_[at] *= link.correction[rest]; });
        out.assign(summed.rest(), T(0));
        summed.each([&](std::size_t at, std::size_t, std::size_t rest) { out[rest] += table_[at]; });
        normalise_weights(out);
    }

    /// Sets `target_` to the geometric mean of what the factor's other variables believe without it.
    void others_view(Index i, const Link& link) {
        const Span<const Index> scope = model_.scope(link.factor);
        const double power = 1 / static_cast<double>(scope.size() - 1);
        target_.assign(link.axis.rest(), T(1));
        for (const Index j : scope) {
            if (j == i) continue;
            cut(blankets_[j], blankets_[j].place_of(link.factor), link.axis, current_);
            for (std::size_t at = 0; at < target_.size(); ++at) target_[at] *= raised_to(current_[at], power);
        }
        normalise_weights(target_);
    }

    /// Forms i's belief from `table_`, which holds Q / f for `link`, and returns its change since the last sweep.
    double watch_belief(Index i, const Link& link, bool& possible) {
        belief_.assign(model_.states(i), T(0));
        link.axis.each([&](std::size_t at, std::size_t s, std::size_t) { belief_[s] += table_[at] * link.table[at]; });
        possible = normalise_weights(belief_);
        double change = 0;
        double* stored = &marginals[model_.state_offset(i)];
        for (const T p : belief_)
            change =
                std::max(change, std::abs(static_cast<double>(p) - std::exchange(*stored++, static_cast<double>(p))));
        return change;
    }

    Model model_;
    std::vector<Blanket<T>> blankets_;
    std::vector<T> table_, current_, target_, belief_;
    std::vector<const T*> inputs_;
    T least_ = T(0);
    std::size_t unchecked_ = 0;
    bool left_range_ = false;
};

}  // namespace factorix::detail
