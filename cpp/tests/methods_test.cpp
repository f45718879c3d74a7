// Every method and every kind of question, through the public header, so that the sanitizers see all of the core.
#include <filesystem>
#include <thread>

#include <factorix/factorix.hpp>

#include "check.hpp"

namespace fx = factorix;

namespace {

/// A weakly coupled grid with random tables.
fx::FactorGraph grid(std::int64_t side, fx::State states = 2) {
    fx::detail::Random random(side, states);
    std::vector<std::int64_t> edges;
    for (std::int64_t i = 0; i < side * side; ++i) {
        if (i % side + 1 < side) edges.insert(edges.end(), {i, i + 1});
        if (i + side < side * side) edges.insert(edges.end(), {i + side, i});
    }
    std::vector<double> unary(side * side * states), tables(edges.size() / 2 * states * states);
    for (double& x : unary) x = 0.5 + random.uniform();
    for (double& x : tables) x = 0.8 + 0.4 * random.uniform();
    return fx::pairwise(states, unary, edges, tables);
}

/// Zeros, mixed state counts, a constant, a variable in no factor, and structured factors.
fx::FactorGraph awkward() {
    const fx::Var a{3, 2}, b{10, 3}, c{11, 1}, d{50, 2}, e{51, 2};
    return fx::FactorGraph(
        {fx::Factor{{b, a}, {1, 2, 0, 2, 1, 1}}, fx::Factor{{d, c, b}, {1, 2, 2, 1, 1, 1}}, fx::constant(3),
         fx::potts(a, d, 1.2), fx::noisy_or({a, d}, e, {0.3, 0.4}, 0.3), fx::parity({d, e}, 1, 0.8)},
        {{99, 4}});
}

double gap(fx::Span<const double> a, fx::Span<const double> b) { return fx::distance(a, b, fx::Distance::linf); }

bool can(const fx::Method& method, fx::Ability ability) { return (method.abilities & ability) != 0; }

}  // namespace

TEST(every_method_is_near_enumeration) {
    for (const fx::FactorGraph& graph : {grid(3), grid(2, 5), awkward()}) {
        const fx::Evidence evidence =
            fx::Evidence{{graph.var(3), 1}}.likelihood(graph.var(0), std::vector<double>(graph.states(0), 2));
        const fx::Result truth = fx::Enumeration{graph}.infer(evidence);
        const double best = fx::Enumeration{graph}.most_probable(evidence).log_score;
        for (const fx::Method& method : fx::registry().methods()) {
            if (method.name == "mr" && graph.states(1) != 2) continue;
            const auto engine = fx::make_engine(graph, method.name);
            if (can(method, fx::gives_map)) {
                const fx::MapResult found = engine->most_probable(evidence);
                CHECK(found.log_score <= best + 1e-9 && best <= found.upper_bound + 1e-9);
            }
            if (method.name == "decmap" || !can(method, fx::gives_marginals)) continue;
            const fx::Result result = engine->infer(evidence);
            const double tolerance = result.exact() ? 1e-9 : 0.3;
            const std::vector<fx::Var> pair{graph.var(2), graph.var(0)};
            CHECK(gap(result.marginals(), truth.marginals()) < tolerance);
            CHECK(gap(result.marginal(pair).flat(), truth.marginal(pair).flat()) < tolerance);
            if (can(method, fx::gives_log_z)) CHECK(check::near(result.log_z(), truth.log_z(), 3 * tolerance));
        }
    }
}

TEST(typed_options_and_option_strings_agree) {
    fx::BpOptions options;
    options.damping = 0.2;
    options.threads = 1;
    const fx::FactorGraph graph = grid(3);
    const fx::Result typed = fx::Bp{graph, options}.infer();
    CHECK(typed.iterations() == fx::infer(graph, {}, "BP[damping=0.2,logdomain=0]").iterations());
    CHECK(gap(fx::Lc{graph}.infer().marginals(), fx::infer(graph).marginals()) < 1e-6);
    options.damping = 1;
    CHECK(check::throws<fx::InvalidInput>([&] { fx::Bp(graph, options); }));
}

