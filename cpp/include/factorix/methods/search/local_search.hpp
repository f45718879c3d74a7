// Improving an assignment. Beyond single changes, a move frees some states of many variables, and takes the best of all
// their combinations by elimination. The states come from a region around a random variable (P. Shaw, CP 1998), or
// from a second assignment (fusion: V. Lempitsky and others, PAMI 32(8), 2010), which annealing supplies.
#pragma once
#include <array>
#include <utility>
#include <vector>

#include <factorix/methods/wmb/elimination.hpp>
#include <factorix/scores/chains.hpp>
#include <factorix/scores/submodel.hpp>

namespace factorix::detail {

/// Changes one variable at a time while that gains. `local_scores(i, out)` scores each state of i given the rest of
/// `x`.
template <class LocalScores>
void climb(const std::vector<State>& states, Assignment& x, int sweeps, const Progress& progress,
           const LocalScores& local_scores) {
    std::vector<double> scores;
    for (bool moved = true; moved && sweeps-- > 0;) {
        moved = false;
        for (Index i = 0; i < x.size(); ++i) {
            if (i % 1024 == 0) progress.check();
            if (i % 1024 == 0 && progress.out_of_time()) return;
            scores.resize(states[i]);
            local_scores(i, scores.data());
            const State best = best_state(scores);
            if (scores[best] <= scores[x[i]]) continue;
            x[i] = best;
            moved = true;
        }
    }
}

inline void climb(const ScoreModel& model, Assignment& x, int sweeps, const Progress& progress) {
    climb(model.graph.states, x, sweeps, progress, [&](Index i, double* out) { model.local_scores(i, x.data(), out); });
}

/// No move lowers the score. One that meets the deadline throws `OutOfTime`, and leaves the assignment valid.
class LocalSearch {
public:
    LocalSearch(const ScoreModel& model, Random random)
        : model_(model), cutter_(model), random_(random), reached_(model.num_vars()) {}

    /// Takes the best combination of `x` and `other`, or a good one where they differ too widely.
    void fuse(Assignment& x, const Assignment& other, const Progress& progress) {
        if (model_.score(other.data()) > model_.score(x.data())) {
            const Assignment worse = std::exchange(x, other);
            return fuse(x, worse, progress);
        }
        Selection selection;
        for (Index i = 0; i < x.size(); ++i) {
            if (x[i] != other[i]) add_choice(selection, i, {x[i], other[i]});
        }
        move(x, std::move(selection), 12, progress);
    }

    /// Anneals fresh chains for about `steps` steps, and fuses each into `x`.
    void anneal(Assignment& x, double steps, const Progress& progress) {
        const auto [small, large] = typical_ranges();
        const ChainProgram program(model_, large * (0.5 + 2 * random_.uniform()));
        const double sweeps = std::floor(steps / program.work());
        if (sweeps < 10) return;
        Chains chains(program, Random(random_.bits()));
        // The best first and last temperatures are not known, so each chain has its own.
        std::array<double, chain_count> hot{}, cold{};
        for (std::size_t lane = 0; lane < chain_count; ++lane) {
            hot[lane] = std::pow(10, random_.uniform() - 0.3) / large;
            cold[lane] = 10 / (small * std::pow(large / small, 0.7 * random_.uniform()));
        }
        const double start = Progress::now(), seconds = 0.8 * progress.seconds_left();
        for (double sweep = 0, done = 0; done < 1 && seconds > 0; ++sweep) {
            done = std::max(sweep / sweeps, (Progress::now() - start) / seconds);
            for (std::size_t lane = 0; std::fmod(sweep, std::ceil(sweeps / 500)) == 0 && lane < chain_count; ++lane) {
                chains.betas[lane] = static_cast<float>(hot[lane] * std::pow(cold[lane] / hot[lane], done));
            }
            chains.sweep();
            progress.check();
        }
        for (std::size_t lane = 0; lane < chain_count && !progress.out_of_time(); ++lane) {
            Assignment found = chains.assignment(lane);
            climb(model_, found, 10, progress);
            fuse(x, found, progress);
        }
    }

