// Which plan answers a question. The first gets a plan of its own, made after its evidence has simplified the model.
// Once questions keep coming, one general plan for any evidence is made, and then compiled to a circuit; each is made
// when the work spent without it is about what it costs, and used wherever it is predicted to be the faster.
#pragma once
#include <cmath>
#include <memory>
#include <mutex>

#include <factorix/methods/jtree/circuit_run.hpp>
#include <factorix/model/zeros.hpp>

namespace factorix::detail::jtree {

using PlanPtr = std::shared_ptr<const JunctionPlan>;

/// What serves any evidence. Either part may be missing.
struct GeneralPlan {
    PlanPtr plan;
    std::shared_ptr<const LoadedCircuit> program;

    /// Whether a single case should go through the circuit.
    bool prefers_circuit() const { return program && program->circuit->operations < plan->cost.operations; }
    double operations() const {
        return prefers_circuit()      ? program->circuit->operations
               : plan && plan->fits() ? plan->cost.operations
                                      : infinity;
    }
};

/// Any threads may share one. The lock is never held while planning, for that calls the progress listener.
class PlanChooser {
public:
    PlanChooser(const Model& model, const JunctionTreeOptions& options) : model_(model), options_(options) {}

    /// Takes over the general plan of a model with the same topology, if none of its zeros has gone.
    void inherit(const PlanChooser& earlier) {
        const History past = earlier.history();
        history_.questions = past.questions;
        history_.usual_price = past.usual_price;
        history_.priced = past.priced;
        if (!keeps_zeros(earlier.model_, model_)) return;
        history_.general.plan = past.general.plan;
        history_.planned = past.planned;
        history_.compiled = past.compiled;
        if (!past.general.program) return;
        auto program = std::make_shared<LoadedCircuit>(*past.general.program);
        if (program->load(model_)) history_.general.program = std::move(program);
        history_.compiled = history_.general.program != nullptr;
    }

    /// A plan for this very question; the last one is kept. `most_work` caps the steps of the search for it.
    PlanPtr special(const Question& question, const Progress& progress, double most_work = infinity) {
        PlanPtr last = history().last;
        most_work = std::min(most_work, JunctionPlan::usual_work);
        if (last && last->answers(question, most_work)) return last;
        PlanPtr plan = last && last->lends_to(question)
                           ? std::make_shared<const JunctionPlan>(model_, question, options_, progress, *last)
                           : std::make_shared<const JunctionPlan>(model_, question, options_, progress, 1, most_work);
        const std::lock_guard lock(mutex_);
        history_.last = plan;
        if (question.vars) return plan;
        const double weight = 1 / std::min(++history_.priced, most_averaged);
        history_.usual_price = (1 - weight) * history_.usual_price + weight * (plan->cost.operations + plan->planning);
        return plan;
    }

    /// The general plan if it suits a question for marginals or a MAP; if it is empty, ask for a `special` one.
    GeneralPlan route(const Question& question, const Allowance& allowance) {
        History past;
        bool repeat = false;
        {
            const std::lock_guard lock(mutex_);
            repeat = history_.last && (history_.last->question == question || history_.last->lends_to(question));
            if (repeat && !history_.planned && ++history_.repeats < most_repeats) return {};
            if (!question.vars) history_.questions += repeat ? 2 : 1;
            if (question.vars && history_.questions < most_from_queries) history_.questions += query_weight;
            past = history_;
        }
        if (past.questions >= 2 && !past.compiled &&
            (!question.vars || model_.numbers().size() < most_numbers_for_queries)) {
            past.general = general(0, allowance);
        }
        const GeneralPlan& ready = past.general;
        const double price = question.max && !ready.prefers_circuit() ? infinity : ready.operations();
        const double simplifying = least_plan_a_factor * model_.num_factors();
        if (price == infinity) return {};
        // The usual price speaks for this question, unless its plan is at hand or it is time for another sample.
        const bool worth_a_look = repeat || past.priced < samples_a_doubling * std::log2(past.questions);
        if (price < simplifying || (!question.vars && !worth_a_look && price <= noise * past.usual_price)) return ready;
        return price < special(question, allowance.progress)->cost.operations ? ready : GeneralPlan();
    }

