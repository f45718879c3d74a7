// Answers as users read them. A result holds its own plan and tables, so it keeps answering for its own run.
#pragma once
#include <memory>
#include <string>
#include <vector>

#include <factorix/infer/adapters.hpp>
#include <factorix/infer/clamping.hpp>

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
    double log_z(const Progress& progress = {}) const {
        const std::optional<double> estimate = beliefs_->log_z(progress.within(asked_.solver->common().time_limit));
        if (!estimate) detail::refuse(method(), "log Z", gives_log_z, asked_.registry);
        return *estimate;
    }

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
    Factor marginal(std::vector<Var> vars, const Progress& progress = {}) const {
        Factor out(std::move(vars));
        std::vector<Index> indices;
        for (const Var var : out.axes()) indices.push_back(model().index_of(var));
        if (indices.size() == 1) {
            std::copy_n(marginal_at(indices[0], progress).data(), out.flat().size(), out.flat().data());
        } else {
            joint_belief(*asked_.solver, asked_.again(progress), beliefs_, indices, out.flat().data());
        }
        return out;
    }

    /// The belief over the variables of factor f.
    Factor factor_marginal(Index f, const Progress& progress = {}) const {
        if (f >= model().num_factors()) throw InvalidInput(detail::concat("the model has no factor ", f));
        const std::vector<Var> axes = model().vars_at(model().scope(f));
        Factor out(model().vars_at(model().given_scope(f)));
        Buffer<double> belief(out.flat().size());
        factor_belief(*asked_.solver, asked_.again(progress), complete(progress), f, belief.data());
        rearrange(belief.data(), axes, out.flat().data(), out.axes());
        return out;
    }

    /// Each variable's own likeliest state. Together they need not be the most probable assignment, or even possible.
    Assignment likeliest_states(const Progress& progress = {}) const {
        const Span<const double> all = marginals(progress);
        Assignment x(model().num_vars());
        for (Index i = 0; i < x.size(); ++i) {
            const double* first = &all[model().state_offset(i)];
            x[i] = static_cast<State>(std::max_element(first, first + model().states(i)) - first);
        }
        return x;
    }

private:
    BeliefsPtr complete(const Progress& progress) const {
        BeliefsPtr all = std::atomic_load(&complete_);
        if (all) return all;
        const BeliefsPtr fresh = detail::rerun(*asked_.solver, asked_.again(progress), exact());
        return std::atomic_compare_exchange_strong(&complete_, &all, fresh) ? fresh : all;
    }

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
    const Result& max_marginals(const Progress& progress = {}) const {
        std::shared_ptr<const Result> made = std::atomic_load(&max_marginals_);
        if (made) return *made;
        if (marginal_map_) throw Unsupported("a marginal MAP has no max-marginals; ask for the joint MAP instead");
        const auto solver = std::make_shared<detail::MaxProductSolver>(asked_.solver);
        const BeliefsPtr found =
            beliefs ? solver->relay(beliefs) : detail::rerun(*solver, asked_.again(progress), optimal);
        if (!found) throw Unsupported("method '" + info.method + "' gives no max-marginals; jtree and bp do");
        const auto fresh =
            std::make_shared<const Result>(detail::Asked{solver, asked_.findings, asked_.registry}, found);
        return std::atomic_compare_exchange_strong(&max_marginals_, &made, fresh) ? *fresh : *made;
    }

    Factor max_marginal(std::vector<Var> vars, const Progress& progress = {}) const {
        return max_marginals(progress).marginal(std::move(vars), progress);
    }

private:
    detail::Asked asked_;
    bool marginal_map_;
    mutable std::shared_ptr<const Result> max_marginals_;
};

}  // namespace factorix
