// The kinds of `Emissions`: each checks its arguments, pads its parameters, and calls its kernels in densities.inl.
#pragma once
#include <algorithm>
#include <cmath>

#include <factorix/methods/chain/tables.hpp>

namespace factorix::detail::chain {

class Observations {
public:
    Observations(const StepMatrix& matrix, std::size_t state_count, std::size_t statistic_count)
        : steps(matrix.rows), states(state_count), statistics(statistic_count), kernels_(kernels_for(states)) {
        const bool fits = matrix.starts.empty() ? matrix.values.size() == matrix.rows * matrix.columns
                                                : matrix.starts.size() == matrix.rows + 1;
        if (!fits || states == 0) throw InvalidInput("the observations do not fit their shape, or there is no state");
        density_.observed = matrix;
        density_.states = states;
        density_.width = kernels_.padded(states);
    }
    Observations(const Observations&) = delete;
    Observations& operator=(const Observations&) = delete;
    virtual ~Observations() = default;

    /// Writes a padded row for each of `count` steps, with minus infinity for the padding.
    virtual void write_logs(std::size_t first, std::size_t count, double* rows) const = 0;
    /// Adds to a padded row for each statistic. The rows of `posteriors` are not padded.
    virtual void add_statistics(std::size_t /*first*/, std::size_t /*count*/, const double* /*posteriors*/,
                                double /*weight*/, double* /*sums*/) const {}

    const std::size_t steps, states, statistics;

protected:
    Buffer<double> padded(Span<const double> rows, double padding) const {
        Buffer<double> out(rows.size() / states * density_.width, padding);
        for (std::size_t r = 0; r < rows.size() / states; ++r)
            std::copy_n(&rows[r * states], states, &out[r * density_.width]);
        return out;
    }

    const ChainKernels& kernels_;
    Density density_;
};

class GivenLogs final : public Observations {
public:
    explicit GivenLogs(const StepMatrix& logs) : Observations(logs, logs.columns, 0) {
        if (!logs.starts.empty()) throw InvalidInput("log-likelihoods must be dense");
    }

    void write_logs(std::size_t first, std::size_t count, double* rows) const override {
        if (kernels_.copy_logs(density_, first, count, rows)) return;
        const Span<const double> all = density_.observed.values;
        const double* bad = std::find_if_not(all.begin(), all.end(), [](double value) { return value < infinity; });
        const auto at = static_cast<std::size_t>(bad - all.begin());
        throw InvalidInput(concat("row ", at / states, " of the log-likelihoods has ", *bad, " in column ", at % states,
                                  "; each must be finite or -inf, and a step with no observation is a row of zeros"));
    }
};

class GaussianPoints final : public Observations {
public:
    GaussianPoints(const StepMatrix& points, Span<const double> means, Span<const double> whitening)
        : Observations(points, points.columns > 0 ? means.size() / points.columns : 0,
                       means.empty() ? 0 : 1 + points.columns + whitening.size() * points.columns / means.size()),
          means_(padded(means, 0)),
          whitening_(padded(whitening, 0)),
          constants_(density_.width, -infinity) {
        constexpr double log_root_two_pi = 0.91893853320467274178;
        const std::size_t d = points.columns;
        density_.full = whitening.size() != means.size();
        if (!points.starts.empty() || means.size() != d * states ||
            (density_.full && whitening.size() != d * (d + 1) / 2 * states)) {
            throw InvalidInput("the points, means and covariances do not fit one another");
        }
        for (std::size_t i = 0; i < states; ++i) {
            constants_[i] = -log_root_two_pi * static_cast<double>(d);
            for (std::size_t a = 0; a < d; ++a)
                constants_[i] += std::log(whitening[(density_.full ? a * (a + 3) / 2 : a) * states + i]);
        }
        density_.constants = constants_.data();
        density_.means = means_.data();
        density_.weights = whitening_.data();
    }

    void write_logs(std::size_t first, std::size_t count, double* rows) const override {
        kernels_.gaussian_logs(density_, first, count, rows);
    }
    void add_statistics(std::size_t first, std::size_t count, const double* posteriors, double weight,
                        double* sums) const override {
        kernels_.gaussian_statistics(density_, first, count, posteriors, weight, sums);
    }

private:
    Buffer<double> means_, whitening_, constants_;
};

class LinearScores final : public Observations {
public:
    LinearScores(const StepMatrix& features, Span<const double> weights, Span<const double> biases,
                 Span<const double> offsets)
        : Observations(features, biases.size(), 1 + features.columns),
          weights_(padded(weights, 0)),
          biases_(padded(biases, -infinity)) {
        if (weights.size() != features.columns * states || (!offsets.empty() && offsets.size() != steps)) {
            throw InvalidInput("the features, weights and offsets do not fit one another");
        }
        const auto& starts = features.starts;
        const auto outside = [&](std::int32_t column) {
            return static_cast<std::uint32_t>(column) >= features.columns;
        };
        if (!starts.empty() && (starts[0] != 0 || !std::is_sorted(starts.begin(), starts.end()) ||
                                static_cast<std::size_t>(starts.back()) != features.values.size() ||
                                features.indices.size() != features.values.size() ||
                                std::any_of(features.indices.begin(), features.indices.end(), outside))) {
            throw InvalidInput("the sparse features' row starts or column indices are out of order or out of range");
        }
        density_.constants = biases_.data();
        density_.weights = weights_.data();
        density_.offsets = offsets.empty() ? nullptr : offsets.data();
    }

    void write_logs(std::size_t first, std::size_t count, double* rows) const override {
        kernels_.linear_logs(density_, first, count, rows);
    }
    void add_statistics(std::size_t first, std::size_t count, const double* posteriors, double weight,
                        double* sums) const override {
        kernels_.linear_statistics(density_, first, count, posteriors, weight, sums);
    }

private:
    Buffer<double> weights_, biases_;
};

}  // namespace factorix::detail::chain
