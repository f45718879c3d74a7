// The order, the wiring and the messages of TRW-S; see dual.hpp.
#pragma once
#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include <factorix/scores/score_model.hpp>
#include <factorix/support/lanes.hpp>

namespace factorix::detail {

struct DualState {
    /// Stands in for minus infinity in a message, which only loosens the bound.
    static constexpr double floor = -1e9;
    /// With fewer states on average, most lanes would be padding.
    static constexpr std::size_t least_wide_states = 5;

    /// A factor, as one of its variables sees it.
    struct Link {
        std::size_t message, table;
        Index factor;
        State band;
        State other_states;  ///< 0 unless the factor has two variables.
        bool earliest, latest, first_axis;
    };

    explicit DualState(const ScoreModel& source)
        : model(source), wide(model.unary.size() >= least_wide_states * std::size_t{model.num_vars()}) {
        choose_order();
        std::size_t total = 0;
        offset.reserve(model.num_factors());
        for (Index f = 0; f < model.num_factors(); ++f) {
            offset.push_back(total);
            const Span<const Index> scope = model.scope(f);
            if (scope.size() == 2) total += room(std::max(model.states(scope[0]), model.states(scope[1])));
            for (std::size_t a = 0; scope.size() > 2 && a < scope.size(); ++a) total += room(model.states(scope[a]));
        }
        messages.resize(total);
        std::fill(messages.begin(), messages.end(), 0.0);
        links.reserve(model.factors_of.total());
        first_link.reserve(order.size() + 1);
        for (const Index i : order) {
            for (const Index f : model.factors_of[i]) links.push_back(link(f, i));
            first_link.push_back(links.size());
        }
        unary.resize(model.unary.size() + max_lanes<double>);
        std::fill(std::copy(model.unary.begin(), model.unary.end(), unary.begin()), unary.end(), 0.0);
        masks.assign(model.most_states(), 0.0);
        masks.resize(masks.size() + max_lanes<double>, -infinity);
    }

    /// The numbers set aside for a message over this many states.
    std::size_t room(State states) const {
        return wide ? (states + max_lanes<double> - 1) / max_lanes<double> * max_lanes<double> : states;
    }
    /// 0 for each of the states, then minus infinity for the rest of their room.
    const double* mask(State states) const { return &masks[masks.size() - max_lanes<double> - states]; }

    /// Where the message between factor f and variable i is. The two of a pair share a place: a sweep has no more use
    /// for one once it has made the other.
    std::size_t place(Index f, Index i) const {
        std::size_t at = offset[f];
        for (const Index* j = model.scope(f).data(); model.scope(f).size() > 2 && *j != i; ++j)
            at += room(model.states(*j));
        return at;
    }

    /// Writes the largest of t_f less the other variables' messages, for each state of i. With `x`, the variables
    /// before i in the order are held there.
    void max_marginal(Index f, Index i, const State* x, double* out) const {
        std::fill_n(out, model.states(i), -infinity);
        const Index last = model.scope(f).back();
        descend(f, &model.scope(f).back(), i, x, {0, &messages[place(f, last)], 0, nullptr}, out);
    }

    const ScoreModel& model;
    bool wide;  ///< Whether states ride in vector lanes.
    /// The order has blocks that share no factor, and then one more of the variables that separate them.
    std::vector<Index> order, rank, first_of_block{0};
    std::vector<std::size_t> offset, first_link{0};
    Buffer<Link> links;
    Buffer<double> messages, unary, masks;
    /// Unless empty, a sweep back leaves here how far each state falls below its variable's best.
    Buffer<float> beliefs;

private:
    void choose_order() {
        // A block repays a thread, and blocks are few because each separator slows the messages that cross it.
        constexpr std::size_t block_states = 50000, most_blocks = 4;
        const Index n = model.num_vars();
        Index blocks = 1;  // a power of two, which threads share evenly
        while (blocks < most_blocks && 2 * block_states * blocks <= model.unary.size()) blocks *= 2;
        const Index length = n / blocks + 1;
        const auto separates = [&](Index i) {
            const Span<const Index> factors = model.factors_of[i];
            return std::any_of(factors.begin(), factors.end(),
                               [&](Index f) { return model.scope(f)[0] / length < i / length; });
        };
        std::vector<Index> separator;
        for (Index block = 0; block < blocks; ++block) {
            for (Index i = block * length; i < std::min(n, (block + 1) * length); ++i)
                (separates(i) ? separator : order).push_back(i);
            first_of_block.push_back(static_cast<Index>(order.size()));
        }
        order.insert(order.end(), separator.begin(), separator.end());
        first_of_block.push_back(n);
        rank.resize(n);
        for (Index k = 0; k < n; ++k) rank[order[k]] = k;
    }

    Link link(Index f, Index i) const {
        const Span<const Index> scope = model.scope(f);
        Link made{place(f, i), model.tables[f].offset, f, model.tables[f].band, 0, true, true, scope[0] == i};
        for (const Index j : scope) {
            made.earliest = made.earliest && rank[j] >= rank[i];
            made.latest = made.latest && rank[j] <= rank[i];
            if (scope.size() == 2 && j != i) made.other_states = model.states(j);
        }
        return made;
    }

    struct Path {
        std::size_t entry;
        const double* message;
        double removed;
        double* target;
    };

    void descend(Index f, const Index* axis, Index i, const State* x, Path path, double* out) const {
        const Index j = *axis;
        const State states = model.states(j);
        const bool held = x != nullptr && rank[j] < rank[i], innermost = axis == model.scope(f).data();
        for (State s = held ? x[j] : 0; s < (held ? x[j] + 1 : states); ++s) {
            Path next{path.entry * states + s, path.message, path.removed + (held || j == i ? 0 : path.message[s]),
                      j == i ? out + s : path.target};
            if (innermost) {
                *next.target = std::max(*next.target, model.table(f)[next.entry] - next.removed);
            } else {
                next.message -= room(model.states(axis[-1]));
                descend(f, axis - 1, i, x, next, out);
            }
        }
    }
};

}  // namespace factorix::detail
