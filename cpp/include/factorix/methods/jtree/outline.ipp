#pragma once
#include <factorix/graph/cliques.hpp>
#include <factorix/methods/jtree/circuit.hpp>
#include <factorix/methods/jtree/outline.hpp>
#include <factorix/model/transforms/lowering.hpp>

namespace factorix::detail::jtree {

FACTORIX_API Outline outline(const Topology& model, const Progress& progress) {
    OrderOptions options;
    options.effort = 10;         // no run follows, so even a small model gets a good order
    options.most_work = 2e7;     // some tens of milliseconds
    options.give_up_bits = 256;  // a clique can be looked at long after it could be stored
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

/// Writes out the way up, with every cell and parameter replaced by its place in one list.
inline FlatCircuit flat_form(const Model& model, const StateLists& domains, const Circuit& circuit) {
    FlatCircuit flat;
    flat.weights = model.total_states();
    Index t = 0;
    for (const std::size_t k : circuit.sources) {
        while (k >= model.table_offset(t + 1)) ++t;
        const double entry = model.numbers()[k];
        flat.log_parameters.push_back(traits(model.table_kind(t)).in_logs ? entry : std::log(entry));
    }
    flat.log_parameters.push_back(0);
    std::vector<std::uint32_t> places(circuit.cells);
    for (Index i = 0; i < model.num_vars(); ++i) {
        std::uint32_t cell = circuit.weights[i];
        for (const State s : domains[i]) places[cell++] = static_cast<std::uint32_t>(model.state_offset(i) + s);
    }
    const auto place = [&](bool is_parameter, std::uint32_t k) {
        return is_parameter ? static_cast<std::uint32_t>(flat.weights) + k : places[k];
    };
    auto next = static_cast<std::uint32_t>(flat.weights + flat.log_parameters.size());
    for (const Instruction& step : circuit.up) {
        if (step.kind == Instruction::rescale) continue;
        for (std::uint32_t row = 0, k = 0; row < step.listing.rows; ++row) {
            const std::uint32_t end = circuit.ends[step.listing.first_end + row];
            flat.lengths.push_back(end - k);
            for (; k < end; ++k) {
                const Term term = circuit.terms[step.listing.first_term + k];
                flat.operands.push_back(place(step.kind == Instruction::parameter_parameter, step.x + term.x));
                flat.operands.push_back(place(step.kind != Instruction::cell_cell, step.y + term.y));
            }
            places[step.out + row] = next++;
        }
    }
    return flat;
}

FACTORIX_API FlatCircuit flat_circuit(const Model& given, std::size_t most_terms, const Progress& progress) {
    constexpr double runs = 16;            // a smaller tree is worth a longer search than one run would repay
    constexpr double most_sparsity = 200;  // zeros seldom shrink a circuit more, so a larger tree is not compiled
    JunctionTreeOptions options;
    options.max_slowdown = 1;
    const Model model = lowered(given, false, options.memory_limit, progress);
    const JunctionPlan plan(model, {QuestionKind::any_findings}, options, progress, runs);
    double terms = plan.tree.nodes.empty() ? plan.cost.operations : 0;
    for (Index n = plan.tree.unit + 1; n < plan.tree.size(); ++n) terms += plan.tree.nodes[n].terms;
    const auto limit = static_cast<double>(most_terms);
    std::optional<Circuit> circuit;
    if (plan.fits() && terms <= most_sparsity * limit) {
        circuit = CircuitCompiler::compile(model, plan, options.memory_limit, {1, progress});
    }
    if (circuit) {
        terms = 0;
        for (const Instruction& step : circuit->up) {
            if (step.kind != Instruction::rescale)
                terms += circuit->ends[step.listing.first_end + step.listing.rows - 1];
        }
        if (terms <= limit) return flat_form(model, plan.problem.domains, *circuit);
    } else if (plan.fits() && terms <= limit) {
        throw ImpossibleEvidence();
    }
    throw TooLarge(
        concat("the model's circuit has ", circuit ? "" : "about ", terms, " terms, and the limit is ", most_terms));
}

}  // namespace factorix::detail::jtree
