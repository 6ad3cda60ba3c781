// What every scheduler must pass, together with the Tasks, Futures, Procedures and Tour cases.
#include "test/api/job_test.hpp"
#include "tools/check/scheduler_checks.hpp"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <latch>
#include <thread>

namespace tenon::test {
namespace {

using Scheduler = JobTest;

/// Keeps each of the pool's own threads in a task, so that whatever else is spawned stays queued.
class BusyWorkers {
public:
    explicit BusyWorkers(Runtime& runtime) {
        for (int worker = 1; worker < runtime.workers(); ++worker) {
            tasks_.push_back(runtime.spawn([this] {
                ++busy_;
                released_.wait();
            }));
        }
        EXPECT_TRUE(eventually([&] { return busy_ == runtime.workers() - 1; }));
    }
    BusyWorkers(const BusyWorkers&) = delete;
    BusyWorkers& operator=(const BusyWorkers&) = delete;
    ~BusyWorkers() {
        released_.count_down();
        EXPECT_NO_THROW(when_all(std::move(tasks_)).get());
    }

private:
    std::atomic<int> busy_ = 0;
    std::latch released_{1};
    std::vector<Future<void>> tasks_;
};

TEST_F(Scheduler, TheOneThatWasAskedForIsInUseAndStealIsTheDefault) {
    const std::string asked = runtime.parameter("scheduler");
    EXPECT_EQ(runtime.selected("scheduler"), asked.empty() ? "steal" : asked);
    EXPECT_EQ(std::ssize(runtime.worker_counters()), runtime.workers());
    EXPECT_TRUE(asked != "inline" || runtime.workers() == 1);
}

TEST_F(Scheduler, EachTaskRunsOnce) { EXPECT_EQ(check::check_each_task_runs_once(runtime), ""); }

TEST_F(Scheduler, ThreadsSendCallAndEnterBarriersAtOnce) { EXPECT_EQ(check::check_all_at_once(runtime), ""); }

TEST_F(Scheduler, ATaskIsNotStarvedByEverNewerOnes) {
    std::atomic<bool> stop = false;
    std::function<void()> breed = [&] {
        if (!stop) std::ignore = runtime.spawn(breed);
    };
    {
        const BusyWorkers busy(runtime);
        std::ignore = runtime.spawn([&] { stop = true; });
        for (int i = 0; i < 8; ++i) breed();
        runtime.wait_until([&] { return stop.load(); });
    }
    runtime.retire_workers();
    EXPECT_TRUE(stop);
}

TEST_F(Scheduler, RetiringFinishesWhatIsQueuedAndTheNextTaskStartsTheWorkersAgain) {
    for (int round = 0; round < 20; ++round) {
        std::atomic<int> ran = 0;
        for (int i = 0; i < 100; ++i) std::ignore = runtime.spawn([&] { std::ignore = runtime.spawn([&] { ++ran; }); });
        runtime.retire_workers();
        EXPECT_EQ(ran, 100);
        const BusyWorkers all_have_started(runtime);
    }
    EXPECT_THAT(thrown_by<UsageError>([&] { runtime.spawn([&] { runtime.retire_workers(); }).get(); }),
                says("a task cannot"));
}

TEST_F(Scheduler, CancellingFailsWhatHasNotBegunAndLeavesThePoolUsable) {
    const BusyWorkers busy(runtime);
    const auto token = std::make_shared<int>();
    const auto never = [token] { ADD_FAILURE() << "a cancelled task ran"; };
    const long owners = token.use_count();
    runtime.spawn([] {}).get();
    int finalised = 0;
    Future<void> task = runtime.spawn(never);
    Future<void> sequel = runtime.spawn(never).then(never);
    Future<void> job = runtime.submit(std::vector(3, never), [&] { ++finalised; });

    EXPECT_EQ(runtime.cancel_tasks(), 5);
    EXPECT_TRUE(task.ready() && job.ready());
    EXPECT_EQ(runtime.cancel_tasks(), 0);
    for (Future<void>* future : {&task, &sequel, &job})
        EXPECT_THAT(thrown_by<Cancelled>([&] { future->get(); }), says("cancel_tasks"));
    EXPECT_EQ(finalised, 1);
    EXPECT_EQ(token.use_count(), owners);
    EXPECT_EQ(runtime.spawn([] { return 3; }).get(), 3);
}

TEST_F(Scheduler, AFinaliserMayWaitForATaskThatIsCancelledWithItsJob) {
    const BusyWorkers busy(runtime);
    std::array<Future<void>, 2> others = {runtime.spawn([] {}), {}};
    Future<void> job = runtime.submit(std::array{[] {}}, [&] {
        for (Future<void>& other : others) EXPECT_THROW(other.get(), Cancelled);
    });
    others[1] = runtime.spawn([] {});
    EXPECT_EQ(runtime.cancel_tasks(), 3);
    EXPECT_THROW(job.get(), Cancelled);
}

TEST_F(Scheduler, RetiringWaitsForATaskThatItsWaiterRuns) {
    std::atomic<int> phase = 0;
    const std::jthread waiter([&] {
        runtime
            .spawn([&] {
                phase = 1;
                std::this_thread::sleep_for(std::chrono::milliseconds(20));
                phase = 2;
            })
            .get();
    });
    EXPECT_TRUE(eventually([&] { return phase != 0; }));
    runtime.retire_workers();
    EXPECT_EQ(phase, 2);
}

TEST_F(Scheduler, ACancellationThatRacesWithWorkersAndWaitersLosesNoTask) {
    for (int round = 0; round < 50; ++round) {
        std::atomic<std::size_t> ran = 0;
        std::vector<Future<void>> futures(200);
        for (Future<void>& future : futures) future = runtime.spawn([&] { ++ran; });
        std::size_t dropped = 0;
        std::size_t failed = 0;
        std::thread canceller([&] { dropped = runtime.cancel_tasks(); });
        for (Future<void>& future : futures)
            failed += thrown_by<Cancelled>([&] { future.get(); }).starts_with("the task") ? 1U : 0U;
        canceller.join();
        EXPECT_EQ(failed, dropped);
        EXPECT_EQ(ran + dropped, futures.size());
    }
}

TEST_F(Scheduler, TheCountersSayWhoRanAndWhoStole) {
    runtime.retire_workers();
    const std::vector<WorkerCounters> before = runtime.worker_counters();
    {
        const BusyWorkers busy(runtime);
        runtime.spawn([] {}).get();
    }
    const std::vector<WorkerCounters> after = runtime.worker_counters();
    for (std::size_t worker = 1; worker < after.size(); ++worker) {
        EXPECT_GE(after[worker].run, before[worker].run + 1);
        EXPECT_EQ(after[worker].stolen > before[worker].stolen, runtime.selected("scheduler") == "steal");
        EXPECT_TRUE(eventually([&] { return runtime.worker_counters()[worker].slept > before[worker].slept; }));
    }
    EXPECT_GE(after[0].run, before[0].run + 1);
}

/// Waits for `flag` without calling the runtime, because a wait in the runtime would run queued tasks itself.
bool comes_true(const std::atomic<bool>& flag) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    while (!flag && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    return flag;
}

std::uint64_t sleeps_in(const Runtime& runtime) {
    std::uint64_t sleeps = 0;
    for (const WorkerCounters& worker : runtime.worker_counters()) sleeps += worker.slept;
    return sleeps;
}

/// Looks for a lost wake-up, and returns a message if it finds one. Each of `threads` threads spawns one task at a time
/// and waits for a worker to run it, until the workers have slept `cycles` times. The check is strictest when idle
/// workers sleep at once. With a single worker the pool has no threads, so the spawning threads wait in the runtime.
std::string check_wake_ups(Runtime& runtime, int threads, std::uint64_t cycles) {
    const bool has_threads = runtime.workers() > 1;
    const std::uint64_t before = sleeps_in(runtime);
    std::atomic<std::uint64_t> rounds = 0;
    std::atomic<bool> is_lost = false;
    const auto progress = [&] { return has_threads ? sleeps_in(runtime) - before : rounds.load(); };
    const auto hand_over_tasks = [&] {
        std::atomic<bool> has_run = false;
        while (!is_lost && progress() < cycles) {
            has_run = false;
            Future<void> task = runtime.spawn([&] { has_run = true; });
            if (!has_threads) runtime.wait_until([&] { return has_run.load(); });
            if (!comes_true(has_run)) {
                is_lost = true;
                task.get();
            }
            // Varies the delay, so that the next task arrives at each stage of a worker's going to sleep.
            for (std::uint64_t turn = ++rounds % 4; has_threads && turn > 0; --turn) std::this_thread::yield();
        }
    };
    std::vector<std::jthread> spawners(static_cast<std::size_t>(threads));
    for (std::jthread& spawner : spawners) spawner = std::jthread(hand_over_tasks);
    spawners.clear();
    return is_lost ? "task " + std::to_string(rounds) + " stayed queued while the workers slept" : "";
}

// jobs.sh runs this test in a job of its own, in which an idle worker sleeps without retrying.
TEST(Sleep, NoWakeUpIsLost) {
    const std::uint64_t cycles = is_sanitized && std::getenv("TENON_TEST_HUGE") == nullptr ? 20'000 : 1'000'000;
    EXPECT_EQ(check_wake_ups(*JobTest::shared_runtime, 1, cycles / 2), "");
    EXPECT_EQ(check_wake_ups(*JobTest::shared_runtime, 3, cycles / 2), "");
}

}  // namespace
}  // namespace tenon::test
