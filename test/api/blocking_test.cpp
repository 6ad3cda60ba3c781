// Tasks that block: they are suspended with their stacks, and whatever they wait for can still happen.
#include "test/api/blocking_test.hpp"

#include <execinfo.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cfenv>
#include <latch>
#include <mutex>
#include <numeric>

namespace tenon::test {
namespace {

TEST_F(Blocking, HundredsOfTasksBlockAtOnceInAnyKindOfWait) {
    constexpr int count = 300;
    Future<void> gate = begin([&] { await(may_end); });
    EXPECT_EQ(block_at_once(count, [&](int /*index*/) { gate.wait(); }, [&] { may_end = true; }), count);

    const auto receive = [&](int index) {
        int number = -1;
        world.receive(left, number, index);
        EXPECT_EQ(number, index);
    };
    const auto send = [&] {
        for (int index = count; index-- > 0;) world.send(right, index, index);
    };
    EXPECT_EQ(block_at_once(count, receive, send), count);

    std::atomic<int> turn = count;
    const auto take_turn = [&](int index) {
        runtime.wait_until([&] { return turn == index; });
        --turn;
    };
    EXPECT_EQ(block_at_once(count, take_turn, [&] { --turn; }), count);
}

TEST_F(Blocking, EachCallOnTwoTeamsLetsTheOtherTeamsTaskRun) {
    const std::array teams = {world.split(0), world.split(0)};
    const auto on_both = [&](const std::function<void(const Team&)>& call) {
        const auto first = static_cast<std::size_t>(rank % 2);
        expect_to_give_way([&] { call(teams.at(first)); }, [&] { call(teams.at(1 - first)); });
    };
    on_both([](const Team& team) { team.barrier(); });
    on_both([&](const Team& team) { EXPECT_EQ(team.allreduce(1, sum), size); });
    on_both([&](const Team& team) { EXPECT_EQ(team.allreduce_async(1, sum).get(), size); });
    on_both([&](const Team& team) { EXPECT_EQ(std::ssize(team.allgather_object(std::string("a"))), size); });
    on_both([&](const Team& team) { EXPECT_EQ(team.split(0).size(), size); });
    on_both([](const Team& team) { EXPECT_EQ(team.allocate<int>(3).size(), 3); });
    on_both([](const Team& team) { team.mailbox<int>([](int, int) {}).drain(); });
    on_both([](const Team& team) { team.procedure<void()>([] {}).drain(); });
    on_both([](const Team& team) {
        std::vector<float> tensor(100, 1);
        team.allreduce_async(tensor, sum, {"tensor", 0}).get();
    });
}

TEST_F(Blocking, EachWaitForAPeerLetsTheTaskRunThatThePeerNeeds) {
    std::vector<int> sent(300'000, rank);
    std::vector<int> received(sent.size());
    const auto send = [&] { world.send(right, sent, 1); };
    const auto receive = [&] { world.receive(left, received, 1); };
    expect_to_give_way(send, receive);
    expect_to_give_way(receive, send);
    expect_to_give_way([&] { world.receive_async(left, received, 1).get(); }, send);
    expect_to_give_way([&] { world.receive(left, received, world.probe(left, any_tag).tag); }, send);
    const auto poll_for_message = [&] {
        while (!world.try_probe(left, 1)) continue;
        receive();
    };
    expect_to_give_way(poll_for_message, send);
    EXPECT_EQ(received.back(), left);

    const auto flags = world.allocate<int>(1);
    expect_to_give_way([&] { flags.wait_until(0, [](int flag) { return flag == 1; }); },
                       [&] { flags.add(right, 0, 1); });

    const auto late = world.procedure<void()>([&] { await(may_end); });
    expect_to_give_way([&] { late.call(right).get(); }, [&] { may_end = true; });
}

TEST_F(Blocking, ATaskThatPollsInALoopLetsOthersRun) {
    const auto poll = [&] {
        while (!may_end) runtime.poll();
    };
    Future<void> poller = begin(poll);
    std::ignore = runtime.spawn([&] { may_end = true; });
    poller.get();
    EXPECT_TRUE(may_end);
}

TEST_F(Blocking, TasksMayFloodAMailboxWhoseHandlerRunsOnTheThreadThatWaitsForThem) {
    long received = 0;
    const auto box = world.mailbox<std::string>([&](int, const std::string& /*text*/) { ++received; });
    Future<void> flood = begin([&] {
        for (int i = 0; i < 3000; ++i) box.send(right, std::string(i % 1000 == 0 ? 2'000'000 : 1000, 'x'));
    });
    flood.get();
    box.drain();
    EXPECT_EQ(received, 3000);
}

TEST_F(Blocking, AMailboxThatATaskHasMadeIsHandledWhileThatIsSuspendedAndAfterItHasEnded) {
    std::atomic<int> received = 0;
    Mailbox<std::string> box;
    Future<void> maker = begin([&] {
        box = world.mailbox<std::string>([&](int, const std::string& /*text*/) { ++received; });
        has_begun = true;
        await(may_end);
    });
    await(has_begun);
    for (int round = 1; round <= 3; ++round) {
        for (int i = 0; i < 2000; ++i) box.send(right, std::string(1000, 'x'));
        box.drain();
        EXPECT_EQ(received, 2000 * round);
        may_end = true;
        maker.wait();
        if (round == 2) runtime.retire_workers();
    }
}

TEST_F(Blocking, AMailboxMayBeDestroyedByTheHandlerOfAMessageWhoseSenderStillWaits) {
    for (int round = 0; round < 10; ++round) {
        Mailbox<std::string> box;
        box = world.mailbox<std::string>([&](int, const std::string& /*text*/) { box = {}; });
        Future<void> sender = runtime.spawn([&] { box.send(rank, std::string(2'000'000, 'x')); });
        runtime.wait_until([&] { return sender.ready(); });
        world.barrier();
        EXPECT_NO_THROW(sender.get());
    }
}

TEST_F(Blocking, WithOneWorkerAHandlersExceptionEndsATasksWaitForIt) {
    if (runtime.workers() > 1)
        GTEST_SKIP() << "the exception is for the handler's thread, which the task may not be on";
    const auto box = world.mailbox<int>([](int, int) { throw std::range_error("handler"); });
    Future<void> task = begin([&] { await(may_end); });
    box.send(rank, 0);
    EXPECT_EQ(thrown_by<std::range_error>([&] { task.get(); }), "handler");
}

TEST_F(Blocking, TheExceptionOfAMailboxThatATaskHasMadeReachesTheProgram) {
    Future<void> maker = runtime.spawn([&] {
        const auto box = world.mailbox<int>([](int, int) { throw std::range_error("handler"); });
        box.send(rank, 0);
        box.drain();
    });
    EXPECT_EQ(thrown_by<std::range_error>([&] { await(may_end); }), "handler");
    EXPECT_NO_THROW(maker.get());
}

TEST_F(Blocking, ARankInTheLastStepOfACollectiveStillAnswersCalls) {
    const auto twice = world.procedure<int(int)>([](int value) { return 2 * value; });
    const auto box = world.mailbox<int>([](int, int) {});
    for (int round = 0; round < 60; ++round) {
        Future<int> lookups = runtime.spawn([&] { return twice.call(right, twice.call(left, round).get()).get(); });
        if (round % 2 == 0) box.drain();
        if (round % 2 == 1) std::ignore = world.mailbox<int>([](int, int) {});
        EXPECT_EQ(lookups.get(), 4 * round);
    }
    twice.drain();
}

TEST_F(Blocking, ASerialProcedureMayCallBackToTheRankWhoseTasksWaitForIt) {
    const auto leaf = world.procedure<int(int)>([](int value) { return value; });
    const auto lookup = world.procedure<int(int)>([&](int value) { return leaf.call(right, value).get(); });
    int total = 0;
    const auto update = world.procedure<void(int)>([&](int value) { total += lookup.call(left, value).get(); },
                                                   {.one_at_a_time = true});
    EXPECT_EQ(block_at_once(100, [&](int index) { update.call(right, index).get(); }, [] {}), 100);
    update.drain();
    EXPECT_EQ(total, 4950);
}

TEST_F(Blocking, AProceduresDestructorWaitsForItsSuspendedCalls) {
    bool has_ended = false;
    auto slow = world.procedure<void()>([&] {
        has_begun = true;
        await(may_end);
        has_ended = true;
    });
    Future<void> answer = slow.call(rank);
    await(has_begun);
    std::ignore = runtime.spawn([&] { may_end = true; });
    slow = {};
    EXPECT_TRUE(has_ended);
    answer.get();
}

TEST_F(Blocking, NoTaskIsStrandedOnAThreadThatHasEnded) {
    Future<bool> task = spawn_blocker();
    std::jthread([&] { await(has_begun); }).join();
    may_end = true;
    EXPECT_TRUE(task.get());
}

TEST_F(Blocking, NoTaskIsStrandedOnAThreadThatHasLeftTenon) {
    Future<bool> task = spawn_blocker();
    std::latch has_left(1);
    std::latch may_leave(1);
    const std::jthread poller([&] {
        while (!has_begun) runtime.poll();
        has_left.count_down();
        may_leave.wait();
    });
    has_left.wait();
    may_end = true;
    EXPECT_TRUE(task.get());
    may_leave.count_down();
}

TEST_F(Blocking, NoTaskIsStrandedOnTheMainThread) {
    Future<bool> task = spawn_blocker();
    await(has_begun);
    may_end = true;
    std::jthread([&] { EXPECT_TRUE(task.get()); }).join();
}

TEST_F(Blocking, WithSeveralWorkersATaskGoesOnWhileNoThreadWaitsAndWithOneItDoesNot) {
    std::atomic<int> ended = 0;
    const auto block = [&](int /*index*/) {
        await(may_end);
        ++ended;
    };
    const auto release_and_stay_away = [&] {
        may_end = true;
        if (runtime.workers() > 1) {
            EXPECT_TRUE(eventually([&] { return ended == 50; }));
        } else {
            std::this_thread::sleep_for(std::chrono::milliseconds(20));
            EXPECT_EQ(ended, 0);
        }
    };
    EXPECT_EQ(block_at_once(50, block, release_and_stay_away), 50);
}

TEST_F(Blocking, EachTaskKeepsItsErrnoItsRoundingModeAndItsExceptions) {
    /// Waits while an exception unwinds through it.
    struct Unwinder {
        ~Unwinder() {
            wait();
            EXPECT_EQ(std::uncaught_exceptions(), 1);
        }
        std::function<void()> wait;
    };
    constexpr int count = 8;
    std::atomic<int> arrivals = 0;
    const auto meet = [&] {
        const int all = (arrivals++ / count + 1) * count;
        runtime.wait_until([&] { return arrivals >= all; });
    };
    const auto task = [&](int index) {
        EXPECT_FALSE(std::current_exception());
        EXPECT_EQ(std::uncaught_exceptions(), 0);
        const int mode = index % 2 == 0 ? FE_UPWARD : FE_DOWNWARD;
        std::fesetround(mode);
        errno = index + 1;
        meet();
        EXPECT_EQ(errno, index + 1);
        EXPECT_EQ(std::fegetround(), mode);
        std::fesetround(FE_TONEAREST);
        try {
            const Unwinder unwinder{meet};
            throw std::range_error(std::to_string(index));
        } catch (const std::range_error&) {
            meet();
            EXPECT_EQ(thrown_by<std::range_error>([] { throw; }), std::to_string(index));
        }
    };
    EXPECT_EQ(block_at_once(count, task, [] {}), count);
    errno = EDOM;
    runtime.spawn([] { errno = ERANGE; }).get();
    EXPECT_EQ(errno, EDOM);
}

TEST_F(Blocking, ABacktraceOfAResumedTaskEnds) {
    Future<int> frames = begin([&] {
        await(may_end);
        std::array<void*, 100> addresses{};
        return ::backtrace(addresses.data(), addresses.size());
    });
    may_end = true;
    EXPECT_THAT(frames.get(), testing::AllOf(testing::Gt(2), testing::Lt(30)));
}

TEST_F(Blocking, TheTaskThatClosesACycleGetsAnErrorAndTheOthersGoOn) {
    for (const std::size_t length : {1U, 2U, 3U, 200U}) {
        may_end = false;
        std::vector<Future<std::string>> tasks(length);
        for (std::size_t index = 0; index < length; ++index) {
            tasks[index] = begin([&, index] {
                await(may_end);
                return thrown_by<UsageError>([&] { tasks[(index + 1) % length].wait(); });
            });
        }
        may_end = true;
        for (const Future<std::string>& task : tasks) task.wait();
        EXPECT_THAT(when_all(std::move(tasks)).get(),
                    testing::Contains(says("deadlock", "Future::get of a task",
                                           length == 1 ? "the caller" : std::to_string(length) + " tasks"))
                        .Times(1));
    }
}

TEST_F(Blocking, ACycleThroughAJobACoroutineOrALoopIsAnErrorToo) {
    Future<void> outer;
    const auto wait_for_outer = [&] {
        await(may_end);
        outer.wait();
    };
    const auto expect_error_from = [&](const std::function<void()>& body) {
        may_end = false;
        outer = begin(body);
        may_end = true;
        outer.wait();
        EXPECT_THAT(thrown_by<UsageError>([&] { outer.get(); }), says("deadlock"));
    };
    expect_error_from([&] { runtime.submit(std::array{wait_for_outer}).get(); });
    expect_error_from([&] { runtime.spawn(wait_for_outer).then([] {}).get(); });
    may_end = false;
    outer = runtime.spawn(wait_for_outer).then([] {});
    may_end = true;
    outer.wait();
    EXPECT_THAT(thrown_by<UsageError>([&] { outer.get(); }), says("deadlock"));
    for (int round = 0; round < 20; ++round) {
        expect_error_from(
            [&] { runtime.parallel_for(0, 2, [&](int index) { index == 0 ? await(may_end) : wait_for_outer(); }); });
    }
}

TEST_F(Blocking, APutAGetAndASendRunNoOtherTaskSoAStandardMutexMayBeHeld) {
    const auto cells = world.allocate<long>(1);
    const auto box = world.mailbox<std::string>([](int, const std::string& /*text*/) {});
    std::mutex mutex;
    const auto communicate = [&](int /*index*/) {
        const std::scoped_lock lock(mutex);
        cells.fetch_add(right, 0, 1);
        box.send(right, std::string(200'000, 'x'));
        runtime.flush();
    };
    EXPECT_EQ(block_at_once(30, communicate, [] {}), 30);
    box.drain();
    EXPECT_EQ(cells.local()[0], 30);
}

}  // namespace
}  // namespace tenon::test
