// One question in one call, by the method of any name. To ask several of one model, keep an engine.
#pragma once
#include <memory>
#include <vector>

#include <factorix/compat/aliases.hpp>
#include <factorix/infer/engine.hpp>

namespace factorix {

/// The engine that `method` names, such as "bp[damping=0.2]" or, in libDAI's spelling, "TREEEP[type=ORG]".
FACTORIX_API std::unique_ptr<Engine> make_engine(const FactorGraph& graph, const MethodSpec& method,
                                                 const Aliases& aliases = {});

/// Marginals and log Z.
FACTORIX_API Result infer(const FactorGraph& graph, const Evidence& evidence = {}, const MethodSpec& method = "auto",
                          const RunOptions& run = {});

/// The most probable assignment.
FACTORIX_API MapResult most_probable(const FactorGraph& graph, const Evidence& evidence = {},
                                     const MethodSpec& method = "auto", const RunOptions& run = {});

/// The `count` most probable assignments, best first; fewer if no more are possible.
FACTORIX_API std::vector<MapResult> top_assignments(const FactorGraph& graph, std::size_t count,
                                                    const Evidence& evidence = {}, const MethodSpec& method = "auto");

/// What exact marginals would take, without computing them.
FACTORIX_API Cost cost(const FactorGraph& graph, const Evidence& evidence = {}, const MethodSpec& method = "auto",
                       const RunOptions& run = {});

/// Marginals and log Z for each of many cases.
FACTORIX_API BatchResult infer_batch(const FactorGraph& graph, const EvidenceBatch& batch,
                                     const MethodSpec& method = "auto", const RunOptions& run = {});

/// The most probable assignment for each of many cases.
FACTORIX_API MapBatchResult most_probable_batch(const FactorGraph& graph, const EvidenceBatch& batch,
                                                const MethodSpec& method = "auto", const RunOptions& run = {});

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/methods/verbs.ipp>
#endif
