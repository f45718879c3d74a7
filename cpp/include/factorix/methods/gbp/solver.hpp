// Generalized belief propagation: a stationary point, over consistent region beliefs Q, of
//     ln Z  ~  sum_a ( <ln psi_a> + H(Q_a) )  +  sum_b c_b H(Q_b)
// with outer regions a and inner regions b. The single loop iterates the conditions for one, and may diverge. The
// double loop replaces the entropies that make the problem non-convex by their tangents, solves that convex bound in an
// inner loop, and moves the tangents; with the inner loop converged, no step lowers the estimate.
// T. Heskes, K. Albers and B. Kappen, "Approximate inference and constrained optimization", UAI 2003.
#pragma once
#include <memory>
#include <optional>
#include <vector>

#include <factorix/graph/elimination.hpp>
#include <factorix/graph/join_graph.hpp>
#include <factorix/infer/iteration.hpp>
#include <factorix/methods/gbp/loop.hpp>

namespace factorix::detail {

/// The loops, if they are few and small enough to cost about as much as the factors do.
inline std::optional<RegionGraph> modest_loop_regions(const Hypergraph& graph, std::size_t depth,
                                                      const Progress& progress) {
    // The squares of a grid take about 30 steps an edge, are fewer than its variables, and fit with up to 8 states.
    constexpr double least_steps = 2e4, steps_an_edge = 100, loops_a_variable = 2, most_entries = 4096;
    Effort effort("finding the regions", progress,
                  least_steps + steps_an_edge * static_cast<double>(graph.scopes.total()));
    try {
        const IndexLists loops = short_loops(graph, depth, effort);
        if (loops.size() > loops_a_variable * graph.num_vars()) return std::nullopt;
        for (Index k = 0; k < loops.size(); ++k) {
            if (graph.table_size(loops[k]) > most_entries) return std::nullopt;
        }
        return kikuchi_regions(graph, loops, effort);
    } catch (const TooLarge&) {
        return std::nullopt;
    } catch (const OutOfTime&) {
        return std::nullopt;
    }
}

inline IndexLists given_clusters(const Topology& model, const std::vector<std::vector<Label>>& given) {
    IndexLists clusters;
    for (const std::vector<Label>& labels : given) {
        std::vector<Index> members;
        members.reserve(labels.size());
        for (const Label label : labels) members.push_back(model.index_of(label));
        clusters.add(as_set(members));
    }
    return clusters;
}

inline RegionGraph choose_regions(const Topology& model, const GbpOptions& options, const Progress& progress) {
    using Regions = GbpOptions::Regions;
    const Hypergraph graph = hypergraph_of(model);
    // Intersections can be exponentially many. Past about a second, or far more than the model's size, they are
    // refused.
    constexpr double least_steps = 1e8, steps_an_edge = 1e3;
    Effort effort("finding the regions", progress,
                  least_steps + steps_an_edge * static_cast<double>(graph.scopes.total()), options.memory_limit);
    if (!options.clusters.empty()) {
        if (options.regions != Regions::automatic) throw InvalidInput("give either 'regions' or 'clusters', not both");
        return kikuchi_regions(graph, given_clusters(model, options.clusters), effort);
    }
    switch (options.regions) {
        case Regions::bethe:
            return bethe_regions(graph, effort);
        case Regions::delta:
            return kikuchi_regions(graph, neighbourhoods(graph, effort), effort);
        case Regions::loop:
            return kikuchi_regions(graph, short_loops(graph, options.loop_depth, effort), effort);
        case Regions::join_graph: {
            OrderOptions quick;
            quick.most_work = 1e7;  // a small table bound splits the buckets of any order, so a good one gains little
            quick.seed = options.seed;
            constexpr double steps_to_order_an_edge =
                150;  // building the graph to eliminate from cannot be interrupted
            const Progress ordering =
                reserving(progress, steps_to_order_an_edge * static_cast<double>(graph.scopes.total()), "gbp");
            std::vector<Index> order =
                elimination_order(graph, quick, ordering.untimed().within(ordering.seconds_left())).order;
            return join_graph_regions(graph, {graph, std::move(order), options.max_entries, progress}, effort);
        }
        case Regions::automatic:  // most of the time is kept for the other regions, and for the run
            if (auto regions =
                    modest_loop_regions(graph, options.loop_depth, progress.within(progress.seconds_left() / 4)))
                return std::move(*regions);
            [[fallthrough]];
        default:
            return kikuchi_regions(graph, {}, effort);
    }
}

struct RegionBeliefs : Beliefs {
    bool joint(Span<const Index> vars, double* out, const Progress& /*progress*/) const override {
        std::vector<Index> sorted = vars.to_vector(), axes;
        std::sort(sorted.begin(), sorted.end());
        const Index outer = plan->containers.first(sorted);
        if (outer == no_index) return false;
        projection_axes(model, plan->graph.outer[outer], sorted, axes);
        const std::vector<Var> sorted_vars = model.vars_at(sorted);
        std::vector<double> sums(table_size(sorted_vars));
        Projection(axes).sum(&tables[plan->table_begin[outer]], sums.data(), 1);
        scale_to_one(sums.data(), sums.size());
        rearrange(sums.data(), sorted_vars, out, model.vars_at(vars));
        return true;
    }

