// A model in logarithms, as searches and bounds take it:  score(x) = constant + sum_i u_i(x_i) + sum_f t_f(x_f).
// A zero is minus infinity. A smoothness term between two many-state variables stays a short list of values by |a - b|.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include <factorix/graph/hypergraph.hpp>
#include <factorix/model/log_terms.hpp>
#include <factorix/scores/logs.hpp>

namespace factorix::detail {

struct ScoreTable {
    std::size_t offset = 0;
    /// 0 for a dense table, the first variable fastest. Otherwise the entry is number min(|a - b|, band), and the last
    /// of those numbers is the least.
    State band = 0;
    bool has_zeros = false;
};

struct ScoreModel {
    Hypergraph graph;  ///< Every scope has two or more variables, in ascending order.
    std::vector<ScoreTable> tables;
    std::vector<double> numbers;
    std::vector<std::size_t> offset{0};  ///< Of each variable's states.
    std::vector<double> unary;
    double constant = 0;
    IndexLists factors_of;
    State largest_domain = 1;

    Index num_vars() const { return graph.num_vars(); }
    Index num_factors() const { return graph.scopes.size(); }
    State states(Index i) const { return graph.states[i]; }
    Span<const Index> scope(Index f) const { return graph.scopes[f]; }
    const double* table(Index f) const { return &numbers[tables[f].offset]; }
    std::size_t dense_size(Index f) const { return static_cast<std::size_t>(graph.table_size(scope(f))); }
    Span<const double> entries(Index f) const {
        return {table(f), tables[f].band > 0 ? tables[f].band + std::size_t{1} : dense_size(f)};
    }
    Span<const double> unary_of(Index i) const { return {&unary[offset[i]], states(i)}; }
    std::size_t first_state(Index i) const { return offset[i]; }
    Span<const Index> factors_around(Index i) const { return factors_of[i]; }
    bool may_have_zeros(Index f) const { return tables[f].has_zeros; }
    static double zero(Index /*f*/) { return -infinity; }
    /// Whether factor f shares the table of the one before it.
    bool repeats_table(Index f) const { return f > 0 && tables[f].offset == tables[f - 1].offset; }
    State most_states() const { return largest_domain; }

    void add_variable(State count) {
        graph.states.push_back(count);
        largest_domain = std::max(largest_domain, count);
        offset.push_back(offset.back() + count);
        unary.resize(offset.back(), 0.0);
    }
    /// Call this after the last factor is added.
    void link() {
        factors_of = graph.scopes.transposed(num_vars());
        numbers.resize(numbers.size() + 8, 0.0);  // so that a vector may be read at any entry
    }

    bool has_zeros() const {
        return std::any_of(tables.begin(), tables.end(), [](const ScoreTable& t) { return t.has_zeros; });
    }

    /// The entries of all factors, were each one dense and on its own.
    double expanded_size() const {
        double total = 0;
        for (Index f = 0; f < num_factors(); ++f) total += graph.table_size(scope(f));
        return total;
    }

    double banded(Index f, State a, State b) const { return table(f)[std::min(a > b ? a - b : b - a, tables[f].band)]; }

    /// Entry `at` of factor f, as if it were dense.
    double entry(Index f, std::size_t at) const {
        if (tables[f].band == 0) return table(f)[at];
        const State k = states(scope(f)[0]);
        return banded(f, static_cast<State>(at % k), static_cast<State>(at / k));
    }

    double value(Index f, const State* x) const {
        const Span<const Index> vars = scope(f);
        if (tables[f].band > 0) return banded(f, x[vars[0]], x[vars[1]]);
        return table(f)[entry_at(*this, f, x)];
    }

    /// Adds factor f to `out` for each state of i, with the other variables as in `x`, but for a constant that it
    /// returns.
    double add_along(Index f, Index i, const State* x, double* out) const {
        const Span<const Index> vars = scope(f);
        const State k = states(i), band = tables[f].band;
        const double* first = table(f);
        if (band > 0) {
            const State other = x[vars[vars[0] == i ? 1 : 0]];
            for (State s = other < band ? 0 : other - band + 1; s < std::min(k, other + band); ++s)
                out[s] += banded(f, s, other) - first[band];
            return first[band];
        }
        const TableRow row = row_at(*this, f, i, x);
        for (State s = 0; s < k; ++s) out[s] += first[row.first + s * row.stride];
        return 0;
    }

