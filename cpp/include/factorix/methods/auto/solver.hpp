// The default method: the junction tree where its predicted cost fits the time and the memory, and otherwise the best
// that approximations reach in the time, with bounds. See portfolio/portfolio.hpp for sums and map/search.hpp for
// maxima.
#pragma once
#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <factorix/infer/batch.hpp>
#include <factorix/methods/auto/portfolio.hpp>
#include <factorix/methods/auto/width_probe.hpp>
#include <factorix/methods/search/marginal_map.hpp>

namespace factorix {

struct AutoOptions : CommonOptions {};

class AutoSolver : public Solver {
public:
    using Options = AutoOptions;

    static MethodInfo info() {
        return {"auto", "Exact where that fits; otherwise the best approximation in the time, with bounds.",
                gives_marginals | gives_log_z | gives_map | takes_structured};
    }

    AutoSolver(Model model, const Options& options, const Setup& setup)
        : Solver(std::move(model), options), registry_(setup.registry), once_(setup.once) {
        if (registry_ == nullptr) throw InvalidInput("method 'auto' runs other methods, so it needs a registry");
        if (once_) return;
        const Request anything{{}, std::nullopt, nullptr, setup.progress.within(options.time_limit)};
        try {
            always_exact_ = exact_seconds(anything) < std::min(patience_seconds, options.time_limit) / 10;
        } catch (const ImpossibleEvidence&) {  // NOLINT(bugprone-empty-catch): each question will say so
        }
    }

    BeliefsPtr marginals(const Request& request) const override {
        const bool buckets_may_do = request.start && request.start->info.method == "wmb";
        if (request.exact_only && !buckets_may_do) return tree(request)->marginals(request);
        BeliefsPtr exact = exactly(request, [](const Solver& tree, const Request& r) { return tree.marginals(r); });
        if (exact) return exact;
        const Request limited = with_deadline(request);
        return detail::Portfolio(*this, *registry_, limited).run();
    }

    BeliefsPtr max_marginals(const Request& request) const override {
        if (request.exact_only) return tree(request)->max_marginals(request);
        const auto exact = exactly(request, [](const Solver& tree, const Request& r) { return tree.max_marginals(r); });
        return exact ? exact : plan("bp[damping=0.5]", request)->max_marginals(with_deadline(request));
    }

    std::optional<Optimum> most_probable(const Request& request) const override {
        const auto by_tree = [](const Solver& tree, const Request& r) { return tree.most_probable(r); };
        if (request.query) {
            // Its tree is wider than the one whose cost is predicted, so only trying tells.
            Request trial = request;
            const double left = request.progress.seconds_left();
            trial.progress = request.progress.within(left < infinity ? 0.7 * left : patience_seconds);
            std::optional<Optimum> best = exactly(trial, by_tree);
            return best ? best : detail::approximate_marginal_map(*this, with_deadline(request));
        }
        if (detail::needs_relaxing(model())) return plan("wmb", request)->most_probable(request);
        if (!always_exact_ && !model().has_structured() && model().num_vars() < 200) {
            // Predicting the cost takes a plan of its own, which is most of the time on a small model.
            Request brief = request;
            brief.progress = request.progress.within(std::min(0.02, request.progress.seconds_left() / 10));
            if (std::optional<Optimum> best = attempt(brief, 0, by_tree)) return best;
        }
        if (is_small_image()) {
            // The dual often has a proof in less time than a tree takes to plan.
            std::optional<Optimum> early = search_within(request, request.progress.seconds_left() / 4, "rounds=0");
            if (early && early->optimal) return early;
        }
        const double seconds = exact_seconds(request, true);
        if (fits(seconds, request)) {
            // A search often has a proof long before a large tree would.
            std::optional<Optimum> early = seconds > 0.5 ? search_within(request, seconds / 5, "gap=0") : std::nullopt;
            if (early && early->optimal) return early;
            if (std::optional<Optimum> best = attempt(request, seconds, by_tree)) return best;
            if (early) return early;
        }
        return plan("wmb", request)->most_probable(request);
    }

    std::optional<std::vector<Optimum>> top(std::size_t count, const Request& request) const override {
        return plan("wmb", request)->top(count, request);
    }

    std::optional<BatchBeliefs> batch_marginals(const Cases& cases, const Request& request) const override {
        return factorix::batch_marginals(*batch_solver(cases, request), cases, request);
    }

    std::optional<BatchOptima> batch_most_probable(const Cases& cases, const Request& request) const override {
        if (detail::needs_relaxing(model())) return std::nullopt;
        return factorix::batch_most_probable(*batch_solver(cases, request), cases, request);
    }

    std::optional<ExpectedCounts> batch_counts(const Cases& cases, const Request& request) const override {
        return expected_counts(*batch_solver(cases, request), cases, request);
    }

    /// Only the junction tree draws exactly, whatever that takes.
    std::optional<std::vector<State>> sample(std::size_t count, const Request& request) const override {
        return tree(request)->sample(count, request);
    }

    std::optional<Cost> cost(const Request& request) const override { return tree(request)->cost(request); }

    SolverPtr with_tables(const Model& model) const override {
        SolverPtr replanned = always_exact_ ? tree({})->with_tables(model) : nullptr;
        return replanned ? std::make_shared<AutoSolver>(*this, model, std::move(replanned)) : nullptr;
    }

