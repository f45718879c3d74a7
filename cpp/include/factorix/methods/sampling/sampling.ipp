#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include <factorix/graph/independence.hpp>
#include <factorix/methods/compile/options.hpp>
#include <factorix/methods/jtree/options.hpp>
#include <factorix/methods/sampling/sampling.hpp>
#include <factorix/model/network.hpp>
#include <factorix/support/random.hpp>
#include <factorix/support/threads.hpp>

#ifndef FACTORIX_COMPILED
#include <factorix/methods/compile/solver.hpp>
#include <factorix/methods/jtree/solver.hpp>
#endif

namespace factorix {
namespace detail {

class ForwardSampler {
public:
    static constexpr std::size_t tile = 1024;  // rows drawn together, so that their parents stay in the cache

    /// Nothing unless the model is a network whose rows still sum to 1, which a write to a table may have undone.
    static std::optional<ForwardSampler> of(const Model& model) {
        if (!model.is_network()) return std::nullopt;
        ForwardSampler sampler(model);
        std::vector<bool> done(model.num_tables());
        for (Index i = 0; i < model.num_vars(); ++i) {
            if (!done[model.table_id(i)] && !sampler.accumulate(i)) return std::nullopt;
            done[model.table_id(i)] = true;
        }
        return sampler;
    }

    /// Draws variable i in `rows` rows, at most a tile. Variable j's states start at `first + j * count`.
    template <class Code>
    void draw(Index i, Code* first, std::size_t count, std::size_t rows, Random random) const {
        const double* table = &cumulative_[model_.table_offset(model_.table_id(i))];
        const std::size_t states = model_.states(i);
        Code* out = first + i * count;
        if (is_noisy(model_.kind(i))) {
            const bool largest = model_.kind(i) == TableKind::noisy_max;
            for (std::size_t r = 0; r < rows; ++r) out[r] = invert<Code>(table, states, random.uniform());
            table += states;
            for (const Index parent : model_.parents(i)) {
                const Code* given = first + parent * count;
                for (std::size_t r = 0; r < rows; ++r) {
                    const Code proposal = invert<Code>(table + given[r] * states, states, random.uniform());
                    out[r] = largest ? std::max(out[r], proposal) : std::min(out[r], proposal);
                }
                table += model_.states(parent) * states;
            }
            return;
        }
        std::size_t row_start[tile], stride = states;
        std::fill_n(row_start, rows, 0);
        for (const Index parent : model_.scope(i)) {
            if (parent == i) continue;
            const Code* given = first + parent * count;
            for (std::size_t r = 0; r < rows; ++r) row_start[r] += given[r] * stride;
            stride *= model_.states(parent);
        }
        const auto fill = [&](auto known) {
            for (std::size_t r = 0; r < rows; ++r) out[r] = invert<Code>(table + row_start[r], known, random.uniform());
        };
        if (states == 2) return fill(std::integral_constant<std::size_t, 2>{});
        if (states == 3) return fill(std::integral_constant<std::size_t, 3>{});
        fill(states);
    }

private:
    explicit ForwardSampler(const Model& model) : model_(model), cumulative_(model.numbers().size()) {}

    /// The first state whose cumulative probability exceeds u, by a bisection with no branch to mispredict.
    template <class Code>
    static Code invert(const double* cumulative, std::size_t states, double u) {
        std::size_t low = 0;
        for (; states > 1; states -= states / 2) low += cumulative[low + states / 2 - 1] <= u ? states / 2 : 0;
        return static_cast<Code>(low);
    }

    /// Stores the cumulative sums of variable i's rows, each contiguous, and returns whether all of them reach 1.
    bool accumulate(Index i) {
        const bool dense = model_.kind(i) == TableKind::dense;
        if (!dense && !is_noisy(model_.kind(i))) return false;
        const Span<const double> table = model_.table(i);
        const AxisView axis(table.size(), dense ? stride_of(model_, i, i) : 1, model_.states(i));
        double* out = &cumulative_[model_.table_offset(model_.table_id(i))];
        constexpr double rounding = 1e-9;  // far less than any number of draws could show
        bool reach_1 = true;
        axis.each_row([&](std::size_t first) {
            double total = 0;
            for (std::size_t s = 0; s < axis.states; ++s) out[s] = total += table[first + s * axis.stride];
            reach_1 = reach_1 && std::abs(total - 1) <= rounding;
            // The last possible state now ends at exactly 1, so no zero after it is ever drawn.
            for (std::size_t s = 0; s < axis.states; ++s) *out++ /= total;
        });
        return reach_1;
    }