TEST(threads_give_batches_that_equal_single_runs) {
    const fx::FactorGraph graph = grid(3, 3);
    std::vector<std::int32_t> cells(std::size_t{2} * 301);
    for (std::size_t k = 0; k < cells.size(); ++k) cells[k] = static_cast<std::int32_t>(k * k / 3 % 4) - 1;
    const fx::Cases cases{301, {{1, &cells[0], 2}, {7, &cells[1], 2}}, {}};
    for (const char* method : {"jtree", "bp", "treeep"}) {
        const auto engine = fx::make_engine(graph, method);
        const fx::BatchBeliefs batch = engine->infer_batch(cases);
        for (std::size_t row = 0; row < cases.rows; row += 60) {
            const fx::Result one = engine->marginals({cases.findings(graph, row), {}, {}, {}});
            CHECK(check::near(batch.log_z[row], one.log_z(), 1e-6));
            CHECK(check::near(batch.column(4, 2)[row], one.marginal_at(4)[2], 1e-6));
        }
    }
}

TEST(threads_change_no_digit_of_a_large_run) {
    const std::pair<const char*, int> jobs[] = {{"jtree[", 14},
                                                {"bp[max_iter=3,", 120},
                                                {"mf[max_iter=2,", 100},
                                                {"gbp[max_iter=2,", 25},
                                                {"gibbs[max_iter=20,", 12},
                                                {"mr[", 5},
                                                {"cbp[max_levels=4,", 4},
                                                {"lc[", 4}};
    for (const auto& [method, side] : jobs) {
        const fx::FactorGraph graph = grid(side);
        const fx::Result one = fx::infer(graph, {}, std::string(method) + "threads=1]");
        CHECK(gap(one.marginals(), fx::infer(graph, {}, std::string(method) + "threads=2]").marginals()) == 0);
    }
}

TEST(threads_share_an_engine) {
    const fx::FactorGraph graph = grid(4);
    for (const char* method : {"auto", "bp", "gbp"}) {
        const auto engine = fx::make_engine(graph, method);
        const auto ask = [&](double& total) {
            for (fx::Index i = 0; i < 6; ++i) total += engine->infer({{graph.var(i), 1}}).log_z();
        };
        double mine = 0, theirs = 0;
        std::thread other([&] { ask(theirs); });
        ask(mine);
        other.join();
        CHECK(check::near(mine, theirs));
    }
}

TEST(a_model_survives_each_file_format) {
    const fx::Var a{0, 2}, b{1, 3};
    const fx::BayesianNetwork network{
        fx::FactorGraph{fx::Factor{{a}, {0.3, 0.7}}, fx::Factor{{a, b}, {0.1, 0.5, 0.2, 0.3, 0.7, 0.2}}}};
    for (const char* suffix : {".fg", ".uai", ".bif", ".net"}) {
        const auto path =
            std::filesystem::temp_directory_path() / fx::detail::concat("factorix", fx::Progress::now(), suffix);
        fx::save(network, path);
        const fx::FactorGraph loaded = fx::load(path);
        std::filesystem::remove(path);
        CHECK(check::near(fx::infer(loaded).marginal({b})[0], 0.38));
    }
}

TEST(threads_fit_by_em_to_the_closed_form) {
    // With only the child ever missing, the likelihood is greatest at the frequencies of the cells that were seen.
    const fx::Var a{0, 2}, b{1, 2};
    const fx::BayesianNetwork start{
        fx::FactorGraph{fx::Factor{{a}, {0.5, 0.5}}, fx::Factor{{a, b}, {0.5, 0.5, 0.5, 0.5}}}};
    const std::int32_t first[] = {0, 0, 0, 0, 0, 1, 1, 1}, second[] = {0, 1, 1, 1, -1, 0, 1, -1};
    const fx::FactorGraph fitted = fx::fit(start, fx::Dataset{8, {{0, first}, {1, second}}, {}}, fx::EmOptions{}).model;
    CHECK(check::near(fitted.factor(0)[0], 0.625, 1e-3) && check::near(fitted.factor(1).at({0, 1}), 0.75, 1e-3));
}
