// The schedule of `auto` for most probable assignments that exact elimination does not reach.
#pragma once
#include <optional>

#include <factorix/infer/method.hpp>
#include <factorix/methods/search/marginal_map.hpp>

namespace factorix::detail {

/// A proved optimum, if the model's structure gives one cheaply. Otherwise it returns at once.
inline std::optional<Optimum> optimum_by_structure(const Model& /*model*/, const Request& /*request*/,
                                                   const Registry& /*registry*/, const CommonOptions& /*common*/) {
    return std::nullopt;
}

/// The best assignment that a search finds, with a bound. With `request.query`, it is a marginal MAP.
inline Optimum searched_optimum(const Model& model, const Request& request, const Registry& registry,
                                const CommonOptions& common) {
    const Setup once{&registry, request.progress, true};
    if (!request.query) return *registry.plan(model, "wmb", once, common)->most_probable(request);
    Request limited = request;
    if (request.progress.seconds_left() == infinity) limited.progress = request.progress.within(10);
    return approximate_marginal_map(*registry.plan(model, "auto", once, common), limited);
}

}  // namespace factorix::detail