    Model model_;
    Buffer<double> cumulative_;
};

/// The network over `kept`, which are sorted and include their own ancestors, and the findings as it numbers them.
inline std::pair<Model, Findings> ancestral_part(const Model& network, Span<const Index> kept, Findings findings) {
    if (kept.size() == network.num_vars()) return {network, std::move(findings)};
    std::vector<Index> position(network.num_vars()), scope;
    for (Index k = 0; k < kept.size(); ++k) position[kept[k]] = k;
    ModelBuilder builder{VarSet(network.vars_at(kept))};
    Names names;
    for (const Index i : kept) {
        scope.clear();
        for (const Index j : network.scope(i)) scope.push_back(position[j]);
        builder.copy_factor(network, i, scope);
        names.variables.push_back(network.name(i));
    }
    for (auto& observed : findings.observed) observed.first = position[observed.first];
    for (auto& likelihood : findings.likelihoods) likelihood.first = position[likelihood.first];
    return {std::move(builder).build().annotated(std::move(names), true), std::move(findings)};
}

/// The variables that inference must draw: in a network the ancestors of the findings, and otherwise all.
inline VariableMask posterior_variables(const Model& model, const Findings& findings, bool network) {
    std::vector<Index> known;
    known.reserve(findings.observed.size());
    for (const auto& observed : findings.observed) known.push_back(observed.first);
    for (const auto& likelihood : findings.likelihoods) known.push_back(likelihood.first);
    return network ? ancestors(model, known) : VariableMask(model.num_vars(), 1);
}

template <class ExactEngine, class Options>
std::vector<State> draws_by(const Model& model, std::size_t count, Request request, const CommonOptions& common) {
    Options options;
    static_cast<CommonOptions&>(options) = common;
    const SolverPtr solver = ExactEngine(model, options, request.progress).prepare(request);
    return solver->sample(count, request).value();
}

/// Draws of every variable, one full assignment after another: by a junction tree, or else by search if that suits.
inline std::vector<State> exact_draws(const Model& model, std::size_t count, Findings findings,
                                      const CommonOptions& common, const Progress& progress) {
    const Request request = request_for(std::move(findings), progress);
    try {
        return draws_by<JunctionTree, JunctionTreeOptions>(model, count, request, common);
    } catch (const TooLarge&) {
        if (!suits_compilation(model)) throw;
        return draws_by<Compile, CompileOptions>(model, count, request, common);
    }
}

/// `Code` is an integer type that holds every state.
template <class Code>
Buffer<Code> sample_as(const Model& model, std::size_t count, const Findings& findings, const CommonOptions& common,
                       const Progress& caller) {
    constexpr std::size_t tile = ForwardSampler::tile;
    const Progress progress = caller.within(common.time_limit);
    const std::optional<ForwardSampler> forward = ForwardSampler::of(model);
    const VariableMask inferred = posterior_variables(model, findings, forward.has_value());
    std::vector<Index> kept, rest;
    for (Index i = 0; i < model.num_vars(); ++i) {
        if (inferred[i] != 0) kept.push_back(i);
    }
    for (const Index i : forward ? topological_order(model) : std::vector<Index>{}) {
        if (inferred[i] == 0) rest.push_back(i);
    }
    const std::size_t row_bytes = model.num_vars() * sizeof(Code) + kept.size() * sizeof(State);
    common.memory_limit.require(static_cast<double>(count) * static_cast<double>(row_bytes), "the sample");
    std::vector<State> drawn;
    if (!kept.empty()) {
        auto [part, known] = ancestral_part(model, kept, findings);
        drawn = exact_draws(part, count, std::move(known), common, progress);
    }
    Buffer<Code> out(count * model.num_vars());
    const std::uint64_t seed = Random(common.seed, ~std::uint64_t{0}).bits();  // apart from the method's own streams
    const auto draw_tile = [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
        const auto check = [&](std::size_t step) {
            constexpr std::size_t columns_a_check = 256;  // about a millisecond
            if (step % columns_a_check != 0) return;
            progress.report("samples", static_cast<double>(begin), static_cast<double>(count));
            if (progress.out_of_time()) throw OutOfTime("the time limit ran out before every sample was drawn");
        };
        for (std::size_t k = 0; k < kept.size(); ++k) {
            check(k);
            Code* column = &out[kept[k] * count];
            for (std::size_t r = begin; r < end; ++r) column[r] = static_cast<Code>(drawn[r * kept.size() + k]);
        }
        for (std::size_t k = 0; k < rest.size(); ++k) {
            check(k);
            const Index i = rest[k];
            forward->draw(i, &out[begin], count, end - begin, Random(seed, begin / tile * model.num_vars() + i));
        }
    };
    if (!out.empty()) parallel_ranges(count, tile, common.threads, draw_tile, progress);
    return out;
}

FACTORIX_API Buffer<std::int8_t> sample_bytes(const Model& model, std::size_t count, const Findings& findings,
                                              const CommonOptions& options, const Progress& progress) {
    return sample_as<std::int8_t>(model, count, findings, options, progress);
}

FACTORIX_API Buffer<std::int32_t> sample_states(const Model& model, std::size_t count, const Findings& findings,
                                                const CommonOptions& options, const Progress& progress) {
    return sample_as<std::int32_t>(model, count, findings, options, progress);
}

}  // namespace detail

FACTORIX_API Samples sample(const FactorGraph& graph, std::size_t count, const Evidence& evidence,
                            const CommonOptions& options, const Progress& progress) {
    const Findings findings = detail::resolve(evidence, graph);
    return {graph, count, detail::sample_states(graph.snapshot(), count, findings, detail::checked(options), progress)};
}

}  // namespace factorix
