// The observations or features of sequences that lie end to end.
#pragma once
#include <cstdint>

#include <factorix/support/span.hpp>

namespace factorix {

/// A matrix with a row for each step: dense, or in compressed sparse rows. It borrows its arrays.
struct StepMatrix {
    std::size_t rows = 0, columns = 0;
    Span<const double> values{};
    Span<const std::int64_t> starts{};  ///< Empty if dense; else where each row starts, and then the number of values.
    Span<const std::int32_t> indices{};
};

}  // namespace factorix
