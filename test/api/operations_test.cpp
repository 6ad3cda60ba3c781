// The logical operations, minloc and maxloc.
#include "test/api/job_test.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

namespace tenon::test {
namespace {

class Operations : public JobTest {
protected:
    /// Compares each kind of reduction with a model. `truth` gets how many of how many ranks have given true.
    template <class T, class Operation>
    void expect_logic(Operation operation, bool truth(int, int)) {
        constexpr std::size_t count = 100;
        const auto element = [](int owner, std::size_t i) {
            constexpr std::array values = {0, 1, 2, -1, 256, 4, 0};
            return static_cast<T>(values[(i * i / 3 + static_cast<std::size_t>(owner) * (i / 7)) % values.size()]);
        };
        const auto over = [&](int ranks) {
            std::array<T, count> result{};
            for (std::size_t i = 0; i < count; ++i) {
                int trues = 0;
                for (int owner = 0; owner < ranks; ++owner) trues += element(owner, i) != T{} ? 1 : 0;
                result[i] = static_cast<T>(truth(trues, ranks));
            }
            return result;
        };
        std::array<T, count> input{};
        for (std::size_t i = 0; i < count; ++i) input[i] = element(rank, i);
        std::array<T, count> output{};
        world.allreduce(input, output, operation);
        EXPECT_TRUE(output == over(size));
        world.inclusive_scan(input, output, operation);
        EXPECT_TRUE(output == over(rank + 1));
        world.exclusive_scan(input, output, operation);
        EXPECT_TRUE(output == over(rank));
        world.reduce(input, output, operation, last);
        EXPECT_TRUE(rank != last || output == over(size));
        EXPECT_EQ(world.allreduce(input[3], operation), over(size)[3]);
        world.allreduce_async(input, operation, Named{"flags"}).get();
        EXPECT_TRUE(input == over(size));
    }
};

TEST_F(Operations, LogicalResultsAreZeroOrOneEvenFromOneRank) {
    expect_logic<int>(logical_and, [](int trues, int ranks) { return trues == ranks; });
    expect_logic<bool>(logical_and, [](int trues, int ranks) { return trues == ranks; });
    expect_logic<std::uint64_t>(logical_or, [](int trues, int /*ranks*/) { return trues != 0; });
    expect_logic<short>(logical_xor, [](int trues, int /*ranks*/) { return trues % 2 == 1; });
}

TEST_F(Operations, MinlocAndMaxlocMatchAModelWithTiesZerosAndNans) {
    using Pair = ValueIndex<double>;
    // In rising order, and then the NaNs.
    const std::array values = {-HUGE_VAL, -1.5, -0.0, 0.0, 2.0, HUGE_VAL, std::nan("1"), -std::nan("2")};
    constexpr int first_nan = 6;
    std::mt19937 random(20);
    for (const bool is_max : {false, true}) {
        std::vector<Pair> data(1500);
        std::vector<Pair> expected(data.size());
        std::memset(data.data(), rank + 1, data.size() * sizeof(Pair));  // the ranks' padding differs
        for (std::size_t i = 0; i < data.size(); ++i) {
            std::pair best(INT32_MAX, 0);
            for (int owner = 0; owner < size; ++owner) {
                const auto choice = static_cast<int>(random() % (i % 4 == 0 ? values.size() : first_nan));
                const int index = static_cast<int>(random() % 9) - 4;
                const double value = values[static_cast<std::size_t>(choice)];
                if (owner == rank) {
                    data[i].value = value;
                    data[i].index = index;
                }
                const std::pair order(choice >= first_nan ? -first_nan : is_max ? -choice : choice, index);
                if (order >= best) continue;
                best = order;
                expected[i] = {choice >= first_nan && size > 1 ? std::numeric_limits<double>::quiet_NaN() : value,
                               index};
            }
        }
        for (const std::span part : {std::span(data).first(50), std::span(data).subspan(50)})
            is_max ? world.allreduce(part, maxloc) : world.allreduce(part, minloc);
        EXPECT_TRUE(std::ranges::equal(data, expected, [](const Pair& a, const Pair& b) {
            return std::bit_cast<std::uint64_t>(a.value) == std::bit_cast<std::uint64_t>(b.value) && a.index == b.index;
        })) << is_max;
        std::vector<Pair> of_first = data;
        world.broadcast(of_first, 0);
        EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(data)), std::as_bytes(std::span(of_first))));
    }
}

TEST_F(Operations, MinlocAndMaxlocHaveIdentitiesForScansAndLoops) {
    const auto [lowest, owner] = world.exclusive_scan(ValueIndex{-(rank / 2), rank}, minloc);
    EXPECT_EQ(lowest, rank == 0 ? INT32_MAX : -((rank - 1) / 2));
    EXPECT_EQ(owner, rank == 0 ? INT32_MAX : (rank - 1) / 2 * 2);
    const auto [highest, place] = world.exclusive_scan(ValueIndex{-1.0F, std::int64_t{rank}}, maxloc);
    EXPECT_EQ(highest, rank == 0 ? -HUGE_VALF : -1.0F);
    EXPECT_EQ(place, rank == 0 ? INT64_MAX : 0);

    const auto at = [](int i) { return ValueIndex{i % 100 - 200, i}; };
    EXPECT_TRUE(runtime.parallel_reduce(0, 5000, MaxLoc::identity<int>(), at, maxloc) == (ValueIndex{-101, 99}));
    static_assert(minloc(MinLoc::identity<double>(), ValueIndex{HUGE_VAL, 3}).index == 3);
    static_assert(
        maxloc(ValueIndex{1.0L, 0}, ValueIndex{1.0L + std::numeric_limits<long double>::epsilon(), 1}).index == 1);
}

TEST_F(Operations, RanksThatDisagreeOnOneSeeBothNames) {
    if (size == 1) GTEST_SKIP() << "one rank always agrees";
    const Team team = world.split(0);
    const ValueIndex own{1.0, rank};
    EXPECT_THAT(thrown_by<UsageError>(
                    [&] { std::ignore = rank == 0 ? team.allreduce(own, minloc) : team.allreduce(own, maxloc); }),
                says("with minloc", "with maxloc"));
    EXPECT_THAT(thrown_by<UsageError>(
                    [&] { std::ignore = rank == 0 ? team.allreduce(1, logical_or) : team.allreduce(1, logical_xor); }),
                says("with logical_or", "with logical_xor"));
}

}  // namespace
}  // namespace tenon::test
