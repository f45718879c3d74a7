// Improving an assignment. Beyond single changes, a move frees some states of many variables, and takes the best of all
// their combinations by elimination. The states come from a region around a random variable (P. Shaw, CP 1998), or
// from a second assignment (fusion: V. Lempitsky and others, PAMI 32(8), 2010), which annealing supplies.
#pragma once
#include <array>
#include <utility>
#include <vector>

#include <factorix/graph/clusters.hpp>
#include <factorix/methods/search/state.hpp>
#include <factorix/methods/wmb/elimination.hpp>
#include <factorix/scores/climb.hpp>
#include <factorix/scores/submodel.hpp>

namespace factorix::detail {

/// No move lowers the score. One that meets the deadline throws `OutOfTime`, and leaves the assignment valid.
class LocalSearch {
public:
    /// The messages of a move have at most about `entries` entries.
    LocalSearch(const ScoreModel& model, Random random, double entries)
        : model_(model), cutter_(model), random_(random), entries_(entries), reached_(model.num_vars()) {}

    /// The work so far.
    double steps() const { return work_; }

    /// Two assignments may differ in half of the variables. If half of a variable's neighbours would fill a table,
    /// fusion gains nothing.
    bool can_fuse() const {
        return static_cast<double>(model_.factors_of.total()) < 2 * fusion_bits * model_.num_vars() ||
               !is_binary_pairwise(model_);
    }

    /// Takes the best combination of `x` and `other`, or a good one where they differ too widely.
    void fuse(Assignment& x, Assignment other, const Progress& progress) {
        const double score = model_.score(other.data());
        std::size_t differences = 0;
        for (Index i = 0; i < x.size(); ++i) differences += x[i] != other[i] ? 1 : 0;
        if (model_.most_states() == 2 && 2 * differences > x.size()) {
            // Without fields, flipping every spin keeps the score, and leaves less to decide.
            Assignment mirrored = other;
            for (State& s : mirrored) s ^= 1;
            if (model_.score(mirrored.data()) >= score - rounding_of(score)) other = std::move(mirrored);
        }
        if (score > model_.score(x.data())) std::swap(x, other);
        if (!can_fuse()) return;
        Selection selection;
        for (Index i = 0; i < x.size(); ++i) {
            if (x[i] != other[i]) add_choice(selection, i, {x[i], other[i]});
        }
        move(x, std::move(selection), fusion_bits, progress);
    }

    /// Treats every loss near to `large` or above as forbidden, looks for about `steps` steps for an assignment with
    /// none, and fuses that into `x`. Propagation solves puzzles of weighted constraints that annealing cannot.
    void satisfy(Assignment& x, double large, double steps, const Progress& progress) {
        constexpr double least_part = 0.3, most_part = 0.9;  // drawn, since no one threshold suits every model
        const double tolerated = (least_part + (most_part - least_part) * random_.uniform()) * large;
        ScoreModel strict = model_;
        for (Index f = 0; f < strict.num_factors(); ++f) {
            const Span<const double> entries = model_.entries(f);
            const double least = peak_of(entries) - tolerated;
            for (std::size_t at = 0; strict.tables[f].band == 0 && at < entries.size(); ++at) {
                if (entries[at] >= least) continue;
                strict.numbers[strict.tables[f].offset + at] = -infinity;
                strict.tables[f].has_zeros = true;
            }
        }
        try {
            std::optional<Assignment> found = PossibleSearch(strict).persist(model_.unary, steps, progress);
            if (!found) return;
            climb(model_, *found, progress);
            fuse(x, *found, progress);
        } catch (const ImpossibleEvidence&) {  // NOLINT(bugprone-empty-catch): some large loss is unavoidable
        }
    }

    /// Solves random regions of `x`, whose score is finite, for about `steps` steps.
    void explore(Assignment& x, double steps, const Progress& progress) {
        // A region grows while it is solved exactly and shrinks otherwise, so half of the moves are exact.
        constexpr double growth = 1.15, most_members = 5000;
        const double bits = bits_for(steps / region_passes, least_region_bits);
        const std::size_t kinds = model_.most_states() > 2 ? sizes_.size() : 1;
        for (const double end = work_ + steps; work_ < end && !progress.out_of_time();) {
            const auto kind = static_cast<Kind>(random_.below(kinds));
            double& size = sizes_[static_cast<std::size_t>(kind)];
            const std::vector<Index> members = region(static_cast<std::size_t>(size));
            const State label = x[members[random_.below(members.size())]];
            Selection selection;
            for (const Index i : members) free_states(selection, i, kind, label, x);
            const bool exact = move(x, std::move(selection), bits, progress);
            size = std::clamp(exact ? size * growth : size / growth, 1.0,
                              std::min<double>(most_members, model_.num_vars()));
        }
    }

