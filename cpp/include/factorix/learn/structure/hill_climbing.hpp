// Local search over acyclic graphs: add, drop or reverse the arc that gains most. At a peak, tabu search goes on
// through the best moves to graphs not seen lately. What traps it still is mostly a few arcs that point the wrong way,
// along with the extra arcs that make up for them; so a restart keeps the best graph but for one small region, which it
// forces to point another way while it climbs, and then releases. D. Koller and N. Friedman, "Probabilistic Graphical
// Models", 2009, section 18.4.3.
#pragma once
#include <algorithm>
#include <deque>
#include <numeric>
#include <optional>
#include <vector>

#include <factorix/learn/structure/scored_graph.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail::learn {

class HillClimber {
public:
    HillClimber(const Observations& data, const StructureOptions& options, const ArcConstraints& rules,
                Progress progress)
        : options_(options),
          rules_(rules),
          progress_(std::move(progress)),
          scorer_(data, options.score, options.equivalent_sample_size),
          cache_(scorer_, rules, options.memory_limit),
          counter_(data),
          noise_(1e-11 * (data.total() + 1) * data.num_vars()),
          children_(data.num_vars()) {
        std::iota(children_.begin(), children_.end(), Index{0});
    }

    /// Breaks ties in a random order. An arc and its reverse often gain alike, and where the climb ends depends on it.
    void shuffle(Random& random) { random.shuffle(children_); }

    /// `start` respects the constraints.
    Parents run(const Parents& start) {
        const bool plain = options_.method == StructureOptions::Method::hill_climbing;
        ScoredGraph best = scored(start);
        // Where one climb ends is partly luck in its ties. Two restarts a variable seldom end below any such climb, and
        // more than five seldom gain more.
        const std::size_t restarts = options_.restarts.value_or((plain ? 2 : 5) * std::size_t{best.size()});
        const std::size_t tabu = options_.tabu.value_or(plain ? 0 : 10);
        climb(best, tabu);
        const ScoredGraph first_peak = best;
        Random random(options_.seed);
        for (std::size_t restart = 0; restart < restarts && !progress_.out_of_time(); ++restart) {
            progress_.report("restarts", static_cast<double>(restart), static_cast<double>(restarts));
            ScoredGraph graph = best;
            disturb(graph, random);
            climb(graph, 0);
            barred_.clear();
            climb(graph, 0);
            if (graph.score() >= best.score() - noise_) best = std::move(graph);
        }
        if (restarts > 0) climb(best, tabu);
        // Restarts drift among equivalent graphs, which is no reason to turn the arcs of a given start.
        if ((plain || !options_.start.empty()) && best.score() <= first_peak.score() + noise_) best = first_peak;
        Parents parents;
        for (Index i = 0; i < best.size(); ++i) parents.push_back(best.parents(i));
        return parents;
    }

private:
    struct Move {
        enum Kind : std::uint8_t { add, drop, reverse } kind;
        Index parent, child;
        double gain;
    };

    ScoredGraph scored(const Parents& parents) {
        std::vector<FamilyPtr> families(parents.size());
        std::vector<FamilyCounter> counters(thread_count(options_.threads), counter_);
        const auto score = [&](std::size_t i, std::size_t worker) {
            families[i] = cache_(static_cast<Index>(i), parents[i], counters[worker]);
        };
        parallel_for(parents.size(), options_.threads, score, progress_);
        return ScoredGraph(std::move(families));
    }

    void toggle(ScoredGraph& graph, Index parent, Index child) {
        std::vector<Index> parents = graph.parents(child);
        const auto place = std::lower_bound(parents.begin(), parents.end(), parent);
        if (place != parents.end() && *place == parent) {
            parents.erase(place);
        } else {
            parents.insert(place, parent);
        }
        graph.replace(child, cache_(child, parents, counter_));
    }

    bool is_barred(Index parent, Index child) const {
        return std::find(barred_.begin(), barred_.end(), Arc(parent, child)) != barred_.end();
    }

