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
    const auto fill = [](auto& array, std::size_t size, const auto& item, std::size_t spare = 0) {
        array.resize(size + spare);
        for (std::size_t at = 0; at < size; ++at) array[at] = static_cast<std::decay_t<decltype(array[0])>>(item(at));
    };
    auto data = std::make_shared<TopologyData>();
    std::vector<Var> vars;
    fill(vars, n, [&](std::size_t i) { return Var{i, states}; });
    data->vars = VarSet(std::move(vars));
    fill(data->state_offset, n + 1, [&](std::size_t i) { return i * states; });
    fill(data->scope_begin, n + m + 1, [&](std::size_t f) { return f < n ? f : 2 * f - n; });
    fill(data->scope, n, [](std::size_t i) { return i; }, 2 * m);
    fill(data->table_id, n + m, [&](std::size_t f) { return std::min(f, n + tables - 1); });
    fill(data->table_offset, n + tables + 1,
         [&](std::size_t t) { return t < n ? t * states : n * states + (t - n) * length; });
    data->table_kind.assign(n, TableKind::dense);
    data->table_kind.resize(n + tables, kind);
    if (tables > 0) data->set_kind(static_cast<Index>(n), kind);
    data->table_users.assign(n + tables, 1);
    if (tables < m) data->table_users.back() = 2;
    Index* const ends = data->scope.data() + n;
    for (std::size_t e = 0; e < m; ++e) {
        const std::int64_t a = edges[2 * e], b = edges[2 * e + 1];
        if (a == b || static_cast<std::uint64_t>(a) >= n || static_cast<std::uint64_t>(b) >= n) {
            throw InvalidInput(
                concat("edge ", e, " is (", a, ", ", b, "), but must join two different labels below ", n));
        }
        ends[2 * e] = static_cast<Index>(a);
        ends[2 * e + 1] = static_cast<Index>(b);
    }
    for (std::size_t e = 0; kind == TableKind::dense && tables == m && e < m; ++e) {
        if (ends[2 * e] < ends[2 * e + 1]) continue;
        if (data->given.empty()) data->given = data->scope;
        std::swap(ends[2 * e], ends[2 * e + 1]);
    }
    return data;
}

}  // namespace detail

/// Variables labelled 0 to n - 1, each with `states` states. Factors 0 to n - 1 are the rows of `unary`, and factor
/// n + e is over the pair `edges[2e]`, `edges[2e + 1]`. `tables` holds a table for each edge, or one that all share: a
/// dense one is indexed [state of the first][state of the second], and a structured one is two parameters.
/// They are logarithms if `kind` says so, and `unary` is if `log_unary` does.
FACTORIX_API Model pairwise(State states, Span<const double> unary, Span<const std::int64_t> edges,
                            Span<const double> tables, bool shared = false, TableKind kind = TableKind::dense,
                            bool log_unary = false);

}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/model/pairwise.ipp>
#endif
