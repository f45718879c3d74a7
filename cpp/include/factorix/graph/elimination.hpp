// Elimination orders. An order costs the sum, over the variables, of the table over each and its neighbours when it
// goes. A greedy order takes the cheapest variable by some score (D. Koller and N. Friedman, 2009, ch. 9). The search
// first removes simplicial vertices, which is always best, and then, for each component of what is left, keeps the
// best of many greedy orders with noisy scores and of sweeps along breadth-first levels, which suit grids.
#pragma once
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include <factorix/graph/elimination_graph.hpp>
#include <factorix/graph/heuristic.hpp>
#include <factorix/support/progress.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail {

struct OrderOptions {
    Heuristic heuristic = Heuristic::search;
    /// The search takes this many of its steps, of a nanosecond or two, for each table entry of its best order...
    double effort = 0.1;
    /// ...but starts no further order after this many.
    double most_work = 2e8;
    /// An order is given up at a table of more than 2^give_up_bits entries.
    double give_up_bits = 64;
    std::uint64_t seed = 0;
    /// Empty, or a number for each variable: all of one stage go before any of the next.
    Span<const Index> stages{};
    /// Any heuristic but the search scales each variable's score by a seeded number from 1 to 1 + noise.
    double noise = 0;
};

struct EliminationOrder {
    /// Every variable once. If the order was given up, the rest follow by stage and by degree.
    std::vector<Index> order;
    double entries = 0;     ///< In all the tables together.
    double bits = 0;        ///< log2 of the largest table: one more than the width, where all variables are binary.
    bool given_up = false;  ///< Then `entries` and `bits` tell only how far it got.
    double work = 0;        ///< The steps that were spent on finding it.
};

/// The item with the least key, ties going to the lowest item.
class Tournament {
public:
    explicit Tournament(Index items) : items_(items), nodes_(2 * std::size_t{items} + 2, absent) {}

    bool empty() const { return nodes_[1] == absent; }
    bool has(Index item) const { return nodes_[items_ + item] != absent; }
    Index best() const { return static_cast<Index>(nodes_[1]); }
    void remove(Index item) { replay(item, absent); }
    void set(Index item, double key) {
        const auto rounded = static_cast<float>(key > 0 ? key : 0);  // such floats sort like their bits
        std::uint32_t bits = 0;
        std::memcpy(&bits, &rounded, sizeof bits);
        replay(item, std::uint64_t{bits} << 32 | item);
    }

private:
    static constexpr std::uint64_t absent = ~std::uint64_t{0};

    void replay(Index item, std::uint64_t entry) {
        for (std::size_t at = items_ + item; at > 0 && nodes_[at] != entry; at /= 2) {
            nodes_[at] = entry;
            entry = std::min(entry, nodes_[at ^ 1]);
        }
    }

    std::size_t items_;
    std::vector<std::uint64_t> nodes_;
};

/// A table's size as a float, however many `bits` it has.
inline double entries_of(double bits) {
    constexpr double most_bits = 900;  // so that sums of such sizes stay finite too
    return std::exp2(std::min(bits, most_bits));
}

inline void record(EliminationOrder& found, Index v, double bits) {
    found.order.push_back(v);
    found.entries += entries_of(bits);
    found.bits = std::max(found.bits, bits);
}

/// A stable sort by `keys[vertex]`, if there are keys.
inline void sort_by_key(Span<Index> vertices, Span<const Index> keys) {
    if (keys.empty()) return;
    std::stable_sort(vertices.begin(), vertices.end(), [&](Index a, Index b) { return keys[a] < keys[b]; });
}

/// What a greedy order minimises: (measure + offset + tie_break * bits of the neighbours) * the vertex's noise.
struct GreedyScore {
    Heuristic measure;
    bool per_neighbour;  ///< Dividing the fill by the neighbours favours growing one front over opening many.
    double offset, tie_break;
    Span<const double> noise;

    double operator()(const EliminationGraph::Vertex& vertex, Index v) const {
        double plain = measure == Heuristic::min_fill            ? vertex.fill
                       : measure == Heuristic::weighted_min_fill ? vertex.weighted_fill
                       : measure == Heuristic::min_weight        ? vertex.bits_around
                                                                 : vertex.degree;
        if (per_neighbour) plain /= 1 + (measure == Heuristic::min_fill ? vertex.degree : vertex.around);
        return (plain + offset + tie_break * vertex.bits_around) * noise[v];
    }
};

