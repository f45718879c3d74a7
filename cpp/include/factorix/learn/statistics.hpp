// All that a fit needs to know of its rows. Statistics of disjoint rows add up, so the rows may be anywhere: in memory,
// in a file that is read chunk by chunk, or spread over a cluster.
#pragma once
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include <factorix/model/model.hpp>

namespace factorix {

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
        for (std::size_t k = 0; k < counts.size(); ++k) {
            if (counts[k] > 0) log_mass += counts[k] * std::log(model.numbers()[k]);
        }
    }

    /// Throws `ImpossibleEvidence` unless every row has a positive probability under `model`.
    void require_possible(const Model& model) const {
        const char* const cause = " probability 0, through a zero in a table that the fit may not change";
        if (impossible_row) throw ImpossibleEvidence(detail::concat("row ", *impossible_row, " has", cause));
        for (Index f = 0; log_mass == -infinity && f < model.num_factors(); ++f) {
            const Span<const double> table = model.table(f);
            for (std::size_t k = 0; k < table.size(); ++k) {
                if (table[k] > 0 || counts[model.table_offset(model.table_id(f)) + k] == 0) continue;
                throw ImpossibleEvidence(detail::concat("the rows with ", entry_name(model, f, k), " have", cause));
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
        return detail::listed(cells);
    }
};

/// The statistics of all the rows under the given tables: the E-step.
using StatisticsOf = std::function<Statistics(const Model&, const Progress&)>;

/// A fitted model, and how it came about.
struct FitResult {
    Model model;
    /// The log likelihood of the rows after each iteration. Empty if the engine has no estimate of ln Z.
    std::vector<double> log_likelihood;
    /// The same plus the log prior: what the fit maximises.
    std::vector<double> objective;
    /// The statistics behind the last update. Add them to those of further rows to carry the fit on.
    Statistics statistics;
    std::size_t iterations = 0;
    bool converged = false;
};

}  // namespace factorix
