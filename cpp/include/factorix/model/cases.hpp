// Many cases of evidence, one a row: a batch of queries, or the data to learn from. It borrows its arrays.
#pragma once
#include <cstdint>
#include <vector>

#include <factorix/model/evidence.hpp>

namespace factorix {

struct Cases {
    struct Column {
        Index var;
        const std::int32_t* states;  ///< One a row; -1 is unobserved.
        std::ptrdiff_t stride = 1;   ///< From one row to the next.

        std::int32_t operator[](std::size_t row) const { return states[static_cast<std::ptrdiff_t>(row) * stride]; }
    };
    struct Likelihood {
        Index var;
        const double* weights;  ///< Row after row, a weight for each state.
    };

    std::size_t rows = 0;
    std::vector<Column> columns;  ///< At most one for each variable.
    std::vector<Likelihood> likelihoods;
    const double* weights = nullptr;  ///< How many times each row counts in learning; null for once.

    double weight(std::size_t row) const { return weights != nullptr ? weights[row] : 1; }

    Findings findings(const Topology& model, std::size_t row) const {
        Findings found;
        for (const Column& column : columns) {
            if (column[row] >= 0) found.observed.emplace_back(column.var, column[row]);
        }
        for (const Likelihood& soft : likelihoods) {
            const double* first = soft.weights + row * model.states(soft.var);
            found.likelihoods.emplace_back(soft.var, std::vector<double>(first, first + model.states(soft.var)));
        }
        return found;
    }

    /// Throws `InvalidInput`, naming the row and the variable, for the first cell that does not fit the model.
    void check(const Topology& model) const {
        std::vector<bool> seen(model.num_vars());
        const auto reject = [&](std::size_t row, Index i, const std::string& cause) {
            throw InvalidInput(detail::concat("row ", row, ", variable ", model.name(i), ": ", cause));
        };
        const auto known = [&](Index i) {
            if (i >= model.num_vars()) throw UnknownName(detail::concat("the model has no variable of index ", i));
        };
        for (const Column& column : columns) {
            known(column.var);
            if (seen[column.var]) throw InvalidInput(detail::concat("two columns for ", model.name(column.var)));
            seen[column.var] = true;
        }
        constexpr std::size_t tile = 256;  // rows that stay in the cache, so that either memory order is fast
        for (std::size_t first = 0; first < rows; first += tile) {
            for (const Column& column : columns) {
                const State states = model.states(column.var);
                for (std::size_t row = first; row < std::min(rows, first + tile); ++row) {
                    if (static_cast<State>(column[row]) + 1 <= states) continue;
                    reject(row, column.var, detail::concat("state ", column[row], " is not from -1 to ", states - 1));
                }
            }
        }
        for (const Likelihood& soft : likelihoods) {
            known(soft.var);
            const State states = model.states(soft.var);
            for (std::size_t k = 0; k < rows * states; ++k) {
                if (Model::is_weight(soft.weights[k])) continue;
                reject(k / states, soft.var, detail::concat("a likelihood cannot be ", soft.weights[k]));
            }
        }
        for (std::size_t row = 0; weights != nullptr && row < rows; ++row) {
            if (Model::is_weight(weights[row])) continue;
            throw InvalidInput(detail::concat("row ", row, ": a weight cannot be ", weights[row]));
        }
    }
};

}  // namespace factorix
