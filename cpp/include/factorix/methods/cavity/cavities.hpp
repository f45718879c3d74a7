// The cavity of variable i is the model with every factor that contains i replaced by ones. Any method with an
// estimate Z(.) under clamping gives the distribution of i's neighbours there:
//     joint          P(x)        ~ Z(x)                                                one case for each joint state
//     pairs, exact   P(x_j, x_k) ~ Z(x_j, x_k)                                         one for each state of each pair
//     pairs, cheap   P(x_j, x_k) ~ sqrt(Z(x_j) b_k(x_k | x_j) Z(x_k) b_j(x_j | x_k))   one for each state
// The cases of a cavity go to the method as one batch, so that it can put them side by side in vector lanes.
#pragma once
#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include <factorix/graph/independence.hpp>
#include <factorix/infer/batch.hpp>
#include <factorix/infer/inner.hpp>
#include <factorix/infer/log_tables.hpp>
#include <factorix/scores/logs.hpp>
#include <factorix/support/threads.hpp>

namespace factorix::detail {

/// Shifts logarithms so that their largest is 0. Throws `ImpossibleEvidence` if every weight is 0.
inline void subtract_largest(Span<double> logs) {
    const double most = peak_of(logs);
    if (most == -infinity) throw ImpossibleEvidence();
    for (double& entry : logs) entry -= most;
}

/// The logarithm of an unnormalised distribution of two neighbours, given by their places; the first is fastest.
struct PairTable {
    std::size_t first, second;
    std::vector<double> logs;
};

class Cavity {
public:
    Cavity(SolverPtr solver, Span<const Index> neighbours, const Progress& progress)
        : solver_(std::move(solver)),
          neighbours_(neighbours),
          axes_(solver_->model().vars_at(neighbours)),
          progress_(progress) {}

    const Model& model() const { return solver_->model(); }
    Span<const Index> neighbours() const { return neighbours_; }
    /// Whether every run so far has converged.
    bool converged() const { return converged_; }
    void note_converged(bool converged) { converged_ = converged_ && converged; }

    /// A run with nothing clamped.
    BeliefsPtr beliefs() {
        BeliefsPtr found = solver_->marginals(inner_request(*solver_, {}, nullptr, progress_));
        check_time();
        note_converged(found->info.converged);
        return found;
    }

    /// log Z for each joint state of the neighbours, the first fastest.
    std::vector<double> joint() {
        constexpr std::size_t most_rows = 1024;  // fills every lane and thread, and bounds the memory of a batch
        std::vector<double> logs;
        Assignment x(axes_.size());
        for (bool more = true; more;) {
            std::copy(x.begin(), x.end(), new_case());
            more = next_state(axes_, x.data());
            if (more && cells_.size() < most_rows * axes_.size()) continue;
            const BatchBeliefs batch = run({});
            logs.insert(logs.end(), batch.log_z.begin(), batch.log_z.end());
        }
        return logs;
    }

    std::vector<PairTable> exact_pairs() {
        std::vector<PairTable> pairs = blank_pairs();
        for (const PairTable& pair : pairs) {
            for (std::size_t at = 0; at < pair.logs.size(); ++at) {
                std::int32_t* row = new_case();
                row[pair.first] = static_cast<std::int32_t>(at % axes_[pair.first].states);
                row[pair.second] = static_cast<std::int32_t>(at / axes_[pair.first].states);
            }
        }
        if (pairs.empty()) return pairs;
        const BatchBeliefs batch = run({});
        const double* log_z = batch.log_z.data();
        for (PairTable& pair : pairs) {
            for (double& entry : pair.logs) entry = *log_z++;
        }
        return pairs;
    }

    std::vector<PairTable> cheap_pairs() {
        std::vector<PairTable> pairs = blank_pairs();
        if (pairs.empty()) return pairs;
        std::vector<std::size_t> first_row{0};
        for (std::size_t j = 0; j < axes_.size(); ++j) {
            for (State s = 0; s < axes_[j].states; ++s) new_case()[j] = static_cast<std::int32_t>(s);
            first_row.push_back(first_row.back() + axes_[j].states);
        }
        const BatchBeliefs batch = run(neighbours_.to_vector());
        bool underflowed = false;
        const auto one_way = [&](std::size_t j, State s, std::size_t k, State t) {
            const std::size_t row = first_row[j] + s;
            const double belief = batch.column(neighbours_[k], t)[row];
            underflowed = underflowed || (belief < tiny_belief &&
                                          std::min(batch.log_z[row], batch.log_z[first_row[k] + t]) > -infinity);
            return batch.log_z[row] + std::log(belief);
        };
        for (auto& [j, k, logs] : pairs) {
            double* entry = logs.data();
            for (State t = 0; t < axes_[k].states; ++t) {
                for (State s = 0; s < axes_[j].states; ++s) *entry++ = (one_way(j, s, k, t) + one_way(k, t, j, s)) / 2;
            }
        }
        return underflowed ? exact_pairs() : pairs;  // only log Z tells a zero from a belief too small to hold
    }

