// The optimum of a binary submodular model, by one cut. It reads the model as it stands, since on an image any copy
// would take longer than the cut.
#pragma once
#include <array>
#include <atomic>
#include <numeric>
#include <optional>
#include <vector>

#include <factorix/infer/solver.hpp>
#include <factorix/methods/mincut/flow.hpp>
#include <factorix/methods/mincut/lattice.hpp>
#include <factorix/model/log_terms.hpp>

namespace factorix::detail {

/// The logarithms of factors on at most two binary variables, the first fastest.
class BinaryLogs {
public:
    /// `logs` are those of the model's numbers.
    BinaryLogs(const Model& model, const Buffer<double>& logs) : model_(model), logs_(logs.data()) {}

    /// Valid until the next call.
    FACTORIX_INLINE const double* of(Index f) {
        const Index table = model_.table_id(f);
        if (table == expanded_table_) return expanded_.data();
        const double* own = logs_ + model_.table_offset(table);
        const TableKind kind = model_.table_kind(table);
        if (kind == TableKind::dense || kind == TableKind::log_dense) return own;
        expanded_table_ = table;
        if (traits(kind).plain != TableKind::potts) return expand(f);
        expanded_ = {own[0], own[1], own[1], own[0]};
        return expanded_.data();
    }

private:
    const double* expand(Index f) {
        const Var axes[] = {{0, 2}, {1, 2}};
        const std::size_t arity = model_.scope(f).size();
        for (State at = 0; at < State{1} << arity; ++at) {
            const State x[] = {at % 2, at / 2};
            expanded_[at] = table_log_entry(model_.kind(f), model_.table(f), {axes, arity}, x);
        }
        return expanded_.data();
    }

