// Makes the fitter that the options ask for. `fit` and the Python module share one compiled copy of each.
#pragma once
#include <memory>

#include <factorix/learn/fitter.hpp>
#include <factorix/learn/training_set.hpp>
#include <factorix/learn/unfolded.hpp>
#include <factorix/support/linkage.hpp>

namespace factorix::detail::learn {

/// `engine` must outlive the fitter.
FACTORIX_API std::unique_ptr<Fitter> make_fitter(const Unfolded& model, EmOptions options, Expectation& engine);
FACTORIX_API std::unique_ptr<Fitter> make_fitter(const Unfolded& model, MarkovOptions options, Expectation& engine);

}  // namespace factorix::detail::learn

#ifndef FACTORIX_COMPILED
#include <factorix/learn/fitters.ipp>
#endif
