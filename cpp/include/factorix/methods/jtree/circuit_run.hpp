// Runs a circuit on one case, or on a tile of cases. Range is guarded as in dense_run.hpp, except that a case which
// would need logarithms is only reported, and the caller hands it to a dense run.
#pragma once
#include <array>
#include <memory>
#include <optional>
#include <vector>

#include <factorix/methods/jtree/circuit.hpp>

namespace factorix::detail::jtree {

inline constexpr std::size_t tile_cases = 2 * max_lanes<double>;

/// What the kernels work on.
struct CircuitMemory {
    const std::uint32_t* ends;
    const Term* terms;
    const double* parameters;
    double* cells;
    double* counts;  ///< For each parameter, one vector of partial sums.
};

}  // namespace factorix::detail::jtree

#define FACTORIX_KERNELS "factorix/methods/jtree/circuit_kernels.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail::jtree {

/// A circuit with the numbers of a model.
struct LoadedCircuit {
    std::shared_ptr<const JunctionPlan> plan;
    std::shared_ptr<const Circuit> circuit;
    std::vector<double> parameters{};
    double exponent = 0;       ///< The power of two that was taken out of them.
    double log_scale = 0;      ///< The power of e that was taken out of those that were logarithms.
    bool underflowed = false;  ///< Whether any of those was too small for a float.
    std::vector<Instruction> to_marginals{};

    /// Returns false if a plain table spans too wide a range to be scaled.
    bool load(const Model& model) {
        std::vector<double> taken(model.num_tables());
        parameters.resize(circuit->sources.size());
        underflowed = false;
        const RangeFaults faults = watch_range([&] {
            std::size_t k = 0;
            for (Index t = 0; t < model.num_tables(); ++t) {
                const std::size_t first = k;
                for (; k < parameters.size() && circuit->sources[k] < model.table_offset(t + 1); ++k) {
                    parameters[k] = model.numbers()[circuit->sources[k]];
                }
                const Span<double> own(parameters.data() + first, k - first);
                if (!own.empty()) taken[t] = make_moderate(own, traits(model.table_kind(t)).in_logs, underflowed);
            }
        });
        parameters.push_back(1);
        exponent = log_scale = 0;
        for (Index f = 0; f < model.num_factors(); ++f)
            (model.in_logs(f) ? log_scale : exponent) += taken[model.table_id(f)];
        return !faults;
    }

    /// The part of the way down that leads to the factors, or else to the weights of `vars` or of all variables.
    std::vector<Instruction> way_down(bool factors,
                                      const std::optional<std::vector<Index>>& vars = std::nullopt) const {
        const ContractionTree& tree = plan->tree;
        std::vector<bool> wanted(tree.size());
        for (Index n = 0; n < tree.unit && !vars; ++n) wanted[n] = factors == (n < plan->problem.factors.size());
        for (std::size_t k = 0; vars && k < vars->size(); ++k) wanted[plan->problem.weight_leaf[(*vars)[k]]] = true;
        for (Index n = tree.unit + 1; n < tree.size(); ++n)
            wanted[n] = wanted[tree.nodes[n].left] || wanted[tree.nodes[n].right];
        std::vector<Instruction> steps;
        std::copy_if(circuit->down.begin(), circuit->down.end(), std::back_inserter(steps),
                     [&](const Instruction& step) { return wanted[step.node]; });
        return steps;
    }
};

class CircuitRun {
public:
    /// `width` is 1 or `tile_cases`. `memory` is grown to fit. Every weight starts at 1.
    CircuitRun(const LoadedCircuit& program, std::size_t width, bool max, Allowance allowance, Buffer<double>& memory)
        : program_(program), circuit_(*program.circuit), width_(width), max_(max), allowance_(std::move(allowance)) {
        double* const cells = grown(memory, circuit_.cells * width);
        memory_ = {circuit_.ends.data(), circuit_.terms.data(), program.parameters.data(), cells, nullptr};
        std::fill(cell(Circuit::first_weight), cell(circuit_.weights.back()), 1.0);
    }

    /// For each state in the domain of variable i, a number for each case.
    double* weights(Index i) const { return cell(circuit_.weights[i]); }
    double* derivatives(Index i) const { return cell(circuit_.derivative_of(circuit_.weights[i])); }

    /// By case: the power of two that the caller took out of the weights; then log Z; and whether that can be trusted.
    std::array<double, tile_cases> exponents{}, log_z{};
    std::array<bool, tile_cases> sound{};

