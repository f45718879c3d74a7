// Belief propagation, and its fractional and tree-reweighted forms. With a weight c_I > 0 for each factor, 1 in BP:
//     b_i  ~ prod_{I containing i} m_Ii^c_I            n_jI = b_j / m_Ij
//     m_Ii ~ sum over x_{I \ i} of f_I^(1/c_I) prod_{j in I \ i} n_jI           (max instead of sum for max-product)
//     b_I  ~ f_I^(1/c_I) prod_{j in I} n_jI
//     ln Z = sum_I [<ln f_I> + c_I H(b_I)] + sum_i (1 - sum_{I containing i} c_I) H(b_i)
// BP is exact on a forest. If each c_I is the chance that a random spanning forest holds I, ln Z is an upper bound.
// F. Kschischang, B. Frey and H.-A. Loeliger, "Factor graphs and the sum-product algorithm", IEEE Trans. IT 47, 2001.
// W. Wiegerinck and T. Heskes, "Fractional belief propagation", NIPS 15, 2003.
// M. Wainwright, T. Jaakkola and A. Willsky, "Tree-reweighted belief propagation algorithms", AISTATS 2003.
#pragma once
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <factorix/infer/adapters.hpp>
#include <factorix/infer/engine.hpp>
#include <factorix/methods/bp/batch.hpp>

namespace factorix::detail {
namespace bp {

inline constexpr unsigned abilities = gives_marginals | gives_log_z | gives_map | takes_structured | takes_logs;

inline std::vector<Respelling> respellings() {
    return {{"updates",
             "schedule",
             {{"parall", "parallel"}, {"seqfix", "sequential"}, {"seqrnd", "random"}, {"seqmax", "residual"}}},
            {"logdomain"}};
}

struct Weighting {
    std::vector<double> weights;  ///< Empty if all are 1.
    bool bounds_z = false;        ///< They come from spanning forests.
};

inline Weighting given_weights(const Model& model, std::vector<double> weights) {
    if (weights.size() == 1) weights.assign(model.num_factors(), double{weights[0]});
    if (!weights.empty() && weights.size() != model.num_factors()) {
        throw InvalidInput(concat("option 'weights' needs one number, or one for each of the ", model.num_factors(),
                                  " factors, not ", weights.size()));
    }
    return {std::move(weights)};
}

/// The time limit of a single question covers its planning.
inline Progress planning(const Setup& setup, const BpOptions& options) {
    return setup.once ? setup.progress.within(options.time_limit) : setup.progress;
}

class WeightedSolver : public Solver {
public:
    WeightedSolver(std::string name, const Model& model, const BpOptions& options, Weighting weighting,
                   const Progress& progress)
        : Solver(model, options),
          bounds_z_(weighting.bounds_z),
          propagator_(std::move(name),
                      std::make_shared<const MessagePlan>(model, options, std::move(weighting.weights), progress),
                      progress) {}

    BeliefsPtr marginals(const Request& request) const override {
        const auto beliefs = propagator_.beliefs(request, false);
        if (bounds_z_ && beliefs->info.converged) {
            // The bound holds at the fixed point, and the slack covers the distance that is left.
            const double rounding = propagator_.plan().options.dtype == Precision::float32 ? 1e-6 : 1e-14;
            const double slack = (beliefs->info.residuals.back() + rounding) * model().num_factors();
            beliefs->bounds.upper = *beliefs->log_z(request.progress) + slack;
        }
        return beliefs;
    }

    BeliefsPtr max_marginals(const Request& request) const override { return propagator_.beliefs(request, true); }

    std::optional<Optimum> most_probable(const Request& request) const override {
        refuse_marginal_map(request);
        return propagator_.optimum(request);
    }

    std::optional<BatchBeliefs> batch_marginals(const Cases& cases, const Request& request) const override {
        if (!suits_lanes(propagator_.plan(), cases.rows)) return std::nullopt;
        return batch_beliefs(propagator_, cases, request);
    }

    std::optional<BatchOptima> batch_most_probable(const Cases& cases, const Request& request) const override {
        refuse_marginal_map(request);
        if (!suits_lanes(propagator_.plan(), cases.rows)) return std::nullopt;
        return batch_optima(propagator_, cases, request);
    }

    SolverPtr with_tables(const Model& model) const override {
        const MessagePlan& plan = propagator_.plan();
        return std::make_shared<const WeightedSolver>(propagator_.name(), model, plan.options,
                                                      Weighting{plan.weights, bounds_z_}, Progress());
    }

private:
    void refuse_marginal_map(const Request& request) const {
        if (!request.query) return;
        throw Unsupported("method '" + propagator_.name() + "' cannot maximise over only some variables; 'auto' can");
    }

    bool bounds_z_;
    Propagator propagator_;
};

inline SolverPtr weighted_solver(const char* name, const Model& model, const BpOptions& options, Weighting weighting,
                                 const Progress& progress) {
    return std::make_shared<const WeightedSolver>(name, model, options, std::move(weighting), progress);
}

}  // namespace bp

struct BpSolver {
    using Options = BpOptions;

    static MethodInfo info() {
        return {"bp", "Belief propagation; exact on a forest.", bp::abilities, "", bp::respellings()};
    }

    static SolverPtr plan(const Model& model, const Options& options, const Setup& setup) {
        return bp::weighted_solver("bp", model, options, {}, bp::planning(setup, options));
    }
};

struct FbpSolver {
    using Options = FbpOptions;

    static MethodInfo info() {
        return {"fbp", "Fractional belief propagation, with a weight for each factor.", bp::abilities, "",
                bp::respellings()};
    }

    static SolverPtr plan(const Model& model, const Options& options, const Setup& setup) {
        return bp::weighted_solver("fbp", model, options, bp::given_weights(model, options.weights),
                                   bp::planning(setup, options));
    }
};

struct TrwbpSolver {
    using Options = TrwbpOptions;

    static MethodInfo info() {
        std::vector<Respelling> respellings = bp::respellings();
        respellings.push_back({"nrtrees", "trees"});
        return {"trwbp", "Tree-reweighted belief propagation; an upper bound on log Z.", bp::abilities, "",
                std::move(respellings)};
    }

    /// A large noisy-MAX factor on a loop has to be broken up first: the powers of such a factor have no structure.
    static SolverPtr plan(const Model& model, const Options& options, const Setup& setup) {
        if (!options.weights.empty() && options.trees > 0U) {
            throw InvalidInput("give option 'weights' or option 'trees', not both");
        }
        const Progress progress = bp::planning(setup, options);
        bp::Weighting weighting = bp::given_weights(model, options.weights);
        if (options.weights.empty() && options.trees != 0U) {
            weighting = {bp::forest_weights(model, options.trees, options.seed, progress), true};
        }
        for (Index f = 0; weighting.bounds_z && f < model.num_factors(); ++f) {
            if (weighting.weights[f] == 1 || !bp::is_large_noisy_max(model, f)) continue;
            const auto planner = [options](const Model& dense, const Setup& now) { return plan(dense, options, now); };
            return plan_lowering(model, takes_logs, planner, setup);
        }
        return bp::weighted_solver("trwbp", model, options, std::move(weighting), progress);
    }
};

inline void register_bp(Registry& registry) {
    registry.add<BpSolver>();
    registry.add<FbpSolver>();
    registry.add<TrwbpSolver>();
}

}  // namespace factorix::detail
