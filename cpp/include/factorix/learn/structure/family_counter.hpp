// The one question that structure learning asks: for each joint state of a family, how often is each other variable in
// each of its states? The cache of counts answers it for small families. For the others, the rows are sorted by the
// family's state.
#pragma once
#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include <factorix/learn/structure/observations.hpp>

namespace factorix::detail::learn {

/// One thread's workspace for counting. Counts are not yet multiplied by the rows' `unit`.
class FamilyCounter {
public:
    explicit FamilyCounter(const Observations& data) : data_(data) {}

    /// Counts the joint states of the child, which is fastest, and the parents. It leaves out the rows with a gap among
    /// them, and those in which an experiment set the child.
    void count(Index child, Span<const Index> parents) {
        states_ = data_.states(child);
        vars_.assign(1, child);
        vars_.insert(vars_.end(), parents.begin(), parents.end());
        cached_ = suits_cache();
        if (cached_) {
            look_up(child);
        } else {
            sort(child, parents);
        }
    }

    /// The count of each joint state.
    const std::vector<double>& family() const { return family_; }

    /// Calls `visit(counts)` for each joint state of the parents that occurs. `counts[x * width + state_offset(z) + s]`
    /// is that of the child at x and the variable z, one of `others`, at s. They are integers or doubles.
    template <class Visit>
    void each_stratum(Span<const Index> others, const Visit& visit) {
        const std::size_t width = data_.width();
        if (!cached_) joint_.resize(states_ * width);
        for (std::size_t first = 0; first < family_.size(); first += states_) {
            if (std::all_of(&family_[first], &family_[first] + states_, [](double n) { return n == 0; })) continue;
            if (cached_) {
                visit(&table_[places_[first]]);
                continue;
            }
            for (State x = 0; x < states_; ++x) count_others(first + x, others, &joint_[x * width]);
            visit(joint_.data());
        }
    }

private:
    /// The cache makes a dense table, so that must be small, and not mostly empty.
    bool suits_cache() const {
        constexpr double always_cells = 256, most_cells = 4096, most_entries = 1 << 22, least_rows_per_cell = 4;
        if (data_.cache(vars_[0]) == nullptr || vars_.size() > CountCache::most_vars) return false;
        double cells = 1;
        for (const Index i : vars_) cells *= data_.index()->levels(i);
        const double filled = static_cast<double>(data_.rows()) / least_rows_per_cell;
        return cells <= std::clamp(filled, always_cells, most_cells) &&
               cells * static_cast<double>(data_.width()) <= most_entries;
    }

    void look_up(Index child) {
        data_.cache(child)->count(vars_, table_, workspace_);
        places_.assign(1, 0);
        std::size_t stride = data_.width();
        for (const Index i : vars_) {
            const std::size_t before = places_.size();
            for (std::size_t k = 0; k < before * (data_.states(i) - 1); ++k) places_.push_back(places_[k] + stride);
            stride *= data_.index()->levels(i);
        }
        family_.resize(places_.size());
        const std::int32_t* own = &table_[data_.variables().state_offset(child)];
        for (std::size_t first = 0; first < places_.size(); first += states_) {
            for (State x = 0; x < states_; ++x) family_[first + x] = own[places_[first + x] + x];
        }
    }

    void sort(Index child, Span<const Index> parents) {
        const std::size_t rows = data_.rows();
        for (std::uint32_t r = 0; ways_.size() < 1024; ++r) ways_.push_back(r % 4);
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
        for (const std::size_t r : data_.set_by_experiment(child)) keys_[r] = size << shift_;
        sort_by_key(size);
    }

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
        if (data_.index() != nullptr && data_.weights().empty() && 64 * others.size() >= width) {
            sums_.assign(width, 0);
            FACTORIX_DISPATCH(learn::sum_rows)(data_.index()->indicators(), width, rows.data(), rows.size(), 1,
                                               sums_.data());
            std::copy(sums_.begin(), sums_.end(), counts);
            return;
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
    std::vector<Index> vars_;
    bool cached_ = false;
    CountCache::Workspace workspace_;
    /// What the cache gave, and where each joint state is in it.
    Buffer<std::int32_t> table_;
    std::vector<std::size_t> places_;
    /// A key is the joint state, shifted left by this to make room for one of `ways_`: 0, 1, 2, 3, 0, ...
    unsigned shift_ = 0;
    std::vector<std::uint32_t> ways_;
    Buffer<std::uint32_t> keys_, cursors_, begin_, order_;
    std::vector<std::int32_t> sums_;
    std::vector<double> family_, joint_;
};

}  // namespace factorix::detail::learn