    /// The logarithm of the product of `pairs`, for each joint state of the neighbours.
    std::vector<double> product(const std::vector<PairTable>& pairs) const {
        std::vector<double> logs(table_size(axes_)), spread(logs.size());
        for (const auto& [j, k, table] : pairs) {
            rearrange(table.data(), std::vector<Var>{axes_[j], axes_[k]}, spread.data(), axes_);
            for (std::size_t at = 0; at < logs.size(); ++at) logs[at] += spread[at];
            check_time();
        }
        return logs;
    }

private:
    void check_time() const {
        if (progress_.out_of_time()) throw OutOfTime("the time limit was reached in a cavity");
    }

    std::vector<PairTable> blank_pairs() const {
        std::vector<PairTable> pairs;
        for (std::size_t j = 0; j < axes_.size(); ++j) {
            for (std::size_t k = j + 1; k < axes_.size(); ++k) {
                pairs.push_back({j, k, std::vector<double>(std::size_t{axes_[j].states} * axes_[k].states)});
            }
        }
        return pairs;
    }

    /// Adds a case with nothing clamped, and returns its cell for each neighbour.
    std::int32_t* new_case() {
        cells_.resize(cells_.size() + axes_.size(), -1);
        return &cells_[cells_.size() - axes_.size()];
    }

    /// Runs the cases that were added, and forgets them.
    BatchBeliefs run(std::vector<Index> query) {
        Cases cases;
        cases.rows = cells_.size() / axes_.size();
        for (std::size_t j = 0; j < axes_.size(); ++j) {
            cases.columns.push_back({neighbours_[j], &cells_[j], static_cast<std::ptrdiff_t>(axes_.size())});
        }
        Request request = inner_request(*solver_, {}, nullptr, progress_);
        request.query = std::move(query);
        BatchBeliefs batch = batch_marginals(*solver_, cases, request);
        check_time();
        if (!batch.has_log_z) throw Unsupported("the method run on cavities gives no log Z with these options");
        for (std::size_t row = 0; row < cases.rows; ++row) {
            note_converged(batch.converged[row] != 0 || batch.log_z[row] == -infinity);
        }
        cells_.clear();
        return batch;
    }

    SolverPtr solver_;
    Span<const Index> neighbours_;
    std::vector<Var> axes_;
    Progress progress_;
    std::vector<std::int32_t> cells_;
    bool converged_ = true;
};

/// Calls `visit(i, cavity)`, on many threads, for each variable with at least `fewest` neighbours. The factors of
/// `model` own their tables. A fifth of the time left is kept for the caller, and cavities that do not fit in the rest
/// are skipped. Returns whether all were visited and all their runs converged.
template <class Visit>
bool each_cavity(const Model& model, const IndexLists& neighbours, std::size_t fewest, const InnerMethod& method,
                 std::size_t threads, const Progress& progress, const Visit& visit) {
    const Progress share = progress.within(0.8 * progress.seconds_left());
    std::atomic<bool> complete{true};
    SolverPtr whole;
    try {
        whole = method.plan(model, share);  // the cavities keep this plan where the method can
    } catch (const OutOfTime&) {
        if (!has_deadline(share)) throw;
        return false;
    }
    const auto run_one = [&](std::size_t task, std::size_t /*worker*/) {
        const auto i = static_cast<Index>(task);
        if (neighbours[i].size() < fewest || share.out_of_time()) return;
        progress.report("cavities", i, model.num_vars());
        try {
            Buffer<double> numbers = model.numbers();
            for (const Index f : model.factors_of(i))
                std::fill_n(&numbers[model.table_offset(f)], model.table_length(f), model.in_logs(f) ? 0 : 1);
            Cavity cavity(method.retabled(*whole, Model(model, std::move(numbers)), share), neighbours[i], share);
            visit(i, cavity);
            if (!cavity.converged()) complete = false;
        } catch (const OutOfTime&) {
            if (!has_deadline(share)) throw;
            complete = false;
        }
    };
    parallel_for(model.num_vars(), threads, run_one, progress);
    return complete && !share.out_of_time();
}

}  // namespace factorix::detail
