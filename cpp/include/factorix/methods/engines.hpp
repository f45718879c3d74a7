// The options and the typed engine of every method.
#pragma once
#include <factorix/infer/engine.hpp>
#include <factorix/methods/auto/options.hpp>
#include <factorix/methods/block_gibbs/options.hpp>
#include <factorix/methods/bp/options.hpp>
#include <factorix/methods/cbp/solver.hpp>
#include <factorix/methods/decmap/solver.hpp>
#include <factorix/methods/enumeration/solver.hpp>
#include <factorix/methods/gbp/solver.hpp>
#include <factorix/methods/gibbs/solver.hpp>
#include <factorix/methods/ijgp/options.hpp>
#include <factorix/methods/jtree/solver.hpp>
#include <factorix/methods/lc/solver.hpp>
#include <factorix/methods/mean_field/solver.hpp>
#include <factorix/methods/mr/solver.hpp>
#include <factorix/methods/tempering/options.hpp>
#include <factorix/methods/treeep/solver.hpp>
#include <factorix/methods/wmb/options.hpp>

namespace factorix {

using Cbp = EngineOf<CbpSolver, CbpOptions, registry>;
using DecMap = EngineOf<DecMapSolver, DecMapOptions, registry>;
using Lc = EngineOf<LcSolver, LcOptions, registry>;
using Mr = EngineOf<MrSolver, MrOptions, registry>;

}  // namespace factorix
