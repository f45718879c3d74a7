#pragma once
#include <factorix/model/factor_graph.hpp>

namespace factorix {
namespace detail {

FACTORIX_API Model model_of(Span<const Factor* const> factors, std::vector<Var> vars) {
    for (const Factor* factor : factors) vars.insert(vars.end(), factor->vars().begin(), factor->vars().end());
    ModelBuilder builder{VarSet(std::move(vars))};
    std::unordered_map<const double*, Index> shared;
    std::vector<Index> scope, given;
    for (const Factor* factor : factors) {
        scope.clear();
        given.clear();
        for (const Var var : factor->axes()) scope.push_back(builder.vars().find(var.label));
        for (const Var var : factor->vars()) given.push_back(builder.vars().find(var.label));
        const auto known = shared.find(factor->flat().data());
        const Index table = known != shared.end() ? known->second : builder.add_table(factor->flat(), factor->kind());
        if (factor->is_shared() && !factor->flat().empty()) shared.emplace(factor->flat().data(), table);
        builder.add_factor(scope, table, given);
    }
    return std::move(builder).build();
}

}  // namespace detail

FACTORIX_API Model FactorGraph::snapshot() const { return live_->snapshot(); }

FACTORIX_API Factor FactorGraph::factor(Index f) const { return live_->factor(checked_factor(f)); }

FACTORIX_API Span<double> FactorGraph::table(Index f) {
    if (!has_entries(checked_factor(f))) throw InvalidInput("a structured factor cannot be written");
    if (in_logs(f)) throw InvalidInput(describe(f) + " is beyond the range of floats; write its log_table");
    return live_->view(table_id(f));
}

FACTORIX_API double FactorGraph::log_score(const Assignment& x) const {
    if (x.size() != num_vars()) {
        throw InvalidInput(detail::concat("expected a state for each of ", num_vars(), " variables, not ", x.size()));
    }
    for (Index i = 0; i < num_vars(); ++i) {
        if (x[i] >= states(i)) throw InvalidInput(detail::concat("variable ", name(i), " has no state ", x[i]));
    }
    return snapshot().log_score(x.data());
}

FACTORIX_API Index FactorGraph::find(std::string_view wanted, const std::vector<std::string>& known,
                                     const std::string& complaint) {
    const auto found = std::find(known.begin(), known.end(), wanted);
    if (found == known.end())
        throw UnknownName(detail::concat(complaint, wanted, "'", detail::suggestion(wanted, known)));
    return static_cast<Index>(found - known.begin());
}

FACTORIX_API FactorGraph::FactorGraph(const Model& model)
    : Topology(model), live_(std::make_shared<detail::LiveModel>(model)) {}

FACTORIX_API FactorGraph::FactorGraph(const std::vector<Factor>& factors, std::vector<Var> vars)
    : FactorGraph(detail::model_of(pointers(factors), std::move(vars))) {}

FACTORIX_API FactorGraph::FactorGraph(std::initializer_list<Factor> factors)
    : FactorGraph(detail::model_of(pointers(factors))) {}

FACTORIX_API FactorGraph::FactorGraph(const FactorGraph& other) : FactorGraph(other.snapshot()) {}

FACTORIX_API Evidence
FactorGraph::evidence(std::initializer_list<std::pair<std::string_view, std::string_view>> seen) const {
    Evidence found;
    for (const auto& [variable, value] : seen) found.observe((*this)[variable], state((*this)[variable], value));
    return found;
}

FACTORIX_API State FactorGraph::state(Var of, std::string_view wanted) const {
    const Index i = index_of(of);
    const std::vector<std::string> none;
    return find(wanted, names().states.empty() ? none : names().states[i], name(i) + " has no state '");
}

FACTORIX_API Var FactorGraph::operator[](std::string_view wanted) const {
    const std::vector<std::string>& known = names().variables;
    return var(find(wanted, known, "the model has no variable '"));
}

}  // namespace factorix
