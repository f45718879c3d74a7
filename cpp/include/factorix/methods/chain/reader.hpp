// One thread's way from the observations of a sequence to a pass along it.
//
// `Emissions` become a table with a row for each step, which the runner reads as if each step had a symbol of its own.
// For sums, each row is scaled so that its largest entry is 1. An entry that would underflow is dropped if every state
// leads readily to every other, which makes that harmless. Otherwise it is raised to a floor; see runner.hpp.
#pragma once
#include <algorithm>
#include <numeric>
#include <optional>

#include <factorix/methods/chain/chain.hpp>
#include <factorix/methods/chain/halves.hpp>
#include <factorix/methods/chain/observations.hpp>

namespace factorix::detail::chain {

/// Its questions are about sequence n, which is not empty, and return its log probability.
class SequenceReader {
public:
    SequenceReader(const Tables& tables, const Sequences& data, std::size_t threads, const Progress& progress)
        : tables_(tables), data_(data), threads_(threads), progress_(progress), runner_(tables, progress) {}

    double sum(std::size_t n, const Wanted& wanted) {
        if (data_.emissions != nullptr) return sum_emissions(n, wanted);
        const Symbols symbols = checked(n);
        const bool in_halves = wanted.rows == nullptr && Halves::suits(tables_, symbols);
        std::optional<double> found = in_halves ? Halves(tables_, symbols, threads_, progress_).sum() : std::nullopt;
        if (!found) found = runner_.sum_in_doubles(symbols, wanted);
        return found ? *found : runner_.sum_in_wide(symbols, wanted, false);
    }

    /// The tables must be logarithms.
    double maximise(std::size_t n, std::int32_t* path) {
        if (data_.emissions == nullptr) {
            const Symbols symbols = checked(n);
            if (Halves::suits(tables_, symbols)) return Halves(tables_, symbols, threads_, progress_).maximise(path);
            return runner_.maximise(symbols, path);
        }
        const Symbols steps = tabulate(n, [](double* /*rows*/, std::size_t /*first*/, std::size_t /*count*/) {});
        runner_.read_from(tables_.initial.data(), table_.data());
        return runner_.maximise(steps, path);
    }

    double draw(std::size_t n, Draws& draws) {
        grow(posteriors_, data_.length(n) * tables_.states);
        Wanted wanted{posteriors_.data()};
        wanted.draws = &draws;
        return sum(n, wanted);
    }

    /// Adds to padded rows: the initial counts, [from][to], the missing symbol's, and each symbol's or statistic's.
    double count(std::size_t n, double weight, double* sums) {
        const std::size_t k = tables_.states, width = tables_.width, length = data_.length(n);
        progress_.check();
        grow(posteriors_, length * k);
        const double log_likelihood = sum(n, {posteriors_.data(), true, true});
        if (log_likelihood == -infinity) return log_likelihood;
        const auto add = tables_.kernels->add;
        add(weight, posteriors_.data(), k, sums);
        add(weight, runner_.pairs().data(), k * width, sums + width);
        sums += (k + 2) * width;
        if (data_.emissions != nullptr) {
            data_.emissions->observations().add_statistics(data_.start(n), length, posteriors_.data(), weight, sums);
            return log_likelihood;
        }
        const Symbols symbols = data_[n];
        const auto stride = static_cast<std::ptrdiff_t>(width);
        for (std::size_t t = 0; t < length; ++t) add(weight, &posteriors_[t * k], k, sums + symbols[t] * stride);
        return log_likelihood;
    }

private:
    Symbols checked(std::size_t n) const {
        const Symbols symbols = data_[n];
        std::int32_t outside = 0;
        const auto count = static_cast<std::uint32_t>(tables_.symbols);
        const auto check = [&](std::int32_t y) { outside |= static_cast<std::uint32_t>(y) + 1 > count ? 1 : 0; };
        constexpr std::size_t run = 16;  // a fixed length, which compilers put in lanes
        std::size_t t = 0;
        for (; t + run <= symbols.size(); t += run) {
            for (std::size_t at = 0; at < run; ++at) check(symbols[t + at]);
        }
        std::for_each(symbols.begin() + t, symbols.end(), check);
        if (outside != 0) throw InvalidInput(concat("symbols must be from -1 to ", std::int64_t{count} - 1));
        return symbols;
    }

    /// Writes the log-likelihoods to `table_`, and calls `finish(rows, first step, count)` on each part while it is in
    /// the cache. Returns the symbols that name the rows.
    template <class Finish>
    Symbols tabulate(std::size_t n, const Finish& finish) {
        constexpr std::size_t part_values = 2048;  // half of the smallest first-level cache
        const std::size_t length = data_.length(n), width = tables_.width, part = part_values / width + 1;
        if (length > std::numeric_limits<std::int32_t>::max()) throw TooLarge("a sequence may have under 2^31 steps");
        grow(table_, (length + 1) * width);
        if (length > step_numbers_.size()) {
            grow(step_numbers_, length);
            std::iota(step_numbers_.begin(), step_numbers_.end(), 0);
        }
        for (std::size_t t = 0; t < length; t += part) {
            if (t > 0) progress_.check();
            double* rows = &table_[(t + 1) * width];
            data_.emissions->observations().write_logs(data_.start(n) + t, std::min(part, length - t), rows);
            finish(rows, t, std::min(part, length - t));
        }
        return {step_numbers_.data(), length};
    }

    double sum_emissions(std::size_t n, const Wanted& wanted) {
        const std::size_t k = tables_.states, width = tables_.width;
        const bool ready = tables_.least_transition > least_ready_transition;
        RowScaling scaling{ready ? LowEmissions::dropped : LowEmissions::raised};
        const auto scale = [&](double* rows, std::size_t first, std::size_t count) {
            // The initial distribution joins the first row, whose largest entry is then one that counts.
            for (std::size_t i = 0; first == 0 && i < k; ++i) rows[i] += tables_.log_initial[i];
            tables_.kernels->scale_rows(rows, count, width, scaling);
        };
        Symbols steps = tabulate(n, scale);
        if (scaling.log_scale == -infinity) return -infinity;
        runner_.read_from(tables_.emission.data(), table_.data());  // a missing symbol's row favours no state
        const std::optional<double> found = runner_.sum_in_doubles(steps, wanted, scaling.changed && !ready);
        if (found) return *found + scaling.log_scale;
        scaling = {LowEmissions::kept_in_logs};
        steps = tabulate(n, scale);
        return runner_.sum_in_wide(steps, wanted, true) + scaling.log_scale;
    }

    /// An entry of 2^-1009 that is dropped gains at most two such factors on the rest, and so stays under 1e-100.
    static constexpr double least_ready_transition = 0x1p-330;

    const Tables& tables_;
    const Sequences& data_;
    std::size_t threads_;
    const Progress& progress_;
    Runner runner_;
    Buffer<double> table_, posteriors_;
    Buffer<std::int32_t> step_numbers_;
};

}  // namespace factorix::detail::chain
