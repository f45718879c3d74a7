// Tree expectation propagation. Factors that fit in a spanning tree are kept, as psi. Each other factor f_I has a
// stand-in s_I that factorises over the tree, and  q ~ psi prod_I s_I.  An update matches the edge marginals:
//     z_I = sum_x (q / s_I) f_I         q <- the tree with the edge marginals of (q / s_I) f_I / z_I
//     ln Z  ~  ln sum_x psi prod_I s_I  +  sum_I ln z_I
// It is exact when at most one factor is off the tree. The tree is chosen once, whatever the evidence.
// T. Minka and Y. Qi, "Tree-structured approximations by expectation propagation", NIPS 16, 2004.
#pragma once
#include <memory>
#include <vector>

#include <factorix/infer/iteration.hpp>
#include <factorix/methods/treeep/choose_tree.hpp>
#include <factorix/methods/treeep/options.hpp>
#include <factorix/methods/treeep/potentials.hpp>
#include <factorix/methods/treeep/run.hpp>

namespace factorix::detail {

inline std::vector<NodePair> given_tree(const Topology& model, const std::vector<std::vector<Label>>& pairs) {
    std::vector<NodePair> edges;
    DisjointSets parts(model.num_vars());
    for (const std::vector<Label>& pair : pairs) {
        if (pair.size() != 2) {
            throw InvalidInput(concat("edge ", edges.size(), " of 'tree' has ", pair.size(), " variables, not 2"));
        }
        const auto [i, j] = edges.emplace_back(model.index_of(pair[0]), model.index_of(pair[1]));
        if (!parts.unite(i, j)) {
            throw InvalidInput(concat("the edge (", model.name(i), ", ", model.name(j), ") closes a cycle in 'tree'"));
        }
    }
    return edges;
}

struct TreeBeliefs : Beliefs {
    bool joint(Span<const Index> vars, double* out, const Progress& /*progress*/) const override {
        if (vars.size() != 2) return false;
        const Index child = plan->parent[vars[0]] == vars[1] ? vars[0] : vars[1], parent = plan->parent[child];
        if (parent != vars[0] && parent != vars[1]) return false;
        const std::vector<Var> stored{model.var(child), model.var(parent)};
        rearrange(&edges[plan->edge_begin[child]], stored, out, model.vars_at(vars));
        return true;
    }

    Topology model;
    std::shared_ptr<const TreePlan> plan;
    Buffer<double> edges;
    Buffer<double> inverse_stand_ins;  ///< Empty if they are beyond the range of doubles.
};

class TreeEpSolver : public Solver {
public:
    using Options = TreeEpOptions;

    static MethodInfo info() {
        return {"treeep",
                "Expectation propagation on a spanning tree.",
                gives_marginals | gives_log_z | takes_logs,
                "",
                {{"type", "strength", {{"org", "information"}, {"alt", "coupling"}}}}};
    }

    TreeEpSolver(const Model& model, const Options& options, const Setup& setup)
        : TreeEpSolver(model, options, planning_progress(setup, options, model)) {}

    TreeEpSolver(Model model, const Options& options, const Progress& progress)
        : Solver(std::move(model), options), options_(options), tables_(this->model()) {
        const std::vector<NodePair> tree = choose_tree(this->model(), tables_.logs, options.strength,
                                                       given_tree(this->model(), options.tree), progress);
        plan_ = std::make_shared<const TreePlan>(this->model(), tree, options.memory_limit, progress);
    }

    BeliefsPtr marginals(const Request& request) const override {
        reserving(request.progress, 2 * set_up_steps(), "treeep");
        TreePotentials potentials(model(), tables_.logs, *plan_, request.findings);
        const auto* earlier = dynamic_cast<const TreeBeliefs*>(request.start.get());
        const bool warm = earlier != nullptr && earlier->plan == plan_ && !earlier->inverse_stand_ins.empty();
        Buffer<double> inverses = warm ? earlier->inverse_stand_ins : Buffer<double>();
        if (warm) potentials.include(inverses);
        const double log_z = log_constant(model()) + potentials.normalise();

        auto out = std::make_shared<TreeBeliefs>();
        out->model = model();
        out->plan = plan_;
        if (model().has_logs() || !iterate<double>(potentials, inverses, request.progress, *out)) {
            iterate<Wide>(potentials, inverses, request.progress, *out);
        }
        *out->known_log_z += log_z;
        tables_.doubt_if_absurd(*out->known_log_z, request.findings, out->info);
        for (Index i = 0; i < model().num_vars(); ++i) {
            scale_to_one(&out->marginals[model().state_offset(i)], model().states(i));
        }
        return out;
    }

private:
    /// An exponential or a logarithm for each entry of the tree and the tables, and memory to touch for the stand-ins.
    double set_up_steps() const {
        constexpr std::size_t steps_an_entry = 10;
        return static_cast<double>(steps_an_entry * (plan_->edge_begin.back() + plan_->off_tree_entries) +
                                   plan_->terms);
    }

    /// Returns false if a number left the range of T.
    template <class T>
    bool iterate(const TreePotentials& potentials, const Buffer<double>& inverses, const Progress& whole,
                 TreeBeliefs& out) const {
        options_.memory_limit.require(plan_->bytes(sizeof(T)), "TreeEP on this model");
        const Progress progress = reserving(whole, set_up_steps(), "treeep");  // reading out is no slower
        TreeRun<T> run(model(), tables_, *plan_, potentials.edges, inverses, options_.damping);
        out.marginals.resize(model().total_states());
        out.edges.assign(potentials.edges.size(), 0);
        run.read(out.marginals, out.edges);
        RunInfo& info = out.info = {"treeep"};
        sweep_until_settled(options_, progress, info, [&]() -> std::optional<double> {
            bool possible = true;
            if (watch_range([&] { possible = run.sweep(progress); })) run.left_range = std::is_same_v<T, double>;
            if (run.left_range) return std::nullopt;
            if (!possible) throw ImpossibleEvidence();
            const double change = run.read(out.marginals, out.edges);
            return run.cut_short ? std::nullopt : std::optional(change);
        });
        info.exact = info.converged && plan_->off_tree.size() <= 1 && options_.damping == 0;
        out.known_log_z = run.log_sums();
        if constexpr (std::is_same_v<T, double>) out.inverse_stand_ins = std::move(run.inverse);
        return !run.left_range;
    }

    Options options_;
    LogTables tables_;
    std::shared_ptr<const TreePlan> plan_;
};

inline void register_treeep(Registry& registry) { registry.add<TreeEpSolver>(); }

}  // namespace factorix::detail
