// A plan compiled to an arithmetic circuit, for many runs: of each table only the entries that can be positive and can
// bear on Z, and of each product only the terms that join such entries. The passes are those of schedule.hpp. Nodes
// with the same terms, as along a chain, share one list of them. Findings enter through a leaf of weights for each
// variable, whose derivative gives the marginal; a table's derivative gives its expected counts.
#pragma once
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include <factorix/methods/jtree/choices.hpp>
#include <factorix/methods/jtree/leaves.hpp>

namespace factorix::detail::jtree {

struct Term {
    std::uint32_t x, y;
    bool operator==(const Term& other) const { return x == other.x && y == other.y; }
};

/// The terms of each entry of a table: entry r has those from `ends[r - 1]` to `ends[r]`.
struct Listing {
    std::uint32_t first_end = 0, first_term = 0, rows = 0;
};

/// A cell holds one number for each case. A parameter, a positive entry of one of the model's tables, is common to all.
struct Instruction {
    enum Kind : std::uint8_t {
        cell_cell,
        cell_parameter,
        parameter_parameter,
        count_cell,       ///< Like `cell_cell`, but adds to the derivatives of parameters.
        count_parameter,  ///< Like `cell_parameter`, likewise.
        rescale,          ///< Scales the cells at `out` by a power of two, which it keeps in cell y.
        unscale,          ///< Scales the cells at `out` by cell y.
    };
    Kind kind;
    Index node;  ///< Whose value or derivative it writes.
    Listing listing;
    std::uint32_t x, y, out;
};

struct Circuit {
    /// Cell 0 sums the powers of two that were taken out, and cell 1 is the root's derivative.
    static constexpr std::uint32_t exponent_cell = 0, seed_cell = 1, first_weight = 2;

    std::vector<Instruction> up, down;
    std::vector<std::uint32_t> ends;
    std::vector<Term> terms;
    std::vector<std::size_t> sources;    ///< Where each parameter is among the model's numbers. The number 1 follows.
    std::vector<std::uint32_t> weights;  ///< The first cell of each variable's weights, and then the end.
    std::uint32_t root_cell = 0;
    std::size_t cells = 0;
    double operations = 0;  ///< For one case on its own, in the units of `Cost`.

    /// The derivatives of the weights follow the weights.
    std::uint32_t derivative_of(std::uint32_t weight) const { return weight + (weights.back() - first_weight); }
};

class CircuitCompiler {
public:
    /// Nothing if the circuit would be too large, or if the model is impossible.
    static std::optional<Circuit> compile(const Model& model, const JunctionPlan& plan, const MemoryLimit& limit,
                                          const Allowance& allowance) {
        double entries = 2.0 * static_cast<double>(model.numbers().size());
        for (Index n = 0; n < plan.tree.size(); ++n) {
            const ContractionTree::Node& node = plan.tree.nodes[n];
            if (n > plan.tree.unit || n >= plan.problem.factors.size()) entries += node.size;
            if (node.terms > most_terms_a_row * node.size) return std::nullopt;
        }
        if (!plan.sliced.empty() || entries > most_entries || !limit.allows(bytes_each * entries)) return std::nullopt;
        CircuitCompiler compiler(model, plan, allowance, std::min(most_stored_terms, limit.budget() / bytes_each));
        compiler.rank_leaves();
        if (!compiler.find_support() || !compiler.list_terms()) return std::nullopt;
        compiler.write_instructions();
        return std::move(compiler.circuit_);
    }

private:
    static constexpr std::uint32_t dead = ~std::uint32_t{0};
    static constexpr double bytes_each = 48;  // three listings of a term, in vectors that grow by doubling
    // Past these, compiling takes seconds and the circuit no longer beats dense tables, since it leaves the cache.
    static constexpr double most_stored_terms = 2e7, most_entries = 1e8, most_terms_a_row = 0x1p20;
    // The operations of the three passes over a node, as measured against dense runs of the public networks. Those of
    // a circuit that leaves the cache count thrice, since large dense tables gain from lanes and threads and it does
    // not.
    static constexpr double a_term = 2.5, a_row = 2, a_node = 20, cached_operations = 1e6, surcharge = 2;

