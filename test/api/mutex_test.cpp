// tenon::Mutex, which a task may hold while it is suspended.
#include "test/api/blocking_test.hpp"

#include <array>
#include <atomic>
#include <mutex>
#include <thread>

namespace tenon::test {
namespace {

TEST_F(Blocking, AMutexExcludesAcrossWaits) {
    Mutex mutex;
    int count = 0;
    const auto echo = world.procedure<int(int)>([](int value) { return value; });
    const auto add_one = [&](int /*index*/) {
        const std::scoped_lock lock(mutex);
        count = echo.call(right, count).get() + 1;
    };
    const auto from_threads = [&] {
        const std::jthread thread(add_one, 0);
        add_one(0);
    };
    EXPECT_EQ(block_at_once(200, add_one, from_threads), 200);
    EXPECT_EQ(count, 202);
    echo.drain();
}

TEST_F(Blocking, TasksMayLockTwoMutexesAtOnceInEitherOrder) {
    std::array<Mutex, 2> mutexes;
    std::unique_lock first(mutexes[0]);
    std::unique_lock second(mutexes[1]);
    const auto lock_both = [&](int index) {
        const std::scoped_lock lock(mutexes.at(index % 2 == 0 ? 0 : 1), mutexes.at(index % 2 == 0 ? 1 : 0));
    };
    const auto unlock_both = [&] {
        first.unlock();
        second.unlock();
    };
    EXPECT_EQ(block_at_once(40, lock_both, unlock_both), 40);
}

TEST_F(Blocking, ATaskThatLocksAgainAndAgainStarvesNoOther) {
    Mutex mutex;
    Future<void> greedy = begin([&] {
        for (bool may_stop = false; !may_stop;) {
            const std::scoped_lock lock(mutex);
            runtime.poll();
            may_stop = may_end;
        }
    });
    {
        const std::scoped_lock lock(mutex);
        may_end = true;
    }
    EXPECT_NO_THROW(greedy.get());
}

TEST_F(Blocking, AMutexRefusesWhatCouldNeverReturn) {
    Mutex first;
    Mutex second;
    {
        const std::scoped_lock lock(first);
        EXPECT_FALSE(first.try_lock());
        EXPECT_THAT(thrown_by<UsageError>([&] { first.lock(); }), says("deadlock"));
        Future<void> needs_it = begin([&] { const std::scoped_lock inner(first); });
        std::string errors = thrown_by<UsageError>([&] { needs_it.wait(); });
        if (needs_it.ready()) errors += thrown_by<UsageError>([&] { needs_it.get(); });
        EXPECT_THAT(errors, says("deadlock", "2 tasks"));
    }
    runtime.retire_workers();

    std::atomic<int> holders = 0;
    const auto lock_both = [&](Mutex& one, Mutex& other) {
        const std::scoped_lock lock(one);
        ++holders;
        runtime.wait_until([&] { return holders == 2; });
        return thrown_by<UsageError>([&] { const std::scoped_lock inner(other); });
    };
    const auto [one, other] =
        when_all(begin([&] { return lock_both(first, second); }), begin([&] { return lock_both(second, first); }))
            .get();
    EXPECT_THAT((std::array{one, other}), testing::Contains(says("deadlock", "Mutex::lock")).Times(1));

    std::string in_handler;
    const auto box = world.mailbox<int>([&](int, int) { in_handler = thrown_by<UsageError>([&] { first.lock(); }); });
    box.send(rank, 0);
    box.drain();
    EXPECT_THAT(in_handler, says("handler", "try_lock"));
}

}  // namespace
}  // namespace tenon::test