    /// The terms that depend on variable i, for each of its states.
    void local_scores(Index i, const State* x, double* out) const {
        std::copy_n(&unary[offset[i]], states(i), out);
        double common = 0;
        for (const Index f : factors_of[i]) common += add_along(f, i, x, out);
        for (State s = 0; s < states(i); ++s) out[s] += common;
    }

    double score(const State* x) const {
        double total = constant;
        for (Index i = 0; i < num_vars(); ++i) total += unary[offset[i] + x[i]];
        for (Index f = 0; f < num_factors(); ++f) total += value(f, x);
        return total;
    }

    /// The constant, plus `measure(entries)` for each factor.
    double over_factors(double (*measure)(Span<const double>)) const {
        double total = constant, last = 0;
        for (Index f = 0; f < num_factors(); ++f) total += last = repeats_table(f) ? last : measure(entries(f));
        return total;
    }
    /// `measure(unary scores)`, summed over the variables.
    double over_variables(double (*measure)(Span<const double>)) const {
        double total = 0;
        for (Index i = 0; i < num_vars(); ++i) total += measure(unary_of(i));
        return total;
    }

    /// The score if every term could be at its best at once.
    double ideal_score() const { return over_factors(peak_of) + over_variables(peak_of); }
};

/// What breaking a constraint might gain, if some term spans more than floats do; otherwise 0.
inline double steep_gain(const ScoreModel& model) {
    // One broken constraint is taken to free so many terms; more would cost a float its digits.
    constexpr double most_terms = 64;
    double widest = 0, total = 0, span = 0;
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (!model.repeats_table(f)) span = finite_range(model.entries(f));
        total += span;
        widest = std::max(widest, span);
    }
    for (Index i = 0; i < model.num_vars(); ++i) {
        total += span = finite_range(model.unary_of(i));
        widest = std::max(widest, span);
    }
    return widest > log_reach ? std::min(total, most_terms * widest) : 0;
}

/// The same model with each zero scoring `penalty`, and the `steep_gain`, less than anything else in its table.
inline ScoreModel softened(ScoreModel model, double penalty) {
    penalty += steep_gain(model);
    const auto soften = [&](Span<double> values) {
        const double least = least_finite(values);
        for (double& value : values) value = std::max(value, least - penalty);
    };
    for (Index f = 0; f < model.num_factors(); ++f) {
        if (model.tables[f].has_zeros) soften({&model.numbers[model.tables[f].offset], model.entries(f).size()});
        model.tables[f].has_zeros = false;
    }
    for (Index i = 0; i < model.num_vars(); ++i) soften({&model.unary[model.offset[i]], model.states(i)});
    return model;
}

/// Stores the logarithms of a factor on two variables by |a - b|, if it has that form and it saves work.
inline bool add_banded_table(const Model& model, Index f, std::vector<double>& numbers, ScoreTable& table) {
    const Span<const Index> scope = model.scope(f);
    constexpr State fewest_states = 5;  // with fewer, a row of the dense table is about as short as the band
    if (scope.size() != 2 || model.states(scope[0]) != model.states(scope[1]) || model.states(scope[0]) < fewest_states)
        return false;
    const State k = model.states(scope[0]);
    const Span<const double> given = model.table(f);
    if (model.has_entries(f)) {
        for (std::size_t a = 0; a < k; ++a) {
            for (std::size_t b = 0; b < k; ++b) {
                if (given[a * k + b] != given[a > b ? a - b : b - a]) return false;
            }
        }
    } else if (!traits(model.kind(f)).by_gap) {
        return false;
    }
    const Var axes[] = {model.var(scope[0]), model.var(scope[1])};
    const auto at_gap = [&](State gap) {
        const State x[] = {gap, 0};
        return table_log_entry(model.kind(f), given, {axes, 2}, x);
    };
    const double farthest = at_gap(k - 1);
    State band = model.plain_kind(f) == TableKind::potts ? 1 : k - 1;
    while (band > 1 && at_gap(band - 1) == farthest) --band;
    for (State gap = 0; gap <= band; ++gap) numbers.push_back(at_gap(gap));
    if (farthest == -infinity || *std::min_element(&numbers[table.offset], &numbers.back()) < farthest) {
        numbers.resize(table.offset);
        return false;
    }
    table.band = band;
    return true;
}

