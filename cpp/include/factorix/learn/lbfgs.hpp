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

namespace factorix::detail::learn {

struct LbfgsPoint {
    std::vector<double> x, gradient;
    /// Empty where only the gradient can be had.
    std::optional<double> value;
};

class Lbfgs {
public:
    using Objective = std::function<LbfgsPoint(std::vector<double>)>;

    /// `scales` estimates the inverse curvature along each axis.
    Lbfgs(Objective objective, LbfgsPoint start, std::vector<double> scales)
        : objective_(std::move(objective)), point_(std::move(start)), scales_(std::move(scales)) {}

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
        Vector moved, flattened;  ///< The change in x, and minus that in the gradient.
        double curvature;
    };
    static constexpr std::size_t memory = 20;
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
            shares[h] = dot(history_[h].moved, q) / history_[h].curvature;
            q = sum(std::move(q), -shares[h], history_[h].flattened);
        }
        const Change* last = history_.empty() ? nullptr : &history_.back();
        q = scaled(std::move(q),
                   last != nullptr ? last->curvature / dot(last->flattened, scaled(last->flattened, 1)) : 1);
        for (std::size_t h = 0; h < history_.size(); ++h) {
            const double share = shares[h] - dot(history_[h].flattened, q) / history_[h].curvature;
            q = sum(std::move(q), share, history_[h].moved);
        }
        return q;
    }

    bool search(const Vector& way) {
        const double slope = dot(way, point_.gradient);
        double length = std::min(1.0, longest_move / largest(way));
        for (int tries = 0; slope > 0 && tries < 20; ++tries, length *= 0.4) {
            LbfgsPoint next = objective_(sum(point_.x, length, way));
            if (!(next.value > *point_.value + 1e-4 * length * slope)) continue;
            Change change{sum(next.x, -1, point_.x), sum(point_.gradient, -1, next.gradient), 0};
            change.curvature = dot(change.moved, change.flattened);
            if (change.curvature > 1e-10 * length * slope) history_.push_back(std::move(change));
            if (history_.size() > memory) history_.pop_front();
            point_ = std::move(next);
            return true;
        }
        return false;
    }

    /// Plain ascent, whose rate shrinks whenever the gradient turns back, so that noise in it averages out.
    bool blind_step() {
        const Vector way = scaled(point_.gradient, 1);
        LbfgsPoint next = objective_(sum(point_.x, std::min(rate_, 1 / largest(way)), way));
        rate_ *= dot(way, next.gradient) < 0 ? 0.7 : 1.05;
        point_ = std::move(next);
        return true;
    }

    Objective objective_;
    LbfgsPoint point_;
    Vector scales_;
    std::deque<Change> history_;
    double rate_ = 0.25;
};

}  // namespace factorix::detail::learn
