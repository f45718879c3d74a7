// A model for whatever holds only plain floats, such as a file format. A table beyond their range is divided by a
// constant, if that brings it within, and the constants come back as factors over no variable.
#pragma once
#include <string_view>
#include <vector>

#include <factorix/model/builder.hpp>

namespace factorix::detail {

/// Adds factor f's table, divided by as little as brings it within range, and returns its id and the log of that.
inline std::pair<Index, double> add_scaled_table(ModelBuilder& builder, const Model& model, Index f,
                                                 std::string_view purpose) {
    const std::size_t arity = model.scope(f).size();
    const TableKind kind = model.in_logs(f) ? model.plain_kind(f) : TableKind::dense;
    std::vector<double> logs = model.table(f).to_vector();
    if (!model.in_logs(f)) {
        logs.resize(table_size(model.vars_at(model.scope(f))));
        model.log_table(f, logs.data());
    }
    double least = infinity, most = -infinity;
    each_weight(kind, Span<double>(logs), arity, [&](double logarithm) {
        if (logarithm > -infinity) least = std::min(least, logarithm);
        most = std::max(most, logarithm);
    });
    const bool fits = least >= -log_reach && most <= log_reach;
    if (fits && !model.in_logs(f)) return {builder.add_table(model.table(f), model.kind(f)), 0};
    if (!fits && (most - least > 2 * log_reach || model.is_network())) {
        throw InvalidInput(concat(model.describe(f), " has entries from exp(", least, ") to exp(", most,
                                  "), which is beyond the range of floats, so ", purpose, " cannot hold it"));
    }
    const double shift = fits ? 0 : std::min(most, least + log_reach);
    each_weight(kind, Span<double>(logs), arity, [&](double& weight) { weight = std::exp(weight - shift); });
    return {builder.add_table(logs, kind), shift};
}

/// An equal model in which every table fits floats, but for a structured one that is too large for anything to expand.
/// Variables and factors keep their indices, and any constant factors follow. Throws `InvalidInput`, naming the factor
/// and the `purpose`, if a table spans too wide a range.
inline Model in_floats(const Model& model, std::string_view purpose) {
    if (model.fits_floats()) return model;
    ModelBuilder builder(model.vars());
    std::vector<std::pair<Index, double>> scaled(model.num_tables(), {no_index, 0});
    double total = 0;
    for (Index f = 0; f < model.num_factors(); ++f) {
        const double bytes = 2 * sizeof(double) * joint_states(model.vars_at(model.scope(f)));
        if (model.fits_floats(f) || !(model.in_logs(f) || MemoryLimit{}.allows(bytes))) {
            builder.copy_factor(model, f);
            continue;
        }
        auto& table = scaled[model.table_id(f)];
        if (table.first == no_index) table = add_scaled_table(builder, model, f, purpose);
        builder.add_factor(model.scope(f), table.first, model.given_scope(f));
        total += table.second;
    }
    constexpr double most_constants = 1e7;  // some 100 MB of factors that say nothing
    const double count = std::ceil(std::abs(total) / log_reach);
    if (count > most_constants) {
        throw InvalidInput(
            concat("the energies share an offset of ", -total, ", which ", purpose, " cannot hold; subtract it"));
    }
    if (count > 0) {
        const double each = std::exp(total / count);
        const Index constant = builder.add_table({&each, 1});
        for (Index k = 0; k < count; ++k) builder.add_factor({}, constant);
    }
    return std::move(builder).build().annotated(model.names(), model.is_network());
}

}  // namespace factorix::detail
