// One lock-free queue that all workers share.
#include "components/common/worker_pool.hpp"
#include "components/scheduler/fifo/queue.hpp"
#include "utils/at_scope_exit.hpp"

#include <tenon/mca/scheduler.hpp>

#include <array>
#include <atomic>
#include <cstdint>

namespace tenon::fifo {
namespace {

class Pool {
public:
    static int query(mca::Host /*host*/) { return 30; }

    Pool(mca::Host host, int workers) : pool_(host, *this, workers) {}

    void submit(tenon_task& task) {
        unfinished_.fetch_add(1, std::memory_order_relaxed);
        try {
            queue_.push(&task);
        } catch (...) {
            --unfinished_;
            throw;
        }
        pool_.announce();
    }

    bool run_one(const tenon_task_filter& filter) {
        tenon_task* const task = filter.least_depth == 0 ? take_any() : take_if_it_passes(filter);
        if (task == nullptr) return false;
        task->run(task);
        unfinished_.fetch_sub(1, std::memory_order_release);
        return true;
    }

    [[nodiscard]] bool test_idle() const { return unfinished_.load(std::memory_order_acquire) == 0; }
    void stop() { pool_.stop(); }
    [[nodiscard]] tenon_worker_counters counters(int worker) const {
        return {.struct_size = sizeof(tenon_worker_counters), .stolen = 0, .slept = pool_.sleeps_of(worker)};
    }

    // For the crew:
    void enter(int /*worker*/) const {}
    [[nodiscard]] bool has_work() const { return !queue_.is_empty(); }

private:
    // The counts are read around the pop. If they are equal, no task was out of the queue for a look at that time.
    tenon_task* take_any() {
        for (;; std::this_thread::yield()) {
            const std::uint64_t ended = looks_ended_;
            tenon_task* const task = queue_.pop();
            if (task != nullptr || looks_begun_ == ended) return task;
        }
    }

    tenon_task* take_if_it_passes(const tenon_task_filter& filter) {
        if (queue_.is_empty()) return nullptr;
        ++looks_begun_;
        const utils::AtScopeExit ended([this] { ++looks_ended_; });
        tenon_task* const task = queue_.pop();
        if (task == nullptr || tenon_task_passes(task, &filter) != 0) return task;
        try {
            queue_.push(task);
        } catch (const std::bad_alloc&) {
            return task;  // better than to lose it
        }
        pool_.announce();
        return nullptr;
    }

    Queue<tenon_task> queue_;
    alignas(utils::false_sharing_size) std::atomic<std::uint64_t> looks_begun_ = 0;
    std::atomic<std::uint64_t> looks_ended_ = 0;
    alignas(utils::false_sharing_size) std::atomic<std::uint64_t> unfinished_ = 0;
    common::WorkerPool<Pool> pool_;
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
