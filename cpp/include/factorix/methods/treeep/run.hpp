// One run of TreeEP, in doubles or in Wide numbers. The tree distribution q is the marginal of a root, and on each edge
// the conditional c[inner][outer] that points away from it. With the root at a factor's anchor, an update changes only
// the factor's own subtree, and moving the root over an edge is Bayes' rule: so no part of q is ever out of date. The
// stand-in s is kept as its inverse, and the cavity's table on an edge is t = c / s. A forward pass sums the cavity
// times the factor to z; the reverse pass gives G = dz/dt, and t G is the edge's new marginal, up to scale.
#pragma once
#include <algorithm>
#include <cmath>
#include <vector>

#include <factorix/infer/log_tables.hpp>
#include <factorix/infer/solver.hpp>
#include <factorix/methods/treeep/plan.hpp>
#include <factorix/methods/treeep/product.hpp>
#include <factorix/support/range_guard.hpp>
#include <factorix/support/wide.hpp>

namespace factorix::detail {

template <class T>
class TreeRun {
    static constexpr bool is_wide = std::is_same_v<T, Wide>;

public:
    /// `inverses` is empty for a cold start.
    TreeRun(const Model& model, const LogTables& tables, const TreePlan& plan, const Buffer<double>& log_conditionals,
            const Buffer<double>& inverses, double damping)
        : inverse(inverses.begin(), inverses.end()),
          model_(model),
          plan_(plan),
          damping_(damping),
          least_(Wide::from_log(tables.log_floor())),
          conditionals_(log_conditionals.size()),
          root_(plan.largest_edge, T(1)),
          next_root_(plan.largest_edge),
          scratch_(plan.largest_edge),
          messages_(plan.workspace),
          adjoints_(plan.workspace),
          transposed_(plan.workspace),
          sums_(plan.off_tree.size(), T(1)) {
        for (std::size_t k = 0; k < conditionals_.size(); ++k)
            conditionals_[k] = weight_from_log<T>(log_conditionals[k], left_range);
        inverse.resize(plan.terms, T(1));
        arrange_tables(tables);
    }

    /// Refits each off-tree factor once, or those that it has time for. Returns false if the cavity of one gave it a
    /// sum of 0.
    bool sweep(const Progress& progress) {
        const T* table = tables_.data();
        std::size_t unchecked = 0;
        for (std::size_t n = 0; n < plan_.off_tree.size(); ++n) {
            const OffTreeFactor& factor = plan_.off_tree[n];
            move_root(factor.first_move, factor.end_move);
            if (!cut_short && (unchecked += factor.steps) > check_period) {
                unchecked = 0;
                unwatched([&] { progress.check(); });
                cut_short = progress.seconds_left() < static_cast<double>(factor.steps) * step_seconds;
            }
            if (!cut_short) sums_[n] = update(factor, table);
            if (!(sums_[n] > T(0))) return false;
            table += factor.result.width * model_.states(factor.anchor);
        }
        move_root(plan_.first_move_home, plan_.steps.size());
        return true;
    }

    /// Writes the beliefs of the variables and the edges ([parent][child]), and returns the largest change.
    double read(Buffer<double>& nodes, Buffer<double>& edges) const {
        double change = 0;
        for (const Index i : plan_.downwards) {
            const Index parent = plan_.parent[i];
            const State states = model_.states(i);
            double* node = &nodes[model_.state_offset(i)];
            std::fill_n(node, states, 0);
            for (std::size_t p = 0, at = plan_.edge_begin[i]; p < plan_.states(parent); ++p) {
                const double above = parent == model_.num_vars() ? 1 : nodes[model_.state_offset(parent) + p];
                for (State s = 0; s < states; ++s, ++at) {
                    const double belief = above * static_cast<double>(conditionals_[at]);
                    change = std::max(change, std::abs(belief - edges[at]));
                    node[s] += edges[at] = belief;
                }
            }
        }
        return change;
    }

    /// The sum of ln z over the off-tree factors.
    double log_sums() const {
        double total = log_scale_;
        for (const T sum : sums_) total += Wide(sum).log();
        return total;
    }

    Buffer<T> inverse;
    bool cut_short = false, left_range = false;

private:
    static constexpr std::size_t check_period = 200000;  // steps between readings of the clock

