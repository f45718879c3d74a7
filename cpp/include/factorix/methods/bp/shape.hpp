// A factor as the kernels see it: a form that decides how its messages are computed, and a list of numbers.
#pragma once
#include <algorithm>
#include <cmath>
#include <vector>

#include <factorix/model/model.hpp>
#include <factorix/support/wide.hpp>

namespace factorix::detail::bp {

enum class Form : std::uint8_t {
    dense,      ///< Every entry, the first axis fastest.
    ratio,      ///< A positive 2x2 table over its first entry, which is left out; or its coupling alone.
    band,       ///< The values for |a - b| = 0, 1, ..., reach - 1, then the value beyond.
    geometric,  ///< A band whose values are the powers of one number.
    parity,     ///< As in the model.
    noisy_max,  ///< As in the model; or a noisy-MIN, with the child's states mirrored.
    clause,     ///< For each state of each axis, 1 if it satisfies the clause, and else 0.
    sparse,     ///< The value of each of `rows`.
};

/// Maximising a noisy-MAX over its parents is as hard as a knapsack, so a small one is expanded for that. In a large
/// one, max-product maximises over the parents' proposals too, where it should sum over them.
inline bool is_large_noisy_max(const Model& model, Index f) {
    constexpr double most_noisy_entries = 1 << 14;  // an update then takes some microseconds
    return is_noisy(model.kind(f)) && joint_states(model.vars_at(model.scope(f))) > most_noisy_entries;
}

/// Up to this reach, a pass for each gap is quicker than the windows of a geometric band.
inline constexpr double widest_plain_band = 4;

inline Form form_of(const Model& model, Index f, double weight, bool maximise) {
    switch (model.plain_kind(f)) {
        case TableKind::potts:
        case TableKind::truncated_quadratic:
            return Form::band;
        case TableKind::truncated_linear:
            return model.table(f)[1] > widest_plain_band ? Form::geometric : Form::band;
        case TableKind::parity:
            return Form::parity;
        case TableKind::noisy_min:
        case TableKind::noisy_max:  // its powers have no structure
            return weight != 1 || (maximise && !is_large_noisy_max(model, f)) ? Form::dense : Form::noisy_max;
        case TableKind::clause:
            return Form::clause;
        case TableKind::sparse:
            return Form::sparse;
        case TableKind::dense:
        case TableKind::log_dense:
        case TableKind::log_potts:
        case TableKind::log_parity:
        case TableKind::log_sparse:
            break;
    }
    return Form::dense;
}

/// What factors must have in common to share a vector. Its lists are in a key, which it does not own.
struct Shape {
    Form form = Form::dense;
    Span<const State> sizes;  ///< The states of each axis.
    Index states = 0;         ///< Their sum: the length of all the messages of a factor, end to end.
    State reach = 0;
    bool mirrored = false;    ///< See `Form::noisy_max`.
    Span<const Index> rows;   ///< For each sparse row and axis, the position of its state among those `states`.
    std::size_t entries = 0;  ///< How many numbers a factor has.

    Shape() = default;

    /// The shape of factor f. Two shapes are equal if they write the same `key`.
    Shape(const Model& model, Index f, Form chosen, std::vector<Index>& key)
        : form(chosen), mirrored(form == Form::noisy_max && model.kind(f) == TableKind::noisy_min) {
        const Span<const Index> scope = model.scope(f);
        key.clear();
        for (const Index i : scope) states += key.emplace_back(model.states(i));
        const Span<const double> numbers = model.table(f);
        entries = numbers.size();
        if (form == Form::ratio) {
            states = 2;
            entries = 3;
        } else if (form == Form::band || form == Form::geometric) {
            const double cap = model.plain_kind(f) == TableKind::potts           ? 1
                               : model.kind(f) == TableKind::truncated_quadratic ? std::sqrt(numbers[1])
                                                                                 : numbers[1];
            reach = static_cast<State>(std::clamp<double>(std::ceil(cap), 1, std::max(key[0], key[1])));
            entries = reach + 1;
        } else if (form == Form::clause) {
            entries = states;
        } else if (form == Form::sparse) {
            entries /= scope.size() + 1;
            for (const double* row = numbers.begin(); row != numbers.end(); row += scope.size() + 1) {
                for (Index a = 0, first = 0; a < scope.size(); first += key[a++])
                    key.push_back(first + static_cast<Index>(row[a]));
            }
        } else if (form == Form::dense && !model.has_entries(f)) {
            const std::vector<Var> axes = model.vars_at(scope);
            MemoryLimit{}.require(sizeof(Wide) * joint_states(axes),
                                  concat("the full table of factor ", f, ", a noisy-MAX whose weight is not 1,"));
            entries = table_size(axes);
        }
        sizes = {nullptr, scope.size()};
        rows = {nullptr, key.size() - scope.size()};
        for (const Index item : {arity(), reach, Index{mirrored}, static_cast<Index>(form)}) key.push_back(item);
        point_into(key);
    }