    /// The best move that gains over `least` and leads to none of the graphs in `seen`. Near ties go to the first.
    std::optional<Move> best_move(const ScoredGraph& graph, double least, const std::deque<std::uint64_t>& seen) const {
        std::optional<Move> best;
        const auto offer = [&](Move move) {
            std::uint64_t hash = graph.hash() ^ ScoredGraph::arc_hash(move.parent, move.child);
            if (move.kind == Move::reverse) hash ^= ScoredGraph::arc_hash(move.child, move.parent);
            if (std::find(seen.begin(), seen.end(), hash) != seen.end()) return;
            best = move;
            least = move.gain + noise_;
        };
        for (const Index child : children_) {
            const ScoredFamily& family = graph.family(child);
            for (std::size_t k = 0; k < family.parents.size(); ++k) {
                const Index parent = family.parents[k];
                const double dropped = family.dropping[k], reversed = dropped + graph.family(parent).adding[child];
                if (dropped > least && !rules_.is_required(parent, child)) offer({Move::drop, parent, child, dropped});
                if (reversed > least && !is_barred(child, parent) && graph.can_reverse(parent, child)) {
                    offer({Move::reverse, parent, child, reversed});
                }
            }
            for (Index parent = 0; family.best_adding > least && parent < graph.size(); ++parent) {
                if (family.adding[parent] > least && !graph.leads(child, parent) && !is_barred(parent, child)) {
                    offer({Move::add, parent, child, family.adding[parent]});
                }
            }
        }
        return best;
    }

    /// Climbs, going on for up to `patience` moves past each peak, and ends on the best graph.
    void climb(ScoredGraph& graph, std::size_t patience) {
        std::deque<std::uint64_t> seen;
        std::optional<ScoredGraph> peak;
        double below_peak = 0;
        for (std::size_t spent = 0; !progress_.out_of_time();) {
            progress_.check();
            const std::optional<Move> move = best_move(graph, spent < patience ? -infinity : below_peak + noise_, seen);
            if (!move) break;
            if (move->gain > below_peak + noise_) {
                peak.reset();
                below_peak = 0;
                spent = 0;
            } else {
                if (!peak) peak = graph;
                below_peak -= move->gain;
                ++spent;
            }
            if (patience > 0) seen.push_back(graph.hash());
            if (seen.size() > patience) seen.pop_front();
            toggle(graph, move->parent, move->child);
            if (move->kind == Move::reverse) toggle(graph, move->child, move->parent);
        }
        if (peak) graph = std::move(*peak);
    }

    /// Takes out the arcs into `child`, and perhaps bars them.
    void orphan(ScoredGraph& graph, Index child, bool bar) {
        for (const Index parent : graph.parents(child)) {
            if (bar) barred_.emplace_back(parent, child);
        }
        graph.replace(child, cache_(child, rules_.required()[child], counter_));
    }

    /// Either bars one arc and clears both its ends, or clears a whole neighbourhood and bars about half of its arcs.
    void disturb(ScoredGraph& graph, Random& random) {
        const auto centre = static_cast<Index>(random.below(graph.size()));
        std::vector<Index> around = graph.parents(centre);
        if (!around.empty() && random.below(3) != 0) {
            const Index parent = around[random.below(around.size())];
            barred_.emplace_back(parent, centre);
            orphan(graph, centre, false);
            orphan(graph, parent, false);
            return;
        }
        for (Index i = 0; i < graph.size(); ++i) {
            if (std::binary_search(graph.parents(i).begin(), graph.parents(i).end(), centre)) around.push_back(i);
        }
        orphan(graph, centre, true);
        for (const Index i : around) orphan(graph, i, random.below(2) == 0);
    }

    const StructureOptions& options_;
    const ArcConstraints& rules_;
    Progress progress_;
    FamilyScorer scorer_;
    FamilyCache cache_;
    FamilyCounter counter_;
    /// Gains this close are equal but for rounding.
    double noise_;
    /// The order in which moves are tried.
    std::vector<Index> children_;
    std::vector<Arc> barred_;
};

}  // namespace factorix::detail::learn
