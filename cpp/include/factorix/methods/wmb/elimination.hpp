// Messages over a plan of mini-buckets, in logarithms. Mini-bucket r of variable x holds the sum t_r of its factors and
// incoming messages, a shift s_r(x) and a weight w_r, and sends
//     m_r = w_r ln sum_x e^((t_r + s_r) / w_r).
// A backward pass brings it the rest of the model, and so its marginal of x,  p_r(x) = w_r ln sum e^((t_r + back_r) /
// w_r). With p = u + sum_r p_r over the R mini-buckets of x, whose unary score is u, the shifts are then matched:
//
//   bound      w_r = 1/R,  s_r = p/R - p_r.  The shifts sum to u, so by Holder's inequality every pass bounds ln Z from
//              above. Q. Liu and A. Ihler, ICML 2011.
//   maximise   w_r = 0,    the same shifts. Every pass bounds the best score. A. Ihler and others, UAI 2012.
//   propagate  w_r = 1,    s_r = p - p_r.  This is join-graph propagation: no bound, but better marginals.
//              R. Mateescu, K. Kask, V. Gogate and R. Dechter, JAIR 37, 2010.
#pragma once
#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>
#include <vector>

#include <factorix/methods/wmb/plan.hpp>
#include <factorix/methods/wmb/tiles.hpp>
#include <factorix/support/entrywise.hpp>

namespace factorix::detail {

class BucketElimination {
public:
    enum class Goal : std::uint8_t { bound, maximise, propagate };

    /// `model` must outlive it. Passes throw `OutOfTime` at the deadline, and then leave no usable messages.
    BucketElimination(const ScoreModel& model, BucketPlan plan, Goal goal, std::size_t threads)
        : model_(model),
          plan_(std::move(plan)),
          goal_(goal),
          threads_(thread_count(threads)),
          forward_(plan_.message_entries()),
          workspaces_(threads_) {
        for (std::size_t place = 0; place < plan_.order().size(); ++place) {
            const Index count = plan_.first(place + 1) - plan_.first(place);
            for (Index r = 0; r < count; ++r) {
                weights_.push_back(goal == Goal::maximise ? 0 : goal == Goal::bound ? 1.0 / count : 1);
                shift_offset_.push_back(shifts_.size());
                for (const double u : model.unary_of(plan_.order()[place])) shifts_.push_back(u / count);
            }
        }
        for (Index f = 0; f < model.num_factors(); ++f) {
            if (model.tables[f].band == 0) continue;
            std::vector<double>& dense = expanded_[model.tables[f].offset];
            for (std::size_t at = dense.size(); at < model.dense_size(f); ++at) dense.push_back(model.entry(f, at));
        }
    }

    const ScoreModel& model() const { return model_; }
    const BucketPlan& plan() const { return plan_; }
    /// What mini-bucket k sent in the last forward pass, along its separator.
    const double* message(Index k) const { return &forward_[plan_.minis()[k].offset]; }

    /// Shares `weight` among the mini-buckets at this place in the order: 1 sums the variable out, and 0 maximises it.
    void set_weight(std::size_t place, double weight) {
        const Index begin = plan_.first(place), count = plan_.first(place + 1) - begin;
        std::fill_n(&weights_[begin], count, weight / count);
    }

    /// Moves the shifts `step` of the way to their match, eliminates, and returns the bound or the estimate of ln Z.
    double forward(double step, const Progress& progress) {
        double total = model_.constant;
        for (std::size_t place = 0; place < plan_.order().size(); ++place) {
            const Index begin = plan_.first(place), end = plan_.first(place + 1);
            if (end - begin > 1) total += match(begin, end, step, progress);
            for (Index k = begin; k < end; ++k) {
                send(k, progress);
                if (plan_.minis()[k].separator.empty()) total += *message(k);
            }
        }
        return total;
    }

