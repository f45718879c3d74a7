// Independent, exact draws from a model or its posterior.
// In a network, only the ancestors of the evidence need inference: an exact method draws those. Every other variable
// is then drawn from its own table given its parents (M. Henrion, UAI 1986), whatever the network's treewidth.
#pragma once
#include <cstdint>

#include <factorix/infer/solver.hpp>
#include <factorix/model/factor_graph.hpp>
#include <factorix/support/linkage.hpp>

namespace factorix {

/// Draws of every variable of a model.
class Samples {
public:
    /// `states` has all of the first variable's draws, then all of the second's, and so on.
    Samples(Topology model, std::size_t count, Buffer<std::int32_t> states)
        : model_(std::move(model)), count_(count), states_(std::move(states)) {}

    std::size_t size() const { return count_; }
    /// The state of `var` in each draw.
    Span<const std::int32_t> operator[](Var var) const { return {column(model_.index_of(var)), count_}; }

    /// The draws as data to learn from, or as a batch of evidence. It borrows their memory.
    Cases cases() const& {
        Cases all;
        all.rows = count_;
        for (Index i = 0; i < model_.num_vars(); ++i) all.columns.push_back({i, column(i)});
        return all;
    }
    Cases cases() const&& = delete;

private:
    const std::int32_t* column(Index i) const { return states_.data() + i * count_; }

    Topology model_;
    std::size_t count_;
    Buffer<std::int32_t> states_;
};

/// `count` draws given `evidence`. The same `options.seed` gives the same draws, on any number of threads.
FACTORIX_API Samples sample(const FactorGraph& graph, std::size_t count, const Evidence& evidence = {},
                            const CommonOptions& options = {}, const Progress& progress = {});

namespace detail {

/// The same by index, laid out as in `Samples`. The first is for variables of at most 127 states.
FACTORIX_API Buffer<std::int8_t> sample_bytes(const Model& model, std::size_t count, const Findings& findings,
                                              const CommonOptions& options, const Progress& progress);
FACTORIX_API Buffer<std::int32_t> sample_states(const Model& model, std::size_t count, const Findings& findings,
                                                const CommonOptions& options, const Progress& progress);

}  // namespace detail
}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/methods/sampling/sampling.ipp>
#endif
