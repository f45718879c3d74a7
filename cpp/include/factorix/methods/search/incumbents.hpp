// The best assignments found so far.
#pragma once
#include <iterator>
#include <set>
#include <utility>
#include <vector>

#include <factorix/infer/answers.hpp>
#include <factorix/scores/score_model.hpp>

namespace factorix::detail {

class Incumbents {
public:
    explicit Incumbents(std::size_t count) : count_(count) {}

    std::size_t count() const { return count_; }
    double best_score() const { return entries_.empty() ? -infinity : -entries_.begin()->first; }
    /// There must be one.
    const Assignment& best() const { return entries_.begin()->second; }
    const char* best_method() const { return method_; }

    /// Nothing that scores this or less need be looked at.
    double cutoff() const {
        if (entries_.size() < count_) return -infinity;
        const double last = -entries_.rbegin()->first;
        return last + rounding_of(last);
    }

    /// `score` must always be the same for the same `x`. `method` is a string literal.
    void offer(Assignment x, double score, const char* method) {
        if (score == -infinity || (entries_.size() == count_ && score <= -entries_.rbegin()->first)) return;
        if (score > best_score()) method_ = method;
        entries_.emplace(-score, std::move(x));
        if (entries_.size() > count_) entries_.erase(std::prev(entries_.end()));
    }

    /// Best first. `bound` is at least the score of every assignment that was not offered and is above the cutoff.
    std::vector<Optimum> ranked(double bound, RunInfo info) const {
        std::vector<Optimum> out;
        info.method = method_;
        for (const auto& [loss, x] : entries_) {
            const bool proved = bound <= -loss + rounding_of(loss);
            out.push_back({info, x, -loss, proved ? -loss : bound + rounding_of(bound), proved, nullptr});
            out.back().info.exact = proved;
            out.back().info.converged = proved || info.converged;
        }
        return out;
    }

private:
    std::size_t count_;
    std::set<std::pair<double, Assignment>> entries_;  // by minus the score
    const char* method_ = "";
};

}  // namespace factorix::detail
