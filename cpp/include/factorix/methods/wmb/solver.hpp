// Weighted mini-bucket elimination: guaranteed bounds on Z, marginals by importance sampling, and the most probable
// assignments by a search that mini-buckets bound. It is exact where no bucket has to be split. The mathematics is in
// elimination.hpp, importance.hpp and ../search/search.hpp.
#pragma once
#include <memory>
#include <optional>
#include <vector>

#include <factorix/infer/engine.hpp>
#include <factorix/methods/search/search.hpp>
#include <factorix/methods/wmb/analysis.hpp>
#include <factorix/methods/wmb/importance.hpp>

namespace factorix {

struct MiniBucketOptions : CommonOptions {
    std::optional<std::size_t> ibound;
    std::size_t max_iter = 10;
    double tol = 1e-6;
    std::optional<std::size_t> samples;
    std::optional<double> gap;
    std::optional<std::size_t> rounds;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("ibound", ibound, between(1, detail::most_bucket_bits),
              "A mini-bucket has at most 2^ibound entries; by default as many as time and memory allow.");
        visit("max_iter", max_iter, at_least(1), "Most passes that shift costs between mini-buckets.");
        visit("tol", tol, at_least(0), "Stop shifting once the marginals move less than this on average.");
        visit("samples", samples, at_least(0), "Importance samples; by default 10,000, or what a time limit allows.");
        visit("gap", gap, between(0, 1),
              "A MAP search stops once within this fraction of the least energy; by default 0.004 on a model of "
              "20,000 states or more, and otherwise 0.");
        visit("rounds", rounds, at_least(0), "Most rounds of a MAP search, each of more effort; 0 is TRW-S alone.");
    }
};

class MiniBucketSolver : public Solver {
public:
    using Options = MiniBucketOptions;

    static MethodInfo info() {
        return {"wmb", "Weighted mini-buckets: bounds on Z, importance sampling, and MAP by branch and bound.",
                gives_marginals | gives_log_z | gives_map | takes_structured};
    }

    MiniBucketSolver(Model model, const Options& options, const Setup& /*setup*/)
        : Solver(std::move(model), options), options_(options) {}

    BeliefsPtr marginals(const Request& request) const override {
        const Progress& progress = request.progress;
        const bool timed = progress.seconds_left() < infinity;
        const detail::Reduction part = detail::simplified(detail::narrowed(model()), request.findings, progress);
        detail::BucketLimits limits{common().threads, common().memory_limit, common().seed, bits()};
        if (!timed && !options_.ibound) limits.work = untimed_work;
        limits.max_iter = options_.max_iter;
        limits.tol = options_.tol;
        detail::BucketAnalysis analysis(part.model, limits, progress);
        const double share = options_.samples == std::size_t{0} ? 0.8 : 0.5;
        const Progress passes = progress.within(share * progress.seconds_left());
        const auto goal = detail::BucketAnalysis::Goal::bound;
        detail::BucketRun run = timed ? analysis.refine(goal, 4, -1, passes) : analysis.run_largest(goal, passes);
        if (run.iterations == 0) throw OutOfTime("the time limit did not allow one pass over the mini-buckets");
        analysis.raise_lower_bound(run, {}, progress.within((1 - share) * progress.seconds_left() / 2));

        auto out = std::make_shared<Beliefs>();
        out->info = {"wmb", run.exact, true, run.iterations};
        out->bounds = analysis.bounds;
        double log_z = out->bounds.upper;
        if (!run.exact && run.buckets) {
            detail::ImportanceSampler sampler(*run.buckets, common().seed);
            const double samples = options_.samples ? static_cast<double>(*options_.samples) : timed ? 1e15 : 1e4;
            sampler.draw(samples, common().threads, progress.within(0.95 * progress.seconds_left()));
            const detail::Estimate estimate = sampler.estimate();
            run.marginals = detail::blended(part.model, std::move(run.marginals), estimate);
            if (estimate.usable()) log_z = std::clamp(estimate.log_z, out->bounds.lower, out->bounds.upper);
        }
        out->known_log_z = log_z;
        part.lift_marginals(run.marginals, model(), out->marginals);
        return out;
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
    /// Without a time limit, a pass takes about a tenth of a second, and a search ends unproved after ten seconds.
    static constexpr double untimed_work = 5e7, untimed_seconds = 10;

    double bits() const { return options_.ibound ? static_cast<double>(*options_.ibound) : detail::most_bucket_bits; }

    Options options_;
};

using MiniBucket = EngineOf<MiniBucketSolver>;

namespace detail {
inline void register_wmb(Registry& registry) { registry.add<MiniBucketSolver>(); }
}  // namespace detail

}  // namespace factorix
