#pragma once
#include <vector>

#include <factorix/learn/structure.hpp>
#include <factorix/learn/structure/completion.hpp>
#include <factorix/learn/structure/hill_climbing.hpp>
#include <factorix/learn/structure/pc.hpp>
#include <factorix/learn/structure/trees.hpp>
#include <factorix/model/builder.hpp>

namespace factorix {
namespace detail::learn {

inline Observations checked_observations(const Topology& variables, const Cases& cases, MemoryLimit limit) {
    constexpr Index most_vars = 10'000;  // every move compares every pair
    if (variables.num_vars() > most_vars) throw TooLarge("structure is learnt for at most 10,000 variables");
    constexpr double bytes_per_pair = 48, bytes_per_cell = sizeof(std::int32_t) + sizeof(std::uint16_t);
    limit.require(bytes_per_pair * variables.num_vars() * variables.num_vars(), "comparing every pair of variables");
    limit.require(bytes_per_cell * variables.num_vars() * static_cast<double>(cases.rows), "holding the rows");
    cases.check(variables);
    if (cases.columns.size() < variables.num_vars())
        throw InvalidInput("structure learning needs a column for each variable");
    Observations data(variables, cases, limit);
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
    RowCompletion completion(data, options);
    Parents parents = rules.required();
    for (std::size_t round = 0; round < options.rounds; ++round, ++options.seed) {
        progress.report("rounds of structural EM", static_cast<double>(round), static_cast<double>(options.rounds));
        if (round > 0) completion.redraw(uniform_network(data.variables(), parents, options.memory_limit), progress);
        if (round > 0 && progress.out_of_time()) break;
        const Parents found = search_arcs(completion.observations(), options, rules, parents, progress.quiet());
        if (std::exchange(parents, found) == found || progress.out_of_time()) break;
    }
    return parents;
}

FACTORIX_API Parents learn_arcs(const Topology& variables, const Cases& cases, StructureOptions options,
                                const Progress& progress) {
    options = checked(std::move(options));
    if (options.target.has_value() != (options.method == StructureOptions::Method::tan)) {
        throw InvalidInput("the method tan needs a target, the class, and no other method takes one");
    }
    if (options.target && *options.target >= variables.num_vars()) throw UnknownName("the target does not exist");
    // Unlike the search, the fit of the tables cannot stop with what it has. With gaps it takes EM, and much longer.
    constexpr double search_share = 0.8, search_share_with_gaps = 0.5;
    const double started = Progress::now();
    const Observations data = checked_observations(variables, cases, options.memory_limit);
    const ArcConstraints rules(variables, options);
    if (options.method == StructureOptions::Method::pc)
        return Pc(data, options, rules, progress.within(started + options.time_limit - Progress::now())).run();
    const double seconds = options.time_limit * (data.has_gaps() ? search_share_with_gaps : search_share);
    const Progress timed = progress.within(started + seconds - Progress::now());
    if (data.has_gaps()) return structural_em(data, options, rules, timed);
    return search_arcs(data, options, rules, rules.required(), timed);
}

FACTORIX_API Model uniform_network(const Topology& variables, const Parents& parents, MemoryLimit limit) {
    ModelBuilder builder(variables.vars());
    for (Index i = 0; i < variables.num_vars(); ++i) {
        std::vector<Index> given = parents[i];
        given.push_back(i);
        const double size = joint_states(variables.vars_at(given));
        limit.require(bytes_per_fitted_entry * size,
                      concat("fitting the ", size, " entries of the table of ", variables.name(i)));
        builder.add_dense(given, Buffer<double>(static_cast<std::size_t>(size), 1.0 / variables.states(i)));
    }
    return std::move(builder).build().annotated(variables.names(), true);
}

}  // namespace detail::learn

FACTORIX_API double structure_score(const Topology& network, const Cases& cases, const StructureOptions& options) {
    if (!network.is_network()) throw InvalidInput("only a Bayesian network has a structure to score");
    const detail::learn::Observations data = detail::learn::checked_observations(network, cases, options.memory_limit);
    if (data.has_gaps()) throw InvalidInput("a structure is scored on rows without missing cells");
    const detail::learn::FamilyScorer scorer(data, options.score, detail::checked(options).equivalent_sample_size);
    detail::learn::FamilyCounter counter(data);
    double total = 0;
    for (Index i = 0; i < network.num_vars(); ++i)
        total += scorer.family(i, network.parents(i).to_vector(), {}, counter).score;
    return total;
}

}  // namespace factorix
