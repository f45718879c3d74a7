// Solvers that stand in front of another: one hides the lowering of structured factors, and one presents
// max-marginals as the beliefs.
#pragma once
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <factorix/infer/method.hpp>
#include <factorix/model/transforms/in_floats.hpp>
#include <factorix/model/transforms/lowering.hpp>

namespace factorix::detail {

/// Another run's beliefs, cut down to the variables and dense factors of `model`.
struct RelayedBeliefs : Beliefs {
    RelayedBeliefs(BeliefsPtr source, Model caller)
        : Beliefs(*source), inner(std::move(source)), model(std::move(caller)) {
        const std::size_t all = inner->known.empty() ? 0 : model.num_vars();
        marginals.resize(model.total_states());
        known.resize(all);
    }

    std::optional<double> log_z(const Progress& progress) const override {
        return maximised ? std::nullopt : inner->log_z(progress);
    }
    bool joint(Span<const Index> vars, double* out, const Progress& progress) const override {
        return inner->joint(vars, out, progress);
    }
    bool factor_belief(Index f, double* out, const Progress& progress) const override {
        return model.has_entries(f) && inner->factor_belief(f, out, progress);
    }

    /// `request`, with a start that the inner solver will recognise.
    static Request unwrapped(Request request) {
        if (const auto* relayed = dynamic_cast<const RelayedBeliefs*>(request.start.get())) {
            request.start = BeliefsPtr(relayed->inner);
        }
        return request;
    }

    BeliefsPtr inner;
    Model model;
};

/// Its "marginals" are the inner solver's max-marginals: libDAI's `inference=MAXPROD`.
class MaxProductSolver : public Solver {
public:
    explicit MaxProductSolver(SolverPtr inner) : Solver(inner->model(), inner->common()), inner_(std::move(inner)) {}

    BeliefsPtr relay(BeliefsPtr beliefs) const {
        if (!beliefs) return nullptr;
        auto relayed = std::make_shared<RelayedBeliefs>(std::move(beliefs), model());
        relayed->maximised = true;
        relayed->bounds = {};
        relayed->info.method += "[inference=maxprod]";
        return relayed;
    }

    BeliefsPtr marginals(const Request& request) const override { return relay(max_marginals(request)); }
    BeliefsPtr max_marginals(const Request& request) const override {
        return inner_->max_marginals(RelayedBeliefs::unwrapped(request));
    }
    std::optional<Optimum> most_probable(const Request& request) const override {
        return inner_->most_probable(RelayedBeliefs::unwrapped(request));
    }
    std::optional<BatchOptima> batch_most_probable(const Cases& cases, const Request& request) const override {
        return inner_->batch_most_probable(cases, request);
    }

private:
    SolverPtr inner_;
};

/// `model` in the kinds of table that a method with these abilities takes.
inline Model lowered_for(const Model& model, unsigned abilities, bool for_max, const CommonOptions& common,
                         const Progress& progress) {
    Model taken =
        (abilities & takes_structured) != 0 ? model : lowered(model, for_max, common.memory_limit, progress.strict());
    if (!taken.has_logs() || (abilities & takes_logs) != 0) return taken;
    try {
        return in_floats(taken.annotated(taken.num_vars() == model.num_vars() ? model.names() : Names(), false),
                         "this method");
    } catch (const InvalidInput& error) {
        throw Unsupported(concat(error.what(), "; method 'auto' can"));
    }
}

/// Runs a method on a model with kinds of table that it does not take.
class LoweredSolver : public Solver {
public:
    LoweredSolver(const Model& model, unsigned abilities, SolverPtr sums, Planner plan, const Setup& setup)
        : Solver(model, sums->common()),
          abilities_(abilities),
          sums_(std::move(sums)),
          plan_(std::move(plan)),
          registry_(setup.registry) {}

    BeliefsPtr marginals(const Request& request) const override {
        return relay(*sums_, sums_->marginals(RelayedBeliefs::unwrapped(request)));
    }
    BeliefsPtr max_marginals(const Request& request) const override {
        return relay(maxima(request), maxima(request).max_marginals(RelayedBeliefs::unwrapped(request)));
    }

    std::optional<Optimum> most_probable(const Request& request) const override {
        const Solver& inner = request.query ? *sums_ : maxima(request);
        std::optional<Optimum> best = inner.most_probable(RelayedBeliefs::unwrapped(request));
        if (best) trim(inner, *best);
        return best;
    }

