#pragma once

#include "utils/pages.hpp"
#include "utils/quiet_thread.hpp"
#include "utils/spin_lock.hpp"

#include <tenon/mca/adapter.hpp>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace tenon::common {

/// The worker threads of a scheduler component, which is the `Pool`. The first `notify` starts workers 1 and up; worker
/// 0 stands for the program's own threads. A worker calls the pool's `enter(worker)` once, and then `run_one({})` in a
/// loop. If it finds no task in `retries` attempts, and `has_work()` is false, it sleeps.
///
/// No wake-up is lost. A worker increments `sleepers_` and then calls `has_work`; a submitter queues its task and then
/// reads `sleepers_`. The pool must order its queueing against its `has_work`, by a lock or by sequentially consistent
/// operations, so that at least one of the two threads sees the other's write.
template <class Pool>
class WorkerPool {
public:
    /// The component must list this among its parameters.
    static constexpr tenon_parameter retries_parameter = {
        .name = "retries",
        .type = TENON_PARAMETER_INTEGER,
        .default_value = "2000",
        .minimum = "0",
        .maximum = "1000000000",
        .help = "How many times an idle worker looks for a task before it sleeps."};

    WorkerPool(mca::Host host, Pool& pool, int workers)
        : host_(host),
          pool_(pool),
          retries_(host.parameter("retries").integer),
          sleeps_(static_cast<std::size_t>(workers)) {}
    WorkerPool(const WorkerPool&) = delete;
    WorkerPool& operator=(const WorkerPool&) = delete;
    ~WorkerPool() { stop(); }

    /// Call it after queueing a task. It wakes a sleeping worker, or starts the threads if they are not running.
    void notify() noexcept {
        if (sleepers_.load(std::memory_order_seq_cst) != 0) [[unlikely]]
            wake_one();
    }

    /// Joins the threads. They start again at the next `notify`, or at once if a task has been queued meanwhile.
    void stop() {
        const std::scoped_lock one_at_a_time(stop_mutex_);
        std::unique_lock lock(mutex_);
        if (sleepers_ == unstarted) return;
        is_stopping_ = true;
        lock.unlock();
        wakeup_.notify_all();
        for (std::thread& thread : threads_) thread.join();

        lock.lock();
        threads_.clear();
        is_stopping_ = false;
        permits_ = 0;
        sleepers_ = unstarted;
        if (pool_.has_work()) start();
    }

    [[nodiscard]] std::uint64_t sleeps_of(int worker) const { return sleeps_.at(static_cast<std::size_t>(worker)); }

private:
    static constexpr int unstarted = -1;

    // An idle worker yields this often, in case the thread that would submit a task is waiting for its CPU.
    static constexpr std::int64_t retries_per_yield = 256;

    [[gnu::noinline]] void wake_one() noexcept {
        std::unique_lock lock(mutex_);
        if (sleepers_ == unstarted) return start();
        if (sleepers_ == 0) return;
        --sleepers_;  // not left to the woken worker, so that the next submitter can skip the system call
        ++permits_;
        lock.unlock();
        wakeup_.notify_one();
    }

    void start() noexcept {
        sleepers_ = 0;
        try {
            threads_.reserve(sleeps_.size());
            for (int worker = 1; std::cmp_less(worker, sleeps_.size()); ++worker)
                threads_.push_back(utils::quiet_thread("tenon-worker", [this, worker] { work(worker); }));
        } catch (const std::exception& error) {
            host_.warn("only " + std::to_string(threads_.size() + 1) + " of " + std::to_string(sleeps_.size()) +
                       " workers could start (" + error.what() + "). Lower scheduler_workers.");
        }
    }

    void work(int worker) {
        if (host_.table()->bind_worker(host_.table(), worker) != TENON_OK) host_.log_detail("a worker runs unpinned");
        pool_.enter(worker);
        do {
            for (std::int64_t retry = 0; retry <= retries_; ++retry) {
                if (run_all()) retry = 0;
                if (is_stopping_.load(std::memory_order_relaxed)) break;
                if ((retry + 1) % retries_per_yield == 0) ::sched_yield();
                utils::relax();
            }
        } while (sleep(worker));
        run_all();  // a task may have come between the last attempt and `stop`
    }

    bool run_all() {
        if (!pool_.run_one({})) return false;
        while (pool_.run_one({})) {
        }
        host_.worker_idle();
        return true;
    }

    /// Sleeps unless there is work. Returns false if the worker must exit.
    bool sleep(int worker) {
        std::unique_lock lock(mutex_);
        if (is_stopping_) return false;
        ++sleepers_;
        if (pool_.has_work()) {
            --sleepers_;
            return true;
        }
        ++sleeps_[static_cast<std::size_t>(worker)];
        wakeup_.wait(lock, [this] { return is_stopping_ || permits_ > 0; });
        --permits_;
        return true;
    }

    // These two are written under `mutex_`, and also read without it. `sleepers_` counts the sleeping workers that no
    // submitter has woken yet.
    alignas(utils::false_sharing_size) std::atomic<int> sleepers_ = unstarted;
    std::atomic<bool> is_stopping_ = false;

    mca::Host host_;
    Pool& pool_;
    std::int64_t retries_;
    std::vector<std::atomic<std::uint64_t>> sleeps_;  // how often each worker has slept
    /// Serialises calls of `stop`, and is held while the threads are joined. `mutex_` is taken under it.
    std::mutex stop_mutex_;

    /// Guards `permits_` and `threads_` (which `stop` joins without it, when no other thread changes it). The pool's
    /// `has_work` is called under it, and may take the locks of the pool's queues.
    std::mutex mutex_;
    std::condition_variable wakeup_;
    int permits_ = 0;  // wake-ups that no worker has consumed yet
    std::vector<std::thread> threads_;
};

}  // namespace tenon::common
