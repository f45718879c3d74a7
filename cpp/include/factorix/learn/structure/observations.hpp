// The rows that a structure is learnt from, with their weights.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <numeric>
#include <vector>

#include <factorix/learn/options.hpp>
#include <factorix/learn/structure/count_cache.hpp>

namespace factorix::detail::learn {

/// Copies share the cells.
class Observations {
public:
    static constexpr std::uint16_t gap = 0xffff;

    /// All but the cells of `cases` and `interventions` is checked, and there is a column for each variable. Each row
    /// counts `unit` times its weight. Rows of weight 0, and those in which nothing is observed, say nothing and are
    /// left out. Only a search, which counts many families with every other variable, repays being `indexed`.
    Observations(const Topology& variables, const Cases& cases, const Interventions& interventions,
                 const CommonOptions& common, double unit = 1, bool indexed = true)
        : variables_(variables),
          limit_(common.memory_limit),
          unit_(unit),
          has_gaps_(num_vars()),
          interventions_(num_vars()) {
        if (cases.rows >= no_index / 2) throw TooLarge("structure is learnt from at most 2^31 rows");
        std::vector<std::int32_t> gaps(cases.rows), copied;
        std::vector<std::uint8_t> has_cell(cases.rows, 0);
        bool all_have_cells = false;
        auto cells = std::make_shared<Buffer<std::uint16_t>>(cases.rows * num_vars());
        for (const Cases::Column& column : cases.columns) {
            if (states(column.var) >= gap)
                throw TooLarge(concat(variables.name(column.var), " has over 65,534 states"));
            copied.resize(column.stride == 1 ? 0 : cases.rows);
            for (std::size_t r = 0; r < copied.size(); ++r) copied[r] = column[r];
            const std::int32_t* given = column.stride == 1 ? column.states : copied.data();
            const auto count = static_cast<std::int32_t>(states(column.var));
            if (!FACTORIX_DISPATCH(learn::mark_gaps)(gaps.data(), given, count, cases.rows)) cases.check(variables);
            FACTORIX_DISPATCH(learn::narrow_cells)(cells->data() + column.var * cases.rows, given, cases.rows);
            if (all_have_cells) continue;
            for (std::size_t r = 0; r < cases.rows; ++r) has_cell[r] |= given[r] >= 0 ? 1 : 0;
            all_have_cells = std::find(has_cell.begin(), has_cell.end(), 0) == has_cell.end();
        }
        std::vector<std::size_t> kept;
        kept.reserve(cases.rows);
        std::vector<double> weights;
        for (std::size_t r = 0; r < cases.rows; ++r) {
            if (has_cell[r] == 0 || cases.weight(r) == 0) continue;
            kept.push_back(r);
            if (cases.weights != nullptr) weights.push_back(cases.weight(r));
        }
        rows_ = kept.size();
        for (Index i = 0; rows_ < cases.rows && i < num_vars(); ++i) {
            for (std::size_t r = 0; r < rows_; ++r) (*cells)[i * rows_ + r] = (*cells)[i * cases.rows + kept[r]];
        }
        cells_ = std::move(cells);
        const bool any_gap = std::any_of(gaps.begin(), gaps.end(), [](std::int32_t mark) { return mark < 0; });
        for (Index i = 0; any_gap && i < num_vars(); ++i)
            has_gaps_[i] = std::find(column(i), column(i) + rows_, gap) != column(i) + rows_;
        for (std::size_t i = 0; i < interventions.size(); ++i) {
            for (const std::size_t r : interventions[i]) {
                const auto place = std::lower_bound(kept.begin(), kept.end(), r);
                if (place != kept.end() && *place == r)
                    interventions_[i].push_back(static_cast<std::size_t>(place - kept.begin()));
            }
        }
        const bool narrow = width() <= 64 * (num_vars() + std::size_t{1});  // else most of each sum would be zeros
        if (indexed && narrow && limit_.allows(2.0 * static_cast<double>(rows_ * width())))
            index_ = std::make_shared<const RowIndex>(variables, cells_->data(), rows_, has_gaps_, common.threads);
        weigh(std::move(weights));
    }

