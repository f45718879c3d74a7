// Limited-memory BFGS for a smooth objective to be maximised, with a backtracking line search.
// D. Liu and J. Nocedal, "On the limited memory BFGS method for large scale optimization", Math. Programming 45, 1989.
#pragma once
#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include <factorix/support/memory.hpp>
#include <factorix/support/progress.hpp>

namespace factorix::detail::learn {

struct LbfgsPoint {
    std::vector<double> x, gradient;
    /// Empty where only the gradient can be had.
    std::optional<double> value;
    /// How far rounding may have put the value out.
    double rounding = 0;
};

class Lbfgs {
public:
    using Objective = std::function<LbfgsPoint(std::vector<double>)>;

    /// `scales` estimates the inverse curvature along each axis.
    Lbfgs(Objective objective, LbfgsPoint start, std::vector<double> scales, MemoryLimit limit)
        : objective_(std::move(objective)), point_(std::move(start)), scales_(std::move(scales)) {
        // The history may have half of the limit. Liu and Nocedal find that as few as three pairs serve.
        while (memory_ > 3 && !limit.allows(2.0 * static_cast<double>(memory_ * 2 * sizeof(double) * scales_.size())))
            --memory_;
    }

    const LbfgsPoint& point() const { return point_; }

    /// Moves to a better point, which is the last that was evaluated. Returns false if there is none along the way.
    bool step() {
        if (!point_.value) return blind_step();
        if (search(direction())) return true;
        if (history_.empty()) return false;
        history_.clear();
        return search(direction());
    }

private:
    using Vector = std::vector<double>;
    struct Change {
        Vector s, y;       ///< The change in x, and minus that in the gradient.
        double curvature;  ///< s . y
    };
    /// The weights are logarithms, and a quadratic model of the objective holds only over a few nats.
    static constexpr double longest_move = 4;

    static double dot(const Vector& a, const Vector& b) {
        return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
    }
    static Vector sum(Vector a, double scale, const Vector& b) {
        for (std::size_t k = 0; k < a.size(); ++k) a[k] += scale * b[k];
        return a;
    }
    Vector scaled(Vector a, double scale) const {
        for (std::size_t k = 0; k < a.size(); ++k) a[k] *= scale * scales_[k];
        return a;
    }
    static double largest(const Vector& a) {
        return std::accumulate(a.begin(), a.end(), 0.0,
                               [](double most, double x) { return std::max(most, std::abs(x)); });
    }

    Vector direction() const {
        Vector q = point_.gradient, shares(history_.size());
        for (std::size_t h = history_.size(); h-- > 0;) {
            shares[h] = dot(history_[h].s, q) / history_[h].curvature;
            q = sum(std::move(q), -shares[h], history_[h].y);
        }
        const Change* last = history_.empty() ? nullptr : &history_.back();
        q = scaled(std::move(q), last != nullptr ? last->curvature / dot(last->y, scaled(last->y, 1)) : 1);
        for (std::size_t h = 0; h < history_.size(); ++h) {
            const double share = shares[h] - dot(history_[h].y, q) / history_[h].curvature;
            q = sum(std::move(q), share, history_[h].s);
        }
        return q;
    }

    /// Backtracks until Armijo's condition holds. Where the objective is still linear, as it is far from the optimum
    /// of a steep model, it goes further instead, and then bisects (Nocedal and Wright, "Numerical Optimization", 3.1).
    bool search(const Vector& way) {
        constexpr double sufficient_gain = 1e-4, linear = 0.999, shrink = 0.4, stretch = 4;
        constexpr double least_curvature = 1e-10;              // below this, y is rounding error
        constexpr int most_backtracks = 20, most_tries = 100;  // to 1e-8 of the first length; to 1e15 and back
        const double slope = dot(way, point_.gradient);
        double length = std::min(1.0, longest_move / largest(way)), too_short = 0, too_long = infinity;
        for (int tries = 0; slope > 0 && tries < (too_short > 0 ? most_tries : most_backtracks); ++tries) {
            LbfgsPoint next = objective_(sum(point_.x, length, way));
            const double next_slope = dot(way, next.gradient);
            // Where rounding hides the gain, a slope that has halved shows it.
            const bool gains = next.value > *point_.value + sufficient_gain * length * slope ||
                               (next.value > *point_.value - next.rounding && 2 * std::abs(next_slope) < slope);
            if (!gains || next_slope > linear * slope) {
                (gains ? too_short : too_long) = length;
                length = too_short == 0 ? shrink * length : std::min(stretch * too_short, (too_short + too_long) / 2);
                continue;
            }
            Change change{sum(next.x, -1, point_.x), sum(point_.gradient, -1, next.gradient), 0};
            change.curvature = dot(change.s, change.y);
            if (change.curvature > least_curvature * length * slope) history_.push_back(std::move(change));
            if (history_.size() > memory_) history_.pop_front();
            point_ = std::move(next);
            return true;
        }
        if (too_short > 0) point_ = objective_(sum(point_.x, too_short, way));
        return too_short > 0;
    }

    /// Plain ascent, whose rate shrinks whenever the gradient turns back, so that noise in it averages out.
    bool blind_step() {
        const Vector way = scaled(point_.gradient, 1);
        LbfgsPoint next = objective_(sum(point_.x, std::min(rate_, 1 / largest(way)), way));
        constexpr double brake = 0.7, boost = 1.05;  // in pure noise, where half the steps turn back, the rate falls
        rate_ *= dot(way, next.gradient) < 0 ? brake : boost;
        point_ = std::move(next);
        return true;
    }

    Objective objective_;
    LbfgsPoint point_;
    Vector scales_;
    std::deque<Change> history_;
    std::size_t memory_ = 20;
    /// A share of the Newton step, small enough for weights that overlap.
    double rate_ = 0.25;
};

}  // namespace factorix::detail::learn
