// A batch as a question for path.hpp. Only the variables that every row observes cut the model. A part that is exact
// for any evidence is one batch; in any other, each distinct row takes the whole path, with its share of the budget.
#pragma once
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/methods/auto/batch_parts.hpp>
#include <factorix/methods/auto/questions.hpp>

namespace factorix::detail {

class RowSolver : public Solver {
public:
    /// If `patient`, each row may take as long over an exact answer as a single question may.
    RowSolver(const ExactRouter& owner, Budget budget, std::size_t rows, bool patient)
        : Solver(owner.model(), owner.common()),
          owner_(owner),
          budget_(std::move(budget)),
          rows_(static_cast<double>(rows)),
          patient_(patient) {}

    BeliefsPtr marginals(const Request& request) const override {
        return MarginalsQuestion(*owner_.for_part(model()), request, share(request)).answer();
    }
    std::optional<Optimum> most_probable(const Request& request) const override {
        return OptimumQuestion(*owner_.for_part(model()), request, share(request)).answer();
    }

private:
    /// Under a deadline, the request has its share already.
    Limits share(const Request& request) const {
        Limits limits = owner_.limits(request);
        if (budget_.timed()) return limits;
        limits.approximation = limits.approximation.within(budget_.seconds_left() / rows_);
        if (!patient_) limits.patience = limits.patience.share(1 / rows_);
        return limits;
    }

    const ExactRouter& owner_;
    Budget budget_;
    double rows_;
    bool patient_;
};

/// All that does not depend on the kind of answer.
class BatchQuestion : protected Question {
public:
    BatchQuestion(const ExactRouter& solver, const Cases& cases, const Request& request, const Limits& limits)
        : Question(solver, request, limits), all_(cases) {}

protected:
    /// Keeps what `solver` makes of `cases` as the part's answer, and returns true.
    virtual bool run(const Solver& solver, const Cases& cases, const Request& request, Index part) = 0;
    /// Marks that answer as one of plain BP.
    virtual void mark_unchecked(Index part) = 0;
    /// Turns that answer, to distinct cases, into one for every row.
    virtual void spread(const Placement& rows, const Request& request, Index part) = 0;

    const Cases& all_;

private:
    std::vector<Index> cuts() const override {
        std::vector<Index> always;
        for (const Cases::Column& column : all_.columns) {
            std::size_t row = 0;
            while (row < all_.rows && column[row] >= 0) ++row;
            if (row == all_.rows) always.push_back(column.var);
        }
        return always;
    }
    std::vector<Index> mentioned() const override {
        std::vector<Index> vars;
        vars.reserve(all_.columns.size());
        for (const Cases::Column& column : all_.columns) vars.push_back(column.var);
        for (const Cases::Likelihood& soft : all_.likelihoods) vars.push_back(soft.var);
        return vars;
    }

    /// Evidence only makes a question cheaper, so the price of none holds for every row. With no deadline, whether an
    /// exact answer is worth the wait is decided for one row, however many there are.
    bool answer_exactly(const ExactRouter& solver, const Request& request, Index part) override {
        Request priced = request;
        if (!request.maximise) priced.query.reset();
        const auto ask = [&](const Solver& exact, Request own) {
            own.query = request.query;
            return run(exact, cases(part), own, part);
        };
        const double runs = std::max(1.0, policy::batched_share * static_cast<double>(all_.rows));
        try {
            // Giving up would lose what no approximation could redo in the time.
            if (solver.always_exact() && !request.maximise) return ask(*solver.tree(request.progress), request);
            return solver.exactly(priced, limits_.patience, ask, limits_.patience.timed() ? runs : 1);
        } catch (const ImpossibleEvidence&) {
            return ask(*solver.tree(request.progress), request);  // whatever the evidence, so every row will say so
        }
    }

    void approximate(const ExactRouter& solver, const Request& request, Index part, const Budget& budget) override {
        const DistinctCases distinct(cases(part), solver.model());
        const auto ask = [&](const Solver& other, const Request& own) { return run(other, distinct.cases, own, part); };
        const bool exact = !request.maximise && solver.by_search(request, budget.share(policy::search_share), ask);
        if (!exact && !row_by_row(solver, distinct.cases, request, part, budget)) {
            Request rest = request;
            rest.progress = budget.share(1 - policy::wrapping_up).progress();
            ask(*solver.plan(policy::damped_bp.method, rest.progress), rest);
            mark_unchecked(part);
        }
        budget.spend(budget.steps_left());
        spread({solver.model(), nullptr, &distinct.row_of}, request, part);
    }

