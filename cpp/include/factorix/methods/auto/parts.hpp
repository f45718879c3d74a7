// A model as independent parts. Barren factors are dropped, and observed variables cut the rest into components. Each
// part is a model of its own, with whole factors and a copy of each observed variable that they touch.
#pragma once
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/graph/clusters.hpp>
#include <factorix/graph/spanning_tree.hpp>
#include <factorix/infer/solver.hpp>
#include <factorix/methods/auto/policy.hpp>
#include <factorix/model/builder.hpp>
#include <factorix/model/network.hpp>

namespace factorix::detail {

struct Part {
    Model model;
    std::vector<Index> vars, factors;  ///< Of the whole, in ascending order.

    /// The index here of variable i of the whole, or `no_index`.
    Index local(Index i) const { return position(vars, i); }
    Index local_factor(Index f) const { return position(factors, f); }

private:
    static Index position(const std::vector<Index>& sorted, Index wanted) {
        const auto found = std::lower_bound(sorted.begin(), sorted.end(), wanted);
        return found != sorted.end() && *found == wanted ? static_cast<Index>(found - sorted.begin()) : no_index;
    }
};

/// All forests form one part, and so do all small components and the observed variables. Each other component is one.
class Partition {
public:
    /// `observed` variables cut the graph. With `needed`, factors that are barren for those variables are dropped.
    Partition(const Model& model, const std::vector<Index>& observed, const std::optional<std::vector<Index>>& needed)
        : var_part(model.num_vars(), small_part), factor_part(model.num_factors(), small_part), cut_(model.num_vars()) {
        for (const Index i : observed) cut_[i] = true;
        bool pruned = false;
        if (needed) {
            for (const auto& [f, i] : barren_nodes(model, *needed)) {
                var_part[i] = factor_part[f] = no_index;
                pruned = true;
            }
        }
        std::vector<bool> on_cycles(model.num_vars());  // some variable of each component that has one
        const auto joins = [&](Index f, Index i) { return factor_part[f] != no_index && !cut_[i]; };
        DisjointSets components = connected_sets(model, joins, [&](Index i) { on_cycles[i] = true; });
        Index roots = 0;
        for (Index i = 0; i < model.num_vars(); ++i) roots += !cut_[i] && components.find(i) == i ? 1 : 0;
        if (roots <= 1 && !pruned) return;
        const std::vector<bool> has_free = assign(model, components, on_cycles);
        if (pruned || std::count(has_free.begin(), has_free.end(), true) > 1) build(model, has_free.size());
    }

    /// There are none if the model is all of one piece. The smaller come first.
    std::vector<Part> parts;
    /// The part that answers for each variable and factor; `no_index` if it was dropped.
    std::vector<Index> var_part, factor_part;

    /// Part p's share of a question. An observation goes wherever its variable does, and a likelihood counts once.
    Request narrowed(const Request& whole, const Assignment& seen, Index p) const {
        const Part& part = parts[p];
        Request own = request_for({}, whole.progress);
        own.exact_only = whole.exact_only;
        own.deterministic = whole.deterministic;
        own.maximise = whole.maximise;
        if (whole.query) own.query.emplace();
        for (Index k = 0; k < part.vars.size(); ++k) {
            const Index i = part.vars[k];
            if (seen[i] != unobserved) own.findings.observed.emplace_back(k, seen[i]);
            if (!whole.initial.empty()) own.initial.push_back(whole.initial[i]);
            if (whole.query && var_part[i] == p && std::binary_search(whole.query->begin(), whole.query->end(), i))
                own.query->push_back(k);
        }
        for (const auto& [i, weights] : whole.findings.likelihoods) {
            if (var_part[i] == p) own.findings.likelihoods.emplace_back(part.local(i), weights);
        }
        return own;
    }

private:
    static constexpr Index small_part = 0, forest_part = 1;

    Index first_free(const Model& model, Index f) const {
        const Span<const Index> scope = model.scope(f);
        const Index* found = std::find_if(scope.begin(), scope.end(), [&](Index i) { return !cut_[i]; });
        return found == scope.end() ? no_index : *found;
    }

    /// Fills in `var_part` and `factor_part`, and returns which parts have an unobserved variable.
    std::vector<bool> assign(const Model& model, DisjointSets& components, std::vector<bool> cyclic) {
        std::vector<float> bits(model.num_vars(), 0);  // at each component's root
        for (Index i = 0; i < model.num_vars(); ++i) {
            const Index root = components.find(i);
            bits[root] += std::log2(static_cast<float>(model.states(i)));
            if (cyclic[i]) cyclic[root] = true;
        }
        std::vector<Index> large;
        for (Index i = 0; i < model.num_vars(); ++i) {
            if (cyclic[i] && bits[i] > policy::small_bits) large.push_back(i);
        }
        std::sort(large.begin(), large.end(),
                  [&](Index a, Index b) { return std::pair(bits[a], a) < std::pair(bits[b], b); });
        for (Index k = 0; k < large.size(); ++k) var_part[large[k]] = forest_part + 1 + k;
        std::vector<bool> has_free(forest_part + 1 + large.size());
        for (Index i = 0; i < model.num_vars(); ++i) {
            if (var_part[i] == no_index || cut_[i]) continue;
            const Index root = components.find(i);  // the lowest of its component, so it came first
            var_part[i] = cyclic[root] ? var_part[root] : forest_part;
            has_free[var_part[i]] = true;
        }
        for (Index f = 0; f < model.num_factors(); ++f) {
            const Index first = factor_part[f] == no_index ? no_index : first_free(model, f);
            if (first != no_index) factor_part[f] = var_part[first];
        }
        return has_free;
    }

    void build(const Model& model, std::size_t count) {
        parts.resize(count);
        for (Index i = 0; i < model.num_vars(); ++i) {
            if (var_part[i] != no_index) parts[var_part[i]].vars.push_back(i);
        }
        for (Index f = 0; f < model.num_factors(); ++f) {
            if (factor_part[f] == no_index) continue;
            Part& part = parts[factor_part[f]];
            part.factors.push_back(f);
            for (const Index i : model.scope(f)) {
                if (cut_[i]) part.vars.push_back(i);
            }
        }
        std::vector<Index> local(model.num_vars()), scope;
        std::vector<std::pair<const Part*, Index>> copies(model.num_tables());
        for (Part& part : parts) {
            as_set(part.vars);
            for (Index k = 0; k < part.vars.size(); ++k) local[part.vars[k]] = k;
            ModelBuilder builder{VarSet(model.vars_at(part.vars))};
            for (const Index f : part.factors) {
                scope.clear();
                for (const Index i : model.scope(f)) scope.push_back(local[i]);
                // Each builder's own record of copies would be as long as the whole model, for each of many parts.
                auto& [copied_for, table] = copies[model.table_id(f)];
                if (std::exchange(copied_for, &part) != &part) table = builder.add_table(model.table(f), model.kind(f));
                builder.add_factor(scope, table);
            }
            part.model = std::move(builder).build();
        }
    }

    std::vector<bool> cut_;
};

}  // namespace factorix::detail
