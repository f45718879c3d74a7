// Every method: its line in the registry, and its engine.
#pragma once
#include <memory>

#include <factorix/compat/aliases.hpp>
#include <factorix/infer/catalogue.hpp>
#include <factorix/infer/engine.hpp>
#include <factorix/methods/auto/solver.hpp>
#include <factorix/methods/bp/solver.hpp>
#include <factorix/methods/cbp/solver.hpp>
#include <factorix/methods/decmap/solver.hpp>
#include <factorix/methods/enumeration/solver.hpp>
#include <factorix/methods/gbp/solver.hpp>
#include <factorix/methods/gibbs/solver.hpp>
#include <factorix/methods/jtree/solver.hpp>
#include <factorix/methods/lc/solver.hpp>
#include <factorix/methods/mean_field/solver.hpp>
#include <factorix/methods/mr/solver.hpp>
#include <factorix/methods/treeep/solver.hpp>
#include <factorix/methods/wmb/solver.hpp>

namespace factorix {

inline const Registry& registry() {
    static const Catalogue all = [] {
        Catalogue made;
        detail::register_auto(made);
        detail::register_bp(made);
        detail::register_cbp(made);
        detail::register_decmap(made);
        detail::register_enumeration(made);
        detail::register_gbp(made);
        detail::register_gibbs(made);
        detail::register_jtree(made);
        detail::register_lc(made);
        detail::register_mean_field(made);
        detail::register_wmb(made);
        detail::register_mr(made);
        detail::register_treeep(made);
        return made;
    }();
    return all;
}

using Auto = EngineOf<AutoSolver, registry>;
using Mr = EngineOf<MrSolver, registry>;
using Lc = EngineOf<LcSolver, registry>;
using Cbp = EngineOf<CbpSolver, registry>;
using DecMap = EngineOf<DecMapSolver, registry>;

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
