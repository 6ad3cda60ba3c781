// One lock-free queue that all workers share.
#include "components/scheduler/fifo/queue.hpp"
#include "utils/crew.hpp"

#include <tenon/mca/scheduler.hpp>

#include <array>
#include <atomic>
#include <cstdint>

namespace tenon::fifo {
namespace {

class Pool {
public:
    static int query(mca::Host /*host*/) { return 30; }

    Pool(mca::Host host, int workers) : crew_(host, *this, workers) {}

    void submit(tenon_task& task) {
        unfinished_.fetch_add(1, std::memory_order_relaxed);
        try {
            queue_.push(&task);
        } catch (...) {
            --unfinished_;
            throw;
        }
        crew_.announce();
    }

    bool run_one(std::uint32_t least_depth) {
        tenon_task* const task = queue_.pop();
        if (task == nullptr) return false;
        if (task->depth < least_depth) {
            queue_.push(task);
            crew_.announce();
            return false;
        }
        task->run(task);
        unfinished_.fetch_sub(1, std::memory_order_release);
        return true;
    }

    [[nodiscard]] bool idle() const { return unfinished_.load(std::memory_order_acquire) == 0; }
    void stop() { crew_.stop(); }
    [[nodiscard]] tenon_worker_counts count(int worker) const {
        return {.size = sizeof(tenon_worker_counts), .stolen = 0, .slept = crew_.sleeps_of(worker)};
    }

    // For the crew:
    void enter(int /*worker*/) const {}
    [[nodiscard]] bool has_work() const { return !queue_.is_empty(); }

private:
    Queue<tenon_task> queue_;
    alignas(utils::line_pair) std::atomic<std::uint64_t> unfinished_ = 0;
    utils::Crew<Pool> crew_;
};

constexpr std::array parameters = {utils::Crew<Pool>::retries_parameter};

}  // namespace
}  // namespace tenon::fifo

TENON_EXPORT_COMPONENT(tenon::mca::scheduler<tenon::fifo::Pool>({
    .name = "fifo",
    .version = PACKAGE_VERSION,
    .description = "Pinned workers that share one lock-free first-in, first-out queue",
    .parameters = tenon::fifo::parameters,
}))
