// Conditioned belief propagation: split the model into the cases x_i = s and x_i != s, again and again, and run BP in
// each. Clamping cuts loops, so the leaves' estimates are better than the root's. They are combined as
//     Z = sum_leaves Z_leaf        b = sum_leaves Z_leaf b_leaf / Z,
// which is exact once BP is exact in every leaf. An impossible case has weight 0.
// F. Eaton and Z. Ghahramani, "Choosing a variable to clamp", AISTATS 2009.
#pragma once
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include <factorix/methods/cbp/libdai.hpp>
#include <factorix/methods/cbp/splitter.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail {

/// The weighted mean of the leaves so far.
class CbpMixture : public Beliefs {
public:
    explicit CbpMixture(const Model& model) : model_(model), factors_(model.numbers().size(), 0.0) {
        info = {"cbp", true, true};
        marginals.assign(model.total_states(), 0.0);
    }

    void add(const CbpBranch& leaf) {
        info.exact = info.exact && leaf.exact;
        info.converged = info.converged && leaf.beliefs->info.converged;
        if (leaf.factors.empty()) factors_.clear();
        const double scale = std::max(log_scale_, leaf.log_z);
        const double kept = std::exp(log_scale_ - scale), weight = std::exp(leaf.log_z - scale);
        const auto mix = [&](Buffer<double>& sum, const Buffer<double>& more) {
            for (std::size_t at = 0; at < sum.size(); ++at) sum[at] = kept * sum[at] + weight * more[at];
        };
        mix(marginals, leaf.beliefs->marginals);
        mix(factors_, leaf.factors);
        total_ = kept * total_ + weight;
        log_scale_ = scale;
    }

    void finish() {
        if (total_ == 0) throw ImpossibleEvidence();
        for (double& p : marginals) p /= total_;
        for (double& p : factors_) p /= total_;
        known_log_z = log_scale_ + std::log(total_);
    }

    bool factor_belief(Index f, double* out, const Progress& /*progress*/) const override {
        if (!factors_.empty()) std::copy_n(&factors_[model_.table_offset(f)], model_.table_length(f), out);
        return !factors_.empty();
    }

private:
    Model model_;
    Buffer<double> factors_;
    double log_scale_ = -infinity, total_ = 0;
};

class CbpSolver : public Solver {
public:
    using Options = CbpOptions;

    static MethodInfo info() {
        return {"cbp",
                "Belief propagation under a tree of conditions.",
                gives_marginals | gives_log_z | takes_logs,
                "",
                cbp_respellings(),
                translate_cbp};
    }

    CbpSolver(Model model, Options options, const Setup& setup)
        : Solver(std::move(model), options),
          options_(std::move(options)),
          own_(
              with_own_tables(this->model(), common().memory_limit, planning_progress(setup, common(), this->model()))),
          inner_("cbp", options_.method, gives_log_z, common(), setup),
          root_(inner_.plan(own_, planning_progress(setup, common(), this->model()))) {}

