// The one seam for threads. It is not OpenMP because GCC's runtime hangs in a forked child.
#pragma once
#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <mutex>
#include <thread>

#include <factorix/support/progress.hpp>
#include <factorix/support/system.hpp>

namespace factorix {

/// How many threads a request for `threads` gets: at most the processors that this process may use, and all for 0.
inline std::size_t thread_count(std::size_t threads = 0) {
    if (threads == 1) return 1;
    const std::size_t processors = detail::usable_processors();
    return threads == 0 ? processors : std::min(threads, processors);
}

namespace detail {

/// Tasks that threads claim one at a time.
struct Job {
    void (*call)(const void* body, std::size_t task, std::size_t worker);
    const void* body;
    std::size_t tasks;
    const Progress& progress;
    std::size_t workers = 1;
    std::atomic<std::size_t> next{0};
    std::atomic<bool> failed{false};
    std::exception_ptr worker_error{};

    /// Runs tasks until none is left. An exception is returned, and ends the job for all.
    std::exception_ptr work(std::size_t worker) noexcept {
        try {
            for (std::size_t task = next++; task < tasks; task = next++) {
                progress.check();
                call(body, task, worker);
            }
            return nullptr;
        } catch (...) {
            next = tasks;
            return std::current_exception();
        }
    }
};

/// Runs the job on at most `threads` threads, and throws what a task threw.
FACTORIX_API void run_job(Job& job, std::size_t threads);

/// Calls `body(task, worker)` for each task below `tasks`, in any order. `worker`, below `thread_count(threads)`,
/// picks a workspace. Split work by its size, never by the thread count, and answers stay the same on any machine.
/// Sharing costs about a microsecond, so pass `threads` = 1 for less than some tens of microseconds of work.
template <class Body>
void parallel_for(std::size_t tasks, std::size_t threads, const Body& body, const Progress& progress = {}) {
    const auto call = [](const void* erased, std::size_t task, std::size_t worker) {
        (*static_cast<const Body*>(erased))(task, worker);
    };
    Job job{call, &body, tasks, progress};
    run_job(job, threads);
}

/// Calls `body(begin, end, worker)` for consecutive ranges of `grain` items that cover 0, ..., count - 1.
template <class Body>
void parallel_ranges(std::size_t count, std::size_t grain, std::size_t threads, const Body& body,
                     const Progress& progress = {}) {
    const auto range = [&](std::size_t task, std::size_t worker) {
        body(task * grain, std::min(count, (task + 1) * grain), worker);
    };
    parallel_for((count + grain - 1) / grain, threads, range, progress);
}

}  // namespace detail
}  // namespace factorix

#ifndef FACTORIX_COMPILED
#include <factorix/support/threads.ipp>
#endif
