// What is left of a model for one question. In turn it loses: barren factors, which sum to 1 over a variable that
// nothing else needs (R. Shachter, 1986); impossible states; variables with one state left; and components that hold
// no wanted variable, provided that they have no zero, for then they cannot make the evidence impossible.
#pragma once
#include <cmath>
#include <optional>
#include <vector>

#include <factorix/graph/spanning_tree.hpp>
#include <factorix/methods/jtree/state_lists.hpp>
#include <factorix/model/network.hpp>

namespace factorix::detail::jtree {

enum class QuestionKind : std::uint8_t {
    marginals,       ///< Of `vars`, or of all.
    factor_beliefs,  ///< Of every factor.
    joint,           ///< Over `vars`.
    assignment,      ///< Draws, or under `max` the best, over `vars` or all.
    any_findings,    ///< All marginals, with the findings given only at each run.
};

struct Question {
    QuestionKind kind = QuestionKind::marginals;
    bool max = false;
    Findings findings{};
    std::optional<std::vector<Index>> vars{};
    bool needs_log_z = false;  ///< Even where `vars` would let components be left out.

    /// Whether some variables are summed out and the others maximised.
    bool mixed() const { return kind == QuestionKind::assignment && vars; }
    bool same_findings(const Question& other) const {
        return findings.observed == other.findings.observed && findings.likelihoods == other.findings.likelihoods;
    }
    bool operator==(const Question& other) const {
        return kind == other.kind && max == other.max && vars == other.vars && needs_log_z == other.needs_log_z &&
               same_findings(other);
    }
};

class ExactProblem {
public:
    StateLists domains;
    /// Over the free variables. Its scopes, the leaves, are those of `factors`, of weights, and then any joint's.
    Hypergraph graph;
    std::vector<Index> factors;
    std::vector<Index>
        weight_leaf;  ///< For each variable of the model, the leaf that carries its findings, or `no_index`.
    std::vector<Index> model_var;  ///< Of each free variable.
    std::vector<Index> free_var;   ///< Of each variable of the model, or `no_index`.
    bool gives_log_z = true;       ///< False if a component was left out.

    ExactProblem(const Model& model, const Question& question, const Progress& progress)
        : active_(model.num_factors(), true), kept_(model.num_vars(), true) {
        if (question.vars && (!question.max || question.mixed())) drop_barren(model, question);
        domains = StateLists(model, question.findings, active_, progress);
        if (question.vars && !question.vars->empty() && !question.mixed() && !question.needs_log_z) {
            drop_components(model, *question.vars);
        }
        list_leaves(model, question, progress);
    }

private:
    void drop_barren(const Model& model, const Question& question) {
        std::vector<Index> needed = *question.vars;
        for (const auto& seen : question.findings.observed) needed.push_back(seen.first);
        for (const auto& soft : question.findings.likelihoods) needed.push_back(soft.first);
        for (const auto& [f, i] : barren_nodes(model, needed)) active_[f] = kept_[i] = false;
    }

    void drop_components(const Model& model, const std::vector<Index>& wanted) {
        std::vector<Index> anchor(model.num_factors(), no_index);  // one of each factor's free variables
        const auto joins = [&](Index f, Index i) {
            if (active_[f] && domains[i].size() > 1) anchor[f] = i;
            return anchor[f] == i;
        };
        DisjointSets parts = connected_sets(model, joins, [](Index /*on a cycle*/) {});
        std::vector<bool> needed(model.num_vars());
        for (const Index i : wanted) needed[parts.find(i)] = true;
        for (Index f = 0; f < model.num_factors(); ++f) {
            if (anchor[f] == no_index || needed[parts.find(anchor[f])]) continue;
            bool zero = false;
            const double nothing = model.zero_of_table(model.table_id(f));
            domains.each_entry(model.scope(f),
                               [&, table = model.table(f)](std::size_t at) { zero |= table[at] == nothing; });
            needed[parts.find(anchor[f])] = zero;
        }
        for (Index i = 0; i < model.num_vars(); ++i) {
            if (kept_[i] && domains[i].size() > 1 && !needed[parts.find(i)]) kept_[i] = gives_log_z = false;
        }
        for (Index f = 0; f < model.num_factors(); ++f)
            active_[f] = active_[f] && (anchor[f] == no_index || kept_[anchor[f]]);
    }

    void list_leaves(const Model& model, const Question& question, const Progress& progress) {
        const bool open = question.kind == QuestionKind::any_findings;
        free_var.assign(model.num_vars(), no_index);
        weight_leaf = free_var;
        model_var.reserve(model.num_vars());
        graph.states.reserve(model.num_vars());
        for (Index i = 0; i < model.num_vars(); ++i) {
            if (!kept_[i] || domains[i].size() == 1) continue;
            free_var[i] = graph.num_vars();
            model_var.push_back(i);
            graph.states.push_back(static_cast<State>(domains[i].size()));
        }
        std::vector<bool> covered(model.num_vars());
        const auto add_leaf = [&](Span<const Index> scope) {
            for (const Index i : scope) {
                covered[i] = true;
                if (free_var[i] != no_index) graph.scopes.push(free_var[i]);
            }
            graph.scopes.close();
        };
        factors.reserve(model.num_factors());
        graph.scopes.reserve(model.num_factors(), model.first_edge(model.num_factors()));
        for (Index f = 0; f < model.num_factors(); ++f) {
            progress.check_at(f);
            if (active_[f]) add_leaf(model.scope(factors.emplace_back(f)));
        }
        for (const auto& soft : question.findings.likelihoods) covered[soft.first] = false;
        for (Index i = 0; i < model.num_vars(); ++i) {
            if (!kept_[i] || (covered[i] && !open)) continue;
            weight_leaf[i] = graph.scopes.size();
            add_leaf({&i, 1});
        }
        if (question.kind == QuestionKind::joint) add_leaf(*question.vars);
    }

    std::vector<bool> active_, kept_;  ///< Factors and variables.
};

}  // namespace factorix::detail::jtree
