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
        return find_marginals(*owner_.for_part(model()), request, share(request));
    }
    std::optional<Optimum> most_probable(const Request& request) const override {
        return find_optimum(*owner_.for_part(model()), request, share(request));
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

/// `Kind` is one of batch_parts.hpp's.
template <class Kind>
struct BatchQuestion {
    using Answer = std::optional<typename Kind::Batch>;

    const Cases& all;
    const Limits& limits;

    std::vector<Index> cuts() const {
        std::vector<Index> always;
        for (const Cases::Column& column : all.columns) {
            std::size_t row = 0;
            while (row < all.rows && column[row] >= 0) ++row;
            if (row == all.rows) always.push_back(column.var);
        }
        return always;
    }
    std::vector<Index> mentioned() const {
        std::vector<Index> vars;
        vars.reserve(all.columns.size());
        for (const Cases::Column& column : all.columns) vars.push_back(column.var);
        for (const Cases::Likelihood& soft : all.likelihoods) vars.push_back(soft.var);
        return vars;
    }
    static bool may_skip(const ExactRouter& /*solver*/, const Request& /*request*/) { return false; }

    /// Evidence only makes a question cheaper, so the price of none holds for every row. With no deadline, whether an
    /// exact answer is worth the wait is decided for one row, however many there are.
    Answer exact(const ExactRouter& solver, const Request& request, PartOf part) const {
        Request priced = request;
        if (!request.maximise) priced.query.reset();
        const auto ask = [&](const Solver& exact, Request own) {
            own.query = request.query;
            return Answer(Kind::run(exact, cases(part), own));
        };
        const double runs = std::max(1.0, policy::batched_share * static_cast<double>(all.rows));
        try {
            // Giving up would lose what no approximation could redo in the time.
            if (solver.always_exact() && !request.maximise) return ask(*solver.tree(request.progress), request);
            return solver.exactly(priced, limits.patience, ask, limits.patience.timed() ? runs : 1);
        } catch (const ImpossibleEvidence&) {
            return ask(*solver.tree(request.progress), request);  // whatever the evidence, so every row will say so
        }
    }

    Answer approximate(const ExactRouter& solver, Request request, PartOf part, const Budget& budget) const {
        const Model& model = solver.model();
        const DistinctCases distinct(cases(part), model);
        Answer found = request.maximise ? std::nullopt
                                        : solver.by_search(request, budget.share(policy::search_share),
                                                           [&](const Solver& search, const Request& own) {
                                                               return Answer(Kind::run(search, distinct.cases, own));
                                                           });
        if (!found) found = row_by_row(solver, distinct.cases, request, budget);
        if (!found) {
            request.progress = budget.share(1 - policy::wrapping_up).progress();
            found = Kind::run(*solver.plan(policy::damped_bp.method, request.progress), distinct.cases, request);
            if (!found->info.exact) Kind::unchecked(*found);
            found->info.advice = "There was no time to check BP on so many rows; a longer time_limit would allow it.";
        }
        budget.spend(budget.steps_left());
        typename Kind::Batch spread = Kind::blank(model, all.rows, request);
        Kind::add(spread, *found, {model, nullptr, &distinct.row_of});
        spread.info = found->info;
        return spread;
    }

private:
    Cases cases(PartOf part) const {
        return part.partition != nullptr ? part_cases(all, *part.partition, part.number) : all;
    }

    /// Nothing if the budget is too small to plan for each row.
    Answer row_by_row(const ExactRouter& solver, const Cases& own, Request request, const Budget& budget) const {
        const auto rows = static_cast<double>(own.rows);
        const bool patient = rows > 1 && !budget.timed() && fits_least_evidence(solver, own, request);
        const bool indispensable = rows <= 1 || (request.maximise && request.query);
        if (!patient && !indispensable && budget.steps_left() < rows * policy::row_work * policy::size(solver.model()))
            return std::nullopt;
        request.progress = budget.share(indispensable ? 1 : policy::abandon_share).progress();
        try {
            return Kind::run(RowSolver(solver, budget, own.rows, patient), own, request);
        } catch (const OutOfTime&) {
            if (indispensable) throw;
            return std::nullopt;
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
        return ExactRouter::fits(solver.tree_seconds(request, limits.patience), limits.patience);
    } catch (const ImpossibleEvidence&) {
        return true;
    }
};

/// `split` says whether the answer was put together from parts.
template <class Kind>
typename Kind::Batch find_batch(const ExactRouter& solver, const Cases& cases, const Request& request,
                                bool* split = nullptr) {
    const Limits limits = solver.limits(request);
    auto found = solve(BatchQuestion<Kind>{cases, limits}, solver, request, limits);
    if (split != nullptr) *split = !found.whole;
    if (found.whole) return std::move(*found.whole);
    typename Kind::Batch all = Kind::blank(solver.model(), cases.rows, request);
    for (Index p = 0; p < found.answers.size(); ++p) {
        if (!found.answers[p]) continue;
        Kind::add(all, *found.answers[p],
                  {solver.model(), &found.partition->parts[p], nullptr, found.questions[p].share});
        join_info(all.info, found.answers[p]->info, found.questions[p].share);
    }
    Kind::finish(all);
    return all;
}

/// A row that is impossible in one part has been counted in the others, so then the batch is run again without it.
inline ExpectedCounts find_counts(const ExactRouter& solver, const Cases& cases, const Request& request) {
    bool split = false;
    ExpectedCounts found = find_batch<CountBatches>(solver, cases, request, &split);
    if (!split || std::count(found.log_z.begin(), found.log_z.end(), -infinity) == 0) return found;
    std::vector<double> weights(cases.rows);
    for (std::size_t row = 0; row < cases.rows; ++row)
        weights[row] = found.log_z[row] > -infinity ? cases.weight(row) : 0;
    Cases possible = cases;
    possible.weights = weights.data();
    return find_batch<CountBatches>(solver, possible, request);
}

}  // namespace factorix::detail
