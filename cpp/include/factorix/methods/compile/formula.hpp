// A formula in conjunctive normal form, with a positive weight on each literal. Its count is the sum, over the
// assignments that satisfy it, of the product of their literals' weights.
#pragma once
#include <vector>

#include <factorix/graph/hypergraph.hpp>
#include <factorix/support/wide.hpp>

namespace factorix::detail {

/// 2 v + s, which holds where the Boolean variable v is in state s.
using Literal = Index;

inline Literal literal_of(Index v, State s) { return 2 * v + s; }
inline Index variable_of(Literal literal) { return literal / 2; }
inline Literal negated(Literal literal) { return literal ^ 1U; }

struct WeightedFormula {
    IndexLists clauses;         ///< No clause has a variable twice.
    std::vector<Wide> weights;  ///< By literal.
    Wide constant = 1;

    Index num_vars() const { return static_cast<Index>(weights.size() / 2); }
    Index add_variable() {
        weights.resize(weights.size() + 2, Wide(1));
        return num_vars() - 1;
    }
};

}  // namespace factorix::detail
