#pragma once
#include <factorix/graph/cliques.hpp>
#include <factorix/methods/jtree/outline.hpp>
#include <factorix/methods/jtree/plan.hpp>
#include <factorix/model/transforms/lowering.hpp>

namespace factorix::detail::jtree {

FACTORIX_API Outline outline(const Topology& model, const Progress& progress) {
    const OrderOptions options{Heuristic::search, 10, 2e7, 256};
    CliqueTree tree = clique_tree(hypergraph_of(model), options, progress);
    return {std::move(tree.cliques), std::move(tree.edges)};
}

FACTORIX_API std::vector<Index> sliced_vars(const Engine& engine, Request request, bool max, double max_slowdown) {
    const SolverPtr solver = engine.prepare(request);
    const JunctionPlan plan(
        lowered(solver->model(), max && !request.query),
        {max ? QuestionKind::assignment : QuestionKind::marginals, max, request.findings, request.query},
        {solver->common(), Heuristic::search, 1, max_slowdown}, request.progress);
    plan.require_fit();
    return plan.sliced;
}

}  // namespace factorix::detail::jtree
