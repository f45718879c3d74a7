// Learns the arcs of a Bayesian network from rows. Near ties go to the lower index, so the result depends on the
// variables' labels but not on the order of the columns or the number of threads.
#pragma once
#include <vector>

#include <factorix/learn/structure/completion.hpp>
#include <factorix/learn/structure/hill_climbing.hpp>
#include <factorix/learn/structure/pc.hpp>
#include <factorix/learn/structure/trees.hpp>

namespace factorix {
namespace detail::learn {

inline Observations checked_observations(const Topology& variables, const Cases& cases) {
    constexpr Index most_vars = 10'000;
    if (variables.num_vars() > most_vars) throw TooLarge("structure is learnt for at most 10,000 variables");
    MemoryLimit{}.require(48.0 * variables.num_vars() * variables.num_vars(), "comparing every pair of variables");
    cases.check(variables);
    if (cases.columns.size() < variables.num_vars())
        throw InvalidInput("structure learning needs a column for each variable");
    Observations data(variables, cases);
    if (data.rows() == 0) throw InvalidInput("there are no rows to learn from");
    if (data.total() > 1e100) throw InvalidInput("the weights are too large");
    for (Index i = 0; i < data.num_vars(); ++i) {
        const auto is_gap = [](std::uint16_t cell) { return cell == Observations::gap; };
        if (std::all_of(data.column(i), data.column(i) + data.rows(), is_gap)) {
            throw InvalidInput(concat("column ", variables.name(i), " is empty in every row"));
        }
    }
    return data;
}

inline Parents search_arcs(const Observations& data, const StructureOptions& options, const ArcConstraints& rules,
                           const Parents& start, const Progress& progress) {
    const bool tree =
        options.method == StructureOptions::Method::chow_liu || options.method == StructureOptions::Method::tan;
    return tree ? learn_tree(data, options, rules, progress) : HillClimber(data, options, rules, progress).run(start);
}

inline Parents structural_em(const Observations& data, StructureOptions options, const ArcConstraints& rules,
                             const Progress& progress) {
    RowCompletion completion(data, options.seed, options.threads);
    Parents parents = rules.required();
    for (std::size_t round = 0; round < options.rounds; ++round, ++options.seed) {
        progress.report("rounds of structural EM", static_cast<double>(round), static_cast<double>(options.rounds));
        if (round > 0) completion.redraw(parents, progress);
        const Parents found = search_arcs(completion.observations(), options, rules, parents, progress.quiet());
        if (std::exchange(parents, found) == found || progress.out_of_time()) break;
    }
    return parents;
}

}  // namespace detail::learn

/// A network over `variables`, whose factors are ignored, with the arcs learnt and uniform tables: pass it to `fit`.
inline Model learn_structure(const Topology& variables, const Cases& cases, StructureOptions options = {},
                             const Progress& progress = {}) {
    options = checked(std::move(options));
    if (options.target.has_value() != (options.method == StructureOptions::Method::tan)) {
        throw InvalidInput("the method tan needs a target, the class, and no other method takes one");
    }
    if (options.target && *options.target >= variables.num_vars()) throw UnknownName("the target does not exist");
    const Progress timed = progress.within(options.time_limit);
    const detail::learn::Observations data = detail::learn::checked_observations(variables, cases);
    const detail::learn::ArcConstraints rules(variables, options);
    if (options.method == StructureOptions::Method::pc) {
        return uniform_network(variables, detail::learn::Pc(data, options, rules, timed).run());
    }
    if (data.has_gaps()) return uniform_network(variables, detail::learn::structural_em(data, options, rules, timed));
    return uniform_network(variables, detail::learn::search_arcs(data, options, rules, rules.required(), timed));
}

/// The score of a network's arcs on rows without gaps.
inline double structure_score(const Topology& network, const Cases& cases, const StructureOptions& options = {}) {
    if (!network.is_network()) throw InvalidInput("only a Bayesian network has a structure to score");
    const detail::learn::Observations data = detail::learn::checked_observations(network, cases);
    if (data.has_gaps()) throw InvalidInput("a structure is scored on rows without missing cells");
    const detail::learn::FamilyScorer scorer(data, options.score, checked(options).equivalent_sample_size);
    detail::learn::FamilyCounter counter(data);
    double total = 0;
    for (Index i = 0; i < network.num_vars(); ++i)
        total += scorer.family(i, network.parents(i).to_vector(), {}, counter).score;
    return total;
}

}  // namespace factorix
