// Graph cuts, annealing, TRW-S and marginal MAP, through their typed engines.
#include <factorix/factorix.hpp>

#include "check.hpp"

namespace fx = factorix;

namespace {

/// A ladder of Potts terms. It is long enough for a cut to work in blocks, or short enough for any method.
fx::FactorGraph potts_ladder(std::int64_t length, fx::State states, double same) {
    fx::detail::Random random(length, states);
    std::vector<std::int64_t> edges;
    for (std::int64_t i = 0; i + 2 < length; ++i) edges.insert(edges.end(), {i, i + 1, i + 2, i});
    std::vector<double> unary(length * states);
    for (double& x : unary) x = 0.2 + random.uniform();
    return fx::pairwise(states, unary, edges, std::vector<double>{same, 1}, true, fx::TableKind::potts);
}

}  // namespace

TEST(a_cut_proves_a_submodular_optimum) {
    const fx::FactorGraph graph = potts_ladder(5000, 2, 1.5);
    const fx::MapResult cut = fx::MinCut{graph}.most_probable();
    CHECK(cut.optimal && check::near(cut.log_score, fx::JunctionTree{graph}.most_probable().log_score, 1e-8));
}

TEST(each_search_brackets_the_optimum) {
    fx::AnnealOptions annealing;
    annealing.reads = 3;
    for (const fx::FactorGraph& graph : {potts_ladder(20, 2, 0.5), potts_ladder(20, 6, 1.5)}) {
        const double best = fx::JunctionTree{graph}.most_probable().log_score;
        const fx::MapResult annealed = fx::Anneal{graph, annealing}.most_probable();
        CHECK(annealed.reads.size() == 60 && annealed.read_scores.size() == 3);
        for (const fx::MapResult& found :
             {annealed, fx::Trws{graph}.most_probable(), fx::MinCut{graph}.most_probable()}) {
            CHECK(found.log_score <= best + 1e-9 && best <= found.upper_bound + 1e-9);
            // The first ladder is frustrated, and there a relaxation promises only its bound.
            if (graph.states(0) > 2 || found.info.method == "anneal") CHECK(check::near(found.log_score, best, 1e-8));
        }
    }
}

TEST(mini_buckets_prove_a_marginal_map) {
    const fx::FactorGraph graph = potts_ladder(20, 3, 0.5);
    fx::RunOptions run;
    run.query = {graph.var(0), graph.var(7), graph.var(8), graph.var(19)};
    for (const char* method : {"wmb", "wmb[ibound=4]"}) {
        const fx::MapResult found = fx::most_probable(graph, {}, method, run);
        CHECK(found.optimal && check::near(found.log_score, fx::most_probable(graph, {}, "jtree", run).log_score));
    }
}
