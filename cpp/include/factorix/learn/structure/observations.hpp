// Rows laid out for the one question that structure learning asks: for each joint state of a family, how often is each
// other variable in each of its states? The rows are sorted by the family's state, and each row is also kept as a
// vector of indicators, a byte for each state of each variable. Adding those up counts all the variables at once.
#pragma once
#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include <factorix/learn/columns.hpp>
#include <factorix/model/cases.hpp>

namespace factorix::detail::learn {

class Observations {
public:
    static constexpr std::uint16_t gap = 0xffff;

    /// `cases` is checked, and has a column for each variable. Each row counts `unit` times its weight. Rows of weight
    /// 0, and those in which nothing is observed, say nothing and are left out.
    Observations(const Topology& variables, const Cases& cases, MemoryLimit limit, double unit = 1)
        : variables_(variables), unit_(unit) {
        if (cases.rows >= no_index / 2) throw TooLarge("structure is learnt from at most 2^31 rows");
        std::vector<std::int32_t> all_gaps(cases.rows, -1);
        for (const Cases::Column& column : cases.columns) {
            if (states(column.var) >= gap)
                throw TooLarge(concat(variables.name(column.var), " has over 65,534 states"));
            for (std::size_t r = 0; r < cases.rows; ++r) all_gaps[r] &= column[r];
        }
        std::vector<std::uint32_t> kept;
        for (std::uint32_t r = 0; r < cases.rows; ++r) {
            if (all_gaps[r] < 0 || cases.weight(r) == 0) continue;
            kept.push_back(r);
            total_ += unit * cases.weight(r);
            if (cases.weights != nullptr) weights_.push_back(cases.weight(r));
        }
        rows_ = kept.size();
        cells_.resize(rows_ * num_vars());
        has_gaps_.resize(num_vars());
        for (const Cases::Column& column : cases.columns) {
            std::uint16_t* cells = cells_.data() + column.var * rows_;
            for (std::size_t r = 0; r < rows_; ++r) cells[r] = static_cast<std::uint16_t>(column[kept[r]]);
            has_gaps_[column.var] = std::find(cells, cells + rows_, gap) != cells + rows_;
        }
        const bool narrow = width() <= 64 * (num_vars() + std::size_t{1});
        if (weights_.empty() && narrow && limit.allows(2.0 * static_cast<double>(rows_ * width()))) indicate();
    }

    const Topology& variables() const { return variables_; }
    Index num_vars() const { return variables_.num_vars(); }
    State states(Index i) const { return variables_.states(i); }
    std::size_t rows() const { return rows_; }
    const std::uint16_t* column(Index i) const { return cells_.data() + i * rows_; }
    bool has_gaps(Index i) const { return has_gaps_[i]; }
    bool has_gaps() const { return std::find(has_gaps_.begin(), has_gaps_.end(), true) != has_gaps_.end(); }
    /// Empty if all are 1, and then every count is a whole number.
    const std::vector<double>& weights() const { return weights_; }
    double unit() const { return unit_; }
    /// The sample size.
    double total() const { return total_; }
    /// The number of states of all variables, padded.
    std::size_t width() const { return (variables_.total_states() + 63) / 64 * 64; }
    /// Empty where they would not pay.
    const Buffer<std::uint8_t>& indicators() const { return indicators_; }

    /// A family with more joint states than this has far too few rows for each, and is not tried.
    double most_entries() const { return std::clamp(20 * static_cast<double>(rows_), 4096.0, 4194304.0); }

    double joint_states(Span<const Index> vars) const {
        return std::accumulate(vars.begin(), vars.end(), 1.0, [&](double size, Index i) { return size * states(i); });
    }

private:
    void indicate() {
        const std::size_t step = width();
        indicators_.assign(rows_ * step, 0);
        for (std::size_t first = 0; first < rows_; first += 128) {
            for (Index i = 0; i < num_vars(); ++i) {
                const std::uint16_t* cells = column(i);
                std::uint8_t* own = indicators_.data() + variables_.state_offset(i);
                for (std::size_t r = first, last = std::min(rows_, first + 128); r < last; ++r) {
                    if (cells[r] != gap) own[r * step + cells[r]] = 1;
                }
            }
        }
    }

    Topology variables_;
    double unit_, total_ = 0;
    std::size_t rows_ = 0;
    Buffer<std::uint16_t> cells_;
    std::vector<bool> has_gaps_;
    std::vector<double> weights_;
    Buffer<std::uint8_t> indicators_;
};

/// One thread's workspace for counting. Counts are not yet multiplied by the rows' `unit`.
class FamilyCounter {
public:
    explicit FamilyCounter(const Observations& data) : data_(data), ways_(1024) {
        for (std::uint32_t r = 0; r < ways_.size(); ++r) ways_[r] = r % 4;
    }