    /// Copies the off-tree tables into the order of their programs' results, with a largest entry of 1.
    void arrange_tables(const LogTables& tables) {
        std::vector<double> arranged;
        tables_.reserve(plan_.off_tree_entries);
        for (const OffTreeFactor& factor : plan_.off_tree) {
            const Span<const Index> scope = model_.scope(factor.factor);
            const std::vector<Var> from = model_.vars_at(scope),
                                   to = model_.vars_at({&plan_.axes[factor.first_axis], scope.size()});
            arranged.resize(model_.table(factor.factor).size());
            rearrange(is_wide ? tables.of(model_, factor.factor).data() : model_.table(factor.factor).data(), from,
                      arranged.data(), to);
            const double most = *std::max_element(arranged.begin(), arranged.end());
            if (most == (is_wide ? -infinity : 0)) throw ImpossibleEvidence();
            log_scale_ += is_wide ? most : std::log(most);
            for (const double entry : arranged) {
                tables_.push_back(is_wide ? weight_from_log<T>(entry - most, left_range) : T(entry / most));
                left_range = left_range || (!is_wide && entry > 0 && entry / most < tiny_belief);
            }
        }
    }

    void move_root(std::size_t first, std::size_t end) {
        for (const TreeStep& step : Span<const TreeStep>(plan_.steps.data() + first, end - first)) {
            T* table = &conditionals_[plan_.edge_begin[step.edge]];
            for (std::size_t y = 0; y < step.to; ++y) {
                T* row = &scratch_[y * step.from];
                T sum(0);
                for (std::size_t x = 0; x < step.from; ++x) sum += row[x] = root_[x] * table[x * step.to + y];
                for (std::size_t x = 0; sum > T(0) && x < step.from; ++x) row[x] = row[x] / sum;
                next_root_[y] = sum;
            }
            for (std::size_t k = 0; k < std::size_t{step.from} * step.to; ++k) table[k] = scratch_[k];
            root_.swap(next_root_);
        }
    }

    /// Replaces one row of conditionals, and of the stand-in's inverse, given the gradient. Returns the sum of t G.
    FACTORIX_INLINE T refit(T* __restrict conditional, T* __restrict inverses, const T* __restrict gradient,
                            std::size_t count) const {
        for (std::size_t x = 0; x < count; ++x) inverses[x] *= conditional[x];  // now the cavity
        const T sum = dot(inverses, gradient, count);
        const T scale = sum > T(0) ? T(1 - damping_) / sum : T(0), kept = sum > T(0) ? T(damping_) : T(0);
        for (std::size_t x = 0; x < count; ++x) {
            T fitted = inverses[x] * gradient[x] * scale + kept * conditional[x];
            if constexpr (is_wide) fitted = fitted > T(0) ? std::max(fitted, least_) : fitted;
            conditional[x] = fitted;
            const T alive = fitted > T(0) ? T(1) : T(0), divisor = fitted > T(0) ? fitted : T(1);
            inverses[x] = alive * inverses[x] / divisor;
        }
        return sum;
    }

    FACTORIX_INLINE void divide_out(const TreeStep& step, std::size_t term, std::size_t count,
                                    T* __restrict cavity) const {
        const T* conditional = &conditionals_[plan_.edge_begin[step.edge]];
        for (std::size_t e = 0; e < count; ++e) cavity[e] = conditional[e] * inverse[term + e];
    }

    /// K, unless it is 0, is every number of states and the width.
    template <std::size_t K>
    void carry(const TreeOperation& operation) {
        const std::size_t width = K > 0 ? K : operation.input.width;
        std::size_t in = operation.input.at, out = operation.output.at, term = operation.first_term;
        T fixed[K * K + 1];
        T* cavity = K > 0 ? fixed : scratch_.data();
        for (std::size_t k = operation.first_step; k < operation.end_step; ++k) {
            const TreeStep& step = plan_.steps[k];
            const std::size_t from = K > 0 ? K : step.from, to = K > 0 ? K : step.to;
            divide_out(step, term, from * to, cavity);
            multiply_matrices<K, T>({&messages_[out], cavity, &messages_[in], to, from, width, from, 1});
            in = std::exchange(out, out + to * width);
            term += from * to;
        }
    }

