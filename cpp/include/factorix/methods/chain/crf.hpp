// Training a linear-chain conditional random field. With a row of features x_t for each step,
//     P(y | x) ~ exp(sum_t x_t . W[:, y_t] + sum_t T[y_{t-1}, y_t]),
// and the loss is -sum log P(y | x) + l2 (|W|^2 + |T|^2). Its gradient is the expected count of each feature, from the
// forward-backward passes, less the count that was seen.
// J. Lafferty, A. McCallum and F. Pereira, "Conditional random fields", ICML 2001.
#pragma once
#include <cstdint>
#include <vector>

#include <factorix/methods/chain/chain.hpp>

namespace factorix {

struct CrfOptions {
    double l2 = 1;
    std::size_t max_iter = 100;
    double tol = 1e-5;  ///< Stop when an iteration lowers the loss by no more than this share, three times running.
    std::size_t threads = 0;
};

struct CrfFit {
    std::vector<double> weights;      ///< [feature][label]
    std::vector<double> transitions;  ///< [from][to]
    std::vector<double> losses;       ///< At the start, and after each iteration.
    bool converged = false;
};

/// A chain whose paths are as probable as under these scores, which are [from][to]. A sequence of n steps has a log Z
/// of its log-likelihood plus `log_scale` (n - 1).
struct ScoredChain {
    FACTORIX_API ScoredChain(Span<const double> transitions, std::size_t labels);

    double log_scale = 0;
    Chain chain;
};

/// `labels` has one below `label_count` for each row of `features`, and `offsets` is as in `Sequences`.
FACTORIX_API CrfFit fit_crf(const StepMatrix& features, Span<const std::int32_t> labels, std::size_t label_count,
                            Span<const std::int64_t> offsets, const CrfOptions& options = {},
                            const Progress& progress = {});

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/methods/chain/crf.ipp>
#endif
