// The steps of a run on a contraction tree, and where each table lies in one block of memory.
// The way up computes the value of each node n = (a, b):   V_n = sum V_a V_b.
// The way down computes the derivatives of log Z:          D_a = sum D_n V_b,   with D_root = 1 / V_root,
// and V_n D_n is the belief over the scope of n. No division is needed, and the same holds with max for sum.
// A. Darwiche, "A differential approach to inference in Bayesian networks", JACM 50(3), 2003.
// Where the values do not all fit, the way up is cut into segments, and the way down computes each again from the
// values that cross into it. With `halving`, segments are cut in turn, so that memory grows only with the logarithm
// of the tree (A. Griewank, Optimization Methods and Software 1, 1992).
#pragma once
#include <algorithm>
#include <cstdint>
#include <vector>

#include <factorix/graph/contraction_tree.hpp>
#include <factorix/model/layout.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail::jtree {

/// Plans where blocks of memory go: each in the smallest gap that holds it, or else at the end.
class Placer {
public:
    std::size_t extent() const { return extent_; }

    std::size_t take(std::size_t size) {
        auto best = gaps_.end();
        for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
            if (gap->size >= size && (best == gaps_.end() || gap->size < best->size)) best = gap;
        }
        if (best == gaps_.end()) {
            const bool open_end = !gaps_.empty() && gaps_.back().first + gaps_.back().size == extent_;
            const std::size_t first = open_end ? gaps_.back().first : extent_;
            if (open_end) gaps_.pop_back();
            extent_ = first + size;
            return first;
        }
        const std::size_t first = best->first;
        *best = {first + size, best->size - size};
        if (best->size == 0) gaps_.erase(best);
        return first;
    }

    void release(std::size_t first, std::size_t size) {
        auto gap = std::partition_point(gaps_.begin(), gaps_.end(), [&](const Gap& g) { return g.first < first; });
        if (gap != gaps_.end() && gap->first == first + size) {
            size += gap->size;
            gap = gaps_.erase(gap);
        }
        if (gap != gaps_.begin() && (gap - 1)->first + (gap - 1)->size == first) {
            (gap - 1)->size += size;
        } else {
            gaps_.insert(gap, {first, size});
        }
        constexpr std::size_t most_gaps = 256;  // forgetting the smallest keeps planning linear
        if (gaps_.size() > most_gaps) {
            gaps_.erase(std::min_element(gaps_.begin(), gaps_.end(), [](Gap a, Gap b) { return a.size < b.size; }));
        }
    }

private:
    struct Gap {
        std::size_t first, size;
    };
    std::vector<Gap> gaps_;  ///< In order.
    std::size_t extent_ = 0;
};

/// Which inner nodes bring their tables back to a magnitude near 1: one for every few leaves.
inline std::vector<bool> rescaled_nodes(const ContractionTree& tree) {
    constexpr int most_drift = 12;  // leaves of at most 2^20 each, whose product is far from the ends of the range
    std::vector<bool> rescaled(tree.size());
    std::vector<std::uint8_t> drift(tree.size(), 1);
    for (Index n = tree.unit + 1; n < tree.size(); ++n) {
        const int leaves = drift[tree.nodes[n].left] + drift[tree.nodes[n].right];
        rescaled[n] = leaves >= most_drift;
        drift[n] = static_cast<std::uint8_t>(rescaled[n] ? 1 : leaves);
    }
    return rescaled;
}

/// What is wanted of the way down: beliefs, each over some of the scope of a node, or choices of states.
struct Targets {
    IndexLists nodes;  ///< One for each belief.
    IndexLists scopes;
    std::vector<bool> chooses;  ///< Empty, or for each node whether the variables that it removes get states.
};

struct Step {
    enum Kind : std::uint8_t {
        up,       ///< out = V_node, from its children.
        seed,     ///< out = D_root, from x = V_root.
        unscale,  ///< x = D_node, which undoes the rescaling of V_node.
        down,     ///< out = D_node, from x = D of its parent and y = V of its sibling.
        read,     ///< The belief whose number is `node`, from x = V and y = D.
        choose,   ///< States for the variables that `node` removes, from its children.
    };
    /// A table over the scope of `node`. It is that leaf itself if it has no slot.
    struct Table {
        Index node = no_index, slot = no_index;
    };
    Kind kind;
    Index node;
    Table x, y;
    Index out;  ///< A slot.
};

