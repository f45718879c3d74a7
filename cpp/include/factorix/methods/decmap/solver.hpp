// Decimation: run another method, fix the variables that it is surest of to their likeliest states, and repeat until
// none is free. On a contradiction the last round is undone; a single choice x_i = s that fails becomes x_i != s, and
// when that fails too the search backs up further. So the search is complete, and never returns an impossible answer.
// M. Mezard and A. Montanari, "Information, Physics, and Computation", 2009, on belief-guided decimation.
#pragma once
#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include <factorix/graph/spanning_tree.hpp>
#include <factorix/infer/conditions.hpp>
#include <factorix/infer/inner.hpp>
#include <factorix/methods/decmap/options.hpp>

namespace factorix::detail {

class Decimation {
public:
    Decimation(const Model& model, const Solver& inner, const DecMapOptions& options, Request request)
        : model_(model), inner_(inner), options_(options), request_(std::move(request)), fraction_(options.fraction) {
        // After the deadline, one round still ranks and fixes every free variable, and scores the assignment.
        constexpr double steps_an_edge = 50, steps_a_state = 10;
        const double steps = steps_an_edge * model.first_edge(model.num_factors()) +
                             steps_a_state * static_cast<double>(model.total_states());
        request_.progress = reserving(request_.progress, steps, "decmap");
    }

    Optimum run() {
        best_.info = {"decmap", false, true};
        while (true) {
            const Findings findings = current_findings();
            Assignment& x = best_.assignment = findings.states(model_);
            const auto free = static_cast<std::size_t>(std::count(x.begin(), x.end(), unobserved));
            request_.progress.report("variables fixed", static_cast<double>(x.size() - free), model_.num_vars());
            if (free == 0) best_.log_score = findings.log_score(model_, x.data());
            if (best_.log_score > -infinity) break;
            if (free > 0 && consistent(x) && infer(findings, free)) {
                decide(x, free);
            } else {
                back_out();
            }
        }
        best_.info.exact = best_.optimal = proved_;
        if (proved_) best_.upper_bound = best_.log_score;
        return best_;
    }

private:
    struct Choice {
        Index var;
        State state;
        bool refuted = false;  // then it stands for var != state
    };

    Findings current_findings() const {
        Findings findings = request_.findings;
        for (const auto& [i, state, refuted] : trail_) {
            if (refuted) {
                rule_out(findings, model_, i, state);
            } else {
                findings.observed.emplace_back(i, state);
            }
        }
        std::sort(findings.observed.begin(), findings.observed.end());
        return findings;
    }

    /// Whether the factors that the latest choices completed allow them. The inner method need not notice.
    bool consistent(const Assignment& x) const {
        for (std::size_t k = round_; k < trail_.size(); ++k) {
            for (const Index f : model_.factors_of(trail_[k].var)) {
                const Span<const Index> scope = model_.scope(f);
                const bool open = std::any_of(scope.begin(), scope.end(), [&](Index i) { return x[i] == unobserved; });
                if (!open && model_.log_value(f, x.data()) == -infinity) return false;
            }
        }
        return true;
    }

    /// Runs the inner method. Returns false if it meets a contradiction.
    bool infer(const Findings& findings, std::size_t free) {
        using Guide = DecMapOptions::Guide;
        if (beliefs_ && request_.progress.out_of_time()) return true;  // the last beliefs will have to do
        const auto from = [&](const BeliefsPtr& start) {
            return inner_request(inner_, findings, options_.warm ? start : nullptr, request_.progress);
        };
        try {
            const bool maximise = options_.guide != Guide::sum && free <= retry_at_;
            maxima_ = maximise ? inner_.max_marginals(from(maxima_)) : nullptr;
            const bool usable =
                maxima_ && (options_.guide == Guide::max || maxima_->info.converged || request_.progress.out_of_time());
            if (maximise && !usable) retry_at_ = free / 2;
            if (!usable) sums_ = inner_.marginals(from(sums_));
            if (beliefs_ && request_.progress.out_of_time()) return true;  // this run was cut short
            if (trail_.empty()) best_.beliefs = maxima_;
            proved_ = proved_ && usable && maxima_->info.exact;
            beliefs_ = usable ? maxima_ : sums_;
        } catch (const ImpossibleEvidence&) {
            return false;
        } catch (const OutOfTime&) {
            if (!beliefs_ || !has_deadline(request_.progress)) throw;
            request_.progress = request_.progress.within(0);
            return true;
        }
        ++best_.info.iterations;
        best_.info.converged = best_.info.converged && beliefs_->info.converged;
        return true;
    }

