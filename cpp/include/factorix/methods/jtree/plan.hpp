// From a question to the steps that answer it: simplify, find a tree, and fit it into memory. If the tables do not fit,
// values are first recomputed instead of kept, and then variables are conditioned on, each joint state of them (a
// slice) being solved in turn. Planning allocates no table.
#pragma once
#include <cmath>
#include <string>
#include <vector>

#include <factorix/methods/jtree/problem.hpp>
#include <factorix/methods/jtree/schedule.hpp>
#include <factorix/methods/jtree/tree_search.hpp>

namespace factorix::detail::jtree {

class JunctionPlan {
public:
    Question question;
    ExactProblem problem;
    ContractionTree tree;
    std::vector<bool> rescaled;
    Targets targets;
    std::vector<Index> subjects;  ///< For each target, the variable or factor of the model that it is about.
    Schedule schedule;
    std::vector<Index> sliced;  ///< Variables of the model. In `problem.graph` they have one state.
    std::size_t slices = 1;
    Cost cost;
    double planning = 0;  ///< What the plan took to make, in the units of `cost.operations`.

    static constexpr double usual_work = 6e8;  ///< Steps of search: a second or two, which only a long run repays.

    /// In operations, as measured.
    static constexpr double planning_a_leaf = 1000, simplifying_a_factor = 50, simplifying_a_number = 0.5;

    /// `runs` is how many runs the search may expect to gain from, and `most_work` caps its steps. Throws `OutOfTime`
    /// at the deadline.
    JunctionPlan(const Model& model, Question asked, const JunctionTreeOptions& options, const Progress& progress,
                 double runs = 1, double most_work = usual_work)
        : question(std::move(asked)),
          problem(model, question, progress.strict()),
          limit_(options.memory_limit),
          most_work_(most_work) {
        std::vector<Index> stages(question.mixed() ? problem.graph.num_vars() : 0);
        for (std::size_t k = 0; question.mixed() && k < question.vars->size(); ++k) {
            const Index v = problem.free_var[(*question.vars)[k]];
            if (v != no_index) stages[v] = 1;
        }
        const Progress search = searching(progress);
        FoundTree found = find_tree(problem.graph, stages, options, steps_an_operation * options.effort * runs,
                                    most_work * std::max(options.effort, 1.0), search);
        tree = std::move(found.tree);
        cost = found.least;
        planning = planning_a_leaf * problem.graph.scopes.size() + simplifying_a_factor * model.num_factors() +
                   simplifying_a_number * static_cast<double>(model.numbers().size()) +
                   operations_per_step * found.work;
        if (!tree.nodes.empty()) finish(model, options, search);
    }

    /// Whether this plan serves a caller who allows `most_work` steps: one that gave up may have had too few.
    bool answers(const Question& other, double most_work) const {
        return question == other && (fits_ || most_work <= most_work_);
    }

    /// Whether the tree of this plan suits another question as it is.
    bool lends_to(const Question& other) const {
        const auto plain = [](const Question& q) { return !q.vars && q.kind != QuestionKind::any_findings; };
        return fits_ && sliced.empty() && plain(question) && plain(other) && question.same_findings(other);
    }

    /// A plan with the tree of `lender`.
    JunctionPlan(const Model& model, Question asked, const JunctionTreeOptions& options, const Progress& progress,
                 const JunctionPlan& lender)
        : question(std::move(asked)),
          problem(lender.problem),
          tree(lender.tree),
          planning(lender.planning),
          limit_(lender.limit_) {
        finish(model, options, searching(progress));
    }

    bool fits() const { return fits_; }

    /// Throws `TooLarge` unless the plan can run.
    void require_fit() const {
        if (!fits_) refuse();
    }

private:
    static constexpr double most_unsliced_operations = 3e10;  // times the slowdown, some minutes
    static constexpr double plenty = 4e7;  // entries; beyond that, recomputing is no slower than touching new memory
    static constexpr double operations_per_step = 2.5;   // what a step of search takes
    static constexpr double steps_an_operation = 0.1;    // so the search takes a quarter of the run's time
    static constexpr double most_operations = 0x1p58;    // beyond which a table's size might not fit an integer
    static constexpr std::size_t most_slices = 1 << 20;  // each costs a pass over the leaves

    [[noreturn]] FACTORIX_COLD void refuse() const {
        throw TooLarge(concat("the junction tree needs ", tree.nodes.empty() ? "more than " : "",
                              format_bytes(cost.bytes), " of memory, but the limit is ", format_bytes(limit_.budget()),
                              "; its largest table has 2^", std::round(cost.width),
                              tree.nodes.empty() ? " entries or more" : " entries",
                              ". Raise memory_limit, or use an approximate method such as auto"));
    }