    /// The same rows with other weights, which may be 0.
    Observations reweighted(std::vector<double> weights) const {
        Observations other = *this;
        other.weigh(std::move(weights));
        return other;
    }

    const Topology& variables() const { return variables_; }
    Index num_vars() const { return variables_.num_vars(); }
    State states(Index i) const { return variables_.states(i); }
    std::size_t rows() const { return rows_; }
    const std::uint16_t* column(Index i) const { return cells_->data() + i * rows_; }
    bool has_gaps(Index i) const { return has_gaps_[i]; }
    bool has_gaps() const { return std::find(has_gaps_.begin(), has_gaps_.end(), true) != has_gaps_.end(); }
    /// The rows, in order, that say nothing of how variable i depends on its parents.
    const std::vector<std::size_t>& set_by_experiment(Index i) const { return interventions_[i]; }
    /// Empty if all are 1.
    const std::vector<double>& weights() const { return weights_; }
    /// Whether every count is a whole number that fits in 32 bits.
    bool whole() const { return whole_; }
    double unit() const { return unit_; }
    /// The sample size.
    double total() const { return total_; }
    std::size_t width() const { return RowIndex::width_of(variables_); }
    /// Null where it would not pay.
    const RowIndex* index() const { return index_.get(); }
    /// The counts for the families of a child. Null without an index, or if subtracting counts would round them.
    CountCache* cache(Index child) const { return caches_[child].get(); }

    /// A family with more joint states than this has far too few rows for each, and is not tried.
    double most_entries() const { return std::clamp(20 * static_cast<double>(rows_), 4096.0, 4194304.0); }

    double joint_states(Span<const Index> vars) const {
        return std::accumulate(vars.begin(), vars.end(), 1.0, [&](double size, Index i) { return size * states(i); });
    }

private:
    void weigh(std::vector<double> weights) {
        weights_ = std::move(weights);
        const double sum =
            weights_.empty() ? static_cast<double>(rows_) : std::accumulate(weights_.begin(), weights_.end(), 0.0);
        total_ = unit_ * sum;
        whole_ =
            sum <= std::numeric_limits<std::int32_t>::max() &&
            std::all_of(weights_.begin(), weights_.end(), [](double w) { return w == static_cast<std::int32_t>(w); });
        caches_.assign(num_vars(), nullptr);
        if (!index_ || !whole_) return;
        constexpr double usual_bytes = 128e6;  // a search seldom comes back to a set that is older than this holds
        double bytes = limit_.bytes > 0 ? std::min(usual_bytes, limit_.bytes / 8) : usual_bytes;
        const auto is_set = [](const std::vector<std::size_t>& rows) { return !rows.empty(); };
        bytes /= 1 + static_cast<double>(std::count_if(interventions_.begin(), interventions_.end(), is_set));
        const auto cache_without = [&](Span<const std::size_t> left_out) {
            return std::make_shared<CountCache>(index_, rows_, weights_, left_out, bytes);
        };
        caches_.assign(num_vars(), cache_without({}));
        for (Index i = 0; i < num_vars(); ++i) {
            if (is_set(interventions_[i])) caches_[i] = cache_without(interventions_[i]);
        }
    }

    Topology variables_;
    MemoryLimit limit_;
    double unit_, total_ = 0;
    std::size_t rows_ = 0;
    bool whole_ = true;
    std::shared_ptr<const Buffer<std::uint16_t>> cells_;
    std::vector<bool> has_gaps_;
    Interventions interventions_;
    std::vector<double> weights_;
    std::shared_ptr<const RowIndex> index_;
    std::vector<std::shared_ptr<CountCache>> caches_;
};

}  // namespace factorix::detail::learn
