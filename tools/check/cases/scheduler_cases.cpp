// The conformance cases of scheduler components.
#include "framework/scheduler/scheduler.hpp"
#include "framework/selection.hpp"
#include "tools/check/cases/case.hpp"
#include "tools/check/scheduler_checks.hpp"
#include "tools/check/simulator/cluster.hpp"

#include <fmt/core.h>

#include <atomic>
#include <deque>
#include <functional>
#include <optional>
#include <thread>

namespace tenon::check {
namespace {

/// A task that counts its runs, and fails the case if it is run from inside `submit`.
struct Probe : tenon_task {
    Probe() : tenon_task{.run = begin, .depth = 1, .place = 0, .links = {}, .lineage = 0} {}

    static void begin(tenon_task* task) {
        auto& self = *static_cast<Probe*>(task);
        require(!is_submitting, "submit ran a task, instead of queueing it");
        if (self.body) self.body();
        ++self.runs;
    }

    static inline thread_local bool is_submitting = false;
    std::function<void()> body;
    std::atomic<int> runs = 0;
};

template <class Condition>
bool comes_true_in_time(Condition holds) {
    for (const auto end = std::chrono::steady_clock::now() + wait_limit; std::chrono::steady_clock::now() < end;
         std::this_thread::yield()) {
        if (holds()) return true;
    }
    return holds();
}

/// The scheduler under test with no runtime above it, and the tasks to submit to it.
class BarePool {
public:
    BarePool(Standalone& standalone, int workers, std::size_t count)
        : tasks(count), job_(standalone.configuration, {}) {
        try {
            framework::query_priority<tenon_scheduler_table>(standalone.component);
            pool_.emplace(standalone.component, workers);
        } catch (const framework::Declined& declined) {
            throw Skipped(declined.what());
        }
    }

    framework::Scheduler* operator->() { return &*pool_; }

    void submit(Probe& task) {
        Probe::is_submitting = true;
        pool_->submit(task);
        Probe::is_submitting = false;
    }

    /// Runs tasks until the scheduler is idle. Then checks that each task has run exactly `runs` times.
    void finish(int runs = 1) {
        for (bool is_idle = false; !is_idle;) {
            if (!comes_true_in_time([&] { return pool_->run_one() || (is_idle = pool_->idle()); })) break;
        }
        for (std::size_t index = 0; index < tasks.size(); ++index) {
            const int seen = tasks[index].runs;
            if (seen < runs) give_up(fmt::format("task {} was dropped: it was submitted, and never ran", index));
            if (seen > runs) give_up(fmt::format("task {} ran more often than it was submitted", index));
        }
        require(pool_->idle(), "test_idle said TENON_PENDING after every task had run");
    }

