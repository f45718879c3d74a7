// Counts how often rows without gaps use each entry of each table.
#pragma once
#include <algorithm>
#include <cstdint>
#include <vector>

#include <factorix/learn/columns.hpp>
#include <factorix/model/cases.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail::learn {

/// The cells of consecutive rows, with a contiguous run for each variable.
struct RowBlock {
    std::size_t rows = 0;
    std::vector<const std::int32_t*> cells;  ///< By variable; -1 is allowed only where the weight is 0.
    const double* weights = nullptr;
};

inline void count_factor(const Topology& model, Index f, const RowBlock& block, double* table) {
    // Neighbouring rows often hit the same entry. With a copy of a small table for each, they do not wait in turn.
    constexpr std::size_t tile = 1024, ways = 8, most_copied = 256;
    const std::size_t size = model.table_length(model.table_id(f));
    const bool spread = size <= most_copied && size * ways < block.rows;
    double copies[most_copied * ways];
    if (spread) std::fill_n(copies, size * ways, 0.0);
    std::uint32_t entry[tile];
    const auto last = static_cast<std::uint32_t>(size - 1);  // a row with a gap adds its 0 here, or anywhere
    for (std::size_t first = 0; first < block.rows; first += tile) {
        const std::size_t count = std::min(tile, block.rows - first);
        std::fill_n(entry, count, 0U);
        std::uint32_t stride = 1;
        for (const Index i : model.scope(f)) {
            FACTORIX_DISPATCH(learn::add_scaled<std::int32_t>)(entry, block.cells[i] + first, stride, count);
            stride *= model.states(i);
        }
        const double* weights = block.weights + first;
        std::size_t r = 0;
        for (; spread && r + ways <= count; r += ways) {
#pragma GCC unroll 8
            for (std::size_t way = 0; way < ways; ++way)
                copies[std::min(entry[r + way], last) * ways + way] += weights[r + way];
        }
        for (; r < count; ++r) table[std::min(entry[r], last)] += weights[r];
    }
    for (std::size_t k = 0; spread && k < size * ways; ++k) table[k / ways] += copies[k];
}

/// Adds the block to `counts`, which is laid out like `Model::numbers()`. Each table is summed by one thread.
inline void count_rows(const Topology& model, const RowBlock& block, double* counts, std::size_t threads) {
    std::vector<std::vector<Index>> users(model.num_tables());
    for (Index f = 0; f < model.num_factors(); ++f) users[model.table_id(f)].push_back(f);
    constexpr std::size_t worth_threads = 50'000;  // counts that take about as long as waking a thread
    parallel_for(users.size(), block.rows * model.num_factors() < worth_threads ? 1 : threads,
                 [&](std::size_t t, std::size_t) {
                     for (const Index f : users[t])
                         count_factor(model, f, block, counts + model.table_offset(static_cast<Index>(t)));
                 });
}

}  // namespace factorix::detail::learn