/// One greedy order. It is given up at a table beyond `most_bits` or a total beyond `most_entries`, and at the
/// deadline unless `progress` is strict.
inline EliminationOrder greedy_order(EliminationGraph& graph, Span<const Index> stages, const GreedyScore& score,
                                     double most_bits, double most_entries, const Progress& progress) {
    std::vector<Index> waiting(graph.size());
    std::iota(waiting.begin(), waiting.end(), 0);
    sort_by_key(waiting, stages);
    Tournament queue(graph.size());
    EliminationOrder found;
    found.order.reserve(graph.size());
    for (std::size_t next = 0; found.order.size() < graph.size() && !found.given_up;) {
        if (queue.empty()) {
            for (const Index lead = waiting[next]; next < waiting.size(); ++next) {
                if (!stages.empty() && stages[waiting[next]] != stages[lead]) break;
                queue.set(waiting[next], score(graph[waiting[next]], waiting[next]));
            }
        }
        const Index v = queue.best();
        queue.remove(v);
        record(found, v, graph.clique_bits(v));
        found.given_up = found.bits > most_bits || found.entries >= most_entries;
        if (found.given_up) break;
        constexpr Index vertices_a_check = 1024, slow_degree = 64;  // either takes some tens of microseconds
        if (found.order.size() % vertices_a_check == 0 || graph[v].degree > slow_degree) {
            progress.check();
            found.given_up = progress.out_of_time() && !progress.is_strict();
        }
        for (const Index u : graph.eliminate(v)) {
            if (queue.has(u)) queue.set(u, score(graph[u], u));
        }
    }
    found.work = graph.work();
    return found;
}

/// The vertices that `start` reaches, nearest first. It writes their `distance`, which must
/// be `no_index` before.
inline std::vector<Index> breadth_first(EliminationGraph& graph, Index start, std::vector<Index>& distance) {
    std::vector<Index> reached{start};
    distance[start] = 0;
    for (std::size_t k = 0; k < reached.size(); ++k) {  // NOLINT(modernize-loop-convert): it grows
        for (const Index u : graph.neighbours(reached[k])) {
            if (distance[u] != no_index) continue;
            distance[u] = distance[reached[k]] + 1;
            reached.push_back(u);
        }
    }
    return reached;
}

/// The search on one connected graph.
class OrderSearch {
public:
    OrderSearch(const Hypergraph& part, const OrderOptions& options, const Progress& progress)
        : graph_(part, progress), options_(options), progress_(progress), noise_(part.num_vars(), 1.0) {
        graph_.count_fills(progress);
    }

    EliminationOrder run() {
        EliminationOrder best = trial(0, infinity);
        double work = best.work;
        for (std::size_t k = 1; k < trials_a_vertex * graph_.size() && !progress_.out_of_time(); ++k) {
            const bool hopeless = best.given_up || best.bits > hopeless_bits;
            const double allowed =
                std::min(options_.effort * best.entries, options_.most_work * (hopeless ? hopeless_share : 1));
            const bool sweep_is_due = k == 1 && (best.given_up || options_.effort * best.entries > work);
            if (work + best.work / 2 > allowed && !sweep_is_due) break;
            progress_.report("elimination orders", work, allowed);
            EliminationOrder found = trial(k, best.given_up ? infinity : best.entries);
            work += found.work;
            if (!found.given_up) best = std::move(found);
        }
        best.work = work;
        return best;
    }

private:
    static constexpr std::size_t trials_a_vertex = 3;  // a small graph has few orders worth trying
    /// No machine holds a table of so many bits, so such a graph gets only this share of the work.
    static constexpr double hopeless_bits = 44, hopeless_share = 0.05;

    /// The first trials take each of the scores in turn, and the later ones take any, with noise.
    EliminationOrder trial(std::size_t k, double to_beat) {
        constexpr std::size_t scores = 4, trials_a_sweep = 8;  // sweeps differ only in their start, so few are needed
        constexpr double slight = 1e-3;                        // enough to break ties, and no more
        Random random(options_.seed, k);
        const bool sweep = k % trials_a_sweep == 1;
        const std::vector<Index> levels = sweep ? sweep_levels(random) : std::vector<Index>();
        const double spread = k < scores ? 0 : random.uniform() * random.uniform();
        for (std::size_t v = 0; k >= scores && v < noise_.size(); ++v)
            noise_[v] = 1 + (spread + slight) * random.uniform();
        const std::size_t kind = k < scores ? k : random.below(scores);
        const GreedyScore score{kind < 2 ? Heuristic::weighted_min_fill : Heuristic::min_fill, kind % 2 == 0, 0, slight,
                                noise_};
        EliminationGraph graph = graph_;
        return greedy_order(graph, sweep ? Span<const Index>(levels) : options_.stages, score, options_.give_up_bits,
                            to_beat, progress_);
    }

    /// Distances from a vertex on the rim, within each stage.
    std::vector<Index> sweep_levels(Random& random) {
        std::vector<Index> levels;
        auto start = static_cast<Index>(random.below(graph_.size()));
        for (int pass = 0; pass < 3; ++pass) {
            levels.assign(graph_.size(), no_index);
            start = breadth_first(graph_, start, levels).back();
        }
        const Index depth = levels[start] + 1;
        for (std::size_t v = 0; v < options_.stages.size(); ++v) levels[v] += options_.stages[v] * depth;
        return levels;
    }

    EliminationGraph graph_;
    OrderOptions options_;
    const Progress& progress_;
    std::vector<double> noise_;
};

