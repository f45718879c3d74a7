#pragma once
#include <factorix/methods/registry.hpp>
#include <factorix/methods/verbs.hpp>

namespace factorix {
namespace detail {

inline Engine engine_for_one_question(const FactorGraph& graph, const MethodSpec& method, const Progress& progress) {
    Setup setup;
    setup.progress = progress;
    setup.once = true;
    return {graph, registry(), method, setup};
}

}  // namespace detail

FACTORIX_API std::unique_ptr<Engine> make_engine(const FactorGraph& graph, const MethodSpec& method,
                                                 const Aliases& aliases) {
    return std::make_unique<Engine>(graph, registry(), aliases.expand(method));
}

FACTORIX_API Result infer(const FactorGraph& graph, const Evidence& evidence, const MethodSpec& method,
                          const RunOptions& run) {
    return detail::engine_for_one_question(graph, method, run.progress).infer(evidence, run);
}

FACTORIX_API MapResult most_probable(const FactorGraph& graph, const Evidence& evidence, const MethodSpec& method,
                                     const RunOptions& run) {
    return detail::engine_for_one_question(graph, method, run.progress).most_probable(evidence, run);
}

FACTORIX_API std::vector<MapResult> top_assignments(const FactorGraph& graph, std::size_t count,
                                                    const Evidence& evidence, const MethodSpec& method) {
    return detail::engine_for_one_question(graph, method, {}).top_assignments(count, evidence);
}

FACTORIX_API Cost cost(const FactorGraph& graph, const Evidence& evidence, const MethodSpec& method,
                       const RunOptions& run) {
    return detail::engine_for_one_question(graph, method, run.progress).cost(evidence, run);
}

FACTORIX_API BatchResult infer_batch(const FactorGraph& graph, const EvidenceBatch& batch, const MethodSpec& method,
                                     const RunOptions& run) {
    return make_engine(graph, method)->infer_batch(batch, run);
}

FACTORIX_API MapBatchResult most_probable_batch(const FactorGraph& graph, const EvidenceBatch& batch,
                                                const MethodSpec& method, const RunOptions& run) {
    return make_engine(graph, method)->most_probable_batch(batch, run);
}

}  // namespace factorix
