#include "test/api/job_test.hpp"
#include "tools/check/job_checks.hpp"

#include <bit>
#include <cmath>
#include <complex>
#include <numeric>

namespace tenon::test {
namespace {

using Collectives = JobTest;

// These counts lie around the sizes at which the `direct` component changes its method: data that fits in a control
// slot, data that is reduced whole or in slices, and data that exceeds the bounce buffer.
constexpr std::array<std::size_t, 9> awkward_counts = {0, 1, 6, 7, 333, 2049, 16'384, 16'385, 70'001};

TEST_F(Collectives, NoRankLeavesABarrierBeforeAllHaveEntered) {
    const auto entered = world.allocate<int>(1);
    for (int round = 1; round <= 300; ++round) {
        if (round % 50 == 0 && rank == round / 50 % size) std::this_thread::sleep_for(std::chrono::milliseconds(3));
        entered.put(rank, 0, round);
        world.barrier();
        for (int peer = 0; peer < size; ++peer) EXPECT_GE(entered.get(peer, 0), round);
    }
}

TEST_F(Collectives, AllreduceHasEachOperation) {
    const unsigned all_bits = (1U << size) - 1;
    EXPECT_EQ(world.allreduce(rank + 1, sum), size * (size + 1) / 2);
    EXPECT_EQ(world.allreduce(2.0, product), 1 << size);
    EXPECT_EQ(world.allreduce(5 - rank, min), 5 - last);
    EXPECT_EQ(world.allreduce(static_cast<float>(rank), max), last);
    EXPECT_EQ(world.allreduce(~(1U << rank), bit_and), ~all_bits);
    EXPECT_EQ(world.allreduce(1U << rank | 1U, bit_or), all_bits);
    EXPECT_EQ(world.allreduce(1, bit_xor), size % 2);
    EXPECT_EQ(world.allreduce(std::complex(1.0, -1.0), sum), std::complex<double>(size, -size));
    EXPECT_EQ(world.allreduce(rank == last ? 18 : 12, [](int a, int b) { return std::gcd(a, b); }), size == 1 ? 18 : 6);
    EXPECT_EQ(world.allreduce(INT32_MAX, sum), static_cast<int>(0x7fffffffU * static_cast<unsigned>(size)));
}

TEST_F(Collectives, AllreduceIsRightForAwkwardCountsInPlaceOrNot) {
    for (const std::size_t count : awkward_counts) {
        std::vector<long> input(count);
        std::vector<long> expected(count);
        for (std::size_t i = 0; i < count; ++i) {
            input[i] = static_cast<long>(i) * (rank + 1);
            expected[i] = static_cast<long>(i) * size * (size + 1) / 2;
        }
        std::vector<long> output(count, -1);
        world.allreduce(std::as_const(input), output, sum);
        EXPECT_TRUE(output == expected) << count;
        world.allreduce(input, sum);
        EXPECT_TRUE(input == expected) << count;
    }
}

TEST_F(Collectives, EveryRankGetsTheSameBits) {
    for (const std::size_t count : awkward_counts) {
        std::vector<double> values(count);
        for (std::size_t i = 0; i < count; ++i)
            values[i] = std::pow(-3.7, (static_cast<std::size_t>(rank) * 7 + i) % 40);
        world.allreduce(values, sum);
        std::vector<double> of_first = values;
        world.broadcast(of_first, 0);
        EXPECT_TRUE(values == of_first) << count;
    }
    const auto zero = std::bit_cast<std::uint64_t>(world.allreduce(rank % 2 == 0 ? 0.0 : -0.0, max));
    EXPECT_EQ(world.allreduce(zero, min), world.allreduce(zero, max));
}

/// Element i of the input is a NaN on rank i % (size + 1). One element in every size + 1 is therefore a NaN on no rank.
template <class T, class Operation>
void expect_nans_to_win(const Team& team, std::size_t block, Operation operation) {
    const auto rank = static_cast<std::size_t>(team.rank());
    const auto ranks = static_cast<std::size_t>(team.size());
    std::vector<T> input(block * ranks);
    for (std::size_t i = 0; i < input.size(); ++i)
        input[i] = i % (ranks + 1) == rank ? static_cast<T>(-std::nan("5")) : static_cast<T>(rank);
    std::vector<T> output(input.size());

    // Checks that the output holds `count` elements, starting at input element `first`, reduced over ranks 0 to givers
    // - 1.
    const auto expect = [&](const char* call, std::size_t first, std::size_t count, std::size_t givers) {
        std::size_t wrong = 0;
        const auto extreme = static_cast<T>(operation(std::size_t{0}, givers - 1));
        for (std::size_t i = 0; i < count; ++i) {
            if ((first + i) % (ranks + 1) < givers ? !std::isnan(output[i]) : output[i] != extreme) ++wrong;
        }
        EXPECT_EQ(wrong, 0U) << call << " of " << input.size() << " elements of " << sizeof(T) << " bytes";
        std::ranges::fill(output, -1);
    };
    team.allreduce(input, output, operation);
    expect("allreduce", 0, output.size(), ranks);
    team.reduce(input, output, operation, team.size() - 1);
    expect("reduce", 0, rank == ranks - 1 ? output.size() : 0, ranks);
    team.reduce_scatter(input, std::span(output).first(block), operation);
    expect("reduce_scatter", rank * block, block, ranks);
    team.inclusive_scan(input, output, operation);
    expect("inclusive_scan", 0, output.size(), rank + 1);
    team.exclusive_scan(input, output, operation);
    expect("exclusive_scan", 0, rank == 0 ? 0 : output.size(), rank);
    output = input;
    team.allreduce_async(output, operation, {"extremes"}).get();
    expect("a named allreduce", 0, output.size(), ranks);
}

TEST_F(Collectives, MinAndMaxGiveNanIfAnyInputIsNan) {
    for (const std::size_t block : {1U, 37U, 9001U}) {
        const auto for_each_type = [&](auto operation) {
            expect_nans_to_win<float>(world, block, operation);
            expect_nans_to_win<double>(world, block, operation);
            expect_nans_to_win<long double>(world, block, operation);
        };
        for_each_type(min);
        for_each_type(max);
    }
    EXPECT_EQ(check::check_built_in_types(world), "");
    const auto nan_in_the_middle = [](int index) { return index == 2500 ? std::nan("") : index; };
    EXPECT_TRUE(std::isnan(runtime.parallel_reduce(0, 5000, 0.0, nan_in_the_middle, min)));
    EXPECT_TRUE(std::isnan(runtime.parallel_reduce(0, 5000, 0.0, nan_in_the_middle, max)));
}

TEST_F(Collectives, AnElementMayBeLargerThanTheStage) {
    struct Image {
        std::array<int, 40'000> pixels;
    };
    std::vector<Image> images(2);
    images[1].pixels.back() = rank;
    world.allreduce(images, [](const Image& a, const Image& b) -> const Image& {
        return std::max(a, b, [](const auto& x, const auto& y) { return x.pixels.back() < y.pixels.back(); });
    });
    EXPECT_EQ(images[1].pixels.back(), last);
}

TEST_F(Collectives, BroadcastReachesAllFromAnyRoot) {
    for (const std::size_t count : awkward_counts) {
        const int root = static_cast<int>(count) % size;
        std::vector<long> expected(count);
        std::iota(expected.begin(), expected.end(), root);
        std::vector<long> data = rank == root ? expected : std::vector<long>(count, -1);
        world.broadcast(data, root);
        EXPECT_TRUE(data == expected) << count;
    }
    int value = rank;
    world.broadcast(value, last);
    EXPECT_EQ(value, last);
}

TEST_F(Collectives, AlltoallTransposesInPlaceOrNot) {
    for (const std::size_t block : awkward_counts) {
        std::vector<int> input;
        std::vector<int> expected;
        for (int peer = 0; peer < size; ++peer) {
            for (int i = 0; i < static_cast<int>(block); ++i) {
                input.push_back(i * 10'000 + rank * 100 + peer);
                expected.push_back(i * 10'000 + peer * 100 + rank);
            }
        }
        std::vector<int> output(input.size());
        world.alltoall(input, output);
        EXPECT_TRUE(output == expected) << block;
        world.alltoall(input, input);
        EXPECT_TRUE(input == expected) << block;
    }
}

TEST_F(Collectives, SingleValuesAreReducedGatheredAndScanned) {
    EXPECT_EQ(world.reduce(rank + 1, sum, last), rank == last ? size * (size + 1) / 2 : rank + 1);
    EXPECT_EQ(world.allgather(rank * 2).back(), last * 2);
    EXPECT_EQ(world.inclusive_scan(2, product), 2 << rank);
    EXPECT_EQ(world.exclusive_scan(3L, sum), 3 * rank);
    EXPECT_EQ(world.exclusive_scan(2.0, product), 1 << rank);
    EXPECT_EQ(world.exclusive_scan(5, min), rank == 0 ? INT32_MAX : 5);
    EXPECT_EQ(world.exclusive_scan(5.0F, max), rank == 0 ? -std::numeric_limits<float>::infinity() : 5);
    EXPECT_EQ(world.exclusive_scan(5U, bit_and), rank == 0 ? ~0U : 5);
    EXPECT_EQ(world.allreduce(rank != last, bit_and), false);
    EXPECT_EQ(world.allgather(rank == last).back(), true);
    EXPECT_EQ(world.exclusive_scan(2, std::multiplies<>()), 1 << rank);
    EXPECT_EQ(world.allreduce(1, [calls = 0](int a, int b) mutable { return ++calls > 0 ? a + b : 0; }), size);
    static_assert(!detail::Scalar<int*>, "a pointer would travel as an address");
}

TEST_F(Collectives, AScanMayRunInPlaceInTheBackground) {
    std::vector<int> with_own(100, 3);
    std::vector<int> without_own(100, 3);
    Future<void> first = world.inclusive_scan_async(with_own, sum);
    world.exclusive_scan_async(without_own, sum).get();
    first.get();
    EXPECT_EQ(with_own, std::vector<int>(100, 3 * (rank + 1)));
    EXPECT_EQ(without_own, std::vector<int>(100, 3 * rank));
}

template <class T>
void expect_sums_and_products(const Team& team) {
    std::vector<T> sums(333, T(3));
    std::vector<T> products(333, T(team.rank() == 0 ? 3 : 1));
    team.allreduce(sums, sum);
    team.allreduce(products, product);
    EXPECT_TRUE(sums == std::vector<T>(333, T(3) * T(static_cast<char>(team.size())))) << typeid(T).name();
    EXPECT_TRUE(products == std::vector<T>(333, T(3))) << typeid(T).name();
}

TEST_F(Collectives, ArraysOfEveryKindOfNumberAreReduced) {
    expect_sums_and_products<unsigned long long>(world);
    expect_sums_and_products<float>(world);
    expect_sums_and_products<long double>(world);
    expect_sums_and_products<std::complex<float>>(world);
    expect_sums_and_products<std::complex<long double>>(world);
}

TEST_F(Collectives, ElementsKeepTheirAlignment) {
    struct alignas(32) Wide {
        int value;
    };
    const auto add = [](const Wide& a, const Wide& b) {
        EXPECT_EQ((reinterpret_cast<std::uintptr_t>(&a) | reinterpret_cast<std::uintptr_t>(&b)) % alignof(Wide), 0U);
        return Wide{a.value + b.value};
    };
    for (const std::size_t count : {1U, 3U, 1001U}) {
        std::vector<Wide> data(count, {1});
        world.allreduce(data, add);
        EXPECT_EQ(data.back().value, size);
    }
}

TEST_F(Collectives, WrongBuffersAreRefused) {
    std::vector<int> data(static_cast<std::size_t>(size) + 1);
    const std::span all(data);
    EXPECT_THAT(thrown_by<UsageError>([&] { world.allreduce(all, all.first(1), sum); }), says("an output of 1"));
    EXPECT_THAT(thrown_by<UsageError>([&] { world.broadcast(data, size); }), says("out of range"));
    const std::vector<std::size_t> twos(static_cast<std::size_t>(size), 2);
    std::vector<int> room(100);
    EXPECT_THAT(thrown_by<UsageError>([&] { world.allgather(all.first(1), room); }), says("block for each", "output"));
    EXPECT_THAT(thrown_by<UsageError>([&] { world.allgatherv(all.first(1), room, twos); }), says("an input of 2"));
    EXPECT_THAT(thrown_by<UsageError>([&] { world.alltoallv(room, twos, all.first(1), twos); }),
                says("counts of its output"));
    EXPECT_THAT(thrown_by<UsageError>([&] { world.alltoallv(room, {}, room, twos); }), says("0 counts for its input"));
    if (size == 1) return;
    EXPECT_THAT(thrown_by<UsageError>([&] { world.allreduce(all.first(2), all.subspan(1, 2), sum); }), says("overlap"));
    EXPECT_THAT(thrown_by<UsageError>([&] { world.alltoall(data, data); }), says("equal block"));
}

TEST_F(Collectives, RanksThatDisagreeAllHearBothSidesAndCanGoOn) {
    if (size == 1) GTEST_SKIP() << "one rank always agrees";
    const bool is_odd_one = rank == last;
    std::vector<int> ones(1000, 1);
    world.allreduce(ones, max);
    std::vector<int> data(is_odd_one ? 100'000 : 2);
    EXPECT_THAT(thrown_by<UsageError>([&] { world.allreduce(data, sum); }), says("of 2 signed", "of 100000 signed"));
    EXPECT_THAT(
        thrown_by<UsageError>([&] { std::ignore = is_odd_one ? world.allreduce(1, max) : world.allreduce(1, sum); }),
        says("with sum", "with max"));
    if (world.selected("coll") == "direct" || runtime.parameter("coll_check") == "true") {
        const auto own_root = [&] { world.broadcast(data[0], is_odd_one ? 1 : 0); };
        EXPECT_THAT(thrown_by<UsageError>(own_root), says("from rank 0", "from rank 1"));
    }
    EXPECT_THAT(thrown_by<UsageError>([&] { std::ignore = world.allocate<int>(data.size()); }), says("allocate of 2"));
    world.allreduce(ones, sum);
    EXPECT_THAT(ones, testing::Each(size));
    EXPECT_EQ(world.allocate<int>(1).size(), 1U);
}

TEST_F(Collectives, ASmallAllreduceMatchesItsAsynchronousFormOnOtherRanks) {
    for (std::size_t count = 1; count <= 17; ++count) {
        std::vector<int> values(count, rank + 1);
        rank % 2 == 0 ? world.allreduce(values, sum) : world.allreduce_async(values, sum).get();
        EXPECT_THAT(values, testing::Each(size * (size + 1) / 2));
    }
}

}  // namespace
}  // namespace tenon::test
