// Builds a Model, table by table, over variables that are known beforehand and addressed by index.
#pragma once
#include <cassert>
#include <memory>
#include <optional>
#include <vector>

#include <factorix/model/model.hpp>

namespace factorix {

class ModelBuilder {
public:
    explicit ModelBuilder(VarSet vars) {
        data_->vars = std::move(vars);
        data_->state_offset.reserve(data_->vars.size() + 1);
        for (const Var var : data_->vars) data_->state_offset.push_back(data_->state_offset.back() + var.states);
        MemoryLimit{}.require(8 * static_cast<double>(data_->state_offset.back()), "a number for each state");
    }

    const VarSet& vars() const { return data_->vars; }

    /// Makes room for this many factors, entries of scopes and numbers in all.
    void reserve(std::size_t factors, std::size_t edges, std::size_t numbers) {
        data_->scope_begin.reserve(factors + 1);
        data_->table_id.reserve(factors);
        data_->table_offset.reserve(factors + 1);
        data_->table_kind.reserve(factors);
        data_->scope.reserve(edges);
        numbers_.reserve(numbers);
    }

    /// Adds a table, for one or more later calls of `add_factor`, and returns its id.
    Index add_table(Span<const double> numbers, TableKind kind = TableKind::dense) {
        std::copy(numbers.begin(), numbers.end(), new_table(numbers.size(), kind));
        return last_table();
    }

    /// The same for a table whose weights are given as logarithms; see `last_table_holds_logs`.
    Index add_log_table(Span<const double> logs, TableKind kind = TableKind::dense, std::size_t arity = 0) {
        add_table(logs, detail::traits(kind).plain);
        last_table_holds_logs(arity);
        return last_table();
    }

    /// Says that the weights of the table that was just added are logarithms. They are stored plainly if they all fit
    /// floats. Only a sparse table needs its `arity`.
    void last_table_holds_logs(std::size_t arity = 0) {
        const std::size_t start = data_->table_offset[last_table()];
        const Span<double> logs(numbers_.data() + start, numbers_.size() - start);
        data_->set_kind(last_table(), detail::settle_logs(data_->table_kind.back(), logs, arity));
    }

    /// Adds a factor whose table is stored along `scope`, the first fastest. The sizes are trusted to fit. `given` is
    /// the order that users see, if it differs.
    void add_factor(Span<const Index> scope, Index table, Span<const Index> given = {}) {
        if (data_->scope.size() + scope.size() >= no_index)
            throw TooLarge("the scopes hold over 2^32 variables in all");
        if (given.empty()) given = scope;
        if (!data_->given.empty() || !std::equal(scope.begin(), scope.end(), given.begin())) {
            if (data_->given.empty()) data_->given = data_->scope;
            for (const Index i : given) data_->given.push_back(i);
        }
        for (const Index i : scope) data_->scope.push_back(i);
        data_->scope_begin.push_back(static_cast<Index>(data_->scope.size()));
        data_->table_id.push_back(table);
        if (data_->table_users[table] < 2) ++data_->table_users[table];
    }

    /// Copies the table of factor f, once however often it is asked for, and returns its id here.
    Index copy_table(const Model& model, Index f) {
        if (!source_ || !source_->same_numbers(model)) {
            source_ = model;
            copied_.assign(model.num_tables(), no_index);
        }
        Index& table = copied_[model.table_id(f)];
        if (table == no_index) table = add_table(model.table(f), model.kind(f));
        return table;
    }

    /// Adds a copy of factor f, of any kind. Factors that shared a table share one here.
    void copy_factor(const Model& model, Index f) {
        add_factor(model.scope(f), copy_table(model, f), model.given_scope(f));
    }

    /// The same over other variables, each standing for the one in its place in `model.scope(f)`.
    void copy_factor(const Model& model, Index f, Span<const Index> scope) {
        const Span<const Index> before = model.scope(f), given = model.given_scope(f);
        assert(scope.size() == before.size());
        sorted_.clear();
        if (!std::equal(before.begin(), before.end(), given.begin())) {
            for (const Index i : given)
                sorted_.push_back(scope[std::find(before.begin(), before.end(), i) - before.begin()]);
        }
        add_factor(scope, copy_table(model, f), sorted_);
    }

    /// Which variable of a scope changes fastest in a list of entries.
    enum class Fastest : std::uint8_t { first, last };

    /// Adds a factor with a table of its own, which is stored by linear state. The scope and the size are checked.
    void add_dense(Span<const Index> given, Span<const double> entries, Fastest fastest = Fastest::first) {
        sorted_.assign(given.begin(), given.end());
        if (!std::is_sorted(sorted_.begin(), sorted_.end())) std::sort(sorted_.begin(), sorted_.end());
        from_.clear();
        to_.clear();
        for (std::size_t a = 0; a < given.size(); ++a) {
            if (a > 0 && sorted_[a] == sorted_[a - 1]) {
                throw InvalidInput(detail::concat("variable ", vars()[sorted_[a]].label, " appears twice in factor ",
                                                  data_->table_id.size()));
            }
            from_.push_back(vars()[given[fastest == Fastest::first ? a : given.size() - 1 - a]]);
            to_.push_back(vars()[sorted_[a]]);
        }
        if (entries.size() != detail::table_size(to_)) {
            throw InvalidInput(detail::concat("factor ", data_->table_id.size(), " needs ", detail::table_size(to_),
                                              " values, not ", entries.size()));
        }
        detail::rearrange(entries.data(), from_, new_table(entries.size(), TableKind::dense), to_);
        add_factor(sorted_, last_table(), given);
    }

    /// Adds a factor with a table of its own along `scope`, and returns the entries for the caller to fill in before
    /// the next call.
    double* add_blank(Span<const Index> scope, std::size_t entries, Span<const Index> given = {}) {
        double* table = new_table(entries, TableKind::dense);
        add_factor(scope, last_table(), given);
        return table;
    }

    Index last_table() const { return static_cast<Index>(data_->table_kind.size() - 1); }

    /// Throws `InvalidInput` if a number is negative or not finite.
    Model build() && { return {Topology(std::move(data_)), std::move(numbers_)}; }

private:
    double* new_table(std::size_t length, TableKind kind) {
        const std::size_t start = numbers_.size();
        if (start + length > numbers_.capacity()) {
            MemoryLimit{}.require(static_cast<double>((start + length) * sizeof(double)), "the model's tables");
        }
        numbers_.resize(start + length);
        data_->table_offset.push_back(numbers_.size());
        data_->table_kind.push_back(kind);
        data_->table_users.push_back(0);
        if (kind != TableKind::dense) data_->set_kind(last_table(), kind);
        return numbers_.data() + start;
    }

    std::shared_ptr<detail::TopologyData> data_ = std::make_shared<detail::TopologyData>();
    Buffer<double> numbers_;
    std::optional<Model> source_;
    std::vector<Index> copied_;  ///< The id here of each table of `source_`.
    std::vector<Index> sorted_;
    std::vector<Var> from_, to_;
};

}  // namespace factorix
