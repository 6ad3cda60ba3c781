// The cases of a scheduler's optional entries: withdraw, stop and counters.
#include "tools/check/cases/bare_pool.hpp"

#include <random>

namespace tenon::check::bare {
namespace {

using namespace std::chrono_literals;

/// Withdraws the task at `position` in a queue of `count`, and then checks the others.
void withdraw_one(BarePool& pool, BusyThreads& busy, int submitter, int waiter, std::size_t count,
                  std::size_t position) {
    std::vector<Probe*> tasks(count);
    busy.call_from(submitter, [&] {
        for (Probe*& task : tasks) pool.submit(*(task = &pool.add({}, BusyThreads::depth + 1)));
    });
    Probe& chosen = *tasks[position];
    bool is_withdrawn = false;
    busy.call_from(waiter, [&] {
        is_withdrawn = pool.withdraw(chosen);
        expect(is_withdrawn || !pool.has("withdraw"), "it declined to withdraw task {} of {} that were queued",
               position + 1, count);
        if (is_withdrawn) pool.withdraw(chosen);
    });
    busy.call_from(submitter, [&] { pool.submit(pool.add({}, BusyThreads::depth + 1)); });
    pool.take_all(is_withdrawn ? count : count + 1);

    // A task that has run cannot be withdrawn, whichever has taken its place in the queue.
    busy.call_from(submitter, [&] { pool.submit(chosen); });
    for (Probe* task : tasks) {
        if (task != &chosen) pool.withdraw(*task);
    }
    chosen.body = [&] {
        pool.withdraw(chosen);
        if (count == 1) std::thread([&] { pool.withdraw(chosen); }).join();
    };
    pool.take_all(1);
    pool.withdraw(chosen);
}

void withdraw_in_any_order(BarePool& pool, std::size_t count) {
    std::vector<Probe*> tasks(count);
    for (Probe*& task : tasks) pool.submit(*(task = &pool.add()));
    std::ranges::shuffle(tasks, std::mt19937(1));
    for (std::size_t index = 0; index < count; ++index) {
        if (index % 5 == 4) pool.run_one();
        const bool is_queued = tasks[index]->is_queued;
        expect(pool.withdraw(*tasks[index]) == is_queued || !pool.has("withdraw"),
               "it declined to withdraw one of {} tasks that were queued", count);
    }
}

// Two waiters race for each task, with each other and with the threads that run it.
void race_for_tasks(Standalone& standalone, int workers) {
    standalone.scope.trying(fmt::format("to withdraw tasks while other threads take them, on {} workers", workers));
    BarePool pool(standalone, {workers});
    const TimeBudget budget(standalone.scope, 1500ms);
    std::vector<Probe*> tasks(3000);
    for (Probe*& task : tasks) task = &pool.add();
    do {
        std::atomic<std::size_t> submitted = 0;
        on_new_threads(3, [&](int thread) {
            for (std::size_t seen = 0; seen < tasks.size();) {
                if (thread == 0) {
                    pool.submit(*tasks[seen]);
                    submitted = ++seen;
                    spin_for(10ns * (seen % 50));
                } else {
                    seen = submitted;
                }
                if (thread == 2) pool.run_one();
                if (thread != 2 && seen != 0) pool.withdraw(*tasks[seen % 4 == 0 ? seen - 2 : seen - 1]);
            }
        });
        pool.finish();
    } while (!budget.is_spent());
}

void take_back(Standalone& standalone) {
    for (const int workers : {1, 3}) {
        BarePool pool(standalone, {workers});
        BusyThreads busy(pool);
        for (int pair = 0; pair < busy.callers() * busy.callers(); ++pair) {
            const int submitter = pair / busy.callers();
            const int waiter = pair % busy.callers();
            standalone.scope.trying(fmt::format("tasks from {}, withdrawn by {}, on {} workers",
                                                BusyThreads::name_of(submitter), BusyThreads::name_of(waiter),
                                                workers));
            for (std::size_t count = 1; count <= 3; ++count) {
                for (std::size_t position = 0; position < count; ++position)
                    withdraw_one(pool, busy, submitter, waiter, count, position);
            }
        }
        for (const std::size_t count : {10U, 300U, standalone.scope.by_depth(301U, 10'000U, 70'000U)}) {
            standalone.scope.trying(fmt::format("to withdraw {} tasks in any order, on {} workers", count, workers));
            withdraw_in_any_order(pool, count);
            pool.take_all(pool.has("withdraw") ? 0 : count - count / 5);
        }
    }
    for (const int workers : {1, 3}) race_for_tasks(standalone, workers);
}

void expect_stopped(BarePool& pool) {
    if (!pool.has("stop") || pool.workers() == 1) return;
    expect(pool.unfinished() == 0, "stop returned while tasks were queued or running");
    expect(pool.threads_in_host() == 0, "stop returned while a thread was in a call of the host");
    expect(comes_true([&] { return pool.live_threads() == 0; }), "{} threads were alive after stop",
           pool.live_threads());
}

// The threads are still busy when `stop` begins, and the tasks behind theirs have children.
void stop_with_a_backlog(BarePool& pool, int stoppers) {
    BusyThreads busy(pool);
    for (int task = 0; task < 200; ++task)
        pool.submit(pool.add([&pool, &child = pool.add({}, 2)] { pool.submit(child); }));
    on_new_threads(stoppers + 1, [&](int thread) {
        if (thread == stoppers) {
            std::this_thread::sleep_for(2ms);
            return busy.release();
        }
        pool.stop();
        expect_stopped(pool);
    });
}

void stop_and_start(Standalone& standalone) {
    const Scope& scope = standalone.scope;
    for (const int workers : {1, 2, 3, 6}) {
        BarePool pool(standalone, {.workers = workers, .is_slow = workers == 3});
        scope.trying(fmt::format("to stop an unused pool of {} workers", workers));
        pool.stop();
        for (int round = 0; round < scope.by_depth(2, 20, 300); ++round) {
            scope.trying(
                fmt::format("to stop {} busy workers from {} threads, in round {}", workers, 1 + round % 2, round));
            stop_with_a_backlog(pool, 1 + round % 2);

            scope.trying(fmt::format("to start {} workers again and stop them when idle, in round {}", workers, round));
            pool.submit(pool.add());
            pool.await();
            if (round % 2 != 0) std::this_thread::sleep_for(2ms);
            for (int call = 0; call < 2; ++call) pool.stop();
            expect_stopped(pool);
        }
    }
}

// Nobody helps, so a task that `stop` leaves behind with no thread is never run.
void stop_during_submits(Standalone& standalone) {
    for (const int workers : {2, 3, 4}) {
        BarePool pool(standalone, {.workers = workers, .is_slow = workers == 3});
        if (!pool.has("stop") || pool.workers() == 1) throw Skipped("it has no threads to stop");
        standalone.scope.trying(fmt::format("submit while another thread is in stop, on {} workers", workers));
        Probe& task = pool.add();
        const TimeBudget budget(standalone.scope, 1500ms);
        for (long round = 0; round < 10 || !budget.is_spent(); ++round) {
            if (round % 4 != 3) pool.submit(task);
            pool.await();
            std::atomic<bool> has_begun = false;
            std::jthread stopper([&] {
                has_begun = true;
                pool.stop();
            });
            comes_true([&] { return has_begun.load(); });
            spin_for(1ns * (round * 7919 % (round % 2 == 0 ? 20'000 : 400'000)));
            pool.submit(task);
            stopper.join();
            pool.await();
        }
    }
}

void count_steals_and_sleeps(Standalone& standalone) {
    constexpr std::uint64_t burst = 200;
    for (const int workers : {1, 3, 4}) {
        standalone.scope.trying(fmt::format("the counters of {} workers", workers));
        BarePool pool(standalone, {workers});
        std::vector<tenon_worker_counters> last(static_cast<std::size_t>(pool.workers()));
        const Clock::time_point start = Clock::now();
        std::uint64_t submitted = 0;
        const auto check_all = [&] {
            for (int worker = 0; tenon_worker_counters & before : last) {
                const tenon_worker_counters now = pool.counters(worker);
                expect(now.stolen <= (pool.workers() == 1 ? 0 : submitted),
                       "worker {} was said to have stolen {} tasks, of {}", worker, now.stolen, submitted);
                expect(std::cmp_less_equal(now.slept, submitted == 0 ? 0 : (Clock::now() - start) / 1ns),
                       "worker {} was said to have slept {} times", worker, now.slept);
                expect(now.stolen >= before.stolen && now.slept >= before.slept, "a count of worker {} fell", worker);
                before = now;
                ++worker;
            }
        };
        for (int round = 0; round < 6; ++round) {
            check_all();
            submitted += 2 * burst;
            for (std::uint64_t task = 0; task < burst; ++task) {
                pool.submit(pool.add([&pool, &child = pool.add({}, 2)] { pool.submit(child); }));
                if (task % 20 == 0) check_all();
            }
            round % 2 == 0 ? pool.await() : pool.finish();
            std::this_thread::sleep_for(1ms);
            check_all();
            if (round % 3 == 1) pool.stop();
        }
        pool.counters(0, offsetof(tenon_worker_counters, slept));
    }
}

}  // namespace

Cases optional_entry_cases() {
    return {
        {"withdraws",
         "scheduler.h, withdraw: takes back a task that is still queued, and no other; if it is absent, the task stays",
         in_simulated_job<take_back>,
         {"withdraw"}},
        {"stops_and_starts",
         "scheduler.h, stop: returns when the pool's threads have run out of tasks and ended, and the next task starts "
         "them again",
         in_simulated_job<stop_and_start>,
         {"stop"}},
        {"submit_during_stop", "scheduler.h, stop: a task that is submitted meanwhile still gets a thread",
         in_simulated_job<stop_during_submits>},
        {"counts",
         "scheduler.h, counters: what one worker has done so far, with nothing written beyond `struct_size`",
         in_simulated_job<count_steals_and_sleeps>,
         {"counters"}},
    };
}

}  // namespace tenon::check::bare
