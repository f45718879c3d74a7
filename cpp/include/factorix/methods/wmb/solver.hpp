// Weighted mini-bucket elimination: guaranteed bounds on Z, marginals by sequential Monte Carlo, and the most probable
// assignments by a search that mini-buckets bound. It is exact where no bucket has to be split. The mathematics is in
// elimination.hpp, particles.hpp and ../search/search.hpp.
#pragma once
#include <memory>
#include <optional>
#include <vector>

#include <factorix/methods/search/search.hpp>
#include <factorix/methods/wmb/marginals.hpp>

namespace factorix {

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
        return detail::BucketMarginals(model(), request, options_, detail::BucketElimination::Goal::bound).run();
    }

    std::optional<Optimum> most_probable(const Request& request) const override {
        if (request.query) throw Unsupported("method 'wmb' gives no marginal MAP; methods 'auto' and 'jtree' do");
        return std::move(top(1, request)->front());
    }

    std::optional<std::vector<Optimum>> top(std::size_t count, const Request& request) const override {
        if (count == 0) return std::vector<Optimum>();
        const double length = std::min(static_cast<double>(count), joint_states(model().vars().list()));
        common().memory_limit.require(length * (8.0 * model().num_vars() + 200), "the list of assignments");
        const double left = request.progress.seconds_left();
        const Progress progress = request.progress.within(left < infinity ? 0.96 * left : untimed_seconds);
        const detail::SearchLimits limits{common().threads, common().memory_limit, common().seed,
                                          bits(),           options_.gap,          options_.rounds};
        detail::MapSearch search(model(), request.findings, count, limits, progress);
        if (detail::needs_relaxing(model())) {
            // The likeliest way for things to have come about, noisy proposals and all, is a good start.
            const Model causes = lowered(model());
            try {
                detail::MapSearch first(causes, request.findings, 1, limits,
                                        progress.within(progress.seconds_left() / 3));
                search.suggest(first.run().front().assignment);
            } catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the main search may still find one
            }
        }
        return search.run();
    }

private:
    /// Without a time limit, a search ends unproved after ten seconds.
    static constexpr double untimed_seconds = 10;

    double bits() const { return options_.ibound ? static_cast<double>(*options_.ibound) : detail::most_bucket_bits; }

    Options options_;
};

namespace detail {
inline void register_wmb(Registry& registry) { registry.add<MiniBucketSolver>(); }
}  // namespace detail

}  // namespace factorix