    /// After a forward pass with a finite result, returns a number for each state: its probability or, when maximising,
    /// how far at least the best assignment with that state falls below the bound (as a number that is not positive).
    std::vector<double> backward(const Progress& progress) {
        backward_.resize(plan_.message_entries());
        std::vector<double> beliefs(model_.unary.size(), 0.0), own;
        for (std::size_t place = plan_.order().size(); place-- > 0;) {
            const Index i = plan_.order()[place], begin = plan_.first(place), end = plan_.first(place + 1);
            for (Index k = begin; k < end; ++k) {
                own.assign(model_.states(i), nothing());
                distribute(k, own, progress);
                const double total = std::accumulate(own.begin(), own.end(), 0.0) * (end - begin);
                for (State s = 0; s < own.size(); ++s) {
                    double& belief = beliefs[model_.offset[i] + s];
                    belief = goal_ == Goal::maximise ? std::min(belief, own[s]) : belief + own[s] / total;
                }
            }
        }
        return beliefs;
    }

    /// Calls `visit(table, scope)` for each input of the variable at `place` in the order.
    template <class Visit>
    void each_input(std::size_t place, const Visit& visit) const {
        for (Index k = plan_.first(place); k < plan_.first(place + 1); ++k) {
            for (const Index f : plan_.minis()[k].factors) visit(dense_table(f), model_.scope(f));
            for (const Index c : plan_.minis()[k].children)
                visit(message(c), Span<const Index>(plan_.minis()[c].separator));
        }
    }

    /// How the bound changes with each state of the variable at `place`, once the later ones are as in `x`.
    void changes(std::size_t place, const State* x, double* out) const {
        const Index i = plan_.order()[place];
        double sent = 0;
        for (Index k = plan_.first(place); k < plan_.first(place + 1); ++k) {
            sent += message(k)[row_at(model_, plan_.minis()[k].separator, i, x).first];
        }
        for (State s = 0; s < model_.states(i); ++s) out[s] = model_.unary_of(i)[s] - (sent > -infinity ? sent : 0);
        each_input(place, [&](const double* table, Span<const Index> scope) {
            const auto [start, stride] = row_at(model_, scope, i, x);
            for (State s = 0; s < model_.states(i); ++s) out[s] += table[start + s * stride];
        });
    }

    /// Gives each variable its most promising state, the last eliminated first.
    Assignment decode() const {
        Assignment x(model_.num_vars());
        std::vector<double> scores(model_.most_states());
        for (std::size_t place = x.size(); place-- > 0;) {
            const Index i = plan_.order()[place];
            changes(place, x.data(), scores.data());
            x[i] = best_state({scores.data(), model_.states(i)});
        }
        return x;
    }

private:
    using MiniBucket = BucketPartition::MiniBucket;

    static constexpr std::size_t minis_a_poll = 64, rows_a_poll = 1024;  // each under a millisecond
    static constexpr std::size_t least_shared = 8192;                    // entries of a message that repay threads
    /// A possible state is at most this far below the best, so that taking one marginal from their sum keeps its
    /// digits. Propagation adds up whole marginals, not shares of them, and so needs the nearer limit.
    static constexpr double widest_gap = 1e4, widest_propagated_gap = 200;

    struct Workspace {
        std::vector<RowInput> located;
        std::vector<double> rows;
    };

    double nothing() const { return goal_ == Goal::maximise ? -infinity : 0; }
    const double* dense_table(Index f) const {
        return model_.tables[f].band == 0 ? model_.table(f) : expanded_.at(model_.tables[f].offset).data();
    }

    /// Sets up `tiles_` for mini-bucket k, with its children's messages as the first inputs.
    const MiniBucket& open(Index k, bool with_backward) {
        const MiniBucket& mini = plan_.minis()[k];
        tiles_.reset(model_, mini.var, mini.separator);
        for (const Index c : mini.children) tiles_.add(message(c), plan_.minis()[c].separator);
        for (const Index f : mini.factors) tiles_.add(dense_table(f), model_.scope(f));
        if (with_backward) tiles_.add(&backward_[mini.offset], mini.separator);
        return mini;
    }

