// Reversing the order of a variable's states. GeNIe lists the grades of a noisy-MAX node highest first, so a node
// whose grades rise is mirrored on its way into a file, and again on its way out.
#pragma once
#include <vector>

#include <factorix/model/builder.hpp>

namespace factorix::detail {

/// Reverses one axis of a table, along which neighbouring entries are `stride` apart.
inline void reverse_axis(Span<double> table, std::size_t stride, std::size_t states) {
    for (double* block = table.begin(); block != table.end(); block += stride * states) {
        for (std::size_t s = 0; s < states / 2; ++s) {
            std::swap_ranges(block + s * stride, block + (s + 1) * stride, block + (states - 1 - s) * stride);
        }
    }
}

/// The same network of full tables and noisy-MAX nodes, with the states of the marked variables in reverse.
inline Model with_states_mirrored(const Model& network, const std::vector<bool>& marked) {
    if (std::find(marked.begin(), marked.end(), true) == marked.end()) return network;
    ModelBuilder builder(network.vars());
    Names names = network.names();
    for (Index i = 0; i < network.num_vars(); ++i) {
        std::vector<double> table = network.table(i).to_vector();
        TableKind kind = network.kind(i);
        const std::size_t width = network.states(i);
        if (kind == TableKind::dense) {
            std::size_t stride = 1;
            for (const Index j : network.scope(i)) {
                if (marked[j]) reverse_axis(table, stride, network.states(j));
                stride *= network.states(j);
            }
        } else {
            double* proposals = table.data() + width;
            for (const Index j : network.parents(i)) {
                if (marked[j]) reverse_axis({proposals, width * network.states(j)}, width, network.states(j));
                proposals += width * network.states(j);
            }
            if (marked[i]) reverse_axis(table, 1, width);
            if (marked[i]) kind = kind == TableKind::noisy_max ? TableKind::noisy_min : TableKind::noisy_max;
        }
        builder.add_factor(network.scope(i), builder.add_table(table, kind), network.given_scope(i));
        if (marked[i] && !names.states.empty()) std::reverse(names.states[i].begin(), names.states[i].end());
    }
    return std::move(builder).build().annotated(std::move(names), true);
}

}  // namespace factorix::detail
