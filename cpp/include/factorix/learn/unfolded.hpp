// A model with structured factors, as one with dense tables that can be fitted, and the way back.
//   noisy-MAX, in a network   each proposal becomes a hidden variable with a table of its own, and a fixed chain takes
//                             their largest, so that EM fits the node's few parameters
//   Potts and parity          expanded, with the entries tied so that two weights are fitted, in a Markov network
//   any other                 expanded and fixed
// If any table is beyond the range of floats, all are held in logarithms, since the others may have to make up for it.
#pragma once
#include <algorithm>
#include <map>
#include <vector>

#include <factorix/learn/conditionals.hpp>
#include <factorix/model/transforms/lowering.hpp>

namespace factorix::detail::learn {

class Unfolded {
public:
    Unfolded(Model model, MemoryLimit limit)
        : folded_(std::move(model)), dense_(folded_), in_logs_(!folded_.is_network() && !folded_.fits_floats()) {
        if (folded_.has_structured()) unfold(limit);
    }

    /// Variables and factors keep their indices, and any further ones follow.
    const Model& model() const { return dense_; }

    /// The original model with the numbers of `fitted`, which has the topology of `model()`.
    Model folded(const Model& fitted) const {
        if (!folded_.has_structured()) return fitted;
        if (in_logs_) return folded_from_logs(fitted);
        Buffer<double> numbers = folded_.numbers();
        for (const auto& [from, to, length] : runs_) std::copy_n(&fitted.numbers()[from], length, &numbers[to]);
        return {folded_, std::move(numbers)};
    }

    EmOptions adapted(EmOptions options) const {
        for (const std::vector<TiedTable>& step : options.steps) require_dense(step);
        const std::vector<bool> is_fixed = tables_of(folded_, options.fixed);
        options.fixed.insert(options.fixed.end(), structured_.begin(), structured_.end());
        options.fixed.insert(options.fixed.end(), links_.begin(), links_.end());
        for (const auto& [table, proposals] : proposals_) {
            for (const Index i : proposals) {
                if (is_fixed[table]) {
                    options.fixed.push_back(i);
                } else if (!options.libdai) {
                    if (options.steps.empty()) options.steps.emplace_back();
                    options.steps[0].emplace_back(conditional_of(dense_, i)).keeps_zeros = true;
                }
            }
        }
        return options;
    }

    MarkovOptions adapted(MarkovOptions options) const {
        if (!proposals_.empty()) throw Unsupported("a network with noisy nodes is fitted by EM");
        require_dense(options.tied);
        for (const Feature& feature : options.features) {
            for (const auto& term : feature) require_dense(term.first);
        }
        std::vector<bool> done = tables_of(folded_, options.fixed);
        for (const Index f : structured_) {
            options.fixed.push_back(f);
            if (!has_two_values(f) || done[folded_.table_id(f)]) continue;
            done[folded_.table_id(f)] = true;
            const std::vector<Var> axes = folded_.vars_at(folded_.scope(f));
            const double which[] = {0, 1};
            std::vector<double> classes(dense_.table(f).size());
            expand_table(folded_.plain_kind(f), {which, 2}, axes, classes.data());
            std::vector<std::size_t> groups[2];
            for (std::size_t k = 0; k < classes.size(); ++k) {
                groups[classes[k] == 0 ? 0 : 1].push_back(dense_.table_offset(dense_.table_id(f)) + k);
            }
            for (auto& group : groups) {
                if (!group.empty()) options.equal_entries.push_back(std::move(group));
            }
        }
        return options;
    }

private:
    struct Run {
        std::size_t from, to, length;
    };

    /// Each table that was fitted is stored plainly if it now fits. Any other keeps every digit.
    Model folded_from_logs(const Model& fitted) const {
        std::map<std::size_t, Span<const double>> changed;  // by where they belong
        for (const auto& [from, to, length] : runs_) {
            const Span<const double> logs(&fitted.numbers()[from], length);
            if (!std::equal(logs.begin(), logs.end(), &dense_.numbers()[from])) changed.emplace(to, logs);
        }
        ModelBuilder builder(folded_.vars());
        for (Index t = 0; t < folded_.num_tables(); ++t) {
            const Span<const double> given(folded_.numbers().data() + folded_.table_offset(t), folded_.table_length(t));
            const auto found = changed.find(folded_.table_offset(t));
            if (found != changed.end() && found->second.size() == given.size()) {
                builder.add_log_table(found->second, folded_.table_kind(t));
            } else {
                builder.add_table(given, folded_.table_kind(t));
            }
        }
        for (Index f = 0; f < folded_.num_factors(); ++f)
            builder.add_factor(folded_.scope(f), folded_.table_id(f), folded_.given_scope(f));
        return std::move(builder).build().annotated(folded_.names(), false);
    }

    bool is_noisy_node(Index f) const { return folded_.is_network() && is_noisy(folded_.kind(f)); }
    bool has_two_values(Index f) const {
        return folded_.plain_kind(f) == TableKind::potts || folded_.plain_kind(f) == TableKind::parity;
    }