    static void poll(const Progress& progress) {
        progress.check();
        if (progress.out_of_time()) throw OutOfTime("mini-bucket elimination did not finish within the time limit");
    }

    /// Calls `body(task, workspace)` for each task of mini-bucket k, on threads if it is large.
    template <class Body>
    void share(Index k, std::size_t tasks, const Progress& progress, const Body& body) {
        if (k % minis_a_poll == 0 || tiles_.count() > 1) poll(progress);
        if (plan_.minis()[k].size < least_shared) {
            for (std::size_t task = 0; task < tasks; ++task) body(task, workspaces_[0]);
        } else {
            parallel_for(tasks, threads_,
                         [&](std::size_t task, std::size_t worker) { body(task, workspaces_[worker]); });
        }
    }

    /// Assembles a row at place `slot` of the workspace.
    double* assembled(std::size_t row, State s, double base, Workspace& space, std::size_t slot,
                      const Progress& progress) const {
        if ((row + 1) % rows_a_poll == 0) poll(progress);
        const std::size_t padded = tiles_.padded_length();
        if (space.rows.size() < (slot + 1) * padded) space.rows.resize((slot + 1) * padded);
        tiles_.locate(row, s, space.located);
        tiles_.assemble(space.located, base, &space.rows[slot * padded]);
        return &space.rows[slot * padded];
    }

    void send(Index k, const Progress& progress) {
        constexpr std::size_t grain = 8;
        const MiniBucket& mini = open(k, false);
        const State states = model_.states(mini.var);
        share(k, (tiles_.count() + grain - 1) / grain, progress, [&](std::size_t task, Workspace& space) {
            for (std::size_t row = task * grain; row < std::min(tiles_.count(), (task + 1) * grain); ++row) {
                for (State s = 0; s < states; ++s) assembled(row, s, shifts_[shift_offset_[k] + s], space, s, progress);
                FACTORIX_DISPATCH(soft_max_rows)(space.rows.data(), states, tiles_.padded_length(), weights_[k]);
                std::copy_n(space.rows.data(), tiles_.length(), &forward_[mini.offset + row * tiles_.length()]);
            }
        });
    }

    /// Writes p_k, less its largest entry.
    void marginalise(Index k, double* out, const Progress& progress) {
        const State states = model_.states(open(k, !backward_.empty()).var);
        const double weight = weights_[k];
        share(k, states, progress, [&](std::size_t s, Workspace& space) {
            double most = -infinity, total = 0;
            for (std::size_t row = 0; row < tiles_.count(); ++row) {
                double* entries = assembled(row, static_cast<State>(s), 0, space, 0, progress);
                const double peak = std::max(most, FACTORIX_DISPATCH(largest_in_row)(entries, tiles_.padded_length()));
                if (weight > 0 && peak > -infinity) {
                    if (total > 0 && peak > most) total *= std::exp((most - peak) / weight);
                    total += FACTORIX_DISPATCH(exponentiate_row)(entries, tiles_.padded_length(), peak, weight);
                }
                most = peak;
            }
            out[s] = total > 0 ? most + weight * std::log(total) : most;
        });
        const double peak = *std::max_element(out, out + states);
        for (State s = 0; s < states; ++s) {
            if (out[s] > -infinity)
                out[s] = std::max(out[s] - peak, goal_ == Goal::propagate ? -widest_propagated_gap : -widest_gap);
        }
    }

