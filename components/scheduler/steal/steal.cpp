// Work stealing (Blumofe and Leiserson, 1999). A worker runs the newest of its own tasks, whose data is still in its
// cache. When it has none it takes the oldest of another's, which tends to be the largest.
#include "components/common/worker_pool.hpp"
#include "components/scheduler/steal/deque.hpp"
#include "components/scheduler/steal/victims.hpp"

#include <tenon/mca/scheduler.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

namespace tenon::steal {
namespace {

struct Identity {
    const void* pool = nullptr;  // the Pool that this thread works for, if any
    std::uint32_t worker = 0;
};

thread_local constinit Identity this_thread;

class Pool {
public:
    static int query(mca::Host /*host*/) { return 50; }

    Pool(mca::Host host, int workers)
        : host_(host), workers_(static_cast<std::size_t>(workers)), threads_(host, *this, workers) {}

    [[gnu::flatten]] void submit(tenon_task& task) {
        const std::uint32_t place = own_index();
        workers_[place].deque.push(task, place);
        threads_.notify();
    }

    [[gnu::flatten]] bool withdraw(tenon_task& task) {
        const std::uint32_t place = Deque::place_of(task);
        return place != Deque::nowhere && workers_[place].deque.withdraw(task, place);
    }

    bool run_one(const tenon_task_filter& /*filter*/) {
        const std::uint32_t place = own_index();
        tenon_task* const task = find(place);
        if (task == nullptr) return false;
        task->run(task);
        workers_[place].finished.fetch_add(1, std::memory_order_release);
        return true;
    }

    /// It sums the finished and withdrawn tasks first, and the pushed ones afterwards. The counts only rise, so if the
    /// sums are equal, no task was queued or running between the two passes.
    [[nodiscard]] bool test_idle() const {
        std::uint64_t balance = 0;
        for (const WorkerState& worker : workers_)
            balance -= worker.finished.load(std::memory_order_acquire) + worker.deque.withdrawn();
        for (const WorkerState& worker : workers_) balance += worker.deque.pushed();
        return balance == 0;
    }

    void stop() { threads_.stop(); }
    [[nodiscard]] tenon_worker_counters counters(int worker) const {
        return {.struct_size = sizeof(tenon_worker_counters),
                .stolen = workers_.at(static_cast<std::size_t>(worker)).stolen,
                .slept = threads_.sleeps_of(worker)};
    }

    // The WorkerPool calls these two.
    void enter(int worker) {
        this_thread = {this, static_cast<std::uint32_t>(worker)};
        // Reading the topology takes milliseconds. It is done here so that a job without tasks does not pay for it.
        compute_victims(0);
        compute_victims(this_thread.worker);
    }
    [[nodiscard]] bool has_work() {
        return std::ranges::any_of(workers_, [](WorkerState& worker) { return !worker.deque.is_empty(); });
    }

private:
    /// The state of one worker. All threads of the program share that of worker 0.
    struct WorkerState {
        Deque deque;
        alignas(utils::false_sharing_size) std::atomic<std::uint64_t> finished = 0;
        std::atomic<std::uint64_t> stolen = 0;
        std::atomic<std::uint32_t> picks = 0;     // tasks taken so far
        std::atomic<bool> knows_victims = false;  // setting it publishes `victims`
        std::vector<std::uint32_t> victims;
    };

    // Once in this many tasks, a worker takes the oldest task of some deque, round-robin, so that no task starves.
    static constexpr std::uint32_t fairness_interval = 64;

    [[nodiscard]] std::uint32_t own_index() const { return this_thread.pool == this ? this_thread.worker : 0; }

    tenon_task* find(std::uint32_t place) {
        WorkerState& own = workers_[place];
        const std::uint32_t picks = own.picks.load(std::memory_order_relaxed) + 1;
        tenon_task* task = nullptr;
        if (picks % fairness_interval == 0) task = take_oldest(picks / fairness_interval % workers_.size(), place);
        if (task == nullptr) task = own.deque.take(Deque::End::newest);
        if (task == nullptr) task = steal(place);
        if (task != nullptr) own.picks.store(picks, std::memory_order_relaxed);
        return task;
    }

    tenon_task* take_oldest(std::size_t victim, std::uint32_t place) {
        tenon_task* const task = workers_[victim].deque.take(Deque::End::oldest);
        if (task != nullptr && victim != place) workers_[place].stolen.fetch_add(1, std::memory_order_relaxed);
        return task;
    }

    tenon_task* steal(std::uint32_t place) {
        if (!workers_[place].knows_victims.load(std::memory_order_acquire)) return nullptr;
        for (const std::uint32_t victim : workers_[place].victims) {
            if (tenon_task* task = take_oldest(victim, place)) return task;
        }
        return nullptr;
    }

    void compute_victims(std::uint32_t place) {
        const std::scoped_lock lock(victims_mutex_);
        WorkerState& worker = workers_[place];
        if (worker.knows_victims) return;
        worker.victims = victims_of(static_cast<int>(place), static_cast<int>(workers_.size()),
                                    [this](int thief, int victim) { return host_.worker_distance(thief, victim); });
        worker.knows_victims = true;
    }

    mca::Host host_;
    std::vector<WorkerState> workers_;
    // Guards the writing of each worker's `victims`. The host's `worker_distance` takes the placement's lock under it.
    std::mutex victims_mutex_;
    common::WorkerPool<Pool> threads_;
};

constexpr std::array parameters = {common::WorkerPool<Pool>::retries_parameter};

}  // namespace
}  // namespace tenon::steal

TENON_EXPORT_COMPONENT(tenon::mca::scheduler<tenon::steal::Pool>({
    .name = "steal",
    .version = PACKAGE_VERSION,
    .description = "A deque for each pinned worker, which steals from the nearest cache first",
    .parameters = tenon::steal::parameters,
}))