    /// Treats every large loss as forbidden, looks for about `steps` steps for an assignment with none, and fuses that
    /// into `x`. Propagation solves puzzles of weighted constraints that annealing cannot.
    void satisfy(Assignment& x, double steps, const Progress& progress) {
        const double tolerated = (0.3 + 0.6 * random_.uniform()) * typical_ranges().second;
        ScoreModel strict = model_;
        for (Index f = 0; f < strict.num_factors(); ++f) {
            const Span<const double> entries = model_.entries(f);
            const double least = entries[best_state(entries)] - tolerated;
            for (std::size_t at = 0; strict.tables[f].band == 0 && at < entries.size(); ++at) {
                if (entries[at] >= least) continue;
                strict.numbers[strict.tables[f].offset + at] = -infinity;
                strict.tables[f].has_zeros = true;
            }
        }
        try {
            std::optional<Assignment> found = PossibleSearch(strict).persist(model_.unary, steps, progress);
            if (!found) return;
            climb(model_, *found, 10, progress);
            fuse(x, *found, progress);
        } catch (const ImpossibleEvidence&) {  // NOLINT(bugprone-empty-catch): some large loss is unavoidable
        }
    }

    /// Solves random regions of `x`, whose score is finite, for about `steps` steps.
    void explore(Assignment& x, double steps, const Progress& progress) {
        const double bits = std::clamp(std::log2(steps / model_.num_vars()) - 2, 8.0, 16.0);
        const std::size_t kinds = model_.most_states() > 2 ? sizes_.size() : 1;
        for (const double end = work_ + steps; work_ < end && !progress.out_of_time();) {
            const auto kind = static_cast<Kind>(random_.below(kinds));
            double& size = sizes_[static_cast<std::size_t>(kind)];
            const std::vector<Index> members = region(static_cast<std::size_t>(size));
            const State label = x[members[random_.below(members.size())]];
            Selection selection;
            for (const Index i : members) free_states(selection, i, kind, label, x);
            const bool exact = move(x, std::move(selection), bits, progress);
            size = std::clamp(size * (exact ? 1.15 : 0.87), 1.0, std::min(5000.0, 1.0 * model_.num_vars()));
        }
    }

    /// Solves the whole of `x`, whose score is finite, but for a random scatter of variables that are held; again and
    /// again for about `steps` steps. Holding a variable that merely follows from others would freeze those too, so it
    /// is mostly the `anchors` that are held, and the more often the surer their present state looks.
    void scatter(Assignment& x, const std::vector<bool>& anchors, double steps, const Progress& progress) {
        const double bits = std::clamp(std::log2(steps / model_.num_vars()) - 3, 10.0, 16.0);
        const std::vector<double> promise = local_maxima();
        double holding = 1;
        for (const double end = work_ + steps; work_ < end && !progress.out_of_time();) {
            Selection selection;
            for (Index i = 0; i < x.size(); ++i) {
                const double* scores = &promise[model_.offset[i]];
                double margin = 20;
                for (State s = 0; s < model_.states(i); ++s)
                    margin = s == x[i] ? margin : std::min(margin, scores[x[i]] - scores[s]);
                const double odds = holding * (anchors[i] ? 0.05 + std::pow(std::max(margin, 0.0), 2) : 1e-4);
                if (random_.uniform() * (1 + odds) >= odds) selection.add_whole(i, model_.states(i));
            }
            holding *= move(x, std::move(selection), bits, progress) ? 0.7 : 1.4;
        }
    }

private:
    /// For each state, its unary score plus the best that each of its factors can do with it.
    std::vector<double> local_maxima() const {
        std::vector<double> out = model_.unary, best;
        for (Index f = 0; f < model_.num_factors(); ++f) {
            std::size_t stride = 1;
            for (const Index i : model_.scope(f)) {
                best.assign(model_.states(i), -infinity);
                for (std::size_t at = 0, size = model_.dense_size(f); at < size; ++at) {
                    double& most = best[at / stride % best.size()];
                    most = std::max(most, model_.entry(f, at));
                }
                for (State s = 0; s < best.size(); ++s) out[model_.offset[i] + s] += best[s];
                stride *= best.size();
            }
        }
        return out;
    }

