// Weighted mini-bucket elimination: guaranteed bounds on Z, marginals by sequential Monte Carlo, and the most probable
// assignments by a search that mini-buckets bound. It is exact where no bucket has to be split. The mathematics is in
// elimination.hpp, particles.hpp and ../search/search.hpp.
#pragma once
#include <memory>
#include <optional>
#include <vector>

#include <factorix/methods/search/marginal_map.hpp>
#include <factorix/methods/wmb/marginals.hpp>

namespace factorix::detail {

class MiniBucketSolver : public Solver {
public:
    using Options = MiniBucketOptions;

    static MethodInfo info() {
        return {"wmb", "Weighted mini-buckets: bounds on Z, marginals by sampling, and MAP by branch and bound.",
                gives_marginals | gives_log_z | gives_map | takes_structured | takes_logs};
    }

    MiniBucketSolver(Model model, const Options& options, const Setup& /*setup*/)
        : Solver(std::move(model), options), options_(options) {}

    BeliefsPtr marginals(const Request& request) const override {
        return BucketMarginals(model(), request, options_, BucketElimination::Goal::bound).run();
    }

    std::optional<Optimum> most_probable(const Request& request) const override {
        if (!request.query) return std::move(top(1, request)->front());
        return MarginalMapSearch(model(), request, common(), {bits(), options_.gap, options_.rounds}).run();
    }

    std::optional<std::vector<Optimum>> top(std::size_t count, const Request& request) const override {
        return search_optima(model(), count, request, common(), {bits(), options_.gap, options_.rounds});
    }

private:
    double bits() const { return options_.ibound ? static_cast<double>(*options_.ibound) : most_bucket_bits; }

    Options options_;
};

inline void register_wmb(Registry& registry) { registry.add<MiniBucketSolver>(); }

}  // namespace factorix::detail