    /// Matches the shifts of one variable, and returns its term in the Bethe estimate when propagating.
    double match(Index begin, Index end, double step, const Progress& progress) {
        const Span<const double> unary = model_.unary_of(plan_.minis()[begin].var);
        const std::size_t states = unary.size();
        std::vector<double> marginals((end - begin) * states), total = unary.to_vector();
        for (Index k = begin; k < end; ++k) marginalise(k, &marginals[(k - begin) * states], progress);
        for (std::size_t at = 0; at < marginals.size(); ++at) total[at % states] += marginals[at];
        const double portion = goal_ == Goal::propagate ? 1 : 1.0 / (end - begin);
        double* shifts = &shifts_[shift_offset_[begin]];
        for (std::size_t s = 0; s < states; ++s) {
            const bool impossible = total[s] == -infinity || shifts[s] == -infinity;
            for (std::size_t at = s; at < marginals.size(); at += states) {
                shifts[at] =
                    impossible ? -infinity : shifts[at] + step * (portion * total[s] - marginals[at] - shifts[at]);
                marginals[at] += shifts[at];
            }
        }
        double term = goal_ == Goal::propagate ? log_sum_exp(total) : 0;
        for (std::size_t at = 0; goal_ == Goal::propagate && term > -infinity && at < marginals.size(); at += states) {
            term -= std::max(log_sum_exp({&marginals[at], states}), -1e300);
        }
        return term;
    }

    /// Folds the belief of mini-bucket k onto its variable, in `own`, and onto each child's separator.
    void distribute(Index k, std::vector<double>& own, const Progress& progress) {
        const bool maximise = goal_ == Goal::maximise;
        const MiniBucket& mini = open(k, true);
        if (mini.separator.empty()) backward_[mini.offset] = -*message(k);
        for (const Index c : mini.children)
            std::fill_n(&backward_[plan_.minis()[c].offset], plan_.minis()[c].size, nothing());
        // Every child's separator has the variable, so its states write to different places.
        share(k, own.size(), progress, [&](std::size_t s, Workspace& space) {
            for (std::size_t row = 0; row < tiles_.count(); ++row) {
                double* entries =
                    assembled(row, static_cast<State>(s), shifts_[shift_offset_[k] + s], space, 0, progress);
                const std::size_t padded = tiles_.padded_length();
                const double total = maximise ? FACTORIX_DISPATCH(largest_in_row)(entries, padded)
                                              : FACTORIX_DISPATCH(exponentiate_row)(entries, padded, 0, weights_[k]);
                own[s] = maximise ? std::max(own[s], total) : own[s] + total;
                for (std::size_t c = 0; total > nothing() && c < mini.children.size(); ++c) {
                    double* out = backward_.data() + (space.located[c].table - forward_.data());
                    FACTORIX_DISPATCH(fold_row)(entries, tiles_.length(), total, space.located[c], maximise, out);
                }
            }
        });
        for (const Index c : mini.children) divide_out(c);
    }

    /// Turns the belief over the separator of mini-bucket k into its backward message.
    void divide_out(Index k) {
        const std::size_t size = plan_.minis()[k].size;
        double* back = &backward_[plan_.minis()[k].offset];
        const double* sent = message(k);
        if (goal_ == Goal::maximise) {
            for (std::size_t b = 0; b < size; ++b) back[b] = sent[b] > -infinity ? back[b] - sent[b] : -infinity;
            return;
        }
        log_entries(back, back, size);
        double least = infinity;
        for (std::size_t b = 0; b < size; ++b) {
            if (back[b] > -infinity) least = std::min(least, back[b] = weights_[k] * back[b] - sent[b]);
        }
        constexpr double log_underflow = -700;
        // A belief of 0 may be an underflow. It must not rule a state out, nor favour one that the message disfavours.
        for (std::size_t b = 0; b < size; ++b) {
            if (back[b] == -infinity) back[b] = std::min(least, log_underflow * weights_[k] - sent[b]);
        }
    }

    const ScoreModel& model_;
    BucketPlan plan_;
    Goal goal_;
    std::size_t threads_;
    Buffer<double> forward_, backward_;
    std::vector<double> weights_, shifts_;
    std::vector<std::size_t> shift_offset_;
    std::unordered_map<std::size_t, std::vector<double>> expanded_;  // of the banded tables, by their offset
    BucketTable tiles_;
    std::vector<Workspace> workspaces_;
};

}  // namespace factorix::detail
