// From a formula to its count, and to a circuit if that is wanted: find one solution, remove the gates that feed
// nothing, fix the literals that all solutions share, rank the variables by an elimination order, and search.
// Branching first on what such an order eliminates last splits the formula soonest: T. Korhonen and M. Jarvisalo,
// "Integrating tree decompositions into decision heuristics of propositional model counters", CP 2021.
#pragma once
#include <optional>
#include <vector>

#include <factorix/graph/elimination.hpp>
#include <factorix/infer/solver.hpp>
#include <factorix/methods/compile/counter.hpp>
#include <factorix/methods/compile/gates.hpp>

namespace factorix::detail {

struct Compilation {
    bool finished = false, out_of_memory = false;
    Bounds log_count;
    Assignment solution;               ///< One of them.
    std::optional<SearchTrace> trace;  ///< Of a finished search, if it was asked for.
    std::size_t decisions = 0;
    double steps = 0;
};

class FormulaCompiler {
public:
    FormulaCompiler(const CommonOptions& options, double most_steps, const Progress& progress)
        : options_(options), most_steps_(most_steps), progress_(progress) {}

    /// The trace says nothing true about the `removable` variables. Throws `ImpossibleEvidence` if there is no
    /// solution, and `OutOfTime` if none was found.
    Compilation run(const WeightedFormula& given, std::vector<bool> removable, bool traced) {
        Compilation out;
        for (Index v = 0; v < removable.size(); ++v) {
            const Wide low = given.weights[literal_of(v, 0)], high = given.weights[literal_of(v, 1)];
            removable[v] = removable[v] && !(low < high) && !(high < low);
        }
        const WeightedFormula formula = simplified(given, removable, out.solution);

        UnitPropagator state(formula);
        if (traced) out.trace.emplace(formula.num_vars());
        ModelCounter counter(formula, state, priorities(formula), traced ? &*out.trace : nullptr,
                             options_.memory_limit);
        out.finished = counter.run(limit_);
        out.out_of_memory = counter.out_of_memory();
        out.decisions = counter.decisions();
        out.steps = spent_ + counter.steps();
        if (!out.finished) out.trace.reset();
        auto [lower, upper] = counter.bounds();
        Wide one = 1;
        for (Index v = 0; v < formula.num_vars(); ++v) one *= formula.weights[literal_of(v, out.solution[v])];
        out.log_count = {(std::max(lower, one) * formula.constant).log(),
                         (std::max(upper, one) * formula.constant).log()};
        return out;
    }

private:
    /// The last variable of the order leads the first by at most this many occurrences. A search can cross a far wider
    /// order than a table could, and a quick one serves.
    static constexpr double order_weight = 100;
    static constexpr double order_steps = 1e7, widest_order = 300;

    bool must_stop(double steps) {
        constexpr double steps_a_check = 1e5;  // a tenth of a millisecond
        steps += spent_;
        if (steps >= next_check_) {
            next_check_ = steps + steps_a_check;
            progress_.report("steps", steps);
            out_of_time_ = progress_.out_of_time();
        }
        return out_of_time_ || steps > most_steps_;
    }

    /// Gates go first, because one that is found to be constant would then look like a constraint on its inputs.
    WeightedFormula simplified(const WeightedFormula& given, const std::vector<bool>& removable, Assignment& solution) {
        std::optional<UnitPropagator> state(given);
        if (state->refuted) throw ImpossibleEvidence();
        WeightedFormula formula = residual(given, *state);
        std::optional<Assignment> found = Satisfier(*state, given.weights, limit_).solve(no_index, infinity);
        if (state->refuted) throw ImpossibleEvidence();
        if (!found) throw OutOfTime("compile found no possible assignment in the time or the steps allowed");
        solution = std::move(*found);

        // The backbone may take as long as a hundred searches that meet no conflict. Where its proofs are harder than
        // that, the count makes them sooner.
        constexpr double steps_a_literal = 1000;
        const double steps = steps_a_literal * static_cast<double>(given.clauses.total());
        const std::size_t before = formula.clauses.total();
        formula.clauses = GateRemover(formula).run(removable, progress_);
        if (formula.clauses.total() < before) {
            spent_ += state->steps;
            state.emplace(formula);
        }
        Satisfier(*state, given.weights, limit_)
            .fix_backbone(solution, std::min({steps, most_steps_ / 4, progress_.seconds_left() / 4 / step_seconds}));
        spent_ += state->steps;
        formula = residual(formula, *state);
        formula.clauses = GateRemover(formula).run(removable, progress_);
        return formula;
    }

    /// The same solutions, with a clause of one literal for each variable that `state` fixes, and no other on those.
    static WeightedFormula residual(const WeightedFormula& given, const UnitPropagator& state) {
        WeightedFormula formula{{}, given.weights, given.constant};
        for (const Literal& literal : state.trail()) formula.clauses.add({&literal, 1});
        for (Index c = 0; c < given.clauses.size(); ++c) {
            const Span<const Literal> clause = given.clauses[c];
            if (std::any_of(clause.begin(), clause.end(), [&](Literal l) { return state.holds(l); })) continue;
            for (const Literal literal : clause) {
                if (!state.fails(literal)) formula.clauses.push(literal);
            }
            formula.clauses.close();
        }
        return formula;
    }

    std::vector<float> priorities(const WeightedFormula& formula) {
        Hypergraph graph;
        graph.states.assign(formula.num_vars(), 2);
        std::vector<bool> joined(formula.num_vars());
        for (Index c = 0; c < formula.clauses.size(); ++c) {
            if (formula.clauses[c].size() < 2) continue;
            for (const Literal literal : formula.clauses[c]) {
                graph.scopes.push(variable_of(literal));
                joined[variable_of(literal)] = true;
            }
            graph.scopes.close();
        }
        OrderOptions quick;
        quick.most_work = std::min(order_steps, most_steps_ / 4);
        quick.give_up_bits = widest_order;
        quick.seed = options_.seed;
        const EliminationOrder found = elimination_order(graph, quick, progress_.within(progress_.seconds_left() / 4));
        spent_ += found.work;
        // An order that is nearly as wide as the formula splits nothing, so the lead is scaled as in the paper.
        const auto count = static_cast<double>(1 + std::count(joined.begin(), joined.end(), true));
        const double trust = std::exp(std::min(count / std::max(found.bits, 1.0) - std::log(count), 0.0));
        const auto step = static_cast<float>(trust * order_weight / count);
        std::vector<float> scores(formula.num_vars());
        float score = 0;
        for (const Index v : found.order) scores[v] = score += joined[v] ? step : 0;
        return scores;
    }

    const CommonOptions& options_;
    double most_steps_, spent_ = 0, next_check_ = 0;
    Progress progress_;
    bool out_of_time_ = false;
    SearchLimit limit_ = [this](double steps) { return must_stop(steps); };
};

}  // namespace factorix::detail
