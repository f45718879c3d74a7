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
#include <factorix/methods/lc/blanket.hpp>
#include <factorix/model/log_terms.hpp>
#include <factorix/model/transforms/absorb.hpp>
#include <factorix/support/random.hpp>

namespace factorix {

struct LcOptions : IterationOptions {
    enum class Cavity : std::uint8_t { full, pair, pair2, uniform };
    enum class Schedule : std::uint8_t { sequential, random };

    Cavity cavity = Cavity::full;
    std::string method = "bp";
    Schedule schedule = Schedule::sequential;
    double max_states = 1e7;

    template <class Visit>
    void fields(Visit&& visit) {
        IterationOptions::fields(visit);
        visit("cavity", cavity, one_of({"full", "pair", "pair2", "uniform"}),
              "Clamp all of a variable's neighbours together, one at a time, in pairs, or not at all.");
        visit("method", method, any_value(), "The method run on cavities. It must give log Z.");
        visit("schedule", schedule, one_of({"sequential", "random"}), "The order of the variables in a sweep.");
        visit("max_states", max_states, at_least(1), "Most joint states of a variable and its neighbours.");
    }
};

namespace detail {

class LcBeliefs : public Beliefs {
public:
    struct OutOfRange : Unsupported {
        using Unsupported::Unsupported;
    };

    LcBeliefs(Model model, const IndexLists& neighbours, const Progress& progress) : model_(std::move(model)) {
        blankets_.reserve(model_.num_vars());
        for (Index i = 0; i < model_.num_vars(); ++i) {
            progress.check();
            blankets_.emplace_back(model_, i, neighbours[i]);
        }
        marginals.assign(model_.total_states(), 0.0);
    }

    Blanket& blanket(Index i) { return blankets_[i]; }

    /// Updates each correction of variable i. Returns the largest change in i's belief or in a target.
    double update(Index i, double damping) {
        Blanket& own = blankets_[i];
        double largest = 0;
        if (own.links().empty() && info.iterations == 0)
            own.belief({model_.var(i)}, &marginals[model_.state_offset(i)]);
        for (std::size_t k = 0; k < own.links().size(); ++k) {
            const Blanket::Link& link = own.links()[k];
            others_view(i, link);
            cut(own, k, link.axis, current_);
            if (k == 0) largest = watch_belief(i, link);
            largest = std::max(largest, own.correct(model_, k, current_, target_, damping));
        }
        return largest;
    }

    void finish(const Progress& progress) {
        Buffer<double> last(marginals.size());
        for (Index i = 0; i < model_.num_vars(); ++i) {
            progress.check();
            check_sum(i, blankets_[i].belief({model_.var(i)}, &last[model_.state_offset(i)], progress));
        }
        marginals = std::move(last);
        finished_ = true;
    }

    /// Q_i covers any set that holds i and otherwise only its neighbours.
    bool joint(Span<const Index> vars, double* out, const Progress& progress) const override {
        const std::vector<Var> axes = model_.vars_at(vars);
        for (const Index i : vars) {
            if (!VarSet(blankets_[i].axes()).contains(VarSet(axes))) continue;
            return finished_ && blankets_[i].belief(axes, out, progress) > 0;
        }
        return false;
    }

private:
    /// Writes Q / f for link k of `blanket`, summed over one axis of the factor and normalised.
    void cut(const Blanket& blanket, std::size_t k, const AxisView& summed, std::vector<double>& out) {
        const Blanket::Link& link = blanket.links()[k];
        blanket.sum_others(k, table_, inputs_);
        link.axis.each([&](std::size_t at, std::size_t, std::size_t rest) { table_[at] *= link.correction[rest]; });
        out.assign(summed.rest(), 0.0);
        summed.each([&](std::size_t at, std::size_t, std::size_t rest) { out[rest] += table_[at]; });
        scale_to_one(out);
    }

    /// Sets `target_` to the geometric mean of what the factor's other variables believe without it.
    void others_view(Index i, const Blanket::Link& link) {
        const Span<const Index> scope = model_.scope(link.factor);
        const double power = 1 / static_cast<double>(scope.size() - 1);
        target_.assign(link.axis.rest(), 1.0);
        for (const Index j : scope) {
            if (j == i) continue;
            cut(blankets_[j], blankets_[j].place_of(link.factor), link.axis, current_);
            for (std::size_t at = 0; at < target_.size(); ++at) {
                target_[at] *= scope.size() > 2 ? std::pow(current_[at], power) : current_[at];
            }
        }
        scale_to_one(target_);
    }