    struct Node {
        std::size_t ranks = 0;               ///< Where the ranks of its entries start.
        std::uint32_t count = 0, first = 0;  ///< Its live entries, and the first cell or parameter of them.
        std::uint32_t derivative = 0, scale = 0;
        double density = 1;
        Listing up, to_left, to_right;
    };

    CircuitCompiler(const Model& model, const JunctionPlan& plan, const Allowance& allowance, double most_terms)
        : model_(model),
          plan_(plan),
          tree_(plan.tree),
          allowance_(allowance),
          most_terms_(most_terms),
          cliques_(plan.problem.graph),
          nodes_(plan.tree.size()) {}

    bool is_parameter(Index n) const { return n < plan_.problem.factors.size() || n == tree_.unit; }
    std::size_t size(Index n) const { return static_cast<std::size_t>(tree_.nodes[n].size); }

    /// An entry's rank is its position among the live entries of its table, or `dead`.
    void rank_leaves() {
        std::vector<std::uint32_t> table_first{0};
        ranks_.resize(model_.numbers().size());
        for (Index t = 0; t < model_.num_tables(); ++t) {
            std::uint32_t count = 0;
            for (std::size_t k = model_.table_offset(t); k < model_.table_offset(t + 1); ++k) {
                ranks_[k] = model_.numbers()[k] > model_.zero_of_table(t) ? count++ : dead;
                if (ranks_[k] != dead) circuit_.sources.push_back(k);
            }
            table_first.push_back(table_first.back() + count);
        }
        const ExactProblem& problem = plan_.problem;
        circuit_.weights.assign(1, Circuit::first_weight);
        for (Index n = 0; n <= tree_.unit; ++n) {
            Node& node = nodes_[n];
            node.ranks = ranks_.size();
            if (n < problem.factors.size()) {
                const Index f = problem.factors[n], t = model_.table_id(f);
                const std::size_t offset = model_.table_offset(t);
                node.first = table_first[t];
                node.count = table_first[t + 1] - node.first;
                node.density = node.count / static_cast<double>(model_.table_length(t));
                if (problem.domains.whole(model_.scope(f))) {
                    node.ranks = offset;
                } else {
                    problem.domains.each_entry(model_.scope(f),
                                               [&](std::size_t at) { ranks_.push_back(ranks_[offset + at]); });
                }
            } else {
                node.first = n == tree_.unit ? table_first.back() : circuit_.weights.back();
                while (node.count < size(n)) ranks_.push_back(node.count++);
                if (n != tree_.unit) circuit_.weights.push_back(node.first + node.count);
            }
        }
    }

    /// Calls `visit(rank, left, right)` for each entry of node n in order. Its terms are at `summed_` from the
    /// children's ranks `left` and `right`.
    template <class Visit>
    void each_row(Index n, const Visit& visit) {
        const ContractionTree::Node& node = tree_.nodes[n];
        Axes rows;
        summed_.assign(1, {});
        for (const Axis& axis : cliques_(tree_.scopes[node.left], tree_.scopes[node.right], tree_.scopes[n]).axes) {
            axis.stride.out != 0 ? rows.push(axis) : extend(summed_, axis);
        }
        rows.sort_by([](const Axis& axis) { return axis.stride.out; });
        std::uint32_t* const own = &ranks_[nodes_[n].ranks];
        const std::uint32_t *left = &ranks_[nodes_[node.left].ranks], *right = &ranks_[nodes_[node.right].ranks];
        Odometer place(rows);
        do {
            visit(own[place.at.out], left + place.at.x, right + place.at.y);
            constexpr std::size_t terms_a_check = 1 << 16;
            if ((unchecked_ += summed_.size()) < terms_a_check) continue;
            allowance_.check();
            unchecked_ = 0;
        } while (place.next());
    }

