// Shares sequences among threads, and gathers their answers. See chain.hpp.
#pragma once
#include <algorithm>
#include <mutex>
#include <optional>
#include <vector>

#include <factorix/methods/chain/chain.hpp>
#include <factorix/methods/chain/reader.hpp>
#include <factorix/support/threads.hpp>

namespace factorix {
namespace detail::chain {

struct PreparedChain {
    explicit PreparedChain(Tables plain) : tables(std::move(plain)) {}

    Tables tables;
    std::once_flag logs_made;
    std::optional<Tables> logs;
};

/// Checks the sequences, and cuts them into at most `most` blocks of about equal work, none too little for a thread.
inline std::vector<std::size_t> blocks_of(const Tables& tables, const Sequences& data, std::size_t most) {
    constexpr std::size_t blocks_a_stretch = 16;  // some tens of microseconds each
    const Observations* observations = data.emissions != nullptr ? &data.emissions->observations() : nullptr;
    const std::size_t steps = observations != nullptr ? observations->steps : data.symbols.size();
    const auto& offsets = data.offsets;
    if (offsets.empty() || offsets[0] != 0 || !std::is_sorted(offsets.begin(), offsets.end()) ||
        data.steps() != steps) {
        throw InvalidInput("the sequences' offsets must rise from 0 to the number of steps");
    }
    if (observations != nullptr && observations->states != tables.states) {
        throw InvalidInput(concat("the emissions are for ", observations->states, " states, not ", tables.states));
    }
    const std::size_t least = std::max(steps / most, tables.stretch() / blocks_a_stretch) + 1;
    std::vector<std::size_t> cuts{0};
    for (std::size_t n = 1; n <= data.size(); ++n) {
        if (n == data.size() || data.start(n) - data.start(cuts.back()) >= least) cuts.push_back(n);
    }
    return cuts;
}

/// `run(reader, n, out)` writes `width` values for each step of sequence n, and returns its log probability.
template <class T, class Work>
ChainAnswer<T> answer_each(const Tables& tables, const Sequences& data, std::size_t width, std::size_t threads,
                           const Progress& progress, const Work& run) {
    const std::vector<std::size_t> cuts = blocks_of(tables, data, ~std::size_t{0});
    ChainAnswer<T> out{Buffer<double>(data.size(), 0.0), {}};
    grow(out.steps, data.steps() * width);
    std::vector<SequenceReader> readers(thread_count(threads), SequenceReader(tables, data, threads, progress));
    const auto run_block = [&](std::size_t block, std::size_t worker) {
        progress.report("sequences", static_cast<double>(cuts[block]), static_cast<double>(data.size()));
        for (std::size_t n = cuts[block]; n < cuts[block + 1]; ++n) {
            T* steps = out.steps.data() + data.start(n) * width;
            if (data.length(n) > 0) out.log_probability[n] = run(readers[worker], n, steps);
            if (out.log_probability[n] == -infinity) std::fill_n(steps, data.length(n) * width, T{});
        }
    };
    parallel_for(cuts.size() - 1, threads, run_block, progress);
    return out;
}

}  // namespace detail::chain

FACTORIX_API Emissions Emissions::given(const StepMatrix& logs) {
    return Emissions(std::make_shared<const detail::chain::GivenLogs>(logs));
}

FACTORIX_API Emissions Emissions::gaussian(const StepMatrix& points, Span<const double> means,
                                           Span<const double> whitening) {
    return Emissions(std::make_shared<const detail::chain::GaussianPoints>(points, means, whitening));
}

FACTORIX_API Emissions Emissions::linear(const StepMatrix& features, Span<const double> weights,
                                         Span<const double> biases, Span<const double> offsets) {
    return Emissions(std::make_shared<const detail::chain::LinearScores>(features, weights, biases, offsets));
}

FACTORIX_API Chain::Chain(Span<const double> initial, Span<const double> transition, Span<const double> emission) {
    constexpr double rounding = 1e-9;
    const std::size_t k = initial.size();
    if (k == 0 || transition.size() != k * k || emission.size() % k != 0) {
        throw InvalidInput("the initial, transition and emission tables do not fit one another");
    }
    if (k - 1 > std::numeric_limits<detail::chain::Origin>::max()) {
        throw TooLarge("a hidden Markov model may have at most 65,536 states");
    }
    for (const Span<const double> table : {initial, transition, emission}) {
        if (std::all_of(table.begin(), table.end(), [](double p) { return p >= 0 && p <= 1 + rounding; })) continue;
        throw InvalidInput("the tables of a hidden Markov model must hold probabilities");
    }
    prepared_ = std::make_shared<detail::chain::PreparedChain>(detail::chain::Tables(initial, transition, emission));
}

FACTORIX_API std::size_t Chain::states() const { return prepared_->tables.states; }

FACTORIX_API Buffer<double> Chain::log_likelihood(const Sequences& data, std::size_t threads,
                                                  const Progress& progress) const {
    const auto run = [](auto& reader, std::size_t n, double* /*rows*/) { return reader.sum(n, {}); };
    return detail::chain::answer_each<double>(prepared_->tables, data, 0, threads, progress, run).log_probability;
}

FACTORIX_API ChainAnswer<double> Chain::posteriors(const Sequences& data, bool smooth, std::size_t threads,
                                                   const Progress& progress) const {
    const auto run = [&](auto& reader, std::size_t n, double* rows) { return reader.sum(n, {rows, smooth}); };
    return detail::chain::answer_each<double>(prepared_->tables, data, states(), threads, progress, run);
}

FACTORIX_API ChainAnswer<std::int32_t> Chain::viterbi(const Sequences& data, std::size_t threads,
                                                      const Progress& progress) const {
    std::call_once(prepared_->logs_made, [&] { prepared_->logs = prepared_->tables.logarithms(); });
    const auto run = [](auto& reader, std::size_t n, std::int32_t* path) { return reader.maximise(n, path); };
    return detail::chain::answer_each<std::int32_t>(*prepared_->logs, data, 1, threads, progress, run);
}

FACTORIX_API ChainAnswer<std::int32_t> Chain::sample_paths(const Sequences& data, std::size_t draws, std::uint64_t seed,
                                                           std::size_t threads, const Progress& progress) const {
    const auto run = [&](auto& reader, std::size_t n, std::int32_t* paths) {
        detail::chain::Draws wanted{paths, draws, detail::Random(seed, n)};
        return reader.draw(n, wanted);
    };
    return detail::chain::answer_each<std::int32_t>(prepared_->tables, data, draws, threads, progress, run);
}

FACTORIX_API ChainCounts Chain::expected_counts(const Sequences& data, const double* weights, std::size_t threads,
                                                const Progress& progress) const {
    constexpr std::size_t most_blocks = 16;  // fixed, so that the sums do not depend on the number of threads
    const detail::chain::Tables& tables = prepared_->tables;
    const std::size_t k = states(), width = tables.width;
    const std::size_t m = data.emissions != nullptr ? data.emissions->observations().statistics : tables.symbols;
    // Each block has sums of its own, which must cost less than its steps.
    const std::size_t steps = data.offsets.empty() ? 0 : data.steps();
    const std::vector<std::size_t> cuts =
        blocks_of(tables, data, std::clamp<std::size_t>(steps / (2 * (m + k)), 1, most_blocks));
    std::vector<Buffer<double>> sums(std::max<std::size_t>(cuts.size() - 1, 1));
    ChainCounts out{Buffer<double>(data.size(), 0.0), Buffer<double>(k), Buffer<double>(k * k), Buffer<double>(k * m)};
    const auto count_block = [&](std::size_t block, std::size_t /*worker*/) {
        detail::chain::SequenceReader reader(tables, data, threads, progress);
        sums[block].assign((k + m + 2) * width, 0.0);
        for (std::size_t n = cuts[block]; n < data.size() && n < cuts[block + 1]; ++n) {
            if (data.length(n) == 0) continue;
            out.log_likelihood[n] = reader.count(n, weights != nullptr ? weights[n] : 1, sums[block].data());
        }
    };
    detail::parallel_for(sums.size(), threads, count_block, progress);
    Buffer<double>& total = sums[0];
    for (std::size_t b = 1; b < sums.size(); ++b) tables.kernels->add(1, sums[b].data(), total.size(), total.data());
    std::copy_n(total.data(), k, out.initial.data());
    for (std::size_t i = 0; i < k; ++i) std::copy_n(&total[(i + 1) * width], k, &out.transition[i * k]);
    for (std::size_t y = 0; y < m; ++y) {
        for (std::size_t i = 0; i < k; ++i) {
            out.emission[data.emissions != nullptr ? y * k + i : i * m + y] = total[(k + 2 + y) * width + i];
        }
    }
    return out;
}

}  // namespace factorix
