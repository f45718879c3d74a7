// Rows made ready for a fit. Those without gaps are counted as they arrive and then forgotten; the others are kept,
// each distinct one once, and go through an engine in every E-step.
#pragma once
#include <cassert>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <factorix/infer/batch.hpp>
#include <factorix/infer/method.hpp>
#include <factorix/learn/counts.hpp>
#include <factorix/learn/distinct_rows.hpp>
#include <factorix/learn/pseudo_likelihood.hpp>
#include <factorix/learn/statistics.hpp>
#include <factorix/model/builder.hpp>

namespace factorix::detail::learn {

/// The engine of an E-step. It plans once, however often the tables change, and threads may share it.
class Expectation {
public:
    Expectation(const Registry& registry, std::string method, const CommonOptions& common)
        : registry_(registry),
          method_(std::move(method)),
          common_(common),
          abilities_(registry.find(MethodSpec(method_).name).abilities) {}

    const CommonOptions& common() const { return common_; }

    /// The expected counts of `cases` under the part of `model` that lies within its first `extent` variables.
    ExpectedCounts operator()(const Model& model, Index extent, const Cases& cases, const Progress& progress) {
        Request request;
        request.progress = progress.quiet();
        request.deterministic = true;  // a search needs the same objective at the same point
        return expected_counts(*solver(model, extent, request.progress), cases, request);
    }

    /// The statistics of one row in which nothing is observed: ln Z and its gradient.
    Statistics of_model(const Model& model, const Progress& progress) {
        Cases nothing;
        nothing.rows = 1;
        ExpectedCounts expected = (*this)(model, model.num_vars(), nothing, progress);
        if (expected.log_z[0] == -infinity) throw ImpossibleEvidence("every assignment of the model has probability 0");
        Statistics found(model);
        found.counts = std::move(expected.counts);
        found.log_mass = expected.log_z[0];
        found.weight = 1;
        found.exact = expected.info.exact;
        found.has_log_z = gives_log_z();
        return found;
    }

    bool gives_log_z() const { return (abilities_ & factorix::gives_log_z) != 0; }

    /// The factors of `model` within its first `extent` variables, and all its tables.
    static Model leading_part(const Model& model, Index extent) {
        if (extent == model.num_vars()) return model;
        ModelBuilder builder{VarSet(std::vector<Var>(model.vars().begin(), model.vars().begin() + extent))};
        for (Index t = 0; t < model.num_tables(); ++t) {
            builder.add_table({model.numbers().data() + model.table_offset(t), model.table_length(t)});
        }
        for (Index f = 0; f < model.num_factors(); ++f) {
            const Span<const Index> scope = model.scope(f);
            if (std::any_of(scope.begin(), scope.end(), [&](Index i) { return i >= extent; })) continue;
            builder.add_factor(scope, model.table_id(f), model.given_scope(f));
        }
        return std::move(builder).build();
    }

private:
    struct Plan {
        Model source, part;
        SolverPtr solver;
    };

    SolverPtr solver(const Model& model, Index extent, const Progress& progress) {
        const std::lock_guard lock(mutex_);
        Plan& plan = plans_[extent];
        if (plan.solver && plan.source.same_numbers(model)) return plan.solver;
        const Model part = plan.solver ? Model(plan.part, model.numbers()) : leading_part(model, extent);
        SolverPtr next = plan.solver ? plan.solver->with_tables(part) : nullptr;
        if (!next) next = registry_.plan(part, method_, {&registry_, progress, false}, common_);
        plan = {model, part, next};
        return next;
    }

    const Registry& registry_;
    std::string method_;
    CommonOptions common_;
    unsigned abilities_;
    std::mutex mutex_;
    std::map<Index, Plan> plans_;
};

class TrainingSet {
public:
    /// The tables of `model` must be dense; see `Unfolded`. For pseudo-likelihood, the complete rows are kept too.
    explicit TrainingSet(Model model, bool pseudo = false)
        : model_(std::move(model)), counted_(model_), pseudo_(pseudo) {
        for (Index t = 0; t < model_.num_tables(); ++t) {
            assert(traits(model_.table_kind(t)).plain == TableKind::dense);
            if (model_.table_length(t) >= no_index) throw TooLarge("a table to be fitted has over 2^32 entries");
        }
    }

    /// Adds rows, numbered from `first_row` in errors. With an `extent`, they are sequences that end after so many
    /// variables of an unrolled network.
    void add(const Cases& cases, std::size_t first_row = 0, std::size_t threads = 0, const Progress& progress = {},
             std::optional<Index> extent = std::nullopt) {
        if (!cases.likelihoods.empty()) throw Unsupported("soft evidence cannot be fitted");
        const Model part = Expectation::leading_part(model_, std::min(extent.value_or(no_index), model_.num_vars()));
        Cases header = cases;
        header.rows = 0;
        header.check(part);
        std::vector<Index> vars;
        vars.reserve(cases.columns.size());
        for (const Cases::Column& column : cases.columns) vars.push_back(column.var);
        DistinctRows& kept = kept_.try_emplace({part.num_vars(), vars}, vars).first->second;
        // A block's cells stay in the second-level cache, and its rows are enough to hide the cost of each factor.
        constexpr std::size_t block_cells = std::size_t{1} << 19, least_rows = 64, most_rows = 16384;
        const std::size_t step = std::clamp(block_cells / (vars.size() + 1), least_rows, most_rows);
        Scratch scratch;
        for (std::size_t first = 0; first < cases.rows; first += step) {
            progress.check();
            add_block(part, cases, {first, std::min(step, cases.rows - first), first_row}, threads, scratch, kept);
        }
    }

