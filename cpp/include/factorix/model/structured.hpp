// Makers of structured factors, which keep a few parameters instead of a table. kinds/ has the layouts.
#pragma once
#include <algorithm>
#include <vector>

#include <factorix/model/model.hpp>

namespace factorix {
namespace detail {

/// A structured factor from numbers laid out as its kind says. The rows of a sparse one may come in any order. A kind
/// in logarithms, such as `log_potts`, gives its plain twin if the weights fit floats.
inline Factor structured(TableKind kind, std::vector<Var> vars, std::vector<double> numbers) {
    with_kind(kind, [&](auto rules) { rules.tidy(numbers, vars); });
    check_table(kind, numbers, vars);
    if (traits(kind).in_logs) kind = settle_logs(kind, numbers, vars.size());
    return {kind, std::move(vars), numbers};
}

}  // namespace detail

/// `same` where the two states are equal, `different` elsewhere.
inline Factor potts(Var a, Var b, double same, double different = 1) {
    return detail::structured(TableKind::potts, {a, b}, {same, different});
}

/// exp(-weight min(|a - b|, cap))
inline Factor truncated_linear(Var a, Var b, double weight, double cap) {
    return detail::structured(TableKind::truncated_linear, {a, b}, {weight, cap});
}

/// exp(-weight min((a - b)^2, cap))
inline Factor truncated_quadratic(Var a, Var b, double weight, double cap) {
    return detail::structured(TableKind::truncated_quadratic, {a, b}, {weight, cap});
}

/// `even` where an even number of the binary `vars` are 1, `odd` elsewhere.
inline Factor parity(std::vector<Var> vars, double even = 1, double odd = 0) {
    return detail::structured(TableKind::parity, std::move(vars), {even, odd});
}

/// 1 unless every binary variable differs from its sign, and then 0.
inline Factor clause(std::vector<Var> vars, const std::vector<bool>& signs) {
    return detail::structured(TableKind::clause, std::move(vars), {signs.begin(), signs.end()});
}

/// P(child | parents), all binary, where a parent in state 1 turns the child on with its own probability, and `leak`
/// does so by itself.
inline Factor noisy_or(std::vector<Var> parents, Var child, const std::vector<double>& probabilities, double leak = 0) {
    std::vector<double> numbers{1 - leak, leak};
    for (const double p : probabilities) numbers.insert(numbers.end(), {1, 0, 1 - p, p});
    parents.push_back(child);
    const bool binary = std::all_of(parents.begin(), parents.end(), [](Var var) { return var.states == 2; });
    if (!binary || probabilities.size() + 1 != parents.size() ||
        !std::all_of(numbers.begin(), numbers.end(), Model::is_weight)) {
        throw InvalidInput(
            "a noisy-OR needs binary variables, and a probability from 0 to 1 for each parent and the leak");
    }
    return detail::structured(TableKind::noisy_max, std::move(parents), std::move(numbers));
}

}  // namespace factorix
