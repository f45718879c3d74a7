// LC's distribution over one variable i and its neighbours:  Q_i ~ zeta_i prod_{I containing i} f_I phi_{i,I}.
// It is kept as that product, and a factor is removed by leaving it out, so nothing is lost under a zero.
// The numbers are doubles, or `Wide` ones for a run that leaves the range of those.
#pragma once
#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include <factorix/methods/cavity/cavities.hpp>
#include <factorix/model/contract.hpp>

namespace factorix::detail {

inline double raised_to(double base, double power) { return power == 1 ? base : std::pow(base, power); }
inline Wide raised_to(Wide base, double power) { return base.pow(power); }

/// Scales weights to sum to 1, and returns false if all are zero.
template <class T>
bool normalise_weights(std::vector<T>& weights) {
    const T total = std::accumulate(weights.begin(), weights.end(), T(0));
    if (!(total > T(0))) return false;
    for (T& weight : weights) weight = weight / total;
    return true;
}

/// `Contraction`'s sum in `Wide` numbers, entry by entry. The last input covers every variable.
class WideContraction {
public:
    WideContraction(std::vector<std::vector<Var>> inputs, std::vector<Var> output)
        : inputs_(std::move(inputs)), output_(std::move(output)) {}

    void run(Semiring /*sum*/, Span<const Wide* const> inputs, Wide* out, std::size_t /*threads*/) const {
        std::vector<Wide> product(inputs.back(), inputs.back() + table_size(inputs_.back()));
        for (std::size_t k = 0; k + 1 < inputs.size(); ++k) {
            each_place(inputs_[k], [&](std::size_t at, std::size_t place) { product[at] *= inputs[k][place]; });
        }
        std::fill_n(out, table_size(output_), Wide());
        each_place(output_, [&](std::size_t at, std::size_t place) { out[place] += product[at]; });
    }

private:
    /// Calls `visit(entry of the whole table, entry of the one over `axes` that it falls on)`.
    template <class Visit>
    void each_place(const std::vector<Var>& axes, const Visit& visit) const {
        Buffer<double> own(table_size(axes)), places(table_size(inputs_.back()));
        std::iota(own.begin(), own.end(), 0.0);
        rearrange(own.data(), axes, places.data(), inputs_.back());
        for (std::size_t at = 0; at < places.size(); ++at) visit(at, static_cast<std::size_t>(places[at]));
    }

    std::vector<std::vector<Var>> inputs_;
    std::vector<Var> output_;
};

template <class T>
class Blanket {
    using Sum = std::conditional_t<std::is_same_v<T, Wide>, WideContraction, Contraction>;

public:
    /// A factor that links i to other variables.
    struct Link {
        Index factor;
        AxisView axis;
        std::vector<T> table;       ///< f, scaled.
        std::vector<T> correction;  ///< phi, over the factor's other variables.
        std::vector<T> target;      ///< What the other variables last believed without the factor.
        std::vector<T> corrected;   ///< f phi, scaled.
        Sum others;                 ///< Q / (f phi), summed onto the factor's variables.
    };

    /// `cavity` is ln zeta over the neighbours, or empty if that is uniform. The corrections start at 1.
    /// Sets `left_range` if a table does not fit T.
    Blanket(const Model& model, const LogTables& tables, Index i, Span<const Index> neighbours,
            const std::vector<double>& cavity, bool& left_range)
        : axes_(model.vars_at(neighbours)) {
        const auto weights = [&](std::vector<double> logs) {
            subtract_largest(logs);
            std::vector<T> made(logs.size());
            for (std::size_t at = 0; at < logs.size(); ++at) made[at] = weight_from_log<T>(logs[at], left_range);
            return made;
        };
        const std::size_t around = table_size(axes_);
        axes_.push_back(model.var(i));
        std::vector<Index> linked;
        std::vector<double> own(model.states(i)), base(around * own.size());
        for (const Index f : model.factors_of(i)) {
            if (model.scope(f).size() > 1) {
                linked.push_back(f);
                scopes_.push_back(model.vars_at(model.scope(f)));
            } else {
                for (State s = 0; s < own.size(); ++s) own[s] += tables.of(model, f)[s];
            }
        }
        scopes_.push_back(axes_);
        AxisView(base.size(), around, own.size()).each([&](std::size_t at, std::size_t s, std::size_t rest) {
            base[at] = own[s] + (cavity.empty() ? 0 : cavity[rest]);
        });
        base_ = weights(std::move(base));
        links_.reserve(linked.size());
        for (std::size_t k = 0; k < linked.size(); ++k) {
            std::vector<std::vector<Var>> others = scopes_;
            others.erase(others.begin() + static_cast<std::ptrdiff_t>(k));
            const AxisView axis(model, linked[k], i);
            links_.push_back({linked[k], axis, weights(tables.of(model, linked[k]).to_vector()),
                              std::vector<T>(axis.rest(), T(1)), std::vector<T>(axis.rest()), std::vector<T>(axis.size),
                              Sum(std::move(others), scopes_[k])});
            refresh(links_.back());
        }
    }