    /// Fixes the variables of least entropy. One whose best state is tied waits until it comes first in its part of the
    /// model, because the best states of two such variables may belong to different assignments.
    void decide(const Assignment& x, std::size_t free) {
        const bool out_of_time = request_.progress.out_of_time();
        if (out_of_time) best_.info.converged = proved_ = false;
        std::vector<std::pair<double, Index>> ranked;
        std::vector<Choice> certain;
        for (Index i = 0; i < x.size(); ++i) {
            if (x[i] != unobserved) continue;
            const double doubt = entropy_of(belief(i));
            if (doubt > 0) {
                ranked.emplace_back(doubt, i);
            } else {
                certain.push_back({i, best_state(belief(i))});
            }
        }
        const auto share = static_cast<std::size_t>(fraction_ * static_cast<double>(free));
        const std::size_t count = std::min(ranked.size(), out_of_time ? free : std::max<std::size_t>(share, 1));
        std::partial_sort(ranked.begin(), ranked.begin() + static_cast<std::ptrdiff_t>(count), ranked.end());
        round_ = trail_.size();
        const auto is_free = [&](Index /*f*/, Index i) { return x[i] == unobserved; };
        DisjointSets parts = connected_sets(model_, is_free, [](Index /*on_cycle*/) {});
        std::vector<bool> entered(x.size());
        for (std::size_t k = 0; k < count; ++k) {
            const Index i = ranked[k].second;
            if (!entered[parts.find(i)] || out_of_time || !tied(belief(i)))
                trail_.push_back({i, best_state(belief(i))});
            entered[parts.find(i)] = true;
        }
        trail_.insert(trail_.end(), certain.begin(), certain.end());
    }

    void back_out() {
        if (trail_.size() > round_ + 1) {  // keep the surest choice of the round, and be more careful from now on
            trail_.resize(round_ + 1);
            fraction_ /= 2;
        } else {
            while (!refute_last()) {
            }
            round_ = trail_.size() - 1;
            beliefs_ = maxima_ = sums_ = nullptr;  // their zeros may rest on choices that are gone
        }
        proved_ = false;
        if (request_.progress.out_of_time()) throw OutOfTime("decmap found no possible assignment in the time allowed");
        if (++backtracks_ <= options_.max_backtracks) return;
        throw OutOfTime(concat("decmap found no possible assignment after backing out of ", options_.max_backtracks,
                               " contradictions; raise max_backtracks, or use method 'auto'"));
    }

    /// Turns the last choice into its opposite. Where that has been tried, or leaves no state, it drops the choice.
    bool refute_last() {
        if (trail_.empty()) throw ImpossibleEvidence();
        const Choice last = trail_.back();
        trail_.pop_back();
        if (last.refuted) return false;
        Findings before = current_findings();
        if (!rule_out(before, model_, last.var, last.state)) return false;
        trail_.push_back({last.var, last.state, true});
        return true;
    }

    Span<const double> belief(Index i) const {
        return {&beliefs_->marginals[model_.state_offset(i)], model_.states(i)};
    }

    static bool tied(Span<const double> belief) {
        constexpr double margin = 1e-4;  // well above the error that the default inner tolerance leaves
        const double close = belief[best_state(belief)] * (1 - margin);
        return std::count_if(belief.begin(), belief.end(), [&](double p) { return p >= close; }) > 1;
    }

    const Model& model_;
    const Solver& inner_;
    const DecMapOptions& options_;
    Request request_;
    double fraction_;
    std::vector<Choice> trail_;
    std::size_t round_ = 0;            // where the latest round starts in the trail
    std::size_t retry_at_ = no_index;  // max-marginals that failed are tried again with this many variables free
    std::size_t backtracks_ = 0;
    BeliefsPtr maxima_, sums_, beliefs_;  // the latest of each kind, and the one to follow
    bool proved_ = true;                  // every choice so far followed exact max-marginals
    Optimum best_;
};

class DecMapSolver : public Solver {
public:
    using Options = DecMapOptions;

    static MethodInfo info() {
        return {"decmap",
                "A probable assignment, by fixing the surest variables of another method in turn.",
                gives_marginals | gives_map | takes_structured | takes_logs,
                "",
                {{"reinit", "warm", {{"0", "1"}, {"1", "0"}}}, {"ianame"}, {"iaopts"}},
                translate};
    }

    DecMapSolver(Model model, Options options, const Setup& setup)
        : Solver(std::move(model), options),
          options_(std::move(options)),
          inner_(InnerMethod("decmap", options_.method, gives_marginals, common(), setup)
                     .plan(this->model(), planning_progress(setup, common(), this->model()))) {}

    std::optional<Optimum> most_probable(const Request& request) const override {
        if (request.query) throw Unsupported("decmap cannot sum variables out of a MAP; use method 'auto' or 'jtree'");
        return Decimation(model(), *inner_, options_, request).run();
    }

    /// All the mass is on the assignment found, whose log score is a lower bound on log Z.
    BeliefsPtr marginals(const Request& request) const override {
        const Optimum best = Decimation(model(), *inner_, options_, request).run();
        auto out = std::make_shared<Beliefs>();
        out->info = best.info;
        out->info.exact = false;
        out->marginals.assign(model().total_states(), 0.0);
        for (Index i = 0; i < model().num_vars(); ++i) out->marginals[model().state_offset(i) + best.assignment[i]] = 1;
        out->bounds.lower = best.log_score;
        return out;
    }

private:
    /// In libDAI the inner method's own options say whether it maximises, and by default it does not.
    static void translate(Settings& settings) {
        if (const auto text = settings.take("iaopts")) {
            Settings inner(*text);
            const bool maximises = lower_case(inner.take("inference").value_or("")) == "maxprod";
            if (!settings.has("guide")) settings.set("guide", maximises ? "max" : "sum");
            settings.set("iaopts", inner.text());
        }
        join_inner_method(settings, "ianame", "iaopts");
    }

    Options options_;
    SolverPtr inner_;
};

inline void register_decmap(Registry& registry) { registry.add<DecMapSolver>(); }

}  // namespace factorix::detail
