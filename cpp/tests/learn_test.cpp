// Learning, as a program that embeds the core calls it.
#include <factorix/factorix.hpp>

#include "check.hpp"

namespace fx = factorix;

namespace {

const fx::Var rain{3, 2}, grass{7, 2}, coin{9, 2};

/// The grass follows the rain in 36 of 40 rows, and the coin follows nothing.
fx::EvidenceBatch weather() {
    std::vector<std::int32_t> rains, grasses, coins;
    for (int row = 0; row < 40; ++row) {
        rains.push_back(row % 2);
        grasses.push_back(row < 4 ? 1 - row % 2 : row % 2);
        coins.push_back(row / 2 % 2);
    }
    return fx::EvidenceBatch{}.observe(grass, grasses).observe(coin, coins).observe(rain, rains);
}

}  // namespace

TEST(a_structure_is_learnt_from_rows_alone_and_comes_with_its_tables) {
    const fx::FactorGraph network = fx::learn_structure(weather());
    CHECK(network.parents(0).size() + network.parents(1).size() == 1 && network.parents(2).empty());
    const fx::Index child = network.parents(0).empty() ? 1 : 0;
    CHECK(std::abs(network.factor(child)[0] - 18.25 / 20.5) < 1e-12);  // BDeu adds a quarter to each count
    CHECK(std::abs(fx::fit(network, weather()).model.factor(child)[0] - 0.9) < 1e-12);
}

TEST(a_fit_with_no_options_takes_a_markov_network_as_one) {
    const fx::Fit fit =
        fx::fit(fx::FactorGraph{fx::Factor{{rain, grass}, {1, 1, 1, 1}}, fx::Factor{{coin}, {1, 1}}}, weather());
    CHECK(fit.info.converged && std::abs(fit.model.factor(0)[0] / fit.model.factor(0)[1] - 9) < 1e-3);
}

TEST(a_row_with_no_data_stays_and_is_counted) {
    const fx::BayesianNetwork expert{{"Rain", {"no", "yes"}, {}, {0.8, 0.2}},
                                     {"Wet", {"no", "yes"}, {"Rain"}, {0.9, 0.1, 0.2, 0.8}}};
    const fx::Fit fit = fx::fit(expert, fx::EvidenceBatch{}.observe(expert.var(0), {0}).observe(expert.var(1), {1}));
    CHECK(fit.coverage.unseen_rows == 1 && fit.coverage.new_zeros == 2 && fit.model.factor(1).at({1, 1}) == 0.8);
}

TEST(the_time_limit_ends_a_fit_in_the_middle_of_an_iteration) {
    fx::MarkovOptions options;
    options.method = "gibbs[max_iter=1000000000]";
    options.time_limit = 0.01;
    const fx::FactorGraph model{fx::Factor{{rain, grass}, {1, 2, 3, 4}}, fx::Factor{{coin}, {1, 1}}};
    CHECK(check::throws<fx::OutOfTime>([&] { fx::fit(model, weather(), options); }));
}
