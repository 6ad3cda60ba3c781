// One lock-free queue that all workers share.
#include "components/common/worker_pool.hpp"
#include "components/scheduler/fifo/queue.hpp"

#include <tenon/mca/scheduler.hpp>

#include <array>
#include <atomic>
#include <cstdint>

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

    bool run_one(const tenon_task_filter& /*filter*/) {
        tenon_task* const task = queue_.pop();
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
    Queue<tenon_task> queue_;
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
