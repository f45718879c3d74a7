// libDAI's factor graph format. The number of factors comes first; each factor then gives its number of variables,
// their labels, their state counts, the number of entries listed, and that many pairs of index and value.
// In an index the first variable listed is fastest. Entries that are not listed are 0.
#pragma once
#include <string>
#include <unordered_map>
#include <vector>

#include <factorix/io/writing.hpp>

namespace factorix::detail {

/// A variable exists only by appearing in a factor, so that the whole file is read before any table is laid out.
class FgReader {
public:
    FgReader(std::string_view text, std::string_view name, const Progress& progress)
        : in_(text, name, plain_syntax, progress) {}

    Model read() {
        const std::size_t count = in_.count("the number of factors");
        factors_.reserve(count);
        for (std::size_t f = 0; f < count; ++f) {
            const std::size_t size = read_scope();
            read_entries(size);
            factors_.push_back({members_.size(), entries_.size(), size});
        }
        if (!in_.at_end()) in_.expected(concat("the end of the file after ", count, " factors"));
        return build();
    }

private:
    struct Listed {
        std::size_t members_end, entries_end, size;
    };
    struct Seen {
        State states;
        std::size_t in_factor;
    };

    /// Returns the size of the factor's table.
    std::size_t read_scope() {
        const std::size_t arity = in_.count("the number of variables in a factor"), place = in_.last();
        for (std::size_t a = 0; a < arity; ++a) members_.push_back({in_.integer("a variable's label"), 1});
        const Span<Var> scope(members_.data() + (members_.size() - arity), arity);
        for (Var& var : scope) {
            var.states = in_.state_count();
            const auto [seen, is_new] = seen_.try_emplace(var.label, Seen{var.states, factors_.size()});
            if (is_new) {
                vars_.push_back(var);
            } else if (seen->second.states != var.states) {
                in_.fail(in_.last(), "variable ", var.label, " has ", var.states, " states here, but ",
                         seen->second.states, " before");
            } else if (std::exchange(seen->second.in_factor, factors_.size()) == factors_.size()) {
                in_.fail(place, "variable ", var.label, " appears twice in this factor");
            }
        }
        // Zeros take no room in the file, but do in the model and in the table that is being laid out.
        total_ += joint_states(scope);
        if (2 * sizeof(double) * total_ > allowed_bytes_) {
            located([&] { return in_.where(place); },
                    [&] { MemoryLimit{}.require(2 * sizeof(double) * total_, "reading this factor's table"); });
            allowed_bytes_ = MemoryLimit{}.budget();
        }
        return table_size(scope);
    }

    void read_entries(std::size_t size) {
        const std::size_t count = in_.count("the number of entries listed");
        if (count > size) in_.fail(in_.last(), count, " entries are listed for a table of ", size);
        is_listed_.assign(size, false);
        for (std::size_t k = 0; k < count; ++k) {
            const std::uint64_t index = in_.integer("the index of an entry");
            if (index >= size) in_.fail(in_.last(), "index ", index, " is out of range for a table of ", size);
            if (is_listed_[index]) in_.fail(in_.last(), "index ", index, " is listed twice");
            is_listed_[index] = true;
            entries_.emplace_back(index, in_.number(Number::weight));
        }
    }

    Model build() {
        ModelBuilder builder{VarSet(std::move(vars_))};
        builder.reserve(factors_.size(), members_.size(), static_cast<std::size_t>(total_));
        std::vector<Index> scope;
        std::vector<double> table;
        std::size_t member = 0, entry = 0;
        for (const Listed& factor : factors_) {
            scope.clear();
            for (; member < factor.members_end; ++member) scope.push_back(builder.vars().find(members_[member].label));
            table.assign(factor.size, 0.0);
            for (; entry < factor.entries_end; ++entry) table[entries_[entry].first] = entries_[entry].second;
            builder.add_dense(scope, table, ModelBuilder::Fastest::first);
        }
        return std::move(builder).build();
    }

    Scanner in_;
    std::vector<Listed> factors_;
    std::vector<Var> vars_, members_;
    std::vector<std::pair<std::size_t, double>> entries_;
    std::unordered_map<Label, Seen> seen_;
    std::vector<bool> is_listed_;
    double total_ = 0, allowed_bytes_ = 1e6;
};

inline void write_fg_factor(Writer& write, Span<const Var> vars, Span<const double> entries) {
    write('\n', vars.size(), '\n');
    for (const Var& var : vars) write(&var == vars.begin() ? "" : " ", var.label);
    write('\n');
    for (const Var& var : vars) write(&var == vars.begin() ? "" : " ", var.states);
    write('\n', std::count_if(entries.begin(), entries.end(), [](double x) { return x != 0; }), '\n');
    for (std::size_t k = 0; k < entries.size(); ++k) {
        if (entries[k] != 0) write(k, ' ', entries[k], '\n');
    }
}

inline std::string fg_text(const Model& given, const Progress& progress) {
    const Model model = in_floats(given, "a .fg file, unlike .factorix,");
    std::vector<Var> isolated;
    for (Index i = 0; i < model.num_vars(); ++i) {
        if (model.factors_of(i).empty()) isolated.push_back(model.var(i));
    }
    Writer write(progress);
    write(model.num_factors() + isolated.size(), '\n');
    for (Index f = 0; f < model.num_factors(); ++f) {
        write_fg_factor(write, model.vars_at(model.given_scope(f)), entries_of(model, f, ModelBuilder::Fastest::first));
    }
    for (const Var& var : isolated) write_fg_factor(write, {&var, 1}, std::vector<double>(var.states, 1.0));
    return std::move(write).text();
}

}  // namespace factorix::detail