/// Searches the part of `graph` over the connected `members`. `local` is `no_index` throughout, before and after.
inline EliminationOrder search_part(EliminationGraph& graph, const std::vector<Index>& members, OrderOptions options,
                                    std::vector<Index>& local, const Progress& progress) {
    Hypergraph part;
    std::vector<Index> stages;
    part.states.reserve(members.size());
    part.scopes.reserve(4 * members.size(), 8 * members.size());
    for (const Index v : members) {
        progress.check_at(part.num_vars());
        local[v] = part.num_vars();
        part.states.push_back(static_cast<State>(graph[v].states));
        if (!options.stages.empty()) stages.push_back(options.stages[v]);
        for (const Index u : graph.neighbours(v)) {
            const Index edge[] = {local[u], local[v]};
            if (local[u] != no_index) part.scopes.add({edge, 2});
        }
    }
    for (const Index v : members) local[v] = no_index;
    options.stages = stages;
    EliminationOrder found = OrderSearch(part, options, progress).run();
    for (Index& v : found.order) v = members[v];
    return found;
}

inline void remove_simplicial(EliminationGraph& graph, const OrderOptions& options, EliminationOrder& found,
                              const Progress& progress) {
    std::vector<Index> pending;
    const auto consider = [&](Index v) {
        if (graph[v].fill == 0 && (options.stages.empty() || options.stages[v] == 0)) pending.push_back(v);
    };
    pending.reserve(2 * std::size_t{graph.size()});
    for (Index v = 0; v < graph.size(); ++v) consider(v);
    for (std::size_t k = 0; k < pending.size(); ++k) {  // NOLINT(modernize-loop-convert): it grows
        progress.check_at(k);
        if (graph[pending[k]].gone) continue;
        record(found, pending[k], graph.clique_bits(pending[k]));
        for (const Index u : graph.eliminate(pending[k])) consider(u);
    }
    found.given_up = found.bits > options.give_up_bits;
}

inline EliminationOrder search_order(EliminationGraph& graph, OrderOptions options, const Progress& progress) {
    constexpr std::size_t sample = 20000;  // vertices; a piece of a grid this large is wider than any limit on bits
    EliminationOrder found;
    found.order.reserve(graph.size());
    remove_simplicial(graph, options, found, progress);
    if (found.order.size() == graph.size()) return found;
    std::vector<Index> distance(graph.size(), no_index), local = distance;
    for (Index start = 0; start < graph.size() && !found.given_up; ++start) {
        if (graph[start].gone || distance[start] != no_index) continue;
        std::vector<Index> members = breadth_first(graph, start, distance);
        EliminationOrder part;
        if (members.size() > 2 * sample) {  // a graph is at least as wide as any piece of it
            OrderOptions quick = options;
            quick.most_work = 0;
            part = search_part(graph, {members.begin(), members.begin() + sample}, quick, local, progress);
        }
        std::sort(members.begin(), members.end());
        if (!part.given_up) part = search_part(graph, members, options, local, progress);
        found.order.insert(found.order.end(), part.order.begin(), part.order.end());
        found.entries += part.entries;
        found.bits = std::max(found.bits, part.bits);
        found.given_up = part.given_up;
        found.work += part.work;
        options.most_work = std::max(options.most_work - part.work, options.most_work / 2);
    }
    return found;
}

/// Appends the vertices that an order which was given up lacks.
FACTORIX_COLD inline void complete_by_degree(const EliminationGraph& graph, std::vector<Index>& order) {
    std::vector<Index> degrees(graph.size());
    for (const Index v : order) degrees[v] = no_index;
    const std::size_t known = order.size();
    for (Index v = 0; v < graph.size(); ++v) {
        if (std::exchange(degrees[v], graph[v].degree) != no_index) order.push_back(v);
    }
    sort_by_key({order.data() + known, order.size() - known}, degrees);
}

/// The same options give the same order on any machine, unless the deadline of `progress` cuts the search short.
inline EliminationOrder elimination_order(const Hypergraph& hypergraph, const OrderOptions& options = {},
                                          const Progress& progress = {}) {
    EliminationGraph graph(hypergraph, progress);
    EliminationOrder found;
    // In any order, an edge is met from one of its ends: some table is at least as large as this mean.
    for (Index v = 0; v < graph.size(); ++v) found.bits += graph[v].degree * std::min(graph[v].bits, 1.0) / 2;
    found.bits /= std::max<Index>(graph.size(), 1);
    found.entries = entries_of(found.bits);
    found.given_up = found.bits > options.give_up_bits;
    if (!found.given_up) graph.count_fills(progress);
    if (!found.given_up && options.heuristic == Heuristic::search) {
        found = search_order(graph, options, progress);
    } else if (!found.given_up) {
        std::vector<double> noise(graph.size());
        for (Index v = 0; v < graph.size(); ++v) noise[v] = 1 + options.noise * Random(options.seed, v).uniform();
        const GreedyScore score{options.heuristic, false, options.noise == 0 ? 0.0 : 1.0, 0, noise};
        found = greedy_order(graph, options.stages, score, options.give_up_bits, infinity, progress);
    }
    if (found.given_up) complete_by_degree(graph, found.order);
    sort_by_key(found.order, options.stages);
    return found;
}

}  // namespace factorix::detail
