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
namespace detail {

/// A model of copies of `factors`, with `vars` too even if no factor has them. A shared table stays shared.
FACTORIX_API Model model_of(Span<const Factor* const> factors, std::vector<Var> vars = {});

}  // namespace detail

class FactorGraph : public Topology {
public:
    FACTORIX_API FactorGraph(const Model& model = {});
    FACTORIX_API explicit FactorGraph(const std::vector<Factor>& factors, std::vector<Var> vars = {});
    FACTORIX_API FactorGraph(std::initializer_list<Factor> factors);

    /// A copy has its own tables.
    FACTORIX_API FactorGraph(const FactorGraph& other);
    FactorGraph(FactorGraph&&) noexcept = default;
    FactorGraph& operator=(const FactorGraph& other) { return *this = FactorGraph(other); }
    FactorGraph& operator=(FactorGraph&&) noexcept = default;
    ~FactorGraph() = default;

    /// The model as it stands, unaffected by later writes. It copies nothing unless a table has changed.
    FACTORIX_API Model snapshot() const;

    /// A copy of factor f.
    FACTORIX_API Factor factor(Index f) const;

    /// The entries of the dense factor f along `scope(f)`, to be written. They last as long as `live()` does.
    FACTORIX_API Span<double> table(Index f);

    /// The same for the logarithms of a factor of kind `log_dense`.
    Span<double> log_table(Index f) {
        if (kind(checked_factor(f)) != TableKind::log_dense) {
            throw InvalidInput(describe(f) + " is not held as a table of logarithms");
        }
        return live_->view(table_id(f));
    }

    /// The logarithm of the product of all factors at `x`, which has a state for each variable, by label order.
    FACTORIX_API double log_score(const Assignment& x) const;

    /// The variable with this name.
    FACTORIX_API Var operator[](std::string_view wanted) const;

    /// The number of the state of `of` with this name.
    FACTORIX_API State state(Var of, std::string_view wanted) const;

    /// Evidence by name, as in `graph.evidence({{"Wet", "yes"}})`.
    FACTORIX_API Evidence evidence(std::initializer_list<std::pair<std::string_view, std::string_view>> seen) const;

    const std::shared_ptr<detail::LiveModel>& live() const { return live_; }

private:
    template <class Range>
    static std::vector<const Factor*> pointers(const Range& factors) {
        std::vector<const Factor*> each;
        each.reserve(factors.size());
        for (const Factor& factor : factors) each.push_back(&factor);
        return each;
    }

    FACTORIX_API static Index find(std::string_view wanted, const std::vector<std::string>& known,
                                   const std::string& complaint);

    Index checked_factor(Index f) const {
        if (f >= num_factors()) throw InvalidInput(detail::concat("the model has no factor ", f));
        return f;
    }

    std::shared_ptr<detail::LiveModel> live_;
};

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/model/factor_graph.ipp>
#endif