    /// `other`, for new tables that `tree` is planned on.
    AutoSolver(const AutoSolver& other, Model model, SolverPtr tree)
        : Solver(std::move(model), other.common()),
          registry_(other.registry_),
          once_(false),
          always_exact_(true),
          tree_(std::move(tree)) {}

private:
    /// Without a time limit: an exact run predicted to take up to the first goes ahead, and otherwise approximations
    /// get the second.
    static constexpr double patience_seconds = 30, default_seconds = 10;
    /// For each of the junction tree's operations, on one thread.
    static constexpr double operation_seconds = 1.5e-9;

    SolverPtr plan(const MethodSpec& method, const Request& request) const {
        return registry_->plan(model(), method, {nullptr, request.progress, true}, common());
    }

    SolverPtr tree(const Request& request) const {
        const std::lock_guard lock(mutex_);
        if (!tree_) tree_ = registry_->plan(model(), "jtree", {nullptr, request.progress, once_}, common());
        return tree_;
    }

    static Request with_deadline(Request request) {
        if (request.progress.seconds_left() == infinity) request.progress = request.progress.within(default_seconds);
        return request;
    }

    /// `rough` suits a caller whose other way to an answer takes milliseconds.
    double exact_seconds(const Request& request, bool rough = false) const {
        if (always_exact_ ||
            (model().num_vars() <= 20 && joint_states(model().vars().list()) < 1e6 && common().memory_limit.bytes == 0))
            return 0;
        // Numbered row by row, a square grid has its middle here; any other variable would do nearly as well.
        const Index middle = (model().num_vars() + static_cast<Index>(std::sqrt(model().num_vars()))) / 2;
        const Index centre = request.query && !request.query->empty() ? request.query->front() : middle;
        if (detail::is_plainly_too_wide(model(), request.findings, centre, rough, request.progress)) return infinity;
        try {
            Request asked = request;
            asked.progress = request.progress.within(std::min(request.progress.seconds_left(), patience_seconds) / 2);
            const std::optional<Cost> cost = tree(request)->cost(asked);
            if (!cost) return infinity;
            const bool shared = cost->operations > 1e8 && thread_count(common().threads) > 1;
            return cost->operations * operation_seconds / (shared ? 1.6 : 1);
        } catch (const TooLarge&) {
            return infinity;
        } catch (const OutOfTime&) {
            return infinity;
        }
    }

    /// Loopy and pairwise, and too small for a search to stop short of a proof.
    bool is_small_image() const {
        const Model& field = model();
        return once_ && field.num_vars() >= 500 && field.total_states() < detail::large_model_states &&
               field.first_edge(field.num_factors()) >= field.num_factors() + 1.8 * field.num_vars() &&
               detail::is_plain_field(field);
    }

    static bool fits(double seconds, const Request& request) {
        const double left = request.progress.seconds_left();
        return seconds < 1e-3 || seconds <= (left < infinity ? 0.8 * left : patience_seconds);
    }

    /// What `ask(tree, request)` returns, or nothing if it fails for want of time or memory.
    template <class Ask>
    auto attempt(const Request& request, double seconds, const Ask& ask) const -> decltype(ask(*this, request)) {
        try {
            const double left = request.progress.seconds_left();
            if (left == infinity) return ask(*tree(request), request);
            // Some time is kept for an approximation, unless that would be no quicker.
            Request limited = request;
            if (seconds > 1e-3) limited.progress = request.progress.within(0.9 * left);
            return ask(*tree(request), limited);
        } catch (const TooLarge&) {
            return {};
        } catch (const OutOfTime&) {
            return {};
        }
    }

    template <class Ask>
    auto exactly(const Request& request, const Ask& ask) const -> decltype(ask(*this, request)) {
        const double seconds = exact_seconds(request);
        if (!fits(seconds, request)) return {};
        return attempt(request, seconds, ask);
    }

    std::optional<Optimum> search_within(Request request, double seconds, const std::string& options) const {
        request.progress = request.progress.within(seconds);
        try {
            return plan("wmb[" + options + "]", request)->most_probable(request);
        } catch (const OutOfTime&) {
            return std::nullopt;
        }
    }

    /// The tree if it fits the row with the least evidence, and otherwise BP: there is no time for a portfolio a row.
    SolverPtr batch_solver(const Cases& cases, const Request& request) const {
        if (fits(exact_seconds(request), request)) return tree(request);
        Request hardest = request;
        for (std::size_t row = 0; row < cases.rows; ++row) {
            Findings findings = cases.findings(model(), row);
            if (row == 0 || findings.observed.size() < hardest.findings.observed.size())
                hardest.findings.observed = std::move(findings.observed);
        }
        if (!hardest.findings.empty() && fits(exact_seconds(hardest), request)) return plan("jtree", request);
        return registry_->plan(model(), "bp[damping=0.3]", {nullptr, request.progress}, common());
    }

    const Registry* registry_;
    bool once_;
    bool always_exact_ = false;  // whatever the evidence, the tree is quick
    mutable std::mutex mutex_;
    mutable SolverPtr tree_;
};

namespace detail {
inline void register_auto(Registry& registry) { registry.add<AutoSolver>(); }
}  // namespace detail

}  // namespace factorix
