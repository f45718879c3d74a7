// A code as the decoder holds it.
#pragma once
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include <factorix/methods/decoding/decoder.hpp>
#include <factorix/methods/decoding/sweeps.hpp>

namespace factorix::detail::decoding {

/// Throws unless the matrix is well formed.
inline BinaryMatrix transposed(const BinaryMatrix& matrix) {
    const auto& starts = matrix.starts;
    if (starts.empty() || starts[0] != 0 || !std::is_sorted(starts.begin(), starts.end()) ||
        starts.back() != matrix.ones.size()) {
        throw InvalidInput("the starts of a matrix's rows must rise from 0 to its number of ones");
    }
    BinaryMatrix out{matrix.rows(), std::vector<std::uint32_t>(matrix.columns + 1, 0), matrix.ones};
    for (const std::uint32_t column : matrix.ones) {
        if (column >= matrix.columns)
            throw InvalidInput(concat("a matrix of ", matrix.columns, " columns has a one in column ", column));
        ++out.starts[column + 1];
    }
    std::partial_sum(out.starts.begin(), out.starts.end(), out.starts.begin());
    std::vector<std::uint32_t> next = out.starts;
    for (std::uint32_t r = 0; r < matrix.rows(); ++r) {
        for (const std::uint32_t column : matrix[r]) {
            if (next[column] > out.starts[column] && out.ones[next[column] - 1] == r) {
                throw InvalidInput(concat("row ", r, " of a matrix lists column ", column, " twice"));
            }
            out.ones[next[column]++] = r;
        }
    }
    return out;
}

/// What is known of the bits before the checks. The decoder looks for flips from each bit's likelier value, so that
/// no odds start above 1.
struct Channel {
    std::vector<std::uint8_t> likelier;
    std::vector<float> costs, odds;  ///< Of a flip: the size of the log-likelihood ratio, and exp(-cost).

    void assign(Span<const double> llr) {
        constexpr double highest_cost = 1e30;  // so that a finite one stays finite as a float, and in sums
        likelier.resize(llr.size());
        costs.resize(llr.size() + max_lanes<float>);
        odds.resize(costs.size());
        for (std::size_t i = 0; i < llr.size(); ++i) {
            likelier[i] = llr[i] < 0 ? 1 : 0;
            const double cost = std::abs(llr[i]);
            costs[i] = static_cast<float>(cost < infinity ? std::min(cost, highest_cost) : cost);
        }
        FACTORIX_DISPATCH(decoding_kernels::odds_of_costs)(costs.data(), llr.size(), odds.data());
        all_zero = std::find(likelier.begin(), likelier.end(), 1) == likelier.end();
    }

    bool all_zero = true;  ///< Whether `likelier` is.
};

struct Code {
    Code(BinaryMatrix given, Span<const double> llr, const BinaryMatrix& observables, const DecoderOptions& settings)
        : checks(std::move(given)),
          checks_of(transposed(checks)),
          observables_of(transposed(observables)),
          observable_count(observables.rows()),
          options(settings) {
        priors.assign(llr);
        for (std::size_t c = 0; c < checks.rows(); ++c) widest_check = std::max(widest_check, checks[c].size());
    }

    BinaryMatrix checks;
    BinaryMatrix checks_of, observables_of;  ///< A row for each bit.
    std::size_t observable_count, widest_check = 0;
    Channel priors;
    DecoderOptions options;
};

}  // namespace factorix::detail::decoding
