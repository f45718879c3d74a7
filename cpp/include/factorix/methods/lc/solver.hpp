// Loop-corrected belief propagation, for any model. Another method estimates the distribution zeta_i of the neighbours
// of each variable i in its cavity. Corrections phi then make the distributions
//     Q_i ~ zeta_i prod_{I containing i} f_I phi_{i,I}(x_{I \ i})
// agree about every factor's variables once that factor is removed. With [.] for a sum onto I \ i,
//     phi_{i,I} <- phi_{i,I} ( prod_{k in I \ i} [Q_k / f_I] )^{1 / (|I| - 1)} / [Q_i / f_I].
// Where the divisor is 0 the equation says nothing, and phi stays. Exact cavities are then a fixed point, zeros or not.
// J. Mooij and H. Kappen, "Loop corrections for approximate inference on factor graphs", JMLR 8, 2007.
#pragma once
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include <factorix/infer/iteration.hpp>
#include <factorix/methods/lc/corrections.hpp>
#include <factorix/methods/lc/options.hpp>
#include <factorix/model/log_terms.hpp>
#include <factorix/model/transforms/absorb.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail {

class LcSolver : public Solver {
public:
    using Options = LcOptions;

    static MethodInfo info() {
        return {"lc",
                "Loop-corrected belief propagation, from the cavities of any method.",
                gives_marginals | takes_logs,
                "",
                {{"updates", "schedule", {{"seqfix", "sequential"}, {"seqrnd", "random"}}},
                 {"reinit"},
                 {"cavainame"},
                 {"cavaiopts"}},
                [](Settings& settings) { join_inner_method(settings, "cavainame", "cavaiopts"); }};
    }

    LcSolver(Model model, Options options, const Setup& setup)
        : Solver(std::move(model), options),
          options_(std::move(options)),
          inner_("lc", options_.method, gives_log_z, common(), setup) {
        inner_.check_options(this->model(), planning_progress(setup, options_, this->model()));
    }

    BeliefsPtr marginals(const Request& request) const override {
        reserving(request.progress, steps_a_link * model().first_edge(model().num_factors()) / 2, "lc");
        const Model rest = with_own_tables(absorb(model(), request.findings), common().memory_limit, request.progress);
        log_constant(rest);  // throws if it is 0
        const IndexLists neighbours = neighbour_lists(rest);
        const double steps = checked_steps(rest, neighbours, rest.has_logs());
        // The distributions are set up after the cavities, and read out after the sweeps.
        const Progress progress = reserving(request.progress, steps / 2, "lc");
        const Progress for_cavities = reserving(progress, steps, "lc");

        std::vector<std::vector<double>> cavities(rest.num_vars());
        const auto estimate = [&](Index i, Cavity& cavity) {
            if (options_.cavity == Options::Cavity::full) {
                cavities[i] = cavity.joint();
            } else {
                cavities[i] = cavity.product(options_.cavity == Options::Cavity::pair ? cavity.cheap_pairs()
                                                                                      : cavity.exact_pairs());
            }
        };
        const bool complete = options_.cavity == Options::Cavity::uniform ||
                              each_cavity(rest, neighbours, 1, inner_, common().threads, for_cavities, estimate);

        std::shared_ptr<Beliefs> out =
            rest.has_logs() ? nullptr : correct<double>(rest, neighbours, cavities, progress);
        if (!out) {
            const Progress again = reserving(request.progress, checked_steps(rest, neighbours, true) / 2, "lc");
            out = correct<Wide>(rest, neighbours, cavities, again);
        }
        out->info.converged = out->info.converged && complete;
        return out;
    }

private:
    /// Planning one sum, for each table that it multiplies; and an exponential and a few passes for an entry.
    static constexpr double steps_a_link = 600, steps_an_entry = 12;

    /// Nothing if a number leaves the range of T.
    template <class T>
    std::shared_ptr<Beliefs> correct(const Model& rest, const IndexLists& neighbours,
                                     const std::vector<std::vector<double>>& cavities, const Progress& progress) const {
        const LogTables tables(rest);
        IterationOptions rule = options_;
        rule.tol = tables.attainable(rule.tol);
        auto out = std::make_shared<LcBeliefs<T>>(rest, tables, neighbours, cavities, progress);
        std::vector<Index> order(rest.num_vars());
        std::iota(order.begin(), order.end(), 0);
        Random random(common().seed);
        out->info.method = "lc";
        sweep_until_settled(rule, progress, out->info, [&] {
            if (options_.schedule == Options::Schedule::random) random.shuffle(order);
            return out->sweep(order, options_.damping, progress);
        });
        out->finish(progress);
        return out->left_range() ? nullptr : out;
    }

    /// The steps of setting up the distributions. Throws `TooLarge` unless they fit.
    double checked_steps(const Model& rest, const IndexLists& neighbours, bool wide) const {
        double entries = 0, largest = 0, plans = 0;
        for (Index i = 0; i < rest.num_vars(); ++i) {
            const double states = joint_states(rest.vars_at(neighbours[i])) * rest.states(i);
            const auto factors = static_cast<double>(rest.factors_of(i).size());
            entries += states * (wide ? factors : 1);
            largest = std::max(largest, states);
            plans += factors * (factors - 1);
            if (states <= options_.max_states) continue;
            throw TooLarge(concat("variable ", model().name(i), " and its ", neighbours[i].size(), " neighbours have ",
                                  states, " joint states, and lc's max_states is ", options_.max_states,
                                  "; use method 'cbp' or 'treeep'"));
        }
        // Each table has its cavity's logarithms beside it, and a sum needs two more of the largest.
        const double bytes = 2 * sizeof(double) * (entries + 2 * largest) + sizeof(PairContraction) * plans;
        common().memory_limit.require(bytes, "lc's cavity distributions");
        return steps_an_entry * entries + steps_a_link * plans;
    }

    Options options_;
    InnerMethod inner_;
};

inline void register_lc(Registry& registry) { registry.add<LcSolver>(); }

}  // namespace factorix::detail
