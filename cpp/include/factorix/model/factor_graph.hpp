// The model that users hold: P(x) is proportional to the product of its factors. Its shape is fixed; its tables can
// be written, and every engine sees a write at its next run.
#pragma once
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <factorix/model/builder.hpp>
#include <factorix/model/evidence.hpp>
#include <factorix/model/live_model.hpp>

namespace factorix {

/// A model of copies of `factors`, with `vars` too even if no factor has them. A shared table stays shared.
inline Model model_of(Span<const Factor* const> factors, std::vector<Var> vars = {}) {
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

class FactorGraph : public Topology {
public:
    FactorGraph(const Model& model = {}) : Topology(model), live_(std::make_shared<detail::LiveModel>(model)) {}
    explicit FactorGraph(const std::vector<Factor>& factors, std::vector<Var> vars = {})
        : FactorGraph(model_of(pointers(factors), std::move(vars))) {}
    FactorGraph(std::initializer_list<Factor> factors) : FactorGraph(model_of(pointers(factors))) {}

    /// A copy has its own tables.
    FactorGraph(const FactorGraph& other) : FactorGraph(other.snapshot()) {}
    FactorGraph(FactorGraph&&) noexcept = default;
    FactorGraph& operator=(const FactorGraph& other) { return *this = FactorGraph(other); }
    FactorGraph& operator=(FactorGraph&&) noexcept = default;
    ~FactorGraph() = default;

    /// The model as it stands, unaffected by later writes. It copies nothing unless a table has changed.
    Model snapshot() const { return live_->snapshot(); }

    /// A copy of factor f.
    Factor factor(Index f) const { return live_->factor(checked_factor(f)); }

    /// The entries of the dense factor f along `scope(f)`, to be written. They last as long as `live()` does.
    Span<double> table(Index f) {
        if (!has_entries(checked_factor(f))) throw InvalidInput("a structured factor cannot be written");
        if (in_logs(f)) throw InvalidInput(describe(f) + " is beyond the range of floats; write its log_table");
        return live_->view(table_id(f));
    }

    /// The same for the logarithms of a factor of kind `log_dense`.
    Span<double> log_table(Index f) {
        if (kind(checked_factor(f)) != TableKind::log_dense) {
            throw InvalidInput(describe(f) + " is not held as a table of logarithms");
        }
        return live_->view(table_id(f));
    }

    /// The logarithm of the product of all factors at `x`, which has a state for each variable, by label order.
    double log_score(const Assignment& x) const {
        if (x.size() != num_vars()) {
            throw InvalidInput(
                detail::concat("expected a state for each of ", num_vars(), " variables, not ", x.size()));
        }
        for (Index i = 0; i < num_vars(); ++i) {
            if (x[i] >= states(i)) throw InvalidInput(detail::concat("variable ", name(i), " has no state ", x[i]));
        }
        return snapshot().log_score(x.data());
    }

    /// The variable with this name.
    Var operator[](std::string_view wanted) const {
        const std::vector<std::string>& known = names().variables;
        return var(find(wanted, known, "the model has no variable '"));
    }

    /// The number of the state of `of` with this name.
    State state(Var of, std::string_view wanted) const {
        const Index i = index_of(of);
        const std::vector<std::string> none;
        return find(wanted, names().states.empty() ? none : names().states[i], name(i) + " has no state '");
    }

    /// Evidence by name, as in `graph.evidence({{"Wet", "yes"}})`.
    Evidence evidence(std::initializer_list<std::pair<std::string_view, std::string_view>> seen) const {
        Evidence found;
        for (const auto& [variable, value] : seen) found.observe((*this)[variable], state((*this)[variable], value));
        return found;
    }

    const std::shared_ptr<detail::LiveModel>& live() const { return live_; }

private:
    template <class Range>
    static std::vector<const Factor*> pointers(const Range& factors) {
        std::vector<const Factor*> each;
        each.reserve(factors.size());
        for (const Factor& factor : factors) each.push_back(&factor);
        return each;
    }

    static Index find(std::string_view wanted, const std::vector<std::string>& known, const std::string& complaint) {
        const auto found = std::find(known.begin(), known.end(), wanted);
        if (found == known.end())
            throw UnknownName(detail::concat(complaint, wanted, "'", detail::suggestion(wanted, known)));
        return static_cast<Index>(found - known.begin());
    }

    Index checked_factor(Index f) const {
        if (f >= num_factors()) throw InvalidInput(detail::concat("the model has no factor ", f));
        return f;
    }

    std::shared_ptr<detail::LiveModel> live_;
};

}  // namespace factorix
