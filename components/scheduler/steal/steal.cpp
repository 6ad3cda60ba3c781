// Work stealing (Blumofe and Leiserson, 1999). A worker runs the newest of its own tasks, whose data is still in its
// cache. When it has none it takes the oldest of another's, which tends to be the largest.
#include "components/common/worker_pool.hpp"
#include "components/scheduler/steal/deque.hpp"
#include "components/scheduler/steal/victims.hpp"

#include <tenon/mca/scheduler.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

namespace tenon::steal {
namespace {

struct Identity {
    const void* pool = nullptr;  // if this thread is a worker
    std::uint32_t worker = 0;
};

thread_local constinit Identity this_thread;

class Pool {
public:
    static int query(mca::Host /*host*/) { return 50; }

    Pool(mca::Host host, int workers)
        : host_(host), seats_(static_cast<std::size_t>(workers)), pool_(host, *this, workers) {}

    [[gnu::flatten]] void submit(tenon_task& task) {
        task.place = own_place();
        seats_[task.place].deque.push(task);
        pool_.announce();
    }

    [[gnu::flatten]] bool withdraw(tenon_task& task) { return seats_[task.place].deque.withdraw(task); }

    bool run_one(const tenon_task_filter& filter) {
        const std::uint32_t place = own_place();
        tenon_task* const task = find(place, filter);
        if (task == nullptr) return false;
        if (task->place != place) seats_[place].stolen.fetch_add(1, std::memory_order_relaxed);
        task->run(task);
        seats_[place].finished.fetch_add(1, std::memory_order_release);
        return true;
    }

    /// The counts only rise. So if those that had ended are all that have been pushed since, none was left in between.
    [[nodiscard]] bool test_idle() const {
        std::uint64_t balance = 0;
        for (const Seat& seat : seats_)
            balance -= seat.finished.load(std::memory_order_acquire) + seat.deque.withdrawn();
        for (const Seat& seat : seats_) balance += seat.deque.pushed();
        return balance == 0;
    }

    void stop() { pool_.stop(); }
    [[nodiscard]] tenon_worker_counters counters(int worker) const {
        return {.struct_size = sizeof(tenon_worker_counters),
                .stolen = seats_.at(static_cast<std::size_t>(worker)).stolen,
                .slept = pool_.sleeps_of(worker)};
    }

    // For the crew:
    void enter(int worker) {
        this_thread = {this, static_cast<std::uint32_t>(worker)};
        learn_victims(0);  // here, since reading the topology takes milliseconds, which a job without tasks is spared
        learn_victims(this_thread.worker);
    }
    [[nodiscard]] bool has_work() {
        return std::ranges::any_of(seats_, [](Seat& seat) { return !seat.deque.is_empty(); });
    }

private:
    /// The program's threads share the first.
    struct Seat {
        Deque deque;
        alignas(utils::false_sharing_size) std::atomic<std::uint64_t> finished = 0;
        std::atomic<std::uint64_t> stolen = 0;
        std::atomic<std::uint32_t> picks = 0;
        std::atomic<bool> knows_victims = false;  // its release publishes them
        std::vector<std::uint32_t> victims;
    };

    // After so many tasks a worker takes an oldest one, of each deque in turn, so that none starves.
    static constexpr std::uint32_t picks_per_turn = 64;

    [[nodiscard]] std::uint32_t own_place() const { return this_thread.pool == this ? this_thread.worker : 0; }

    tenon_task* find(std::uint32_t place, const tenon_task_filter& filter) {
        Seat& own = seats_[place];
        const std::uint32_t picks = own.picks.load(std::memory_order_relaxed) + 1;
        tenon_task* task = nullptr;
        if (picks % picks_per_turn == 0)
            task = seats_[picks / picks_per_turn % seats_.size()].deque.take(Deque::End::oldest, filter);
        if (task == nullptr) task = own.deque.take(Deque::End::newest, filter);
        if (task == nullptr) task = steal(place, filter);
        if (task != nullptr) own.picks.store(picks, std::memory_order_relaxed);
        return task;
    }

    tenon_task* steal(std::uint32_t place, const tenon_task_filter& filter) {
        if (!seats_[place].knows_victims.load(std::memory_order_acquire)) return nullptr;
        for (const std::uint32_t victim : seats_[place].victims) {
            if (tenon_task* task = seats_[victim].deque.take(Deque::End::oldest, filter)) return task;
        }
        return nullptr;
    }

    void learn_victims(std::uint32_t place) {
        const std::scoped_lock lock(learning_);
        Seat& seat = seats_[place];
        if (seat.knows_victims) return;
        seat.victims = victims_of(static_cast<int>(place), static_cast<int>(seats_.size()),
                                  [this](int thief, int victim) { return host_.worker_distance(thief, victim); });
        seat.knows_victims = true;
    }

    mca::Host host_;
    std::vector<Seat> seats_;
    std::mutex learning_;
    common::WorkerPool<Pool> pool_;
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
