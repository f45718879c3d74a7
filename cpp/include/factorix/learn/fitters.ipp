#pragma once
#include <factorix/learn/em.hpp>
#include <factorix/learn/fitters.hpp>
#include <factorix/learn/markov.hpp>

namespace factorix::detail::learn {

FACTORIX_API std::unique_ptr<Fitter> make_fitter(const Unfolded& model, EmOptions options, Expectation& engine) {
    return std::make_unique<Em>(model.model(), model.adapted(std::move(options)), engine);
}

FACTORIX_API std::unique_ptr<Fitter> make_fitter(const Unfolded& model, MarkovOptions options, Expectation& engine) {
    return std::make_unique<MarkovFitter>(model.model(), model.adapted(std::move(options)), engine);
}

}  // namespace factorix::detail::learn
