// The graph that variable elimination works on. Eliminating v joins its neighbours pairwise and removes it.
// The fill of each vertex, the pairs of its neighbours that are not adjacent, is updated edge by edge and never
// recounted, so that a new edge costs the smaller of its two degrees and a hub costs no more than a leaf.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include <factorix/graph/hypergraph.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail {

/// Which vertices are adjacent: a matrix of bits for a small graph, a hash table for a large one.
class EdgeSet {
public:
    explicit EdgeSet(Index vertices)
        : row_words_(vertices <= most_in_matrix ? (vertices + 63) / 64 : 0),
          words_(row_words_ > 0 ? row_words_ * vertices : 64, 0) {}

    /// Zero for a hash table.
    std::size_t row_words() const { return row_words_; }
    const std::uint64_t* row(Index a) const { return &words_[a * row_words_]; }
    std::size_t words() const { return words_.size(); }

    bool has(Index a, Index b) const {
        return row_words_ > 0 ? (row(a)[b / 64] >> b % 64 & 1) != 0 : words_[slot(key(a, b))] != 0;
    }

    void insert(Index a, Index b) {
        if (row_words_ > 0) {
            flip(a, b);
            return flip(b, a);
        }
        if (2 * ++hashed_ > words_.size()) {
            Buffer<std::uint64_t> old(4 * words_.size(), 0);
            old.swap(words_);
            for (const std::uint64_t edge : old) {
                if (edge != 0) words_[slot(edge)] = edge;
            }
        }
        words_[slot(key(a, b))] = key(a, b);
    }

    /// Keeps `row(a)` free of a neighbour that was eliminated.
    void forget(Index a, Index gone) {
        if (row_words_ > 0) flip(a, gone);
    }

private:
    static constexpr Index most_in_matrix = 4096;  // vertices; each trial order copies these 2 MB

    static std::uint64_t key(Index a, Index b) { return std::uint64_t{std::min(a, b)} << 32 | std::max(a, b); }
    void flip(Index a, Index b) { words_[a * row_words_ + b / 64] ^= std::uint64_t{1} << b % 64; }

    std::size_t slot(std::uint64_t edge) const {
        const std::size_t mask = words_.size() - 1;
        std::size_t at = ((edge ^ edge >> 29) * 0x9e3779b97f4a7c15) >> 32 & mask;
        while (words_[at] != 0 && words_[at] != edge) at = (at + 1) & mask;
        return at;
    }

    std::size_t row_words_, hashed_ = 0;
    Buffer<std::uint64_t> words_;
};

class EliminationGraph {
public:
    struct Vertex {
        double states = 0, bits = 0;         ///< Its number of states, and log2 of that.
        double around = 0, bits_around = 0;  ///< The same two, summed over its neighbours.
        double fill = 0, weighted_fill = 0;  ///< The second counts a missing edge as the product of its states.
        std::size_t first = 0;               ///< Its list, which may still hold vertices that are gone.
        Index listed = 0, room = 0, degree = 0;
        bool gone = false, changed = false;
    };

    /// Call `count_fills`, which may take far longer than this, before eliminating.
    explicit EliminationGraph(const Hypergraph& graph, const Progress& progress = {}) : edges_(graph.num_vars()) {
        lists_.reserve(4 * graph.scopes.total() + 64);
        vertices_.reserve(graph.num_vars());
        for (Index v = 0; v < graph.num_vars(); ++v) {
            progress.check_at(v);
            vertices_.emplace_back().states = graph.states[v];
            vertices_[v].bits = graph.states[v] == 2 ? 1 : std::log2(graph.states[v]);
        }
        for (Index f = 0; f < graph.scopes.size(); ++f) {
            progress.check_at(f);
            each_missing_edge(graph.scopes[f], [&](Index a, Index b) { link(a, b); });
        }
    }

    Index size() const { return static_cast<Index>(vertices_.size()); }
    const Vertex& operator[](Index v) const { return vertices_[v]; }
    /// log2 of the table over v and its neighbours.
    double clique_bits(Index v) const { return vertices_[v].bits + vertices_[v].bits_around; }
    /// Counts elementary steps, of a nanosecond or two each, a copy's included.
    double work() const { return static_cast<double>(work_ + 4 * vertices_.size() + edges_.words()); }

    /// Valid until the graph changes.
    Span<const Index> neighbours(Index v) {
        Vertex& vertex = vertices_[v];
        Index* list = lists_.data() + vertex.first;
        if (vertex.listed > vertex.degree) {
            const Index* end = std::remove_if(list, list + vertex.listed, [&](Index u) { return vertices_[u].gone; });
            vertex.listed = static_cast<Index>(end - list);
        }
        return {list, vertex.degree};
    }

