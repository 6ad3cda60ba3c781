// The cases of a scheduler's queues: what `submit` puts in comes out once, to any thread.
#include "tools/check/cases/bare_pool.hpp"
#include "utils/mapping.hpp"

namespace tenon::check::bare {
namespace {

using namespace std::chrono_literals;

// The program's threads submit the first half of the tasks. Each of those tasks submits one of the second half.
void run_each_once(Standalone& standalone) {
    const auto run = [&](int workers, int threads, std::size_t half) {
        standalone.scope.trying(fmt::format("{} tasks from {} threads, on {} workers", 2 * half, threads, workers));
        BarePool pool(standalone, {workers});
        std::vector<Probe*> parents(half);
        for (Probe*& parent : parents) parent = &pool.add([&pool, &child = pool.add({}, 2)] { pool.submit(child); });
        on_new_threads(threads, [&](int first) {
            for (auto index = static_cast<std::size_t>(first); index < half;
                 index += static_cast<std::size_t>(threads)) {
                pool.submit(*parents[index]);
                if (index % 3 == 0) pool.run_one();
            }
        });
        pool.finish();
    };
    for (const int workers : {1, 2, 3}) run(workers, 1, 1);
    for (const int workers : {1, 3}) run(workers, 4, 8000);
    if (standalone.scope.depth == Depth::quick) return;
    for (const int workers : {1, 2, 4, 9}) {
        for (const int threads : {2, 9, 70, 260}) run(workers, threads, 8000);
    }
}

void find_every_depth(Standalone& standalone) {
    BarePool pool(standalone, {1});
    const BusyThreads busy(pool);
    std::vector<std::uint32_t> depths = {UINT32_MAX};
    for (const std::size_t depth : Scope{}.counts_up_to(UINT32_MAX))
        depths.insert(depths.end() - 1, static_cast<std::uint32_t>(depth));
    for (const std::uint32_t depth : depths) {
        pool.submit(pool.add({}, depth));
        expect(pool.run_one(), "run_one did not find a task of depth {} that was queued", depth);
    }
    for (std::size_t index = 0; index < 400; ++index) pool.submit(pool.add({}, depths[index * 7 % depths.size()]));
    pool.take_all(400);
}

void find_any_task(Standalone& standalone) {
    for (const int workers : {1, 2, 3, 4, 9, 18}) {
        if (workers > standalone.scope.by_depth(3, 9, 18)) break;
        BarePool pool(standalone, {workers});
        BusyThreads busy(pool);
        for (const std::size_t count : {1U, 2U, 3U, 70U}) {
            for (int pair = 0; pair < busy.callers() * busy.callers(); ++pair) {
                const int submitter = pair / busy.callers();
                const int taker = pair % busy.callers();
                standalone.scope.trying(fmt::format("{} tasks from {}, for {}, on {} busy workers", count,
                                                    BusyThreads::name_of(submitter), BusyThreads::name_of(taker),
                                                    workers));
                const std::uint32_t depth = submitter < 2 ? 1 : BusyThreads::depth + 1;
                busy.call_from(submitter, [&] {
                    for (std::size_t task = 0; task < count; ++task) pool.submit(pool.add({}, depth));
                });
                busy.call_from(taker, [&] { pool.take_all(count); });
            }
        }
    }
}

// One pool serves for all lengths, so a ring has wrapped around by the time that it must grow.
void hold_a_backlog(Standalone& standalone, int workers, int submitter) {
    const Scope& scope = standalone.scope;
    BarePool pool(standalone, {workers});
    if (submitter > pool.workers()) return;
    BusyThreads busy(pool);
    std::vector<Probe*> tasks;
    const auto fill = [&](std::size_t count) {
        std::size_t queued = 0;
        busy.call_from(submitter, [&] {
            while (tasks.size() < count) tasks.push_back(&pool.add({}, BusyThreads::depth + 1));
            while (queued < count && pool.try_submit(*tasks[queued])) ++queued;
        });
        return queued;
    };
    const TimeBudget budget(scope, 8s);
    std::size_t queued = 0;
    for (const std::size_t count : Scope{}.counts_up_to(scope.by_depth(1U << 11, 1U << 18, 1U << 22))) {
        scope.trying(fmt::format("a backlog of {} tasks from {}, on {} workers", count, BusyThreads::name_of(submitter),
                                 workers));
        queued = fill(count);
        pool.take_all(queued);
        if (queued == count && !budget.is_spent()) continue;
        scope.not_covered(fmt::format("more than {} queued tasks: {}", queued,
                                      queued == count ? "that takes too long" : "submit refuses them"));
        break;
    }
    fill(queued);  // for the pool's threads
}

void hold_backlogs(Standalone& standalone) {
    hold_a_backlog(standalone, 1, 0);
    hold_a_backlog(standalone, 3, 0);
    hold_a_backlog(standalone, 3, 2);
    if (standalone.scope.depth != Depth::thorough)
        standalone.scope.not_covered(
            fmt::format("backlogs beyond {} tasks", standalone.scope.by_depth(2049, 262145, 0)));
}

// The host submits a task again as soon as its `run` has begun, with whatever the scheduler has left in it.
void submit_again_and_again(Standalone& standalone) {
    const Scope& scope = standalone.scope;
    for (const int workers : {1, 2, 4}) {
        for (const int tasks : {1, 2, 37}) {
            scope.trying(fmt::format("{} tasks that submit themselves again, on {} workers", tasks, workers));
            BarePool pool(standalone, {workers});
            const TimeBudget budget(scope, 1s);
            std::atomic<long> left = scope.by_depth(5000, 1 << 20 | 5000, 1 << 24 | 5000);
            for (int index = 0; index < tasks; ++index) {
                Probe& task = pool.add();
                task.body = [&] {
                    if (const long rest = --left; rest % 1024 == 0 && budget.is_spent()) left = 0;
                    if (left > 0) pool.submit(task);
                };
                pool.submit(task);
            }
            tasks == 2 ? pool.finish() : pool.await();
            const BusyThreads all_still_work(pool);
        }
    }
    scope.not_covered("2^32 tasks through one pool");
}

void call_from_inside(Standalone& standalone) {
    const std::size_t deepest = standalone.scope.by_depth(70U, 1100U, 1100U);
    for (const int workers : {1, 3}) {
        BarePool pool(standalone, {workers});
        BusyThreads busy(pool);
        for (int caller = 0; caller < busy.callers(); ++caller) {
            const auto call_each_entry = [&] {
                expect(!pool.is_idle(), "test_idle said TENON_OK while a task was running");
                Probe& task = pool.add({}, UINT32_MAX);
                pool.submit(task);
                pool.take_all(pool.withdraw(task) ? 0 : 1);
                for (int worker = 0; worker < pool.workers(); ++worker) pool.counters(worker);
            };
            for (const bool is_other_thread : {false, true}) {
                standalone.scope.trying(fmt::format("each entry from {} a task that {} runs, on {} workers",
                                                    is_other_thread ? "another thread, during" : "inside",
                                                    BusyThreads::name_of(caller), workers));
                pool.submit(
                    pool.add([&] { is_other_thread ? std::thread(call_each_entry).join() : call_each_entry(); }));
                busy.call_from(caller, [&] { pool.take_all(1); });
            }

            standalone.scope.trying(
                fmt::format("{} nested calls of run_one from {}", deepest, BusyThreads::name_of(caller)));
            std::uint32_t level = 0;
            std::function<void()> descend = [&] {
                if (++level > deepest) return;
                pool.submit(pool.add([&] { descend(); }, BusyThreads::depth + level));
                expect(pool.run_one(), "run_one did not find a task, inside {} other calls of it", level - 1);
            };
            busy.call_from(caller, descend);
        }
    }
}

// Each task has a page to itself, which is closed where the host would free the task.
void leave_tasks_alone(Standalone& standalone) {
    const std::size_t count = standalone.scope.by_depth(200U, 3000U, 20000U);
    const auto close = [](Probe& task) { ::mprotect(&task, utils::page_size(), PROT_NONE); };
    for (const int workers : {1, 2, 4}) {
        standalone.scope.trying(fmt::format("tasks that are freed once run or withdrawn, on {} workers", workers));
        const utils::Mapping pages(count * utils::page_size(), MAP_PRIVATE | MAP_ANONYMOUS);
        if (!pages) throw Skipped("there is no memory for the tasks");
        BarePool pool(standalone, {workers});
        std::size_t made = 0;
        const auto make = [&]() -> Probe& {
            Probe& task = *new (pages.data() + made++ * utils::page_size()) Probe(pool, {}, BusyThreads::depth + 1);
            task.at_end = close;
            return task;
        };
        const auto left = [&] { return count - made; };
        for (std::size_t burst = 1; left() > count / 2; burst = burst % 9 + 1) {
            for (std::size_t index = 0; index < burst; ++index) pool.submit(make());
            burst % 2 == 0 ? pool.finish() : pool.await();
        }
        BusyThreads busy(pool);
        for (std::size_t round = 0; left() >= 3; ++round) {
            const std::array tasks = {&make(), &make(), &make()};
            busy.call_from(static_cast<int>(round % 5) % busy.callers(), [&] {
                for (Probe* task : tasks) pool.submit(*task);
            });
            const bool is_withdrawn = pool.withdraw(*tasks.at(round % 3));
            if (is_withdrawn) close(*tasks.at(round % 3));
            pool.take_all(is_withdrawn ? 2 : 3);
        }
    }
}

/// Queues eight tasks, and a stream of newer ones that never ends before those have run. Only `runner` runs tasks. It
/// is a caller of BusyThreads, or else the pool's only thread.
void outlast_a_stream(Standalone& standalone, int workers, int submitter, std::optional<int> runner,
                      std::uint32_t depth) {
    BarePool pool(standalone, {workers});
    if (pool.workers() != workers) return;
    standalone.scope.trying(fmt::format("tasks from {} behind a stream of depth {} on {}, of {} workers",
                                        BusyThreads::name_of(submitter), depth,
                                        runner ? BusyThreads::name_of(*runner) : "the pool's thread", workers));
    std::atomic<int> waiting = 8;
    std::atomic<long> newer = 0;
    const Clock::time_point start = Clock::now();
    const auto start_stream = [&] {
        for (int index = 0; index < 3; ++index) {
            Probe& task = pool.add({}, depth);
            task.body = [&] {
                // The time allows for a scheduler that goes by a task's age.
                expect(++newer < 200'000 || Clock::now() - start < 2s, "{} old tasks still waited after {} newer ones",
                       waiting.load(), newer.load());
                if (waiting != 0) pool.submit(task);
            };
            pool.submit(task);
        }
    };
    BusyThreads busy(pool);
    busy.call_from(submitter, [&] {
        for (int left = waiting; left != 0; --left) pool.submit(pool.add([&] { --waiting; }, 20));
    });
    busy.call_from(runner.value_or(2), start_stream);
    if (runner) {
        busy.call_from(*runner, [&] {
            while (waiting != 0) expect(pool.run_one(), "run_one did not find a task that was queued");
        });
    }
}

void starve_no_task(Standalone& standalone) {
    for (const std::uint32_t depth : {20U, 30U, 10U}) {
        outlast_a_stream(standalone, 1, 0, 0, depth);
        outlast_a_stream(standalone, 1, 1, 0, depth);
        for (const int submitter : {0, 2}) outlast_a_stream(standalone, 2, submitter, std::nullopt, depth);
        for (const auto& [submitter, runner] : {std::pair(2, 0), {0, 2}, {2, 3}, {3, 2}})
            outlast_a_stream(standalone, 3, submitter, runner, depth);
    }
}

// Each task submits the next before it ends, so the pool is never idle. Its counts move from worker to worker.
void stay_pending(Standalone& standalone) {
    for (const int workers : {1, 2, 4}) {
        standalone.scope.trying(fmt::format("test_idle during a chain of tasks, on {} workers", workers));
        BarePool pool(standalone, {workers});
        expect(pool.is_idle(), "test_idle said TENON_PENDING of a new pool");
        std::atomic<bool> is_over = false;
        Probe& task = pool.add();
        task.body = [&] {
            if (!is_over) pool.submit(task);
        };
        pool.submit(task);
        const TimeBudget budget(standalone.scope, 1s);
        on_new_threads(3, [&](int thread) {
            while (!budget.is_spent()) {
                for (int call = 0; call < 100; ++call) {
                    if (thread != 0) expect(!pool.is_idle(), "test_idle said TENON_OK while a task was unfinished");
                    if (thread != 1) pool.run_one();
                }
            }
        });
        is_over = true;
        pool.finish();
    }
}

void find_nothing_at_once(Standalone& standalone) {
    if (standalone.component.wraps()) throw Skipped("a wrapper may be meant to delay calls");
    constexpr long calls = 200;
    for (const int workers : {1, 3}) {
        BarePool pool(standalone, {workers});
        const BusyThreads busy(pool);
        const long before = times_asleep();
        for (long call = 0; call < calls; ++call) pool.take_all(0);
        const long sleeps = times_asleep() - before;
        expect(sleeps < calls / 2, "run_one slept {} times in {} calls that found nothing", sleeps, calls);
    }
}

}  // namespace

Cases queue_cases() {
    const char* const runs_once = "scheduler.h, submit and run: a task is queued, and then run once for each submit";
    return {
        {"each_task_runs_once", runs_once, in_simulated_job<run_each_once>},
        {"filters", "scheduler.h, run_one: the filter of all zeros lets every queued task pass",
         in_simulated_job<find_every_depth>},
        {"finds_any_task", "scheduler.h, run_one: runs one queued task, and returns TENON_RETRY only if none is queued",
         in_simulated_job<find_any_task>},
        {"long_queues", "scheduler.h, submit: queues the task, or returns an error", in_simulated_job<hold_backlogs>},
        {"submitted_again", runs_once, in_simulated_job<submit_again_and_again>},
        {"calls_from_tasks", "scheduler.h, run: it is called with no lock held, and may call the pool's entries",
         in_simulated_job<call_from_inside>},
        {"freed_tasks", "scheduler.h, tenon_task: a task lives only until it is run or withdrawn",
         in_simulated_job<leave_tasks_alone>},
        {"no_starvation", "scheduler.h, submit: no task may starve behind ever newer ones",
         in_simulated_job<starve_no_task>},
        {"idle_only_when_done", "scheduler.h, test_idle: returns TENON_OK only if no task is queued or running",
         in_simulated_job<stay_pending>},
        {"cheap_when_empty", "scheduler.h, run_one: finding nothing must be cheap",
         in_simulated_job<find_nothing_at_once>},
    };
}

}  // namespace tenon::check::bare
