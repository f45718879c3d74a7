// How long a method that could go on for ever does go on. Under a deadline the clock decides. Without one, work is
// counted instead, so that a seed gives the same answer on any machine, however busy.
#pragma once
#include <algorithm>
#include <memory>

#include <factorix/infer/solver.hpp>

namespace factorix::detail {

/// A handle: copies and shares of a budget spend from one account. Only the thread that schedules the work may spend.
class Budget {
public:
    /// `default_seconds` holds if the request has neither a deadline nor a limit on its work.
    Budget(const Request& request, double default_seconds)
        : progress_(request.progress),
          timed_(progress_.seconds_left() < infinity),
          end_(request.work < infinity ? request.work * step_seconds : default_seconds) {}

    bool timed() const { return timed_; }
    const Progress& progress() const { return progress_; }

    /// Real seconds under a deadline, and otherwise those that the steps counted so far stand for.
    double now() const { return timed_ ? Progress::now() : *spent_; }
    double seconds_left() const { return timed_ ? progress_.seconds_left() : end_ - *spent_; }
    double steps_left() const { return seconds_left() / step_seconds; }
    bool exhausted() const { return seconds_left() <= 0; }
    void spend(double steps) const { *spent_ += steps * step_seconds; }

    /// The next `seconds` of this budget, or all that is left.
    Budget within(double seconds) const {
        Budget part = *this;
        if (timed_) part.progress_ = progress_.within(seconds);
        part.end_ = std::min(end_, *spent_ + seconds);
        return part;
    }
    /// A fraction of what is left.
    Budget share(double fraction) const { return within(fraction * seconds_left()); }

    /// `request`, limited to what is left. All of it then counts as spent.
    Request grant(Request request) const {
        request.progress = progress_;
        request.work = timed_ ? infinity : std::max(steps_left(), 0.0);
        *spent_ = std::max(*spent_, end_);
        return request;
    }

private:
    Progress progress_;
    bool timed_;
    double end_;
    std::shared_ptr<double> spent_ = std::make_shared<double>(0);
};

}  // namespace factorix::detail