    std::optional<std::vector<Optimum>> top(std::size_t count, const Request& request) const override {
        std::optional<std::vector<Optimum>> ranked = maxima(request).top(count, request);
        for (std::size_t k = 0; ranked && k < ranked->size(); ++k) trim(maxima(request), (*ranked)[k]);
        return ranked;
    }

    std::optional<BatchBeliefs> batch_marginals(const Cases& cases, const Request& request) const override {
        Request own = request;
        if (!own.query) {
            own.query.emplace(model().num_vars());
            std::iota(own.query->begin(), own.query->end(), Index{0});
        }
        std::optional<BatchBeliefs> batch = sums_->batch_marginals(cases, own);
        if (batch) batch->first_state.resize(model().num_vars());
        return batch;
    }

    std::optional<BatchOptima> batch_most_probable(const Cases& cases, const Request& request) const override {
        std::optional<BatchOptima> batch =
            (request.query ? *sums_ : maxima(request)).batch_most_probable(cases, request);
        if (batch) batch->states.resize(model().num_vars() * cases.rows);
        return batch;
    }

    std::optional<ExpectedCounts> batch_counts(const Cases& cases, const Request& request) const override {
        std::optional<ExpectedCounts> found = sums_->batch_counts(cases, request);
        if (!found) return found;
        Buffer<double> counts(model().numbers().size(), 0.0);
        const Model& dense = sums_->model();
        for (Index f = 0; f < model().num_factors(); ++f) {
            if (!model().has_entries(f)) continue;
            std::copy_n(&found->counts[dense.table_offset(dense.table_id(f))], model().table(f).size(),
                        &counts[model().table_offset(model().table_id(f))]);
        }
        found->counts = std::move(counts);
        return found;
    }

    std::optional<std::vector<State>> sample(std::size_t count, const Request& request) const override {
        std::optional<std::vector<State>> draws = sums_->sample(count, request);
        if (draws) *draws = without_auxiliaries(*sums_, *draws);
        return draws;
    }

    std::optional<Cost> cost(const Request& request) const override {
        return (request.maximise && !request.query ? maxima(request) : *sums_).cost(request);
    }

private:
    /// Planned on first need, since a large noisy-MAX factor can be summed over but not maximised.
    const Solver& maxima(const Request& request) const {
        const std::lock_guard lock(mutex_);
        if (maxima_) return *maxima_;
        const Model dense = lowered_for(model(), abilities_, true, common(), request.progress);
        maxima_ = dense.num_vars() == sums_->model().num_vars() ? sums_ : plan_(dense, {registry_, request.progress});
        return *maxima_;
    }

    std::vector<State> without_auxiliaries(const Solver& inner, const std::vector<State>& draws) const {
        std::vector<State> kept;
        for (std::size_t at = 0; at < draws.size(); at += inner.model().num_vars()) {
            kept.insert(kept.end(), &draws[at], &draws[at] + model().num_vars());
        }
        return kept;
    }

    BeliefsPtr relay(const Solver& inner, BeliefsPtr beliefs) const {
        if (!beliefs) return nullptr;
        auto relayed = std::make_shared<RelayedBeliefs>(std::move(beliefs), model());
        relayed->samples = without_auxiliaries(inner, relayed->samples);
        return relayed;
    }

    void trim(const Solver& inner, Optimum& best) const {
        best.assignment.resize(model().num_vars());
        best.beliefs = relay(inner, best.beliefs);
    }

    unsigned abilities_;
    SolverPtr sums_;
    Planner plan_;
    const Registry* registry_;
    mutable std::mutex mutex_;
    mutable SolverPtr maxima_;
};

/// Plans a method with these abilities, lowering the model first if it needs that.
inline SolverPtr plan_lowering(const Model& model, unsigned abilities, const Planner& plan, const Setup& setup,
                               const CommonOptions& common = {}) {
    const Progress progress = setup.progress.within(setup.once ? common.time_limit : infinity);
    const Model taken = lowered_for(model, abilities, false, common, progress);
    if (taken.same_numbers(model)) return plan(model, setup);
    return std::make_shared<LoweredSolver>(model, abilities, plan(taken, setup), plan, setup);
}

}  // namespace factorix::detail
