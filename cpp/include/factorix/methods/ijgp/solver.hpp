// Iterative join-graph propagation: belief propagation between mini-buckets, which are as large as time and memory
// allow. Particles guided by its messages then correct it. It is exact where no bucket has to be split. The mathematics
// is in ../wmb/elimination.hpp and ../wmb/particles.hpp.
// R. Mateescu, K. Kask, V. Gogate and R. Dechter, "Join-graph propagation algorithms", JAIR 37, 2010.
#pragma once
#include <factorix/methods/ijgp/options.hpp>
#include <factorix/methods/wmb/marginals.hpp>

namespace factorix::detail {

class IjgpSolver : public Solver {
public:
    using Options = IjgpOptions;

    static MethodInfo info() {
        return {"ijgp", "Join-graph propagation, corrected by sequential Monte Carlo.",
                gives_marginals | gives_log_z | takes_structured | takes_logs};
    }

    IjgpSolver(Model model, const Options& options, const Setup& /*setup*/)
        : Solver(std::move(model), options), options_(options) {}

    BeliefsPtr marginals(const Request& request) const override {
        return BucketMarginals(model(), request, options_, BucketElimination::Goal::propagate).run();
    }

private:
    Options options_;
};

inline void register_ijgp(Registry& registry) { registry.add<IjgpSolver>(); }

}  // namespace factorix::detail
