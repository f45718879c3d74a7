// Enumeration: the sum or maximum over every joint state, in logarithms. It is the reference that other methods are
// checked against, so it shares no arithmetic with them. The time is exponential; the memory is that of the answer.
#pragma once
#include <cmath>
#include <memory>
#include <vector>

#include <factorix/methods/enumeration/options.hpp>
#include <factorix/support/entrywise.hpp>

namespace factorix::detail {

/// The joint states that agree with some findings.
class JointStates {
public:
    JointStates(Model model, Findings findings, double most)
        : model_(std::move(model)), findings_(std::move(findings)) {
        const Assignment seen = findings_.states(model_);
        std::vector<std::size_t> depth(model_.num_vars());
        for (Index i = 0; i < model_.num_vars(); ++i) {
            first_.push_back(seen[i] == unobserved ? 0 : seen[i]);
            if (seen[i] != unobserved || model_.states(i) == 1) continue;
            free_.push_back(i);
            depth[i] = free_.size();
        }
        count_ = joint_states(model_.vars_at(free_));
        if (count_ > most) {
            throw TooLarge(concat("enumeration would visit ", count_, " joint states, and max_states is ", most,
                                  "; use method 'jtree' or 'auto'"));
        }
        completed_.resize(free_.size() + 1);
        for (Index f = 0; f < model_.num_factors(); ++f) {
            std::size_t last = 0;
            for (const Index i : model_.scope(f)) last = std::max(last, depth[i]);
            completed_[last].push_back(f);
        }
    }

    const Model& model() const { return model_; }

    /// Calls `visit(x, log score)` for each possible one.
    template <class Visit>
    void each(const Progress& progress, const Visit& visit) const {
        Assignment x = first_;
        constexpr std::size_t work_a_check = 1 << 14;  // factors and variables, a fraction of a millisecond
        std::size_t steps = 0, unchecked = 0;
        const auto descend = [&](const auto& self, std::size_t depth, double score) -> void {
            ++steps;
            unchecked += 1 + completed_[depth].size() + (depth == free_.size() ? x.size() : 0);
            if (unchecked > work_a_check) {
                unchecked = 0;
                progress.report("joint states", static_cast<double>(steps), 2 * count_);
                if (progress.out_of_time()) throw OutOfTime("enumeration did not finish within the time limit");
            }
            for (const Index f : completed_[depth]) score += model_.log_value(f, x.data());
            if (score == -infinity) return;
            if (depth < free_.size()) {
                for (x[free_[depth]] = 0; x[free_[depth]] < model_.states(free_[depth]); ++x[free_[depth]]) {
                    self(self, depth + 1, score);
                }
                return;
            }
            for (const auto& [i, weights] : findings_.likelihoods) score += std::log(weights[x[i]]);
            if (score > -infinity) visit(x, score);
        };
        descend(descend, 0, 0);
    }

    Optimum best(const Progress& progress) const {
        Optimum best;
        each(progress, [&](const Assignment& x, double score) {
            if (score <= best.log_score) return;
            best.log_score = score;
            best.assignment = x;
        });
        if (best.log_score == -infinity) throw ImpossibleEvidence();
        return best;
    }

    /// The sum of e^(log score - shift) for each joint state of `vars`, the first fastest.
    void sum_onto(Span<const Index> vars, double shift, double* out, const Progress& progress) const {
        std::fill_n(out, table_size(model_.vars_at(vars)), 0.0);
        each(progress, [&](const Assignment& x, double score) {
            std::size_t at = 0;
            for (std::size_t a = vars.size(); a-- > 0;) at = at * model_.states(vars[a]) + x[vars[a]];
            out[at] += std::exp(score - shift);
        });
    }

private:
    Model model_;
    Findings findings_;
    Assignment first_;
    std::vector<Index> free_;
    std::vector<std::vector<Index>> completed_;  // the factors whose last free variable is at each depth
    double count_ = 0;
};

struct EnumeratedBeliefs : Beliefs {
    explicit EnumeratedBeliefs(JointStates all) : states(std::move(all)) {}

    bool joint(Span<const Index> vars, double* out, const Progress& progress) const override {
        if (!known_log_z) return false;
        states.sum_onto(vars, best_score, out, progress);
        scale_to_one(out, table_size(states.model().vars_at(vars)));
        return true;
    }

    JointStates states;
    double best_score = 0;
};

class EnumerationSolver : public Solver {
public:
    using Options = EnumerationOptions;

    static MethodInfo info() {
        return {"enumeration", "Exact, by visiting every joint state.",
                gives_marginals | gives_log_z | gives_map | takes_structured | takes_logs, "exact"};
    }

    EnumerationSolver(Model model, const Options& options, const Setup& /*setup*/)
        : Solver(std::move(model), options), max_states_(options.max_states) {}

    BeliefsPtr marginals(const Request& request) const override { return beliefs(request, false); }
    BeliefsPtr max_marginals(const Request& request) const override { return beliefs(request, true); }

    std::optional<Optimum> most_probable(const Request& request) const override {
        const JointStates states(model(), request.findings, max_states_);
        Optimum best = states.best(request.progress);
        if (request.query) {
            const std::vector<Index>& over = *request.query;
            const std::vector<Var> axes = model().vars_at(over);
            common().memory_limit.require(8 * joint_states(axes), "the table to maximise");
            std::vector<double> sums(table_size(axes));
            states.sum_onto(over, best.log_score, sums.data(), request.progress);
            auto at = static_cast<std::size_t>(std::max_element(sums.begin(), sums.end()) - sums.begin());
            best.log_score += std::log(sums[at]);
            best.assignment = request.findings.states(model());
            for (const Index i : over) {
                best.assignment[i] = static_cast<State>(at % model().states(i));
                at /= model().states(i);
            }
        }
        best.info = {"enumeration", true, true, 1};
        best.upper_bound = best.log_score;
        best.optimal = true;
        return best;
    }

private:
    BeliefsPtr beliefs(const Request& request, bool maximise) const {
        auto out = std::make_shared<EnumeratedBeliefs>(JointStates(model(), request.findings, max_states_));
        const double shift = out->best_score = out->states.best(request.progress).log_score;
        out->marginals.assign(model().total_states(), 0.0);
        double total = 0;
        out->states.each(request.progress, [&](const Assignment& x, double score) {
            const double weight = std::exp(score - shift);
            total += weight;
            for (Index i = 0; i < x.size(); ++i) {
                double& entry = out->marginals[model().state_offset(i) + x[i]];
                entry = maximise ? std::max(entry, weight) : entry + weight;
            }
        });
        for (Index i = 0; i < model().num_vars(); ++i) {
            scale_to_one(&out->marginals[model().state_offset(i)], model().states(i));
        }
        if (!maximise) out->known_log_z = shift + std::log(total);
        out->info = {"enumeration", true, true, 1};
        return out;
    }

    double max_states_;
};

inline void register_enumeration(Registry& registry) { registry.add<EnumerationSolver>(); }

}  // namespace factorix::detail