    void require_dense(Index f) const {
        if (folded_.has_entries(checked_factor(folded_, f))) return;
        throw Unsupported(concat("factor ", f, " is ", kind_name(folded_.kind(f)),
                                 ", so it has no table to tie, or to give a prior or a feature"));
    }
    void require_dense(const std::vector<TiedTable>& tables) const {
        for (const TiedTable& table : tables) {
            for (const TiedTable::Use& use : table.uses) require_dense(use.factor);
        }
    }

    /// A noisy node with m parents gets 2m + 1 variables: the leak, then each parent's proposal and the largest so far.
    void unfold(MemoryLimit limit) {
        std::vector<Var> vars = folded_.vars().list();
        std::vector<Index> last(folded_.num_factors());
        for (Index f = 0; f < folded_.num_factors(); ++f) {
            for (std::size_t k = 0; is_noisy_node(f) && k <= 2 * folded_.parents(f).size(); ++k) {
                if (vars.back().label == ~Label{0}) throw TooLarge("no label is left for an auxiliary variable");
                last[f] = static_cast<Index>(vars.size());
                vars.push_back({vars.back().label + 1, folded_.states(f)});
            }
        }
        ModelBuilder builder{VarSet(std::move(vars))};
        std::vector<Index> copied(folded_.num_tables(), no_index);
        for (Index f = 0; f < folded_.num_factors(); ++f) {
            if (!folded_.has_entries(f)) structured_.push_back(f);
            if (is_noisy_node(f)) {
                add_computed(builder, {last[f], f}, [](const Assignment& x) { return x[0] == x[1] ? 1 : 0; });
                continue;
            }
            Index& table = copied[folded_.table_id(f)];
            if (table == no_index)
                table = builder.add_table(expanded(f, limit), in_logs_ ? TableKind::log_dense : TableKind::dense);
            builder.add_factor(folded_.scope(f), table, folded_.given_scope(f));
        }
        std::map<std::size_t, Index> parameters;  // where a proposal's numbers belong, and its table
        for (const Index f : structured_) {
            if (is_noisy_node(f)) add_proposals(builder, f, last[f], parameters);
        }
        Names names = folded_.names();
        if (!names.variables.empty()) names.variables.resize(builder.vars().size(), "a noisy node's proposal");
        if (!names.states.empty()) names.states.resize(builder.vars().size());
        dense_ = std::move(builder).build().annotated(std::move(names), folded_.is_network());
        for (const auto& [to, table] : parameters)
            runs_.push_back({dense_.table_offset(table), to, dense_.table_length(table)});
        for (Index f = 0; f < folded_.num_factors(); ++f) {
            const std::size_t size = dense_.table(f).size();
            if (!folded_.has_entries(f) && !has_two_values(f)) continue;
            runs_.push_back(
                {dense_.table_offset(dense_.table_id(f)), folded_.table_offset(folded_.table_id(f)),
                 has_two_values(f) ? std::min<std::size_t>(2, size) : size});  // the first two entries differ
        }
    }

    Buffer<double> expanded(Index f, MemoryLimit limit) const {
        const std::vector<Var> axes = folded_.vars_at(folded_.scope(f));
        if (!folded_.has_entries(f))
            limit.require(bytes_per_fitted_entry * joint_states(axes), concat("expanding factor ", f, " for a fit"));
        Buffer<double> entries(table_size(axes));
        (in_logs_ ? expand_log_table : expand_table)(folded_.kind(f), folded_.table(f), axes, entries.data());
        return entries;
    }

    void add_proposals(ModelBuilder& builder, Index f, Index last, std::map<std::size_t, Index>& parameters) {
        const Span<const Index> scope = folded_.scope(f);
        std::size_t at = folded_.table_offset(folded_.table_id(f));
        const auto propose = [&](const std::vector<Index>& axes, std::size_t length) {
            const auto [place, fresh] = parameters.try_emplace(at, no_index);
            if (fresh) {
                place->second = builder.add_table({&folded_.numbers()[at], length});
                proposals_[folded_.table_id(f)].push_back(axes[0]);
            }
            builder.add_factor(axes, place->second, std::vector<Index>(axes.rbegin(), axes.rend()));
            at += length;
        };
        const bool largest_wins = folded_.kind(f) == TableKind::noisy_max;
        Index so_far = last - 2 * static_cast<Index>(scope.size() - 1);
        propose({so_far}, folded_.states(f));
        for (std::size_t a = 0; a + 1 < scope.size(); ++a, so_far += 2) {
            propose({so_far + 1, scope[a]}, std::size_t{folded_.states(f)} * folded_.states(scope[a]));
            add_computed(builder, {so_far, so_far + 1, so_far + 2}, [&](const Assignment& x) {
                return (largest_wins ? std::max(x[0], x[1]) : std::min(x[0], x[1])) == x[2] ? 1 : 0;
            });
            links_.push_back(so_far + 2);
        }
    }

    Model folded_, dense_;
    bool in_logs_;
    std::vector<Run> runs_;
    std::vector<Index> structured_, links_;
    /// For each noisy table, a variable for each of its proposals.
    std::map<Index, std::vector<Index>> proposals_;
};

}  // namespace factorix::detail::learn
