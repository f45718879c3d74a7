// Checks the input, and shares the shots among threads. See decoder.hpp.
#pragma once
#include <algorithm>
#include <cmath>

#include <factorix/methods/decoding/shot_lanes.hpp>
#include <factorix/support/threads.hpp>

namespace factorix {

FACTORIX_API Decoder::Decoder(BinaryMatrix checks, Span<const double> priors, BinaryMatrix observables,
                              const DecoderOptions& options) {
    if (observables.starts.size() == 1) observables.columns = checks.columns;
    if (priors.size() != checks.columns || observables.columns != checks.columns) {
        throw InvalidInput("the checks, the priors and the observables must be over the same bits");
    }
    if (std::any_of(priors.begin(), priors.end(), [](double llr) { return std::isnan(llr); }))
        throw InvalidInput("a prior is NaN");
    if (options.max_iter == 0) throw InvalidInput("max_iter must be at least 1");
    code_ = std::make_shared<const detail::decoding::Code>(std::move(checks), priors, observables, options);
}

FACTORIX_API Decoded Decoder::decode(const Shots& shots, const Progress& progress) const {
    using detail::concat;
    constexpr std::size_t least_shared_edges = 50000;  // in all the shots: about 100 microseconds
    const detail::decoding::Code& code = *code_;
    const std::size_t checks = code.checks.rows(), bits = code.checks.columns;
    if ((!shots.syndromes.empty() && shots.syndromes.size() != shots.count * checks) ||
        (!shots.llr.empty() && shots.llr.size() != shots.count * bits)) {
        throw InvalidInput(concat("each shot needs ", checks, " syndrome bits or ", bits, " log-likelihood ratios"));
    }
    const auto* wrong = std::find_if(shots.syndromes.begin(), shots.syndromes.end(), [](auto bit) { return bit > 1; });
    if (const auto at = static_cast<std::size_t>(wrong - shots.syndromes.begin()); at < shots.syndromes.size()) {
        throw InvalidInput(concat("row ", at / checks, " of the syndromes has ", int{*wrong}, " in column ",
                                  at % checks, "; each must be 0 or 1"));
    }
    const auto* nan = std::find_if(shots.llr.begin(), shots.llr.end(), [](double llr) { return std::isnan(llr); });
    if (const auto at = static_cast<std::size_t>(nan - shots.llr.begin()); at < shots.llr.size()) {
        throw InvalidInput(concat("row ", at / bits, " of the log-likelihood ratios has NaN in column ", at % bits,
                                  "; an erased bit has 0"));
    }
    const std::size_t row_bytes = code.observable_count + bits * (shots.want_bits + shots.want_llr * sizeof(float));
    MemoryLimit{}.require(static_cast<double>(shots.count) * static_cast<double>(row_bytes), "the decoded shots");
    Decoded out;
    out.bits.resize(shots.want_bits ? shots.count * bits : 0);
    out.llr.resize(shots.want_llr ? shots.count * bits : 0);
    out.observables.resize(shots.count * code.observable_count);
    out.converged.resize(shots.count);
    out.iterations.resize(shots.count);

    detail::decoding::ShotQueue queue;
    const bool shared =
        shots.count > detail::max_lanes<float> && shots.count * code.checks.ones.size() > least_shared_edges;
    const std::size_t threads = shared ? thread_count(code.options.threads) : 1;
    const auto work = [&](std::size_t /*task*/, std::size_t /*worker*/) {
        detail::decoding::ShotLanes(code, shots, queue, out, progress).run();
    };
    detail::parallel_for(threads, threads, work, progress);
    if (queue.first_impossible < shots.count) {
        throw ImpossibleEvidence(concat("row ", queue.first_impossible.load(),
                                        " is impossible: no bits of positive probability meet its checks"));
    }
    return out;
}

}  // namespace factorix