    std::deque<Probe> tasks;

private:
    SimulatedJob job_;
    std::optional<framework::Scheduler> pool_;
};

// Four threads submit the first half of the tasks. Each of those tasks submits one of the second half.
void run_each_once(Standalone& standalone) {
    constexpr std::size_t half = 8000;
    for (const int workers : {1, 3}) {
        BarePool pool(standalone, workers, 2 * half);
        for (std::size_t index = 0; index < half; ++index) {
            pool.tasks[half + index].depth = 2;
            pool.tasks[index].body = [&pool, index] { pool.submit(pool.tasks[half + index]); };
        }
        std::array<std::jthread, 4> threads;
        for (std::size_t first = 0; first < threads.size(); ++first) {
            threads[first] = std::jthread([&pool, first] {
                for (std::size_t index = first; index < half; index += 4) {
                    pool.submit(pool.tasks[index]);
                    if (index % 3 == 0) pool->run_one();
                }
            });
        }
        for (std::jthread& thread : threads) thread.join();
        pool.finish();
    }
}

void find_every_task(Standalone& standalone) {
    BarePool pool(standalone, 1, 400);
    for (std::uint32_t index = 0; Probe & task : pool.tasks) {
        task.depth = 1 + index++ % 5;
        pool.submit(task);
    }
    while (!pool->idle()) require(pool->run_one(), "run_one did not find a task that was queued");
    pool.finish();
}

void wake_the_workers(Standalone& standalone) {
    BarePool pool(standalone, 2, 1000);
    if (pool->workers() == 1) throw Skipped("it has no threads");
    for (std::size_t index = 0; index < pool.tasks.size(); ++index) {
        Probe& task = pool.tasks[index];
        pool.submit(task);
        if (!comes_true_in_time([&] { return task.runs != 0; }))
            give_up(fmt::format("task {} was dropped, or stayed queued while the workers slept", index));
        if (index % 8 == 0) std::this_thread::sleep_for(std::chrono::microseconds(index / 2));
    }
    pool.finish();
}

void starve_no_task(Standalone& standalone) {
    BarePool pool(standalone, 1, 200'000);
    std::size_t next = 0;
    const auto submit_next = [&] {
        if (next < pool.tasks.size()) pool.submit(pool.tasks[next++]);
    };
    for (Probe& task : pool.tasks) task.body = submit_next;
    for (int first = 0; first < 8; ++first) submit_next();
    while (pool.tasks[0].runs == 0 && pool->run_one()) continue;
    require(next < pool.tasks.size(), fmt::format("the oldest task still waited after {} newer ones", next));
    pool.finish();
}

void take_back(Standalone& standalone) {
    BarePool pool(standalone, 3, 3000);
    for (Probe& task : pool.tasks) {
        pool.submit(task);
        if (!pool->withdraw(task)) continue;
        require(pool->can_withdraw(), "a task was withdrawn without that entry");
        Probe::begin(&task);
    }
    pool.finish();
    require(!pool->withdraw(pool.tasks.front()), "it withdrew a task that had run");
}

void stop_and_start(Standalone& standalone) {
    BarePool pool(standalone, 3, 200);
    for (int round = 1; round <= 5; ++round) {
        for (Probe& task : pool.tasks) pool.submit(task);
        pool->stop();
        require(!standalone.component.table().has("stop") || pool->workers() == 1 || pool->idle(),
                "stop returned while tasks were queued or running");
        pool.finish(round);
    }
    for (int worker = 0; worker < pool->workers(); ++worker) {
        const tenon_worker_counters counts = pool->counters(worker);
        require(counts.stolen <= (standalone.component.table().has("counters") ? 5 * pool.tasks.size() : 0),
                fmt::format("worker {} was said to have stolen {} tasks", worker, counts.stolen));
    }
}

template <std::string (*check)(Runtime&)>
std::string through_the_runtime(InJob& job) {
    job.require_use();
    return check(job.runtime);
}

}  // namespace

Cases scheduler_cases() {
    const char* const runs_once = "scheduler.h, submit and run: a task is queued, and then run once for each submit";
    return {
        {"each_task_runs_once", runs_once, run_each_once},
        {"filters", "scheduler.h, run_one: the filter of all zeros lets every queued task pass", find_every_task},
        {"no_lost_wake_up", "scheduler.h, submit: no task may wait while a worker sleeps", wake_the_workers},
        {"no_starvation", "scheduler.h, submit: no task may starve behind ever newer ones", starve_no_task},
        {"withdraws",
         "scheduler.h, withdraw: takes back a task that is still queued; if it is absent, the task stays",
         take_back,
         {"withdraw"}},
        {"stops_and_starts",
         "scheduler.h, stop: returns when the pool's threads have run out of tasks, and the next task starts them "
         "again",
         stop_and_start,
         {"stop", "counters"}},
        {"nested_tasks", runs_once, through_the_runtime<check_each_task_runs_once>},
        {"tasks_that_block", "scheduler.h, run: it may call run_one, which finds any task that is queued",
         through_the_runtime<check_tasks_that_block>},
        {"tasks_that_communicate", "scheduler.h: any thread may call any entry, concurrently",
         through_the_runtime<check_all_at_once>},
    };
}

}  // namespace tenon::check
