// What EM and the fit of a Markov network have in common. Each sees the rows only through their statistics.
#pragma once
#include <functional>
#include <optional>
#include <vector>

#include <factorix/learn/options.hpp>
#include <factorix/learn/statistics.hpp>

namespace factorix::detail::learn {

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
    /// Of a Markov network's features.
    std::vector<double> weights;
    Coverage coverage;
    std::size_t iterations = 0;
    bool converged = false;
};

class Fitter {
public:
    Fitter() = default;
    Fitter(const Fitter&) = delete;
    Fitter& operator=(const Fitter&) = delete;
    virtual ~Fitter() = default;

    /// It starts no iteration after the time limit. To end one that is under way, the listener of `progress` throws.
    virtual void run(const StatisticsOf& rows, const Progress& progress) = 0;
    /// The best model so far, even if `run` threw. Empty until one iteration is done.
    virtual std::optional<FitResult> best() const = 0;
};

}  // namespace factorix::detail::learn
