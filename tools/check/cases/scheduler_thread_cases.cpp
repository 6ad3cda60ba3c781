// The cases of a scheduler's threads: how they start, sleep, wake and end.
#include "tools/check/cases/bare_pool.hpp"

namespace tenon::check::bare {
namespace {

using namespace std::chrono_literals;

/// A pause that takes every value up to 0.3 ms in turn. A worker is likely to fall asleep within that time.
std::chrono::nanoseconds pause_of(long round) { return 1ns * (round * 7919 % (round % 4 == 0 ? 300'000 : 20'000)); }

void wake_for_one_task(Standalone& standalone, BarePool::Options options) {
    const Scope& scope = standalone.scope;
    BarePool pool(standalone, options);
    if (pool.workers() == 1) throw Skipped("it has no threads");
    scope.trying(fmt::format("one task at a time, for {} workers that are {}", options.workers,
                             options.is_slow ? "in worker_idle" : "about to sleep"));
    Probe& task = pool.add();
    Probe& decoy = pool.add();
    const TimeBudget budget(scope, 2s);
    for (long round = 0; round < 20 || !budget.is_spent(); ++round) {
        // The decoy may use up a wake-up, and then be gone.
        if (round % 7 == 3) {
            pool.submit(decoy);
            if (round % 2 == 0 || !pool.withdraw(decoy)) pool.run_one();
        }
        pool.submit(task);
        pool.await();
        round % 64 == 8 ? std::this_thread::sleep_for(2ms) : spin_for(pause_of(round));
    }
}

// Each task blocks until its child has begun, so another thread must wake up for that.
void wake_for_children(Standalone& standalone, int workers) {
    BarePool pool(standalone, {workers});
    standalone.scope.trying(fmt::format("tasks that wait for their children, on {} workers", workers));
    std::vector<Probe*> line = {&pool.add({}, static_cast<std::uint32_t>(pool.workers()))};
    while (std::ssize(line) < pool.workers() - 1) {
        const auto submit_child = [&pool, &child = *line.back(), &last = *line.front()] {
            const std::uint32_t runs = last.runs;
            pool.submit(child);
            expect(comes_true([&] { return last.runs != runs; }),
                   "a task that a task had submitted stayed queued while workers slept");
        };
        line.push_back(&pool.add(submit_child, line.back()->depth - 1));
    }
    const TimeBudget budget(standalone.scope, 1s);
    for (long round = 0; round < 3 || !budget.is_spent(); ++round) {
        pool.submit(*line.back());
        pool.await();
        std::this_thread::sleep_for(round % 8 == 1 ? 3ms : pause_of(round));
    }
}

void wake_for_bursts(Standalone& standalone, int workers) {
    BarePool pool(standalone, {workers});
    standalone.scope.trying(fmt::format("a task for each thread at once, on {} workers", workers));
    const TimeBudget budget(standalone.scope, 1s);
    for (long round = 0; round < 3 || !budget.is_spent(); ++round) {
        std::this_thread::sleep_for(round % 8 == 1 ? 3ms : pause_of(round));
        const BusyThreads busy(pool);
    }
}

// A scheduler that deals tasks out to its workers must not leave one with a worker that is busy.
void wake_the_last_free_thread(Standalone& standalone) {
    BarePool pool(standalone, {4});
    standalone.scope.trying("tasks for the one thread that is not blocked");
    std::atomic<bool> is_over = false;
    for (int thread = 2; thread < pool.workers(); ++thread) {
        pool.submit(pool.add([&] {
            while (!is_over) std::this_thread::sleep_for(1ms);
        }));
    }
    for (int round = 0; round < 20; ++round) {
        Probe& task = pool.add();
        std::thread([&] { pool.submit(task); }).join();
        expect(comes_true([&] { return task.runs != 0; }), "a task stayed queued while a worker slept");
        std::this_thread::sleep_for(pause_of(round) * 4);
    }
    is_over = true;
    pool.await();
}

void wake_the_workers(Standalone& standalone) {
    wake_for_one_task(standalone, {.workers = 2});
    wake_for_one_task(standalone, {.workers = 2, .is_slow = true});
    wake_for_one_task(standalone, {.workers = 3});
    for (const int workers : {3, 6}) {
        wake_for_bursts(standalone, workers);
        wake_for_children(standalone, workers);
    }
    wake_the_last_free_thread(standalone);

    if (standalone.scope.depth == Depth::quick) return standalone.scope.not_covered("workers that have slept for long");
    BarePool pool(standalone, {3});
    for (const auto pause : {0ms, 30ms, 300ms, standalone.scope.by_depth(0ms, 2500ms, 12'000ms)}) {
        standalone.scope.trying(fmt::format("tasks after a pause of {} ms", pause.count()));
        std::this_thread::sleep_for(pause);
        const BusyThreads busy(pool);
    }
}

void number_the_threads(Standalone& standalone) {
    const int most = standalone.scope.by_depth(5, 66, 258);
    for (const int workers : {1, 2, 3, 4, 5, 8, 9, 10, 17, 18, 33, 34, 65, 66, 129, 258}) {
        if (workers > most) break;
        standalone.scope.trying(fmt::format("a pool of {} workers", workers));
        BarePool pool(standalone, {.workers = workers, .is_watched = true});
        std::this_thread::sleep_for(5ms);  // in which threads that start too early show themselves
        for (int round = 0; round < 2; ++round) {
            {
                BusyThreads busy(pool);
                for (int caller = 0; caller < busy.callers(); ++caller) {
                    busy.call_from(caller, [&] { pool.submit(pool.add({}, BusyThreads::depth + 1)); });
                    if (round == 0) pool.take_all(1);
                }
            }
            pool.stop();
        }
    }
    standalone.scope.not_covered(fmt::format("pools of more than {} workers", most));
}

void report_idleness(Standalone& standalone) {
    for (const int workers : {2, 3, 4}) {
        BarePool pool(standalone, {.workers = workers, .is_watched = true});
        if (pool.workers() == 1) throw Skipped("it has no threads");
        standalone.scope.trying(fmt::format("bursts of tasks on {} workers", workers));
        const TimeBudget budget(standalone.scope, 600ms);
        for (long round = 0; round < 10 || !budget.is_spent(); ++round) {
            // The thread that runs out of tasks need not be the one that takes the last, nor the last to be busy.
            if (round % 5 == 4) {
                BusyThreads busy(pool);
                busy.call_from(2, [&] { pool.submit(pool.add({}, BusyThreads::depth + 1)); });
                pool.take_all(1);
            } else {
                for (long task = 0; task <= round % 11; ++task) pool.submit(pool.add());
            }
            if (round % 10 == 7) pool.stop();
            pool.await();
            expect(comes_true([&] { return pool.unreported_threads() == 0; }),
                   "a thread ran out of tasks, and did not call worker_idle");
        }
        if (pool.workers() < 3) continue;

        standalone.scope.trying(fmt::format("a thread that runs out of tasks while another is busy, of {}", workers));
        Probe& child = pool.add({}, 2);
        pool.submit(pool.add([&] {
            pool.submit(child);
            expect(comes_true([&] { return child.runs != 0 && pool.unreported_threads() == 1; }),
                   "a thread ran out of tasks, and did not call worker_idle");
        }));
        while (pool.unfinished() != 0) std::this_thread::sleep_for(1ms);
        pool.await();
    }
}

void end_the_threads(Standalone& standalone) {
    std::deque<BarePool> pools;  // these stay, to notice a late call of the host
    standalone.scope.trying("to destroy pools that are unused, have just become idle, or sleep");
    const TimeBudget budget(standalone.scope, 2s);
    for (int round = 0; round < 12 || (round < 2000 && !budget.is_spent()); ++round) {
        BarePool& pool = pools.emplace_back(standalone, BarePool::Options{1 + round % 4, false, round % 3 != 0});
        for (int task = 0; task < round % 5; ++task) pool.submit(pool.add());
        if (round % 5 != 0) round % 7 < 3 ? pool.finish() : pool.await();
        if (round % 11 == 6) pool.stop();
        round % 13 == 2 ? std::this_thread::sleep_for(5ms) : spin_for(pause_of(round / 4));
        pool.destroy();
        expect(pool.threads_in_host() == 0, "a thread was in a call of the host after destroy had returned");
    }
    std::this_thread::sleep_for(standalone.scope.by_depth(10ms, 300ms, 2000ms));
}

void keep_pools_apart(Standalone& standalone) {
    const auto tasks = standalone.scope.by_depth<std::size_t>(300, 5000, 50'000);
    for (const auto& [first_size, second_size] : {std::pair(1, 1), {2, 2}, {5, 2}, {4, 1}}) {
        standalone.scope.trying(
            fmt::format("pools of {} and {} workers, whose tasks use the other", first_size, second_size));
        BarePool first(standalone, {.workers = first_size, .is_watched = true});
        BarePool second(standalone, {.workers = second_size, .is_watched = true});
        if (second.workers() == 1) {
            BusyThreads busy(first);
            for (int caller = 0; caller < busy.callers(); ++caller) {
                busy.call_from(caller, [&] { second.submit(second.add({}, BusyThreads::depth + 1)); });
                first.take_all(0);
                expect(first.workers() != 1 || first.is_idle(), "test_idle counted a task of another pool");
                busy.call_from((caller + 1) % busy.callers(), [&] { second.take_all(1); });
            }
        }
        for (std::size_t task = 0; task < tasks; ++task) {
            first.submit(first.add([&second, &child = second.add({}, 2)] {
                second.submit(child);
                second.run_one();
            }));
        }
        first.await();
        second.await();

        first.destroy();
        const BusyThreads busy(second);
    }
}

}  // namespace

Cases thread_cases() {
    return {
        {"no_lost_wake_up", "scheduler.h, submit: no task may wait while a worker sleeps",
         in_simulated_job<wake_the_workers>},
        {"binds_its_threads",
         "scheduler.h, create: each worker but 0 is a thread, which starts on first use and calls bind_worker first",
         in_simulated_job<number_the_threads>},
        {"calls_worker_idle", "scheduler.h, create: each thread calls worker_idle whenever it runs out of tasks",
         in_simulated_job<report_idleness>},
        {"destroys", "scheduler.h, destroy: the pool's threads end, or at least call the host no more",
         in_simulated_job<end_the_threads>},
        {"two_pools", "host.h: a process may hold several runtimes, so each pool has a state of its own",
         in_simulated_job<keep_pools_apart>},
    };
}

}  // namespace tenon::check::bare
