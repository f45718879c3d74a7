// Hidden Markov models with discrete symbols: message passing on a chain whose tables are all shared, over sequences
// of any lengths and with no graph to unroll. With transition A, emission B and symbols y,
//   forward   a_t(j) = B(j, y_t) sum_i a_{t-1}(i) A(i, j)        filtering:  P(x_t | y_1..t) ~ a_t
//   backward  b_t(i) = sum_j A(i, j) B(j, y_{t+1}) b_{t+1}(j)    smoothing:  P(x_t | y) ~ a_t b_t
// and Viterbi's recursion is the forward one with a maximum for the sum.
// L. Rabiner, "A tutorial on hidden Markov models", Proc. IEEE 77(2), 1989.
#pragma once
#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <factorix/methods/chain/halves.hpp>
#include <factorix/support/threads.hpp>

namespace factorix {

/// Sequences end to end. It borrows its arrays.
struct Sequences {
    Span<const std::int32_t> symbols;  ///< -1 is missing.
    Span<const std::int64_t> offsets;  ///< Where each sequence starts, and then the total length.

    std::size_t size() const { return offsets.size() - 1; }
    std::size_t start(std::size_t n) const { return static_cast<std::size_t>(offsets[n]); }
    Span<const std::int32_t> operator[](std::size_t n) const {
        return {symbols.data() + start(n), start(n + 1) - start(n)};
    }
};

/// A log probability for each sequence, and values for each step. An impossible sequence has minus infinity, and zeros.
template <class T>
struct ChainAnswer {
    Buffer<double> log_probability;
    Buffer<T> steps;
};

/// Expected counts, laid out like the tables, over the sequences that are possible.
struct ChainCounts {
    Buffer<double> log_likelihood, initial, transition, emission;
};

class Chain {
public:
    /// `transition` is [from][to] and `emission` is [state][symbol]. Their rows must sum to 1.
    Chain(Span<const double> initial, Span<const double> transition, Span<const double> emission)
        : tables_(checked(initial, transition, emission)) {}

    std::size_t states() const { return tables_.states; }

    Buffer<double> log_likelihood(const Sequences& data, std::size_t threads = 0, const Progress& progress = {}) const {
        const auto run = [&](Runner& runner, std::size_t n, double* /*rows*/) {
            const std::optional<double> joined =
                Halves::suits(tables_, data[n]) ? Halves(tables_, data[n], threads, progress).sum() : std::nullopt;
            return joined ? *joined : runner.sum(data[n], {});
        };
        return answer<double>(tables_, data, 0, threads, progress, run).log_probability;
    }

    /// P(state | the symbols so far) or, if `smooth`, P(state | all the symbols), as [step][state].
    ChainAnswer<double> posteriors(const Sequences& data, bool smooth, std::size_t threads = 0,
                                   const Progress& progress = {}) const {
        return answer<double>(
            tables_, data, states(), threads, progress,
            [&](Runner& runner, std::size_t n, double* rows) { return runner.sum(data[n], {rows, smooth}); });
    }

    /// The likeliest path of states, and its probability jointly with the symbols.
    ChainAnswer<std::int32_t> viterbi(const Sequences& data, std::size_t threads = 0,
                                      const Progress& progress = {}) const {
        std::call_once(logs_->made, [&] { logs_->tables = tables_.logarithms(); });
        const Tables& logs = *logs_->tables;
        const auto run = [&](Runner& runner, std::size_t n, std::int32_t* path) {
            if (Halves::suits(logs, data[n])) return Halves(logs, data[n], threads, progress).maximise(path);
            return runner.maximise(data[n], path);
        };
        return answer<std::int32_t>(logs, data, 1, threads, progress, run);
    }

    /// The E-step. `weights`, unless null, says how many times each sequence counts.
    ChainCounts expected_counts(const Sequences& data, const double* weights = nullptr, std::size_t threads = 0,
                                const Progress& progress = {}) const {
        const std::size_t k = states(), m = tables_.symbols, size = k + k * k + (m + 1) * k;
        const std::vector<std::size_t> cuts =
            blocks(data, std::clamp<std::size_t>(data.symbols.size() / (m + k), 1, 16));
        std::vector<Buffer<double>> sums(cuts.size() - 1);
        ChainCounts out{Buffer<double>(data.size(), 0.0), {}, {}, Buffer<double>(k * m)};
        const auto count_block = [&](std::size_t block, std::size_t /*worker*/) {
            Runner runner(tables_, progress);
            Buffer<double> rows;
            sums[block].assign(size, 0.0);
            for (std::size_t n = cuts[block]; n < cuts[block + 1]; ++n) {
                if (data[n].empty()) continue;
                progress.check();
                check_symbols(data[n]);
                Runner::grow(rows, data[n].size() * k);
                out.log_likelihood[n] = runner.sum(data[n], {rows.data(), true, true});
                if (out.log_likelihood[n] == -infinity) continue;
                add_counts(data[n], rows, runner.pairs(), weights != nullptr ? weights[n] : 1, sums[block].data());
            }
        };
        parallel_for(sums.size(), threads, count_block, progress);
        Buffer<double> total(size, 0.0);
        for (const Buffer<double>& sum : sums) add(1, sum.data(), size, total.data());
        const double *first = total.data(), *by_symbol = first + k + k * k + k;
        out.initial.assign(first, first + k);
        out.transition.assign(first + k, first + k + k * k);
        for (std::size_t at = 0; at < k * m; ++at) out.emission[at] = by_symbol[at % m * k + at / m];
        return out;
    }

private:
    using Tables = detail::chain::Tables;
    using Runner = detail::chain::Runner;
    using Halves = detail::chain::Halves;

