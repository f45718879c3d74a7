#include <factorix/model/algebra.hpp>
#include <factorix/model/flat_model.hpp>
#include <factorix/model/network.hpp>

#include "check.hpp"

namespace fx = factorix;

constexpr fx::Var a{0, 2}, b{1, 3};

TEST(a_factor_is_given_first_variable_fastest_and_stored_lowest_label_fastest) {
    const fx::Factor f{{b, a}, {1, 2, 3, 4, 5, 6}};
    CHECK(f.flat().to_vector() == std::vector<double>{1, 4, 2, 5, 3, 6});
    CHECK(f.at({2, 0}) == 3);
    CHECK(marginal(f * f, {a}).flat().to_vector() == std::vector<double>{14, 77});
    CHECK(reduce(f, {{a, 1}}).flat().to_vector() == std::vector<double>{4, 5, 6});
}

TEST(copies_and_snapshots_ignore_later_writes) {
    fx::FactorGraph graph{{fx::Factor{{a}, {1, 2}}}};
    const fx::FactorGraph copy = graph;
    const fx::Model before = graph.snapshot();
    graph.table(0)[1] = 7;
    CHECK(graph.snapshot().table(0)[1] == 7 && before.table(0)[1] == 2 && copy.factor(0)[1] == 2);
    graph.table(0)[1] = -1;
    CHECK(check::throws<fx::InvalidInput>([&] { graph.snapshot(); }));
}

TEST(a_network_rescales_rounding_and_refuses_a_cycle) {
    const fx::Factor child{{a, b}, {0.333, 0.5, 0.333, 0.5, 0.333, 0}};
    const fx::BayesianNetwork network{fx::FactorGraph{fx::Factor{{a}, {0.3, 0.7}}, child}};
    CHECK(check::near(network.factor(1).at({0, 2}), 1.0 / 3));
    CHECK(network.edges() == std::vector{std::pair{a, b}});
    const fx::FactorGraph cyclic{fx::Factor{{b, a}, {1, 1, 1, 0, 0, 0}}, child};
    CHECK(check::throws<fx::detail::InvalidNode>([&] { fx::detail::as_network(cyclic.snapshot()); }));
}

TEST(damaged_arrays_are_refused) {
    const fx::detail::FlatModel whole =
        fx::detail::flatten(fx::FactorGraph{fx::Factor{{a, b}}, fx::potts(a, b, 2)}.snapshot());
    CHECK(fx::detail::unflatten(whole).kind(1) == fx::TableKind::potts);
    for (const auto field :
         {&fx::detail::FlatModel::states, &fx::detail::FlatModel::scope_begin, &fx::detail::FlatModel::scope,
          &fx::detail::FlatModel::given, &fx::detail::FlatModel::table_id}) {
        fx::detail::FlatModel damaged = whole;
        (damaged.*field)[1] = 99;
        CHECK(check::throws<fx::InvalidInput>([&] { fx::detail::unflatten(damaged); }));
    }
}