    /// What a question would take. A general plan that answers them faster than a special one is made speaks for it.
    Cost cost(const Question& question, const Progress& progress, double most_work) {
        const History past = history();
        if (!question.max && past.general.operations() <= noise * past.usual_price) {
            return {past.general.operations(), past.general.plan->cost.bytes, past.general.plan->cost.width};
        }
        const PlanPtr plan = special(question, progress, most_work);
        return {plan->fits() ? plan->cost.operations : infinity, plan->cost.bytes, plan->cost.width};
    }

    /// Counts `cases` more questions, and returns as much of the general plan as those so far justify.
    GeneralPlan general(std::size_t cases, const Allowance& allowance) {
        History now = history();
        now.questions += static_cast<double>(cases);
        if (!now.planned) {
            const double expected = now.questions + further_questions;
            const double most_work = now.usual_price > 0
                                         ? std::min(JunctionPlan::usual_work, least_work + now.usual_price * expected)
                                         : JunctionPlan::usual_work;
            try {
                now.general.plan =
                    std::make_shared<const JunctionPlan>(model_, Question{QuestionKind::any_findings}, options_,
                                                         allowance.progress, std::min(expected, most_runs), most_work);
            } catch (const ImpossibleEvidence&) {
                now.general = {};  // every question will find that out for itself
            }
            now.planned = true;
        }
        const PlanPtr& plan = now.general.plan;
        if (!plan || !plan->fits()) now.compiled = true;
        if (!now.compiled && plan->cost.operations < operations_worth_compiling * now.questions) {
            if (auto circuit = CircuitCompiler::compile(model_, *plan, options_.memory_limit, allowance)) {
                LoadedCircuit program{plan, std::make_shared<const Circuit>(std::move(*circuit))};
                program.to_marginals = program.way_down(false);
                if (program.load(model_))
                    now.general.program = std::make_shared<const LoadedCircuit>(std::move(program));
            }
            now.compiled = true;
        }
        const std::lock_guard lock(mutex_);
        history_ = now;
        return now.general;
    }

    /// Lends the memory of the last run, so that repeated runs neither allocate nor fault pages in.
    class Workspace {
    public:
        explicit Workspace(PlanChooser& owner) : owner_(owner) {
            const std::lock_guard lock(owner_.mutex_);
            memory.swap(owner_.spare_);
        }
        Workspace(const Workspace&) = delete;
        Workspace& operator=(const Workspace&) = delete;
        ~Workspace() {
            const std::lock_guard lock(owner_.mutex_);
            const bool in_use = owner_.history_.planned || owner_.history_.repeats > 0;
            if (in_use && memory.size() < most_kept) memory.swap(owner_.spare_);
        }

        Buffer<double> memory;

    private:
        static constexpr std::size_t most_kept = std::size_t{1} << 25;  // entries; an idle engine holds 270 MB at most
        PlanChooser& owner_;
    };

private:
    static constexpr int most_repeats = 8;  // of one question, whose own plan serves, before a general one is tried
    static constexpr double query_weight = 0.25;  // of a question; a query's own plan is pruned, and so usually cheap
    static constexpr double most_from_queries = 64, most_numbers_for_queries = 1e5;  // so they repay only a small plan
    static constexpr double least_plan_a_factor = 200;  // operations; a run cheaper than this beats any planning
    static constexpr double noise = 1.2;                // predictions closer than this ratio count as equal
    /// Evidence moves a special plan's price severalfold, so it is averaged, and sampled ever more seldom.
    static constexpr double most_averaged = 8, samples_a_doubling = 2;
    static constexpr double further_questions = 4;             // expected of an engine that has been asked twice
    static constexpr double least_work = 1e6, most_runs = 16;  // of the search: a millisecond, and 16 runs' worth
    static constexpr double operations_worth_compiling = 3e7;  // for each question so far; some 10 ms of compiling

    struct History {
        GeneralPlan general;
        PlanPtr last;
        double questions = 0, usual_price = 0, priced = 0;  ///< The mean price of the special plans, and their number.
        int repeats = 0;
        bool planned = false, compiled = false;  ///< Whether each was attempted.
    };

    History history() const {
        const std::lock_guard lock(mutex_);
        return history_;
    }

    const Model& model_;
    const JunctionTreeOptions& options_;
    mutable std::mutex mutex_;
    History history_;
    Buffer<double> spare_;
};

}  // namespace factorix::detail::jtree
