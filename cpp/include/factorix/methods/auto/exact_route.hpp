// The cheapest exact method that a model's structure allows: BP on a forest, the junction tree if its predicted cost
// fits, and search where there are many zeros.
#pragma once
#include <cmath>
#include <mutex>
#include <optional>
#include <vector>

#include <factorix/graph/elimination.hpp>
#include <factorix/graph/spanning_tree.hpp>
#include <factorix/infer/budget.hpp>
#include <factorix/infer/method.hpp>
#include <factorix/methods/auto/options.hpp>
#include <factorix/methods/auto/policy.hpp>
#include <factorix/methods/compile/options.hpp>
#include <factorix/scores/wide_factors.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail {

/// Whether the factor graph has no cycle.
inline bool is_forest(const Topology& model) {
    if (model.first_edge(model.num_factors()) >= std::size_t{model.num_vars()} + model.num_factors()) return false;
    bool acyclic = true;
    connected_sets(model, [](Index, Index) { return true; }, [&](Index) { acyclic = false; });
    return acyclic;
}

/// A graph is at least as wide as any piece of it. So a ball of a few thousand variables shows in milliseconds that a
/// junction tree needs tables of over `bits`, where planning one would expand every factor and order every variable.
/// Zeros might narrow the tree, so unless `whatever_the_zeros`, a ball that has one shows nothing.
inline bool is_wider_than(const Model& model, const Findings& findings, double bits, bool whatever_the_zeros,
                          const Progress& progress) {
    // A planar graph with an area of a, in squared bits, is about sqrt(a) wide; a ball at its edge is half as wide.
    const double enough = 4 * bits * bits;
    const Assignment seen = findings.states(model);
    std::vector<Index> members, local(model.num_vars(), no_index);
    Hypergraph ball;
    double area = 0;
    const auto admit = [&](Index i) {
        if (seen[i] != unobserved || local[i] != no_index || area >= enough) return;
        local[i] = ball.num_vars();
        members.push_back(i);
        ball.states.push_back(model.states(i));
        area += std::pow(std::log2(model.states(i)), 2);
    };
    for (Index i = model.num_vars() / 2; i < model.num_vars() && members.empty(); ++i) admit(i);
    std::vector<bool> added(model.num_factors());
    for (std::size_t k = 0; k < members.size(); ++k) {  // NOLINT(modernize-loop-convert): it grows
        for (const Index f : model.factors_of(members[k])) {
            if (added[f]) continue;
            added[f] = true;
            const bool may_narrow = model.may_have_zero(f) || (model.scope(f).size() > 2 && !model.has_entries(f));
            if (may_narrow && !whatever_the_zeros) return false;
            for (const Index i : model.scope(f)) {
                admit(i);
                if (local[i] != no_index) ball.scopes.push(local[i]);
            }
            ball.scopes.close();
        }
    }
    OrderOptions options;
    options.most_work = 0;
    options.give_up_bits = bits;
    return elimination_order(ball, options, progress).given_up;
}

/// What a call may spend on exact runs, and on approximations. Under a deadline they are one clock.
struct Limits {
    Budget patience, approximation;
};

/// The half of `auto` that holds the exact plans of one model.
class ExactRouter : public Solver {
public:
    /// A `tree` is planned already, and quick whatever the evidence.
    ExactRouter(Model model, const AutoOptions& options, const Setup& setup, SolverPtr tree)
        : Solver(std::move(model), options),
          options_(options),
          always_exact_(tree != nullptr),
          registry_(setup.registry),
          once_(setup.once),
          tree_(std::move(tree)) {
        if (registry_ == nullptr) throw InvalidInput("method 'auto' runs other methods, so it needs a registry");
    }

    /// Another such solver, for one question about `part`.
    virtual std::shared_ptr<const ExactRouter> for_part(const Model& part) const = 0;

    const Registry& methods() const { return *registry_; }
    bool always_exact() const { return always_exact_; }

    Limits limits(const Request& request) const {
        const double share = request.deterministic ? policy::deterministic_share : 1;
        return {{request, policy::patience_seconds}, {request, share * options_.budget}};
    }

    SolverPtr plan(const MethodSpec& method, const Progress& progress) const {
        return registry_->plan(model(), method, {nullptr, progress, once_}, common());
    }

    bool plans_quickly() const {
        return policy::planning_steps * model().num_factors() * step_seconds <= policy::quick_planning_seconds;
    }

