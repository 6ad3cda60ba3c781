// One lock-free queue that all workers share.
#include "components/common/worker_pool.hpp"
#include "components/scheduler/fifo/queue.hpp"
#include "utils/at_scope_exit.hpp"

#include <tenon/mca/scheduler.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <thread>

namespace tenon::fifo {
namespace {

class Pool {
public:
    static int query(mca::Host /*host*/) { return 30; }

    Pool(mca::Host host, int workers) : threads_(host, *this, workers) {}

    void submit(tenon_task& task) {
        unfinished_.fetch_add(1, std::memory_order_relaxed);
        try {
            queue_.push(&task);
        } catch (...) {
            --unfinished_;
            throw;
        }
        threads_.notify();
    }

    bool run_one(const tenon_task_filter& filter) {
        tenon_task* const task = filter.least_depth == 0 ? take_any() : take_if_it_passes(filter);
        if (task == nullptr) return false;
        task->run(task);
        unfinished_.fetch_sub(1, std::memory_order_release);
        return true;
    }

    [[nodiscard]] bool test_idle() const { return unfinished_.load(std::memory_order_acquire) == 0; }
    void stop() { threads_.stop(); }
    [[nodiscard]] tenon_worker_counters counters(int worker) const {
        return {.struct_size = sizeof(tenon_worker_counters), .stolen = 0, .slept = threads_.sleeps_of(worker)};
    }

    // The WorkerPool calls these two.
    void enter(int /*worker*/) const {}
    [[nodiscard]] bool has_work() const { return !queue_.is_empty(); }

private:
    // A filtered pop holds a task outside the queue for a moment, so an empty queue does not prove that there is no
    // task. This reads the count of ended filtered pops before its own pop, and the count of begun ones after it. If
    // they are equal, none was in progress.
    tenon_task* take_any() {
        for (;; std::this_thread::yield()) {
            const std::uint64_t ended = filtered_pops_ended_;
            tenon_task* const task = queue_.pop();
            if (task != nullptr || filtered_pops_begun_ == ended) return task;
        }
    }

    // Pops the oldest task, and pushes it back, at the end of the queue, if the filter rejects it.
    tenon_task* take_if_it_passes(const tenon_task_filter& filter) {
        if (queue_.is_empty()) return nullptr;
        ++filtered_pops_begun_;
        const utils::AtScopeExit ended([this] { ++filtered_pops_ended_; });
        tenon_task* const task = queue_.pop();
        if (task == nullptr || tenon_task_passes(task, &filter) != 0) return task;
        try {
            queue_.push(task);
        } catch (const std::bad_alloc&) {
            return task;  // running it despite the filter is better than losing it
        }
        threads_.notify();
        return nullptr;
    }

    Queue<tenon_task> queue_;
    alignas(utils::false_sharing_size) std::atomic<std::uint64_t> filtered_pops_begun_ = 0;
    std::atomic<std::uint64_t> filtered_pops_ended_ = 0;
    alignas(utils::false_sharing_size) std::atomic<std::uint64_t> unfinished_ = 0;
    common::WorkerPool<Pool> threads_;
};

constexpr std::array parameters = {common::WorkerPool<Pool>::retries_parameter};

}  // namespace
}  // namespace tenon::fifo

TENON_EXPORT_COMPONENT(tenon::mca::scheduler<tenon::fifo::Pool>({
    .name = "fifo",
    .version = PACKAGE_VERSION,
    .description = "Pinned workers that share one lock-free first-in, first-out queue",
    .parameters = tenon::fifo::parameters,
}))
