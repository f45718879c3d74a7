// One step of conditioned BP: choosing where to split a set of conditions, and running the two halves.
#pragma once
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include <factorix/infer/inner.hpp>
#include <factorix/infer/log_tables.hpp>
#include <factorix/methods/cbp/backprop.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail {

/// A set of conditions, and the inner method's answer under them.
struct CbpBranch : FixedPoint {
    SolverPtr solver;  ///< Its model lacks the factor entries that have been ruled out.
    Findings findings;
    std::size_t level = 0;
    std::uint64_t seed = 0;
    bool exact = false;
};

/// A state of a variable, or an entry of a factor.
struct CbpSplit {
    bool on_factor;
    Index item;
    std::size_t entry;
};

class CbpSplitter {
public:
    CbpSplitter(const Model& model, const CbpOptions& options, const InnerMethod& inner, const Progress& progress)
        : model_(model), options_(options), inner_(inner), progress_(progress.quiet()) {}

    /// Runs the inner method on `branch`. Throws `ImpossibleEvidence` if its conditions have probability 0.
    void run(CbpBranch& branch, BeliefsPtr start) const {
        std::sort(branch.findings.observed.begin(), branch.findings.observed.end());
        branch.beliefs =
            branch.solver->marginals(inner_request(*branch.solver, branch.findings, std::move(start), progress_));
        const std::optional<double> log_z = branch.beliefs->log_z(progress_);
        if (!log_z) throw Unsupported("cbp needs log Z, which its inner method does not give with these options");
        if (*log_z == -infinity) throw ImpossibleEvidence();
        branch.log_z = *log_z;
        branch.exact = branch.beliefs->info.exact || branch.findings.observed.size() == model_.num_vars();
        if (!needs_factors()) return;
        read_factors(branch);
        if (branch.factors.size() == model_.numbers().size()) return;
        throw Unsupported(concat("these options of cbp need factor beliefs, which ", branch.beliefs->info.method,
                                 " does not give; use choose=entropy and clamp=variable"));
    }

    /// Factor beliefs cost more than a run of BP, so only leaves get them unless the choice of a split needs them.
    void read_factors(CbpBranch& branch) const {
        if (branch.factors.empty()) branch.factors = own_factor_beliefs(model_, *branch.beliefs, progress_);
    }

    /// The branch in which the split holds, or the one in which it does not. Nothing if that is impossible.
    std::optional<CbpBranch> half(const CbpBranch& parent, const CbpSplit& split, bool holds) const {
        CbpBranch child;
        child.solver = parent.solver;
        child.findings = parent.findings;
        child.level = parent.level + 1;
        child.seed = Random(parent.seed, holds ? 1 : 2).bits();
        try {
            if (holds) {
                observe(child.findings, split);
            } else if (split.on_factor) {
                Buffer<double> numbers = parent.solver->model().numbers();
                numbers[model_.table_offset(split.item) + split.entry] = model_.zero_of_table(split.item);
                child.solver = inner_.retabled(*parent.solver, Model(model_, std::move(numbers)), progress_);
            } else if (!rule_out(child.findings, model_, split.item, static_cast<State>(split.entry))) {
                return std::nullopt;
            }
            run(child, parent.beliefs);
        } catch (const ImpossibleEvidence&) {
            return std::nullopt;
        }
        return child;
    }

    /// Nothing if the branch is better left whole.
    std::optional<CbpSplit> choose(const CbpBranch& branch) const {
        const std::vector<CbpSplit> open = undecided(branch);
        if (open.empty()) return first_free(branch);
        if (options_.choose == Choose::random) return at_random(open, branch.seed);
        if (options_.choose == Choose::entropy) return by_entropy(branch, open);
        if (options_.choose == Choose::backprop) return by_gradient(branch, open);
        return by_trial(branch, open);
    }

private:
    using Choose = CbpOptions::Choose;

    bool on_factors() const { return options_.clamp == CbpOptions::Clamp::factor; }
    bool needs_factors() const {
        return on_factors() || options_.choose == Choose::backprop ||
               (options_.choose == Choose::cost && reads_factors(options_.cost));
    }
    std::size_t offset(Index item) const {
        return on_factors() ? model_.table_offset(item) : model_.state_offset(item);
    }
    Span<const double> belief(const CbpBranch& branch, Index item) const {
        return {branch.tables(on_factors()).data() + offset(item), offset(item + 1) - offset(item)};
    }

    void observe(Findings& findings, const CbpSplit& split) const {
        const Assignment seen = findings.states(model_);
        std::size_t entry = split.entry;
        for (const Index i : split.on_factor ? model_.scope(split.item) : Span<const Index>(&split.item, 1)) {
            if (seen[i] == unobserved) findings.observed.emplace_back(i, entry % model_.states(i));
            entry /= model_.states(i);
        }
    }