    /// Forms i's belief from `table_`, which holds Q / f for `link`, and returns its change since the last sweep.
    double watch_belief(Index i, const Blanket::Link& link) {
        const Span<const double> factor = model_.table(link.factor);
        const double most = *std::max_element(factor.begin(), factor.end());
        belief_.assign(model_.states(i), 0.0);
        link.axis.each(
            [&](std::size_t at, std::size_t s, std::size_t) { belief_[s] += table_[at] * (factor[at] / most); });
        check_sum(i, scale_to_one(belief_));
        double change = 0;
        double* stored = &marginals[model_.state_offset(i)];
        for (const double p : belief_) change = std::max(change, std::abs(p - std::exchange(*stored++, p)));
        return change;
    }

    void check_sum(Index i, double total) const {
        if (total > 1e-280) return;
        if (std::none_of(blankets_.begin(), blankets_.end(), [](const Blanket& one) { return one.strained(); })) {
            throw ImpossibleEvidence();
        }
        throw OutOfRange(concat("lc's weights around the variable with label ", model_.var(i).label,
                                " leave the range of float64; use method 'cbp' or 'bp'"));
    }

    Model model_;
    std::vector<Blanket> blankets_;
    std::vector<double> table_, current_, target_, belief_;
    std::vector<const double*> inputs_;
    bool finished_ = false;
};

}  // namespace detail

class LcSolver : public Solver {
public:
    using Options = LcOptions;

    static MethodInfo info() {
        return {"lc",
                "Loop-corrected belief propagation, from the cavities of any method.",
                gives_marginals,
                "",
                {{"updates", "schedule", {{"seqfix", "sequential"}, {"seqrnd", "random"}}},
                 {"reinit"},
                 {"cavainame"},
                 {"cavaiopts"}},
                [](Settings& settings) { detail::join_inner_method(settings, "cavainame", "cavaiopts"); }};
    }

    LcSolver(Model model, Options options, const Setup& setup)
        : Solver(std::move(model), options),
          options_(std::move(options)),
          inner_("lc", options_.method, gives_log_z, common(), setup) {
        inner_.check_options(this->model(), detail::planning_progress(setup, options_));
    }

    BeliefsPtr marginals(const Request& request) const override {
        const Progress& progress = request.progress;
        const Model rest = detail::with_own_tables(absorb(model(), request.findings), common().memory_limit, progress);
        const auto neighbours = neighbour_lists(rest);
        check_model(rest, neighbours);
        auto out = std::make_shared<detail::LcBeliefs>(rest, neighbours, progress);
        const auto estimate = [&](Index i, detail::Cavity& cavity) {
            if (options_.cavity == Options::Cavity::full) return out->blanket(i).set_cavity(cavity.joint());
            const bool cheap = options_.cavity == Options::Cavity::pair;
            out->blanket(i).set_cavity(cheap ? cavity.cheap_pairs() : cavity.exact_pairs());
        };
        const bool complete = options_.cavity == Options::Cavity::uniform ||
                              detail::each_cavity(rest, neighbours, 1, inner_, common().threads, progress, estimate);

        std::vector<Index> order(rest.num_vars());
        std::iota(order.begin(), order.end(), 0);
        Random random(common().seed);
        out->info.method = "lc";
        try {
            detail::sweep_until_settled(options_, progress, out->info, [&] {
                if (options_.schedule == Options::Schedule::random) random.shuffle(order);
                return detail::largest_change(rest.num_vars(), progress,
                                              [&](Index k) { return out->update(order[k], options_.damping); });
            });
            out->finish(progress);
        } catch (const detail::LcBeliefs::OutOfRange&) {
            if (out->info.iterations == 0) throw;
            out->info.converged = false;  // the corrections diverged; the last beliefs that could be formed stand
        }
        out->info.converged = out->info.converged && complete;
        return out;
    }

private:
    void check_model(const Model& rest, const IndexLists& neighbours) const {
        detail::log_constant(rest);  // throws if it is 0
        double entries = 0;
        for (Index i = 0; i < rest.num_vars(); ++i) {
            const double states = joint_states(rest.vars_at(neighbours[i])) * rest.states(i);
            entries += states;
            if (states <= options_.max_states) continue;
            throw TooLarge(detail::concat("variable ", model().name(i), " and its ", neighbours[i].size(),
                                          " neighbours have ", states, " joint states, and lc's max_states is ",
                                          options_.max_states, "; use method 'cbp' or 'treeep'"));
        }
        common().memory_limit.require(16 * entries, "lc's cavity distributions");
    }

    Options options_;
    detail::InnerMethod inner_;
};

namespace detail {
inline void register_lc(Registry& registry) { registry.add<LcSolver>(); }
}  // namespace detail

}  // namespace factorix
