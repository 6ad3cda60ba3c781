#include "test/api/job_test.hpp"

#include <atomic>
#include <memory>
#include <mutex>

namespace tenon::test {
namespace {

using Tasks = JobTest;

long fibonacci(Runtime& runtime, int n) {
    if (n < 2) return n;
    Future<long> first = runtime.spawn([&runtime, n] { return fibonacci(runtime, n - 1); });
    return fibonacci(runtime, n - 2) + first.get();
}

Future<long> add_up(Runtime& runtime, int count) {
    long total = 0;
    for (int i = 1; i <= count; ++i) total += co_await runtime.spawn([i] { return i; });
    co_return total;
}

Future<int> one_more_than(Future<int> earlier) { co_return co_await earlier + 1; }

Future<void> fail_later(Runtime& runtime) {
    co_await runtime.spawn([] { throw std::range_error("deep"); });
    ADD_FAILURE() << "the coroutine went on";
}

TEST_F(Tasks, AFutureGivesItsResultOnce) {
    auto future = runtime.spawn([owned = std::make_unique<int>(7)]() mutable { return std::move(owned); });
    EXPECT_EQ(*future.get(), 7);
    EXPECT_FALSE(future.valid());
    EXPECT_THAT(thrown_by<UsageError>([&] { future.get(); }), says("empty"));
}

TEST_F(Tasks, NestedWaitsDoNotDeadlock) { EXPECT_EQ(fibonacci(runtime, 16), 987); }

TEST_F(Tasks, AnExceptionReachesTheFutureAndTheCoroutine) {
    EXPECT_THROW(runtime.spawn([] { throw std::range_error("task"); }).get(), std::range_error);
    EXPECT_EQ(thrown_by<std::range_error>([&] { fail_later(runtime).get(); }), "deep");
}

TEST_F(Tasks, CoroutinesAwaitTasksAndEachOtherToAnyDepth) {
    EXPECT_EQ(add_up(runtime, 1000).get(), 500'500);
    std::atomic<bool> may_start = false;
    Future<int> chain = runtime.spawn([&] {
        runtime.wait_until([&] { return may_start.load(); });
        return 0;
    });
    for (int i = 0; i < 50'000; ++i) chain = one_more_than(std::move(chain));
    may_start = true;
    EXPECT_EQ(chain.get(), 50'000);
}

TEST_F(Tasks, ManyTasksMayBlockOnCoroutines) {
    std::vector<Future<long>> futures(500);
    for (Future<long>& future : futures) future = runtime.spawn([&] { return add_up(runtime, 2).get(); });
    for (Future<long>& future : futures) EXPECT_EQ(future.get(), 3);
}

TEST_F(Tasks, ATaskMayWaitForItsSibling) {
    for (int round = 0; round < 20; ++round) {
        Future<int> chain = runtime.spawn([] {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
            return 0;
        });
        for (int i = 0; i < 6; ++i)
            chain = runtime.spawn([earlier = std::move(chain)]() mutable { return earlier.get() + 1; });
        runtime.wait_until([&] { return chain.ready(); });
        EXPECT_EQ(chain.get(), 6);
    }
}

TEST_F(Tasks, ASpawnedCoroutineKeepsItsCapturesToItsEnd) {
    auto token = std::make_shared<int>(1);
    const std::weak_ptr<int> observer = token;
    Future<long> owners = runtime.spawn([this, token = std::move(token)]() -> Future<long> {
        co_await add_up(runtime, 3);
        co_return token.use_count();
    });
    EXPECT_EQ(owners.get(), 1);
    EXPECT_TRUE(observer.expired());
    runtime.spawn([this]() -> Future<void> { co_await add_up(runtime, 1); }).get();
}

TEST_F(Tasks, GetRunsTheHandlerThatResumesACoroutine) {
    struct Reply : std::suspend_always {
        void await_suspend(std::coroutine_handle<> coroutine) const { *waiting = coroutine; }
        std::coroutine_handle<>* waiting;
    };
    std::coroutine_handle<> waiting;
    const auto box = world.mailbox<int>([&](int, int) { waiting.resume(); });
    const auto ask = [&]() -> Future<int> {
        co_await Reply{{}, &waiting};
        co_return 9;
    };
    Future<int> answer = ask();
    box.send(right, 0);
    EXPECT_EQ(answer.get(), 9);
}

TEST_F(Tasks, EndlessMessagesDoNotStarveATask) {
    std::atomic<bool> stop = false;
    Mailbox<int> box;
    box = world.mailbox<int>([&](int, int) {
        if (!stop) box.send(rank, 0);
    });
    box.send(rank, 0);
    Future<void> stopper = runtime.spawn([&] { stop = true; });
    runtime.wait_until([&] { return stopper.ready(); });
    box.drain();
    EXPECT_TRUE(stop);
}

TEST_F(Tasks, AHandlersExceptionDoesNotGoToATaskThatMerelyRunsOnItsThread) {
    bool has_thrown = false;
    const auto failing = world.mailbox<int>([&](int, int) {
        has_thrown = true;
        throw std::range_error("handler");
    });
    const auto other = world.mailbox<int>([](int, int) {});
    const auto in_task = [&] {
        failing.send(rank, 0);
        failing.drain();
        other.send(rank, 0);
    };
    EXPECT_NO_THROW(runtime.spawn(in_task).get());
    EXPECT_TRUE(has_thrown);
    EXPECT_THROW(other.drain(), std::range_error);
}

TEST_F(Tasks, WhatAThreadWaitsOnMayBeDestroyedTheMomentItWakes) {
    for (int round = 0; round < 2000; ++round) {
        const auto token = std::make_shared<int>(round);
        auto future = std::make_unique<Future<int>>(runtime.spawn([token] { return *token; }));
        while (!future->ready()) runtime.poll();
        EXPECT_EQ(token.use_count(), 1);
        future.reset();
    }
}

TEST_F(Tasks, ADroppedTaskStillRunsWhileARankWaits) {
    std::atomic<int> ran = 0;
    for (int i = 0; i < 500; ++i) std::ignore = runtime.spawn([&] { ++ran; });
    runtime.wait_until([&] { return ran == 500; });
    EXPECT_EQ(ran, 500);
}

TEST_F(Tasks, AllWorkersRunAtOnce) {
    std::atomic<int> arrived = 0;
    std::atomic<int> met = 0;
    runtime.parallel_for(0, runtime.workers(), [&](int) {
        ++arrived;
        if (eventually([&] { return arrived == runtime.workers(); })) ++met;
    });
    EXPECT_EQ(met, runtime.workers());
}

TEST_F(Tasks, ParallelForVisitsEachIndexOnce) {
    for (const int count : {0, 1, 2, 63, 10'000}) {
        std::vector<int> visits(static_cast<std::size_t>(count));
        runtime.parallel_for(-5, count - 5, [&](int index) { ++visits.at(static_cast<std::size_t>(long{index} + 5)); });
        EXPECT_THAT(visits, testing::Each(1));
    }
    runtime.parallel_for(3, 1, [](int) { ADD_FAILURE() << "a backward range is empty"; });
}

TEST_F(Tasks, ParallelForNestsAndPassesOnAnException) {
    std::atomic<int> total = 0;
    runtime.parallel_for(0, 20, [&](int) { runtime.parallel_for(0, 30, [&](int) { ++total; }); });
    EXPECT_EQ(total, 600);
    const auto throws_once = [](int index) {
        if (index == 77) throw std::range_error("index");
    };
    EXPECT_THROW(runtime.parallel_for(0, 100, throws_once), std::range_error);
}

TEST_F(Tasks, TasksMayCommunicate) {
    const auto cells = world.allocate<long>(1);
    long received = 0;
    const auto box = world.mailbox<int>([&](int, int) { ++received; });
    runtime.parallel_for(0, 50'000, [&](int index) {
        box.send(right, index);
        if (index % 100 == 0) cells.add(right, 0, 1);
    });
    box.drain();
    runtime.spawn([&] { world.barrier(); }).get();
    EXPECT_EQ(received, 50'000);
    EXPECT_EQ(cells.local()[0], 500);
}

TEST_F(Tasks, AnUnevenLoopIsSharedOut) {
    std::atomic<int> others = 0;
    constexpr int count = 400;
    // The thread that runs index 0 blocks there. Its current piece is at most a quarter of its share of the loop, and
    // other threads must take over the rest.
    runtime.parallel_for(0, count, [&](int index) {
        ++others;
        if (index == 0 && runtime.workers() > 1) {
            EXPECT_TRUE(eventually([&] { return others > count - count / 8; }));
        }
    });
    EXPECT_EQ(others, count);
}

TEST_F(Tasks, ParallelReduceKeepsTheOrderAndUsesTheInitialValueOnce) {
    for (const int count : {0, 1, 5, 1024, 1025, 4999}) {
        std::string expected = "start";
        for (int i = -2; i < count - 2; ++i) expected += std::to_string(i);
        EXPECT_EQ(runtime.parallel_reduce(
                      -2, count - 2, std::string("start"), [](int i) { return std::to_string(i); }, std::plus()),
                  expected);
    }
}

TEST_F(Tasks, ParallelReduceGivesTheSameBitsOnAnyNumberOfWorkers) {
    const auto term = [](int i) { return 1.0F / static_cast<float>(i + 1); };
    float expected = 0;
    for (int part = 0; part < 1024; ++part) expected += term(3 * part) + term(3 * part + 1) + term(3 * part + 2);
    EXPECT_EQ(runtime.parallel_reduce(0, 3072, 0.0F, term, sum), expected);
}

TEST_F(Tasks, AJobsFinaliserRunsOnceOnTheThreadThatEndsTheLastTask) {
    for (const std::size_t count : {1U, 2U, 100U}) {
        for (int round = 0; round < 50; ++round) {
            std::mutex mutex;
            std::vector<std::thread::id> threads;
            const std::vector<std::function<void()>> tasks(count, [&] {
                const std::scoped_lock lock(mutex);
                threads.push_back(std::this_thread::get_id());
            });
            int finalised = 0;
            Future<std::size_t> job = runtime.submit(tasks, [&] {
                ++finalised;
                EXPECT_THAT(threads, testing::Contains(std::this_thread::get_id()));
                return threads.size();
            });
            EXPECT_EQ(job.get(), count);
            EXPECT_EQ(finalised, 1);
        }
    }
}

TEST_F(Tasks, AnEmptyJobRunsItsFinaliserAndAJobNeedsNone) {
    EXPECT_EQ(runtime.submit(std::vector<std::function<void()>>(), [] { return 4; }).get(), 4);
    std::atomic<int> ran = 0;
    const auto task = [&] { ++ran; };
    runtime.submit(std::array{task, task}).get();
    EXPECT_EQ(ran, 2);
}

TEST_F(Tasks, AFailedJobStillRunsItsOtherTasksAndItsFinaliser) {
    std::atomic<int> ran = 0;
    std::vector<std::function<void()>> tasks(20, [&] { ++ran; });
    tasks[7] = [] { throw std::range_error("seventh"); };
    int seen = 0;
    EXPECT_EQ(thrown_by<std::range_error>([&] { runtime.submit(tasks, [&] { seen = ran; }).get(); }), "seventh");
    EXPECT_EQ(seen, 19);
    tasks.resize(2);
    EXPECT_THROW(runtime.submit(tasks, [] { throw std::domain_error("finaliser"); }).get(), std::domain_error);
}

TEST_F(Tasks, JobsNestInTasks) {
    std::atomic<int> leaves = 0;
    std::function<void(int)> branch = [&](int levels) {
        if (levels == 0) return static_cast<void>(++leaves);
        runtime.submit(std::vector<std::function<void()>>(4, [&] { branch(levels - 1); })).get();
    };
    branch(5);
    EXPECT_EQ(leaves, 1024);
}

TEST_F(Tasks, AChainOfWaitsFarLargerThanAStackDoesNotOverflowIt) {
    std::function<int(int)> descend = [&](int levels) {
        std::array<volatile char, 32768> frame;
        frame.front() = 1;
        frame.back() = 1;
        return levels == 0 ? 0 : runtime.spawn([&] { return descend(levels - 1); }).get() + frame.front();
    };
    EXPECT_EQ(descend(2000), 2000);
}

TEST_F(Tasks, HundredsOfAJobsTasksMayWaitForEachOther) {
    constexpr int count = 300;
    std::atomic<int> arrived = 0;
    const auto meet = [&] {
        ++arrived;
        runtime.wait_until([&] { return arrived == count; });
    };
    runtime.submit(std::vector(count, meet)).get();
    EXPECT_EQ(arrived, count);
}

TEST_F(Tasks, AWaitForATaskBeneathItIsAnErrorAndNoHang) {
    if (runtime.workers() > 1) GTEST_SKIP() << "another worker might take the second task";
    Future<void> first;
    std::string error;
    first = runtime.spawn([&] { runtime.spawn([&] { error = thrown_by<UsageError>([&] { first.wait(); }); }).get(); });
    first.get();
    EXPECT_THAT(error, says("deadlock", "waiting for the caller"));
}

TEST_F(Tasks, ALoopMayWaitForATaskThatRunsALoop) {
    const auto pause = [](int microseconds) { std::this_thread::sleep_for(std::chrono::microseconds(microseconds)); };
    for (int round = 0; round < 20; ++round) {
        Future<void> first =
            runtime.spawn([&] { runtime.parallel_for(0, 8, [&](int i) { pause(i == 7 ? 1500 : 100); }); });
        Future<void> second = runtime.spawn([&] {
            pause(300);
            runtime.parallel_for(0, 8, [&](int /*index*/) { first.wait(); });
        });
        EXPECT_NO_THROW(second.get());
        first.get();
    }
}

TEST_F(Tasks, ALoopFromBelowZeroToAnUnsignedEndIsRefused) {
    EXPECT_THAT(thrown_by<UsageError>([&] { runtime.parallel_for(-2, 3U, [](long /*index*/) {}); }), says("unsigned"));
    EXPECT_EQ(runtime.parallel_reduce(-2, 4L, 0L, std::identity(), std::plus()), 3);
}

TEST_F(Tasks, TheRuntimeSaysWhatItChose) {
    EXPECT_EQ(runtime.parameter("mca_strict"), "true");
    EXPECT_THAT(thrown_by<UsageError>([&] { std::ignore = runtime.selected("barier"); }), says("'barrier'"));
}

}  // namespace
}  // namespace tenon::test