/// Appends the logarithms of factor f, laid out along `sorted`, which is its scope in ascending order.
inline ScoreTable add_score_table(const Model& model, Index f, Span<const Index> sorted, std::vector<double>& numbers) {
    ScoreTable table{numbers.size()};
    if (add_banded_table(model, f, numbers, table)) return table;
    const Span<const Index> scope = model.scope(f);
    std::size_t size = model.table(f).size();
    if (!model.has_entries(f)) {
        const std::vector<Var> axes = model.vars_at(scope);
        MemoryLimit{}.require(8 * (joint_states(axes) + static_cast<double>(numbers.size())), "the expanded factors");
        size = table_size(axes);
    }
    numbers.resize(table.offset + size);
    if (model.kind(f) == TableKind::dense) {
        log_entries(model.table(f).data(), &numbers[table.offset], size);
    } else {
        model.log_table(f, &numbers[table.offset]);
    }
    const auto first = numbers.begin() + static_cast<std::ptrdiff_t>(table.offset);
    if (!std::is_sorted(scope.begin(), scope.end())) {
        const std::vector<double> stored(first, numbers.end());
        rearrange(stored.data(), model.vars_at(scope), &*first, model.vars_at(sorted));
    }
    table.has_zeros = std::find(first, numbers.end(), -infinity) != numbers.end();
    return table;
}

/// The same variables and scores as `model` given `findings`. A wide structured factor must have been broken up before.
inline ScoreModel score_model(const Model& model, const Findings& findings, const Progress& progress) {
    ScoreModel out;
    out.unary.reserve(model.total_states());
    for (Index i = 0; i < model.num_vars(); ++i) out.add_variable(model.states(i));
    out.graph.scopes.reserve(model.num_factors(), model.first_edge(model.num_factors()));
    out.tables.reserve(model.num_factors());
    TableLogs logs(model);
    std::vector<Index> sorted, first_user(2 * std::size_t{model.num_tables()}, no_index);
    for (Index f = 0; f < model.num_factors(); ++f) {
        progress.check_at(f);
        const Span<const Index> scope = model.scope(f);
        if (scope.size() < 2) {
            double* into = scope.empty() ? &out.constant : &out.unary[out.offset[scope[0]]];
            const State count = scope.empty() ? 1 : model.states(scope[0]);
            const double* listed = model.has_entries(f) ? logs.of(f) : nullptr;
            for (State s = 0; s < count; ++s) {
                into[s] += listed != nullptr ? listed[s]
                                             : table_log_entry(model.kind(f), model.table(f), model.vars_at(scope), &s);
            }
            continue;
        }
        sorted.assign(scope.begin(), scope.end());
        std::sort(sorted.begin(), sorted.end());
        const bool reversed = !std::is_sorted(scope.begin(), scope.end()), shareable = !reversed || scope.size() == 2;
        Index& user = first_user[2 * std::size_t{model.table_id(f)} + (reversed ? 1 : 0)];
        const auto same_states = [&](Index i, Index j) { return model.states(i) == model.states(j); };
        const bool shared =
            shareable && user != no_index &&
            std::equal(sorted.begin(), sorted.end(), out.scope(user).begin(), out.scope(user).end(), same_states);
        if (shareable && !shared) user = out.num_factors();
        out.tables.push_back(shared ? out.tables[user] : add_score_table(model, f, sorted, out.numbers));
        out.graph.scopes.add(sorted);
    }
    add_log_findings(model, findings, out.unary.data());
    out.link();
    return out;
}

}  // namespace factorix::detail
