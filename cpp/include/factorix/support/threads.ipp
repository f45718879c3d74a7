#pragma once
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif

#include <factorix/support/threads.hpp>

namespace factorix::detail {

/// Workers start on first need and are never joined. The pool serves one job at a time; any other, nested or from
/// another thread, runs on its caller alone, so that the machine is never oversubscribed.
class ThreadPool {
public:
    static ThreadPool& instance() {
        static std::atomic<ThreadPool*> pool = [] {
#ifndef _WIN32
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

FACTORIX_API void run_job(Job& job, std::size_t threads) {
    if (job.tasks > 1) job.workers = std::min(job.tasks, thread_count(threads));
    if (job.workers > 1) {
        ThreadPool::instance().run(job);
    } else if (const std::exception_ptr error = job.work(0)) {
        std::rethrow_exception(error);
    }
}

}  // namespace factorix::detail
