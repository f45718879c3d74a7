// The options of BP, FBP and TRWBP.
#pragma once
#include <optional>
#include <vector>

#include <factorix/infer/engine.hpp>

namespace factorix {

/// The order of updates. An update sends all the messages of one factor.
enum class Schedule : std::uint8_t {
    coloured,    ///< In place, colour by colour; factors of one colour share no variable.
    parallel,    ///< Every message from those of the previous sweep.
    sequential,  ///< In place, in the order of the factors.
    random,      ///< In place, shuffled for each sweep.
    residual,    ///< In place, first the factor whose inputs have changed most.
};

enum class Precision : std::uint8_t { float64, float32 };

struct BpOptions : CommonOptions {
    Schedule schedule = Schedule::coloured;
    double damping = 0;
    double tol = 1e-9;
    std::size_t max_iter = 10000;
    Precision dtype = Precision::float64;

    template <class Visit>
    void fields(Visit&& visit) {
        CommonOptions::fields(visit);
        visit("schedule", schedule, detail::one_of({"coloured", "parallel", "sequential", "random", "residual"}),
              "The order of updates.");
        visit("damping", damping, detail::half_open(0, 1),
              "The weight of the old message in a geometric mean with the new.");
        visit("tol", tol, detail::at_least(0), "Stop when no belief moves by more; 0 runs exactly max_iter sweeps.");
        visit("max_iter", max_iter, detail::at_least(0), "Most sweeps over the factors.");
        visit("dtype", dtype, detail::one_of({"float64", "float32"}), "The precision of tables and messages.");
    }
};

struct FbpOptions : BpOptions {
    std::vector<double> weights;

    template <class Visit>
    void fields(Visit&& visit) {
        BpOptions::fields(visit);
        visit("weights", weights, detail::between(1e-6, 1e6), "A weight for each factor, or one for all.");
    }
};

struct TrwbpOptions : FbpOptions {
    std::optional<std::size_t> trees;

    template <class Visit>
    void fields(Visit&& visit) {
        FbpOptions::fields(visit);
        visit("trees", trees, detail::at_least(0),
              "Random spanning forests to take the weights from, instead of balanced ones; 0 is plain BP.");
    }
};

namespace detail {
struct BpSolver;
struct FbpSolver;
struct TrwbpSolver;
}  // namespace detail

using Bp = EngineOf<detail::BpSolver, BpOptions>;
using Fbp = EngineOf<detail::FbpSolver, FbpOptions>;
using Trwbp = EngineOf<detail::TrwbpSolver, TrwbpOptions>;

}  // namespace factorix
