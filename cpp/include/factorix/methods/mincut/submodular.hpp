// The optimum of a binary submodular model, by one cut. It reads the model as it stands, since on an image any copy
// would take longer than the cut.
#pragma once
#include <atomic>
#include <numeric>
#include <optional>
#include <vector>

#include <factorix/infer/solver.hpp>
#include <factorix/methods/mincut/flow.hpp>
#include <factorix/scores/score_model.hpp>

namespace factorix::detail {

/// The logarithms of factors on at most two binary variables, the first fastest. It remembers the last table.
class BinaryLogs {
public:
    explicit BinaryLogs(const Model& model) : model_(model), listed_(model) {}

    FACTORIX_INLINE const double* of(Index f) {
        if (std::exchange(table_, model_.table_id(f)) == model_.table_id(f)) return logs_;
        return logs_ = model_.has_entries(f) ? listed_.of(f) : expand(f);
    }

private:
    const double* expand(Index f) {
        const Var axes[] = {{0, 2}, {1, 2}};
        const std::size_t arity = model_.scope(f).size();
        for (State at = 0; at < State{1} << arity; ++at) {
            const State x[] = {at % 2, at / 2};
            expanded_[at] = table_log_entry(model_.kind(f), model_.table(f), {axes, arity}, x);
        }
        return expanded_;
    }

    const Model& model_;
    TableLogs listed_;
    Index table_ = no_index;
    const double* logs_ = nullptr;
    double expanded_[4] = {};
};

/// Fills the nodes from `begin` to `end`, with arcs numbered like the model's edges. Returns false at the first factor
/// that is not a submodular pair, a single variable or a constant.
inline bool add_factors(const Model& model, FlowNetwork& network, Index begin, Index end) {
    network.clear(begin, end);
    const auto own = [=](Index i) { return i - begin < end - begin; };
    BinaryLogs logs(model);
    PairCut cut{};
    for (Index f = 0, count = model.num_factors(), table = no_index; f < count; ++f) {
        const Span<const Index> scope = model.scope(f);
        if (scope.size() > 2) return false;
        if (scope.empty() || !(own(scope[0]) || own(scope.back()))) continue;
        if (scope.size() == 1) {
            const double* t = logs.of(f);
            network.add_energy(scope[0], t[0] - t[1]);
            continue;
        }
        if (std::exchange(table, model.table_id(f)) != model.table_id(f)) {
            const double* t = logs.of(f);
            const PairEnergy e{-t[0], -t[2], -t[1], -t[3]};
            // A table without any coupling may look negative by the rounding of its logarithms.
            const double rounding = 8 * std::numeric_limits<double>::epsilon() * (1 + std::abs(t[0]) + std::abs(t[3]));
            if (rounding == infinity || e.coupling() < -rounding) return false;
            cut = PairCut::of(e);
        }
        const Index i = scope[0], j = scope[1], arc = (model.first_edge(f) + 1) / 2 * 2;
        if (own(i)) network.add_arc(arc, i, j, cut.first, cut.forward);
        if (own(j)) network.add_arc(arc + 1, j, i, cut.second, cut.backward);
    }
    return true;
}

/// Enough factors to repay waking a thread.
inline constexpr std::size_t factors_a_task = 1 << 12;

/// `Model::log_score`, on threads and with logarithms in vector lanes. It is not finite if a factor is zero.
inline double binary_log_score(const Model& model, const Assignment& x, std::size_t threads) {
    std::vector<double> parts(model.num_factors() / factors_a_task + 1, 0.0);
    parallel_ranges(model.num_factors(), factors_a_task, threads, [&](std::size_t begin, std::size_t end, std::size_t) {
        BinaryLogs logs(model);
        double part = 0;
        for (auto f = static_cast<Index>(begin); f < end; ++f) {
            const Span<const Index> scope = model.scope(f);
            part += logs.of(f)[scope.empty() ? 0 : x[scope[0]] + (scope.size() == 2 ? 2 * x[scope[1]] : 0)];
        }
        parts[begin / factors_a_task] = part;
    });
    return std::accumulate(parts.begin(), parts.end(), 0.0);
}

/// Nothing unless the model is binary and submodular, and the cut fits the memory and the time.
inline std::optional<Optimum> submodular_optimum(const Model& model, const Request& request,
                                                 const CommonOptions& common) {
    constexpr double time_share = 0.7;  // the rest is for another way to an answer
    const Index count = model.num_vars();
    const Index edges = model.first_edge(model.num_factors()), most_pairs = std::min(model.num_factors(), edges / 2);
    if (model.total_states() != 2 * std::size_t{count} ||
        std::any_of(model.vars().begin(), model.vars().end(), [](Var var) { return var.states != 2; }) ||
        !common.memory_limit.allows(FlowNetwork::bytes(count, most_pairs)))
        return std::nullopt;
    const Progress progress = request.progress.within(time_share * request.progress.seconds_left());
    FlowNetwork network(count, edges / 2 + 1);
    // Each node gets its arcs in the same order, however the nodes are shared out.
    const std::size_t tasks = std::min(thread_count(common.threads), 1 + model.num_factors() / factors_a_task);
    std::atomic<bool> submodular{true};
    parallel_ranges(count, count / tasks + 1, tasks, [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
        if (!add_factors(model, network, static_cast<Index>(begin), static_cast<Index>(end))) submodular = false;
    });
    if (!submodular) return std::nullopt;
    const Findings& findings = request.findings;
    for (const auto& [i, state] : findings.observed) network.add_energy(i, state == 0 ? infinity : -infinity);
    for (const auto& [i, weights] : findings.likelihoods)
        network.add_energy(i, std::log(weights[0]) - std::log(weights[1]));
    if (!network.solve(common.threads, progress)) return std::nullopt;

    Optimum best;
    best.info = {"mincut", true, true, 1};
    best.optimal = true;
    Assignment& x = best.assignment;
    x.resize(count);
    for (Index i = 0; i < count; ++i) x[i] = network.with_sink(i) ? 1 : 0;
    double score = binary_log_score(model, x, common.threads);
    for (const auto& [i, weights] : findings.likelihoods) score += std::log(weights[x[i]]);
    if (!std::isfinite(score)) throw ImpossibleEvidence();  // a constant factor is zero
    best.log_score = best.upper_bound = score;
    return best;
}

}  // namespace factorix::detail