    /// Improving a plan stops at 30% of the time that is left, and making one at the deadline itself.
    static Progress searching(const Progress& progress) {
        constexpr double share = 0.3;
        return progress.strict().within(share * progress.seconds_left());
    }

    void finish(const Model& model, const JunctionTreeOptions& options, const Progress& progress) {
        count_leaves(model);
        fit(options, progress);
        rescaled = rescaled_nodes(tree);
        // A circuit takes a factor as its second operand.
        const auto is_table = [&](Index n) { return n < problem.factors.size() || n == tree.unit; };
        for (ContractionTree::Node& node : tree.nodes) {
            if (node.left != no_index && is_table(node.left)) std::swap(node.left, node.right);
        }
    }

    /// Memory outside the schedule: leaves that are cut down, beliefs, and the plan itself.
    void count_leaves(const Model& model) {
        constexpr double plan_entries_a_node = 32;
        other_entries_ = plan_entries_a_node * tree.size();
        for (Index n = 0; n < tree.unit; ++n) {
            const bool factor = n < problem.factors.size();
            if (!factor || !problem.domains.whole(model.scope(problem.factors[n])))
                other_entries_ += tree.nodes[n].size;
            if (factor && question.kind == QuestionKind::factor_beliefs)
                other_entries_ += 2.0 * static_cast<double>(model.table(problem.factors[n]).size());
        }
    }

    void choose_targets() {
        targets = {};
        subjects.clear();
        const auto add = [&](Index subject, Index node, Span<const Index> scope) {
            subjects.push_back(subject);
            targets.nodes.add({&node, 1});
            targets.scopes.add(scope);
        };
        if (question.kind == QuestionKind::assignment) {
            targets.chooses.resize(tree.size());
            for (Index n = tree.unit + 1; n < tree.size(); ++n) {
                targets.chooses[n] =
                    tree.nodes[n].terms > tree.nodes[n].size && (!question.mixed() || tree.nodes[n].late);
            }
        } else if (question.kind == QuestionKind::joint) {
            add(0, tree.unit - 1, tree.scopes[tree.unit - 1]);
        } else if (question.kind == QuestionKind::factor_beliefs) {
            for (Index n = 0; n < problem.factors.size(); ++n) add(problem.factors[n], n, tree.scopes[n]);
        } else {
            const std::vector<Index> homes = cheapest_nodes();
            std::vector<bool> wanted(homes.size(), !question.vars);
            for (std::size_t k = 0; question.vars && k < question.vars->size(); ++k) {
                if (const Index v = problem.free_var[(*question.vars)[k]]; v != no_index) wanted[v] = true;
            }
            subjects.reserve(homes.size());
            targets.nodes.reserve(homes.size(), homes.size());
            targets.scopes.reserve(homes.size(), homes.size());
            for (Index v = 0; v < homes.size(); ++v) {
                if (wanted[v]) add(problem.model_var[v], homes[v], {&v, 1});
            }
        }
    }

    /// For each variable, the node to read its marginal from. A leaf's derivative would be computed for that alone.
    std::vector<Index> cheapest_nodes() const {
        std::vector<Index> homes(problem.graph.num_vars());
        std::vector<double> least(homes.size(), infinity);
        for (Index n = tree.unit + 1; n < tree.size(); ++n) {
            for (const Index child : {tree.nodes[n].left, tree.nodes[n].right}) {
                const double price = tree.nodes[child].size +
                                     (tree.is_leaf(child) ? tree.nodes[n].terms + Schedule::operations_a_step / 2 : 0);
                for (const Index v : tree.scopes[child]) {
                    if (price >= least[v]) continue;
                    least[v] = price;
                    homes[v] = child;
                }
            }
        }
        return homes;
    }

    /// Schedules with segments of `room` entries, and returns whether that fits.
    bool try_schedule(double room, const Progress& progress, bool halving = false) {
        schedule = {};  // freed first, since a tight limit has little room for two
        schedule = Schedule(tree, targets, room, halving, progress);
        cost.operations = schedule.operations * static_cast<double>(slices);
        const auto entries = static_cast<double>(schedule.entries);
        constexpr double most_packed = 8e4;  // entries of the tiles that a contraction copies into the cache
        cost.bytes = 8 * (entries + std::min(entries / 4, most_packed) + other_entries_);
        fits_ = limit_.allows(cost.bytes);
        return fits_;
    }

