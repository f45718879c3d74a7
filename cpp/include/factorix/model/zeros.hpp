// A plan that skips a model's zeros serves other numbers for as long as those stay zero.
#pragma once
#include <factorix/model/model.hpp>

namespace factorix::detail {

/// Whether every zero of `before` is one of `after`. They have one topology, and tables that list their entries.
inline bool keeps_zeros(const Model& before, const Model& after) {
    for (Index t = 0; t < after.num_tables(); ++t) {
        const double zero = after.zero_of_table(t);
        for (std::size_t at = after.table_offset(t); at < after.table_offset(t + 1); ++at) {
            if (before.numbers()[at] == zero && after.numbers()[at] != zero) return false;
        }
    }
    return true;
}

}  // namespace factorix::detail
