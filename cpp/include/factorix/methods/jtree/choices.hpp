// Going down the tree, the variables in the scope of a node already have states, and those that it removes get theirs:
// the best by V_a V_b for a MAP, or drawn in proportion to it for exact samples of the posterior.
#pragma once
#include <algorithm>
#include <numeric>
#include <tuple>
#include <vector>

#include <factorix/graph/hypergraph.hpp>
#include <factorix/model/contract/pair.hpp>
#include <factorix/support/random.hpp>

namespace factorix::detail::jtree {

/// The axes of a step, with the variable along each.
struct Clique {
    Axes axes;
    std::array<Index, 64> vars;
};

/// `count` zeros. Touching that much new memory can take longer than a time limit, so it is done a stretch at a time.
inline std::vector<State> zero_states(std::size_t count, const Progress& progress) {
    constexpr std::size_t stretch = 1 << 20;
    std::vector<State> states;
    states.reserve(count);
    while (states.size() < count) {
        if (!states.empty()) progress.check();
        states.resize(std::min(count, states.size() + stretch));
    }
    return states;
}

/// Any number of assignments to the free variables, as positions in their domains.
class Choices {
public:
    Choices(Index num_vars, std::size_t count, std::uint64_t seed, const Progress& progress)
        : count_(count), states_(zero_states(num_vars * count, progress)), seed_(seed) {}

    std::size_t count() const { return count_; }
    State state(Index v, std::size_t which) const { return states_[v * count_ + which]; }

    void choose(Index node, const Clique& clique, const double* x, const double* y, Ring ring,
                const Allowance& allowance) {
        Product product{x, y, ring};
        for (std::size_t a = 0; a < clique.axes.size(); ++a) {
            Clique& part = clique.axes[a].stride.out != 0 ? product.known : product.open;
            part.vars[part.axes.size()] = clique.vars[a];
            part.axes.push(clique.axes[a]);
        }
        if (ring.max) return choose_best(product);
        if (product.open.axes.volume() > few_terms)
            return draw_by_rows(product, Random(seed_, std::uint64_t{node} << 32), allowance);
        const auto draw_block = [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
            draw_each(product, begin, end, Random(seed_, std::uint64_t{node} << 32 | begin / block));
        };
        parallel_ranges(count_, block, allowance.threads, draw_block, allowance.progress);
    }

private:
    static constexpr std::size_t few_terms = 64;  // up to which each draw sums its own row, since sorting costs more
    static constexpr std::size_t block = 4096;    // draws, which share a thread and a random stream

    struct Product {
        Product(const double* left, const double* right, Ring arithmetic)
            : x(left), y(right), ring(arithmetic) {}  // NOLINT
        const double *x, *y;
        Ring ring;
        Clique known, open;

        /// Calls `visit(k, term)` for each joint state k of the open variables.
        template <class Visit>
        void each_term(Offsets row, const Visit& visit) const {
            Odometer place(open.axes);
            std::size_t k = 0;
            do {
                visit(k++, ring.times(x[row.x + place.at.x], y[row.y + place.at.y]));
            } while (place.next());
        }

        /// The same with weights, to which probabilities are proportional.
        template <class Visit>
        void each_weight(Offsets row, const Visit& visit) const {
            if (!ring.logs) return each_term(row, visit);
            double most = -infinity;
            each_term(row, [&](std::size_t /*k*/, double term) { most = std::max(most, term); });
            each_term(row, [&](std::size_t k, double term) { visit(k, std::exp(term - most)); });
        }
    };

    Offsets row_of(const Product& product, std::size_t which) const {
        Offsets row{};
        for (std::size_t a = 0; a < product.known.axes.size(); ++a) {
            row = row.plus(product.known.axes[a].stride, state(product.known.vars[a], which));
        }
        return row;
    }

    void assign(const Product& product, std::size_t which, std::size_t k) {
        const std::size_t last = product.open.axes.size() - 1;
        for (std::size_t a = 0; a < last; k /= product.open.axes[a++].extent) {
            states_[product.open.vars[a] * count_ + which] = static_cast<State>(k % product.open.axes[a].extent);
        }
        states_[product.open.vars[last] * count_ + which] = static_cast<State>(k);
    }

    void choose_best(const Product& product) {
        std::size_t best = 0;
        double most = -infinity;
        product.each_term(row_of(product, 0), [&](std::size_t k, double term) {
            if (term > most) std::tie(most, best) = std::pair(term, k);
        });
        assign(product, 0, best);
    }

    void draw_each(const Product& product, std::size_t begin, std::size_t end, Random random) {
        const std::size_t terms = product.open.axes.volume();
        std::array<double, few_terms> weights{};
        for (std::size_t which = begin; which < end; ++which) {
            double total = 0;
            product.each_weight(row_of(product, which),
                                [&](std::size_t k, double weight) { total += weights[k] = weight; });
            assign(product, which, random.choose(weights.data(), terms, total));
        }
    }

    /// Draws that share a row share its two passes, so that no number of them costs more than the node did.
    void draw_by_rows(const Product& product, Random random, const Allowance& allowance) {
        // The row, a uniform number, and which.
        std::vector<std::tuple<std::size_t, double, std::size_t>> draws(count_);
        for (std::size_t which = 0; which < count_; ++which)
            draws[which] = {row_of(product, which).out, random.uniform(), which};
        std::sort(draws.begin(), draws.end());
        for (auto next = draws.begin(); next != draws.end();) {
            allowance.check();
            const Offsets row = row_of(product, std::get<2>(*next));
            const auto pending = [&] { return next != draws.end() && std::get<0>(*next) == row.out; };
            double total = 0, passed = 0;
            std::size_t possible = 0;
            product.each_weight(row, [&](std::size_t /*k*/, double weight) { total += weight; });
            product.each_weight(row, [&](std::size_t k, double weight) {
                passed += weight;
                if (weight > 0) possible = k;
                while (pending() && std::get<1>(*next) * total < passed) assign(product, std::get<2>(*next++), k);
            });
            while (pending()) assign(product, std::get<2>(*next++), possible);  // left over by rounding
        }
    }

    std::size_t count_;
    std::vector<State> states_;  ///< Variable after variable.
    std::uint64_t seed_;
};

/// Works out the axes of steps.
class CliqueMaker {
public:
    explicit CliqueMaker(const Hypergraph& graph) : states_(graph.states), axis_of_(graph.num_vars()) {}  // NOLINT

    /// Valid until the next call.
    const Clique& operator()(Span<const Index> x, Span<const Index> y, Span<const Index> out) {
        clique_.axes.clear();
        add<&Offsets::x>(x);
        add<&Offsets::y>(y);
        add<&Offsets::out>(out);
        return clique_;
    }

private:
    template <std::size_t Offsets::* Table>
    void add(Span<const Index> scope) {
        std::size_t stride = 1;
        for (const Index v : scope) {
            if (states_[v] == 1) continue;
            std::uint8_t& axis = axis_of_[v];
            if (axis >= clique_.axes.size() || clique_.vars[axis] != v) {
                axis = static_cast<std::uint8_t>(clique_.axes.size());
                clique_.vars[axis] = v;
                clique_.axes.push({states_[v], {}});
            }
            clique_.axes[axis].stride.*Table = stride;
            stride *= states_[v];
        }
    }

    Span<const State> states_;
    std::vector<std::uint8_t> axis_of_;
    Clique clique_;
};

}  // namespace factorix::detail::jtree
