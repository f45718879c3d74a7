#pragma once
#include <factorix/infer/adapters.hpp>
#include <factorix/infer/clamping.hpp>
#include <factorix/infer/result.hpp>
#include <factorix/scores/logs.hpp>

namespace factorix {

FACTORIX_API double Result::log_z(const Progress& progress) const {
    const std::optional<double> estimate = beliefs_->log_z(progress.within(asked_.solver->common().time_limit));
    if (!estimate) detail::refuse(method(), "log Z", gives_log_z, asked_.registry);
    return *estimate;
}

FACTORIX_API Factor Result::marginal(std::vector<Var> vars, const Progress& progress) const {
    Factor out(std::move(vars), Factor::Blank{});
    if (out.axes().size() == 1) {
        std::copy_n(marginal_at(model().index_of(out.axes()[0]), progress).data(), out.flat().size(),
                    out.flat().data());
        return out;
    }
    std::vector<Index> indices;
    for (const Var var : out.axes()) indices.push_back(model().index_of(var));
    detail::joint_belief(*asked_.solver, asked_.again(progress), beliefs_, indices, out.flat().data());
    return out;
}

FACTORIX_API Factor Result::factor_marginal(Index f, const Progress& progress) const {
    if (f >= model().num_factors()) throw InvalidInput(detail::concat("the model has no factor ", f));
    const std::vector<Var> axes = model().vars_at(model().scope(f));
    Factor out(model().vars_at(model().given_scope(f)));
    Buffer<double> belief(out.flat().size());
    detail::factor_belief(*asked_.solver, asked_.again(progress), complete(progress), f, belief.data());
    detail::rearrange(belief.data(), axes, out.flat().data(), out.axes());
    return out;
}

FACTORIX_API Assignment Result::likeliest_states(const Progress& progress) const {
    return detail::best_states(model(), marginals(progress).data());
}

FACTORIX_API BeliefsPtr Result::complete(const Progress& progress) const {
    BeliefsPtr all = std::atomic_load(&complete_);
    if (all) return all;
    const BeliefsPtr fresh = detail::rerun(*asked_.solver, asked_.again(progress), exact());
    return std::atomic_compare_exchange_strong(&complete_, &all, fresh) ? fresh : all;
}

FACTORIX_API const Result& MapResult::max_marginals(const Progress& progress) const {
    std::shared_ptr<const Result> made = std::atomic_load(&max_marginals_);
    if (made) return *made;
    if (marginal_map_) throw Unsupported("a marginal MAP has no max-marginals; ask for the joint MAP instead");
    const auto solver = std::make_shared<detail::MaxProductSolver>(asked_.solver);
    const BeliefsPtr found = beliefs ? solver->relay(beliefs) : detail::rerun(*solver, asked_.again(progress), optimal);
    if (!found) throw Unsupported("method '" + info.method + "' gives no max-marginals; jtree and bp do");
    const auto fresh = std::make_shared<const Result>(detail::Asked{solver, asked_.findings, asked_.registry}, found);
    return std::atomic_compare_exchange_strong(&max_marginals_, &made, fresh) ? *fresh : *made;
}

FACTORIX_API Factor MapResult::max_marginal(std::vector<Var> vars, const Progress& progress) const {
    return max_marginals(progress).marginal(std::move(vars), progress);
}

}  // namespace factorix