    SolverPtr tree(const Progress& progress) const {
        const std::lock_guard lock(mutex_);
        if (!tree_) tree_ = plan("jtree", progress);
        return tree_;
    }

    /// BP, for a forest that would take long to plan as a junction tree; otherwise null.
    SolverPtr forest(const Request& request) const {
        if (plans_quickly() || (request.maximise && request.query)) return nullptr;
        const std::lock_guard lock(mutex_);
        if (!forest_) {
            const bool acyclic = is_forest(model());
            forest_ = acyclic ? plan("bp", request.progress) : nullptr;
        }
        return *forest_;
    }

    /// How long the tree would take for `request`; infinite if it does not fit the memory, or is far beyond `patience`.
    double tree_seconds(const Request& request, const Budget& patience) const try {
        if (common().memory_limit.bytes == 0 && model().num_vars() <= policy::small_bits &&
            joint_states(model().vars().list()) <= std::exp2(policy::small_bits))
            return 0;
        if (request.maximise && !request.query && needs_relaxing(model())) return infinity;
        if (always_exact_ && !(request.maximise && request.query)) return 0;  // a marginal MAP needs a wider tree
        const double seconds = std::max(patience.seconds_left(), policy::instant_seconds);
        const double hopeless = std::log2(seconds / step_seconds) + policy::order_slack_bits;
        if (!plans_quickly() && is_wider_than(model(), request.findings, hopeless, false, request.progress))
            return infinity;
        Request asked = request;
        asked.work = patience.timed() ? infinity : policy::prediction_share * seconds / step_seconds;
        if (patience.timed()) asked.progress = request.progress.within(policy::prediction_share * seconds);
        const std::optional<Cost> cost = tree(request.progress)->cost(asked);
        if (!cost) return infinity;
        const bool threaded =
            patience.timed() && cost->operations > policy::threaded_steps && thread_count(common().threads) > 1;
        return cost->seconds() / (threaded ? policy::threaded_speedup : 1);
    } catch (const TooLarge&) {
        return infinity;
    } catch (const OutOfTime&) {
        return infinity;
    }

    static bool fits(double seconds, const Budget& patience) {
        return seconds <= std::max(policy::instant_seconds,
                                   (patience.timed() ? policy::exact_share : 1) * patience.seconds_left());
    }

    /// The budget for a search, if a tree fits but takes long enough for one to have a try first.
    static std::optional<Budget> before_tree(double seconds, const Budget& patience, policy::EarlySearch rule) {
        if (seconds <= rule.slow_tree_seconds || !fits(seconds, patience)) return std::nullopt;
        return patience.within(rule.share * seconds);
    }

    /// What `ask(tree, request)` returns, or nothing if it fails for want of time or memory.
    template <class Ask>
    auto attempt(Request request, double seconds, const Budget& patience, const Ask& ask) const
        -> decltype(ask(std::declval<const Solver&>(), request)) try {
        if (!fits(seconds, patience)) return {};
        if (seconds > policy::instant_seconds) request.progress = patience.share(policy::abandon_share).progress();
        patience.spend(seconds / step_seconds);
        return ask(*tree(request.progress), request);
    } catch (const TooLarge&) {
        return {};
    } catch (const OutOfTime&) {
        return {};
    }

    /// The same for whichever exact solver fits so many `runs` of the question.
    template <class Ask>
    auto exactly(const Request& request, const Budget& patience, const Ask& ask, double runs = 1) const
        -> decltype(ask(std::declval<const Solver&>(), request)) {
        if (const SolverPtr bp = forest(request)) return ask(*bp, request);
        return attempt(request, runs * tree_seconds(request, patience), patience, ask);
    }

    /// The same for a search that ends within `budget`. Its cost cannot be predicted, only tried.
    template <class Ask>
    auto by_search(Request request, const Budget& budget, const Ask& ask) const
        -> decltype(ask(std::declval<const Solver&>(), request)) try {
        if (!suits_compilation(model())) return {};
        request.exact_only = true;
        return ask(*plan("compile", budget.progress()), budget.grant(request));
    } catch (const TooLarge&) {
        return {};
    } catch (const OutOfTime&) {
        return {};
    }

protected:
    AutoOptions options_;
    bool always_exact_;

private:
    const Registry* registry_;
    bool once_;
    mutable std::mutex mutex_;
    mutable SolverPtr tree_;
    mutable std::optional<SolverPtr> forest_;  // empty until it is known whether the model is one
};

}  // namespace factorix::detail
