// A model as algorithms see it: a topology and checked numbers that never change. Copies share both, so a plan or a
// result can hold on to the very tables that it was made from. Users hold a FactorGraph, whose tables can be written.
#pragma once
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include <factorix/model/factor.hpp>
#include <factorix/model/topology.hpp>

namespace factorix {

class Model : public Topology {
public:
    Model() = default;

    /// Throws `InvalidInput`, naming the factor, unless every number is finite and not negative.
    Model(const Topology& topology, Buffer<double> numbers)
        : Topology(topology), numbers_(std::make_shared<const Buffer<double>>(std::move(numbers))) {
        if (numbers_->size() != table_offset(num_tables())) throw InvalidInput("the numbers do not fit the tables");
        if (first_non_weight(*numbers_) < numbers_->size()) reject_numbers();
    }

    static bool is_weight(double x) { return x >= 0 && x <= std::numeric_limits<double>::max(); }

    /// The position of the first number that is no weight, or else their count.
    static std::size_t first_non_weight(Span<const double> numbers) {
        const auto fine = [](double x) { return is_weight(x); };  // a function pointer would not be inlined
        return static_cast<std::size_t>(std::find_if_not(numbers.begin(), numbers.end(), fine) - numbers.begin());
    }

    /// All tables end to end; see `table_offset`.
    const Buffer<double>& numbers() const { return *numbers_; }
    /// The entries of factor f, laid out along `scope(f)`, or its parameters if `kind(f)` is not dense.
    Span<const double> table(Index f) const {
        return {numbers_->data() + table_offset(table_id(f)), table_length(table_id(f))};
    }
    bool same_numbers(const Model& other) const { return numbers_ == other.numbers_; }

    /// A copy of factor f.
    Factor factor(Index f) const { return factor(f, table(f)); }
    /// A factor of the same shape with other numbers.
    Factor factor(Index f, Span<const double> numbers) const {
        if (kind(f) != TableKind::dense) return {kind(f), vars_at(scope(f)), numbers};
        return Factor(vars_at(scope(f)), numbers).ordered(vars_at(given_scope(f)));
    }

    /// The logarithm of factor f where the variables are as in `x`, which covers the whole model.
    double log_value(Index f, const State* x) const {
        const Span<const Index> members = scope(f);
        if (kind(f) == TableKind::dense) {
            std::size_t at = 0;
            for (std::size_t a = members.size(); a-- > 0;) at = at * states(members[a]) + x[members[a]];
            return std::log(table(f)[at]);
        }
        Assignment local;
        for (const Index i : members) local.push_back(x[i]);
        return table_log_entry(kind(f), table(f), vars_at(members), local.data());
    }

    /// The logarithm of the product of all factors at `x`.
    double log_score(const State* x) const {
        double total = 0, lost = 0;  // Kahan's summation, so that a million factors lose no digits
        for (Index f = 0; f < num_factors(); ++f) {
            const double term = log_value(f, x) - lost, sum = total + term;
            if (sum == -infinity) return sum;
            lost = (sum - total) - term;
            total = sum;
        }
        return total;
    }

    /// The same model with names, or marked as a network. See `as_network` for the checks that a network needs.
    Model annotated(Names names, bool network) const {
        Model copy = *this;
        copy.annotate(std::make_shared<const Names>(std::move(names)), network);
        return copy;
    }

private:
    void reject_numbers() const {
        for (Index f = 0; f < num_factors(); ++f) {
            const Span<const double> entries = table(f);
            const std::size_t bad = first_non_weight(entries);
            if (bad == entries.size()) continue;
            std::vector<std::string> members;
            for (const Index i : given_scope(f)) members.push_back(name(i));
            throw InvalidInput(detail::concat("factor ", f, " over (", detail::listed(members), ") has ", entries[bad],
                                              " at linear state ", bad, "; entries must be finite and not negative"));
        }
    }

    std::shared_ptr<const Buffer<double>> numbers_ = std::make_shared<const Buffer<double>>();
};

}  // namespace factorix
