// The answer of a message-passing run. It keeps the messages, for log Z, factor beliefs and warm starts.
#pragma once
#include <mutex>
#include <utility>
#include <vector>

#include <factorix/methods/bp/run.hpp>

namespace factorix::detail::bp {

class MessageBeliefs : public Beliefs {
public:
    /// `likelihood` is that of the soft evidence at the likeliest states.
    MessageBeliefs(Run run, bool maximised, Wide likelihood)
        : run_(std::move(run)), maximised_(maximised), likelihood_(likelihood) {}

    const Run& run() const { return run_; }

    std::optional<double> log_z(const Progress& /*progress*/) const override {
        if (maximised_) return std::nullopt;
        std::call_once(summed_, [&] { z_ = run_.partition(run_.plan().options.threads)[0] * likelihood_; });
        if (z_.is_zero()) throw ImpossibleEvidence();
        return z_.log();
    }

    /// b_I is proportional to f_I^(1/c_I) prod_j n_jI.
    bool factor_belief(Index f, double* out, const Progress& /*progress*/) const override {
        const Model& model = run_.model();
        const Span<const Index> scope = model.scope(f);
        if (scope.empty()) *out = 1;
        if (scope.size() == 1) std::copy_n(&marginals[model.state_offset(scope[0])], model.states(scope[0]), out);
        if (scope.size() < 2 || small_belief(f, out)) return true;

        WideFactor local;
        local.read(run_, 0, f);
        const std::vector<Var> axes = model.vars_at(scope);
        std::vector<Wide> belief(table_size(axes));
        const Wide* cavity = local.n.data();
        belief[0] = 1;
        for (std::size_t j = 0, size = 1; j < axes.size(); cavity += axes[j].states, size *= axes[j++].states) {
            for (State s = axes[j].states; s-- > 0;) {
                for (std::size_t k = 0; k < size; ++k) belief[s * size + k] = belief[k] * cavity[s];
            }
        }
        std::vector<Wide> entries;
        wide_table(model, f, entries);
        Wide total;
        for (std::size_t k = 0; k < belief.size(); ++k) total += belief[k] *= entries[k].pow(1 / run_.plan().weight(f));
        if (total.is_zero()) throw ImpossibleEvidence();
        for (const Wide value : belief) *out++ = static_cast<double>(value / total);
        return true;
    }

    /// From the first factor that holds all of `vars`, unless its table would be large and is not stored.
    bool joint(Span<const Index> vars, double* out, const Progress& progress) const override {
        const Model& model = run_.model();
        for (const Index f : model.factors_of(vars[0])) {
            const Span<const Index> scope = model.scope(f);
            std::vector<std::size_t> strides(scope.size(), 0);
            std::size_t size = 1, found = 0;
            for (; found < vars.size(); size *= model.states(vars[found++])) {
                const Index* axis = std::find(scope.begin(), scope.end(), vars[found]);
                if (axis == scope.end()) break;
                strides[static_cast<std::size_t>(axis - scope.begin())] = size;
            }
            if (found < vars.size()) continue;
            const std::vector<Var> axes = model.vars_at(scope);
            if (joint_states(axes) > static_cast<double>(std::max({size, model.table(f).size(), most_expanded})))
                continue;

            std::vector<double> belief(table_size(axes));
            factor_belief(f, belief.data(), progress);
            std::fill_n(out, size, 0.0);
            Assignment x(axes.size());
            for (const double p : belief) {
                double& entry = out[std::inner_product(x.begin(), x.end(), strides.begin(), std::size_t{0})];
                entry = maximised_ ? std::max(entry, p) : entry + p;
                next_state(axes, x.data());
            }
            const double total = std::accumulate(out, out + size, 0.0);
            std::for_each(out, out + size, [&](double& p) { p /= total; });
            return true;
        }
        return false;
    }

private:
    static constexpr std::size_t most_expanded = 1 << 14;  // beyond this, runs with clamped variables are quicker

    /// The belief of a small, dense, unweighted factor in doubles, without allocating. Returns false for any other,
    /// or if the numbers are too far apart for that.
    bool small_belief(Index f, double* out) const {
        constexpr std::size_t most_states = 16;  // so at most 8 cavities differ from 1, and products stay in range
        constexpr double least_cavity = 1e-30, least_total = 1e-200;
        const Model& model = run_.model();
        std::size_t states = 0;
        for (const Index i : model.scope(f)) states += model.states(i);
        if (states > most_states || model.kind(f) != TableKind::dense || run_.plan().weight(f) != 1) return false;
        if (run_.is_wide()) return false;
        double inverses[most_states];
        run_.inverse_messages(0, f, inverses);
        const double* inverse = inverses;
        std::size_t size = 1;
        out[0] = 1;
        for (const Index i : model.scope(f)) {
            const State count = model.states(i);
            const double* belief = &marginals[model.state_offset(i)];
            const double scale = 1 / std::inner_product(belief, belief + count, inverse, 0.0);
            for (State s = count; s-- > 0;) {
                const double cavity = belief[s] * inverse[s] * scale;
                if (!(cavity >= least_cavity && cavity <= 2) && belief[s] > 0) return false;
                for (std::size_t k = 0; k < size; ++k) out[s * size + k] = belief[s] > 0 ? out[k] * cavity : 0;
            }
            size *= count;
            inverse += count;
        }
        const double* table = model.table(f).data();
        double total = 0;
        for (std::size_t k = 0; k < size; ++k) total += out[k] *= table[k];
        if (total < least_total || std::isinf(total)) return false;
        for (std::size_t k = 0; k < size; ++k) out[k] /= total;
        return true;
    }

    Run run_;
    bool maximised_;
    Wide likelihood_;
    mutable std::once_flag summed_;
    mutable Wide z_;
};

}  // namespace factorix::detail::bp
