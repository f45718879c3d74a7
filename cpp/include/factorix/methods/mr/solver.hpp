// Loop corrections for binary, pairwise models. BP takes the neighbours of a variable to be independent once the
// variable is removed. This method estimates their covariances in each such cavity, and then solves for their means so
// that the cavities agree with one another; spins.hpp has the equations.
// A. Montanari and T. Rizzo, "How to compute loop corrections to the Bethe approximation", J. Stat. Mech. P10011, 2005.
#pragma once
#include <memory>
#include <vector>

#include <factorix/infer/iteration.hpp>
#include <factorix/methods/cavity/response.hpp>
#include <factorix/methods/mr/options.hpp>
#include <factorix/methods/mr/spins.hpp>
#include <factorix/model/transforms/absorb.hpp>

namespace factorix::detail {

class MrSolver : public Solver {
public:
    using Options = MrOptions;

    static MethodInfo info() {
        return {"mr",
                "Loop corrections of Montanari and Rizzo, for binary pairwise models.",
                gives_marginals | takes_logs,
                "",
                {{"inits", "cavity", {{"respprop", "response"}}}}};
    }

    MrSolver(Model model, Options options, const Setup& setup)
        : Solver(std::move(model), options),
          options_(std::move(options)),
          inner_("mr", options_.inner_method(), gives_log_z, common(), setup) {
        check_model();
        inner_.check_options(this->model(), planning_progress(setup, options_, this->model()));
    }

    BeliefsPtr marginals(const Request& request) const override {
        // The model is rewritten and its equations are set up once before the cavities, and solved once after them.
        constexpr double steps_an_edge = 150;
        const double steps = steps_an_edge * model().first_edge(model().num_factors());
        reserving(request.progress, 3 * steps, "mr");
        const Progress progress = reserving(request.progress, steps, "mr");
        const Model ising = ising_form(absorb(model(), request.findings), progress);
        const auto neighbours = neighbour_lists(ising);
        check_degrees(neighbours);
        SpinEquations equations(ising, options_.updates == Options::Updates::linear);
        const auto estimate = [&](Index i, Cavity& cavity) {
            if (options_.cavity == Options::Cavity::response) return respond(i, cavity, equations, progress);
            clamp_pairs(i, cavity, equations);
        };
        const bool complete = each_cavity(ising, neighbours, 2, inner_, common().threads, progress, estimate);
        auto out = std::make_shared<Beliefs>();
        out->info.method = "mr";
        equations.start(progress);
        sweep_until_settled(options_, progress, out->info, [&]() -> std::optional<double> {
            double largest = 0;
            for (Index i = 0; i < ising.num_vars(); ++i) {
                progress.check();
                if (progress.out_of_time()) return std::nullopt;
                largest = std::max(largest, equations.update(i, options_.damping));
            }
            return largest;
        });
        bool sound = true;
        for (Index i = 0; i < ising.num_vars(); ++i) {
            for (const double p : equations.belief(i)) out->marginals.push_back(p);
            sound = sound && equations.sound(i);
        }
        // The equations cannot tell a contradiction from a breakdown of the expansion; the inner method throws for one.
        if (!sound && !progress.out_of_time())
            inner_.plan(ising, progress)->marginals(request_for({}, progress.quiet()));
        out->info.converged = out->info.converged && complete && sound;
        return out;
    }

private:
    static constexpr std::size_t most_full_degree = 20;  // an update then sums over a million subsets

    void check_model() const {
        const auto refuse = [](const std::string& cause) {
            throw Unsupported(
                concat("mr needs a binary, pairwise model, but ", cause, "; method 'lc' takes any model"));
        };
        for (Index f = 0; f < model().num_factors(); ++f) {
            const std::size_t size = model().scope(f).size();
            if (size > 2) refuse(concat("factor ", f, " has ", size, " variables"));
        }
        for (Index i = 0; i < model().num_vars(); ++i) {
            const State states = model().states(i);
            if (states == 2) continue;
            refuse(concat("variable ", model().name(i), " has ", states, states == 1 ? " state" : " states"));
        }
    }

    void check_degrees(const IndexLists& neighbours) const {
        double pairs = 0;
        std::size_t most = 0;
        for (Index i = 0; i < neighbours.size(); ++i) {
            const std::size_t degree = neighbours[i].size();
            pairs += static_cast<double>(degree * degree);
            if (options_.updates == Options::Updates::full) most = std::max(most, degree);
            if (most <= most_full_degree) continue;
            throw TooLarge(concat("variable ", model().name(i), " has ", degree, " neighbours, and mr's full ",
                                  "updates take at most ", most_full_degree, "; use updates=linear"));
        }
        common().memory_limit.require(sizeof(double) * (pairs + std::exp2(most + 1)), "mr's covariances");
    }

    /// The covariance of j and k is the derivative of k's belief with respect to a field on j.
    void respond(Index i, Cavity& cavity, SpinEquations& equations, const Progress& progress) const {
        const BeliefsPtr beliefs = cavity.beliefs();
        const Buffer<double> tables = own_factor_beliefs(cavity.model(), *beliefs, progress);
        if (tables.empty()) {
            throw Unsupported(concat("linear response needs BP's factor beliefs, which ", beliefs->info.method,
                                     " does not give; use cavity=clamping"));
        }
        LinearResponse response(cavity.model(), beliefs->marginals.data(), tables.data(), progress);
        const Span<const Index> around = cavity.neighbours();
        for (std::size_t j = 0; j < around.size(); ++j) {
            const double* belief = &beliefs->marginals[model().state_offset(around[j])];
            equations.set_start(i, j, {belief[0], belief[1]});
        }
        std::vector<double> field(model().total_states());
        for (std::size_t j = 0; j + 1 < around.size(); ++j) {
            double& push = field[model().state_offset(around[j]) + 1];
            push = 1;
            if (!response.solve(field.data(), nullptr, {SpinEquations::precision}, progress))
                return cavity.note_converged(false);
            push = 0;
            for (std::size_t k = j + 1; k < around.size(); ++k) {
                double change[2];
                response.variable_change(around[k], change);
                equations.set_covariance(i, j, k, change[1]);
            }
        }
    }

    static void clamp_pairs(Index i, Cavity& cavity, SpinEquations& equations) {
        for (auto& [j, k, table] : cavity.exact_pairs()) {
            if (!softmax(table)) throw ImpossibleEvidence();
            equations.set_covariance(i, j, k, table[0] * table[3] - table[1] * table[2]);
            equations.set_start(i, j, {table[0] + table[2], table[1] + table[3]});
            equations.set_start(i, k, {table[0] + table[1], table[2] + table[3]});
        }
    }

    Options options_;
    InnerMethod inner_;
};

inline void register_mr(Registry& registry) { registry.add<MrSolver>(); }

}  // namespace factorix::detail
