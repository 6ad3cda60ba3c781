#include "test/api/job_test.hpp"

#include <atomic>

namespace tenon::test {
namespace {

using Asynchronous = JobTest;

Future<int> meet_and_sum(Team team, int rounds) {
    int total = 0;
    for (int round = 0; round < rounds; ++round) {
        co_await team.barrier_async();
        total += co_await team.allreduce_async(round, sum);
    }
    co_return total;
}

Future<void> await(Future<void> future) { co_await future; }

TEST_F(Asynchronous, ABarrierMayBePolledAwaitedOrWaitedForInAnyMix) {
    const auto entered = world.allocate<int>(1);
    for (int round = 1; round <= 40; ++round) {
        entered.put(right, 0, round);
        const int way = (rank + round) % 4;
        Future<void> barrier = way == 0 ? Future<void>() : world.barrier_async();
        if (way == 0) world.barrier();
        while (way == 1 && !barrier.ready()) {
        }
        if (way == 2) await(std::exchange(barrier, {})).get();
        if (barrier.valid()) barrier.get();
        EXPECT_GE(entered.get(rank, 0), round);
    }
}

TEST_F(Asynchronous, CoroutinesOnTwoTeamsInterleave) {
    const Team half = world.split(rank % 2);
    Future<int> in_half = meet_and_sum(half, 10);
    Future<int> in_all = meet_and_sum(world.split(0), 10);
    EXPECT_EQ(in_all.get(), 45 * size);
    EXPECT_EQ(in_half.get(), 45 * half.size());
}

TEST_F(Asynchronous, CallsStayPendingUntilTheLastRankComesAndCompleteInOrder) {
    const Team other = world.split(0);
    std::vector<Future<void>> barriers;
    for (int i = 0; rank != last && i < 200; ++i) barriers.push_back(world.barrier_async());
    if (rank != last) {
        EXPECT_FALSE(barriers.front().ready());
    }
    other.barrier();
    for (int i = 0; rank == last && i < 200; ++i) barriers.push_back(world.barrier_async());
    for (const std::size_t waited : {50U, 199U}) {
        barriers[waited].wait();
        for (std::size_t i = 0; i < waited; ++i) EXPECT_TRUE(barriers[i].ready());
    }
}

TEST_F(Asynchronous, ManyThreadsEnterBarriersAtOnce) {
    const auto entered = world.allocate<int>(1);
    std::atomic<int> passed = 0;
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 0; thread < 4; ++thread) {
        threads.emplace_back([&, thread] {
            for (int round = 0; round < 25; ++round) {
                entered.fetch_add(rank, 0, 1);
                (thread + round) % 3 == 0 ? world.barrier() : world.barrier_async().get();
                const int at_least = ++passed;
                EXPECT_GE(entered.get(right, 0), at_least);
            }
        });
    }
}

TEST_F(Asynchronous, ADroppedHandleTakesPartWhileItsRankMakesNoCall) {
    const auto word = world.allocate<int>(1);
    std::vector<int> data(100'000, 1);
    Team team = world.split(0);
    for (int i = 0; i < 3; ++i) std::ignore = team.barrier_async();
    Future<void> reduction = team.allreduce_async(data, sum);
    team = {};
    if (rank == last) {
        reduction.wait();
        for (int peer = 0; peer < size; ++peer) word.put(peer, 0, 1);
        runtime.flush();
    }
    // Only the last rank is inside Tenon.
    EXPECT_TRUE(eventually([&] { return std::atomic_ref(word.local()[0]).load() == 1; }));
    reduction.get();
    EXPECT_THAT(data, testing::Each(size));
}

TEST_F(Asynchronous, ARankThatWaitsRunsTasksAndHandlers) {
    const auto news = world.allocate<int>(1);
    Future<void> task;
    const auto box =
        world.mailbox<int>([&](int from, int /*word*/) { task = runtime.spawn([&, from] { news.add(from, 0, 1); }); });
    for (int peer = 1; rank == 0 && peer < size; ++peer) box.send(peer, 0);
    if (rank == 0) {
        EXPECT_EQ(news.wait_until(0, [&](int value) { return value == last; }), last);
    }
    world.barrier_async().get();
    EXPECT_EQ(task.valid(), rank != 0);
    if (task.valid()) task.get();
    box.drain();
}

TEST_F(Asynchronous, AnOperationOfTheProgramsOwnIsKeptUntilTheEnd) {
    const auto offset = std::make_shared<int>(100);
    Future<int> result = world.allreduce_async(1, [offset](int a, int b) { return a + b + *offset; });
    EXPECT_EQ(result.get(), size + 100 * last);
    EXPECT_TRUE(eventually([&] { return offset.use_count() == 1; }));
}

}  // namespace
}  // namespace tenon::test