    void count_fills(const Progress& progress = {}) {
        for (Index a = 0; a < size(); ++a) {
            progress.check_at(a);
            Vertex& vertex = vertices_[a];
            double squares = 0;
            for (const Index b : neighbours(a)) {
                squares += vertices_[b].states * vertices_[b].states;
                if (b < a) continue;
                const double weight = vertex.states * vertices_[b].states;
                each_common_neighbour(a, b, [&](Index c) {
                    vertices_[c].fill -= 1;
                    vertices_[c].weighted_fill -= weight;
                });
            }
            vertex.fill += vertex.degree * (vertex.degree - 1.0) / 2;
            vertex.weighted_fill += (vertex.around * vertex.around - squares) / 2;
        }
        work_ = 0;
    }

    /// Returns the vertices whose neighbours or fill have changed, which are valid until the next call.
    Span<const Index> eliminate(Index v) {
        touched_.clear();
        const Span<const Index> around = neighbours(v);
        clique_.assign(around.begin(), around.end());
        Vertex& leaving = vertices_[v];
        leaving.changed = true;  // which keeps it off the list
        if (leaving.fill > 0) each_missing_edge(clique_, [&](Index a, Index b) { fill_in(a, b); });
        leaving.gone = true;
        for (const Index u : clique_) {
            Vertex& vertex = vertices_[u];  // its neighbours outside the clique were not adjacent to v
            vertex.fill -= vertex.degree - leaving.degree;
            vertex.weighted_fill -= leaving.states * (vertex.around + vertex.states - leaving.around - leaving.states);
            --vertex.degree;
            vertex.around -= leaving.states;
            vertex.bits_around -= leaving.bits;
            edges_.forget(u, v);
            touch(u);
        }
        work_ += steps_an_elimination + steps_a_change * touched_.size();
        for (const Index u : touched_) vertices_[u].changed = false;
        return touched_;
    }

private:
    /// In steps, as measured.
    static constexpr std::size_t steps_an_elimination = 40, steps_a_change = 16, steps_an_edge = 30, steps_a_lookup = 8;

    template <class Visit>
    void each_missing_edge(Span<const Index> members, const Visit& visit) {
        work_ += members.size() * members.size() / 2;
        for (std::size_t j = 1; j < members.size(); ++j) {
            for (std::size_t i = 0; i < j; ++i) {
                if (!edges_.has(members[j], members[i])) visit(members[j], members[i]);
            }
        }
    }

    template <class Visit>
    void each_common_neighbour(Index a, Index b, const Visit& visit) {
        for (std::size_t word = 0; word < edges_.row_words(); ++word) {
            for (std::uint64_t both = edges_.row(a)[word] & edges_.row(b)[word]; both != 0; both &= both - 1) {
                visit(static_cast<Index>(64 * word + static_cast<unsigned>(__builtin_ctzll(both))));
            }
        }
        if (edges_.row_words() > 0) return;
        if (vertices_[a].degree > vertices_[b].degree) std::swap(a, b);
        work_ += steps_a_lookup * vertices_[a].degree;
        for (const Index c : neighbours(a)) {
            if (c != b && edges_.has(b, c)) visit(c);
        }
    }

    void fill_in(Index a, Index b) {
        Vertex &first = vertices_[a], &second = vertices_[b];
        const double weight = first.states * second.states;
        Index common = 0;
        double common_states = 0;
        each_common_neighbour(a, b, [&](Index c) {
            ++common;
            common_states += vertices_[c].states;
            vertices_[c].fill -= 1;
            vertices_[c].weighted_fill -= weight;
            touch(c);
        });
        first.fill += first.degree - common;
        first.weighted_fill += second.states * (first.around - common_states);
        second.fill += second.degree - common;
        second.weighted_fill += first.states * (second.around - common_states);
        work_ += steps_an_edge + edges_.row_words() + 2 * std::size_t{common};
        link(a, b);
    }

    void link(Index a, Index b) {
        edges_.insert(a, b);
        append(a, b);
        append(b, a);
    }

    void append(Index a, Index b) {
        Vertex& vertex = vertices_[a];
        if (vertex.listed == vertex.room && 2 * neighbours(a).size() >= vertex.room) {
            const std::size_t end = lists_.size();
            vertex.room = 2 * vertex.room + 4;
            lists_.resize(end + vertex.room);
            std::copy_n(lists_.data() + vertex.first, vertex.listed, lists_.data() + end);
            vertex.first = end;
        }
        lists_[vertex.first + vertex.listed++] = b;
        ++vertex.degree;
        vertex.around += vertices_[b].states;
        vertex.bits_around += vertices_[b].bits;
    }

    void touch(Index v) {
        if (vertices_[v].changed) return;
        vertices_[v].changed = true;
        touched_.push_back(v);
    }

    Buffer<Vertex> vertices_;
    EdgeSet edges_;
    Buffer<Index> lists_, clique_, touched_;
    std::size_t work_ = 0;
};

}  // namespace factorix::detail
