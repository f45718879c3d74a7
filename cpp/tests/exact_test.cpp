#include <factorix/methods/jtree/solver.hpp>
#include <factorix/model/builder.hpp>
#include <factorix/model/contract.hpp>

#include "check.hpp"

namespace fx = factorix;

namespace {

std::vector<fx::Var> some_of(std::vector<fx::Var> vars, double share, fx::detail::Random& random) {
    if (random.below(2) == 0) random.shuffle(vars);
    vars.erase(std::remove_if(vars.begin(), vars.end(), [&](fx::Var) { return random.uniform() > share; }), vars.end());
    return vars;
}

std::size_t offset_of(const std::vector<fx::Var>& scope, const fx::Assignment& x) {
    std::size_t at = 0;
    for (std::size_t a = scope.size(); a-- > 0;) at = at * scope[a].states + x[scope[a].label];
    return at;
}

/// Every pair of `n` binary variables has a factor, and all but the first three share one table.
fx::Model complete_graph(fx::Index n) {
    std::vector<fx::Var> vars(n);
    for (fx::Index i = 0; i < n; ++i) vars[i] = {i, 2};
    fx::ModelBuilder builder{fx::VarSet(vars)};
    const fx::Index shared = builder.add_table(std::vector<double>{1, 0.7, 1.2, 0.9});
    for (fx::Index j = 1; j < n; ++j) {
        for (fx::Index i = 0; i < j; ++i) {
            const fx::Index table = j < 3 ? builder.add_table(std::vector<double>{1.0 + i, 0, 2, 3.0 * j}) : shared;
            builder.add_factor(std::vector<fx::Index>{i, j}, table);
        }
    }
    return std::move(builder).build();
}

/// The posterior of each joint state, by linear state.
std::vector<double> posterior(const fx::Model& model, const fx::Findings& findings) {
    std::vector<double> weights;
    fx::Assignment x(model.num_vars());
    do {
        const auto agrees = [&](const auto& seen) { return x[seen.first] == seen.second; };
        const bool possible = std::all_of(findings.observed.begin(), findings.observed.end(), agrees);
        weights.push_back(possible ? std::exp(model.log_score(x.data())) : 0);
    } while (fx::detail::next_state(model.vars(), x.data()));
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight = total > 0 ? weight / total : 0;
    return weights;
}

}  // namespace

TEST(a_contraction_equals_the_sum_or_maximum_over_every_joint_state) {
    for (std::uint64_t seed = 0; seed < 120; ++seed) {
        fx::detail::Random random(seed);
        const fx::State most_states = std::vector<fx::State>{2, 4, 12, 300}[seed % 4];
        std::vector<fx::Var> vars;
        while (fx::detail::joint_states(vars) * most_states < (seed % 15 == 0 ? 2e5 : 6e3)) {
            vars.push_back({vars.size(), static_cast<fx::State>(1 + random.below(most_states))});
        }
        std::vector<std::vector<fx::Var>> scopes(1 + random.below(3));
        std::vector<std::vector<double>> tables;
        std::vector<const double*> inputs;
        for (auto& scope : scopes) {
            scope = some_of(vars, &scope == scopes.data() ? 1 : random.uniform(), random);
            for (double& entry : tables.emplace_back(fx::detail::table_size(scope))) entry = random.uniform() - 0.4;
            inputs.push_back(tables.back().data());
        }
        const std::vector<fx::Var> output = some_of(vars, random.uniform(), random);
        std::vector<double> sums(fx::detail::table_size(output)), maxima(sums.size(), -fx::infinity),
            found(sums.size());
        fx::Assignment x(vars.size());
        do {
            double product = 1;
            for (std::size_t k = 0; k < scopes.size(); ++k) product *= tables[k][offset_of(scopes[k], x)];
            const std::size_t at = offset_of(output, x);
            sums[at] += product;
            maxima[at] = std::max(maxima[at], product);
        } while (fx::detail::next_state(vars, x.data()));
        const fx::detail::Contraction contraction(scopes, output);
        const auto near = [](double a, double b) { return check::near(a, b, 1e-9); };
        contraction.run(fx::detail::Semiring::sum, inputs, found.data());
        CHECK(std::equal(found.begin(), found.end(), sums.begin(), near));
        contraction.run(fx::detail::Semiring::max, inputs, found.data());
        CHECK(std::equal(found.begin(), found.end(), maxima.begin(), near));
    }
}

