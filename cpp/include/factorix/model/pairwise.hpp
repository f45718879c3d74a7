// Pairwise models from arrays.
#pragma once
#include <cstdint>
#include <vector>

#include <factorix/model/builder.hpp>
#include <factorix/model/structured.hpp>

namespace factorix {

/// Variables labelled 0 to n - 1, each with `states` states. Factors 0 to n - 1 are the rows of `unary`, and factor
/// n + e is over the pair `edges[2e]`, `edges[2e + 1]`. `tables` holds a table for each edge, or one that all share: a
/// dense one is indexed [state of the first][state of the second], and a structured one is two parameters.
inline Model pairwise(State states, Span<const double> unary, Span<const std::int64_t> edges, Span<const double> tables,
                      bool shared = false, TableKind kind = TableKind::dense) {
    check_states({0, states});
    const std::size_t k = states, n = unary.size() / k, m = edges.size() / 2;
    const std::size_t length = kind == TableKind::dense ? k * k : 2;
    if (kind >= TableKind::parity) throw InvalidInput("pairwise tables must be dense, Potts or truncated");
    if (unary.size() != n * k || edges.size() != 2 * m || tables.size() != (shared ? 1 : m) * length) {
        throw InvalidInput("the unary potentials, the edges and the tables do not fit one another");
    }
    std::vector<Var> vars(n);
    for (std::size_t i = 0; i < n; ++i) vars[i] = {i, states};
    ModelBuilder builder{VarSet(std::move(vars))};
    builder.reserve(n + m, n + 2 * m, unary.size() + tables.size());
    for (Index i = 0; i < n; ++i) std::copy_n(&unary[i * k], k, builder.add_blank({&i, 1}, k));

    const auto transpose = [k](const double* table, double* out) {
        for (std::size_t t = 0; t < k; ++t) {
            for (std::size_t s = 0; s < k; ++s) *out++ = table[s * k + t];
        }
    };
    std::vector<double> first_fastest(shared ? tables.to_vector() : std::vector<double>{});
    if (shared && kind == TableKind::dense) transpose(tables.data(), first_fastest.data());
    const Index common = shared && m > 0 ? builder.add_table(first_fastest, kind) : no_index;
    for (std::size_t e = 0; e < m; ++e) {
        const std::int64_t a = edges[2 * e], b = edges[2 * e + 1];
        if (a == b || std::min(a, b) < 0 || static_cast<std::size_t>(std::max(a, b)) >= n) {
            throw InvalidInput(
                detail::concat("edge ", e, " is (", a, ", ", b, "), but must join two different labels below ", n));
        }
        const Index given[] = {static_cast<Index>(a), static_cast<Index>(b)}, reversed[] = {given[1], given[0]};
        const double* table = &tables[shared ? 0 : e * length];
        if (shared || kind != TableKind::dense) {
            builder.add_factor({given, 2}, shared ? common : builder.add_table({table, 2}, kind));
        } else if (a > b) {
            std::copy_n(table, length, builder.add_blank({reversed, 2}, length, {given, 2}));
        } else {
            transpose(table, builder.add_blank({given, 2}, length));
        }
    }
    return std::move(builder).build();
}

}  // namespace factorix
