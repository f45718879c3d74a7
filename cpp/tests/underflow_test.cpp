// Right answers hang on noticing that arithmetic left the range of floats, by flags which an optimiser could defeat.
// So tools/platforms.py runs these tests optimised, with each compiler and on each processor. Every model holds only
// ordinary doubles, and has an answer that a run which missed an underflow would get wrong.
#include <factorix/methods/bp/solver.hpp>
#include <factorix/methods/chain/chain.hpp>
#include <factorix/methods/jtree/solver.hpp>
#include <factorix/methods/treeep/solver.hpp>
#include <factorix/support/range_guard.hpp>

#include "check.hpp"

#define FACTORIX_KERNELS "underflow_test.inl"
#include <factorix/support/each_isa.inl>

namespace fx = factorix;

namespace {

/// All variables are tied to be equal. Half of them favour state 0 by the factor 1 / `weight`, and then as many favour
/// state 1, so a state that has underflowed on the way must come back. Only the first variable's prior does not cancel:
/// every marginal is (1/4, 3/4), and Z = 4 weight^(count / 2).
fx::FactorGraph tug_of_war(fx::Label count, double weight, bool ring) {
    std::vector<fx::Factor> factors{fx::Factor{{{0, 2}}, {1, 3}}};
    for (fx::Label i = 0; i < count; ++i) {
        const fx::Var here{i, 2}, next{(i + 1) % count, 2};
        factors.push_back(i < count / 2 ? fx::Factor{{here}, {1, weight}} : fx::Factor{{here}, {weight, 1}});
        if (i + 1 < count || ring) factors.push_back(fx::Factor{{here, next}, {1, 0, 0, 1}});
    }
    return fx::FactorGraph(factors);
}

void check_tug_of_war(const fx::Engine& engine, fx::Label count, double weight, double tolerance = 1e-9) {
    const double log_z = std::log(4) + std::log(weight) * static_cast<double>(count) / 2;
    for (int run = 0; run < 4; ++run) {  // a junction tree that is asked again turns to its circuit
        const fx::Result result = engine.infer();
        CHECK(check::near(result.log_z() / log_z, 1, tolerance));
        for (fx::Index i = 0; i < count; ++i) CHECK(check::near(result.marginal_at(i)[1], 0.75, tolerance));
    }
}

}  // namespace

TEST(range_faults_are_seen_exactly_where_they_happen) {
    CHECK(fx::detail::keeps_range_flags());
    const volatile double unknown = 1e-200;
    const double tiny = unknown;
    double kept = 0;
    // The operands are known before the watch and the product is needed only after it, which invites moving it out.
    const auto underflow = fx::detail::watch_range([&] { kept = tiny * tiny; });
    CHECK(underflow.underflow && !underflow.overflow && kept == 0);
    const auto overflow = fx::detail::watch_range([&] { kept = 1 / tiny / tiny; });
    CHECK(overflow.overflow && !overflow.underflow && kept == fx::infinity);
    CHECK(!fx::detail::watch_range([&] { kept = tiny * 3 + tiny * 0; }) && kept > 0);
}

TEST(range_faults_are_seen_in_every_vector_lane) {
    const auto check_lanes = [](auto tiny) {
        using T = decltype(tiny);
        for (std::size_t lane = 0; lane < FACTORIX_DISPATCH(lanes<T>); ++lane) {
            std::vector<T> values(fx::detail::max_lanes<T>, 1);
            const auto square = [&] { FACTORIX_DISPATCH(square_lanes<T>)(values.data()); };
            CHECK(!fx::detail::watch_range(square));
            values[lane] = tiny;
            CHECK(fx::detail::watch_range(square).underflow);
            values[lane] = 1 / tiny;
            CHECK(fx::detail::watch_range(square).overflow);
        }
    };
    check_lanes(1e-200);
    check_lanes(1e-30F);
}

TEST(range_is_kept_by_the_junction_tree) {
    for (const bool ring : {false, true}) {
        for (const double weight : {1e-20, 1e-160, 1e200}) {
            const fx::FactorGraph graph = tug_of_war(60, weight, ring);
            const fx::JunctionTree engine{graph};
            check_tug_of_war(engine, 60, weight);
            CHECK(engine.most_probable().assignment == fx::Assignment(60, 1));
            const auto batch = engine.infer_batch(fx::EvidenceBatch{}.observe(graph.var(7), {-1, 0, 1, -1}));
            CHECK(check::near(batch.probabilities(graph.var(30), 1)[3], 0.75, 1e-9));
            CHECK(check::near(batch.log_z[2] - batch.log_z[1], std::log(3), 1e-9));
        }
    }
}

TEST(range_is_kept_by_belief_propagation_in_either_precision) {
    for (const double weight : {1e-5, 1e-20, 1e-160, 1e200}) {
        const fx::FactorGraph graph = tug_of_war(60, weight, false);
        fx::BpOptions options;
        check_tug_of_war(fx::Bp{graph, options}, 60, weight);
        options.dtype = fx::Precision::float32;
        check_tug_of_war(fx::Bp{graph, options}, 60, weight, 1e-4);
    }
}

TEST(range_is_kept_by_tree_expectation_propagation) {
    for (const bool ring : {false, true})  // it is exact on one loop
        check_tug_of_war(fx::TreeEp{tug_of_war(40, 1e-40, ring)}, 40, 1e-40, 1e-7);
}

TEST(range_is_kept_by_a_hidden_markov_chain) {
    // The state never changes, and is the symbol but for a slip. A long run of each symbol leaves the prior.
    constexpr std::size_t half = 40;
    const double slip = 1e-30;
    const fx::Chain chain(std::vector{0.25, 0.75}, std::vector{1.0, 0.0, 0.0, 1.0}, std::vector{1.0, slip, slip, 1.0});
    std::vector<std::int32_t> symbols(2 * half, 1);
    std::fill_n(symbols.begin(), half, 0);
    const std::vector<std::int64_t> offsets{0, 2 * half};
    CHECK(check::near(chain.log_likelihood({symbols, offsets})[0], half * std::log(slip), 1e-8));
}
