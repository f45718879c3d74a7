// The path that every question takes. An exact method gets the whole model if that is cheap to try. Otherwise the model
// is pruned and split, each part gets an exact method if one fits, and only the parts that are left are approximated.
//
// A question is a class with an `Answer`, which may be empty, and
//     exact(solver, request, part)                    an answer, or none if no exact method fits
//     approximate(solver, request, part, budget)
//     cuts(), mentioned()                             the variables that are observed throughout, and in any way
//     may_skip(solver, request)                       whether the whole can be answered without this part
#pragma once
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/methods/auto/joined.hpp>

namespace factorix::detail {

/// Which part a question is about; there is no partition if it is about the whole.
struct PartOf {
    const Partition* partition = nullptr;
    Index number = 0;
};

template <class Answer>
struct Solved {
    Answer whole{};  ///< Empty if the model was split.
    std::optional<Partition> partition{};
    std::vector<PartQuestion> questions{};
    std::vector<Answer> answers{};
};

inline std::vector<PartQuestion> part_questions(const ExactRouter& whole, const Partition& partition,
                                                const Request& request) {
    const Assignment seen = request.findings.states(whole.model());
    const auto asked = static_cast<double>(request.query ? request.query->size() : whole.model().num_vars());
    std::vector<PartQuestion> all(partition.parts.size());
    for (Index p = 0; p < all.size(); ++p) {
        const Part& part = partition.parts[p];
        if (part.vars.empty() && part.factors.empty()) continue;
        all[p] = {whole.for_part(part.model), partition.narrowed(request, seen, p)};
        const std::size_t own = request.query ? all[p].request.query->size() : part.vars.size();
        all[p].share = std::min(1.0, static_cast<double>(own) / std::max(asked, 1.0));
    }
    return all;
}

/// The hard parts share the budget for approximations in proportion to their sizes.
template <class Question>
void solve_parts(const Question& question, const Limits& limits, Solved<typename Question::Answer>& out) {
    out.answers.resize(out.questions.size());
    std::vector<std::pair<Index, double>> hard;
    double size_left = 0;
    bool needed = false;
    for (Index p = 0; p < out.questions.size(); ++p) {
        const PartQuestion& own = out.questions[p];
        if (own.solver) out.answers[p] = question.exact(*own.solver, own.request, {&*out.partition, p});
        if (!own.solver || out.answers[p]) continue;
        size_left += hard.emplace_back(p, policy::size(own.solver->model())).second;
        needed = needed || !question.may_skip(*own.solver, own.request);
    }
    if (!needed) return;
    for (const auto& [p, size] : hard) {
        const Budget share = limits.approximation.share(std::min(1.0, size / size_left));
        const PartQuestion& own = out.questions[p];
        out.answers[p] = question.approximate(*own.solver, own.request, {&*out.partition, p}, share);
        size_left -= size;
    }
}

template <class Question>
Solved<typename Question::Answer> solve(const Question& question, const ExactRouter& solver, const Request& request,
                                        const Limits& limits) {
    Solved<typename Question::Answer> out;
    const bool whole_first = solver.always_exact() || solver.plans_quickly() || solver.forest(request);
    if (whole_first) out.whole = question.exact(solver, request, {});
    if (out.whole) return out;
    std::optional<std::vector<Index>> needed = request.query;
    for (const Index i : needed ? question.mentioned() : std::vector<Index>()) needed->push_back(i);
    if (out.partition.emplace(solver.model(), question.cuts(), needed).parts.empty()) {
        if (!whole_first) out.whole = question.exact(solver, request, {});
        if (!out.whole) out.whole = question.approximate(solver, request, {}, limits.approximation);
        return out;
    }
    out.questions = part_questions(solver, *out.partition, request);
    solve_parts(question, limits, out);
    return out;
}

}  // namespace factorix::detail
