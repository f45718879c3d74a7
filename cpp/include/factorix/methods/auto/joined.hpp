// The answers of a model's parts, put together as answers about the whole.
#pragma once
#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include <factorix/infer/clamping.hpp>
#include <factorix/methods/auto/exact_route.hpp>
#include <factorix/methods/auto/parts.hpp>
#include <factorix/scores/plain_bounds.hpp>

namespace factorix::detail {

/// Adds the run on one part, which has `share` of the variables that were asked for. The parts come in rising order of
/// difficulty, so the last that is least sure names the method.
inline void join_info(RunInfo& all, const RunInfo& part, double share) {
    if (part.method.empty()) return;  // no row of its batch was possible
    const auto doubt = [](const RunInfo& info) { return info.exact ? 0 : info.converged ? 1 : 2; };
    const std::optional<double> before = all.method.empty() ? 0.0 : all.known_error();
    const std::optional<double> own = share == 0 ? 0.0 : part.known_error();
    if (all.method.empty() || doubt(part) >= doubt(all)) all = part;
    all.error = before && own ? std::optional(*before + share * *own) : std::nullopt;
}

/// A question about one part, and the solver that answers it and anything that is read later.
struct PartQuestion {
    std::shared_ptr<const ExactRouter> solver;  ///< Null for a part that is empty.
    Request request;
    double share = 0;  ///< Of the variables that were asked for.
};

class JoinedBeliefs : public Beliefs {
public:
    /// A part may have no answer yet, if it bears only on ln Z.
    JoinedBeliefs(const Model& model, const Request& request, Partition partition, std::vector<PartQuestion> questions,
                  std::vector<BeliefsPtr> answers)
        : partition_(std::move(partition)), questions_(std::move(questions)), answers_(std::move(answers)) {
        marginals.assign(model.total_states(), 0.0);
        if (request.query) known.resize(model.num_vars());
        for (std::size_t k = 0; request.query && k < request.query->size(); ++k) known[(*request.query)[k]] = true;
        info.exact = info.converged = true;
        for (Index p = 0; p < answers_.size(); ++p) {
            questions_[p].request.progress = {};
            if (!answers_[p]) continue;
            join_info(info, answers_[p]->info, questions_[p].share);
            const Part& part = partition_.parts[p];
            for (Index k = 0; k < part.vars.size(); ++k) {
                if (!answers_[p]->covers(k)) continue;
                std::copy_n(&answers_[p]->marginals[part.model.state_offset(k)], part.model.states(k),
                            &marginals[model.state_offset(part.vars[k])]);
            }
        }
        if (info.method.empty()) info.method = "jtree";  // everything was barren
        if (!info.exact) add_bounds(request.progress.untimed());
    }

    std::optional<double> log_z(const Progress& progress) const override {
        double total = 0;
        for (Index p = 0; p < answers_.size(); ++p) {
            if (!questions_[p].solver) continue;
            const BeliefsPtr answer =
                answers_[p] ? answers_[p] : rerun(*questions_[p].solver, again(p, progress), true);
            total += answer->log_z(progress).value();
        }
        return total;
    }

    /// The product of each part's joint.
    bool joint(Span<const Index> vars, double* out, const Progress& progress) const override {
        std::vector<Index> owners;
        for (const Index i : vars) owners.push_back(partition_.var_part[i]);
        if (std::any_of(owners.begin(), owners.end(), [&](Index p) { return p == no_index || !answers_[p]; }))
            return false;
        std::vector<Var> axes;
        for (std::size_t a = 0; a < vars.size(); ++a) {
            const Part& part = partition_.parts[owners[a]];
            axes.push_back(part.model.var(part.local(vars[a])));
        }
        std::vector<double> spread(table_size(axes));
        std::fill_n(out, spread.size(), 1.0);
        for (std::size_t a = 0; a < vars.size(); ++a) {
            const Index p = owners[a];
            if (std::find(owners.begin(), owners.end(), p) != owners.begin() + static_cast<std::ptrdiff_t>(a)) continue;
            const Part& part = partition_.parts[p];
            std::vector<Index> own;
            for (std::size_t b = a; b < vars.size(); ++b) {
                if (owners[b] == p) own.push_back(part.local(vars[b]));
            }
            const std::vector<Var> own_axes = part.model.vars_at(own);
            std::vector<double> table(table_size(own_axes));
            joint_belief(*questions_[p].solver, again(p, progress), answers_[p], own, table.data());
            rearrange(table.data(), own_axes, spread.data(), axes);
            for (std::size_t at = 0; at < spread.size(); ++at) out[at] *= spread[at];
        }
        return true;
    }

    bool factor_belief(Index f, double* out, const Progress& progress) const override {
        const Index p = partition_.factor_part[f];
        if (p == no_index || !answers_[p]) return false;
        factorix::detail::factor_belief(*questions_[p].solver, again(p, progress), answers_[p],
                                        partition_.parts[p].local_factor(f), out);
        return true;
    }

private:
    Request again(Index p, const Progress& progress) const {
        Request request = questions_[p].request;
        request.progress = progress;
        return request;
    }

    void add_bounds(const Progress& progress) {
        bounds = {0, 0};
        for (const BeliefsPtr& answer : answers_) {
            if (!answer) continue;
            const double exact = answer->info.exact ? answer->log_z(progress).value() : 0;
            const double slack = bound_slack(exact);
            bounds.lower += answer->info.exact ? exact - slack : answer->bounds.lower;
            bounds.upper += answer->info.exact ? exact + slack : answer->bounds.upper;
        }
    }

    Partition partition_;
    std::vector<PartQuestion> questions_;
    std::vector<BeliefsPtr> answers_;
};

inline Optimum joined_optimum(const Model& model, const Partition& partition,
                              const std::vector<std::optional<Optimum>>& answers) {
    Optimum all;
    all.assignment.assign(model.num_vars(), unobserved);
    all.log_score = all.upper_bound = 0;
    all.optimal = true;
    for (Index p = 0; p < answers.size(); ++p) {
        if (!answers[p]) continue;
        const Optimum& best = *answers[p];
        join_info(all.info, best.info, 0);
        for (Index k = 0; k < best.assignment.size(); ++k)
            all.assignment[partition.parts[p].vars[k]] = best.assignment[k];
        all.log_score += best.log_score;
        all.upper_bound += best.upper_bound;
        all.optimal = all.optimal && best.optimal;
    }
    if (all.info.method.empty()) all.info = {"jtree", true, true, 1};  // everything was barren
    all.info.error = std::nullopt;
    return all;
}

}  // namespace factorix::detail
