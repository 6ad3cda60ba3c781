#include "test/api/job_test.hpp"

#include <numeric>
#include <random>

namespace tenon::test {
namespace {

using Memory = JobTest;
using testing::Each;

struct Particle {
    double position;
    std::array<char, 13> name;
};

TEST_F(Memory, PutsHaveArrivedAfterABarrier) {
    const auto cells = world.allocate<long>(8);
    EXPECT_THAT(cells.local(), Each(0));
    world.barrier();
    cells.put(right, 7, rank + 1);
    world.barrier();
    EXPECT_EQ(cells.local()[7], left + 1);
    EXPECT_EQ(cells.get(right, 7), rank + 1);
}

TEST_F(Memory, AnyTriviallyCopyableTypeTravels) {
    const auto particles = world.allocate<Particle>(2);
    const auto letters = world.allocate<char>(3);
    particles.put(right, 1, Particle{rank + 0.5, {"electron"}});
    letters.put(right, 1, 'x');
    world.barrier();
    EXPECT_EQ(particles.get(right, 1).position, rank + 0.5);
    EXPECT_STREQ(particles.local()[1].name.data(), "electron");
    EXPECT_THAT(letters.local(), testing::ElementsAre(0, 'x', 0));
}

TEST_F(Memory, RangesOfAwkwardSizesGoAndComeBack) {
    const auto cells = world.allocate<std::uint16_t>(300'010);
    for (const std::size_t count : {0U, 1U, 2U, 4U, 5U, 4097U, 300'001U}) {
        std::vector<std::uint16_t> sent(count);
        std::iota(sent.begin(), sent.end(), static_cast<std::uint16_t>(count));
        cells.put(right, 3, sent);
        runtime.flush(right);
        std::vector<std::uint16_t> fetched(count + 2, 9);
        cells.get(right, 2, fetched);
        EXPECT_TRUE(std::equal(sent.begin(), sent.end(), fetched.begin() + 1)) << count;
        EXPECT_EQ(fetched.front() + fetched.back(), 0) << count;
    }
}

TEST_F(Memory, AFlagThatFollowsAFlushFindsTheDataThere) {
    const auto data = world.allocate<int>(1000);
    const auto flags = world.allocate<int>(2);
    for (int round = 1; round <= 50; ++round) {
        data.put(right, 0, std::vector<int>(1000, round));
        runtime.flush();
        flags.put(right, 0, round);
        EXPECT_EQ(flags.wait_until(0, [&](int seen) { return seen >= round; }), round);
        EXPECT_THAT(data.local(), Each(round));
        world.barrier();
    }
}

TEST_F(Memory, WhatIsOutOfRangeThrowsAndTouchesNothing) {
    auto cells = world.allocate<long>(4);
    std::array<long, 3> three{};
    EXPECT_THAT(thrown_by<UsageError>([&] { cells.put(size, 0, 1); }), says("rank " + std::to_string(size)));
    EXPECT_THAT(thrown_by<UsageError>([&] { cells.add(-1, 0, 1); }), says("rank -1"));
    EXPECT_THAT(thrown_by<UsageError>([&] { cells.put(right, 4, 1); }), says("index 4", "4 elements"));
    EXPECT_THROW(cells.get(right, 2, three), UsageError);
    EXPECT_THROW(cells.put(right, SIZE_MAX, three), UsageError);
    EXPECT_THROW(cells.wait_until(4, [](long) { return true; }), UsageError);
    EXPECT_THROW(runtime.flush(size), UsageError);
    world.barrier();
    EXPECT_THAT(cells.local(), Each(0));
    cells = {};
    EXPECT_THAT(thrown_by<UsageError>([&] { cells.put(0, 0, 1); }), says("empty"));
}

TEST_F(Memory, AnEmptyArrayIsAllowed) { EXPECT_TRUE(world.allocate<double>(0).local().empty()); }

TEST_F(Memory, APeerMayUseAnArrayThatItsOwnerHasDropped) {
    auto cells = world.allocate<long>(1024);
    std::ranges::fill(cells.local(), rank + 1);
    if (rank != 0) cells = {};
    const auto next = world.allocate<long>(1024);
    std::ranges::fill(next.local(), -1);
    world.barrier();
    if (rank == 0) {
        EXPECT_EQ(cells.get(last, 1023), size);
    }
}

TEST_F(Memory, ArraysDroppedInAnyOrderComeBackZeroed) {
    std::mt19937 same_on_all(1);
    std::mt19937 own(static_cast<unsigned>(rank));
    std::vector<Symmetric<int>> held(8);
    for (int step = 0; step < 60; ++step) {
        auto fresh = world.allocate<int>(1 + same_on_all() % 5000);
        EXPECT_THAT(fresh.local(), Each(0));
        world.barrier();
        fresh.put(right, 0, std::vector<int>(fresh.size(), step + 1));
        held[own() % held.size()] = std::move(fresh);
    }
}

TEST_F(Memory, AnAllocationThatCannotBeMetThrowsOnEveryRankAndTheJobGoesOn) {
    EXPECT_THAT(thrown_by<OutOfMemory>([&] { std::ignore = world.allocate<char>(std::size_t{1} << 50); }),
                says("1 PiB", "the limit is", "memory_limit"));
    EXPECT_THROW(std::ignore = world.allocate<double>(SIZE_MAX / 8 + 2), OutOfMemory);
    EXPECT_EQ(world.allocate<int>(5).size(), 5U);
}

template <class T>
concept HasAtomics = requires(Symmetric<T> cells, T value) { cells.exchange(0, 0, value); };

TEST_F(Memory, OnlyTypesThatAreAlwaysAlignedToTheirSizeHaveAtomics) {
    struct [[gnu::packed]] Packed {
        std::int64_t word;
    };
    struct Pair {
        std::int32_t first, second;
    };
    struct alignas(8) AlignedPair : Pair {};
    static_assert(!HasAtomics<Packed> && !HasAtomics<Pair> && HasAtomics<AlignedPair>);
    const auto odd = world.allocate<char>(3);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(world.allocate<AlignedPair>(1).local().data()) % 8, 0U);
}

template <class T>
class Atomics : public JobTest {};
using Words = testing::Types<std::int32_t, std::uint32_t, std::int64_t, std::uint64_t>;
TYPED_TEST_SUITE(Atomics, Words, );

TYPED_TEST(Atomics, EachGivesTheOldValueAndLeavesItsNeighboursAlone) {
    using T = TypeParam;
    const int peer = this->right;
    const auto cells = this->world.template allocate<T>(3);
    const T high = T{1} << (8 * sizeof(T) - 2);
    EXPECT_EQ(cells.exchange(peer, 1, high), T{0});
    EXPECT_EQ(cells.fetch_add(peer, 1, 12), high);
    EXPECT_EQ(cells.fetch_and(peer, 1, 10), high + 12);
    EXPECT_EQ(cells.fetch_or(peer, 1, 9), T{8});
    EXPECT_EQ(cells.fetch_xor(peer, 1, 3), T{9});
    EXPECT_EQ(cells.compare_exchange(peer, 1, 11, 99), T{10});
    EXPECT_EQ(cells.compare_exchange(peer, 1, 10, static_cast<T>(-1)), T{10});
    EXPECT_EQ(cells.fetch_add(peer, 1, 13), static_cast<T>(-1));
    cells.add(peer, 1, 2);
    cells.bit_and(peer, 1, 7);
    cells.bit_or(peer, 1, 18);
    cells.bit_xor(peer, 1, 3);
    this->world.barrier();
    EXPECT_THAT(cells.local(), testing::ElementsAre(0, 21, 0));
}

TYPED_TEST(Atomics, NoUpdateIsLostAmongRanksAndThreads) {
    const auto cells = this->world.template allocate<TypeParam>(2);
    const bool won = cells.compare_exchange(0, 1, 0, 1) == 0;
    {
        const auto count = [&] {
            for (int i = 0; i < 1000; ++i) cells.add(0, 0, 1);
        };
        const std::jthread other(count);
        count();
    }
    EXPECT_EQ(this->world.allreduce(won ? 1 : 0, sum), 1);
    this->world.barrier();
    EXPECT_EQ(cells.get(0, 0), static_cast<TypeParam>(2000 * this->size));
}

}  // namespace
}  // namespace tenon::test
