// Arithmetic on flat arrays, entry by entry, in vector lanes and across threads.
#pragma once
#include <vector>

#include <factorix/support/lanes.hpp>
#include <factorix/support/span.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail {

/// The surprisal is -x ln x, and zero at zero.
enum class Entrywise : std::uint8_t { log, exp, surprisal };

struct EntrySummary {
    double least = infinity, most = -infinity, total = 0;
    bool has_nan = false;
};

}  // namespace factorix::detail

#define FACTORIX_KERNELS "factorix/support/entrywise.inl"
#include <factorix/support/each_isa.inl>

namespace factorix::detail {

inline constexpr std::size_t entries_a_task = std::size_t{1} << 15;

/// out[i] = operation(x[i]). `out` may be `x`.
template <Entrywise operation>
void entrywise(Span<const double> x, double* out) {
    parallel_ranges(x.size(), entries_a_task, 0, [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
        FACTORIX_DISPATCH(apply_entrywise<operation>)(&x[begin], out + begin, end - begin);
    });
}

/// These two stay on the calling thread. The logarithm of 0 is minus infinity.
inline void exp_entries(const double* from, double* to, std::size_t count) {
    FACTORIX_DISPATCH(apply_entrywise<Entrywise::exp>)(from, to, count);
}
inline void log_entries(const double* from, double* to, std::size_t count) {
    FACTORIX_DISPATCH(apply_entrywise<Entrywise::log>)(from, to, count);
}

/// Scales entries to sum to 1, unless all are zero, and returns the sum that they had.
inline double scale_to_one(Span<double> entries) {
    double total = 0;
    for (const double x : entries) total += x;
    for (double& x : entries) x = total > 0 ? x / total : 0;
    return total;
}
inline double scale_to_one(double* entries, std::size_t count) { return scale_to_one({entries, count}); }

inline EntrySummary summary_of(Span<const double> x) {
    if (x.size() <= entries_a_task) return FACTORIX_DISPATCH(summarise_entries)(x.data(), x.size());
    std::vector<EntrySummary> parts((x.size() + entries_a_task - 1) / entries_a_task);
    parallel_ranges(x.size(), entries_a_task, 0, [&](std::size_t begin, std::size_t end, std::size_t /*worker*/) {
        parts[begin / entries_a_task] = summary_of({&x[begin], end - begin});
    });
    EntrySummary all;
    for (const EntrySummary& part : parts) {
        all = {std::min(all.least, part.least), std::max(all.most, part.most), all.total + part.total,
               all.has_nan || part.has_nan};
    }
    return all;
}

}  // namespace factorix::detail
