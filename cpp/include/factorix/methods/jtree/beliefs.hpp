// The result of a run. It keeps no clique: what was not asked for at first is computed, from the same tables and
// findings, by a run of its own.
#pragma once
#include <memory>
#include <mutex>
#include <vector>

#include <factorix/methods/jtree/dense_answers.hpp>
#include <factorix/model/contract.hpp>

namespace factorix::detail::jtree {

inline RunInfo exact_run() { return {"jtree", true, true, 1}; }

/// Plans and runs a question for beliefs; see `DenseAnswers::beliefs`.
inline double answer_once(const Model& model, Question question, const JunctionTreeOptions& options,
                          const Allowance& allowance, Span<double> out) {
    const JunctionPlan plan(model, std::move(question), options, allowance.progress);
    Buffer<double> memory;
    return DenseAnswers(model, plan, plan.question.findings, allowance, memory).beliefs(out);
}

class ExactBeliefs final : public Beliefs {
public:
    ExactBeliefs(Model model, const JunctionTreeOptions& options, Findings findings, bool max)
        : model_(std::move(model)), options_(options), findings_(std::move(findings)), max_(max) {
        info = exact_run();
        maximised = max;
        marginals.resize(model_.total_states());
    }

    std::optional<double> log_z(const Progress& progress) const override {
        if (known_log_z || max_) return known_log_z;
        std::call_once(found_log_z_, [&] {
            std::vector<double> unused(model_.total_states());
            late_log_z_ = answer(QuestionKind::marginals, std::vector<Index>(), unused, progress);
        });
        return late_log_z_;
    }

    bool joint(Span<const Index> vars, double* out, const Progress& progress) const override {
        if (joint_within_factor(vars, out, progress)) return true;
        try {
            answer(QuestionKind::joint, vars.to_vector(), {out, table_size(model_.vars_at(vars))}, progress);
        } catch (const TooLarge&) {
            return false;  // clamping needs no larger cliques
        }
        return true;
    }

    bool factor_belief(Index f, double* out, const Progress& progress) const override {
        if (!known.empty()) return false;  // a query should not pay for the whole model
        std::call_once(found_factors_, [&] {
            offsets_ = factor_offsets(model_);
            constexpr double bytes_an_entry =
                4 * sizeof(double);  // the beliefs here and in the run, leaves, derivatives
            if (!options_.memory_limit.allows(bytes_an_entry * static_cast<double>(offsets_.back()))) return;
            factors_.resize(offsets_.back());
            try {
                answer(QuestionKind::factor_beliefs, std::nullopt, factors_, progress);
            } catch (const TooLarge&) {
                factors_ = {};  // one at a time may fit
            }
        });
        if (!factors_.empty()) std::copy(factors_.data() + offsets_[f], factors_.data() + offsets_[f + 1], out);
        return !factors_.empty();
    }

private:
    /// One run gives the beliefs of all factors, so that asking for every edge of a chain is not quadratic.
    bool joint_within_factor(Span<const Index> vars, double* out, const Progress& progress) const {
        const auto fewer = [&](Index a, Index b) { return model_.factors_of(a).size() < model_.factors_of(b).size(); };
        for (const Index f : model_.factors_of(*std::min_element(vars.begin(), vars.end(), fewer))) {
            const Span<const Index> scope = model_.scope(f);
            const auto held = [&](Index i) { return std::find(scope.begin(), scope.end(), i) != scope.end(); };
            if (!std::all_of(vars.begin(), vars.end(), held)) continue;
            Buffer<double> belief(model_.table(f).size());
            if (!factor_belief(f, belief.data(), progress)) return false;
            const std::vector<Var> axes = model_.vars_at(vars);
            project_table({max_, false}, belief.data(), model_.vars_at(scope), out, axes, options_.threads);
            scale_to_one(out, table_size(axes));
            return true;
        }
        return false;
    }

    double answer(QuestionKind kind, std::optional<std::vector<Index>> vars, Span<double> out,
                  const Progress& progress) const {
        return answer_once(model_, {kind, max_, findings_, std::move(vars)}, options_,
                           {options_.threads, progress.untimed()}, out);
    }

    Model model_;
    JunctionTreeOptions options_;
    Findings findings_;
    bool max_;
    mutable std::once_flag found_log_z_, found_factors_;
    mutable double late_log_z_ = 0;
    mutable std::vector<std::size_t> offsets_;
    mutable Buffer<double> factors_;
};

}  // namespace factorix::detail::jtree
