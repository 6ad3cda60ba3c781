// With the tests of memory, atomics and messages: what every transport must pass.
#include "test/api/job_test.hpp"
#include "utils/pages.hpp"

#include <atomic>
#include <cstring>
#include <numeric>
#include <random>

namespace tenon::test {
namespace {

class Transport : public JobTest {
protected:
    /// Waits as a program that is busy elsewhere does: with no call of Tenon's.
    static bool is_set_unaided(long& flag, long value = 1) {
        return eventually([&] { return std::atomic_ref(flag).load() >= value; });
    }

    /// Takes a large buffer to the next rank in every way that registers it.
    void expect_to_travel(std::span<const char> buffer, char letter) {
        const auto cells = world.allocate<char>(buffer.size());
        cells.put(right, 0, buffer);
        world.barrier();
        const std::string expected(buffer.size(), letter);
        EXPECT_TRUE(std::string_view(cells.local().data(), cells.size()) == expected);
        std::string exchanged(buffer.size(), ' ');
        world.alltoall(buffer, std::span(exchanged));
        EXPECT_TRUE(exchanged == expected);
    }
};

TEST_F(Transport, TheOneThatWasAskedForIsInUse) {
    if (runtime.parameter("transport").empty()) {
        EXPECT_THAT(runtime.selected("transport"), testing::StartsWith("shm"));
    } else {
        EXPECT_EQ(runtime.selected("transport"), runtime.parameter("transport"));
    }
}

TEST_F(Transport, ARankThatIsBusyElsewhereStillServes) {
    const auto flags = world.allocate<long>(2);
    const auto data = world.allocate<int>(100'000 * static_cast<std::size_t>(size));
    if (rank != last) {
        const std::vector<int> sent(100'000, rank + 1);
        std::vector<int> fetched(sent.size());
        data.put(last, sent.size() * static_cast<std::size_t>(rank), sent);
        data.get(last, sent.size() * static_cast<std::size_t>(rank), fetched);
        EXPECT_TRUE(fetched == sent);
        for (int i = 0; i < 20; ++i) EXPECT_LT(flags.fetch_add(last, 1, 1), 20 * last);
        runtime.flush();
        flags.add(last, 0, 1);
    } else {
        EXPECT_TRUE(is_set_unaided(flags.local()[0], last));
        EXPECT_EQ(flags.local()[1], 20 * last);
    }
}

TEST_F(Transport, TheEndOfAStreamLeavesWhileItsSenderIsBusyElsewhere) {
    const auto cells = world.allocate<long>(1);
    for (int i = 0; i < 100; ++i) cells.add(right, 0, 1);
    EXPECT_TRUE(is_set_unaided(cells.local()[0], 100));
}

TEST_F(Transport, EndlessMessagesToItselfDoNotStopARankHearingOthers) {
    bool has_heard = false;
    std::optional<Mailbox<bool>> box;
    box = world.mailbox<bool>([&](int /*from*/, bool is_news) {
        has_heard |= is_news;
        if (!has_heard) box->send(rank, false);
    });
    for (int i = 0; i < 3; ++i) box->send(rank, false);
    for (int i = 0; i < 100 * (rank + 1); ++i) runtime.poll();
    box->send(right, true);
    box->drain();
    EXPECT_TRUE(has_heard);
}

TEST_F(Transport, WhatFollowsAFenceFindsTheDataThere) {
    const auto data = world.allocate<int>(70'000);
    const auto flags = world.allocate<int>(1);
    int heard = 0;
    const auto box = world.mailbox<int>([&](int, int round) { heard = round; });
    for (int round = 1; round <= 24; ++round) {
        const std::size_t count = std::array{1U, 300U, 3000U, 70'000U}.at(static_cast<std::size_t>(round % 4));
        data.put(right, 0, std::vector<int>(count, -1));
        runtime.fence(right);
        for (int i = 0; i < 5; ++i) data.put(right, 0, -2);
        runtime.fence();
        data.put(right, 0, std::vector<int>(count, round));
        runtime.fence(right);
        round % 3 == 0 ? box.send(right, round) : flags.put(right, 0, round);
        runtime.wait_until([&] { return heard == round || flags.get(rank, 0) == round; });
        EXPECT_EQ(std::ranges::count(data.local().first(count), round), count);
        world.barrier();
    }
    EXPECT_THROW(runtime.fence(size), UsageError);
}

TEST_F(Transport, AFlushCoversOtherThreadsAndShowsToAThirdRank) {
    const auto data = world.allocate<long>(3000);
    const auto flags = world.allocate<long>(1);
    for (long round = 1; round <= 10; ++round) {
        std::jthread([&] {
            for (std::size_t i = 0; i < 1000; ++i) data.put(right, i, round);
            data.put(right, 1000, std::vector<long>(2000, round));
        }).join();
        round % 2 == 0 ? runtime.flush() : runtime.flush(right);
        flags.put(left, 0, round);
        flags.wait_until(0, [&](long seen) { return seen == round; });
        std::vector<long> seen(data.size());
        data.get((right + 1) % size, 0, seen);
        EXPECT_EQ(std::ranges::count(seen, round), seen.size());
        world.barrier();
    }
}

TEST_F(Transport, RandomOperationsOfOneThreadMatchAModel) {
    std::mt19937 random(static_cast<unsigned>(rank));
    std::vector<std::uint32_t> model(60'000);
    const auto cells = world.allocate<std::uint32_t>(model.size());
    for (int step = 0; step < 300; ++step) {
        const std::size_t count = 1 + random() % (std::size_t{1} << random() % 16);
        const std::size_t start = random() % (model.size() - count);
        const auto value = static_cast<std::uint32_t>(random());
        const std::span part = std::span(model).subspan(start, count);
        std::vector<std::uint32_t> seen(count);
        switch (random() % 4) {
            case 0:
                std::iota(part.begin(), part.end(), value);
                cells.put(right, start, part);
                break;
            case 1:
                part[0] ^= value;
                cells.bit_xor(right, start, value);
                break;
            case 2: EXPECT_EQ(cells.fetch_add(right, start, value), std::exchange(part[0], part[0] + value)); break;
            default: cells.get(right, start, seen); EXPECT_TRUE(std::ranges::equal(seen, part)) << step;
        }
    }
}

TEST_F(Transport, ACounterThatAllAddToAtOnceEndsExact) {
    const auto counter = world.allocate<long>(1);
    constexpr long rounds = 200;
    for (long round = 0; round < rounds; ++round) {
        for (int i = 0; i < 50; ++i) counter.add(0, 0, 1);
        counter.fetch_add(0, 0, 50);
    }
    long extra = 0;  // so that the target's own CPU is at it all the while
    for (Future<void> others = world.barrier_async(); !others.ready(); extra += rank == 0 ? 1 : 0) {
        if (rank == 0) counter.add(0, 0, 1);
    }
    if (rank == 0) {
        EXPECT_EQ(counter.get(0, 0), 100 * rounds * size + extra);
    }
}

TEST_F(Transport, HandlersOnAllRanksMayReadEachOthersMemoryAtOnce) {
    const auto cells = world.allocate<int>(10'000);
    std::ranges::fill(cells.local(), rank);
    const auto box = world.mailbox<int>([&](int from, int) {
        std::vector<int> seen(cells.size());
        cells.get(from, 0, seen);
        EXPECT_EQ(seen.back() + cells.get(from, 0), 2 * from);
    });
    for (int i = 0; i < 10; ++i) box.send(right, i);
    box.drain();
}

TEST_F(Transport, AnAddressThatIsMappedAnewServesItsNewData) {
    const utils::Mapping pages(100'000 * static_cast<std::size_t>(size), MAP_PRIVATE | MAP_ANONYMOUS);
    const std::span buffer(reinterpret_cast<char*>(pages.data()), pages.size());
    const RegistrationCounters before = runtime.registration_counters();
    for (const char letter : {'a', 'b', 'c'}) {
        EXPECT_EQ(
            ::mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
            pages.data());
        std::ranges::fill(buffer, letter);
        if (letter == 'c') ::mprotect(pages.data(), pages.size(), PROT_READ);
        expect_to_travel(buffer, letter);
        expect_to_travel(buffer, letter);
    }
    const RegistrationCounters after = runtime.registration_counters();
    runtime.invalidate_registrations(pages.data(), pages.size());
    if (runtime.selected("rcache") == "interval" && size > 1 && after.hits != 0) {
        EXPECT_GE(after.hits - before.hits, 3);
        EXPECT_GE(after.invalidations - before.invalidations, 2);
        EXPECT_GT(runtime.registration_counters().invalidations, after.invalidations);
    }
}

TEST_F(Transport, MoreMemoryThanACardCanPinStillTravels) {
    const auto cells = world.allocate<char>(26 << 20);
    if (rank == 0) {
        std::string buffer(cells.size(), 'x');
        cells.put(last, 0, buffer);
        buffer.assign(cells.size(), ' ');
        cells.get(last, 0, buffer);
        EXPECT_TRUE(buffer == std::string(cells.size(), 'x'));
    }
}

TEST_F(Transport, ATransferMayBeLargerThan4GiB) {
    if (std::getenv("TENON_TEST_HUGE") == nullptr || size != 2)
        GTEST_SKIP() << "it takes TENON_TEST_HUGE=1, two ranks and 9 GiB";
    constexpr std::size_t block = 1'000'003;
    const auto cells = world.allocate<char>(4300 * block);
    const auto letter_of = [](std::size_t index) { return static_cast<char>(1 + index % 127); };
    const auto is_whole = [&] {
        for (std::size_t index = 0; index * block < cells.size(); ++index) {
            if (std::string_view(&cells.local()[index * block], block) != std::string(block, letter_of(index)))
                return false;
        }
        return true;
    };
    if (rank == 0) {
        for (std::size_t index = 0; index * block < cells.size(); ++index)
            std::memset(&cells.local()[index * block], letter_of(index), block);
        cells.put(1, 0, cells.local());
        std::memset(cells.local().data(), 0, cells.size());
        cells.get(1, 0, cells.local());
    }
    world.barrier();
    EXPECT_TRUE(is_whole());
    if (rank == 0) std::memset(cells.local().data(), 0, cells.size());
    world.broadcast(cells.local(), 1);
    EXPECT_TRUE(is_whole());
}

}  // namespace
}  // namespace tenon::test