    Topology model;
    std::shared_ptr<const RegionPlan> plan;
    RegionMessages state;
    Buffer<double> tables;
};

class GbpSolver : public Solver {
public:
    using Options = GbpOptions;

    static MethodInfo info() {
        return {"gbp",
                "Generalized belief propagation between overlapping regions, by a single or a double loop.",
                gives_marginals | gives_log_z | takes_logs,
                "hak",
                {{"doubleloop", "loop", {{"0", "single"}, {"1", "double"}, {"false", "single"}, {"true", "double"}}},
                 {"loopdepth", "loop_depth"}},
                [](Settings& settings) {  // libDAI's `clusters` names a kind of region; ours lists them
                    const std::optional<std::string> clusters = settings.take("clusters");
                    if (clusters) settings.set(clusters->find('[') == 0 ? "clusters" : "regions", *clusters);
                }};
    }

    GbpSolver(const Model& model, const Options& options, const Setup& setup)
        : GbpSolver(model, options, planning_progress(setup, options, model)) {}

    GbpSolver(Model model, const Options& options, const Progress& progress)
        : Solver(std::move(model), options), options_(options), tables_(this->model()) {
        plan_ = std::make_shared<const RegionPlan>(this->model(), choose_regions(this->model(), options, progress),
                                                   options.regions == Options::Regions::join_graph,
                                                   options.memory_limit, progress);
    }

    BeliefsPtr marginals(const Request& request) const override {
        // A sweep passes over each link twice, or in logarithms as if a dozen times. After the last come a rebuild, log
        // Z and the marginals.
        constexpr double steps_an_entry = 8, passes_in_logs = 12, fewest_useful_sweeps = 20;
        const double passes = model().has_logs() ? passes_in_logs : 2;
        const double sweep_steps = passes * plan_->sweep_steps,
                     entries = static_cast<double>(plan_->table_begin.back());
        if (sweep_steps * fewest_useful_sweeps > request.work)
            throw TooLarge("gbp's regions are too large for the work allowed");
        const Progress progress =
            reserving(request.progress, plan_->sweep_steps + steps_an_entry * entries + plan_->marginal_steps,
                      "gbp with these regions");
        const double constant = log_constant(model());
        Buffer<double> potentials = plan_->log_potentials(model(), tables_.logs, progress);
        Effort effort("entering the evidence", progress);
        each_log_finding(model(), request.findings, [&](Index i, const std::vector<double>& logs) {
            effort.spend(plan_->entries(plan_->containers.of(i)[0]));
            const RegionLink& link = plan_->variable_links[i];
            plan_->projections[link.projection].add(&potentials[link.table], logs.data(), 1);
        });
        RegionRun run(*plan_, std::move(potentials), options_.threads, progress);
        if (model().has_logs()) run.use_logs(tables_.log_floor());
        const auto* earlier = dynamic_cast<const RegionBeliefs*>(request.start.get());
        if (earlier != nullptr && earlier->plan == plan_) {
            run.resume(earlier->state);
        } else if (options_.init == Options::Init::random) {
            run.randomise(Random(options_.seed));
        }
        auto out = std::make_shared<RegionBeliefs>();
        const std::size_t sweeps = affordable_sweeps(~std::size_t{0}, request.work, sweep_steps);
        Options rule = options_;
        rule.tol = tables_.attainable(rule.tol);
        out->info = RegionLoop(*plan_, run, rule, sweeps, tables_.log_floor(), progress).iterate();
        out->known_log_z = constant + run.log_z(out->info.converged);
        tables_.doubt_if_absurd(*out->known_log_z, request.findings, out->info);
        out->marginals.resize(model().total_states());
        for (Index i = 0; i < model().num_vars(); ++i) {
            const RegionLink& link = plan_->variable_links[i];
            double* marginal = &out->marginals[model().state_offset(i)];
            plan_->projections[link.projection].sum(&run.tables[link.table], marginal, 1);
            scale_to_one(marginal, model().states(i));
        }
        out->model = model();
        out->plan = plan_;
        out->state = std::move(run.state);
        out->tables = std::move(run.tables);
        return out;
    }

    SolverPtr with_tables(const Model& model) const override { return std::make_shared<const GbpSolver>(model, *this); }

    /// Shares the plan of `other`, whose model has the same topology.
    GbpSolver(Model model, const GbpSolver& other)
        : Solver(std::move(model), other.options_),
          options_(other.options_),
          tables_(this->model()),
          plan_(other.plan_) {}

private:
    Options options_;
    LogTables tables_;
    std::shared_ptr<const RegionPlan> plan_;
};

inline void register_gbp(Registry& registry) { registry.add<GbpSolver>(); }

}  // namespace factorix::detail