    const Model& model_;
    const double* logs_;
    Index expanded_table_ = no_index;
    std::array<double, 4> expanded_{};
};

/// The variables of the pair f, and of the pairs straight after it that share its table and come before `end`.
FACTORIX_INLINE Span<const Index> pairs_from(const Topology& model, Index f, Index end) {
    constexpr Index most_pairs = 256;  // enough to repay reading the table
    Index next = f + 1;
    while (next < end && next - f < most_pairs && model.table_id(next) == model.table_id(f)) ++next;
    // A structured table may be shared with factors on fewer variables.
    const bool all_pairs = model.first_edge(next) - model.first_edge(f) == 2 * (next - f);
    return {model.scope(f).data(), all_pairs ? 2 * std::size_t{next - f} : 2};
}

/// The differences between the two variables of each pair, if a `Lattice` with those would be at least half full; and
/// otherwise an empty list. Nothing if a factor has more variables.
inline std::optional<std::vector<Index>> lattice_offsets(const Topology& model) {
    constexpr std::size_t most_offsets = 13;  // those of a voxel's 26 neighbours
    std::array<Index, most_offsets + 1> offsets{};
    std::size_t found = 0, pairs = 0;
    for (Index f = 0, count = model.num_factors(), last = 0; f < count; ++f) {
        const Span<const Index> scope = model.scope(f);
        if (scope.size() > 2) return std::nullopt;
        if (scope.size() < 2) continue;
        ++pairs;
        const Index offset = scope[0] < scope[1] ? scope[1] - scope[0] : scope[0] - scope[1];
        if (std::exchange(last, offset) == offset || found > most_offsets) continue;
        offsets[found] = offset;
        std::size_t place = 0;
        while (offsets[place] != offset) ++place;
        found = std::max(found, place + 1);
    }
    if (found > most_offsets || found * model.num_vars() > 2 * pairs) found = 0;
    return std::vector<Index>(offsets.data(), offsets.data() + found);
}

/// Fills the nodes from `begin` to `end`, with arcs numbered like the model's edges. Returns false at the first pair
/// that is not submodular.
template <class Arcs>
bool add_factors(const Model& model, BinaryLogs logs, Arcs& arcs, Index begin, Index end) {
    arcs.clear(begin, end);
    const auto own = [=](Index i) { return i - begin < end - begin; };
    for (Index f = 0, count = model.num_factors(); f < count; ++f) {
        const Span<const Index> scope = model.scope(f);
        if (scope.size() < 2) {
            if (scope.empty() || !own(scope[0])) continue;
            const double* t = logs.of(f);
            arcs.excess[scope[0]] += t[0] - t[1];
            continue;
        }
        if (!own(scope[0]) && !own(scope[1])) continue;
        const PairEnergy e = PairEnergy::of(logs.of(f));
        // A table without any coupling may look negative by the rounding of its logarithms.
        const double rounding = 8 * std::numeric_limits<double>::epsilon() * (1 + std::abs(e.e00) + std::abs(e.e11));
        if (rounding == infinity || e.coupling() < -rounding) return false;
        const PairCut cut = PairCut::of(e);
        const Span<const Index> ends = pairs_from(model, f, count);
        for (Index at = 0, arc = (model.first_edge(f) + 1) / 2 * 2; at < ends.size(); at += 2) {
            const Index i = ends[at], j = ends[at + 1];
            if (own(i)) arcs.add_arc(arc + at, i, j, cut.first, cut.forward);
            if (own(j)) arcs.add_arc(arc + at + 1, j, i, cut.second, cut.backward);
        }
        f += static_cast<Index>(ends.size() / 2 - 1);
    }
    return true;
}

/// Enough factors to repay waking a thread.
inline constexpr std::size_t factors_a_task = 1 << 12;

/// `Model::log_score`, on threads and from logarithms that are at hand. It is not finite if a factor is zero.
inline double binary_log_score(const Model& model, const BinaryLogs& shared, const Assignment& x, std::size_t threads) {
    std::vector<double> parts(model.num_factors() / factors_a_task + 1, 0.0);
    parallel_ranges(model.num_factors(), factors_a_task, threads, [&](std::size_t begin, std::size_t end, std::size_t) {
        BinaryLogs logs = shared;
        double part = 0;
        for (auto f = static_cast<Index>(begin); f < end; ++f) {
            const Span<const Index> scope = model.scope(f);
            const double* t = logs.of(f);
            if (scope.size() < 2) {
                part += t[scope.empty() ? 0 : x[scope[0]]];
                continue;
            }
            const Span<const Index> ends = pairs_from(model, f, static_cast<Index>(end));
            for (std::size_t at = 0; at < ends.size(); at += 2) part += t[x[ends[at]] + 2 * x[ends[at + 1]]];
            f += static_cast<Index>(ends.size() / 2 - 1);
        }
        parts[begin / factors_a_task] = part;
    });
    return std::accumulate(parts.begin(), parts.end(), 0.0);
}

/// Returns false unless every pair is submodular, and the cut ends in time.
template <class Arcs>
bool cut_model(const Model& model, const BinaryLogs& logs, const Request& request, std::size_t threads, Arcs arcs,
               MinimumCut& cut) {
    constexpr double time_share = 0.7;  // the rest is for another way to an answer
    const Progress progress = request.progress.within(time_share * request.progress.seconds_left());
    // Each node gets its arcs in the same order, however the nodes are shared out.
    const std::size_t tasks = std::min(thread_count(threads), 1 + model.num_factors() / factors_a_task);
    std::atomic<bool> submodular{true};
    const auto fill = [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
        if (!add_factors(model, logs, arcs, static_cast<Index>(begin), static_cast<Index>(end))) submodular = false;
    };
    parallel_ranges(model.num_vars(), model.num_vars() / tasks + 1, tasks, fill);
    if (!submodular) return false;
    each_log_finding(model, request.findings, [&](Index i, Span<const double> t) { arcs.excess[i] += t[0] - t[1]; });
    return cut.solve(arcs, threads, progress);
}

/// Nothing unless the model is binary and submodular, and the cut fits the memory and the time.
inline std::optional<Optimum> submodular_optimum(const Model& model, const Request& request,
                                                 const CommonOptions& common) {
    const Index count = model.num_vars();
    const Index edges = model.first_edge(model.num_factors()), most_pairs = std::min(model.num_factors(), edges / 2);
    const double bytes =
        MinimumCut::bytes(count, most_pairs) + static_cast<double>(sizeof(double) * model.numbers().size());
    if (std::any_of(model.vars().begin(), model.vars().end(), [](Var var) { return var.states != 2; }) ||
        !common.memory_limit.allows(bytes))
        return std::nullopt;
    std::optional<std::vector<Index>> offsets;
    Buffer<double> numbers;
    const auto survey = [&](std::size_t task, std::size_t /*worker*/) {
        if (task == 0) numbers = log_numbers(model);
        if (task == 1) offsets = lattice_offsets(model);
    };
    parallel_for(2, model.num_factors() < factors_a_task ? 1 : common.threads, survey);
    if (!offsets) return std::nullopt;
    const BinaryLogs logs(model, numbers);
    MinimumCut cut;
    const bool solved = offsets->empty()
                            ? cut_model(model, logs, request, common.threads, ArcLists(count, edges / 2 + 1), cut)
                            : cut_model(model, logs, request, common.threads, Lattice(count, *offsets), cut);
    if (!solved) return std::nullopt;

    Optimum best;
    best.info = {"mincut", true, true, 1};
    best.optimal = true;
    Assignment& x = best.assignment;
    x.resize(count);
    for (Index i = 0; i < count; ++i) x[i] = cut.with_sink(i) ? 1 : 0;
    double score = binary_log_score(model, logs, x, common.threads);
    for (const auto& [i, weights] : request.findings.likelihoods) score += std::log(weights[x[i]]);
    if (!std::isfinite(score)) throw ImpossibleEvidence();  // a constant factor is zero
    best.log_score = best.upper_bound = score;
    return best;
}

}  // namespace factorix::detail
