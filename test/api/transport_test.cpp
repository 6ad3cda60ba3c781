// Every transport must pass these tests, and those of memory, atomics and messages.
#include "test/api/job_test.hpp"
#include "tools/check/transport_checks.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/mapping.hpp"

#include <fcntl.h>

#include <atomic>
#include <cstring>

namespace tenon::test {
namespace {

class Transport : public JobTest {
protected:
    /// Waits for `flag` without calling Tenon, as a program that is busy computing would.
    static bool is_set_unaided(long& flag, long value = 1) {
        return eventually([&] { return std::atomic_ref(flag).load() >= value; });
    }
};

TEST_F(Transport, TheOneThatWasAskedForIsInUse) {
    if (runtime.parameter("transport").empty()) {
        EXPECT_THAT(runtime.selected("transport"), testing::StartsWith("shm"));
    } else {
        EXPECT_EQ(runtime.selected("transport"), runtime.parameter("transport"));
    }
}

TEST_F(Transport, ARankThatIsBusyElsewhereStillServes) { EXPECT_EQ(check::check_busy_target(runtime), ""); }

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
    EXPECT_EQ(check::check_fences(runtime), "");
    EXPECT_THROW(runtime.fence(size), UsageError);
}

TEST_F(Transport, AFlushCoversOtherThreadsAndShowsToAThirdRank) {
    EXPECT_EQ(check::check_flush_of_another_thread(runtime), "");
}

TEST_F(Transport, ABarrierFlushesALoneWriteOfAnySizeAfterBarriersThatHadNone) {
    const auto cells = world.allocate<long>(20'000);
    long value = 0;
    for (int round = 0; round < 20; ++round) {
        for (const std::size_t count : {1U, 100U, 2000U, 20'000U}) {
            const std::vector<long> values(count, ++value);
            world.barrier();
            world.barrier();
            cells.put(right, 0, values);
            world.barrier();
            EXPECT_EQ(cells.local()[count - 1], value) << count << " elements";
        }
    }
}

// A network library may switch protocols between short and long packets.
TEST_F(Transport, PacketsOfEverySizeAroundAKibibyteArriveWholeAndInOrder) {
    for (std::size_t length = 900; length <= 1100; ++length) {
        const std::vector<char> expected(length, static_cast<char>(length));
        std::vector<char> data = rank == 0 ? expected : std::vector<char>(length);
        world.broadcast(std::span(data), 0);
        EXPECT_EQ(data, expected) << length << " bytes";
    }
}

TEST_F(Transport, RandomOperationsOfOneThreadMatchAModel) { EXPECT_EQ(check::check_random_accesses(runtime), ""); }

TEST_F(Transport, ACounterThatAllAddToAtOnceEndsExact) { EXPECT_EQ(check::check_shared_counter(runtime), ""); }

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
    const RegistrationCounters before = runtime.registration_counters();
    EXPECT_EQ(check::check_memory_that_is_mapped_anew(world), "");
    std::string buffer(100'000 * static_cast<std::size_t>(size), 'x');
    std::string exchanged = buffer;
    const RegistrationCounters middle = runtime.registration_counters();
    world.allocate<char>(buffer.size()).put(right, 0, buffer);
    world.alltoall(buffer, exchanged);
    const RegistrationCounters after = runtime.registration_counters();
    runtime.invalidate_registrations(buffer.data(), buffer.size());
    if (runtime.selected("rcache") == "interval" && size > 1 && after.hits != 0) {
        EXPECT_GE(middle.hits - before.hits, 3);
        EXPECT_GE(middle.invalidations - before.invalidations, 2);
        EXPECT_GT(runtime.registration_counters().invalidations, after.invalidations);
    }
}

TEST_F(Transport, SharedMemoryWhosePagesAreReplacedFromOutsideServesItsNewData) {
    constexpr off_t length = 1 << 18;
    const utils::FileDescriptor file(::memfd_create("buffer", MFD_CLOEXEC));
    EXPECT_EQ(::ftruncate(file.get(), length), 0);
    const utils::Mapping pages(length, MAP_SHARED, file.get());
    const utils::Mapping other_view(length, MAP_SHARED, file.get());
    const std::span buffer(reinterpret_cast<char*>(pages.data()), pages.size());
    const auto cells = world.allocate<char>(buffer.size());
    const auto send = [&](char letter) {
        std::ranges::fill(buffer, letter);
        cells.put(right, 0, buffer);
        world.barrier();
        EXPECT_EQ(std::ranges::count(cells.local(), letter), length) << letter;
        world.barrier();
    };
    send('a');
    EXPECT_EQ(::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, length), 0);
    send('b');
    EXPECT_EQ(::ftruncate(file.get(), 0), 0);
    EXPECT_EQ(::ftruncate(file.get(), length), 0);
    send('c');
    EXPECT_EQ(::madvise(other_view.data(), length, MADV_REMOVE), 0);
    send('d');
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
