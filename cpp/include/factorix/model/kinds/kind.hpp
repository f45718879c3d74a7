// The kinds of table, and their traits. The rules of each kind are a struct in a file of this folder, with
//
//     entry(table, x), log_entry(table, x)    the entry for a state of each axis, and its logarithm
//     fits_floats(table)                      false if an entry might be beyond the range of floats
//     weights(arity)                          which of its numbers are entries, and so may be held as logarithms
//     tidy(numbers, axes), check(table)       put a caller's numbers in their stored form; throw unless they are valid
//     auxiliary_states(table, for_max), break_up(table, scope, next, pieces)          see transforms/lowering.hpp
//
// table_kind.hpp has the one switch from a kind to its rules.
#pragma once
#include <algorithm>
#include <cmath>
#include <iterator>
#include <vector>

#include <factorix/model/layout.hpp>
#include <factorix/support/progress.hpp>

namespace factorix {

/// Pickles store these numbers, so a new kind goes last.
enum class TableKind : std::uint8_t {
    dense,
    potts,
    truncated_linear,
    truncated_quadratic,
    parity,
    noisy_max,
    sparse,
    noisy_min,
    // These four have the same layouts with each weight held as its logarithm, for tables beyond the range of floats.
    log_dense,
    log_potts,
    log_parity,
    log_sparse,
    clause,
};

namespace detail {

/// Where a kind's zero entries come from.
enum class Zeros : std::uint8_t {
    none,
    listed,   ///< Only from a number that is zero, or whose logarithm is minus infinity.
    implied,  ///< From the kind itself, whatever its numbers.
};

struct KindTraits {
    const char* name;
    TableKind plain;   ///< The kind with this layout whose numbers are not logarithms.
    TableKind logged;  ///< The one whose weights are logarithms, if there is one.
    bool in_logs;
    bool any_arity;  ///< Otherwise it has two variables.
    bool by_gap;     ///< Whether an entry depends only on |a - b|.
    Zeros zeros;
};

// clang-format off
inline constexpr KindTraits kind_traits[] = {
    // name, plain and logged                                                 in_logs any_arity by_gap zeros
    {"dense", TableKind::dense, TableKind::log_dense,                         false,  true,     false, Zeros::listed},
    {"potts", TableKind::potts, TableKind::log_potts,                         false,  false,    true,  Zeros::listed},
    {"truncated_linear", TableKind::truncated_linear, TableKind::truncated_linear,
                                                                              false,  false,    true,  Zeros::none},
    {"truncated_quadratic", TableKind::truncated_quadratic, TableKind::truncated_quadratic,
                                                                              false,  false,    true,  Zeros::none},
    {"parity", TableKind::parity, TableKind::log_parity,                      false,  true,     false, Zeros::listed},
    {"noisy_max", TableKind::noisy_max, TableKind::noisy_max,                 false,  true,     false, Zeros::listed},
    {"sparse", TableKind::sparse, TableKind::log_sparse,                      false,  true,     false, Zeros::implied},
    {"noisy_min", TableKind::noisy_min, TableKind::noisy_min,                 false,  true,     false, Zeros::listed},
    {"log_dense", TableKind::dense, TableKind::log_dense,                     true,   true,     false, Zeros::listed},
    {"log_potts", TableKind::potts, TableKind::log_potts,                     true,   false,    true,  Zeros::listed},
    {"log_parity", TableKind::parity, TableKind::log_parity,                  true,   true,     false, Zeros::listed},
    {"log_sparse", TableKind::sparse, TableKind::log_sparse,                  true,   true,     false, Zeros::implied},
    {"clause", TableKind::clause, TableKind::clause,                          false,  true,     false, Zeros::implied},
};
// clang-format on
inline constexpr std::size_t num_kinds = std::size(kind_traits);

constexpr const KindTraits& traits(TableKind kind) { return kind_traits[static_cast<std::size_t>(kind)]; }
/// Whether it is a noisy-MAX, or its mirror image.
constexpr bool is_noisy(TableKind kind) { return kind == TableKind::noisy_max || kind == TableKind::noisy_min; }
constexpr const char* kind_name(TableKind kind) { return traits(kind).name; }

/// The largest magnitude of a logarithm whose exponential is held as a float. Normal floats reach e^-708 and e^709.
inline constexpr double log_reach = 700;

inline bool log_fits_float(double logarithm) { return std::abs(logarithm) <= log_reach || logarithm == -infinity; }

/// The numbers of one factor, and its variables in storage order.
struct TableView {
    TableKind kind;
    Span<const double> numbers;
    Span<const Var> axes;

    bool in_logs() const { return traits(kind).in_logs; }
    double weight(std::size_t at) const { return in_logs() ? std::exp(numbers[at]) : numbers[at]; }
    double log_weight(std::size_t at) const { return in_logs() ? numbers[at] : std::log(numbers[at]); }

    void require(bool holds, const char* what) const {
        if (!holds) throw InvalidInput(concat("a ", kind_name(traits(kind).plain), " factor needs ", what));
    }
};

inline constexpr std::size_t no_weight = ~std::size_t{0};

/// Every `step`th number of a table, from `first`.
struct WeightPositions {
    std::size_t first = no_weight, step = 1;
};

/// For a kind each of whose entries is 0, or else number `Kind::position(table, x)`.
template <class Kind>
struct ListedEntries {  // NOLINT(*-crtp-constructor-accessibility): its members are all static
    static double entry(const TableView& table, const State* x) {
        const std::size_t at = Kind::position(table, x);
        return at == no_weight ? 0 : table.weight(at);
    }
    static double log_entry(const TableView& table, const State* x) {
        const std::size_t at = Kind::position(table, x);
        return at == no_weight ? -infinity : table.log_weight(at);
    }
    static bool fits_floats(const TableView& table) { return !table.in_logs(); }
};

/// For a kind whose entries `Kind::log_entry` computes from parameters.
template <class Kind>
struct ComputedEntries {  // NOLINT(*-crtp-constructor-accessibility): its members are all static
    static double entry(const TableView& table, const State* x) { return std::exp(Kind::log_entry(table, x)); }
    static WeightPositions weights(std::size_t /*arity*/) { return {}; }
};

/// For a kind that lowering expands, whatever its size.
struct AlwaysExpanded {
    static std::vector<State> auxiliary_states(const TableView& /*table*/, bool /*for_max*/) { return {}; }
    template <class Pieces>
    static void break_up(const TableView& /*table*/, Span<const Index> /*scope*/, Index /*next*/, Pieces& /*pieces*/) {}
};

}  // namespace detail
}  // namespace factorix
