// Table contraction: multiply tables, then sum or maximise onto a scope. The tables are multiplied two at a time, the
// smallest first, and the last product is fused with the sum. contract/pair.hpp does the arithmetic.
#pragma once
#include <algorithm>
#include <numeric>
#include <vector>

#include <factorix/model/contract/pair.hpp>
#include <factorix/model/layout.hpp>

namespace factorix::detail {

/// Sums or maximises a table over `axes` onto some of them. Both lists are in storage order, the first fastest.
inline void project_table(Ring ring, const double* table, Span<const Var> axes, double* out, Span<const Var> onto,
                          std::size_t threads = 0) {
    Axes strided;
    for (const Var var : axes) strided.push({var.states, {strided.volume(), 0, stride_in(onto, var)}});
    PairContraction contraction;
    contraction.plan(strided, true);
    const double one = ring.logs ? 0 : 1;
    contraction.run(ring, table, &one, out, {threads});
}

enum class Semiring : std::uint8_t { sum, max };

/// out(x_output) = sum or max, over the other variables, of the product of the inputs. Each list of variables is in
/// storage order, the first fastest. Entries may be negative. Plan once, then run from any number of threads.
/// `out` must not overlap an input.
class Contraction {
public:
    Contraction(std::vector<std::vector<Var>> inputs, const std::vector<Var>& output) : order_(inputs.size()) {
        std::iota(order_.begin(), order_.end(), 0);
        inputs.resize(std::max<std::size_t>(inputs.size(), 2));  // a missing table is the number 1
        std::stable_sort(order_.begin(), order_.end(),
                         [&](std::size_t a, std::size_t b) { return table_size(inputs[a]) < table_size(inputs[b]); });
        const auto input = [&](std::size_t k) -> const std::vector<Var>& {
            return inputs[k < order_.size() ? order_[k] : k];
        };
        std::vector<Var> so_far = input(0);
        steps_.resize(inputs.size() - 1);
        for (std::size_t k = 1; k < inputs.size(); ++k) {
            const bool last = k + 1 == inputs.size();
            const std::vector<Var> all = joined(joined(input(k), so_far), last ? output : so_far);
            if (joint_states(all) > 0x1p62) throw TooLarge("the product of the tables has more than 2^62 entries");
            const std::vector<Var>& result = last ? output : all;
            Axes axes;
            for (const Var var : all) {
                axes.push({var.states, {stride_in(so_far, var), stride_in(input(k), var), stride_in(result, var)}});
            }
            steps_[k - 1].plan(axes, false);
            if (!last) between_ = table_size(result);
            so_far = result;
        }
    }

    void run(Semiring semiring, Span<const double* const> inputs, double* out, std::size_t threads = 0) const {
        const double one = 1;
        const auto input = [&](std::size_t k) { return k < order_.size() ? inputs[order_[k]] : &one; };
        double nearby[512];  // for a small product, which would take no longer than allocating it
        Buffer<double> allocated;
        const std::size_t needed = between_ * (steps_.size() > 2 ? 2 : 1);
        if (needed > std::size(nearby)) {
            MemoryLimit{}.require(8 * static_cast<double>(needed), "the product of the tables");
            allocated.resize(needed);
        }
        double* const scratch = allocated.empty() ? nearby : allocated.data();
        const double* so_far = input(0);
        for (std::size_t k = 0; k < steps_.size(); ++k) {
            double* const to = k + 1 == steps_.size() ? out : scratch + k % 2 * between_;
            steps_[k].run({semiring == Semiring::max}, so_far, input(k + 1), to, {threads});
            so_far = to;
        }
    }

private:
    static std::vector<Var> joined(std::vector<Var> first, const std::vector<Var>& second) {
        for (const Var var : second) {
            if (std::none_of(first.begin(), first.end(), [&](Var v) { return v.label == var.label; }))
                first.push_back(var);
        }
        return first;
    }

    std::vector<std::size_t> order_;
    std::vector<PairContraction> steps_;
    std::size_t between_ = 0;  ///< The entries of the largest product before the last.
};

}  // namespace factorix::detail
