#include <sstream>

#include <factorix/methods/jtree/options.hpp>
#include <factorix/methods/sampling/sampling.hpp>
#include <factorix/model/algebra.hpp>
#include <factorix/model/network.hpp>
#include <factorix/model/printing.hpp>
#include <factorix/support/range_guard.hpp>

#include "check.hpp"

namespace fx = factorix;

TEST(a_watch_sees_arithmetic_that_stays_in_registers) {
    const volatile double tiny = 1e-200;
    const double x = tiny;
    double product = 1;
    CHECK(fx::detail::watch_range([&] { product = x * x; }).underflow && product == 0);
    CHECK(fx::detail::watch_range([&] { product = 1 / x / x; }).overflow);
    const auto listen = [&] { fx::detail::unwatched([&] { product = x * x; }); };
    CHECK(!fx::detail::watch_range(listen) || !fx::detail::keeps_range_flags());
    CHECK(fx::detail::watch_range([&] {
              product = x * x;
              fx::detail::unwatched([] {});
          }).underflow);
}

TEST(opposed_energies_beyond_floats_cancel_exactly) {
    const fx::Var first{0, 2}, second{1, 2};
    const fx::Factor pull = exp(fx::Factor{{first}, {0, -1e6}}), push = exp(fx::Factor{{second}, {-1e6, std::log(3)}});
    const fx::Factor agree = fx::detail::structured(fx::TableKind::log_potts, {first, second}, {0, -3e6});
    CHECK(pull.kind() == fx::TableKind::log_dense);
    CHECK(check::near(marginal(pull * agree * push, {}).log_at({}), std::log(4) - 1e6, 1e-8));
    const fx::JunctionTree engine(fx::FactorGraph{pull, agree, push});
    for (int repeat = 0; repeat < 12; ++repeat) {  // the later ones try the circuit first
        CHECK(check::near(engine.infer().marginal({first}).at({1}), 0.75, 1e-8));
    }
}

TEST(a_network_is_built_by_name_and_sampled_and_printed) {
    const fx::BayesianNetwork garden{{"Wet", {"no", "yes"}, {"Rain"}, {0.9, 0.1, 0.2, 0.8}},
                                     {"Rain", {"no", "yes"}, {}, {0.8, 0.2}}};
    const fx::Samples draws = fx::sample(garden, 20000, garden.evidence({{"Wet", "yes"}}));
    const fx::Span<const std::int32_t> rain = draws[garden["Rain"]];
    CHECK(check::near(std::accumulate(rain.begin(), rain.end(), 0.0) / 20000, 2.0 / 3, 0.02));
    std::ostringstream text;
    text << garden << '\n' << garden.factor(1);
    CHECK(text.str() == "BayesianNetwork: 2 variables (Wet, Rain), 2 factors\nx1\tvalue\n0\t0.8\n1\t0.2");
    CHECK(check::throws<fx::UnknownName>([] { fx::BayesianNetwork{{"Wet", {"no", "yes"}, {"Rian"}}}; }));
    CHECK(check::throws<fx::detail::InvalidNode>(
        [] { fx::BayesianNetwork{{"Wet", {"no", "yes"}, {}, {0.5, 0.2, 0.3}}}; }));
}

TEST(the_tables_of_a_network_may_come_in_any_order) {
    const fx::Var parent{0, 2}, child{1, 2};
    const fx::FactorGraph graph{fx::Factor{{parent, child}, {1, 0, 0, 1}}, fx::Factor{{parent}, {0.3, 0.7}}};
    CHECK(fx::BayesianNetwork(graph).edges() == std::vector{std::pair{parent, child}});
}
