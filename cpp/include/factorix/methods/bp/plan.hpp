// The part of a message-passing plan that is the same for every number type: the order of updates.
// Factors of one variable are folded into its prior. Tree-shaped parts are peeled off, leaves first: one pass inwards
// and one outwards settle them, however deep they are. Only the loopy core that remains is iterated.
#pragma once
#include <utility>
#include <vector>

#include <factorix/graph/colouring.hpp>
#include <factorix/methods/bp/deadline.hpp>
#include <factorix/methods/bp/options.hpp>
#include <factorix/methods/bp/shape.hpp>
#include <factorix/methods/bp/weights.hpp>

namespace factorix::detail::bp {

class MessagePlan {
public:
    /// `factor_weights` has one for each factor, or is empty if all are 1.
    MessagePlan(Model source, const BpOptions& settings, std::vector<double> factor_weights, const Progress& progress)
        : model(std::move(source)), options(settings), weights(std::move(factor_weights)) {
        if (model.total_states() >= no_index) throw TooLarge("message passing takes fewer than 2^32 states in all");
        options.memory_limit.require(static_cast<double>(sizeof(Wide) * model.total_states()), "message passing");
        options.damping = std::max(options.damping, least_damping(model, weights));
        std::vector<Index> core = survey(progress);
        if (options.schedule != Schedule::parallel) add_stages(peel(core, progress), true, progress);
        tree_stages = stages.size();
        add_stages(core, options.schedule == Schedule::sequential, progress);
    }

    double weight(Index f) const { return weights.empty() ? 1 : weights[f]; }
    bool is_forest() const { return tree_stages == stages.size(); }
    /// Whether factors are picked one by one as the run goes, so that they cannot share a vector.
    bool picks_factors() const {
        return options.schedule == Schedule::random || options.schedule == Schedule::residual;
    }

    Model model;
    BpOptions options;
    std::vector<double> weights;
    /// The factors of two or more variables, in the order of their updates. Those of one stage share no variable.
    Classes stages;
    std::size_t tree_stages = 0;  ///< These come first, and lead inwards.
    bool binary_pairwise = true;
    bool has_noisy_max = false, has_parity = false;
    bool approximate_maxima = false;  ///< See `is_large_noisy_max`.

private:
    /// Returns the factors of two or more variables, and notes what kinds there are.
    std::vector<Index> survey(const Progress& progress) {
        for (const Var var : model.vars()) binary_pairwise = binary_pairwise && var.states == 2;
        std::size_t count = 0;
        for (Index f = 0; f < model.num_factors(); ++f) count += model.scope(f).size() > 1 ? 1 : 0;
        stages.items.reserve(count);  // before the temporary lists, or it would pin their memory in the heap
        std::vector<Index> linking;
        linking.reserve(count);
        for (Index f = 0; f < model.num_factors(); ++f) {
            require_time(progress, f);
            if (model.scope(f).size() < 2) continue;
            linking.push_back(f);
            binary_pairwise = binary_pairwise && model.scope(f).size() == 2;
            if (!model.has_structured()) continue;
            has_parity = has_parity || model.plain_kind(f) == TableKind::parity;
            if (!is_noisy(model.kind(f))) continue;
            has_noisy_max = true;
            approximate_maxima = approximate_maxima || is_large_noisy_max(model, f);
        }
        return linking;
    }

    /// Takes from `core`, and returns in order, the factors of weight 1 that hang on to the rest by one variable.
    std::vector<Index> peel(std::vector<Index>& core, const Progress& progress) const {
        struct Links {
            Index count = 0;
            Index factors = 0;  // their exclusive or, which names the last one left
        };
        std::vector<Links> links(model.num_vars());
        for (const Index f : core) {
            require_time(progress, f);
            for (const Index i : model.scope(f)) links[i] = {links[i].count + 1, links[i].factors ^ f};
        }
        std::vector<Index> peeled;
        if (std::none_of(links.begin(), links.end(), [](Links l) { return l.count == 1; })) return peeled;

        peeled.reserve(core.size());
        std::vector<Index> holds(model.num_factors(), 0);  // variables that a factor shares with others
        const auto is_leaf = [&](Index f) { return holds[f] <= 1 && weight(f) == 1; };
        for (const Index f : core) {
            require_time(progress, f);
            for (const Index i : model.scope(f)) holds[f] += links[i].count > 1 ? 1 : 0;
            if (is_leaf(f)) peeled.push_back(f);
        }
        for (std::size_t next = 0; next < peeled.size(); ++next) {
            require_time(progress, next);
            const Index f = peeled[next];
            for (const Index i : model.scope(f)) {
                links[i] = {links[i].count - 1, links[i].factors ^ f};
                const Index last = links[i].factors;
                if (links[i].count == 1 && --holds[last] == 1 && is_leaf(last)) peeled.push_back(last);
            }
        }
        core.erase(std::remove_if(core.begin(), core.end(), is_leaf), core.end());
        return peeled;
    }

    void add_stages(const std::vector<Index>& factors, bool keep_order, const Progress& progress) {
        if (factors.empty()) return;
        const auto scope = [&](Index k) {
            require_time(progress, k);
            return model.scope(factors[k]);
        };
        const Classes colours =
            group_by(keep_order ? order_preserving_colouring(factors.size(), model.num_vars(), scope)
                                : greedy_colouring(factors.size(), model.num_vars(), scope));
        const Index before = stages.starts.back();
        stages.starts.reserve(stages.starts.size() + colours.size());
        for (std::size_t c = 1; c <= colours.size(); ++c) stages.starts.push_back(before + colours.starts[c]);
        for (const Index k : colours.items) stages.items.push_back(factors[k]);
    }
};

/// For each state, the product of the factors over its variable alone; and last, that of the factors over none.
inline Buffer<Wide> folded_priors(const Model& model, const Progress& progress) {
    Buffer<Wide> priors(model.total_states() + 1, Wide(1));
    std::vector<Wide> entries;
    for (Index f = 0; f < model.num_factors(); ++f) {
        const Span<const Index> scope = model.scope(f);
        require_time(progress, f);
        if (scope.size() > 1) continue;
        Wide* prior = scope.empty() ? &priors.back() : &priors[model.state_offset(scope[0])];
        const bool dense = model.kind(f) == TableKind::dense;
        if (!dense) {
            require_time(progress);
            wide_table(model, f, entries);
        }
        const double* table = model.table(f).data();
        for (State s = 0; s < (scope.empty() ? 1 : model.states(scope[0])); ++s)
            prior[s] *= dense ? table[s] : entries[s];
    }
    return priors;
}

}  // namespace factorix::detail::bp
