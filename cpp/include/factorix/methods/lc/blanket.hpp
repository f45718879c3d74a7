// LC's distribution over one variable i and its neighbours:  Q_i ~ zeta_i prod_{I containing i} f_I phi_{i,I}.
// It is kept as that product, and a factor is removed by leaving it out, so nothing is lost under a zero.
#pragma once
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include <factorix/methods/cavity/cavities.hpp>
#include <factorix/model/contract.hpp>

namespace factorix::detail {

class Blanket {
public:
    /// A factor that links i to other variables.
    struct Link {
        Index factor;
        AxisView axis;
        std::vector<double> correction;  ///< phi, over the factor's other variables.
        std::vector<double> target;      ///< What the other variables last believed without the factor.
        std::vector<double> corrected;   ///< f phi, scaled.
        Contraction others;              ///< Q / (f phi), summed onto the factor's variables.
    };

    /// The cavity distribution starts uniform, and the corrections at 1.
    Blanket(const Model& model, Index i, Span<const Index> neighbours)
        : axes_(model.vars_at(neighbours)), own_(model.states(i)) {
        axes_.push_back(model.var(i));
        std::vector<Index> linked;
        for (const Index f : model.factors_of(i)) {
            if (model.scope(f).size() > 1) {
                linked.push_back(f);
                scopes_.push_back(model.vars_at(model.scope(f)));
            } else {
                for (State s = 0; s < own_.size(); ++s) own_[s] += std::log(model.table(f)[s]);
            }
        }
        scopes_.push_back(axes_);
        safe_ = std::pow(1e-200, 1 / static_cast<double>(scopes_.size() + 1));
        set_cavity(std::vector<double>(table_size(axes_) / own_.size()));
        for (std::size_t k = 0; k < linked.size(); ++k) {
            std::vector<std::vector<Var>> others = scopes_;
            others.erase(others.begin() + static_cast<std::ptrdiff_t>(k));
            const AxisView axis(model, linked[k], i);
            links_.push_back({linked[k], axis, std::vector<double>(axis.rest(), 1.0), std::vector<double>(axis.rest()),
                              std::vector<double>(axis.size), Contraction(std::move(others), scopes_[k])});
            refresh(model, k);
        }
    }

    const std::vector<Link>& links() const { return links_; }
    /// The neighbours, and lastly i.
    const std::vector<Var>& axes() const { return axes_; }

    /// The place of factor f among the links.
    std::size_t place_of(Index f) const {
        const auto before = [](const Link& link, Index g) { return link.factor < g; };
        return static_cast<std::size_t>(std::lower_bound(links_.begin(), links_.end(), f, before) - links_.begin());
    }

    /// Takes ln zeta over the neighbours.
    void set_cavity(const std::vector<double>& logs) {
        base_.clear();
        for (const double own : own_) {
            for (const double entry : logs) base_.push_back(entry + own);
        }
        weights_from_logs(base_);
        note_range(base_);
    }

    /// Takes zeta as a product over pairs of neighbours.
    void set_cavity(const std::vector<PairTable>& pairs) {
        const Span<const Var> around(axes_.data(), axes_.size() - 1);
        std::vector<double> logs(table_size(around)), spread(logs.size());
        for (const auto& [j, k, table] : pairs) {
            rearrange(table.data(), std::vector<Var>{axes_[j], axes_[k]}, spread.data(), around);
            for (std::size_t at = 0; at < logs.size(); ++at) logs[at] += spread[at];
        }
        set_cavity(logs);
    }

    /// Moves the correction of link k so that Q / f, summed over i, goes from `current` to `target`. Returns how much
    /// the target has changed since the last call.
    double correct(const Model& model, std::size_t k, const std::vector<double>& current,
                   const std::vector<double>& target, double damping) {
        Link& link = links_[k];
        double change = 0;
        for (std::size_t at = 0; at < target.size(); ++at) {
            change = std::max(change, std::abs(target[at] - std::exchange(link.target[at], target[at])));
            if (current[at] == 0) continue;
            const double ratio = std::min(target[at] / current[at], 1e100);
            link.correction[at] *= damping > 0 ? std::pow(ratio, 1 - damping) : ratio;
        }
        scale_to_one(link.correction);
        refresh(model, k);
        return change;
    }

    /// Writes Q / (f phi) for link k, summed onto the factor's variables. `inputs` is a workspace.
    void sum_others(std::size_t k, std::vector<double>& out, std::vector<const double*>& inputs) const {
        list_inputs(k, inputs);
        out.resize(links_[k].axis.size);
        links_[k].others.run(Semiring::sum, inputs, out.data(), 1);
    }

    /// Writes Q summed onto some of `axes()` and normalised. Returns its sum before.
    double belief(const std::vector<Var>& onto, double* out, const Progress& progress = {}) const {
        std::vector<const double*> inputs;
        list_inputs(links_.size(), inputs);
        const std::size_t size = table_size(onto);
        Contraction(scopes_, onto).run(Semiring::sum, inputs, out, 1, progress);
        return scale_to_one({out, size});
    }

    /// Whether some product of positive entries has ever been so small that a 0 may be an underflow.
    bool strained() const { return strained_; }

private:
    void list_inputs(std::size_t skipped, std::vector<const double*>& inputs) const {
        inputs.clear();
        for (std::size_t k = 0; k < links_.size(); ++k) {
            if (k != skipped) inputs.push_back(links_[k].corrected.data());
        }
        inputs.push_back(base_.data());
    }

    void note_range(const std::vector<double>& table) {
        for (const double entry : table) strained_ = strained_ || (entry > 0 && entry < safe_);
    }

    void refresh(const Model& model, std::size_t k) {
        Link& link = links_[k];
        const Span<const double> table = model.table(link.factor);
        const double most = *std::max_element(table.begin(), table.end());
        if (most == 0) throw ImpossibleEvidence();
        link.axis.each([&](std::size_t at, std::size_t /*s*/, std::size_t rest) {
            link.corrected[at] = table[at] / most * link.correction[rest];
        });
        scale_to_one(link.corrected);
        note_range(link.corrected);
    }

    std::vector<Var> axes_;
    std::vector<double> own_;               // the logarithm of the factors on i alone
    std::vector<double> base_;              // zeta times those factors, over `axes_`
    std::vector<std::vector<Var>> scopes_;  // of the links, and lastly of the base
    std::vector<Link> links_;
    double safe_ = 0;  // no product of entries this large can underflow
    bool strained_ = false;
};

}  // namespace factorix::detail
