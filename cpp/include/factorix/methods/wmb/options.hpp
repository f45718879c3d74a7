// The options of weighted mini-buckets.
#pragma once
#include <optional>

#include <factorix/infer/engine.hpp>

namespace factorix {
namespace detail {
/// No mini-bucket is larger than this, so that 32 bits address its entries.
inline constexpr double most_bucket_bits = 30;
}  // namespace detail

/// What weighted mini-buckets and join-graph propagation share.
struct BucketOptions : CommonOptions {
    std::optional<std::size_t> ibound;
    std::size_t max_iter = 10;
    double tol = 1e-6;
    std::optional<std::size_t> samples;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("ibound", ibound, detail::between(1, detail::most_bucket_bits),
              "A mini-bucket has at most 2^ibound entries; by default as many as time and memory allow.");
        visit("max_iter", max_iter, detail::at_least(1), "Most passes that shift costs between mini-buckets.");
        visit("tol", tol, detail::at_least(0), "Stop shifting once the marginals move less than this on average.");
        visit("samples", samples, detail::at_least(0),
              "Particles to draw; by default 10,000, or what a time limit allows.");
    }
};

struct MiniBucketOptions : BucketOptions {
    std::optional<double> gap;
    std::optional<std::size_t> rounds;

    template <class Visit>
    void fields(Visit&& visit) {
        BucketOptions::fields(visit);
        visit("gap", gap, detail::between(0, 1),
              "A MAP search stops once its gap is this fraction of what the terms lose against their best; by default "
              "0.01 where a proof looks dear, and otherwise 0.");
        visit("rounds", rounds, detail::at_least(0),
              "Most rounds of a MAP search, each of more effort; 0 is its quick stages alone.");
    }
};

namespace detail {
class MiniBucketSolver;
}  // namespace detail
using MiniBucket = EngineOf<detail::MiniBucketSolver, MiniBucketOptions>;

}  // namespace factorix
