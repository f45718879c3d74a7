// The writable tables behind a FactorGraph, which its engines watch. Until a view is handed out there is only the
// immutable Model. After that, views point into a private copy, and each run compares the tables that have been
// viewed with the Model, which is replaced if they differ.
#pragma once
#include <cstring>
#include <memory>
#include <mutex>
#include <vector>

#include <factorix/model/model.hpp>

namespace factorix::detail {

class LiveModel {
public:
    explicit LiveModel(Model model) : model_(std::move(model)) {}

    /// The tables as they stand. Throws `InvalidInput` if something unusable was written.
    Model snapshot() {
        const std::lock_guard lock(mutex_);
        for (const Index t : viewed_) {
            const std::size_t start = model_.table_offset(t), bytes = model_.table_length(t) * sizeof(double);
            if (std::memcmp(&(*live_)[start], &model_.numbers()[start], bytes) == 0) continue;
            model_ = Model(model_, *live_);
            break;
        }
        return model_;
    }

    /// A copy of factor f as it stands, unchecked. Unlike a snapshot, it costs no more than that one table.
    Factor factor(Index f) {
        const std::lock_guard lock(mutex_);
        if (!live_) return model_.factor(f);
        return model_.factor(f, {live_->data() + model_.table_offset(model_.table_id(f)), model_.table(f).size()});
    }

    /// Table t, writable and valid for as long as this object lives.
    Span<double> view(Index t) {
        const std::lock_guard lock(mutex_);
        if (!live_) {
            live_ = std::make_unique<Buffer<double>>(model_.numbers());
            is_viewed_.resize(model_.num_tables());
        }
        if (!is_viewed_[t]) viewed_.push_back(t);
        is_viewed_[t] = true;
        return {live_->data() + model_.table_offset(t), model_.table_length(t)};
    }

private:
    std::mutex mutex_;
    Model model_;
    std::unique_ptr<Buffer<double>> live_;
    std::vector<Index> viewed_;
    std::vector<bool> is_viewed_;
};

}  // namespace factorix::detail