    /// Follows its key to where that now is.
    void point_into(Span<const Index> key) {
        sizes = {key.data(), sizes.size()};
        rows = {sizes.end(), rows.size()};
    }

    Index arity() const { return static_cast<Index>(sizes.size()); }

    /// The values of workspace that computing its messages takes.
    std::size_t workspace() const {
        return 4 * std::size_t{states} + 4 + (form == Form::noisy_max ? 2 * (sizes.size() + 2) * sizes.back() : 0);
    }

    /// Roughly, the time of an update in halves of a nanosecond.
    std::size_t cost() const {
        if (form == Form::ratio) return 5;
        const std::size_t each = form == Form::band ? reach : form == Form::sparse ? 0 : 1;
        return (4 + each) * states + entries + rows.size();
    }
};

/// A positive 2x2 table as scale * fields[0]^a * fields[1]^b * coupling^[a != b].
struct FieldSplit {
    double scale = 0, coupling = 0;
    double fields[2] = {1, 1};

    /// The coupling is zero if the table has a zero, or too wide a range.
    FieldSplit(const Model& model, Index f) {
        const double* entries = model.table(f).data();
        double expanded[4];
        if (model.kind(f) != TableKind::dense) {
            if (!model.fits_floats(f)) return;
            const Var axes[] = {{0, 2}, {1, 2}};
            expand_table(model.kind(f), model.table(f), {axes, 2}, expanded);
            entries = expanded;
        }
        const auto [least, most] = std::minmax({entries[0], entries[1], entries[2], entries[3]});
        constexpr double least_ratio = 1e-60;  // the products below then stay in range
        if (!std::isnormal(least) || least < most * least_ratio) return;
        scale = entries[0];
        const double first = entries[1] / scale, second = entries[2] / scale;
        coupling = first;
        if (entries[0] == entries[3] && entries[1] == entries[2]) return;
        coupling = std::sqrt(first * (entries[2] / entries[3]));
        fields[0] = first / coupling;
        fields[1] = second / coupling;
    }
};

/// Every entry of factor f, the first axis fastest.
inline void wide_table(const Model& model, Index f, std::vector<Wide>& entries) {
    entries.resize(table_size(model.vars_at(model.scope(f))));
    std::vector<double> logs(model.has_entries(f) ? 0 : entries.size());
    if (!logs.empty()) model.log_table(f, logs.data());
    for (std::size_t k = 0; k < entries.size(); ++k)
        entries[k] = logs.empty() ? model.wide(f, k) : Wide::from_log(logs[k]);
}

/// Sets `numbers` to those of (factor f / scale)^(1 / weight) in the given shape, and returns the scale.
inline Wide scaled_numbers(const Model& model, Index f, const Shape& shape, double weight, std::vector<Wide>& numbers) {
    const Span<const double> table = model.table(f);
    const TableKind kind = model.plain_kind(f);
    numbers.clear();
    if (shape.form == Form::sparse) {
        for (std::size_t row = 1; row <= shape.entries; ++row)
            numbers.push_back(model.wide(f, row * (shape.arity() + 1) - 1));
    } else if (shape.form == Form::clause) {
        for (const double sign : table) numbers.insert(numbers.end(), {1 - sign, sign});
    } else if (shape.reach > 0 && kind != TableKind::potts) {
        for (State gap = 0; gap <= shape.reach; ++gap) {
            const State x[] = {0, std::min(gap, std::max(shape.sizes[0], shape.sizes[1]) - 1)};
            numbers.push_back(Wide::from_log(truncated_log_entry(kind, table, x)));
        }
    } else if (kind != TableKind::dense && (shape.form == Form::dense || shape.form == Form::ratio)) {
        wide_table(model, f, numbers);
    } else {
        for (std::size_t k = 0; k < table.size(); ++k) numbers.push_back(model.wide(f, k));
    }
    for (std::size_t row = 0; shape.mirrored && row < numbers.size(); row += shape.sizes.back()) {
        std::reverse(&numbers[row], &numbers[row] + shape.sizes.back());
    }
    if (shape.form == Form::noisy_max || numbers.empty()) return 1;
    const Wide scale = shape.form == Form::ratio ? numbers[0] : *std::max_element(numbers.begin(), numbers.end());
    if (scale.is_zero()) return scale;
    for (Wide& number : numbers) number = (number / scale).pow(1 / weight);
    if (shape.form == Form::ratio) numbers.erase(numbers.begin());
    return scale;
}

}  // namespace factorix::detail::bp
