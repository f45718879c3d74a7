// Every method: its line in the registry, and its engine.
#pragma once
#include <memory>

#include <factorix/infer/aliases.hpp>
#include <factorix/infer/catalogue.hpp>
#include <factorix/infer/engine.hpp>
#include <factorix/infer/methods/auto.hpp>
#include <factorix/infer/methods/bp.hpp>
#include <factorix/infer/methods/cbp.hpp>
#include <factorix/infer/methods/decmap.hpp>
#include <factorix/infer/methods/enumeration.hpp>
#include <factorix/infer/methods/gbp.hpp>
#include <factorix/infer/methods/gibbs.hpp>
#include <factorix/infer/methods/junction_tree.hpp>
#include <factorix/infer/methods/lc.hpp>
#include <factorix/infer/methods/mean_field.hpp>
#include <factorix/infer/methods/mini_bucket.hpp>
#include <factorix/infer/methods/mr.hpp>
#include <factorix/infer/methods/treeep.hpp>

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
        detail::register_junction_tree(made);
        detail::register_lc(made);
        detail::register_mean_field(made);
        detail::register_mini_bucket(made);
        detail::register_mr(made);
        detail::register_treeep(made);
        return made;
    }();
    return all;
}

using Enumeration = EngineOf<EnumerationSolver>;
using JunctionTree = EngineOf<JunctionTreeSolver>;
using Bp = EngineOf<BpSolver>;
using Fbp = EngineOf<FbpSolver>;
using Trwbp = EngineOf<TrwbpSolver>;
using MeanField = EngineOf<MeanFieldSolver>;
using TreeEp = EngineOf<TreeEpSolver>;
using Gbp = EngineOf<GbpSolver>;
using Gibbs = EngineOf<GibbsSolver>;
using MiniBucket = EngineOf<MiniBucketSolver>;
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