    /// Sorts the rows by the joint state of the child, which is fastest, and the parents. It leaves out those with a
    /// gap.
    void sort(Index child, Span<const Index> parents) {
        const std::size_t rows = data_.rows();
        states_ = data_.states(child);
        shift_ = 16 * data_.joint_states(parents) * states_ < static_cast<double>(rows) ? 2 : 0;
        keys_.resize(rows);
        for (std::size_t r = 0; r < rows; r += ways_.size()) {
            std::copy_n(ways_.begin(), std::min(ways_.size(), rows - r), &keys_[r]);
        }
        if (shift_ == 0) std::fill(keys_.begin(), keys_.end(), 0);
        std::uint32_t size = 1;
        for (std::size_t k = 0; k <= parents.size(); ++k) {
            const Index i = k == 0 ? child : parents[k - 1];
            FACTORIX_DISPATCH(learn::add_scaled<std::uint16_t>)(keys_.data(), data_.column(i), size << shift_, rows);
            size *= data_.states(i);
        }
        set_aside_gaps(child, size << shift_);
        for (const Index i : parents) set_aside_gaps(i, size << shift_);
        sort_by_key(size);
    }

    /// The count of each joint state.
    const std::vector<double>& family() const { return family_; }

    /// Calls `visit(counts)` for each joint state of the parents that occurs. `counts[x * width + state_offset(z) + s]`
    /// is that of the child at x and the variable z, one of `others`, at s.
    template <class Visit>
    void each_stratum(Span<const Index> others, const Visit& visit) {
        const std::size_t width = data_.width();
        joint_.resize(states_ * width);
        for (std::size_t first = 0; first < family_.size(); first += states_) {
            if (begin_[first] == begin_[first + states_]) continue;
            for (State x = 0; x < states_; ++x) count_others(first + x, others, &joint_[x * width]);
            visit(joint_.data());
        }
    }

private:
    void set_aside_gaps(Index i, std::uint32_t key) {
        if (!data_.has_gaps(i)) return;
        for (std::size_t r = 0; r < keys_.size(); ++r)
            keys_[r] = data_.column(i)[r] == Observations::gap ? key : keys_[r];
    }

    /// A counting sort. Neighbouring rows often have the same key, so each of four takes its own cursor.
    void sort_by_key(std::size_t size) {
        const std::size_t rows = keys_.size();
        cursors_.assign((size + 1) << shift_, 0);
        order_.resize(rows);
        std::uint32_t *cursors = cursors_.data(), *keys = keys_.data(), *order = order_.data();
#pragma GCC unroll 4
        for (std::size_t r = 0; r < rows; ++r) ++cursors[keys[r]];
        std::exclusive_scan(cursors_.begin(), cursors_.end(), cursors_.begin(), 0U);
        begin_.resize(size + 1);
        for (std::size_t key = 0; key <= size; ++key) begin_[key] = cursors[key << shift_];
#pragma GCC unroll 4
        for (std::uint32_t r = 0; r < rows; ++r) order[cursors[keys[r]]++] = r;
        family_.resize(size);
        const std::vector<double>& weights = data_.weights();
        for (std::size_t key = 0; key < size; ++key) {
            family_[key] = weights.empty() ? begin_[key + 1] - begin_[key] : 0;
            for (std::size_t k = begin_[key]; !weights.empty() && k < begin_[key + 1]; ++k)
                family_[key] += weights[order[k]];
        }
    }

    void count_others(std::size_t key, Span<const Index> others, double* counts) {
        const std::size_t width = data_.width();
        const Span<const std::uint32_t> rows(order_.data() + begin_[key], begin_[key + 1] - begin_[key]);
        if (!data_.indicators().empty() && 64 * others.size() >= width) {
            sums_.assign(width, 0);
            FACTORIX_DISPATCH(learn::sum_rows)(data_.indicators().data(), width, rows.data(), rows.size(),
                                               sums_.data());
            return void(std::copy(sums_.begin(), sums_.end(), counts));
        }
        const double* weights = data_.weights().empty() ? nullptr : data_.weights().data();
        for (const Index z : others) {
            double* own = counts + data_.variables().state_offset(z);
            std::fill_n(own, data_.states(z), 0.0);
            const std::uint16_t* cells = data_.column(z);
            for (const std::uint32_t r : rows) {
                if (cells[r] != Observations::gap) own[cells[r]] += weights != nullptr ? weights[r] : 1;
            }
        }
    }

    const Observations& data_;
    State states_ = 1;
    /// A key is the joint state, shifted left by this to make room for one of `ways_`: 0, 1, 2, 3, 0, ...
    unsigned shift_ = 0;
    std::vector<std::uint32_t> ways_;
    Buffer<std::uint32_t> keys_, cursors_, begin_, order_;
    std::vector<std::int32_t> sums_;
    std::vector<double> family_, joint_;
};

}  // namespace factorix::detail::learn