TEST(samples_follow_the_posterior) {
    const fx::Model model = complete_graph(9);
    fx::Request request;
    request.findings.observed = {{4, 1}};
    const std::vector<double> expected = posterior(model, request.findings);
    constexpr std::size_t count = 20000;
    const std::vector<fx::State> rows = *fx::detail::JunctionTreeSolver(model).sample(count, request);
    std::vector<double> seen(expected.size());
    for (std::size_t row = 0; row < count; ++row) ++seen[model.vars().linear_state({&rows[9 * row], 9})];
    double chi_squared = 0, cells = 0;
    for (std::size_t k = 0; k < seen.size(); ++k) {
        CHECK(expected[k] > 0 || seen[k] == 0);
        if (expected[k] == 0) continue;
        chi_squared += std::pow(seen[k] - count * expected[k], 2) / (count * expected[k]);
        ++cells;
    }
    CHECK(chi_squared < cells + 5 * std::sqrt(2 * cells));
}

TEST(samples_of_a_sliced_model_have_its_marginals) {
    const fx::Model model = complete_graph(20);
    fx::JunctionTreeOptions tight;
    tight.memory_limit = 4e5;
    constexpr std::size_t count = 2000;
    const std::vector<fx::State> rows = *fx::detail::JunctionTreeSolver(model, tight).sample(count, {});
    const fx::BeliefsPtr exact = fx::detail::JunctionTreeSolver(model).marginals({});
    for (std::size_t i = 0; i < 20; ++i) {
        double ones = 0;
        for (std::size_t row = 0; row < count; ++row) ones += rows[20 * row + i];
        CHECK(check::near(ones / count, exact->marginals[2 * i + 1], 0.05));
    }
}

TEST(expected_counts_add_weighted_beliefs_over_rows_and_shared_tables) {
    const fx::Model model = complete_graph(6);
    fx::detail::Random random(1);
    fx::Cases cases;
    cases.rows = 70;
    std::vector<std::int32_t> cells(6 * cases.rows);
    std::vector<double> weights(cases.rows), expected(model.numbers().size());
    for (std::int32_t& cell : cells) cell = static_cast<std::int32_t>(random.below(3)) - 1;
    for (double& weight : weights) weight = 3 * random.uniform();
    for (fx::Index i = 0; i < 6; ++i) cases.columns.push_back({i, &cells[i], 6});
    cases.weights = weights.data();
    for (std::size_t row = 0; row < cases.rows; ++row) {
        const std::vector<double> joint = posterior(model, cases.findings(model, row));
        for (std::size_t k = 0; k < joint.size(); ++k) {
            for (fx::Index f = 0; f < model.num_factors(); ++f) {
                const std::size_t entry = (k >> model.scope(f)[0] & 1) + 2 * (k >> model.scope(f)[1] & 1);
                expected[model.table_offset(model.table_id(f)) + entry] += weights[row] * joint[k];
            }
        }
    }
    for (const double bytes : {0.0, 16e3}) {  // in tiles, and row by row
        fx::JunctionTreeOptions options;
        options.memory_limit = bytes;
        const fx::detail::ExpectedCounts found =
            *fx::detail::JunctionTreeSolver(model, options).batch_counts(cases, {});
        for (std::size_t k = 0; k < expected.size(); ++k) CHECK(check::near(found.counts[k], expected[k]));
    }
}
