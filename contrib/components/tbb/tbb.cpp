// Tenon's tasks on oneTBB's threads, so that a program which uses both has one pool, and a task may itself call
// tbb::parallel_for without oversubscribing its CPUs.
//
// A thread that waits in Tenon must be able to take a queued task, and oneTBB hands its own to no outsider. So the
// tasks wait in a concurrent queue, and the arena gets "shifts", each of which runs tasks until that queue is empty.
#include <tenon/mca/scheduler.hpp>

#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <array>
#include <atomic>
#include <optional>
#include <thread>
#include <utility>

namespace {

using tenon::mca::Host;

constexpr std::array parameters = {
    tenon_parameter{.name = "priority",
                    .type = TENON_PARAMETER_INTEGER,
                    .default_value = "5",
                    .minimum = "0",
                    .maximum = "1000",
                    .help = "The scheduler with the highest is chosen, unless a list names one."},
};

class Pool {
public:
    static int query(Host host) { return static_cast<int>(host.parameter("priority").integer); }

    // Slot 0 of the arena is reserved, and nobody enters it. So a thread's slot is its worker's index.
    Pool(Host host, int workers) : host_(host), threads_(workers - 1), arena_(workers, 1) {
        constexpr auto parallelism = tbb::global_control::max_allowed_parallelism;
        if (std::cmp_less(tbb::global_control::active_value(parallelism), workers))
            enough_threads_.emplace(parallelism, static_cast<std::size_t>(workers));
    }
    Pool(const Pool&) = delete;
    Pool& operator=(const Pool&) = delete;
    ~Pool() {
        while (shifts_alive_ != 0) std::this_thread::yield();
    }

    void submit(tenon_task& task) {
        ++unfinished_;
        queue_.push(&task);
        ++queued_;
        if (!claim_shift()) return;
        ++shifts_alive_;
        arena_.enqueue([this] { work_a_shift(); });
    }

    bool run_one(const tenon_task_filter& /*filter*/) {
        tenon_task* task = nullptr;
        if (!queue_.try_pop(task)) return false;
        --queued_;
        task->run(task);
        --unfinished_;
        return true;
    }

    [[nodiscard]] bool test_idle() const { return unfinished_ == 0; }

private:
    bool claim_shift() {
        for (int shifts = shifts_; shifts < threads_;) {
            if (shifts_.compare_exchange_weak(shifts, shifts + 1)) return true;
        }
        return false;
    }

    // A submitter counts its task and then reads the shifts; a shift resigns and then reads the tasks. Both are
    // sequentially consistent, so one of them sees the other.
    void work_a_shift() {
        thread_local std::pair<std::uint64_t, int> bound_as;
        const std::pair role(serial_, tbb::this_task_arena::current_thread_index());
        if (std::exchange(bound_as, role) != role) host_.table()->bind_worker(host_.table(), role.second);
        do {
            while (run_one({})) continue;
            host_.worker_idle();
            --shifts_;
        } while (queued_ > 0 && claim_shift());
        --shifts_alive_;
    }

    static inline std::atomic<std::uint64_t> pools = 0;

    Host host_;
    const std::uint64_t serial_ = ++pools;
    int threads_;
    std::optional<tbb::global_control> enough_threads_;
    tbb::task_arena arena_;
    tbb::concurrent_queue<tenon_task*> queue_;
    std::atomic<long> queued_ = 0;  // below 0 for a moment, if a task is taken before it is counted
    std::atomic<long> unfinished_ = 0;
    std::atomic<int> shifts_ = 0;        // that will look at the queue again
    std::atomic<int> shifts_alive_ = 0;  // that still touch this object
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::scheduler<Pool>({
    .name = "tbb",
    .version = "1.0",
    .description = "Tasks run on oneTBB's threads",
    .parameters = parameters,
}))
