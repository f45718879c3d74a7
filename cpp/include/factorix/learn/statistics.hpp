// All that a fit needs to know of its rows. Statistics of disjoint rows add up, so the rows may be anywhere: in memory,
// in a file that is read chunk by chunk, or spread over a cluster.
#pragma once
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include <factorix/model/model.hpp>

namespace factorix::detail::learn {

struct Statistics {
    Statistics() = default;
    explicit Statistics(const Topology& model)
        : counts(model.table_offset(model.num_tables()), 0.0), observed(model.num_vars(), 0) {}

    /// How often each entry is expected to be used, laid out like `Model::numbers()`.
    Buffer<double> counts;
    /// The weighted sum over the rows of ln Z(row).
    double log_mass = 0;
    /// The sum of the rows' weights.
    double weight = 0;
    /// Whether each variable is seen in any row.
    std::vector<std::uint8_t> observed;
    /// The first row with gaps that the tables rule out. It is in neither `counts` nor `log_mass`.
    std::optional<std::size_t> impossible_row;
    /// No row has a gap, so `counts` does not depend on the tables.
    bool complete = true;
    bool exact = true;
    bool has_log_z = true;

    Statistics& operator+=(const Statistics& other) {
        if (other.counts.size() != counts.size() || other.observed.size() != observed.size()) {
            throw InvalidInput("these statistics belong to different models");
        }
        for (std::size_t k = 0; k < counts.size(); ++k) counts[k] += other.counts[k];
        for (std::size_t i = 0; i < observed.size(); ++i) observed[i] |= other.observed[i];
        log_mass += other.log_mass;
        weight += other.weight;
        if (other.impossible_row) note_impossible(*other.impossible_row);
        complete = complete && other.complete;
        exact = exact && other.exact;
        has_log_z = has_log_z && other.has_log_z;
        return *this;
    }

    void note_impossible(std::size_t row) { impossible_row = std::min(row, impossible_row.value_or(row)); }

    /// Sets `log_mass` to what it is if `counts` were counted from complete rows.
    void score_counts(const Model& model) {
        log_mass = 0;
        for (Index t = 0; t < model.num_tables(); ++t) {
            const bool in_logs = traits(model.table_kind(t)).in_logs;
            for (std::size_t k = model.table_offset(t); k < model.table_offset(t + 1); ++k) {
                if (counts[k] > 0)
                    log_mass += counts[k] * (in_logs ? model.numbers()[k] : std::log(model.numbers()[k]));
            }
        }
    }

    void require_rows() const {
        if (weight == 0) throw InvalidInput("there are no rows to fit, or none with a weight above 0");
    }

    /// Takes note of the engine's run on the whole model, which gave ln Z. Returns the log likelihood of the rows.
    double normalised_by(const Statistics& whole) {
        exact = exact && whole.exact;
        has_log_z = has_log_z && whole.has_log_z;
        return log_mass - weight * whole.log_mass;
    }

    /// Throws `ImpossibleEvidence` unless every row has a positive probability under `model`.
    void require_possible(const Model& model) const {
        const char* const cause = " probability 0, through a zero in a table that the fit may not change";
        if (impossible_row) throw ImpossibleEvidence(concat("row ", *impossible_row, " has", cause));
        for (Index f = 0; log_mass == -infinity && f < model.num_factors(); ++f) {
            const Span<const double> table = model.table(f);
            for (std::size_t k = 0; k < table.size(); ++k) {
                if (model.log_weight(f, k) > -infinity || counts[model.table_offset(model.table_id(f)) + k] == 0)
                    continue;
                throw ImpossibleEvidence(concat("the rows with ", entry_name(model, f, k), " have", cause));
            }
        }
    }

private:
    static std::string entry_name(const Model& model, Index f, std::size_t entry) {
        std::vector<std::string> cells;
        for (const Index i : model.scope(f)) {
            cells.push_back(model.name(i) + "=" + model.state_name(i, static_cast<State>(entry % model.states(i))));
            entry /= model.states(i);
        }
        return listed(cells);
    }
};

}  // namespace factorix::detail::learn
