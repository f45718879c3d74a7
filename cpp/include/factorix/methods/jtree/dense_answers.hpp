// Answers in the model's own terms from the slices of a plan: each belief is the slices' beliefs weighted by their Z.
#pragma once
#include <vector>

#include <factorix/methods/jtree/dense_run.hpp>

namespace factorix::detail::jtree {

/// Where each factor's belief starts when all lie end to end, and then the end.
inline std::vector<std::size_t> factor_offsets(const Model& model) {
    std::vector<std::size_t> offsets(model.num_factors() + 1);
    for (Index f = 0; f < model.num_factors(); ++f) offsets[f + 1] = offsets[f] + model.table(f).size();
    return offsets;
}

/// These throw `ImpossibleEvidence`, `TooLarge` and `OutOfTime`.
class DenseAnswers {
public:
    /// `memory` is grown to fit, and may be used again.
    DenseAnswers(const Model& model, const JunctionPlan& plan, const Findings& findings, Allowance allowance,
                 Buffer<double>& memory)
        : model_(model),
          plan_(plan),
          progress_(allowance.progress),
          run_(model, plan, findings, std::move(allowance), memory) {}

    /// Writes the beliefs that the plan asks for, and returns log Z. `out` is laid out by `state_offset`, by
    /// `factor_offsets`, or along the joint's variables.
    double beliefs(Span<double> out) {
        const Question& question = plan_.question;
        const bool by_factor = question.kind == QuestionKind::factor_beliefs,
                   joint = question.kind == QuestionKind::joint;
        const std::vector<std::size_t> offsets = by_factor ? factor_offsets(model_) : std::vector<std::size_t>();
        const auto start = [&](Index subject) { return by_factor ? offsets[subject] : model_.state_offset(subject); };
        std::fill(out.begin(), out.end(), 0.0);
        const Ring linear{question.max, false}, logs{question.max, true};
        double log_z = -infinity;
        for (std::size_t slice = 0; slice < plan_.slices; ++slice) {
            const double part = run_.collect(slice);
            if (part == -infinity) continue;
            run_.distribute();
            const double before = std::exchange(log_z, logs.plus(log_z, part)), weight = std::exp(part - log_z);
            if (before > -infinity)
                FACTORIX_DISPATCH(scale_entries)(out.data(), out.size(), std::exp(before - log_z), 0);
            for (Index t = 0; t < plan_.subjects.size(); ++t) {
                progress_.check_at(t);
                const Index subject = plan_.subjects[t];
                const Span<const Index> scope = joint       ? Span<const Index>(*question.vars)
                                                : by_factor ? model_.scope(subject)
                                                            : Span<const Index>(&subject, 1);
                double* const to = out.data() + start(subject);
                const double* from = run_.belief(t);
                run_.domains().each_entry(scope,
                                          [&](std::size_t at) { to[at] = linear.plus(to[at], weight * *from++); });
            }
        }
        if (log_z == -infinity) throw ImpossibleEvidence();
        for (const Index subject : plan_.subjects) {
            scale_to_one(joint ? out : Span<double>(out.data() + start(subject), start(subject + 1) - start(subject)));
        }
        for (Index i = 0; !by_factor && !joint && i < model_.num_vars(); ++i) {
            if (plan_.problem.domains[i].size() == 1) out[start(i) + plan_.problem.domains[i][0]] = 1;
        }
        return log_z;
    }

    /// The beliefs of all factors as (position among the model's numbers, belief), leaving out what the findings rule
    /// out, which under much evidence is nearly everything. Returns log Z.
    double listed_beliefs(std::vector<std::pair<std::size_t, double>>& out) {
        // Slices must be added up in full tables. A single one has its beliefs over the states that remain.
        const bool sliced = plan_.slices > 1;
        const std::vector<std::size_t> offsets = sliced ? factor_offsets(model_) : std::vector<std::size_t>(1);
        Buffer<double> full(offsets.back());
        const double log_z = sliced ? beliefs(full) : run_.collect(0);
        if (log_z == -infinity) throw ImpossibleEvidence();
        if (!sliced) run_.distribute();
        for (Index t = 0; t < plan_.subjects.size(); ++t) {
            const Index f = plan_.subjects[t];
            const std::size_t first = model_.table_offset(model_.table_id(f));
            const double* from = sliced ? &full[offsets[f]] : run_.belief(t);
            plan_.problem.domains.each_entry(
                model_.scope(f), [&](std::size_t at) { out.emplace_back(first + at, sliced ? from[at] : *from++); });
        }
        return log_z;
    }

    /// Writes the best assignment, and returns its log score.
    double best(State* assignment) {
        double score = -infinity;
        for (std::size_t slice = 0; slice < plan_.slices; ++slice) {
            const double part = run_.collect(slice);
            if (part <= score) continue;
            score = part;
            Choices choices(plan_.problem.graph.num_vars(), 1, 0, progress_);
            run_.distribute(&choices);
            write(choices, 0, assignment);
        }
        if (score == -infinity) throw ImpossibleEvidence();
        return score;
    }

    /// One full assignment after another.
    std::vector<State> sample(std::size_t count, std::uint64_t seed) {
        std::vector<double> mass(plan_.slices);
        for (std::size_t slice = 0; slice < mass.size(); ++slice) mass[slice] = run_.collect(slice);
        const double most = *std::max_element(mass.begin(), mass.end());
        if (most == -infinity) throw ImpossibleEvidence();
        double total = 0;
        for (double& part : mass) part = total += std::exp(part - most);
        Random random(seed);
        std::vector<std::vector<std::size_t>> drawn(mass.size());
        for (std::size_t row = 0; row < count; ++row) {
            progress_.check_at(row);
            const auto slice =
                std::lower_bound(mass.begin(), mass.end(), (1 - random.uniform()) * total) - mass.begin();
            drawn[static_cast<std::size_t>(slice)].push_back(row);
        }
        std::vector<State> rows = zero_states(count * model_.num_vars(), progress_);
        for (std::size_t slice = 0; slice < mass.size(); ++slice) {
            if (drawn[slice].empty()) continue;
            if (mass.size() > 1) run_.collect(slice);
            Choices choices(plan_.problem.graph.num_vars(), drawn[slice].size(), random.bits(), progress_);
            run_.distribute(&choices);
            for (std::size_t k = 0; k < choices.count(); ++k)
                write(choices, k, rows.data() + drawn[slice][k] * model_.num_vars());
        }
        return rows;
    }

private:
    void write(const Choices& choices, std::size_t which, State* assignment) const {
        const StateLists& domains = run_.domains();
        for (Index i = 0; i < model_.num_vars(); ++i) {
            progress_.check_at(which * model_.num_vars() + i);
            const Index v = plan_.problem.free_var[i];
            assignment[i] = domains[i][v == no_index ? 0 : choices.state(v, which)];
        }
    }

    const Model& model_;
    const JunctionPlan& plan_;
    Progress progress_;
    DenseRun run_;
};

}  // namespace factorix::detail::jtree
