// The one seam for threads. It is not OpenMP because GCC's runtime hangs in a forked child.
#pragma once
#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#if __has_include(<pthread.h>)
#include <pthread.h>
#include <sched.h>
#endif

#include <factorix/support/progress.hpp>

namespace factorix {

/// How many threads a request for `threads` gets: at most the processors this process may run on, and all for 0.
inline std::size_t thread_count(std::size_t threads = 0) {
    if (threads == 1) return 1;
    std::size_t processors = 0;
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) processors = static_cast<std::size_t>(CPU_COUNT(&allowed));
#endif
    if (processors == 0) processors = std::max(1U, std::thread::hardware_concurrency());
    return threads == 0 ? processors : std::min(threads, processors);
}

namespace detail {

/// Tasks that threads claim one at a time.
struct Job {
    void (*call)(const void* body, std::size_t task, std::size_t worker);
    const void* body;
    std::size_t tasks;
    std::size_t workers;
    const Progress& progress;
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

/// Workers start on first need and are never joined. The pool serves one job at a time; any other, nested or from
/// another thread, runs on its caller alone, so that the machine is never oversubscribed.
class ThreadPool {
public:
    static ThreadPool& instance() {
        static std::atomic<ThreadPool*> pool = [] {
#if __has_include(<pthread.h>)
            // A forked child has none of the workers, so it abandons the pool for a new one.
            pthread_atfork(nullptr, nullptr, [] { pool = new ThreadPool; });
#endif
            return new ThreadPool;
        }();
        return *pool;
    }

    void run(Job& job) {
        const bool shared = !busy_.exchange(true);
        if (shared) publish(job);
        std::exception_ptr error = job.work(0);
        if (shared) wait_for_workers(job, error);
        if (!error) error = job.worker_error;
        if (error) std::rethrow_exception(error);
    }

private:
    static constexpr double spin_seconds = 1e-4;  // waking a sleeper costs more than the gap between two sweeps

    void publish(Job& job) {
        try {
            for (; started_ + 1 < job.workers; ++started_) std::thread(&ThreadPool::serve, this, started_ + 1).detach();
        } catch (const std::system_error&) {
            job.workers = started_ + 1;  // the system has no more threads to give
        }
        job_ = &job;
        ++published_;
        if (sleepers_ == 0) return;
        const std::lock_guard lock(mutex_);
        wake_.notify_all();
    }

    void wait_for_workers(const Job& job, std::exception_ptr& error) {
        job_ = nullptr;
        for (const double start = Progress::now(); inside_ != 0;) {
            if (Progress::now() - start < 20 * spin_seconds) continue;
            std::this_thread::sleep_for(std::chrono::duration<double>(spin_seconds));
            try {
                if (!error) job.progress.check();
            } catch (...) {
                error = std::current_exception();
            }
        }
        busy_ = false;
    }

    [[noreturn]] void serve(std::size_t worker) {
        for (std::size_t seen = 0;;) {
            for (const double start = Progress::now(); published_ == seen;) {
                if (Progress::now() - start < spin_seconds) continue;
                std::unique_lock lock(mutex_);
                ++sleepers_;
                wake_.wait(lock, [&] { return published_ != seen; });
                --sleepers_;
            }
            seen = published_;
            ++inside_;
            if (Job* job = job_; job != nullptr && worker < job->workers) {
                const std::exception_ptr error = job->work(worker);
                if (error && !job->failed.exchange(true)) job->worker_error = error;
            }
            --inside_;
        }
    }

    std::atomic<bool> busy_{false};
    std::atomic<Job*> job_{nullptr};
    std::atomic<std::size_t> published_{0}, inside_{0}, sleepers_{0};
    std::size_t started_ = 0;
    std::mutex mutex_;
    std::condition_variable wake_;
};

}  // namespace detail

/// Calls `body(task, worker)` for each task below `tasks`, in any order. `worker`, below `thread_count(threads)`,
/// picks a workspace. Split work by its size, never by the thread count, and answers stay the same on any machine.
/// Sharing costs about a microsecond, so pass `threads` = 1 for less than some tens of microseconds of work.
template <class Body>
void parallel_for(std::size_t tasks, std::size_t threads, const Body& body, const Progress& progress = {}) {
    const auto call = [](const void* erased, std::size_t task, std::size_t worker) {
        (*static_cast<const Body*>(erased))(task, worker);
    };
    detail::Job job{call, &body, tasks, tasks > 1 ? std::min(tasks, thread_count(threads)) : 1, progress};
    if (job.workers > 1) return detail::ThreadPool::instance().run(job);
    if (const std::exception_ptr error = job.work(0)) std::rethrow_exception(error);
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

}  // namespace factorix
