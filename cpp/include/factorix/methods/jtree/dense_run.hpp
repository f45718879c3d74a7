// Runs a schedule on dense tables, for one slice at a time, and guards the range of the numbers.
// The first attempt rescales only now and then, and trusts the result if the processor saw no underflow or overflow.
// If it did, the second rescales every table and brackets Z between a run with a floor and one without. If those
// differ, the third works in logarithms. On the way down the beliefs V D sum to 1, so only overflow can do harm.
#pragma once
#include <vector>

#include <factorix/methods/jtree/choices.hpp>
#include <factorix/methods/jtree/leaves.hpp>
#include <factorix/support/entrywise.hpp>

namespace factorix::detail::jtree {

class DenseRun {
public:
    DenseRun(const Model& model, const JunctionPlan& plan, const Findings& findings, Allowance allowance,
             Buffer<double>& memory)
        : model_(model),
          plan_(plan),
          findings_(findings),
          allowance_(std::move(allowance)),
          cliques_(plan.problem.graph),
          exponents_(plan.tree.size(), 0.0),
          belief_at_(plan.subjects.size() + 1, 0) {
        plan.require_fit();
        for (Index t = 0; t < plan.subjects.size(); ++t) {
            belief_at_[t + 1] =
                belief_at_[t] + static_cast<std::size_t>(plan.problem.graph.table_size(plan.targets.scopes[t]));
        }
        memory_ = grown(memory, plan.schedule.entries + belief_at_.back());
    }

    /// The states that remain in the current slice.
    const StateLists& domains() const { return plan_.sliced.empty() ? plan_.problem.domains : in_slice_; }

    /// Goes up, and returns the logarithm of the slice's total, or of its maximum.
    double collect(std::size_t slice) {
        if (!plan_.sliced.empty()) in_slice_ = plan_.problem.domains;
        for (const Index i : plan_.sliced) {
            const Span<const State> states = plan_.problem.domains[i];
            in_slice_.keep_only(i, states[slice % states.size()]);
            slice /= states.size();
        }
        const double total = collect_in_range();
        return total + leaves_.log_scale();
    }

    /// Goes down, after a `collect` that found the slice possible.
    void distribute(Choices* choices = nullptr) {
        const auto go_down = [&] { run(plan_.schedule.first_down, plan_.schedule.steps.size(), choices); };
        if (watch_range(go_down).overflow && mode_ != Mode::logs && choices == nullptr) {
            collect_in_logs();
            go_down();
        }
        for (Index t = 0; mode_ == Mode::logs && t < plan_.subjects.size(); ++t) {
            const Span<double> entries(belief(t), belief_at_[t + 1] - belief_at_[t]);
            subtract_largest(entries);  // afresh, since the rounding of large logarithms would show in the sum
            for (double& entry : entries) entry = std::exp(entry);
            if (!plan_.question.max) scale_to_one(entries);
        }
    }

    /// Over the states that remain. Its sum, or its maximum, is 1.
    double* belief(Index target) const { return memory_ + plan_.schedule.entries + belief_at_[target]; }

private:
    // Work is counted in terms, to check for the deadline a few times a millisecond.
    static constexpr std::size_t terms_a_draw = 20, terms_a_step = 200, terms_a_check = 200000;

    enum class Mode : std::uint8_t { quick, floored, careful, logs };

    /// In logarithms if floats lose something that matters.
    double collect_in_range() {
        if (watch_range([&] { leaves_.load(model_, plan_, domains(), findings_, false, allowance_); }))
            return collect_in_logs();
        double lower = 0, upper = 0;
        if (!leaves_.underflowed() && !watch_range([&] { lower = go_up(Mode::quick); })) return lower;
        const RangeFaults faults = watch_range([&] {
            upper = go_up(Mode::floored);
            lower = go_up(Mode::careful);
        });
        return faults.overflow || !same_log_z(lower, upper) ? collect_in_logs() : lower;
    }

    double collect_in_logs() {
        leaves_.load(model_, plan_, domains(), findings_, true, allowance_);
        return go_up(Mode::logs);
    }