    Cases cases(Index part) const { return part == whole_model ? all_ : part_cases(all_, *partition_, part); }

    /// Returns false if the budget is too small to plan for each row.
    bool row_by_row(const ExactRouter& solver, const Cases& own, Request request, Index part, const Budget& budget) {
        const auto rows = static_cast<double>(own.rows);
        const bool patient = rows > 1 && !budget.timed() && fits_least_evidence(solver, own, request);
        const bool indispensable = rows <= 1 || (request.maximise && request.query);
        if (!patient && !indispensable && budget.steps_left() < rows * policy::row_work * policy::size(solver.model()))
            return false;
        request.progress = budget.share(indispensable ? 1 : policy::abandon_share).progress();
        try {
            return run(RowSolver(solver, budget, own.rows, patient), own, request, part);
        } catch (const OutOfTime&) {
            if (indispensable) throw;
            return false;
        }
    }

    /// Whether the row with the fewest observations can be answered exactly, as the others then probably can.
    bool fits_least_evidence(const ExactRouter& solver, const Cases& own, Request request) const try {
        for (std::size_t row = 0; row < own.rows; ++row) {
            Findings findings = own.findings(solver.model(), row);
            if (row == 0 || findings.observed.size() < request.findings.observed.size())
                request.findings = std::move(findings);
        }
        request.findings = checked(std::move(request.findings), solver.model());
        return ExactRouter::fits(solver.tree_seconds(request, limits_.patience), limits_.patience);
    } catch (const ImpossibleEvidence&) {
        return true;
    }
};

/// `Kind` is one of batch_parts.hpp's.
template <class Kind>
class BatchOf : public BatchQuestion {
public:
    using Batch = typename Kind::Batch;
    using BatchQuestion::BatchQuestion;

    Batch answer() {
        solve();
        if (found_.whole) return std::move(*found_.whole);
        Batch all = Kind::blank(router_.model(), all_.rows, whole_);
        for (Index p = 0; p < found_.parts.size(); ++p) {
            if (!found_.parts[p]) continue;
            Kind::add(all, *found_.parts[p], {router_.model(), &partition_->parts[p], nullptr, parts_[p].share});
            join_info(all.info, found_.parts[p]->info, parts_[p].share);
        }
        Kind::finish(all);
        return all;
    }
    bool was_split() const { return !parts_.empty(); }

private:
    bool run(const Solver& solver, const Cases& cases, const Request& request, Index part) override {
        return (found_.of(part) = Kind::run(solver, cases, request)).has_value();
    }
    void mark_unchecked(Index part) override {
        Batch& batch = *found_.of(part);
        if (!batch.info.exact) Kind::unchecked(batch);
        batch.info.advice = "There was no time to check BP on so many rows; a longer time_limit would allow it.";
    }
    void spread(const Placement& rows, const Request& request, Index part) override {
        Batch all = Kind::blank(rows.whole, all_.rows, request);
        Kind::add(all, *found_.of(part), rows);
        all.info = found_.of(part)->info;
        found_.of(part) = std::move(all);
    }

    Answers<std::optional<Batch>> found_;
};

/// A row that is impossible in one part has been counted in the others, so then the batch is run again without it.
inline ExpectedCounts find_counts(const ExactRouter& solver, const Cases& cases, const Request& request) {
    const Limits limits = solver.limits(request);
    BatchOf<CountBatches> first(solver, cases, request, limits);
    ExpectedCounts found = first.answer();
    if (!first.was_split() || std::count(found.log_z.begin(), found.log_z.end(), -infinity) == 0) return found;
    std::vector<double> weights(cases.rows);
    for (std::size_t row = 0; row < cases.rows; ++row)
        weights[row] = found.log_z[row] > -infinity ? cases.weight(row) : 0;
    Cases possible = cases;
    possible.weights = weights.data();
    return BatchOf<CountBatches>(solver, possible, request, solver.limits(request)).answer();
}

}  // namespace factorix::detail
