// A factor: a function of a few variables, held as a table. Its algebra is in algebra.hpp.
#pragma once
#include <memory>
#include <utility>
#include <vector>

#include <factorix/model/table_kind.hpp>
#include <factorix/support/memory.hpp>

namespace factorix {

class Factor {
public:
    /// The constant 1.
    Factor() : Factor(std::vector<Var>{}) {}

    /// A table of ones.
    explicit Factor(std::vector<Var> vars) : Factor(std::move(vars), Blank{}) {
        std::fill(table_->numbers.begin(), table_->numbers.end(), 1.0);
    }

    /// A table whose entries the caller must all write.
    struct Blank {
        explicit Blank() = default;
    };
    Factor(std::vector<Var> vars, Blank /*unset*/) : vars_(std::move(vars)), axes_(sorted(vars_)) {
        table_->numbers.resize(affordable_size(axes_));
    }

    /// `values` has the first of `vars` fastest. It is stored by linear state, the lowest label fastest.
    Factor(std::vector<Var> vars, Span<const double> values) : vars_(std::move(vars)), axes_(sorted(vars_)) {
        if (values.size() != table_size(axes_)) {
            throw InvalidInput(detail::concat("a table over these ", vars_.size(), " variables needs ",
                                              table_size(axes_), " values, not ", values.size()));
        }
        table_->numbers.resize(values.size());
        rearrange(values.data(), vars_, table_->numbers.data(), axes_);
    }
    Factor(std::vector<Var> vars, std::initializer_list<double> values)
        : Factor(std::move(vars), Span<const double>(values.begin(), values.size())) {}

    /// A factor from numbers that are already laid out as `kind` says. See structured.hpp for the checked makers.
    Factor(TableKind kind, std::vector<Var> vars, Span<const double> numbers)
        : vars_(std::move(vars)), axes_(vars_), kind_(kind) {
        sorted(vars_);
        table_->numbers.assign(numbers.begin(), numbers.end());
    }

    /// A copy has its own table, unless that table is shared (see `shared_with`).
    Factor(const Factor& other)
        : vars_(other.vars_),
          axes_(other.axes_),
          kind_(other.kind_),
          table_(other.is_shared() ? other.table_ : std::make_shared<Table>(*other.table_)) {}
    Factor(Factor&&) noexcept = default;
    Factor& operator=(const Factor& other) { return *this = Factor(other); }
    Factor& operator=(Factor&&) noexcept = default;
    ~Factor() = default;

    /// The variables in the order that the caller gave.
    const std::vector<Var>& vars() const { return vars_; }
    /// The variables in storage order, the first fastest: by label, except in a shared or structured table.
    const std::vector<Var>& axes() const { return axes_; }
    VarSet scope() const { return VarSet(vars_); }
    std::size_t stride(Var var) const { return stride_in(axes_, var); }
    TableKind kind() const { return kind_; }

    /// False if an entry might be too small or too large for a float. Then `log_at` and `log` still give it.
    bool fits_floats() const { return table_fits_floats(kind_, flat(), axes_); }

    /// The stored numbers: the entries of a `dense` table, the logarithms of a `log_dense` one, or else parameters.
    Span<double> flat() { return table_->numbers; }
    Span<const double> flat() const { return table_->numbers; }
    double& operator[](std::size_t linear) { return table_->numbers[linear]; }
    double operator[](std::size_t linear) const { return table_->numbers[linear]; }
    /// Keeps `flat()` alive, whatever happens to the factor.
    std::shared_ptr<void> buffer() const { return table_; }

    /// The entry for one state of each of `vars()`, and its logarithm.
    double at(const Assignment& states) const { return table_entry(kind_, flat(), axes_, along_axes(states).data()); }
    double log_at(const Assignment& states) const {
        return table_log_entry(kind_, flat(), axes_, along_axes(states).data());
    }

    bool is_shared() const { return table_->shared; }
    /// Whether `flat()` lists every entry by linear state.
    bool is_canonical() const { return kind_ == TableKind::dense && std::is_sorted(axes_.begin(), axes_.end()); }

    /// A factor over `vars` with the very same table, each standing for the one in its place in `vars()`. From then on
    /// a write to either changes both, and a graph that is given both stores the table once.
    Factor shared_with(std::vector<Var> vars) {
        sorted(vars);
        const auto same_size = [](Var a, Var b) { return a.states == b.states; };
        if (!std::equal(vars.begin(), vars.end(), vars_.begin(), vars_.end(), same_size)) {
            throw InvalidInput("factors that share a table need the same numbers of states, in the same order");
        }
        table_->shared = true;
        Factor twin = *this;
        for (Var& axis : twin.axes_) axis = vars[position(vars_, axis)];
        twin.vars_ = std::move(vars);
        return twin;
    }

    /// A copy with its own table of every entry, by linear state and rounded to floats. Throws `TooLarge` if that
    /// cannot be held.
    Factor dense() const { return expanded_by(expand_table); }
    /// The same with the logarithm of every entry.
    Factor dense_logs() const { return expanded_by(expand_log_table); }

    /// The `log_dense` factor whose logarithms are the entries of this dense one.
    Factor as_logs() && {
        kind_ = TableKind::log_dense;
        return std::move(*this);
    }

    /// The same function with `vars()` listed in another order. It must list every entry.
    Factor ordered(std::vector<Var> vars) && {
        if (sorted(vars) != sorted(vars_)) throw InvalidInput("a new order must list the factor's own variables");
        vars_ = std::move(vars);
        return std::move(*this);
    }

private:
    struct Table {
        Buffer<double> numbers;
        bool shared = false;
    };

    template <class Expand>
    Factor expanded_by(const Expand& expand) const {
        Buffer<double> entries(affordable_size(axes_));
        expand(kind_, flat(), axes_, entries.data());
        return Factor(axes_, entries).ordered(vars_);
    }

    Assignment along_axes(const Assignment& states) const {
        if (states.size() != vars_.size()) {
            throw InvalidInput(detail::concat("expected ", vars_.size(), " states, not ", states.size()));
        }
        Assignment x(states.size());
        for (std::size_t k = 0; k < vars_.size(); ++k) {
            if (states[k] >= vars_[k].states) {
                throw InvalidInput(detail::concat("variable ", vars_[k].label, " has no state ", states[k]));
            }
            x[position(axes_, vars_[k])] = states[k];
        }
        return x;
    }

    static std::vector<Var> sorted(std::vector<Var> vars) {
        std::sort(vars.begin(), vars.end());
        for (std::size_t k = 0; k < vars.size(); ++k) {
            check_states(vars[k]);
            if (k > 0 && vars[k - 1].label == vars[k].label) {
                throw InvalidInput(detail::concat("variable ", vars[k].label, " appears twice in one factor"));
            }
        }
        return vars;
    }

    static std::size_t affordable_size(const std::vector<Var>& vars) {
        const std::size_t size = table_size(vars);
        MemoryLimit{}.require(static_cast<double>(size * sizeof(double)), "the factor's full table");
        return size;
    }

    static std::size_t position(const std::vector<Var>& vars, Var var) {
        return static_cast<std::size_t>(std::find(vars.begin(), vars.end(), var) - vars.begin());
    }

    std::vector<Var> vars_, axes_;
    TableKind kind_ = TableKind::dense;
    std::shared_ptr<Table> table_ = std::make_shared<Table>();
};

}  // namespace factorix