    /// Solves the whole of `x`, whose score is finite, but for a random scatter of variables that are held; again and
    /// again for about `steps` steps. Holding a variable that merely follows from others would freeze those too, so it
    /// is mostly the `anchors` that are held, and the more often the surer their present state looks.
    void scatter(Assignment& x, const std::vector<bool>& anchors, double steps, const Progress& progress) {
        // The odds of holding an anchor are its squared margin, in nats, but never so low or high that it is always
        // freed or always held. All odds are scaled until half of the moves are exact.
        constexpr double least_odds = 0.05, most_margin = 20, follower_odds = 1e-4, growth = 1.4;
        const double bits = bits_for(steps / scatter_passes, least_scatter_bits);
        const std::vector<double> promise = local_maxima();
        double holding = 1;
        for (const double end = work_ + steps; work_ < end && !progress.out_of_time();) {
            Selection selection;
            for (Index i = 0; i < x.size(); ++i) {
                const double* scores = &promise[model_.offset[i]];
                double margin = most_margin;
                for (State s = 0; s < model_.states(i); ++s)
                    margin = s == x[i] ? margin : std::min(margin, scores[x[i]] - scores[s]);
                const double odds =
                    holding * (anchors[i] ? least_odds + std::pow(std::max(margin, 0.0), 2) : follower_odds);
                if (random_.uniform() * (1 + odds) >= odds) selection.add_whole(i, model_.states(i));
            }
            holding *= move(x, std::move(selection), bits, progress) ? 1 / growth : growth;
        }
    }

private:
    /// A move's tables have 2^bits entries. Below the least, setting a move up outweighs solving it; above the most,
    /// its tables leave the cache. Between them, the budget should allow some passes over all the variables.
    static constexpr double least_region_bits = 8, least_scatter_bits = 10, fusion_bits = 12, most_bits = 16;
    static constexpr double region_passes = 4, scatter_passes = 8;
    /// Measured steps for setting a move up: in all, for each variable and factor, and for each entry that is read.
    static constexpr double move_steps = 3000, variable_steps = 2000, factor_steps = 300, entry_steps = 10;

    double bits_for(double steps, double least) const {
        return std::clamp(std::log2(steps / model_.num_vars()), least, most_bits);
    }

    /// For each state, its unary score plus the best that each of its factors can do with it.
    std::vector<double> local_maxima() const {
        std::vector<double> out = model_.unary, best;
        for (Index f = 0; f < model_.num_factors(); ++f) {
            for (const Index i : model_.scope(f)) {
                best.assign(model_.states(i), -infinity);
                AxisView(model_, f, i).each([&](std::size_t at, std::size_t s, std::size_t /*rest*/) {
                    best[s] = std::max(best[s], model_.entry(f, at));
                });
                for (State s = 0; s < best.size(); ++s) out[model_.offset[i] + s] += best[s];
            }
        }
        return out;
    }

    /// The states that a region's variables get: all, a few promising ones, or one that they share.
    enum class Kind : std::uint8_t { all, promising, shared };

    static void add_choice(Selection& selection, Index i, std::vector<State> states) {
        if (as_set(states).size() < 2) return;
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
            work_ += entry_steps * static_cast<double>(model_.factors_of[i].size() * model_.states(i));
        }
        std::sort(members.begin(), members.end());
        return members;
    }

    /// Returns whether tables of 2^`bits` entries were enough to find the very best of the selection.
    bool move(Assignment& x, Selection selection, double bits, const Progress& progress) {
        const auto size = static_cast<double>(selection.vars.size());
        work_ += move_steps + variable_steps * size;
        if (selection.vars.empty()) return true;
        bits = std::min(bits, std::log2(entries_ / size));
        const Submodel part = cutter_.cut(std::move(selection), x);
        OrderOptions quick;
        quick.most_work = 0;
        quick.give_up_bits = 2 * bits;
        BucketPlan plan(part.model, elimination_order(part.model.graph, quick, progress).order, bits,
                        progress.strict());
        BucketElimination buckets(part.model, std::move(plan), BucketElimination::Goal::maximise, 1);
        buckets.forward(1, progress);
        const Assignment found = buckets.decode();
        if (part.model.score(found.data()) >= part.model.score(part.project(x).data())) part.lift(found, x);
        work_ += buckets.plan().work() + factor_steps * part.model.num_factors();
        return buckets.plan().exact();
    }

    const ScoreModel& model_;
    Cutter cutter_;
    Random random_;
    double entries_;
    std::vector<bool> reached_;
    std::array<double, 3> sizes_{8, 16, 32};  // of a region, by kind; at first larger where states are fewer
    double work_ = 0;
};

}  // namespace factorix::detail
