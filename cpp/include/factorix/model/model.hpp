// A model as algorithms see it: a topology and checked numbers that never change. Copies share both, so a plan or a
// result can hold on to the very tables that it was made from. Users hold a FactorGraph, whose tables can be written.
#pragma once
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include <factorix/model/axis.hpp>
#include <factorix/model/factor.hpp>
#include <factorix/model/topology.hpp>
#include <factorix/support/wide.hpp>

namespace factorix {

class Model : public Topology {
public:
    Model() = default;

    /// Throws `InvalidInput`, naming the factor, unless every number is finite and not negative, or is such a
    /// number's logarithm in a table that holds those.
    Model(const Topology& topology, Buffer<double> numbers)
        : Topology(topology), numbers_(std::make_shared<const Buffer<double>>(std::move(numbers))) {
        if (numbers_->size() != table_offset(num_tables())) throw InvalidInput("the numbers do not fit the tables");
        if (has_logs() || first_non_weight(*numbers_) < numbers_->size()) check_each_table();
    }

    static bool is_weight(double x) { return x >= 0 && x <= std::numeric_limits<double>::max(); }

    /// The position of the first number that is no weight, or else their count.
    static std::size_t first_non_weight(Span<const double> numbers) {
        const auto fine = [](double x) { return is_weight(x); };  // a function pointer would not be inlined
        return static_cast<std::size_t>(std::find_if_not(numbers.begin(), numbers.end(), fine) - numbers.begin());
    }

    /// All tables end to end; see `table_offset`.
    const Buffer<double>& numbers() const { return *numbers_; }
    /// The numbers of factor f, as `kind(f)` says: if that is `dense`, its entries along `scope(f)`.
    FACTORIX_INLINE Span<const double> table(Index f) const {
        return {numbers_->data() + table_offset(table_id(f)), table_length(table_id(f))};
    }
    bool same_numbers(const Model& other) const { return numbers_ == other.numbers_; }

    /// Number `at` of `table(f)`, which must be one of its weights, whether it is stored plainly or as a logarithm.
    double log_weight(Index f, std::size_t at) const { return in_logs(f) ? table(f)[at] : std::log(table(f)[at]); }
    detail::Wide wide(Index f, std::size_t at) const {
        return in_logs(f) ? detail::Wide::from_log(table(f)[at]) : detail::Wide(table(f)[at]);
    }
    /// The number that stands for a weight of zero in table t.
    double zero_of_table(Index t) const { return detail::traits(table_kind(t)).in_logs ? -infinity : 0; }

    /// False only if factor f is sure to have no entry of zero. Linear in its numbers.
    bool may_have_zero(Index f) const {
        const detail::Zeros zeros = detail::traits(kind(f)).zeros;
        if (zeros != detail::Zeros::listed) return zeros == detail::Zeros::implied;
        return std::find(table(f).begin(), table(f).end(), zero_of_table(table_id(f))) != table(f).end();
    }

    /// Writes the logarithm of every entry of factor f, of any kind, along `scope(f)`.
    void log_table(Index f, double* out) const {
        detail::expand_log_table(kind(f), table(f), has_entries(f) ? std::vector<Var>() : vars_at(scope(f)), out);
    }

    /// False if an entry of factor f might be too small or too large for a float.
    bool fits_floats(Index f) const {
        if (has_entries(f)) return !in_logs(f);
        if (scope(f).size() != 2) return detail::table_fits_floats(kind(f), table(f), vars_at(scope(f)));
        const Var axes[] = {var(scope(f)[0]), var(scope(f)[1])};
        return detail::table_fits_floats(kind(f), table(f), {axes, 2});
    }
    bool fits_floats() const {
        for (Index f = 0; has_structured() && f < num_factors(); ++f) {
            if (!fits_floats(f)) return false;
        }
        return true;
    }

    /// A copy of factor f.
    Factor factor(Index f) const { return factor(f, table(f)); }
    /// A factor of the same shape with other numbers.
    Factor factor(Index f, Span<const double> numbers) const {
        if (!has_entries(f)) return {kind(f), vars_at(scope(f)), numbers};
        Factor copy = Factor(vars_at(scope(f)), numbers).ordered(vars_at(given_scope(f)));
        if (in_logs(f)) return std::move(copy).as_logs();
        return copy;
    }

    /// The logarithm of factor f where the variables are as in `x`, which covers the whole model.
    double log_value(Index f, const State* x) const {
        if (has_entries(f)) return log_weight(f, detail::entry_at(*this, f, x));
        const Span<const Index> members = scope(f);
        if (members.size() == 2) {  // as in an image, where allocating would take most of the time
            const Var axes[] = {var(members[0]), var(members[1])};
            const State pair[] = {x[members[0]], x[members[1]]};
            return detail::table_log_entry(kind(f), table(f), {axes, 2}, pair);
        }
        Assignment local;
        for (const Index i : members) local.push_back(x[i]);
        return detail::table_log_entry(kind(f), table(f), vars_at(members), local.data());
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
    void check_each_table() const {
        std::vector<bool> checked(num_tables());
        for (Index f = 0; f < num_factors(); ++f) {
            if (checked[table_id(f)]) continue;
            checked[table_id(f)] = true;
            const Span<const double> entries = table(f);
            const auto valid = [own = kind(f)](double x) { return detail::is_valid_number(own, x); };
            const double* bad = std::find_if_not(entries.begin(), entries.end(), valid);
            if (bad == entries.end()) continue;
            throw InvalidInput(detail::concat(
                describe(f), " has ", *bad, " at linear state ", bad - entries.begin(),
                in_logs(f) ? "; log values must be finite or -inf" : "; entries must be finite and not negative"));
        }
    }

    std::shared_ptr<const Buffer<double>> numbers_ = std::make_shared<const Buffer<double>>();
};

}  // namespace factorix
