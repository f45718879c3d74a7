#pragma once
#include <algorithm>
#include <functional>
#include <mutex>
#include <vector>

#include <factorix/learn/structure.hpp>
#include <factorix/learn/structure/completion.hpp>
#include <factorix/learn/structure/hill_climbing.hpp>
#include <factorix/learn/structure/pc.hpp>
#include <factorix/learn/structure/resampling.hpp>
#include <factorix/learn/structure/trees.hpp>
#include <factorix/model/builder.hpp>

namespace factorix {
namespace detail::learn {

inline Observations checked_observations(const Topology& variables, const Cases& cases, const StructureOptions& options,
                                         bool indexed = true) {
    constexpr double bytes_per_cell = sizeof(std::int32_t) + sizeof(std::uint16_t);
    options.memory_limit.require(bytes_per_cell * variables.num_vars() * static_cast<double>(cases.rows),
                                 "holding the rows");
    Cases shape = cases;  // the cells are checked as they are copied
    shape.rows = 0;
    shape.check(variables);
    Cases weights = cases;
    weights.columns.clear();
    weights.check(variables);
    if (cases.columns.size() < variables.num_vars())
        throw InvalidInput("structure learning needs a column for each variable");
    if (options.interventions.size() > variables.num_vars())
        throw UnknownName("an intervention is on a variable that does not exist");
    for (const std::vector<std::size_t>& rows : options.interventions) {
        if (std::adjacent_find(rows.begin(), rows.end(), std::greater_equal<>()) != rows.end() ||
            (!rows.empty() && rows.back() >= cases.rows))
            throw InvalidInput("the rows of an intervention must exist, and be listed in order");
    }
    Observations data(variables, cases, options.interventions, options, 1, indexed);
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

inline StructureOptions checked_for_search(const Topology& variables, StructureOptions options) {
    using Method = StructureOptions::Method;
    options = checked(std::move(options));
    constexpr Index most_vars = 10'000;  // every move compares every pair
    if (variables.num_vars() > most_vars) throw TooLarge("structure is learnt for at most 10,000 variables");
    constexpr double bytes_per_pair = 48;
    options.memory_limit.require(bytes_per_pair * variables.num_vars() * variables.num_vars(),
                                 "comparing every pair of variables");
    if (options.target.has_value() != (options.method == Method::tan)) {
        throw InvalidInput("the method tan needs a target, the class, and no other method takes one");
    }
    if (options.target && *options.target >= variables.num_vars()) throw UnknownName("the target does not exist");
    const bool climbs = options.method == Method::tabu || options.method == Method::hill_climbing;
    if (!climbs && !(options.start.empty() && options.interventions.empty()))
        throw InvalidInput("start and interventions are for the methods tabu and hill-climbing");
    return options;
}

/// `ties` breaks them at random, unless it is null.
inline Parents search_arcs(const Observations& data, const StructureOptions& options, const ArcConstraints& rules,
                           const Parents& start, Random* ties, const Progress& progress) {
    if (options.method == StructureOptions::Method::chow_liu || options.method == StructureOptions::Method::tan)
        return learn_tree(data, options, rules, progress);
    HillClimber climber(data, options, rules, progress);
    if (ties != nullptr) climber.shuffle(*ties);
    return climber.run(start);
}

inline Parents structural_em(const Observations& data, StructureOptions options, const ArcConstraints& rules,
                             Random* ties, const Progress& progress) {
    RowCompletion completion(data, options);
    Parents parents = rules.start();
    for (std::size_t round = 0; round < options.rounds; ++round, ++options.seed) {
        progress.report("rounds of structural EM", static_cast<double>(round), static_cast<double>(options.rounds));
        if (round > 0) completion.redraw(uniform_network(data.variables(), parents, options.memory_limit), progress);
        if (round > 0 && progress.out_of_time()) break;
        const Parents found = search_arcs(completion.observations(), options, rules, parents, ties, progress.quiet());
        if (std::exchange(parents, found) == found || progress.out_of_time()) break;
    }
    return parents;
}

/// An experiment that sets just one end of an arc shows its direction. A. Hauser and P. Buehlmann, "Characterization
/// and greedy learning of interventional Markov equivalence classes of directed acyclic graphs", JMLR 13, 2012.
inline LearntArcs arcs_from(const Observations& data, const StructureOptions& options, const ArcConstraints& rules,
                            Random* ties, const Progress& progress) {
    LearntArcs found;
    if (options.method == StructureOptions::Method::pc) {
        found.parents = Pc(data, options, rules, progress).run();
    } else if (data.has_gaps()) {
        found.parents = structural_em(data, options, rules, ties, progress);
    } else {
        found.parents = search_arcs(data, options, rules, rules.start(), ties, progress);
    }
    const Pattern pattern = equivalence_class(found.parents, [&](Index parent, Index child) {
        return !rules.allows(child, parent) || options.target == parent ||
               data.set_by_experiment(parent) != data.set_by_experiment(child);
    });
    for (Index child = 0; child < pattern.size(); ++child) {
        for (const Index parent : found.parents[child]) {
            if (pattern.undirected(parent, child)) found.reversible.emplace_back(parent, child);
        }
    }
    return found;
}

FACTORIX_API LearntArcs learn_arcs(const Topology& variables, const Cases& cases, StructureOptions options,
                                   const Progress& progress) {
    options = checked_for_search(variables, std::move(options));
    // Unlike the search, the fit of the tables cannot stop with what it has. With gaps it takes EM, and much longer.
    // PC cannot stop early either, so it may take all the time.
    constexpr double search_share = 0.8, search_share_with_gaps = 0.5;
    const double started = Progress::now();
    const Observations data = checked_observations(variables, cases, options);
    double seconds = options.time_limit;
    if (options.method != StructureOptions::Method::pc)
        seconds *= data.has_gaps() ? search_share_with_gaps : search_share;
    const Progress timed = progress.within(started + seconds - Progress::now());
    return arcs_from(data, options, ArcConstraints(variables, options), nullptr, timed);
}

FACTORIX_API std::vector<double> resampled_arcs(const Topology& variables, const Cases& cases, StructureOptions options,
                                                std::size_t first, std::size_t last, const Progress& progress) {
    options = checked_for_search(variables, std::move(options));
    const Progress timed = progress.within(options.time_limit);
    const Observations data = checked_observations(variables, cases, options);
    if (data.total() < 1) throw InvalidInput("the weights say how often each row counts, and must sum to at least 1");
    const ArcConstraints rules(variables, options);
    const std::size_t size = variables.num_vars(), threads = options.threads;
    options.threads = 1;
    options.interventions.clear();  // `data` has them, and each resample copies the options
    std::vector<double> arrows(size * size, 0.0);
    std::mutex mutex;
    std::size_t done = 0;
    const auto learn_one = [&](std::size_t task, std::size_t /*worker*/) {
        Random random(options.seed, first + task);
        const Observations drawn = data.reweighted(resample(data.rows(), data.weights(), random));
        StructureOptions own = options;
        own.seed = random.bits() >> 32;
        const LearntArcs found = arcs_from(drawn, own, rules, &random, timed.quiet());
        if (timed.out_of_time()) throw OutOfTime("the time limit passed; raise it, or take fewer resamples");
        std::unique_lock lock(mutex);
        for (Index child = 0; child < size; ++child) {
            for (const Index parent : found.parents[child]) arrows[parent * size + child] += 1;
        }
        for (const auto& [parent, child] : found.reversible) {
            arrows[parent * size + child] -= 0.5;
            arrows[child * size + parent] += 0.5;
        }
        const auto so_far = static_cast<double>(++done);
        lock.unlock();
        progress.report("resamples", so_far, static_cast<double>(last - first));
    };
    parallel_for(last - std::min(first, last), threads, learn_one, progress);
    return arrows;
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
    const auto data = detail::learn::checked_observations(network, cases, options, false);
    if (data.has_gaps()) throw InvalidInput("a structure is scored on rows without missing cells");
    const detail::learn::FamilyScorer scorer(data, options.score, detail::checked(options).equivalent_sample_size);
    detail::learn::FamilyCounter counter(data);
    double total = 0;
    for (Index i = 0; i < network.num_vars(); ++i) total += scorer.score(i, network.parents(i), counter);
    return total;
}

}  // namespace factorix
