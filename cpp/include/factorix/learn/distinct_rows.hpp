// Rows over fixed columns, each kept once, with the sum of its weights.
#pragma once
#include <algorithm>
#include <cstdint>
#include <vector>

#include <factorix/model/cases.hpp>

namespace factorix::detail::learn {

class DistinctRows {
public:
    explicit DistinctRows(std::vector<Index> vars) : vars_(std::move(vars)) {}

    const std::vector<Index>& vars() const { return vars_; }
    std::size_t size() const { return weights_.size(); }
    /// Each row has its cells, a weight, a hash, an origin and about three slots.
    std::size_t bytes() const { return size() * (sizeof(std::int32_t) * vars_.size() + 6 * sizeof(std::uint64_t)); }
    const std::int32_t* row(std::size_t r) const { return cells_.data() + r * vars_.size(); }
    double weight(std::size_t r) const { return weights_[r]; }
    /// The caller's number for the first row that was equal to row r.
    std::size_t origin(std::size_t r) const { return origins_[r]; }

    /// `cells` has a state, or -1, for each of `vars()`.
    void add(const std::int32_t* cells, double weight, std::size_t origin) {
        if (2 * size() >= slots_.size()) grow();
        std::uint64_t hash = 0;
        for (std::size_t c = 0; c < vars_.size(); ++c) {
            hash = ((hash << 5 | hash >> 59) ^ static_cast<std::uint32_t>(cells[c])) * 0x9e3779b97f4a7c15;
        }
        std::size_t slot = home(hash);
        for (; slots_[slot] != empty; slot = (slot + 1) & (slots_.size() - 1)) {
            const std::size_t r = slots_[slot];
            if (hashes_[r] == hash && std::equal(cells, cells + vars_.size(), row(r))) {
                weights_[r] += weight;
                return;
            }
        }
        slots_[slot] = size();
        cells_.insert(cells_.end(), cells, cells + vars_.size());
        hashes_.push_back(hash);
        weights_.push_back(weight);
        origins_.push_back(origin);
    }

    /// A view, valid until the next `add`.
    Cases cases() const {
        Cases view;
        view.rows = size();
        view.weights = weights_.data();
        for (std::size_t c = 0; c < vars_.size(); ++c) {
            view.columns.push_back({vars_[c], cells_.data() + c, static_cast<std::ptrdiff_t>(vars_.size())});
        }
        return view;
    }

private:
    static constexpr std::size_t empty = ~std::size_t{0};

    std::size_t home(std::uint64_t hash) const { return (hash >> 32 ^ hash) & (slots_.size() - 1); }

    void grow() {
        slots_.assign(std::max<std::size_t>(16, 2 * slots_.size()), empty);
        for (std::size_t r = 0; r < size(); ++r) {
            std::size_t slot = home(hashes_[r]);
            while (slots_[slot] != empty) slot = (slot + 1) & (slots_.size() - 1);
            slots_[slot] = r;
        }
    }

    std::vector<Index> vars_;
    std::vector<std::int32_t> cells_;
    std::vector<double> weights_;
    std::vector<std::uint64_t> hashes_;
    std::vector<std::size_t> origins_, slots_;
};

}  // namespace factorix::detail::learn
