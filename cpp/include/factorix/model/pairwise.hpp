// Pairwise models from arrays.
#pragma once
#include <cstdint>
#include <vector>

#include <factorix/model/builder.hpp>
#include <factorix/model/structured.hpp>

namespace factorix {
namespace detail {

/// The arrays are filled in plain loops, since a builder would take longer than a graph cut of the same image. The
/// edges have `tables` tables of `length` numbers between them. A dense one that is not shared is stored by linear
/// state.
inline std::shared_ptr<TopologyData> pairwise_topology(State states, std::size_t n, Span<const std::int64_t> edges,
                                                       std::size_t tables, std::size_t length, TableKind kind) {
    const std::size_t m = edges.size() / 2;
    const auto fill = [](auto& array, std::size_t size, const auto& item) {
        array.resize(size);
        for (std::size_t at = 0; at < size; ++at) array[at] = static_cast<std::decay_t<decltype(array[0])>>(item(at));
    };
    auto data = std::make_shared<TopologyData>();
    std::vector<Var> vars;
    fill(vars, n, [&](std::size_t i) { return Var{i, states}; });
    data->vars = VarSet(std::move(vars));
    fill(data->state_offset, n + 1, [&](std::size_t i) { return i * states; });
    fill(data->scope_begin, n + m + 1, [&](std::size_t f) { return f < n ? f : 2 * f - n; });
    fill(data->scope, n + 2 * m, [&](std::size_t at) { return at < n ? at : static_cast<std::size_t>(edges[at - n]); });
    fill(data->table_id, n + m, [&](std::size_t f) { return std::min(f, n + tables - 1); });
    fill(data->table_offset, n + tables + 1,
         [&](std::size_t t) { return t < n ? t * states : n * states + (t - n) * length; });
    data->table_kind.assign(n + tables, TableKind::dense);
    for (std::size_t t = n; kind != TableKind::dense && t < n + tables; ++t)
        data->set_kind(static_cast<Index>(t), kind);
    data->table_users.assign(n + tables, 1);
    if (tables < m) data->table_users.back() = 2;
    const bool sorts = kind == TableKind::dense && tables == m;
    for (std::size_t e = 0; e < m; ++e) {
        const std::int64_t a = edges[2 * e], b = edges[2 * e + 1];
        if (a == b || std::min(a, b) < 0 || static_cast<std::size_t>(std::max(a, b)) >= n) {
            throw InvalidInput(
                concat("edge ", e, " is (", a, ", ", b, "), but must join two different labels below ", n));
        }
        if (!sorts || a < b) continue;
        if (data->given.empty()) data->given = data->scope;
        std::swap(data->scope[n + 2 * e], data->scope[n + 2 * e + 1]);
    }
    return data;
}

}  // namespace detail

/// Variables labelled 0 to n - 1, each with `states` states. Factors 0 to n - 1 are the rows of `unary`, and factor
/// n + e is over the pair `edges[2e]`, `edges[2e + 1]`. `tables` holds a table for each edge, or one that all share: a
/// dense one is indexed [state of the first][state of the second], and a structured one is two parameters.
/// They are logarithms if `kind` says so, and `unary` is if `log_unary` does.
inline Model pairwise(State states, Span<const double> unary, Span<const std::int64_t> edges, Span<const double> tables,
                      bool shared = false, TableKind kind = TableKind::dense, bool log_unary = false) {
    const bool logs = traits(kind).in_logs;
    kind = traits(kind).plain;
    check_states({0, states});
    const std::size_t k = states, n = unary.size() / k, m = edges.size() / 2;
    const std::size_t length = kind == TableKind::dense ? k * k : 2;
    if (kind != TableKind::dense && !traits(kind).by_gap)
        throw InvalidInput("pairwise tables must be dense, Potts or truncated");
    if (unary.size() != n * k || edges.size() != 2 * m || tables.size() != (shared ? 1 : m) * length) {
        throw InvalidInput("the unary potentials, the edges and the tables do not fit one another");
    }
    if (n + 2 * m >= no_index) throw TooLarge("the scopes hold over 2^32 variables in all");
    const std::size_t own = shared ? std::min<std::size_t>(m, 1) : m;
    const auto data = detail::pairwise_topology(states, n, edges, own, length, kind);

    Buffer<double> numbers(n * k + own * length);
    std::copy(unary.begin(), unary.end(), numbers.begin());
    for (std::size_t e = 0; e < own; ++e) {
        const double* table = &tables[e * length];
        double* out = &numbers[n * k + e * length];
        if (kind != TableKind::dense || data->scope[n + 2 * e] != edges[2 * e]) {
            for (std::size_t at = 0; at < length; ++at) out[at] = table[at];
            continue;
        }
        for (std::size_t t = 0; t < k; ++t) {
            for (std::size_t s = 0; s < k; ++s) *out++ = table[s * k + t];
        }
    }
    for (auto t = static_cast<Index>(log_unary ? 0 : n); t < (logs ? n + own : n); ++t) {
        const Span<double> table(&numbers[data->table_offset[t]], t < n ? k : length);
        data->set_kind(t, detail::settle_logs(data->table_kind[t], table, 2));
    }
    return {Topology(data), std::move(numbers)};
}

}  // namespace factorix