    /// Branches are split a wave at a time, on many threads. The tree grows breadth first, so that a time limit leaves
    /// it even, until it is too wide to hold; from then on the newest branches go first.
    BeliefsPtr marginals(const Request& request) const override {
        // After the deadline, the branches in hand still have their factor beliefs and log Z read, and are mixed.
        constexpr double steps_a_factor = 150, steps_an_entry = 10;
        const double steps =
            steps_a_factor * own_.num_factors() + steps_an_entry * static_cast<double>(own_.numbers().size());
        const Progress progress = reserving(request.progress, steps, "cbp");
        const CbpSplitter splitter(own_, options_, inner_, progress);
        std::deque<CbpBranch> open(1);
        open[0].solver = root_;
        open[0].findings = request.findings;
        open[0].seed = common().seed;
        // A branch holds messages and beliefs of about four times the model's size. Breadth only serves threads and
        // evenness, so it gets a small part of the memory.
        constexpr double most_room = 1e8, share_of_budget = 1.0 / 16, least_width = 4, most_width = 128;
        const double branch_bytes = 32 * static_cast<double>(own_.numbers().size() + own_.total_states() + 1);
        common().memory_limit.require(branch_bytes, "cbp's open branches");
        splitter.run(open[0], request.start);
        const double root_log_z = open[0].log_z;
        const double room = std::min(most_room, common().memory_limit.budget() * share_of_budget);
        const auto widest = static_cast<std::size_t>(std::clamp(room / branch_bytes, least_width, most_width));
        auto out = std::make_shared<CbpMixture>(own_);
        double done = 0;
        while (!open.empty()) {
            progress.report("branches", done, 1);
            const bool wide = open.size() > widest;
            common().memory_limit.require(branch_bytes * static_cast<double>(open.size()), "cbp's open branches");
            std::vector<Step> wave(std::min(open.size(), std::max<std::size_t>(2, widest / (wide ? 4 : 2))));
            for (Step& step : wave) {
                step.parent = std::move(wide ? open.back() : open.front());
                open.erase(wide ? open.end() - 1 : open.begin());
            }
            const auto take_step = [&](std::size_t k, std::size_t /*worker*/) {
                split(splitter, wave[k], root_log_z, progress);
                for (CbpBranch& leaf : wave[k].leaves) splitter.read_factors(leaf);
            };
            parallel_for(wave.size(), common().threads, take_step, progress);
            for (Step& step : wave) {
                out->info.iterations += step.split ? 1 : 0;
                out->info.converged = out->info.converged && !step.cut_short;
                done +=
                    std::ldexp(1.0 - 0.5 * static_cast<double>(step.open.size()), -static_cast<int>(step.parent.level));
                for (const CbpBranch& leaf : step.leaves) out->add(leaf);
                std::move(step.open.begin(), step.open.end(), std::back_inserter(open));
            }
        }
        out->finish();
        return out;
    }

private:
    struct Step {
        CbpBranch parent;
        std::vector<CbpBranch> leaves, open;
        bool split = false, cut_short = false;
    };

    bool is_leaf(const CbpBranch& branch, double root_log_z) const {
        return branch.exact || branch.level >= options_.max_levels ||
               (options_.recursion == Options::Recursion::log_z &&
                std::exp(branch.log_z - root_log_z) < options_.recursion_tol);
    }

    /// Whether the halves together believe nearly what their parent did, weighed by their share of Z.
    bool changes_little(const CbpBranch& parent, const std::vector<CbpBranch>& halves, double root_log_z) const {
        if (options_.recursion != Options::Recursion::belief_change || halves.empty()) return false;
        CbpMixture both(own_);
        for (const CbpBranch& half : halves) both.add(half);
        both.finish();
        double distance = 0;
        for (Index i = 0; i < own_.num_vars(); ++i) {
            double largest = 0;
            for (std::size_t at = own_.state_offset(i); at < own_.state_offset(i + 1); ++at) {
                largest = std::max(largest, std::abs(both.marginals[at] - parent.beliefs->marginals[at]));
            }
            distance += largest;
        }
        return std::exp(*both.known_log_z - root_log_z) * distance < options_.recursion_tol;
    }

    void split(const CbpSplitter& splitter, Step& step, double root_log_z, const Progress& progress) const {
        const bool wanted = !is_leaf(step.parent, root_log_z);
        std::vector<CbpBranch> halves;
        try {
            const auto where = wanted && !progress.out_of_time() ? splitter.choose(step.parent) : std::nullopt;
            step.split = where.has_value();
            for (const bool holds : {true, false}) {
                if (auto half = where ? splitter.half(step.parent, *where, holds) : std::nullopt) {
                    halves.push_back(std::move(*half));
                }
            }
        } catch (const OutOfTime&) {
            if (!has_deadline(progress)) throw;
            step.cut_short = true;
        } catch (const ImpossibleEvidence&) {
            return;  // the Gibbs run proved the whole branch impossible
        }
        step.cut_short = step.cut_short ||
                         (wanted && progress.out_of_time());  // the halves may not have settled, so they are dropped
        step.split = step.split && !step.cut_short;
        if (!step.split) return step.leaves.push_back(std::move(step.parent));
        const bool last = changes_little(step.parent, halves, root_log_z);
        for (CbpBranch& half : halves) {
            (last || is_leaf(half, root_log_z) ? step.leaves : step.open).push_back(std::move(half));
        }
    }

    Options options_;
    Model own_;
    InnerMethod inner_;
    SolverPtr root_;
};

inline void register_cbp(Registry& registry) { registry.add<CbpSolver>(); }

}  // namespace factorix::detail