    /// Going up, finds the entries that can be positive.
    bool find_support() {
        double expected = 0;
        for (Index n = tree_.unit + 1; n < tree_.size(); ++n) {
            const ContractionTree::Node& node = tree_.nodes[n];
            constexpr double many_terms = 1e5;  // small nodes often share their listings, so they are not counted
            if (node.terms > many_terms)
                expected += node.terms * nodes_[node.left].density * nodes_[node.right].density;
            if (expected > most_terms_) return false;
            nodes_[n].ranks = ranks_.size();
            ranks_.resize(ranks_.size() + size(n));
            std::size_t supported = 0;
            each_row(n, [&](std::uint32_t& rank, const std::uint32_t* left, const std::uint32_t* right) {
                const auto positive = [&](const Offsets& term) {
                    return left[term.x] != dead && right[term.y] != dead;
                };
                rank = std::any_of(summed_.begin(), summed_.end(), positive) ? 0 : dead;
                supported += rank == 0 ? 1 : 0;
            });
            nodes_[n].density = static_cast<double>(supported) / node.size;
        }
        nodes_.back().count = 1;
        return nodes_.back().density > 0;
    }

    /// Going down, lists the terms of the live entries; the entries that they use are live in turn.
    bool list_terms() {
        for (Index n = tree_.root(); n > tree_.unit; --n) {
            const Index left = tree_.nodes[n].left, right = tree_.nodes[n].right;
            const std::uint32_t *left_ranks = &ranks_[nodes_[left].ranks], *right_ranks = &ranks_[nodes_[right].ranks];
            Listing& up = nodes_[n].up = next_listing(nodes_[n].count);
            each_row(n, [&](std::uint32_t rank, const std::uint32_t* x, const std::uint32_t* y) {
                if (rank == dead || full()) return;
                for (const Offsets& term : summed_) {
                    if (x[term.x] == dead || y[term.y] == dead) continue;
                    circuit_.terms.push_back({static_cast<std::uint32_t>(x + term.x - left_ranks),
                                              static_cast<std::uint32_t>(y + term.y - right_ranks)});
                }
                circuit_.ends.push_back(static_cast<std::uint32_t>(circuit_.terms.size()) - up.first_term);
            });
            if (full()) return false;
            const Span<Term> terms(&circuit_.terms[up.first_term], circuit_.terms.size() - up.first_term);
            rank_used(left, terms, &Term::x);
            rank_used(right, terms, &Term::y);
            circuit_.operations += a_term * static_cast<double>(terms.size()) + a_row * up.rows + a_node;
            if (share_listings(n, terms)) continue;
            nodes_[n].to_left = transposed(up, nodes_[left].count, &Term::x, &Term::y);
            nodes_[n].to_right = transposed(up, nodes_[right].count, &Term::y, &Term::x);
        }
        circuit_.operations += surcharge * std::max(circuit_.operations - cached_operations, 0.0);
        return true;
    }

    bool full() const { return static_cast<double>(circuit_.terms.size()) > most_terms_; }

    Listing next_listing(std::uint32_t rows) const {
        return {static_cast<std::uint32_t>(circuit_.ends.size()), static_cast<std::uint32_t>(circuit_.terms.size()),
                rows};
    }

    /// Turns one side of the terms from positions in a child's table into ranks.
    void rank_used(Index child, Span<Term> terms, std::uint32_t Term::* side) {
        std::uint32_t* const ranks = &ranks_[nodes_[child].ranks];
        if (!tree_.is_leaf(child)) {
            std::fill_n(ranks, size(child), dead);
            for (const Term& term : terms) ranks[term.*side] = 0;
            for (std::size_t k = 0; k < size(child); ++k) ranks[k] = ranks[k] == dead ? dead : nodes_[child].count++;
        }
        for (Term& term : terms) term.*side = ranks[term.*side];
    }

    /// If an earlier node has the terms that were just listed for node n, takes them back and uses its listings.
    bool share_listings(Index n, Span<Term> terms) {
        const auto shape = [&](Index m) {
            return std::tuple(nodes_[m].count, nodes_[tree_.nodes[m].left].count, nodes_[tree_.nodes[m].right].count);
        };
        const Listing up = nodes_[n].up;
        std::uint64_t hash =
            up.rows + (std::uint64_t{std::get<1>(shape(n))} << 20) + (std::uint64_t{std::get<2>(shape(n))} << 40);
        for (const Term& term : terms)
            hash = (hash + term.x + (std::uint64_t{term.y} << 24)) * 0x9e3779b97f4a7c15 + (hash >> 40);
        const Index twin = seen_.try_emplace(hash, n).first->second;
        const Node& other = nodes_[twin];
        const std::uint32_t* const ends = circuit_.ends.data();
        if (twin == n || shape(twin) != shape(n) ||
            !std::equal(ends + up.first_end, ends + up.first_end + up.rows, ends + other.up.first_end) ||
            !std::equal(terms.begin(), terms.end(), &circuit_.terms[other.up.first_term])) {
            return false;
        }
        circuit_.ends.resize(up.first_end);
        circuit_.terms.resize(up.first_term);
        std::tie(nodes_[n].up, nodes_[n].to_left, nodes_[n].to_right) =
            std::tie(other.up, other.to_left, other.to_right);
        return true;
    }