class Schedule {
public:
    static constexpr double operations_a_step = 100;  ///< What it takes to set up a contraction, however small.

    Buffer<Step> steps;
    std::size_t first_down = 0;  ///< The steps before this one are the way up.
    Index root_slot = 0;
    Buffer<std::size_t> places;  ///< Of the slots.
    std::size_t entries = 0;     ///< In the whole block.
    double operations = 0;       ///< A third of the tree's cost for each pass over it.

    Schedule() = default;

    /// A segment ends when it and the values kept from earlier ones exceed `room` entries; or with `halving`, when it
    /// alone exceeds both that and half of what is left.
    Schedule(const ContractionTree& tree, const Targets& targets, double room, bool halving, const Progress& progress) {
        Draft draft{tree, targets, targets.nodes.transposed(tree.size()), *this, room, halving, progress};
        draft.write();
        constexpr std::size_t tiny = 32,
                              tiny_if_cramped = 4;  // entries; sharing these saves less than planning it costs
        place(draft.sizes, room < infinity ? tiny_if_cramped : tiny, progress);
    }

private:
    static constexpr double passes = 3;  // over a clique, which a node's cost covers: up, and down to each child

    struct Draft {
        const ContractionTree& tree;
        const Targets& targets;
        IndexLists reads;
        Schedule& schedule;
        double room;
        bool halving;
        const Progress& progress;
        struct Work {
            Index value = no_index, derivative = no_index, parent = no_index;
            bool derived = false, needed = false;  ///< Whether the way down wants its derivative, and its value.
        };
        Buffer<Work> work = Buffer<Work>(tree.size());
        Buffer<std::size_t> sizes{};

        void write() {
            schedule.steps.reserve(4 * std::size_t{tree.size() - tree.unit} + targets.nodes.size());
            sizes.reserve(2 * std::size_t{tree.size()});
            for (Index n = 0; n < tree.size(); ++n) {
                work[n].derived = work[n].needed = !reads[n].empty();
                if (tree.is_leaf(n)) continue;
                Work &left = work[tree.nodes[n].left], &right = work[tree.nodes[n].right];
                left.parent = right.parent = n;
                work[n].derived |= left.derived || right.derived;
                left.needed |= right.derived || chooses(n);
                right.needed |= left.derived || chooses(n);
                go_up(n);
            }
            schedule.first_down = schedule.steps.size();
            schedule.root_slot = work.back().value;
            work.back().derivative = emit(Step::seed, tree.root(), value(tree.root()), {}, true);
            descend(tree.unit + 1, tree.size(), true);
        }

        /// Goes down through a range of nodes whose values were just computed. If it is `cut`, only those of the last
        /// segment are read as they are, so that the others' memory is free.
        void descend(Index begin, Index end, bool cut) {
            const std::vector<Index> cuts =
                cut && room < infinity ? segments(begin, end) : std::vector<Index>{begin, end};
            for (Index n = end; n-- > cuts[cuts.size() - 2];) go_down(n);
            for (std::size_t k = cuts.size() - 2; k-- > 0;) {
                recompute(cuts[k], cuts[k + 1]);
                descend(cuts[k], cuts[k + 1], halving);
            }
        }

        bool chooses(Index n) const { return !targets.chooses.empty() && targets.chooses[n]; }
        Step::Table value(Index n) const { return {n, work[n].value}; }
        Step::Table derivative(Index n) const { return {n, work[n].derivative}; }

        Index emit(Step::Kind kind, Index node, Step::Table x, Step::Table y, bool makes_table) {
            progress.check_at(schedule.steps.size());
            if (makes_table) sizes.push_back(static_cast<std::size_t>(tree.nodes[node].size));
            schedule.steps.push_back({kind, node, x, y, makes_table ? static_cast<Index>(sizes.size() - 1) : no_index});
            return schedule.steps.back().out;
        }

        void count(double terms, double size) {
            schedule.operations += ContractionTree::node_cost(terms, size) / passes + operations_a_step;
        }

        void go_up(Index n) {
            work[n].value = emit(Step::up, n, value(tree.nodes[n].left), value(tree.nodes[n].right), true);
            count(tree.nodes[n].terms, tree.nodes[n].size);
        }

