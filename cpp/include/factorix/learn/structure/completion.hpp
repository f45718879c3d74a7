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
#include <factorix/support/random.hpp>

namespace factorix::detail::learn {

class RowCompletion {
public:
    RowCompletion(const Observations& data, const CommonOptions& common)
        : data_(data),
          common_(common),
          copies_(std::clamp(enough_rows / data.rows(), least_copies, most_copies)),
          rows_(copies_ * data.rows()),
          interventions_(data.num_vars()) {
        common.memory_limit.require(8.0 * static_cast<double>(rows_) * data.num_vars(), "completing the rows");
        cells_.resize(rows_ * data.num_vars());
        for (std::size_t r = 0; r < rows_; ++r)
            weights_.push_back(data.weights().empty() ? 1 : data.weights()[r / copies_]);
        for (Index i = 0; i < data.num_vars(); ++i) {  // at first, each gap takes a cell from elsewhere in its column
            std::vector<std::uint16_t> seen(data.column(i), data.column(i) + data.rows());
            seen.erase(std::remove(seen.begin(), seen.end(), Observations::gap), seen.end());
            for (const std::size_t r : data.set_by_experiment(i)) {
                for (std::size_t copy = 0; copy < copies_; ++copy) interventions_[i].push_back(r * copies_ + copy);
            }
            Random random(common.seed, i);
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
        return {data_.variables(), cases, interventions_, common_, 1 / static_cast<double>(copies_)};
    }

    /// Alternates between fitting the tables of this network and drawing the gaps from them.
    void redraw(const Model& network, const Progress& progress) {
        constexpr int sweeps = 4;  // the last round's completion is a good start, so few are needed
        for (int sweep = 0; sweep < sweeps && !progress.out_of_time(); ++sweep) draw(fitted(network), progress);
    }

private:
    /// Copies average out the noise of the draws, which matters most where the rows are few.
    static constexpr std::size_t enough_rows = 40'000, least_copies = 3, most_copies = 20;
    /// Each run of so many rows has a random stream of its own, whichever thread draws it.
    static constexpr std::size_t rows_per_stream = 512;

    bool is_gap(std::size_t r, Index i) const { return data_.column(i)[r / copies_] == Observations::gap; }

    /// The position among the network's numbers of the entry of variable i's table that row r uses.
    std::size_t entry_at(const Model& network, Index i, std::size_t r) const {
        std::size_t entry = network.table_offset(network.table_id(i)), stride = 1;
        for (const Index j : network.scope(i)) {
            entry += stride * static_cast<std::size_t>(cells_[j * rows_ + r]);
            stride *= network.states(j);
        }
        return entry;
    }

    /// A light prior keeps every entry positive, so that the sampler can reach every state.
    Model fitted(const Model& network) const {
        RowBlock block{rows_, {}, weights_.data()};
        for (Index i = 0; i < data_.num_vars(); ++i) block.cells.push_back(&cells_[i * rows_]);
        Buffer<double> counts(network.numbers().size(), 0.0), numbers(counts.size());
        count_rows(network, block, counts.data(), common_.threads);
        for (Index i = 0; i < data_.num_vars(); ++i) {
            for (const std::size_t r : interventions_[i]) {
                double& count = counts[entry_at(network, i, r)];
                count = std::max(count - weights_[r], 0.0);
            }
            ConditionalTable(network, conditional_of(network, i), 0, static_cast<double>(copies_))
                .maximise(counts.data(), numbers.data());
        }
        return {network, std::move(numbers)};
    }

    void cut_tables(const Model& network, const Buffer<double>& logs, std::size_t r, std::vector<bool>& is_cut,
                    Buffer<double>& cut) const {
        for (Index i = 0; i < data_.num_vars(); ++i) {
            const bool is_set = std::binary_search(interventions_[i].begin(), interventions_[i].end(), r);
            if (is_set == is_cut[i]) continue;
            if (cut.empty()) cut = logs;
            is_cut[i] = is_set;
            const Index t = network.table_id(i);
            for (std::size_t k = network.table_offset(t); k < network.table_offset(t + 1); ++k)
                cut[k] = is_set ? 0 : logs[k];
        }
    }

    void draw(const Model& network, const Progress& progress) {
        const Buffer<double> logs = log_numbers(network);
        const std::uint64_t seed = Random(common_.seed, ++draws_).bits();
        const auto draw_rows = [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
            Random random(seed, begin);
            LocalConditional local;
            Assignment x(data_.num_vars());
            Buffer<double> cut;  // the logs, less the tables of the variables that an experiment set in this row
            std::vector<bool> is_cut(x.size());
            for (std::size_t r = begin; r < end; ++r) {
                cut_tables(network, logs, r, is_cut, cut);
                for (Index i = 0; i < x.size(); ++i) x[i] = static_cast<State>(cells_[i * rows_ + r]);
                for (Index i = 0; i < x.size(); ++i) {
                    if (!is_gap(r, i)) continue;
                    local.compute(network, (cut.empty() ? logs : cut).data(), i, x.data());
                    x[i] = static_cast<State>(random.choose(local.weights.data(), local.weights.size(), local.total));
                    cells_[i * rows_ + r] = static_cast<std::int32_t>(x[i]);
                }
            }
        };
        parallel_ranges(rows_, rows_per_stream, common_.threads, draw_rows, progress);
    }

    const Observations& data_;
    CommonOptions common_;
    std::uint64_t draws_ = 0;
    std::size_t copies_, rows_;
    Interventions interventions_;
    Buffer<std::int32_t> cells_;
    std::vector<double> weights_;
};

}  // namespace factorix::detail::learn
