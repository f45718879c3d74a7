// One run: its sweeps, and its estimate of Z.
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

#include <factorix/methods/bp/sweeper.hpp>
#include <factorix/methods/bp/wide_factor.hpp>

namespace factorix::detail::bp {

class Run : public RunState {
public:
    Run(std::shared_ptr<const Layout> layout, std::size_t cases, bool maximise)
        : RunState(std::move(layout), cases), maximise_(maximise) {}

    bool converged(std::size_t lane) const { return ((converged_ >> lane) & 1U) != 0; }

    /// Passes messages, from those of `start` if it is not null. Returns false if the numbers left the range of
    /// their type. The sweeps may take about `work` steps for each case.
    bool solve(const Run* start, std::size_t threads, const Progress& progress, double work, RunInfo& info) {
        const unsigned all = (1U << cases_) - 1;
        if ((refuted_ & all) == all && in_range_) return true;
        const bool warm = start != nullptr && copy_messages(*start);
        Sweeper sweeper(*layout_, pass(), threads, progress);
        if (warm) sweeper.absorb();
        const std::size_t most_sweeps = sweeper.sweeps_within(work);
        if (!in_range_ || !sweeper.run(most_sweeps, info)) return false;
        if (is_wide()) confirm(sweeper, most_sweeps, progress, info);
        info.exact = info.exact && info.converged;
        converged_ = info.converged ? ~0U : 0U;
        for (std::size_t lane = 0; cases_ > 1 && lane < cases_; ++lane) {
            if (sweeper.settled(lane)) converged_ |= 1U << lane;
        }
        if (layout_->packing.ratios) return true;  // positive tables refute nothing
        for (std::size_t lane = 0; lane < cases_; ++lane) {
            for (Index i = 0; i < model().num_vars() && !refuted(lane); ++i) {
                if (likeliest(lane, i).second == 0) refute(lane);
            }
        }
        return true;
    }

    /// The estimate of Z for each case, but for its likelihoods, which count at `likeliest`.
    std::vector<Wide> partition(std::size_t threads) const {
        std::vector<Wide> z(cases_, layout_->prior_scale * layout_->table_scale);
        const Progress unlimited;
        Sweeper reader(*layout_, pass(), threads, unlimited);  // it writes to neither array
        const bool stationary = !is_wide() || converged(0);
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
    /// Beliefs of nearly 0 and 1 can stand still while the messages behind them run away. So such a run has converged
    /// only if every factor agrees with its variables. It sweeps on until they do, or until that moves nothing.
    void confirm(Sweeper& sweeper, std::size_t most_sweeps, const Progress& progress, RunInfo& info) const {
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

    Pass pass() const {
        Pass pass;
        pass.messages = messages_.at(0);
        pass.read = pass.write = beliefs_.at(0);
        pass.cases = cases_;
        pass.maximise = maximise_;
        return pass;
    }

    bool maximise_;
    unsigned converged_ = 0;  ///< A bit for each case.
};

}  // namespace factorix::detail::bp