    /// The same terms by the entry of one child, each as the parent's entry and the sibling's.
    Listing transposed(const Listing& up, std::uint32_t rows, std::uint32_t Term::* child,
                       std::uint32_t Term::* sibling) {
        const Listing down = next_listing(rows);
        const std::uint32_t count = circuit_.ends[up.first_end + up.rows - 1];
        circuit_.ends.resize(down.first_end + rows);
        circuit_.terms.resize(down.first_term + count);
        const Term* const terms = &circuit_.terms[up.first_term];
        std::uint32_t* const next = &circuit_.ends[down.first_end];
        for (std::uint32_t k = 0; k < count; ++k) ++next[terms[k].*child];
        std::exclusive_scan(next, next + rows, next, 0U);
        for (std::uint32_t row = 0, k = 0; row < up.rows; ++row) {
            for (; k < circuit_.ends[up.first_end + row]; ++k) {
                circuit_.terms[down.first_term + next[terms[k].*child]++] = {row, terms[k].*sibling};
            }
        }
        return down;
    }

    void write_instructions() {
        std::uint32_t next = circuit_.derivative_of(circuit_.weights.back());
        for (Index n = tree_.unit + 1; n < tree_.size(); ++n) {
            Node& node = nodes_[n];
            const Index left = tree_.nodes[n].left, right = tree_.nodes[n].right;
            node.first = std::exchange(next, next + node.count);
            const Instruction::Kind kind = is_parameter(left)    ? Instruction::parameter_parameter
                                           : is_parameter(right) ? Instruction::cell_parameter
                                                                 : Instruction::cell_cell;
            circuit_.up.push_back({kind, n, node.up, nodes_[left].first, nodes_[right].first, node.first});
            if (!plan_.rescaled[n]) continue;
            node.scale = next++;
            circuit_.up.push_back({Instruction::rescale, n, node.up, 0, node.scale, node.first});
        }
        circuit_.root_cell = nodes_.back().first;
        nodes_.back().derivative = Circuit::seed_cell;
        Placer placer;
        for (Index n = tree_.root(); n > tree_.unit; --n) {
            const Node& node = nodes_[n];
            const Index left = tree_.nodes[n].left, right = tree_.nodes[n].right;
            if (plan_.rescaled[n])
                circuit_.down.push_back({Instruction::unscale, n, node.up, 0, node.scale, node.derivative});
            for (const auto& [child, sibling, listing] :
                 {std::tuple(left, right, node.to_left), std::tuple(right, left, node.to_right)}) {
                if (child == tree_.unit) continue;
                Node& own = nodes_[child];
                own.derivative = is_parameter(child)    ? own.first
                                 : tree_.is_leaf(child) ? circuit_.derivative_of(own.first)
                                                        : next + static_cast<std::uint32_t>(placer.take(own.count));
                const Instruction::Kind kinds[2][2] = {{Instruction::cell_cell, Instruction::cell_parameter},
                                                       {Instruction::count_cell, Instruction::count_parameter}};
                circuit_.down.push_back({kinds[is_parameter(child)][is_parameter(sibling)], child, listing,
                                         node.derivative, nodes_[sibling].first, own.derivative});
            }
            if (n != tree_.root()) placer.release(node.derivative - next, node.count);
        }
        circuit_.cells = next + placer.extent();
    }

    const Model& model_;
    const JunctionPlan& plan_;
    const ContractionTree& tree_;
    const Allowance& allowance_;
    double most_terms_;
    CliqueMaker cliques_;
    std::vector<Node> nodes_;
    std::vector<std::uint32_t> ranks_;
    std::vector<Offsets> summed_;
    std::unordered_map<std::uint64_t, Index> seen_;
    Circuit circuit_;
    std::size_t unchecked_ = 0;
};

}  // namespace factorix::detail::jtree