    template <std::size_t K>
    void carry_back(const TreeOperation& operation) {
        const std::size_t width = K > 0 ? K : operation.input.width;
        std::size_t out = operation.last_output, term = operation.end_term;
        T fixed[2][K * K + 1];
        T *table = K > 0 ? fixed[0] : scratch_.data(), *transposed = K > 0 ? fixed[1] : transposed_.data();
        for (std::size_t k = operation.end_step; k-- > operation.first_step;) {
            const TreeStep& step = plan_.steps[k];
            const std::size_t from = K > 0 ? K : step.from, to = K > 0 ? K : step.to;
            const std::size_t in = k == operation.first_step ? operation.input.at : out - from * width;
            term -= from * to;
            divide_out(step, term, from * to, table);
            multiply_matrices<K, T>({&adjoints_[in], table, &adjoints_[out], from, to, width, 1, from});
            for (std::size_t x = 0; x < from; ++x) {
                for (std::size_t d = 0; d < width; ++d) transposed[d * from + x] = messages_[in + x * width + d];
            }
            multiply_matrices<K, T>({table, &adjoints_[out], transposed, to, width, from, width, 1});  // G
            T* conditional = &conditionals_[plan_.edge_begin[step.edge]];
            for (std::size_t e = 0; e < from * to; e += from)
                refit(conditional + e, &inverse[term + e], table + e, from);
            out = in;
        }
    }

    static T dot(const T* a, const T* b, std::size_t count) {
        T parts[2] = {T(0), T(0)};
        for (std::size_t d = 0; d + 1 < count; d += 2) {
            parts[0] += a[d] * b[d];
            parts[1] += a[d + 1] * b[d + 1];
        }
        return count % 2 == 0 ? parts[0] + parts[1] : parts[0] + parts[1] + a[count - 1] * b[count - 1];
    }

    void merge(const TreeOperation& operation, bool back) {
        const std::size_t narrow = operation.input.width, wide = operation.second.width;
        for (std::size_t x = 0, out = operation.output.at; x < operation.states; ++x) {
            const std::size_t first = operation.input.at + x * narrow, second = operation.second.at + x * wide;
            if (back) std::fill_n(&adjoints_[first], narrow, T(0));
            for (std::size_t e = 0; e < wide; ++e, out += narrow) {
                const T factor = messages_[second + e];
                for (std::size_t d = 0; !back && d < narrow; ++d) messages_[out + d] = messages_[first + d] * factor;
                for (std::size_t d = 0; back && d < narrow; ++d) adjoints_[first + d] += adjoints_[out + d] * factor;
                if (back) adjoints_[second + e] = dot(&adjoints_[out], &messages_[first], narrow);
            }
        }
    }

    void perform(const TreeOperation& operation, bool back) {
        if (operation.kind == TreeOperation::Kind::merge) return merge(operation, back);
        if (operation.kind == TreeOperation::Kind::carry) {
            if constexpr (!is_wide) {
                if (operation.states == 2) return back ? carry_back<2>(operation) : carry<2>(operation);
                if (operation.states == 3) return back ? carry_back<3>(operation) : carry<3>(operation);
                if (operation.states == 4) return back ? carry_back<4>(operation) : carry<4>(operation);
            }
            return back ? carry_back<0>(operation) : carry<0>(operation);
        }
        T* identity = &messages_[operation.output.at];
        for (std::size_t x = 0; !back && x < operation.states; ++x) {
            for (std::size_t d = 0; d < operation.states; ++d) *identity++ = T(x == d ? 1 : 0);
        }
    }

    /// Returns z.
    T update(const OffTreeFactor& factor, const T* table) {
        for (std::size_t k = factor.first_operation; k < factor.end_operation; ++k) perform(plan_.operations[k], false);
        const std::size_t states = model_.states(factor.anchor), width = factor.result.width;
        T* inverses = &inverse[factor.anchor_term];
        for (std::size_t x = 0, at = factor.result.at; x < states; ++x, at += width, table += width) {
            scratch_[x] = dot(table, &messages_[at], width);
            for (std::size_t d = 0; d < width; ++d) adjoints_[at + d] = root_[x] * inverses[x] * table[d];
        }
        const T sum = refit(root_.data(), inverses, scratch_.data(), states);
        for (std::size_t k = factor.end_operation; k-- > factor.first_operation;) perform(plan_.operations[k], true);
        return sum;
    }

    const Model& model_;
    const TreePlan& plan_;
    double damping_, log_scale_ = 0;
    Wide least_;
    std::vector<T> conditionals_, root_, next_root_, scratch_, messages_, adjoints_, transposed_, sums_, tables_;
};

}  // namespace factorix::detail
