#pragma once
#include <factorix/model/pairwise.hpp>
#include <factorix/support/entrywise.hpp>

namespace factorix {
namespace detail {

/// Makes the logarithms in the tables from `first` to `end` plain where they fit floats, as they mostly all do.
inline void settle_logs(TopologyData& data, std::size_t first, std::size_t end, Buffer<double>& numbers) {
    const Span<double> logs(numbers.data() + data.table_offset[first],
                            data.table_offset[end] - data.table_offset[first]);
    const EntrySummary found = summary_of(logs);
    if (!found.has_nan && found.least >= -log_reach && found.most <= log_reach)
        return entrywise<Entrywise::exp>(logs, logs.data());
    constexpr std::size_t few_tables = 256;  // halving confines the slow way to the surroundings of an outlier
    if (end - first > few_tables) {
        settle_logs(data, first, (first + end) / 2, numbers);
        return settle_logs(data, (first + end) / 2, end, numbers);
    }
    for (auto t = static_cast<Index>(first); t < end; ++t) {
        const Span<double> table(&numbers[data.table_offset[t]], data.table_offset[t + 1] - data.table_offset[t]);
        data.set_kind(t, settle_logs(data.table_kind[t], table, 2));
    }
}

}  // namespace detail

FACTORIX_API Model pairwise(State states, Span<const double> unary, Span<const std::int64_t> edges,
                            Span<const double> tables, bool shared, TableKind kind, bool log_unary) {
    const bool logs = detail::traits(kind).in_logs;
    kind = detail::traits(kind).plain;
    detail::check_states({0, states});
    const std::size_t k = states, n = unary.size() / k, m = edges.size() / 2;
    const std::size_t length = kind == TableKind::dense ? k * k : 2;
    if (kind != TableKind::dense && !detail::traits(kind).by_gap)
        throw InvalidInput("pairwise tables must be dense, Potts or truncated");
    if (unary.size() != n * k || edges.size() != 2 * m || tables.size() != (shared ? 1 : m) * length) {
        throw InvalidInput("the unary potentials, the edges and the tables do not fit one another");
    }
    if (n + 2 * m >= no_index) throw TooLarge("the scopes hold over 2^32 variables in all");
    const std::size_t own = shared ? std::min<std::size_t>(m, 1) : m;
    const auto data = detail::pairwise_topology(states, n, edges, own, length, kind);

    Buffer<double> numbers(n * k + own * length);
    std::copy(unary.begin(), unary.end(), numbers.begin());
    std::copy_n(tables.begin(), own * length, numbers.data() + n * k);
    for (std::size_t e = 0; kind == TableKind::dense && e < own; ++e) {
        if (data->scope[n + 2 * e] != edges[2 * e]) continue;
        const double* table = &tables[e * length];
        double* out = &numbers[n * k + e * length];
        for (std::size_t t = 0; t < k; ++t) {
            for (std::size_t s = 0; s < k; ++s) *out++ = table[s * k + t];
        }
    }
    if (log_unary) detail::settle_logs(*data, 0, n, numbers);
    if (logs) detail::settle_logs(*data, n, n + own, numbers);
    return {Topology(data), std::move(numbers)};
}

}  // namespace factorix
