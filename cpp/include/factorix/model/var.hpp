// Variables, and sets of them ordered by label. In a linear state the lowest label changes fastest.
#pragma once
#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <vector>

#include <factorix/support/error.hpp>
#include <factorix/support/span.hpp>
#include <factorix/support/text.hpp>

namespace factorix {

using Label = std::uint64_t;
using State = std::uint32_t;
/// The position of a variable (by label), a factor or a table within one model.
using Index = std::uint32_t;
/// A state for each variable of a model, by index.
using Assignment = std::vector<State>;

inline constexpr Index no_index = ~Index{0};
namespace detail {

inline constexpr State max_states = State{1} << 30;
inline constexpr std::size_t max_table_entries = std::size_t{1} << 40;

}  // namespace detail

/// Equal labels mean the same variable.
struct Var {
    Label label = 0;
    State states = 1;

    friend bool operator==(Var a, Var b) { return a.label == b.label && a.states == b.states; }
    friend bool operator!=(Var a, Var b) { return !(a == b); }
    friend bool operator<(Var a, Var b) { return a.label < b.label; }
};

namespace detail {

/// The number of joint states, as a double so that it cannot wrap around.
inline double joint_states(Span<const Var> vars) {
    double count = 1;
    for (const Var var : vars) count *= var.states;
    return count;
}

/// The number of entries in a table over `vars`. Throws `TooLarge` past `max_table_entries`.
inline std::size_t table_size(Span<const Var> vars) {
    const double count = joint_states(vars);
    if (count <= static_cast<double>(max_table_entries)) return static_cast<std::size_t>(count);
    throw TooLarge(
        concat("a table over these ", vars.size(), " variables would have ", count, " entries; the limit is 2^40"));
}

inline void check_states(Var var) {
    if (var.states >= 1 && var.states <= max_states) return;
    throw InvalidInput(concat("variable ", var.label, " has ", var.states, " states, but needs 1 to 2^30"));
}

}  // namespace detail

class VarSet {
public:
    VarSet() = default;
    VarSet(std::initializer_list<Var> vars) : VarSet(std::vector<Var>(vars)) {}

    /// Sorts and drops repeats. Equal labels with different state counts are an error.
    explicit VarSet(std::vector<Var> vars) : vars_(std::move(vars)) {
        if (!std::is_sorted(vars_.begin(), vars_.end())) std::sort(vars_.begin(), vars_.end());
        for (std::size_t i = 0; i < vars_.size(); ++i) {
            detail::check_states(vars_[i]);
            if (i > 0 && vars_[i - 1].label == vars_[i].label) check_same(vars_[i - 1], vars_[i]);
        }
        vars_.erase(std::unique(vars_.begin(), vars_.end()), vars_.end());
    }

    std::size_t size() const { return vars_.size(); }
    bool empty() const { return vars_.empty(); }
    const Var* data() const { return vars_.data(); }
    const Var* begin() const { return vars_.data(); }
    const Var* end() const { return vars_.data() + vars_.size(); }
    Var operator[](std::size_t i) const { return vars_[i]; }
    const std::vector<Var>& list() const { return vars_; }

    /// The position of the variable with this label, or `no_index`.
    Index find(Label label) const {
        if (label < size() && vars_[label].label == label) return static_cast<Index>(label);
        const Var* found = std::lower_bound(begin(), end(), Var{label, 1});
        return found != end() && found->label == label ? static_cast<Index>(found - begin()) : no_index;
    }

    bool contains(Var var) const {
        const Index i = find(var.label);
        if (i != no_index) check_same(vars_[i], var);
        return i != no_index;
    }

    bool contains(const VarSet& other) const { return (other - *this).empty(); }

    /// The position in a table of `states`, which has one state for each variable.
    std::size_t linear_state(Span<const State> states) const {
        if (states.size() != size()) {
            throw InvalidInput(detail::concat("expected ", size(), " states, one a variable, not ", states.size()));
        }
        detail::table_size(vars_);
        std::size_t linear = 0;
        for (std::size_t i = size(); i-- > 0;) {
            if (states[i] >= vars_[i].states) {
                throw InvalidInput(detail::concat("variable ", vars_[i].label, " has no state ", states[i]));
            }
            linear = linear * vars_[i].states + states[i];
        }
        return linear;
    }

    /// The inverse of `linear_state`.
    Assignment states_at(std::size_t linear) const {
        if (linear >= detail::table_size(vars_)) {
            throw InvalidInput(detail::concat("linear state ", linear, " is not below ", detail::table_size(vars_)));
        }
        Assignment states;
        for (const Var var : vars_) {
            states.push_back(static_cast<State>(linear % var.states));
            linear /= var.states;
        }
        return states;
    }

    friend VarSet operator|(const VarSet& a, const VarSet& b) {
        std::vector<Var> both;
        std::merge(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(both));
        return VarSet(std::move(both));
    }
    friend VarSet operator&(const VarSet& a, const VarSet& b) { return a.filtered(b, true); }
    friend VarSet operator-(const VarSet& a, const VarSet& b) { return a.filtered(b, false); }
    friend bool operator==(const VarSet& a, const VarSet& b) { return a.vars_ == b.vars_; }
    friend bool operator!=(const VarSet& a, const VarSet& b) { return !(a == b); }

private:
    static void check_same(Var a, Var b) {
        if (a.states == b.states) return;
        throw InvalidInput(detail::concat("variable ", a.label, " has ", a.states, " states in one place and ",
                                          b.states, " in another"));
    }

    VarSet filtered(const VarSet& other, bool inside) const {
        VarSet kept;
        for (const Var var : vars_) {
            if (other.contains(var) == inside) kept.vars_.push_back(var);
        }
        return kept;
    }

    std::vector<Var> vars_;
};

}  // namespace factorix
