// One queue that all workers share. An idle worker retries for a while, and then sleeps.
#include "components/scheduler/fifo/task_queue.hpp"
#include "utils/pages.hpp"
#include "utils/quiet_thread.hpp"
#include "utils/spin_lock.hpp"

#include <tenon/mca/scheduler.hpp>

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

namespace tenon::fifo {
namespace {

constexpr std::array parameters = {
    tenon_parameter{.name = "retries",
                    .type = TENON_PARAMETER_INTEGER,
                    .default_value = "2000",
                    .minimum = "0",
                    .maximum = "1000000000",
                    .help = "How many times an idle worker looks at the queue before it sleeps."},
};

class Pool {
public:
    static int query(mca::Host /*host*/) { return 50; }

    Pool(mca::Host host, int workers) : host_(host), workers_(workers), retries_(host.parameter("retries").integer) {}
    Pool(const Pool&) = delete;
    Pool& operator=(const Pool&) = delete;

    ~Pool() {
        {
            const std::scoped_lock lock(lock_);
            stopping_ = true;
        }
        work_arrived_.notify_all();
        for (std::thread& thread : threads_) thread.join();
    }

    void submit(tenon_task& task) {
        std::call_once(started_, [this] { start_threads(); });
        std::unique_lock lock(lock_);
        queue_.push(task);
        publish_emptiness();
        // A worker counts itself and takes its last look under this lock, so the wake-up cannot fall between the two.
        const bool has_sleeper = sleepers_ > 0;
        lock.unlock();
        if (has_sleeper) work_arrived_.notify_one();
    }

    bool run_one() {
        if (!has_work_.load(std::memory_order_relaxed)) return false;
        std::unique_lock lock(lock_);
        tenon_task* task = queue_.pop();
        if (task == nullptr) return false;
        publish_emptiness();
        running_.fetch_add(1, std::memory_order_relaxed);
        lock.unlock();
        task->run(task);
        running_.fetch_sub(1, std::memory_order_release);
        return true;
    }

    bool idle() {
        const std::scoped_lock lock(lock_);
        return queue_.empty() && running_.load(std::memory_order_acquire) == 0;
    }

    bool withdraw(tenon_task& task) {
        const std::scoped_lock lock(lock_);
        const bool was_queued = TaskQueue::remove(task);
        publish_emptiness();
        return was_queued;
    }

private:
    // Idle threads poll this word, and not the lock's line. It is written only when it changes.
    void publish_emptiness() {
        const bool has_work = !queue_.empty();
        if (has_work_.load(std::memory_order_relaxed) != has_work) has_work_.store(has_work, std::memory_order_relaxed);
    }

    void start_threads() {
        for (int index = 1; index < workers_; ++index) {
            try {
                threads_.push_back(utils::quiet_thread("tenon-worker", [this, index] { work(index); }));
            } catch (const std::system_error& error) {
                host_.warn("only " + std::to_string(index) + " of " + std::to_string(workers_) +
                           " workers could start (" + error.what() + "). Lower scheduler_workers.");
                return;
            }
        }
    }

    void work(int index) {
        if (host_.table()->bind_worker(host_.table(), index) != TENON_OK) host_.detail("a worker runs unpinned");
        do {
            for (std::int64_t retry = 0; retry <= retries_ && !stopping_.load(std::memory_order_relaxed); ++retry) {
                while (run_one()) retry = 0;
                utils::relax();
            }
        } while (sleep());
    }

    /// Returns false when it is time to stop.
    bool sleep() {
        std::unique_lock lock(lock_);
        ++sleepers_;
        work_arrived_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
        --sleepers_;
        return !stopping_;
    }

    alignas(utils::line_pair) std::atomic<bool> has_work_ = false;
    std::atomic<bool> stopping_ = false;
    mca::Host host_;
    int workers_;
    std::int64_t retries_;
    std::once_flag started_;
    std::vector<std::thread> threads_;

    alignas(utils::line_pair) utils::SpinLock lock_;
    int sleepers_ = 0;
    std::atomic<int> running_ = 0;
    TaskQueue queue_;
    std::condition_variable_any work_arrived_;
};

}  // namespace
}  // namespace tenon::fifo

TENON_EXPORT_COMPONENT(tenon::mca::scheduler<tenon::fifo::Pool>({
    .name = "fifo",
    .version = PACKAGE_VERSION,
    .description = "Pinned workers that share one first-in, first-out queue",
    .parameters = tenon::fifo::parameters,
}))
