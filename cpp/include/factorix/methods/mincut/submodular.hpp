// The optimum of a binary submodular model, by one cut. It reads the model as it stands, since on an image any copy
// would take longer than the cut.
#pragma once
#include <optional>

#include <factorix/infer/solver.hpp>
#include <factorix/methods/mincut/flow.hpp>
#include <factorix/scores/score_model.hpp>

namespace factorix::detail {

/// The logarithms of factors on at most two binary variables, the first fastest. It remembers the last table.
class BinaryLogs {
public:
    explicit BinaryLogs(const Model& model) : model_(model), listed_(model) {}

    const double* of(Index f) {
        if (std::exchange(table_, model_.table_id(f)) == model_.table_id(f)) return logs_;
        if (model_.has_entries(f)) return logs_ = listed_.of(f);
        const Var axes[] = {{0, 2}, {1, 2}};
        expand_log_table(model_.kind(f), model_.table(f), {axes, model_.scope(f).size()}, expanded_);
        return logs_ = expanded_;
    }

private:
    const Model& model_;
    TableLogs listed_;
    Index table_ = no_index;
    const double* logs_ = nullptr;
    double expanded_[4] = {};
};

/// Returns false at the first factor that is not a submodular pair, a single variable or a constant.
inline bool add_factors(const Model& model, FlowNetwork& network) {
    BinaryLogs logs(model);
    PairCut cut{};
    for (Index f = 0, table = no_index; f < model.num_factors(); ++f) {
        const Span<const Index> scope = model.scope(f);
        if (scope.size() > 2) return false;
        const double* t = logs.of(f);
        if (scope.size() == 1) network.add_energy(scope[0], t[0] - t[1]);
        if (scope.size() < 2) continue;
        if (std::exchange(table, model.table_id(f)) != model.table_id(f)) {
            const PairEnergy e{-t[0], -t[2], -t[1], -t[3]};
            // A table without any coupling may look negative by the rounding of its logarithms.
            const double rounding = 8 * std::numeric_limits<double>::epsilon() * (1 + std::abs(t[0]) + std::abs(t[3]));
            if (rounding == infinity || e.coupling() < -rounding) return false;
            cut = PairCut::of(e);
        }
        network.add_pair(scope[0], scope[1], cut);
    }
    return true;
}

/// Nothing unless the model is binary and submodular, and the cut fits the memory and the time.
inline std::optional<Optimum> submodular_optimum(const Model& model, const Request& request,
                                                 const CommonOptions& common) {
    constexpr double time_share = 0.7;  // the rest is for another way to an answer
    const Index count = model.num_vars();
    const std::size_t most_pairs =
        std::min<std::size_t>(model.num_factors(), model.first_edge(model.num_factors()) / 2);
    if (model.total_states() != 2 * std::size_t{count} ||
        std::any_of(model.vars().begin(), model.vars().end(), [](Var var) { return var.states != 2; }) ||
        !common.memory_limit.allows(FlowNetwork::bytes(count, static_cast<double>(most_pairs))))
        return std::nullopt;
    const Progress progress = request.progress.within(time_share * request.progress.seconds_left());
    FlowNetwork network(count, most_pairs);
    if (!add_factors(model, network)) return std::nullopt;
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
    BinaryLogs logs(model);
    CompensatedSum score;
    for (Index f = 0; f < model.num_factors(); ++f) {
        const Span<const Index> scope = model.scope(f);
        score.add(logs.of(f)[scope.empty() ? 0 : x[scope[0]] + (scope.size() == 2 ? 2 * x[scope[1]] : 0)]);
    }
    for (const auto& [i, weights] : findings.likelihoods) score.add(std::log(weights[x[i]]));
    if (!std::isfinite(score.total)) throw ImpossibleEvidence();  // a constant factor is zero
    best.log_score = best.upper_bound = score.total;
    return best;
}

}  // namespace factorix::detail
