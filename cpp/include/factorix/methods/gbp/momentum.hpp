// Where variables are strongly correlated the free energy is nearly flat, and the double loop crawls along it. A few
// sweeps damp every other mode, so they are taken as one step of Nesterov's method, which restarts when it overshoots.
// Unlike a secant method, it cannot settle on a saddle.
// B. O'Donoghue and E. Candes, "Adaptive restart for accelerated gradient schemes", Found. Comput. Math. 15, 2015.
#pragma once
#include <algorithm>
#include <cmath>

#include <factorix/methods/gbp/run.hpp>

namespace factorix::detail {

class RegionMomentum {
public:
    /// Carries `state` further along its last step. Returns whether it moved.
    bool push(RegionMessages& state) {
        beliefs_.resize(state.log_beliefs.size());
        exp_entries(state.log_beliefs.data(), beliefs_.data(), beliefs_.size());
        double agreement = 0, longest = 0;  // of the sweeps' own move with the whole step
        for (std::size_t e = 0; e < pushed_.size(); ++e) {
            if (beliefs_[e] == 0) continue;
            const double step = state.log_beliefs[e] - last_.log_beliefs[e];
            agreement += beliefs_[e] * (state.log_beliefs[e] - pushed_[e]) * step;
            longest = std::max(longest, beliefs_[e] * std::abs(step));
        }
        constexpr double linear_reach = 0.3;  // a step that moves a belief further is no guide to the next
        streak_ = agreement > 0 && longest < linear_reach ? streak_ + 1 : 0;
        const double share = std::max(streak_ - 1, 0.0) / (streak_ + 2);
        if (share > 0) {
            extend(state.messages, last_.messages, share);
            extend(state.log_beliefs, last_.log_beliefs, share);
        } else {
            last_ = state;
        }
        pushed_ = state.log_beliefs;
        return share > 0;
    }

private:
    static void extend(Buffer<double>& now, Buffer<double>& last, double share) {
        for (std::size_t e = 0; e < now.size(); ++e) {
            const double step = now[e] > -infinity ? now[e] - last[e] : 0;
            last[e] = now[e];
            now[e] += share * step;
        }
    }

    RegionMessages last_;
    Buffer<double> pushed_, beliefs_;
    double streak_ = 0;
};

}  // namespace factorix::detail