    /// Calls `weigh()`, which writes the weights and `exponents`, and goes up.
    template <class Weigh>
    void collect(const Weigh& weigh) {
        const bool exact_weights = !watch_range(weigh);
        const RangeFaults faults = go_up(0);
        sound.fill(exact_weights && !faults.overflow);
        if ((faults.underflow || program_.underflowed) && sound[0]) {
            const bool bounded = !go_up(underflow_floor).overflow;
            const std::array<double, tile_cases> upper = log_z;
            go_up(0);
            for (std::size_t c = 0; c < width_; ++c) sound[c] = bounded && same_log_z(log_z[c], upper[c]);
        }
        for (std::size_t c = 0; c < width_; ++c) log_z[c] += program_.log_scale;
    }

    bool usable(std::size_t c) const { return sound[c] && log_z[c] > -infinity; }

    /// Goes down, with the derivatives of case c multiplied by `weights[c]`. Returns false on overflow.
    bool distribute(const std::vector<Instruction>& steps, const double* weights = nullptr, double* counts = nullptr) {
        memory_.counts = counts;
        const RangeFaults faults = watch_range([&] {
            for (std::size_t c = 0; c < width_; ++c) {
                cell(Circuit::seed_cell)[c] =
                    usable(c) ? (weights != nullptr ? weights[c] : 1) / cell(circuit_.root_cell)[c] : 0;
            }
            execute(steps, 0);
        });
        return !faults.overflow;
    }

    /// After a `collect` under max: follows the best term of each node down to the weights, for the first `cases`.
    void decode(std::size_t cases) {
        const JunctionPlan& plan = *program_.plan;
        entries_.resize(plan.tree.size() * width_);
        std::fill_n(&entries_[plan.tree.root() * width_], width_, 0);
        for (auto step = circuit_.up.rbegin(); step != circuit_.up.rend(); ++step) {
            if (step->kind == Instruction::rescale) continue;
            const bool x_varies = step->kind != Instruction::parameter_parameter,
                       y_varies = step->kind == Instruction::cell_cell;
            const std::size_t x_step = x_varies ? width_ : 1, y_step = y_varies ? width_ : 1;
            const Term* const terms = &circuit_.terms[step->listing.first_term];
            const std::uint32_t* const ends = &circuit_.ends[step->listing.first_end];
            const ContractionTree::Node& node = plan.tree.nodes[step->node];
            for (std::size_t c = 0; c < cases; ++c) {
                const double* const x = x_varies ? cell(step->x) + c : memory_.parameters + step->x;
                const double* const y = y_varies ? cell(step->y) + c : memory_.parameters + step->y;
                const std::uint32_t row = entries_[step->node * width_ + c], first = row == 0 ? 0 : ends[row - 1];
                std::uint32_t best = first;
                double most = 0;
                for (std::uint32_t k = first; k < ends[row] && ends[row] - first > 1; ++k) {
                    const double product = x[terms[k].x * x_step] * y[terms[k].y * y_step];
                    best = product > most ? k : best;
                    most = std::max(most, product);
                }
                entries_[node.left * width_ + c] = terms[best].x;
                entries_[node.right * width_ + c] = terms[best].y;
            }
        }
    }

    /// What `decode` chose for variable i in case c.
    State state(Index i, std::size_t c) const {
        const ExactProblem& problem = program_.plan->problem;
        return problem.domains[i][entries_[problem.weight_leaf[i] * width_ + c]];
    }

private:
    double* cell(std::size_t k) const { return memory_.cells + k * width_; }

    /// In stretches of some milliseconds, between which the run can be stopped.
    void execute(const std::vector<Instruction>& steps, double floor) const {
        constexpr double operations_a_check = 2e7;
        const std::size_t stretch =
            steps.size() / (1 + static_cast<std::size_t>(circuit_.operations / operations_a_check)) + 1;
        for (std::size_t first = 0; first < steps.size(); first += stretch) {
            if (first > 0) allowance_.check();
            const std::size_t count = std::min(stretch, steps.size() - first);
            FACTORIX_DISPATCH(run_circuit)(memory_, width_ > 1, max_, &steps[first], count, floor);
        }
    }

    RangeFaults go_up(double floor) {
        double* const taken = cell(Circuit::exponent_cell);
        for (std::size_t c = 0; c < width_; ++c) taken[c] = program_.exponent + exponents[c];
        const RangeFaults faults = watch_range([&] { execute(circuit_.up, floor); });
        if (width_ == 1) log_z[0] = std::log(*cell(circuit_.root_cell)) + ln2 * *taken;
        if (width_ > 1) FACTORIX_DISPATCH(tile_logarithms)(cell(circuit_.root_cell), taken, log_z.data());
        return faults;
    }

    const LoadedCircuit& program_;
    const Circuit& circuit_;
    std::size_t width_;
    bool max_;
    Allowance allowance_;
    CircuitMemory memory_{};
    std::vector<std::uint32_t> entries_;  ///< For each node and case, the entry that was chosen.
};

}  // namespace factorix::detail::jtree
