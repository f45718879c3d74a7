// What a run leaves behind, by variable index. result.hpp wraps these for users.
#pragma once
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <factorix/model/model.hpp>
#include <factorix/support/progress.hpp>

namespace factorix {

/// How an answer was obtained.
struct RunInfo {
    std::string method;
    bool exact = false;
    bool converged = false;
    std::size_t iterations = 0;
    /// The largest change in each iteration, where the method has such a thing.
    std::vector<double> residuals{};
    /// Further figures by name, such as a sampler's effective sample size.
    std::vector<std::pair<std::string, double>> diagnostics{};
    /// The estimated mean Hellinger distance of the marginals from the true ones, where an approximation has one.
    std::optional<double> error{};
    /// For a run that has not converged, a sentence on why and on what would help.
    std::string advice{};

    /// 0 for an exact run.
    std::optional<double> known_error() const { return exact ? 0.0 : error; }
};

/// An interval that is certain to hold the true value.
struct Bounds {
    double lower = -infinity, upper = infinity;
};

/// Marginals (or max-marginals, scaled to sum to 1) from one run. A method derives from it to keep its messages, for
/// lazy answers and warm starts; those must not depend on anything that a later run changes.
class Beliefs {
public:
    Beliefs() = default;
    Beliefs(const Beliefs&) = default;
    Beliefs& operator=(const Beliefs&) = default;
    virtual ~Beliefs() = default;

    RunInfo info;
    /// Variable i's start at `state_offset(i)`. An observed variable has all its mass on its state.
    Buffer<double> marginals;
    /// Which variables `marginals` covers, if a query let the method skip some; empty for all.
    std::vector<bool> known;
    /// Set by `MaxProductSolver`, so that clamping knows which chain rule holds.
    bool maximised = false;
    std::optional<double> known_log_z;
    /// An exact run may leave this alone.
    Bounds bounds;
    /// From a sampling method that was asked to keep them: one full assignment after another.
    std::vector<State> samples;
    /// From a sampler's independent runs: for each variable, the expected squared Hellinger distance from the truth.
    std::vector<double> variances;
    /// The standard error of a sampled `known_log_z`.
    double log_z_error = infinity;

    bool covers(Index i) const { return known.empty() || known[i]; }

    /// Empty if the method has no estimate. A method for which it is costly overrides this.
    virtual std::optional<double> log_z(const Progress& /*progress*/) const { return known_log_z; }

    /// Writes the normalised belief over two or more distinct, unobserved variables, the first fastest. Returns false
    /// if the method has none of its own, and then `joint_belief` gets one by clamping.
    virtual bool joint(Span<const Index> /*vars*/, double* /*out*/, const Progress& /*progress*/) const {
        return false;
    }

    /// The same for factor f, along its whole scope, observed variables included.
    virtual bool factor_belief(Index /*f*/, double* /*out*/, const Progress& /*progress*/) const { return false; }

    /// Adjusts a belief over `vars` that further runs gave, so that it agrees with these marginals.
    virtual void fit_margins(Span<const Index> /*vars*/, Span<double> /*table*/) const {}
};
using BeliefsPtr = std::shared_ptr<const Beliefs>;

/// A most probable assignment, or the best that was found. Its probability is never zero.
struct Optimum {
    RunInfo info;
    /// In a marginal MAP, the variables that were summed out are `unobserved`.
    Assignment assignment;
    double log_score = -infinity;
    double upper_bound = infinity;
    /// True only when proved.
    bool optimal = false;
    /// The max-marginals, if the run has them at hand.
    BeliefsPtr beliefs;
    /// From annealing, on request: one assignment after another, best first, and their log scores.
    std::vector<State> reads{};
    std::vector<double> read_scores{};
};

/// Marginals of many cases. An impossible row has a log Z of minus infinity and marginals of zero.
struct BatchBeliefs {
    /// Allocates, without initialising, room for the variables in `query`, or for all.
    BatchBeliefs(const Topology& model, std::size_t count, const std::optional<std::vector<Index>>& query)
        : rows(count), first_state(model.num_vars(), absent), log_z(count), converged(count, 1) {
        std::size_t total = 0;
        for (std::size_t k = 0; k < (query ? query->size() : model.num_vars()); ++k) {
            const Index i = query ? (*query)[k] : static_cast<Index>(k);
            if (has(i)) continue;
            first_state[i] = total;
            total += model.states(i);
        }
        MemoryLimit{}.require(8 * static_cast<double>(total) * static_cast<double>(rows), "the batch's marginals");
        marginals.resize(total * rows);
    }

    std::optional<double> error(std::size_t row) const {
        if (errors.empty()) return info.known_error();
        return std::isnan(errors[row]) ? std::nullopt : std::optional(errors[row]);
    }
    bool has(Index i) const { return first_state[i] != absent; }
    /// P(variable i = s) for every row. Rows are adjacent so that vector lanes can store them directly.
    double* column(Index i, State s) { return marginals.data() + (first_state[i] + s) * rows; }
    const double* column(Index i, State s) const { return marginals.data() + (first_state[i] + s) * rows; }

    static constexpr std::size_t absent = ~std::size_t{0};
    RunInfo info;
    std::size_t rows;
    std::vector<std::size_t> first_state;
    Buffer<double> marginals, log_z;
    std::vector<std::uint8_t> converged;
    /// Each row's `RunInfo::known_error`, or NaN where it has none; empty if `info` speaks for every row.
    std::vector<double> errors;
    /// False for a method with no estimate; then `log_z` only tells the impossible rows.
    bool has_log_z = true;
};

/// Most probable assignments of many cases. An impossible row has a log score of minus infinity and states of -1.
struct BatchOptima {
    BatchOptima(const Topology& model, std::size_t count)
        : rows(count), states(model.num_vars() * count), log_score(count), optimal(count, 0) {}

    /// The state of variable i in every row.
    std::int32_t* column(Index i) { return states.data() + i * rows; }
    const std::int32_t* column(Index i) const { return states.data() + i * rows; }

    RunInfo info;
    std::size_t rows;
    Buffer<std::int32_t> states;
    Buffer<double> log_score;
    std::vector<std::uint8_t> optimal;
};

namespace detail {

/// The E-step of EM, and the gradient of log Z with respect to the log tables.
struct ExpectedCounts {
    RunInfo info;
    /// Laid out like `Model::numbers()`: each factor's belief, times the row's weight, summed over the rows and over
    /// the factors that share a table. An impossible row adds nothing.
    Buffer<double> counts;
    /// For each row; minus infinity if it is impossible.
    Buffer<double> log_z;
};

}  // namespace detail
}  // namespace factorix
