// Runs on altered copies of one model, such as its cavities, are comparable only if they make the same approximation.
#pragma once
#include <factorix/infer/solver.hpp>

namespace factorix {

/// For a solver whose plan rests on choices made from the numbers, as TreeEP's tree does.
class KeepsChoices {
public:
    KeepsChoices() = default;
    KeepsChoices(const KeepsChoices&) = default;
    KeepsChoices& operator=(const KeepsChoices&) = default;
    virtual ~KeepsChoices() = default;

    virtual SolverPtr with_same_choices(const Model& model) const = 0;
};

/// Like `with_tables`, but the result keeps the choices of `solver` even where a new plan would make others.
inline SolverPtr variant_of(const Solver& solver, const Model& model) {
    const auto* chooser = dynamic_cast<const KeepsChoices*>(&solver);
    return chooser != nullptr ? chooser->with_same_choices(model) : solver.with_tables(model);
}

}  // namespace factorix
