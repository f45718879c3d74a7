// The options of exact search and compilation, and the models that it suits.
#pragma once
#include <vector>

#include <factorix/infer/engine.hpp>

namespace factorix {

struct CompileOptions : CommonOptions {
    double max_steps = 1e11;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("max_steps", max_steps, detail::above(0), "Most steps of search, of a nanosecond or two each.");
    }
};

namespace detail {

class CompileSolver;

/// Search beats elimination only by what propagation decides for it. So it suits a model in which most of the factors
/// that join variables have a zero. Linear in the model's numbers.
inline bool suits_compilation(const Model& model) {
    std::vector<std::int8_t> has_zero(model.num_tables(), -1);
    std::size_t joining = 0, constraints = 0;
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (model.scope(f).size() < 2) continue;
        const Index t = model.table_id(f);
        if (has_zero[t] < 0) has_zero[t] = model.may_have_zero(f) ? 1 : 0;
        ++joining;
        constraints += has_zero[t] == 1 ? 1 : 0;
    }
    return 2 * constraints > joining;
}

}  // namespace detail

using Compile = EngineOf<detail::CompileSolver, CompileOptions>;

}  // namespace factorix
