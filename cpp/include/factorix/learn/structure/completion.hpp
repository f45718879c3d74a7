// The E-step of structural EM. A search asks about families that no fixed set of expected counts covers, so the rows
// are completed instead: each is copied several times, and Gibbs sampling draws each copy's gaps from the present
// network. Unlike a junction tree, that costs the same however dense the network becomes. N. Friedman, "Learning belief
// networks in the presence of missing values and hidden variables", ICML 1997. G. Wei and M. Tanner, "A Monte Carlo
// implementation of the EM algorithm", JASA 85, 1990.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/learn/conditionals.hpp>
#include <factorix/learn/counts.hpp>
#include <factorix/learn/pseudo_likelihood.hpp>
#include <factorix/learn/structure/observations.hpp>
#include <factorix/learn/structure/pattern.hpp>
#include <factorix/model/builder.hpp>
#include <factorix/support/random.hpp>

namespace factorix {

/// A network over `variables` with these arcs and uniform tables.
inline Model uniform_network(const Topology& variables, const Parents& parents) {
    ModelBuilder builder(variables.vars());
    for (Index i = 0; i < variables.num_vars(); ++i) {
        std::vector<Index> given = parents[i];
        given.push_back(i);
        const double size = joint_states(variables.vars_at(given));
        MemoryLimit{}.require(64 * size,
                              detail::concat("fitting the ", size, " entries of the table of ", variables.name(i)));
        builder.add_dense(given, Buffer<double>(static_cast<std::size_t>(size), 1.0 / variables.states(i)));
    }
    return std::move(builder).build().annotated(variables.names(), true);
}

namespace detail::learn {

class RowCompletion {
public:
    RowCompletion(const Observations& data, std::uint64_t seed, std::size_t threads)
        : data_(data),
          seed_(seed),
          threads_(threads),
          copies_(std::clamp<std::size_t>(40'000 / data.rows(), 3, 20)),
          rows_(copies_ * data.rows()) {
        MemoryLimit{}.require(8.0 * static_cast<double>(rows_) * data.num_vars(), "completing the rows");
        cells_.resize(rows_ * data.num_vars());
        for (std::size_t r = 0; r < rows_; ++r)
            weights_.push_back(data.weights().empty() ? 1 : data.weights()[r / copies_]);
        for (Index i = 0; i < data.num_vars(); ++i) {  // at first, each gap takes a cell from elsewhere in its column
            std::vector<std::uint16_t> seen(data.column(i), data.column(i) + data.rows());
            seen.erase(std::remove(seen.begin(), seen.end(), Observations::gap), seen.end());
            Random random(seed, i);
            for (std::size_t r = 0; r < rows_; ++r) {
                cells_[i * rows_ + r] = is_gap(r, i) ? seen[random.below(seen.size())] : data.column(i)[r / copies_];
            }
        }
    }

    Observations observations() const {
        Cases cases;
        cases.rows = rows_;
        for (Index i = 0; i < data_.num_vars(); ++i) cases.columns.push_back({i, &cells_[i * rows_]});
        if (!data_.weights().empty()) cases.weights = weights_.data();
        return {data_.variables(), cases, 1 / static_cast<double>(copies_)};
    }

    /// Alternates between fitting the tables of this graph and drawing the gaps from them.
    void redraw(const Parents& parents, const Progress& progress) {
        constexpr int sweeps = 4;
        const Model network = uniform_network(data_.variables(), parents);
        for (int sweep = 0; sweep < sweeps; ++sweep) draw(fitted(network), progress);
    }

private:
    bool is_gap(std::size_t r, Index i) const { return data_.column(i)[r / copies_] == Observations::gap; }

    /// A light prior keeps every entry positive, so that the sampler can reach every state.
    Model fitted(const Model& network) const {
        RowBlock block{rows_, {}, weights_.data()};
        for (Index i = 0; i < data_.num_vars(); ++i) block.cells.push_back(&cells_[i * rows_]);
        Buffer<double> counts(network.numbers().size(), 0.0), numbers(counts.size());
        count_rows(network, block, counts.data(), threads_);
        for (Index i = 0; i < data_.num_vars(); ++i) {
            ConditionalTable(network, conditional_of(network, i), 0, static_cast<double>(copies_))
                .maximise(counts.data(), numbers.data());
        }
        return {network, std::move(numbers)};
    }

    void draw(const Model& network, const Progress& progress) {
        const Buffer<double> logs = log_numbers(network);
        const std::uint64_t seed = Random(seed_, ++draws_).bits();
        const auto draw_rows = [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
            Random random(seed, begin);
            LocalConditional local;
            Assignment x(data_.num_vars());
            for (std::size_t r = begin; r < end; ++r) {
                for (Index i = 0; i < x.size(); ++i) x[i] = static_cast<State>(cells_[i * rows_ + r]);
                for (Index i = 0; i < x.size(); ++i) {
                    if (!is_gap(r, i)) continue;
                    local.compute(network, logs.data(), i, x.data());
                    x[i] = static_cast<State>(random.choose(local.weights.data(), local.weights.size(), local.total));
                    cells_[i * rows_ + r] = static_cast<std::int32_t>(x[i]);
                }
            }
        };
        parallel_ranges(rows_, 512, threads_, draw_rows, progress);
    }

    const Observations& data_;
    std::uint64_t seed_, draws_ = 0;
    std::size_t threads_, copies_, rows_;
    Buffer<std::int32_t> cells_;
    std::vector<double> weights_;
};

}  // namespace detail::learn
}  // namespace factorix
