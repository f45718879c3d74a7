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
    FACTORIX_API Factor();

    /// A table of ones.
    FACTORIX_API explicit Factor(std::vector<Var> vars);

    /// A table whose entries the caller must all write.
    struct Blank {
        explicit Blank() = default;
    };
    FACTORIX_API Factor(std::vector<Var> vars, Blank /*unset*/);

    /// `values` has the first of `vars` fastest. It is stored by linear state, the lowest label fastest.
    FACTORIX_API Factor(std::vector<Var> vars, Span<const double> values);
    FACTORIX_API Factor(std::vector<Var> vars, std::initializer_list<double> values);

    /// A factor from numbers that are already laid out as `kind` says. See structured.hpp for the checked makers.
    FACTORIX_API Factor(TableKind kind, std::vector<Var> vars, Span<const double> numbers);

    /// A copy has its own table, unless that table is shared (see `shared_with`).
    FACTORIX_API Factor(const Factor& other);
    Factor(Factor&&) noexcept = default;
    Factor& operator=(const Factor& other) { return *this = Factor(other); }
    Factor& operator=(Factor&&) noexcept = default;
    ~Factor() = default;

    /// The variables in the order that the caller gave.
    const std::vector<Var>& vars() const { return vars_; }
    /// The variables in storage order, the first fastest: by label, except in a shared or structured table.
    const std::vector<Var>& axes() const { return axes_; }
    VarSet scope() const { return VarSet(vars_); }
    std::size_t stride(Var var) const { return detail::stride_in(axes_, var); }
    TableKind kind() const { return kind_; }

    /// False if an entry might be too small or too large for a float. Then `log_at` and `log` still give it.
    FACTORIX_API bool fits_floats() const;

    /// The stored numbers: the entries of a `dense` table, the logarithms of a `log_dense` one, or else parameters.
    Span<double> flat() { return table_->numbers; }
    Span<const double> flat() const { return table_->numbers; }
    double& operator[](std::size_t linear) { return table_->numbers[linear]; }
    double operator[](std::size_t linear) const { return table_->numbers[linear]; }
    /// Keeps `flat()` alive, whatever happens to the factor.
    std::shared_ptr<void> buffer() const { return table_; }

    /// The entry for one state of each of `vars()`, and its logarithm.
    FACTORIX_API double at(const Assignment& states) const;
    FACTORIX_API double log_at(const Assignment& states) const;

    bool is_shared() const { return table_->shared; }
    /// Whether `flat()` lists every entry by linear state.
    bool is_canonical() const { return kind_ == TableKind::dense && std::is_sorted(axes_.begin(), axes_.end()); }

    /// A factor over `vars` with the very same table, each standing for the one in its place in `vars()`. From then on
    /// a write to either changes both, and a graph that is given both stores the table once.
    FACTORIX_API Factor shared_with(std::vector<Var> vars);

    /// A copy with its own table of every entry, by linear state and rounded to floats. Throws `TooLarge` if that
    /// cannot be held.
    FACTORIX_API Factor dense() const;
    /// The same with the logarithm of every entry.
    FACTORIX_API Factor dense_logs() const;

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

    FACTORIX_API Assignment along_axes(const Assignment& states) const;

    FACTORIX_API static std::vector<Var> sorted(std::vector<Var> vars);

    static std::size_t affordable_size(const std::vector<Var>& vars) {
        const std::size_t size = detail::table_size(vars);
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

#ifndef FACTORIX_COMPILED
#include <factorix/model/factor.ipp>
#endif
