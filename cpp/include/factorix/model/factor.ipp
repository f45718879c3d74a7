#pragma once
#include <factorix/model/factor.hpp>

namespace factorix {

FACTORIX_API double Factor::at(const Assignment& states) const {
    return detail::table_entry(kind_, flat(), axes_, along_axes(states).data());
}

FACTORIX_API double Factor::log_at(const Assignment& states) const {
    return detail::table_log_entry(kind_, flat(), axes_, along_axes(states).data());
}

FACTORIX_API bool Factor::fits_floats() const { return detail::table_fits_floats(kind_, flat(), axes_); }

FACTORIX_API Factor Factor::shared_with(std::vector<Var> vars) {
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

FACTORIX_API Factor Factor::dense() const { return expanded_by(detail::expand_table); }

FACTORIX_API Factor Factor::dense_logs() const { return expanded_by(detail::expand_log_table); }

FACTORIX_API Assignment Factor::along_axes(const Assignment& states) const {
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

FACTORIX_API std::vector<Var> Factor::sorted(std::vector<Var> vars) {
    std::sort(vars.begin(), vars.end());
    for (std::size_t k = 0; k < vars.size(); ++k) {
        detail::check_states(vars[k]);
        if (k > 0 && vars[k - 1].label == vars[k].label) {
            throw InvalidInput(detail::concat("variable ", vars[k].label, " appears twice in one factor"));
        }
    }
    return vars;
}

FACTORIX_API Factor::Factor() : Factor(std::vector<Var>{}) {}

FACTORIX_API Factor::Factor(std::vector<Var> vars) : Factor(std::move(vars), Blank{}) {
    std::fill(table_->numbers.begin(), table_->numbers.end(), 1.0);
}

FACTORIX_API Factor::Factor(std::vector<Var> vars, Blank /*unset*/) : vars_(std::move(vars)), axes_(sorted(vars_)) {
    table_->numbers.resize(affordable_size(axes_));
}

FACTORIX_API Factor::Factor(std::vector<Var> vars, Span<const double> values)
    : vars_(std::move(vars)), axes_(sorted(vars_)) {
    if (values.size() != detail::table_size(axes_)) {
        throw InvalidInput(detail::concat("a table over these ", vars_.size(), " variables needs ",
                                          detail::table_size(axes_), " values, not ", values.size()));
    }
    table_->numbers.resize(values.size());
    detail::rearrange(values.data(), vars_, table_->numbers.data(), axes_);
}

FACTORIX_API Factor::Factor(std::vector<Var> vars, std::initializer_list<double> values)
    : Factor(std::move(vars), Span<const double>(values.begin(), values.size())) {}

FACTORIX_API Factor::Factor(TableKind kind, std::vector<Var> vars, Span<const double> numbers)
    : vars_(std::move(vars)), axes_(vars_), kind_(kind) {
    sorted(vars_);
    table_->numbers.assign(numbers.begin(), numbers.end());
}

FACTORIX_API Factor::Factor(const Factor& other)
    : vars_(other.vars_),
      axes_(other.axes_),
      kind_(other.kind_),
      table_(other.is_shared() ? other.table_ : std::make_shared<Table>(*other.table_)) {}

}  // namespace factorix
