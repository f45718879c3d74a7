// Variables and the scopes that join them: all that an elimination order depends on.
#pragma once
#include <cstddef>
#include <numeric>
#include <vector>

#include <factorix/model/var.hpp>
#include <factorix/support/memory.hpp>
#include <factorix/support/span.hpp>

namespace factorix::detail {

/// Lists of indices, end to end.
class IndexLists {
public:
    Index size() const { return static_cast<Index>(ends_.size()); }
    std::size_t total() const { return items_.size(); }
    FACTORIX_INLINE Span<const Index> operator[](Index k) const {
        const std::size_t begin = k == 0 ? 0 : ends_[k - 1];
        return {items_.data() + begin, ends_[k] - begin};
    }

    void reserve(std::size_t lists, std::size_t items) {
        ends_.reserve(lists);
        items_.reserve(items);
    }
    /// Adds an item to the list that the next `close` ends.
    void push(Index item) { items_.push_back(item); }
    void close() { ends_.push_back(items_.size()); }
    void add(Span<const Index> list) {
        items_.insert(items_.end(), list.begin(), list.end());
        close();
    }

    /// For each item below `count`, the lists that hold it, in order.
    IndexLists transposed(Index count) const {
        IndexLists out;
        out.ends_.assign(count + 1, 0);
        for (const Index item : items_) ++out.ends_[item + 1];
        std::partial_sum(out.ends_.begin(), out.ends_.end(), out.ends_.begin());
        out.items_.resize(items_.size());
        for (Index k = 0; k < size(); ++k) {
            for (const Index item : (*this)[k]) out.items_[out.ends_[item]++] = k;
        }
        out.ends_.pop_back();
        return out;
    }

private:
    Buffer<std::size_t> ends_;
    Buffer<Index> items_;
};

struct Hypergraph {
    std::vector<State> states;  ///< Of each variable.
    IndexLists scopes;

    Index num_vars() const { return static_cast<Index>(states.size()); }

    /// The entries in a table over `scope`, as a real number because it may exceed any integer.
    double table_size(Span<const Index> scope) const {
        double size = 1;
        for (const Index i : scope) size *= states[i];
        return size;
    }
};

/// The hypergraph of a `Topology` or `Model`.
template <class Graph>
Hypergraph hypergraph_of(const Graph& model) {
    Hypergraph graph;
    for (Index i = 0; i < model.num_vars(); ++i) graph.states.push_back(model.states(i));
    for (Index f = 0; f < model.num_factors(); ++f) graph.scopes.add(model.scope(f));
    return graph;
}

}  // namespace factorix::detail
