// Every method: its line in the registry, and its engine.
#pragma once
#include <memory>

#include <factorix/infer/aliases.hpp>
#include <factorix/infer/catalogue.hpp>
#include <factorix/infer/engine.hpp>
#include <factorix/infer/methods/enumeration.hpp>

namespace factorix {

inline const Registry& registry() {
    static const Catalogue all = [] {
        Catalogue made;
        detail::register_enumeration(made);
        return made;
    }();
    return all;
}

using Enumeration = EngineOf<EnumerationSolver>;

/// The engine that `method` names, such as "bp[damping=0.2]" or, in libDAI's spelling, "TREEEP[type=ORG]".
inline std::unique_ptr<Engine> make_engine(const FactorGraph& graph, const MethodSpec& method,
                                           const Aliases& aliases = {}) {
    return std::make_unique<Engine>(graph, registry(), aliases.expand(method));
}

/// Marginals and log Z for one question.
inline Result infer(const FactorGraph& graph, const Evidence& evidence = {}, const MethodSpec& method = "auto",
                    const RunOptions& run = {}) {
    return Engine(graph, registry(), method, {nullptr, run.progress, true}).infer(evidence, run);
}

/// The most probable assignment for one question.
inline MapResult most_probable(const FactorGraph& graph, const Evidence& evidence = {},
                               const MethodSpec& method = "auto", const RunOptions& run = {}) {
    return Engine(graph, registry(), method, {nullptr, run.progress, true}).most_probable(evidence, run);
}

}  // namespace factorix