        void go_down(Index n) {
            Index smaller = tree.nodes[n].left, larger = tree.nodes[n].right;
            if (chooses(n)) emit(Step::choose, n, value(smaller), value(larger), false);
            if (!work[smaller].derived && !work[larger].derived) return;
            emit(Step::unscale, n, derivative(n), {}, false);
            // The larger goes last, so that its derivative can take the place of its value.
            if (tree.nodes[smaller].size > tree.nodes[larger].size) std::swap(smaller, larger);
            for (const Index child : {smaller, larger}) {
                if (!work[child].derived) continue;
                work[child].derivative = emit(Step::down, child, derivative(n), value(smaller + larger - child), true);
                count(tree.nodes[n].terms, tree.nodes[n].size);
                for (const Index target : reads[child]) {
                    emit(Step::read, target, value(child), derivative(child), false);
                    count(passes * tree.nodes[child].size, 0);
                }
            }
        }

        void recompute(Index begin, Index end) {
            const auto again = [&](Index n) { return work[n].needed && work[n].parent < end; };
            for (Index n = end; n-- > begin;) {
                if (again(n)) work[tree.nodes[n].left].needed = work[tree.nodes[n].right].needed = true;
            }
            for (Index n = begin; n < end; ++n) {
                if (again(n)) go_up(n);
            }
        }

        /// The first node of each segment, and then the end. A cut falls where little crosses it.
        std::vector<Index> segments(Index begin, Index end) const {
            constexpr double about_half = 0.6;    // with slack, so that no sliver is left over as a third segment
            constexpr double least_share = 0.25;  // of the room, however much is kept, so that segments stay few
            std::vector<Index> cuts{begin};
            double kept = 0, length = 0, crossing = 0, least = infinity, left = 0;
            for (Index n = begin; n < end; ++n) left += tree.nodes[n].size;
            for (Index n = begin, best = n; n + 1 < end; ++n) {
                const ContractionTree::Node& node = tree.nodes[n];
                const double allowed =
                    halving ? std::max(room, about_half * left) : std::max(room - kept, least_share * room);
                length += node.size;
                crossing += node.size;
                for (const Index child : {node.left, node.right})
                    crossing -= child >= cuts.back() ? tree.nodes[child].size : 0;
                if (crossing / length <= least || length < allowed / 2) {
                    least = crossing / length;
                    best = n;
                }
                if (length <= allowed) continue;
                for (Index m = cuts.back(); m <= best; ++m) {
                    kept += work[m].parent > best ? tree.nodes[m].size : 0;
                    left -= tree.nodes[m].size;
                }
                cuts.push_back(best + 1);
                n = best;
                length = crossing = 0;
                least = infinity;
            }
            cuts.push_back(end);
            return cuts;
        }
    };

    /// A slot lives from the step that writes it to the last that reads it. `tiny` ones are not worth sharing.
    void place(const Buffer<std::size_t>& sizes, std::size_t tiny, const Progress& progress) {
        // The padding keeps tables whose sizes are powers of two from meeting in the same cache sets.
        constexpr std::size_t large = 2048, padding = 72;  // half of the nearest cache, and an odd number of its lines
        const auto padded = [&](Index slot) {
            return whole_vectors(sizes[slot]) + (sizes[slot] >= large ? padding : 0);
        };
        Buffer<std::size_t> last_read(sizes.size(), 0);
        for (std::size_t k = 0; k < steps.size(); ++k) {
            for (const Index slot : {steps[k].x.slot, steps[k].y.slot}) {
                if (slot != no_index) last_read[slot] = k;
            }
        }
        places.resize(sizes.size());
        Placer placer;
        for (std::size_t k = 0; k < steps.size(); ++k) {
            progress.check_at(k);
            const Step& step = steps[k];
            if (step.out != no_index && sizes[step.out] > tiny) places[step.out] = placer.take(padded(step.out));
            for (const Index slot : {step.x.slot, step.y.slot}) {
                if (slot != no_index && sizes[slot] > tiny && last_read[slot] == k)
                    placer.release(places[slot], padded(slot));
            }
        }
        entries = placer.extent();
        for (std::size_t slot = 0; slot < sizes.size(); ++slot) {
            if (sizes[slot] > tiny) continue;
            places[slot] = entries;
            entries += sizes[slot];
        }
    }
};

}  // namespace factorix::detail::jtree