    /// The splits whose outcome is in doubt, in order.
    std::vector<CbpSplit> undecided(const CbpBranch& branch) const {
        constexpr double certain = 1e-14;  // libDAI's threshold, a little above rounding
        std::vector<CbpSplit> open;
        open.reserve(branch.tables(on_factors()).size());
        for (Index item = 0; item < (on_factors() ? model_.num_factors() : model_.num_vars()); ++item) {
            const Span<const double> b = belief(branch, item);
            for (std::size_t entry = 0; entry < b.size(); ++entry) {
                if (b[entry] > certain && b[entry] < 1 - certain) open.push_back({on_factors(), item, entry});
            }
        }
        return open;
    }

    /// Around a loop of hard constraints BP grows certain when it should not be, so the splitting goes on.
    std::optional<CbpSplit> first_free(const CbpBranch& branch) const {
        const Assignment seen = branch.findings.states(model_);
        const auto i = static_cast<Index>(std::find(seen.begin(), seen.end(), unobserved) - seen.begin());
        if (i == model_.num_vars()) return std::nullopt;
        return CbpSplit{false, i, best_state({&branch.beliefs->marginals[model_.state_offset(i)], model_.states(i)})};
    }

    /// Each variable or factor is equally likely, and then each of its entries.
    static CbpSplit at_random(const std::vector<CbpSplit>& open, std::uint64_t seed) {
        std::vector<std::size_t> starts;
        for (std::size_t k = 0; k < open.size(); ++k) {
            if (k == 0 || open[k].item != open[k - 1].item) starts.push_back(k);
        }
        starts.push_back(open.size());
        Random random(seed);
        const std::size_t item = random.below(starts.size() - 1);
        return open[starts[item] + random.below(starts[item + 1] - starts[item])];
    }

    CbpSplit by_entropy(const CbpBranch& branch, const std::vector<CbpSplit>& open) const {
        Index best = 0;
        double most = -infinity;
        for (std::size_t k = 0; k < open.size(); ++k) {
            if (k > 0 && open[k].item == open[k - 1].item) continue;
            const double doubt = entropy_of(belief(branch, open[k].item));
            if (doubt <= most) continue;
            most = doubt;
            best = open[k].item;
        }
        return {on_factors(), best, best_state(belief(branch, best))};
    }

    std::optional<CbpSplit> by_gradient(const CbpBranch& branch, const std::vector<CbpSplit>& open) const {
        const ResponseOptions response{options_.gradient_tol, options_.gradient_max_iter, options_.gradient_damping,
                                       options_.gradient_schedule == CbpOptions::Schedule::parallel};
        const auto gradient =
            back_propagate(options_.cost, model_, branch, gibbs_state(branch), on_factors(), response, progress_);
        if (!gradient) return by_entropy(branch, open);  // BP is at no stable fixed point, so there is no derivative
        const auto slope = [&](const CbpSplit& split) {
            const double by_log = (*gradient)[offset(split.item) + split.entry];
            if (!on_factors()) return by_log;
            return by_log /
                   std::clamp(static_cast<double>(model_.wide(split.item, split.entry)), tiny_belief, 1 / tiny_belief);
        };
        const CbpSplit best = *std::max_element(
            open.begin(), open.end(), [&](const CbpSplit& a, const CbpSplit& b) { return slope(a) < slope(b); });
        if (std::abs(slope(best)) < options_.min_gradient) return std::nullopt;
        return best;
    }

    CbpSplit by_trial(const CbpBranch& branch, const std::vector<CbpSplit>& open) const {
        const Assignment x = options_.choose == Choose::cost ? gibbs_state(branch) : Assignment{};
        CbpSplit best = open.front();
        double most = -infinity;
        for (const CbpSplit& split : open) {
            progress_.check();
            if (progress_.out_of_time()) break;
            const std::optional<CbpBranch> trial = half(branch, split, true);
            if (!trial) continue;
            double score = options_.choose == Choose::cost ? cost_terms(options_.cost, model_, *trial, x).value : 0;
            for (std::size_t at = 0; options_.choose == Choose::change && at < model_.total_states(); ++at) {
                score += std::abs(trial->beliefs->marginals[at] - branch.beliefs->marginals[at]);
            }
            if (score <= most) continue;
            most = score;
            best = split;
        }
        return best;
    }

    /// The end of a Gibbs run of twice as many sweeps as the inner method took, if the cost reads an assignment.
    Assignment gibbs_state(const CbpBranch& branch) const {
        if (!reads_assignment(options_.cost)) return {};
        const std::size_t sweeps = 2 * branch.beliefs->info.iterations;
        const std::string spec = concat("gibbs[chains=1,keep_samples=1,burn_in=", sweeps, ",max_iter=", sweeps + 1,
                                        ",seed=", branch.seed, "]");
        const SolverPtr sampler = inner_.plan(branch.solver->model(), progress_, spec);
        const BeliefsPtr run = sampler->marginals(request_for(branch.findings, progress_));
        if (run->samples.size() < model_.num_vars()) throw OutOfTime("the time limit was reached in a Gibbs run");
        return {run->samples.end() - model_.num_vars(), run->samples.end()};
    }

    const Model& model_;
    const CbpOptions& options_;
    const InnerMethod& inner_;
    Progress progress_;
};

}  // namespace factorix::detail