    /// Takes the statistics of an earlier fit as if they had been counted from complete rows.
    void add(Statistics earlier) {
        earlier.complete = true;
        earlier.observed.resize(counted_.observed.size());  // sequences may have had another length
        counted_ += earlier;
    }

    /// The memory that the kept rows take.
    std::size_t bytes() const {
        std::size_t total = 0;
        for (const auto& group : kept_) total += group.second.bytes();
        return total;
    }

    /// The E-step, for a model of the same topology. For pseudo-likelihood, its logarithm is `log_mass`, and its
    /// gradient with respect to the log tables is `counts`.
    Statistics statistics(const Model& model, Expectation& engine, const Progress& progress = {}) const {
        Statistics total = counted_;
        if (!pseudo_) total.score_counts(model);
        for (const auto& [key, rows] : kept_) {
            if (pseudo_) total += pseudo_likelihood(model, rows, engine.common(), progress);
            if (pseudo_ || rows.size() == 0) continue;
            const ExpectedCounts expected = engine(model, key.first, rows.cases(), progress);
            for (std::size_t k = 0; k < total.counts.size(); ++k) total.counts[k] += expected.counts[k];
            for (std::size_t r = 0; r < rows.size(); ++r) {
                if (expected.log_z[r] == -infinity) {
                    total.note_impossible(rows.origin(r));
                } else {
                    total.log_mass += rows.weight(r) * expected.log_z[r];
                }
            }
            total.complete = false;
            total.exact = total.exact && expected.info.exact;
            total.has_log_z = engine.gives_log_z();
        }
        return total;
    }

private:
    struct Range {
        std::size_t first, count, numbered_from;
    };
    struct Scratch {
        Buffer<std::int32_t> copies, gaps, row;
        Buffer<double> weights;
    };

    /// Points at the block's columns, checks them, and leaves a negative number in `gaps` for each row with one.
    RowBlock inspect(const Model& part, const Cases& cases, Range range, Scratch& scratch) const {
        const std::size_t count = range.count;
        scratch.copies.resize(cases.columns.size() * count);
        scratch.gaps.assign(count, cases.columns.size() < part.num_vars() ? -1 : 0);
        scratch.weights.resize(count);
        bool valid = true;
        for (std::size_t r = 0; r < count; ++r) {
            scratch.weights[r] = cases.weight(range.first + r);
            valid = valid && Model::is_weight(scratch.weights[r]);
        }
        RowBlock block{count, std::vector<const std::int32_t*>(part.num_vars()), scratch.weights.data()};
        std::int32_t *copy = scratch.copies.data(), *gaps = scratch.gaps.data();
        for (const Cases::Column& column : cases.columns) {
            const std::int32_t* cells = column.stride == 1 ? column.states + range.first : copy;
            for (std::size_t r = 0; column.stride != 1 && r < count; ++r) *copy++ = column[range.first + r];
            const auto states = static_cast<std::int32_t>(part.states(column.var));
            valid = valid && FACTORIX_DISPATCH(learn::mark_gaps)(gaps, cells, states, count);
            block.cells[column.var] = cells;
        }
        if (!valid) cases.check(part);
        return block;
    }

    void add_block(const Model& part, const Cases& cases, Range range, std::size_t threads, Scratch& scratch,
                   DistinctRows& kept) {
        const RowBlock block = inspect(part, cases, range, scratch);
        for (const Index i : kept.vars()) {
            for (std::size_t r = 0; counted_.observed[i] == 0 && r < block.rows; ++r) {
                if (block.cells[i][r] >= 0 && block.weights[r] > 0) counted_.observed[i] = 1;
            }
        }
        scratch.row.resize(kept.vars().size());
        double weight = 0;
        bool any_complete = false;
        for (std::size_t r = 0; r < block.rows; ++r) {
            weight += scratch.weights[r];
            if (scratch.gaps[r] >= 0 && !pseudo_) {
                any_complete = true;
            } else if (scratch.weights[r] > 0) {
                for (std::size_t c = 0; c < scratch.row.size(); ++c) scratch.row[c] = block.cells[kept.vars()[c]][r];
                kept.add(scratch.row.data(), std::exchange(scratch.weights[r], 0),
                         range.numbered_from + range.first + r);
            }
        }
        counted_.weight += weight;
        if (any_complete) count_rows(part, block, counted_.counts.data(), threads);
    }

    Model model_;
    Statistics counted_;
    bool pseudo_;
    /// By extent and columns.
    std::map<std::pair<Index, std::vector<Index>>, DistinctRows> kept_;
};

}  // namespace factorix::detail::learn
