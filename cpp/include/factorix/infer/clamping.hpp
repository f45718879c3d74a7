// Beliefs over any set of variables, from any method. Where the method has none of its own, the chain rule
//     P(a, rest) = P(a) P(rest | a)
// gives one, with a clamped and the method rerun warm. That is exact for an exact method, and needs no estimate of Z.
#pragma once
#include <algorithm>
#include <numeric>
#include <vector>

#include <factorix/infer/solver.hpp>

namespace factorix::detail {

/// A further run on behalf of a result. If that result is `exact`, whatever is read from it must be so too.
inline BeliefsPtr rerun(const Solver& solver, Request request, bool exact) {
    if (!exact) return solver.marginals(request);
    const auto refusal = [](std::string_view cause) {
        return TooLarge(concat("this result is exact, but what is now read from it cannot be (", cause,
                               "). For an approximation, ask a new question with no query, or use method 'bp'"));
    };
    request.exact_only = true;
    BeliefsPtr found;
    try {
        found = solver.marginals(request);
    } catch (const TooLarge& error) {
        const std::string_view message = error.what();
        throw refusal(message.substr(0, message.find(';')));
    }
    if (found && !found->info.exact) throw refusal("a further run of " + found->info.method + " was not exact");
    return found;
}

/// Fills `out`, which is all zeros, for distinct unobserved `vars`. Returns false if no joint state is possible.
inline bool free_joint(const Solver& solver, const Request& request, const BeliefsPtr& beliefs, Span<const Index> vars,
                       double* out) {
    const Model& model = solver.model();
    if (vars.size() > 1 && beliefs->joint(vars, out, request.progress)) return true;
    const Index last = vars.back();
    const bool exact = beliefs->info.exact;
    Request next = request_for(request.findings, request.progress.quiet());
    next.query = vars.to_vector();
    std::sort(next.query->begin(), next.query->end());
    next.start = beliefs;
    next.deterministic = request.deterministic;
    const BeliefsPtr covering = beliefs->covers(last) ? beliefs : rerun(solver, next, exact);
    const double* marginal = &covering->marginals[model.state_offset(last)];
    if (vars.size() == 1) {
        std::copy_n(marginal, model.states(last), out);
        return true;
    }

    const Span<const Index> rest(vars.data(), vars.size() - 1);
    const std::size_t size = table_size(model.vars_at(rest));
    next.query->erase(std::find(next.query->begin(), next.query->end(), last));
    next.findings.observed.emplace_back(last, 0);
    double total = 0;
    const auto add_state = [&](State s, double weight) {
        request.progress.check();
        // An approximation uses all the time that it is given, so each run still to come gets an equal share.
        const double runs = static_cast<double>(model.states(last) - s) * (rest.size() > 1 ? 2 : 1);
        const auto share = [&](double parts) {
            return request.progress.quiet().within(request.progress.seconds_left() / parts);
        };
        next.findings.observed.back().second = s;
        try {
            if (!exact) next.progress = share(runs * static_cast<double>(size) / model.states(rest[0]));
            const BeliefsPtr given = rerun(solver, next, exact);
            if (!exact) next.progress = share(model.states(last) - s);
            if (!free_joint(solver, next, given, rest, out + s * size)) return;
        } catch (const ImpossibleEvidence&) {
            return;  // an approximate method had given this state some weight
        }
        const Span<double> given(out + s * size, size);
        const double scale = weight / (beliefs->maximised ? *std::max_element(given.begin(), given.end()) : 1);
        for (double& p : given) p *= scale;
        total += scale;
    };
    for (State s = 0; s < model.states(last); ++s) {
        if (marginal[s] > 0) add_state(s, marginal[s]);
    }
    // A zero among approximate beliefs proves nothing, so those states are tried before the evidence is blamed.
    const bool misled = total == 0 && !exact;
    for (State s = 0; misled && s < model.states(last); ++s) {
        if (marginal[s] == 0) add_state(s, 1);
    }
    if (total > 0) std::for_each(out, out + size * model.states(last), [&](double& p) { p /= total; });
    if (total > 0) beliefs->fit_margins(vars, {out, size * model.states(last)});
    return total > 0;
}

/// Writes the belief over the distinct `vars`, the first fastest. `beliefs` is the solver's answer to `request`.
inline void joint_belief(const Solver& solver, const Request& request, const BeliefsPtr& beliefs,
                         Span<const Index> vars, double* out) {
    const Model& model = solver.model();
    const auto& observed = request.findings.observed;
    std::vector<Index> free;
    std::vector<std::size_t> strides;
    std::size_t start = 0, size = 1;
    for (const Index i : vars) {
        const auto seen = std::find_if(observed.begin(), observed.end(), [&](const auto& o) { return o.first == i; });
        if (seen != observed.end()) {
            start += seen->second * size;
        } else if (model.states(i) > 1) {
            free.push_back(i);
            strides.push_back(size);
        }
        size *= model.states(i);
    }
    std::fill_n(out, size, 0.0);
    if (free.empty()) {
        out[start] = 1;
        return;
    }
    const std::vector<Var> axes = model.vars_at(free);
    std::vector<double> table(table_size(axes) == size ? 0 : table_size(axes));
    if (!free_joint(solver, request, beliefs, free, table.empty() ? out : table.data())) throw ImpossibleEvidence();
    Assignment x(free.size());
    for (const double p : table) {
        out[std::inner_product(x.begin(), x.end(), strides.begin(), start)] = p;
        next_state(axes, x.data());
    }
}

/// Writes the belief of factor f, along its scope.
inline void factor_belief(const Solver& solver, const Request& request, const BeliefsPtr& beliefs, Index f,
                          double* out) {
    if (!beliefs->factor_belief(f, out, request.progress))
        joint_belief(solver, request, beliefs, solver.model().scope(f), out);
}

}  // namespace factorix::detail