    /// The states that a region's variables get: all, a few promising ones, or one that they share.
    enum class Kind : std::uint8_t { all, promising, shared };

    static void add_choice(Selection& selection, Index i, std::vector<State> states) {
        std::sort(states.begin(), states.end());
        states.erase(std::unique(states.begin(), states.end()), states.end());
        if (states.size() < 2) return;
        selection.vars.push_back(i);
        selection.states.add(states);
    }

    void free_states(Selection& selection, Index i, Kind kind, State label, const Assignment& x) {
        if (kind == Kind::all || model_.states(i) == 2) return selection.add_whole(i, model_.states(i));
        if (kind == Kind::shared) return add_choice(selection, i, {x[i], label % model_.states(i)});
        std::vector<double> scores(model_.states(i));
        model_.local_scores(i, x.data(), scores.data());
        scores[x[i]] = -infinity;
        add_choice(selection, i, {x[i], best_state(scores), static_cast<State>(random_.below(scores.size()))});
    }

    /// About `size` variables in ascending order, grown from a random one, roughly nearest first.
    std::vector<Index> region(std::size_t size) {
        std::vector<Index> members{static_cast<Index>(random_.below(model_.num_vars()))};
        reached_[members[0]] = true;
        for (std::size_t k = 0; k < members.size() && members.size() < size; ++k) {
            std::swap(members[k], members[k + random_.below(members.size() - k)]);
            const Span<const Index> factors = model_.factors_of[members[k]];
            for (std::size_t n = 0, start = random_.below(factors.size()); n < factors.size() && members.size() < size;
                 ++n) {
                for (const Index j : model_.scope(factors[(start + n) % factors.size()])) {
                    if (!reached_[j]) members.push_back(j);
                    reached_[j] = true;
                }
            }
        }
        for (const Index i : members) {
            reached_[i] = false;
            work_ += 10.0 * static_cast<double>(model_.factors_of[i].size() * model_.states(i));
        }
        std::sort(members.begin(), members.end());
        return members;
    }

    /// Returns whether tables of 2^`bits` entries were enough to find the very best of the selection.
    bool move(Assignment& x, Selection selection, double bits, const Progress& progress) {
        work_ += 3000 + 2000 * static_cast<double>(selection.vars.size());
        if (selection.vars.empty()) return true;
        const Submodel part = cutter_.cut(std::move(selection), x);
        OrderOptions quick;
        quick.most_work = 0;
        quick.give_up_bits = 2 * bits;
        BucketPlan plan(part.model, elimination_order(part.model.graph, quick, progress).order, bits, progress);
        BucketElimination buckets(part.model, std::move(plan), BucketElimination::Goal::maximise, 1);
        buckets.forward(1, progress);
        const Assignment found = buckets.decode();
        if (part.model.score(found.data()) >= part.model.score(part.project(x).data())) part.lift(found, x);
        work_ += buckets.plan().work() + 300.0 * part.model.num_factors();
        return buckets.plan().exact();
    }

    /// A small and a large difference between the best and the worst finite entry of a table.
    std::pair<double, double> typical_ranges() const {
        std::vector<double> ranges;
        const auto add = [&](Span<const double> values) {
            const double peak = values[best_state(values)];
            double range = 0;
            for (const double value : values) range = value > -infinity ? std::max(range, peak - value) : range;
            if (range > 1e-9) ranges.push_back(range);
        };
        for (Index f = 0; f < model_.num_factors(); ++f) add(model_.entries(f));
        for (Index i = 0; i < model_.num_vars(); ++i) add(model_.unary_of(i));
        if (ranges.empty()) return {1, 1};
        std::sort(ranges.begin(), ranges.end());
        return {ranges[ranges.size() / 10], ranges[ranges.size() * 9 / 10]};
    }

    const ScoreModel& model_;
    Cutter cutter_;
    Random random_;
    std::vector<bool> reached_;
    std::array<double, 3> sizes_{8, 16, 32};  // of a region, by kind
    double work_ = 0;
};

}  // namespace factorix::detail