    static Tables checked(Span<const double> initial, Span<const double> transition, Span<const double> emission) {
        const std::size_t k = initial.size();
        if (k == 0 || transition.size() != k * k || emission.empty() || emission.size() % k != 0) {
            throw InvalidInput("the initial, transition and emission tables do not fit one another");
        }
        if (k > 65536) throw TooLarge("a hidden Markov model may have at most 65,536 states");
        for (const Span<const double> table : {initial, transition, emission}) {
            if (std::all_of(table.begin(), table.end(), [](double p) { return p >= 0 && p <= 1 + 1e-9; })) continue;
            throw InvalidInput("the tables of a hidden Markov model must hold probabilities");
        }
        return {initial, transition, emission};
    }

    void add(double weight, const double* from, std::size_t count, double* to) const {
        tables_.kernels->add(weight, from, count, to);
    }

    /// `sums` holds the initial counts, then [from][to], then [symbol + 1][state].
    void add_counts(Span<const std::int32_t> symbols, const Buffer<double>& rows, const Buffer<double>& pairs,
                    double weight, double* sums) const {
        const std::size_t k = states();
        add(weight, rows.data(), k, sums);
        for (std::size_t i = 0; i < k; ++i) add(weight, &pairs[i * tables_.width], k, sums + (i + 1) * k);
        for (std::size_t t = 0; t < symbols.size(); ++t) {
            add(weight, &rows[t * k], k, sums + (k + 1 + static_cast<std::size_t>(symbols[t] + 1)) * k);
        }
    }

    void check_symbols(Span<const std::int32_t> symbols) const {
        std::int32_t outside = 0;
        const auto count = static_cast<std::uint32_t>(tables_.symbols);
        const auto check = [&](std::int32_t y) { outside |= static_cast<std::uint32_t>(y) + 1 > count ? 1 : 0; };
        constexpr std::size_t run = 16;  // a fixed length, which compilers put in lanes
        std::size_t t = 0;
        for (; t + run <= symbols.size(); t += run) {
            for (std::size_t at = 0; at < run; ++at) check(symbols[t + at]);
        }
        std::for_each(symbols.begin() + t, symbols.end(), check);
        if (outside != 0) throw InvalidInput(detail::concat("symbols must be from -1 to ", count - 1));
    }

    /// Checks the offsets, and cuts the sequences into at most `most` blocks of about equal work, none too small for a
    /// thread.
    std::vector<std::size_t> blocks(const Sequences& data, std::size_t most) const {
        const auto& offsets = data.offsets;
        if (offsets.empty() || offsets[0] != 0 || !std::is_sorted(offsets.begin(), offsets.end()) ||
            data.start(data.size()) != data.symbols.size()) {
            throw InvalidInput("the sequences' offsets must rise from 0 to the number of symbols");
        }
        const std::size_t least = std::max(data.symbols.size() / most, tables_.stretch() / 16) + 1;
        std::vector<std::size_t> cuts{0};
        for (std::size_t n = 1; n <= data.size(); ++n) {
            if (n == data.size() || data.start(n) - data.start(cuts.back()) >= least) cuts.push_back(n);
        }
        return cuts;
    }

    /// `run(runner, n, out)` writes `width` values for each step of sequence n, and returns its log probability.
    template <class T, class Run>
    ChainAnswer<T> answer(const Tables& tables, const Sequences& data, std::size_t width, std::size_t threads,
                          const Progress& progress, const Run& run) const {
        const std::vector<std::size_t> cuts = blocks(data, std::max<std::size_t>(1, data.symbols.size()));
        ChainAnswer<T> out{Buffer<double>(data.size(), 0.0), {}};
        Runner::grow(out.steps, data.symbols.size() * width);
        std::vector<Runner> runners(thread_count(threads), Runner(tables, progress));
        const auto run_block = [&](std::size_t block, std::size_t worker) {
            progress.report("sequences", static_cast<double>(cuts[block]), static_cast<double>(data.size()));
            for (std::size_t n = cuts[block]; n < cuts[block + 1]; ++n) {
                T* steps = out.steps.data() + data.start(n) * width;
                check_symbols(data[n]);
                if (!data[n].empty()) out.log_probability[n] = run(runners[worker], n, steps);
                if (out.log_probability[n] == -infinity) std::fill_n(steps, data[n].size() * width, T{});
            }
        };
        parallel_for(cuts.size() - 1, threads, run_block, progress);
        return out;
    }

    struct Logs {
        std::once_flag made;
        std::optional<Tables> tables;
    };

    Tables tables_;
    std::shared_ptr<Logs> logs_ = std::make_shared<Logs>();
};

}  // namespace factorix