    const std::vector<Link>& links() const { return links_; }
    /// The neighbours, and lastly i.
    const std::vector<Var>& axes() const { return axes_; }
    /// Of one sum: a few passes over the whole table, or in `Wide` numbers a slow one for each link.
    std::size_t steps() const { return base_.size() * (std::is_same_v<T, Wide> ? 4 * scopes_.size() : 2); }

    /// The place of factor f among the links.
    std::size_t place_of(Index f) const {
        const auto before = [](const Link& link, Index g) { return link.factor < g; };
        return static_cast<std::size_t>(std::lower_bound(links_.begin(), links_.end(), f, before) - links_.begin());
    }

    /// Moves the correction of link k so that Q / f, summed over i, goes from `current` to `target`, but keeps it above
    /// `least`. Returns how much the target has changed since the last call.
    double correct(std::size_t k, const std::vector<T>& current, const std::vector<T>& target, double damping,
                   T least) {
        Link& link = links_[k];
        assert(target.size() == link.correction.size() && current.size() == target.size());
        double change = 0;
        for (std::size_t at = 0; at < target.size(); ++at) {
            const T old = std::exchange(link.target[at], target[at]);
            change = std::max(change, std::abs(static_cast<double>(target[at]) - static_cast<double>(old)));
            if constexpr (std::is_same_v<T, Wide>) {
                if (target[at] > least.pow(0.5)) change = std::max(change, hidden_change(old.log(), target[at].log()));
            }
            if (current[at] > T(0)) link.correction[at] *= raised_to(target[at] / current[at], 1 - damping);
        }
        normalise_weights(link.correction);
        for (T& entry : link.correction) entry = entry > T(0) ? std::max(entry, least) : entry;
        refresh(link);
        return change;
    }

    /// Writes Q / (f phi) for link k, summed onto the factor's variables. `inputs` is a workspace.
    void sum_others(std::size_t k, std::vector<T>& out, std::vector<const T*>& inputs) const {
        list_inputs(k, inputs);
        out.resize(links_[k].axis.size);
        links_[k].others.run(Semiring::sum, inputs, out.data(), 1);
    }

    /// Writes Q summed onto some of `axes()` and normalised. Returns false if it is 0.
    bool belief(const std::vector<Var>& onto, double* out) const {
        std::vector<const T*> inputs;
        list_inputs(links_.size(), inputs);
        std::vector<T> sums(table_size(onto));
        Sum(scopes_, onto).run(Semiring::sum, inputs, sums.data(), 1);
        if (!normalise_weights(sums)) return false;
        for (const T sum : sums) *out++ = static_cast<double>(sum);
        return true;
    }

private:
    void list_inputs(std::size_t skipped, std::vector<const T*>& inputs) const {
        inputs.clear();
        for (std::size_t k = 0; k < links_.size(); ++k) {
            if (k != skipped) inputs.push_back(links_[k].corrected.data());
        }
        inputs.push_back(base_.data());
    }

    static void refresh(Link& link) {
        link.axis.each([&](std::size_t at, std::size_t /*s*/, std::size_t rest) {
            link.corrected[at] = link.table[at] * link.correction[rest];
        });
        normalise_weights(link.corrected);
    }

    std::vector<Var> axes_;
    std::vector<T> base_;                   // zeta times the factors on i alone, over `axes_`
    std::vector<std::vector<Var>> scopes_;  // of the links, and lastly of the base
    std::vector<Link> links_;
};

}  // namespace factorix::detail
