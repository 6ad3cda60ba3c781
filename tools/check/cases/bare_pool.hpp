// A scheduler's pool with no runtime above it. It checks each call against what the pool has been given.
#pragma once

#include "tools/check/cases/bare_object.hpp"

#include <tenon/mca/scheduler.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

namespace tenon::check::bare {

class BarePool;

/// A task that knows whether it should run.
struct Probe : tenon_task {
    Probe(BarePool& owner, std::function<void()> work, std::uint32_t its_depth);

    BarePool* pool;
    std::function<void()> body;
    void (*at_end)(Probe&) = nullptr;  ///< called after the last access to the task
    std::uint32_t given_depth;
    std::atomic<bool> is_queued = false;
    std::atomic<std::uint32_t> runs = 0;  ///< that have begun
};

class BarePool {
public:
    struct Options {
        int workers;
        bool is_watched = false;  ///< check how its threads call the host, too
        bool is_slow = false;     ///< `bind_worker` and `worker_idle` take a while, which widens the races around them
    };

    BarePool(Standalone& standalone, Options options);
    BarePool(const BarePool&) = delete;
    BarePool& operator=(const BarePool&) = delete;
    ~BarePool() { destroy(); }

    [[nodiscard]] int workers() const { return workers_; }
    [[nodiscard]] bool has(const char* entry) const { return object_->has(entry); }

    /// Makes a task that lives as long as the pool. Only one thread at a time may call it.
    Probe& add(std::function<void()> body = {}, std::uint32_t depth = 1) {
        return tasks_.emplace_back(*this, std::move(body), depth);
    }

    // The entries. `try_submit` returns false if the scheduler has refused the task.
    bool try_submit(Probe& task);
    void submit(Probe& task);
    bool run_one();
    bool is_idle();
    bool withdraw(Probe& task);
    void stop();
    tenon_worker_counters counters(int worker, std::size_t size = sizeof(tenon_worker_counters));
    void destroy();

    /// The tasks that are queued or running.
    [[nodiscard]] long unfinished() const { return unfinished_; }

    /// Runs `count` tasks, which must be all that are queued. No other thread may take any.
    void take_all(std::size_t count);

    /// Runs tasks until all have ended, and the pool says so. Meanwhile only tasks may submit or withdraw.
    void finish();

    /// The same, but it leaves the tasks to the pool's threads, if there are any.
    void await();

    // These count the pool's threads: those that have called `bind_worker` and not ended, those that have run a task
    // since their last `worker_idle`, and those that are in one of these two services.
    [[nodiscard]] long live_threads() const { return token_.use_count() - 1; }
    [[nodiscard]] int unreported_threads() const { return unreported_; }
    [[nodiscard]] int threads_in_host() const { return in_host_; }

private:
    friend Probe;
    using Table = tenon_scheduler_table;

    static void run(tenon_task* task);
    void run_on_own_thread(Probe& task);
    void perform(Probe& task);
    tenon_status create(const Table& table, const tenon_host* host, void** pool);
    tenon_status bind_worker(int index);
    void worker_idle();
    void linger_in(const char* service);
    void wait_for_tasks(bool helps);

    const Options options_;
    int workers_;
    std::deque<Probe> tasks_;
    std::atomic<long> unfinished_ = 0;
    std::atomic<long> ended_ = 0;

    std::deque<HostCopy<BarePool>> hosts_;
    int most_workers_ = 0;  // a wrapper may lower `workers_` after the threads' number is settled
    const std::shared_ptr<const int> token_ = std::make_shared<int>();  // each bound thread holds a copy
    std::vector<std::atomic<bool>> is_in_task_;                         // by worker
    std::atomic<int> unreported_ = 0;
    std::atomic<int> in_host_ = 0;
    std::atomic<bool> is_used_ = false;
    std::atomic<bool> is_destroyed_ = false;
    std::optional<BareObject<Table>> object_;
};

/// Keeps each of the pool's threads inside a task. The queues then change only when the case changes them, so every
/// answer of the pool can be predicted.
class BusyThreads {
public:
    /// The depth of those tasks.
    static constexpr std::uint32_t depth = 5;

    explicit BusyThreads(BarePool& pool);
    BusyThreads(const BusyThreads&) = delete;
    BusyThreads& operator=(const BusyThreads&) = delete;
    ~BusyThreads();

    /// The callers are numbered. 0 is this thread, 1 is a new thread of the program, and the rest are the busy threads.
    [[nodiscard]] int callers() const { return pool_.workers() + 1; }
    static std::string name_of(int caller);

    /// Makes that caller do the work, and waits for it.
    void call_from(int caller, const std::function<void()>& work);

    /// Lets the tasks end. The destructor does this too, and then waits for the pool's threads to run all tasks.
    void release();

private:
    void serve();

    BarePool& pool_;
    std::atomic<int> begun_ = 0;
    std::mutex mutex_;  // guards the members below; nothing is called under it
    std::condition_variable changed_;
    int caller_ = 0;  // that is to do `work_`, or 0
    const std::function<void()>* work_ = nullptr;
    bool is_released_ = false;
};

// The parts of `scheduler_cases`.
Cases queue_cases();
Cases thread_cases();
Cases optional_entry_cases();

}  // namespace tenon::check::bare
