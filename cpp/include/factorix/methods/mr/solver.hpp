// Loop corrections for binary, pairwise models. BP takes the neighbours of a variable to be independent once the
// variable is removed. This method estimates their covariances in each such cavity, and then solves for their means so
// that the cavities agree with one another; spins.hpp has the equations.
// A. Montanari and T. Rizzo, "How to compute loop corrections to the Bethe approximation", J. Stat. Mech. P10011, 2005.
#pragma once
#include <memory>
#include <vector>

#include <factorix/methods/cavity/response.hpp>
#include <factorix/methods/cavity/sweeps.hpp>
#include <factorix/methods/mr/spins.hpp>
#include <factorix/model/transforms/absorb.hpp>

namespace factorix {

struct MrOptions : CommonOptions {
    enum class Updates : std::uint8_t { full, linear };
    enum class Cavity : std::uint8_t { response, clamping, exact };

    Updates updates = Updates::full;
    Cavity cavity = Cavity::response;
    std::string method;
    double tol = 1e-9;
    std::size_t max_iter = 1000;
    double damping = 0;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("updates", updates, one_of({"full", "linear"}),
              "All orders in the covariances, at a cost exponential in the degree, or the first order only.");
        visit("cavity", cavity, one_of({"response", "clamping", "exact"}),
              "Covariances by BP's linear response, by clamping each pair, or exactly.");
        visit("method", method, any_value(), "The method run on cavities; by default bp, or jtree for exact ones.");
        visit("tol", tol, at_least(0), "Stop when no mean spin changes by more in a sweep.");
        visit("max_iter", max_iter, at_least(0), "Most sweeps.");
        visit("damping", damping, half_open(0, 1), "The weight of the old value in an update.");
    }
};

class MrSolver : public Solver {
public:
    using Options = MrOptions;

    static MethodInfo info() {
        return {"mr",
                "Loop corrections of Montanari and Rizzo, for binary pairwise models.",
                gives_marginals,
                "",
                {{"inits", "cavity", {{"respprop", "response"}}}}};
    }

    MrSolver(Model model, Options options, const Setup& setup)
        : Solver(std::move(model), options),
          options_(std::move(options)),
          inner_("mr", inner_spec(), gives_log_z, common(), setup) {
        check_model();
        inner_.check_options(this->model());
    }

    BeliefsPtr marginals(const Request& request) const override {
        const Progress& progress = request.progress;
        const Model ising = detail::clamp::ising_form(absorb(model(), request.findings));
        const auto neighbours = detail::clamp::neighbour_lists(ising);
        check_degrees(neighbours);
        detail::clamp::SpinEquations equations(ising, options_.updates == Options::Updates::linear);
        const bool complete = detail::clamp::each_cavity(ising, neighbours, 2, inner_, common().threads, progress,
                                                         [&](Index i, detail::clamp::Cavity& cavity) {
                                                             if (options_.cavity == Options::Cavity::response) {
                                                                 respond(i, cavity, equations, progress);
                                                             } else {
                                                                 clamp_pairs(i, cavity, equations);
                                                             }
                                                         });
        auto out = std::make_shared<Beliefs>();
        out->info.method = "mr";
        equations.start(progress);
        detail::clamp::sweep_until_settled(ising.num_vars(), options_, progress, out->info, [&](std::size_t i) {
            return equations.update(static_cast<Index>(i), options_.damping);
        });
        bool sound = true;
        for (Index i = 0; i < ising.num_vars(); ++i) {
            for (const double p : equations.belief(i)) out->marginals.push_back(p);
            sound = sound && equations.sound(i);
        }
        // The equations cannot tell a contradiction from a breakdown of the expansion; the inner method throws for one.
        if (!sound) inner_.plan(ising, progress)->marginals({{}, {}, nullptr, progress.quiet()});
        out->info.converged = out->info.converged && complete && sound;
        return out;
    }

private:
    static constexpr std::size_t most_full_degree = 20;

    std::string inner_spec() const {
        if (!options_.method.empty()) return options_.method;
        return options_.cavity == Options::Cavity::exact ? "jtree" : "bp";
    }

    void check_model() const {
        const auto refuse = [](const std::string& cause) {
            throw Unsupported(
                detail::concat("mr needs a binary, pairwise model, but ", cause, "; method 'lc' takes any model"));
        };
        for (Index f = 0; f < model().num_factors(); ++f) {
            const std::size_t size = model().scope(f).size();
            if (size > 2) refuse(detail::concat("factor ", f, " has ", size, " variables"));
        }
        for (Index i = 0; i < model().num_vars(); ++i) {
            const State states = model().states(i);
            if (states == 2) continue;
            refuse(detail::concat("variable ", model().name(i), " has ", states, states == 1 ? " state" : " states"));
        }
    }

    void check_degrees(const std::vector<std::vector<Index>>& neighbours) const {
        double pairs = 0;
        for (Index i = 0; i < neighbours.size(); ++i) {
            const std::size_t degree = neighbours[i].size();
            pairs += static_cast<double>(degree * degree);
            if (options_.updates == Options::Updates::linear || degree <= most_full_degree) continue;
            throw TooLarge(detail::concat("variable ", model().name(i), " has ", degree, " neighbours, and mr's full ",
                                          "updates take at most ", most_full_degree, "; use updates=linear"));
        }
        common().memory_limit.require(8 * pairs, "mr's covariances");
    }

    /// The covariance of j and k is the derivative of k's belief with respect to a field on j.
    void respond(Index i, detail::clamp::Cavity& cavity, detail::clamp::SpinEquations& equations,
                 const Progress& progress) const {
        const BeliefsPtr beliefs = cavity.beliefs();
        const Buffer<double> tables = detail::clamp::own_factor_beliefs(cavity.model(), *beliefs, progress);
        if (tables.empty()) {
            throw Unsupported(detail::concat("linear response needs BP's factor beliefs, which ", beliefs->info.method,
                                             " does not give; use cavity=clamping"));
        }
        detail::clamp::LinearResponse response(cavity.model(), beliefs->marginals.data(), tables.data());
        const Span<const Index> around = cavity.neighbours();
        for (std::size_t j = 0; j < around.size(); ++j) {
            const double* belief = &beliefs->marginals[model().state_offset(around[j])];
            equations.set_start(i, j, {belief[0], belief[1]});
        }
        std::vector<double> field(model().total_states());
        for (std::size_t j = 0; j + 1 < around.size(); ++j) {
            double& push = field[model().state_offset(around[j]) + 1];
            push = 1;
            if (!response.solve(field.data(), nullptr, {detail::clamp::SpinEquations::precision}, progress))
                return cavity.note_converged(false);
            push = 0;
            for (std::size_t k = j + 1; k < around.size(); ++k) {
                double change[2];
                response.variable_change(around[k], change);
                equations.set_covariance(i, j, k, change[1]);
            }
        }
    }

    static void clamp_pairs(Index i, detail::clamp::Cavity& cavity, detail::clamp::SpinEquations& equations) {
        for (auto& [j, k, table] : cavity.exact_pairs()) {
            detail::clamp::weights_from_logs(table);
            detail::scale_to_one(table);
            equations.set_covariance(i, j, k, table[0] * table[3] - table[1] * table[2]);
            equations.set_start(i, j, {table[0] + table[2], table[1] + table[3]});
            equations.set_start(i, k, {table[0] + table[1], table[2] + table[3]});
        }
    }

    Options options_;
    detail::clamp::InnerMethod inner_;
};

namespace detail {
inline void register_mr(Registry& registry) { registry.add<MrSolver>(); }
}  // namespace detail

}  // namespace factorix