    void fit(const JunctionTreeOptions& options, const Progress& progress) {
        double widest = 1;
        for (const ContractionTree::Node& node : tree.nodes) widest = std::max(widest, node.size);
        cost.operations = tree.cost();
        cost.bytes = 2 * sizeof(double) * largest_step(tree);
        cost.width = std::log2(widest);
        if (cost.operations > most_operations) return;
        choose_targets();
        try_schedule(infinity, progress);
        if (options.max_slowdown == 1) return;
        if (const auto all = static_cast<double>(schedule.entries); fits_ && all > 2 * plenty) {
            const double room = std::max(plenty, std::sqrt(2 * all * largest_step(tree)));
            if (2 * room < all && !(try_schedule(room, progress) && static_cast<double>(schedule.entries) < all / 2))
                try_schedule(infinity, progress);
        }
        if (!fits_) squeeze(options, progress);
    }

    /// Recomputes and slices until the plan fits, or would be too slow, or has taken too many steps to find.
    FACTORIX_COLD void squeeze(const JunctionTreeOptions& options, const Progress& progress) {
        // Shares of the memory for one segment, from the least recomputing to the most.
        constexpr double shares[] = {infinity, 0.7, 0.45, 0.3, 0.12, 0.04}, halving_share = 0.3;
        constexpr double most_repair = 1e7;  // steps of annealing after each cut, which changes the tree but little
        constexpr double scheduling_a_node = 6 * 100;  // steps, for the six schedules
        const Cost whole = cost;
        const double room = limit_.budget() / 8 - other_entries_, unsliced = tree.cost();
        const double affordable = options.max_slowdown * std::min(whole.operations, most_unsliced_operations);
        double steps_left = most_work_ < usual_work ? most_work_ : infinity;
        while (room > 0 && whole.operations * (tree.cost() * static_cast<double>(slices) / unsliced) <= affordable) {
            progress.check();
            if (largest_step(tree) < room) {
                choose_targets();
                for (const double share : shares) {
                    if (try_schedule(share * room, progress, share <= halving_share) && cost.operations <= affordable)
                        return;
                }
                steps_left -= scheduling_a_node * tree.size();
            }
            schedule = {};
            if (steps_left < 0 || !slice_one_more()) break;
            if (options.heuristic != Heuristic::search || question.mixed()) continue;
            const double due = steps_an_operation / 4 * options.effort * tree.cost() * static_cast<double>(slices);
            const double work = std::min({due, most_repair, steps_left / 4});
            tree = annealed(std::move(tree), problem.graph, work, Random(options.seed, slices), progress);
            steps_left -= work;
        }
        cost = whole;
        fits_ = false;
    }

    /// Conditions on the variable that shrinks the large tables most for the work that it adds.
    FACTORIX_COLD bool slice_one_more() {
        Hypergraph& graph = problem.graph;
        std::vector<double> bulk(graph.num_vars()), work(graph.num_vars());
        std::vector<Index> seen(graph.num_vars(), no_index);
        double all_bulk = 0;
        for (Index n = tree.unit + 1; n < tree.size(); ++n) {
            const ContractionTree::Node& node = tree.nodes[n];
            all_bulk += node.size * node.size;
            for (const Index v : tree.scopes[n]) bulk[v] += node.size * node.size;
            for (const Index child : {node.left, node.right}) {
                for (const Index v : tree.scopes[child]) {
                    if (std::exchange(seen[v], n) != n) work[v] += ContractionTree::node_cost(node.terms, node.size);
                }
            }
        }
        std::vector<bool> allowed(problem.free_var.size(), !question.mixed());  // a sum cannot go outside a maximum
        for (std::size_t k = 0; question.mixed() && k < question.vars->size(); ++k) allowed[(*question.vars)[k]] = true;
        const double all_work = tree.cost();
        constexpr double least_added = 0.05;  // so that among cuts that add no work, the one that shrinks most wins
        Index best = no_index;
        double most = 0;
        for (Index v = 0; v < graph.num_vars(); ++v) {
            const double states = graph.states[v];
            const double gain = -std::log1p(-bulk[v] / all_bulk * (1 - 1 / (states * states)));
            const double worth = gain / (std::log(states - (states - 1) * work[v] / all_work) + least_added);
            if (worth <= most || !allowed[problem.model_var[v]]) continue;
            most = worth;
            best = v;
        }
        if (best == no_index || slices * graph.states[best] > most_slices) return false;
        sliced.push_back(problem.model_var[best]);
        slices *= std::exchange(graph.states[best], 1);
        tree.measure(graph);
        return true;
    }

    MemoryLimit limit_;
    double most_work_ = usual_work, other_entries_ = 0;
    bool fits_ = false;
};

}  // namespace factorix::detail::jtree
