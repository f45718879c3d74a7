// The states that are still possible, kept arc consistent: a state goes when some factor is zero for it, whatever the
// other variables' remaining states (A. Mackworth, 1977). A search over them finds an assignment of positive
// probability, branching first where failures have been frequent (F. Boussemart and others, ECAI 2004).
#pragma once
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <factorix/scores/score_model.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail {

/// `Tables` is a `ScoreModel`, or whatever else has its `states`, `first_state`, `scope`, `factors_around`, `table`,
/// `zero` and `may_have_zeros`.
template <class Tables>
class ArcConsistency {
public:
    /// Starts from every state. `propagate` has yet to be called.
    explicit ArcConsistency(const Tables& model)
        : model_(&model),
          alive_(model.first_state(model.num_vars()), 1),
          count_(model.num_vars()),
          queued_(model.num_factors(), 0) {
        for (Index i = 0; i < model.num_vars(); ++i) count_[i] = model.states(i);
        queue_.reserve(model.num_factors());
        for (Index f = 0; f < model.num_factors(); ++f) enqueue(f);
        constraints_ = queue_.size();
        trail_.reserve(model.num_vars());
    }

    bool has(Index i, State s) const { return alive_[model_->first_state(i) + s] != 0; }
    State count(Index i) const { return count_[i]; }
    State first(Index i) const {
        State s = 0;
        while (!has(i, s)) ++s;
        return s;
    }
    /// How many states have gone; also a mark for `restore`.
    std::size_t removed() const { return trail_.size(); }
    /// The factor that `propagate` looked at last.
    Index last_factor() const { return last_factor_; }
    double work() const { return work_; }

    void remove(Index i, State s) {
        if (!has(i, s)) return;
        strike(i, s);
        wake(i);
    }

    void restore(std::size_t mark) {
        for (; trail_.size() > mark; trail_.pop_back()) {
            const auto [i, s] = trail_.back();
            alive_[model_->first_state(i) + s] = 1;
            ++count_[i];
        }
        for (; next_ < queue_.size(); ++next_) queued_[queue_[next_]] = 0;
        emptied_ = false;
    }

    /// Returns false if some variable has no state left.
    bool propagate(const Progress& progress) {
        for (std::size_t step = 0; next_ < queue_.size() && !emptied_;) {
            progress.check_at(step++);
            last_factor_ = queue_[next_++];
            revise(last_factor_);
            queued_[last_factor_] = 0;
        }
        return !emptied_;
    }

private:
    /// An axis of the table under revision that has several states left.
    struct Axis {
        Index var;
        State states, unsupported;  ///< How many it has in all, and how many of those left have no support yet.
        std::size_t stride;
        std::uint8_t* alive;
    };

    void strike(Index i, State s) {
        alive_[model_->first_state(i) + s] = 0;
        trail_.emplace_back(i, s);
        if (--count_[i] == 0) emptied_ = true;
    }

    void wake(Index i) {
        if (queue_.size() - next_ == constraints_) return;  // all are waiting already
        for (const Index f : model_->factors_around(i)) enqueue(f);
    }

    void enqueue(Index f) {
        if (queued_[f] != 0 || !model_->may_have_zeros(f)) return;
        queued_[f] = 1;
        if (next_ == queue_.size()) {
            queue_.clear();
            next_ = 0;
        }
        queue_.push_back(f);
    }

    void revise(Index f) {
        const double* slice = model_->table(f);
        zero_ = model_->zero(f);
        axes_.clear();
        settled_ = 0;
        std::size_t stride = 1;
        for (const Index i : model_->scope(f)) {
            const State states = model_->states(i);
            std::uint8_t* const alive = &alive_[model_->first_state(i)];
            if (count_[i] == 1) {
                slice += first(i) * stride;
            } else {
                axes_.push_back({i, states, count_[i], stride, alive});
                for (State s = 0; s < states; ++s) alive[s] *= in_doubt;
            }
            stride *= states;
            work_ += states;
        }
        if (axes_.empty() ? *slice == zero_ : !find_supports(axes_.size() - 1, slice)) emptied_ = true;
        for (const Axis& axis : axes_) {
            if (axis.unsupported == 0) continue;
            for (State s = 0; s < axis.states; ++s) {
                if (axis.alive[s] == in_doubt) strike(axis.var, s);
            }
            wake(axis.var);
        }
    }

    /// Whether the slice over the axes up to a has a possible entry. It skips what can tell nothing new, so that a
    /// table with few zeros costs about the sum of its extents rather than their product.
    bool find_supports(std::size_t a, const double* slice) {
        const State states = axes_[a].states;
        const std::size_t stride = axes_[a].stride;
        std::uint8_t* const alive = axes_[a].alive;
        const double zero = zero_;
        bool any = false;
        work_ += states;
        for (State s = 0; s < states; ++s, slice += stride) {
            if (alive[s] == 0 || (any && settled_ == a && alive[s] != in_doubt)) continue;
            if (a == 0 ? *slice == zero : !find_supports(a - 1, slice)) continue;
            any = true;
            if (alive[s] == in_doubt) {
                alive[s] = 1;
                --axes_[a].unsupported;
                while (settled_ < axes_.size() && axes_[settled_].unsupported == 0) ++settled_;
            }
            if (settled_ > a) break;
        }
        return any;
    }

    static constexpr std::uint8_t in_doubt = 2;  // in `alive_`, during `revise` only

    const Tables* model_;
    std::vector<std::uint8_t> alive_;
    std::vector<State> count_;
    std::vector<std::uint8_t> queued_;
    std::vector<Index> queue_;  ///< First in, first out, so that a factor gathers changes before its turn.
    std::size_t next_ = 0;
    std::vector<std::pair<Index, State>> trail_;
    Index last_factor_ = 0;
    bool emptied_ = false;
    double work_ = 0;
    std::size_t constraints_ = 0;  ///< How many factors may have zeros.
    std::vector<Axis> axes_;
    std::size_t settled_ = 0;  ///< This many of the first axes have support for every state.
    double zero_ = 0;
};

class Domains : public ArcConsistency<ScoreModel> {
public:
    /// Starts from the states whose unary score is finite.
    explicit Domains(const ScoreModel& model) : ArcConsistency(model) {
        for (Index i = 0; i < model.num_vars(); ++i) {
            for (State s = 0; s < model.states(i); ++s) {
                if (model.unary_of(i)[s] == -infinity) remove(i, s);
            }
        }
    }
};

/// Looks for any assignment of positive probability. Each call of `run` starts afresh, wiser for the failures so far.
class PossibleSearch {
public:
    explicit PossibleSearch(const ScoreModel& model) : model_(model), failures_(model.num_vars(), 0.0) {
        for (Index f = 0; f < model.num_factors(); ++f) {
            if (model.tables[f].has_zeros) blame(f);
        }
    }

    /// Tries the states of highest `preference` first. Returns nothing after about `steps` steps, or at the deadline,
    /// and throws `ImpossibleEvidence` if the search ends in vain.
    std::optional<Assignment> run(const std::vector<double>& preference, double steps, const Progress& progress) {
        struct Decision {
            Index var;
            State state;
            std::size_t mark;
        };
        Domains domains(model_);
        std::vector<Decision> path;
        for (double failed = 0; (failed == 0 || domains.work() + failed * window < steps) && !progress.out_of_time();) {
            progress.check();
            if (!domains.propagate(progress)) {
                if (path.empty()) throw ImpossibleEvidence();
                ++failed;
                blame(domains.last_factor());
                domains.restore(path.back().mark);
                domains.remove(path.back().var, path.back().state);
                path.pop_back();
                continue;
            }
            const Index i = next_variable(domains, path.empty() ? 0 : path.back().var);
            if (i == no_index) {
                Assignment x(model_.num_vars());
                for (Index j = 0; j < x.size(); ++j) x[j] = preferred(domains, j, preference);
                return x;
            }
            path.push_back({i, preferred(domains, i, preference), domains.removed()});
            for (State s = 0; s < model_.states(i); ++s) {
                if (s != path.back().state) domains.remove(i, s);
            }
        }
        return std::nullopt;
    }

    /// The same in several runs, ever longer, of about `steps` steps in all.
    std::optional<Assignment> persist(const std::vector<double>& preference, double steps, const Progress& progress) {
        constexpr double first_run = 1e5, growth = 1.3;  // geometric restarts, after T. Walsh, IJCAI 1999
        for (double each = first_run; steps > 0 && !progress.out_of_time(); steps -= each, each *= growth) {
            if (std::optional<Assignment> x = run(preference, each, progress)) return x;
        }
        return std::nullopt;
    }

private:
    static constexpr Index window = 2000;  // the variables that compete for a decision, so that it takes bounded time

    void blame(Index f) {
        for (const Index i : model_.scope(f)) ++failures_[i];
    }

    Index next_variable(const Domains& domains, Index nearby) const {
        const Index n = model_.num_vars(), start = nearby > window / 2 ? nearby - window / 2 : 0;
        Index chosen = no_index;
        double most = 0;
        for (Index step = 0; step < n && (step < window || chosen == no_index); ++step) {
            const Index i = step < n - start ? start + step : step - (n - start);
            if (domains.count(i) < 2 || failures_[i] <= most * domains.count(i)) continue;
            most = failures_[i] / domains.count(i);
            chosen = i;
        }
        return chosen;
    }

    State preferred(const Domains& domains, Index i, const std::vector<double>& preference) const {
        const double* scores = &preference[model_.offset[i]];
        State best = domains.first(i);
        for (State s = best + 1; s < model_.states(i); ++s) {
            if (domains.has(i, s) && scores[s] > scores[best]) best = s;
        }
        return best;
    }

    const ScoreModel& model_;
    std::vector<double> failures_;
};

}  // namespace factorix::detail
