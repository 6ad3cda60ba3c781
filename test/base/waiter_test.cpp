#include "base/progress/waiter.hpp"

#include "base/coll/biased_lock.hpp"
#include "test/support/expectations.hpp"

#include <atomic>
#include <future>

namespace tenon::base {
namespace {

using namespace std::chrono_literals;

TEST(Doorbell, ARingWakesASleeper) {
    utils::Doorbell bell;
    const utils::Doorbell::Ticket ticket = bell.arm();
    auto sleeper = std::async(std::launch::async, [&] { bell.sleep(ticket, 60s); });
    bell.ring();
    EXPECT_EQ(sleeper.wait_for(30s), std::future_status::ready);
}

TEST(Doorbell, ARingIsNotLostWhenAnotherThreadArmsAgain) {
    utils::Doorbell bell;
    const utils::Doorbell::Ticket first = bell.arm();
    bell.ring();
    EXPECT_NE(bell.arm(), first);
}

TEST(Waiter, SpinsThenYieldsThenSleepsAndStartsOverAfterWork) {
    utils::Doorbell bell;
    const WaitPolicy policy{.spin = 10us, .yield = 10us};
    Waiter waiter(bell, policy);
    EXPECT_TRUE(waiter.spinning());
    while (waiter.spinning()) waiter.pause(1ms);
    EXPECT_FALSE(waiter.sleeping());
    while (!waiter.sleeping()) waiter.pause(1ms);
    waiter.restart();
    EXPECT_TRUE(waiter.spinning());
}

TEST(Waiter, SpinsLongerWhileUnseenWorkKeepsWakingItAndNoLongerAfterAQuietSleep) {
    utils::Doorbell bell;
    const WaitPolicy policy{.spin = 1us, .yield = 1us};
    Waiter waiter(bell, policy);
    const auto sleep_once = [&] {
        while (!waiter.sleeping()) waiter.pause(1us);
        for (int step = 0; step < 2; ++step) waiter.pause(1us);
    };
    sleep_once();
    for (int round = 1; round < 12; ++round) {
        bell.ring();
        waiter.extend_spin();
        EXPECT_TRUE(waiter.spinning());
        sleep_once();
        EXPECT_EQ(waiter.spin_time(), 1us * std::min(1 << round, 256));
    }
    sleep_once();
    EXPECT_EQ(waiter.spin_time(), 1us);
}

TEST(Waiter, NeverSpinsWhenOversubscribed) {
    utils::Doorbell bell;
    const WaitPolicy policy{.spin = 0us, .yield = 1ms};
    EXPECT_FALSE(Waiter(bell, policy).spinning());
}

TEST(Waiter, TwoThreadsThatSleepAtOnceTakeTurnsWithoutALoss) {
    constexpr int turns = 4000;
    utils::Doorbell bell;
    const WaitPolicy policy{};
    std::atomic<int> turn = 0;
    const auto play = [&](int first) {
        for (int own = first; own < turns; own += 2) {
            for (Waiter waiter(bell, policy); turn != own;) waiter.pause(60s);
            turn.store(own + 1, std::memory_order_release);
            bell.ring();
        }
    };
    const std::jthread one(play, 0);
    const std::jthread other(play, 1);
    EXPECT_TRUE(test::eventually([&] { return turn == turns; }));
}

TEST(BiasedLock, ExcludesOtherThreadsAlsoWhileItsBiasEnds) {
    for (int trial = 0; trial < 100; ++trial) {
        BiasedLock lock;
        int count = 0;
        std::atomic<bool> is_done = false;
        const auto add = [&] {
            const std::scoped_lock held(lock);
            const volatile int before = count;
            count = before + 1;
        };
        std::thread other([&] {
            for (int i = 0; i < 1000; ++i) add();
            is_done = true;
        });
        int own = 0;
        for (; !is_done; ++own) add();
        other.join();
        ASSERT_EQ(count, own + 1000);
    }
}

TEST(BiasedLock, IsNotRecursive) {
    BiasedLock lock;
    const std::scoped_lock held(lock);
    EXPECT_FALSE(lock.try_lock());
}

}  // namespace
}  // namespace tenon::base