    double go_up(Mode mode) {
        mode_ = mode;
        run(0, plan_.schedule.first_down, nullptr);
        const double root = *slot(plan_.schedule.root_slot);
        const double taken = std::accumulate(exponents_.begin(), exponents_.end(), leaves_.exponent());
        return mode == Mode::logs ? root + taken : std::log(root) + ln2 * taken;
    }

    double* slot(Index k) const { return memory_ + plan_.schedule.places[k]; }
    const double* table(Step::Table t) const { return t.slot == no_index ? leaves_[t.node] : slot(t.slot); }
    std::size_t size(Index node) const { return static_cast<std::size_t>(plan_.tree.nodes[node].size); }

    void run(std::size_t first, std::size_t last, Choices* choices) {
        const ContractionTree& tree = plan_.tree;
        const bool logs = mode_ == Mode::logs, mixed = plan_.question.mixed();
        for (std::size_t k = first; k < last; ++k) {
            const Step& step = plan_.schedule.steps[k];
            if (step.kind == Step::seed) {
                *slot(step.out) = logs ? -*table(step.x) : 1 / *table(step.x);
                continue;
            }
            if (step.kind == Step::unscale) {
                shift(slot(step.x.slot), size(step.node), exponents_[step.node]);
                continue;
            }
            const bool reads = step.kind == Step::read;
            const Ring ring{mixed ? tree.nodes[step.node].late : plan_.question.max, logs};
            const Clique& clique = cliques_(tree.scopes[step.x.node], tree.scopes[step.y.node],
                                            reads ? plan_.targets.scopes[step.node] : tree.scopes[step.node]);
            if (step.kind == Step::choose) {
                choices->choose(step.node, clique, table(step.x), table(step.y), ring, allowance_);
            } else {
                contraction_.plan(clique.axes, true);
                contraction_.run(ring, table(step.x), table(step.y), reads ? belief(step.node) : slot(step.out),
                                 allowance_);
            }
            if (step.kind == Step::up) rescale(step.node, slot(step.out));
            note_work(clique.axes.volume() + (step.kind == Step::choose ? choices->count() * terms_a_draw : 0));
        }
    }

    void shift(double* entries, std::size_t count, double exponent) const {
        if (mode_ != Mode::logs) return shift_table(entries, count, static_cast<int>(exponent));
        for (std::size_t k = 0; k < count && exponent != 0; ++k) entries[k] -= exponent;
    }

    /// Logarithms are brought back near 0 too, or a long chain would round away their differences.
    void rescale(Index node, double* entries) {
        const std::size_t count = size(node);
        double& exponent = exponents_[node];
        exponent = 0;
        if (mode_ == Mode::floored) FACTORIX_DISPATCH(scale_entries)(entries, count, 1, underflow_floor);
        if (mode_ == Mode::logs) {
            exponent = subtract_largest({entries, count});
        } else if (mode_ != Mode::quick || plan_.rescaled[node]) {
            exponent = excess_exponent(entries, count);
            shift(entries, count, exponent);
        }
    }

    void note_work(std::size_t terms) {
        unchecked_ += terms + terms_a_step;
        if (unchecked_ < terms_a_check) return;
        done_ += static_cast<double>(std::exchange(unchecked_, 0));
        allowance_.check();
        const double total = plan_.cost.operations;
        unwatched([&] { allowance_.progress.report("junction tree", std::min(done_, total), total); });
    }

    const Model& model_;
    const JunctionPlan& plan_;
    const Findings& findings_;
    Allowance allowance_;
    CliqueMaker cliques_;
    Buffer<double> exponents_;  ///< The power of two, or in logarithms of e, taken out of each node's value.
    Buffer<std::size_t> belief_at_;
    double* memory_ = nullptr;
    StateLists in_slice_;
    Leaves leaves_;
    PairContraction contraction_;
    Mode mode_ = Mode::quick;
    std::size_t unchecked_ = 0;
    double done_ = 0;
};

}  // namespace factorix::detail::jtree
