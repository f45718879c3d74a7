// The definition of `registry()` for a header-only program. factorix::compiled has its own, which the build writes.
#pragma once
#include <factorix/infer/engine.hpp>

#ifndef FACTORIX_COMPILED
#include <factorix/infer/catalogue.hpp>
#include <factorix/methods/anneal/solver.hpp>
#include <factorix/methods/auto/solver.hpp>
#include <factorix/methods/block_gibbs/solver.hpp>
#include <factorix/methods/bp/solver.hpp>
#include <factorix/methods/cbp/solver.hpp>
#include <factorix/methods/compile/solver.hpp>
#include <factorix/methods/decmap/solver.hpp>
#include <factorix/methods/enumeration/solver.hpp>
#include <factorix/methods/gbp/solver.hpp>
#include <factorix/methods/gibbs/solver.hpp>
#include <factorix/methods/ijgp/solver.hpp>
#include <factorix/methods/jtree/solver.hpp>
#include <factorix/methods/lc/solver.hpp>
#include <factorix/methods/mean_field/solver.hpp>
#include <factorix/methods/mincut/solver.hpp>
#include <factorix/methods/mr/solver.hpp>
#include <factorix/methods/tempering/solver.hpp>
#include <factorix/methods/treeep/solver.hpp>
#include <factorix/methods/trws/solver.hpp>
#include <factorix/methods/wmb/solver.hpp>

namespace factorix {

inline const Registry& registry() {
    static const detail::Catalogue all = [] {
        detail::Catalogue made;
        detail::register_anneal(made);
        detail::register_auto(made);
        detail::register_block_gibbs(made);
        detail::register_bp(made);
        detail::register_cbp(made);
        detail::register_compile(made);
        detail::register_decmap(made);
        detail::register_enumeration(made);
        detail::register_gbp(made);
        detail::register_gibbs(made);
        detail::register_ijgp(made);
        detail::register_jtree(made);
        detail::register_lc(made);
        detail::register_mean_field(made);
        detail::register_mincut(made);
        detail::register_wmb(made);
        detail::register_mr(made);
        detail::register_tempering(made);
        detail::register_treeep(made);
        detail::register_trws(made);
        return made;
    }();
    return all;
}

}  // namespace factorix
#endif
