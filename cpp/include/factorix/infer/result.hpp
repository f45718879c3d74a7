// Answers as users read them. A result holds its own plan and tables, so it keeps answering for its own run.
#pragma once
#include <memory>
#include <string>
#include <vector>

#include <factorix/infer/method.hpp>

namespace factorix {
namespace detail {

[[noreturn]] inline void refuse(std::string_view method, std::string_view what, Ability needed,
                                const Registry* registry) {
    std::vector<std::string> able;
    for (std::size_t k = 0; registry != nullptr && k < registry->methods().size(); ++k) {
        const Method& other = registry->methods()[k];
        if ((other.abilities & needed) != 0 && other.name != method) able.push_back(other.name);
    }
    if (able.empty()) able = {"auto", "jtree", "bp"};
    throw Unsupported(concat("method '", method, "' gives no ", what, "; these do: ", listed(able)));
}

/// The question that a result answers, and the plan that answered it.
struct Asked {
    SolverPtr solver;
    Findings findings;
    const Registry* registry = nullptr;

    Request again(const Progress& progress) const {
        return request_for(findings, progress.within(solver->common().time_limit));
    }
};

}  // namespace detail

/// Marginals and log Z. What the run did not compute is computed when first read; for an exact result, exactly or
/// not at all.
class Result {
public:
    Result(detail::Asked asked, BeliefsPtr beliefs)
        : asked_(std::move(asked)),
          beliefs_(std::move(beliefs)),
          complete_(beliefs_->known.empty() ? beliefs_ : nullptr) {}

    const RunInfo& info() const { return beliefs_->info; }
    const std::string& method() const { return info().method; }
    bool exact() const { return info().exact; }
    bool converged() const { return info().converged; }
    std::size_t iterations() const { return info().iterations; }
    /// The estimated mean Hellinger distance from the true marginals: 0 if exact, and empty if unknown.
    std::optional<double> error() const { return info().known_error(); }
    const Model& model() const { return asked_.solver->model(); }
    const Findings& findings() const { return asked_.findings; }
    const BeliefsPtr& beliefs() const { return beliefs_; }

    /// The natural logarithm of Z with the evidence applied. Throws `Unsupported` if the method has no estimate.
    FACTORIX_API double log_z(const Progress& progress = {}) const;

    /// An interval certain to hold the true log Z; infinite where the method proves nothing.
    Bounds log_z_bounds(const Progress& progress = {}) const {
        return exact() && !beliefs_->maximised ? Bounds{log_z(progress), log_z(progress)} : beliefs_->bounds;
    }

    /// Every variable's marginal, end to end; see `Topology::state_offset`.
    Span<const double> marginals(const Progress& progress = {}) const { return complete(progress)->marginals; }

    /// The marginal of variable i.
    Span<const double> marginal_at(Index i, const Progress& progress = {}) const {
        const BeliefsPtr from = beliefs_->covers(i) ? beliefs_ : complete(progress);
        return {&from->marginals[model().state_offset(i)], model().states(i)};
    }

    /// The joint marginal of any variables.
    FACTORIX_API Factor marginal(std::vector<Var> vars, const Progress& progress = {}) const;

    /// The belief over the variables of factor f.
    FACTORIX_API Factor factor_marginal(Index f, const Progress& progress = {}) const;

    /// Each variable's own likeliest state. Together they need not be the most probable assignment, or even possible.
    FACTORIX_API Assignment likeliest_states(const Progress& progress = {}) const;

private:
    FACTORIX_API BeliefsPtr complete(const Progress& progress) const;

    detail::Asked asked_;
    BeliefsPtr beliefs_;
    mutable BeliefsPtr complete_;
};

/// A most probable assignment, with how sure it is.
class MapResult : public Optimum {
public:
    MapResult(detail::Asked asked, Optimum best, bool marginal_map)
        : Optimum(std::move(best)), asked_(std::move(asked)), marginal_map_(marginal_map) {}

    const Model& model() const { return asked_.solver->model(); }
    State operator[](Var var) const { return assignment[model().index_of(var)]; }

    /// All max-marginals, each scaled to sum to 1: for each state, the best score of an assignment that has it.
    FACTORIX_API const Result& max_marginals(const Progress& progress = {}) const;

    FACTORIX_API Factor max_marginal(std::vector<Var> vars, const Progress& progress = {}) const;

private:
    detail::Asked asked_;
    bool marginal_map_;
    mutable std::shared_ptr<const Result> max_marginals_;
};

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/infer/result.ipp>
#endif
