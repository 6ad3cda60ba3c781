// Float16 and BFloat16, by themselves and in collectives.
#include "test/api/job_test.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <vector>

namespace tenon::test {
namespace {

class Halves : public JobTest {
protected:
    static constexpr float infinity = std::numeric_limits<float>::infinity();

    template <class T>
    static std::uint16_t bits_in(T value) {
        return std::bit_cast<std::uint16_t>(value);
    }

    /// Goes through every finite positive value, and the floats around the middle between it and the next.
    template <class T>
    static void expect_conversions(int fraction_bits, int bias) {
        const auto value_of = [&](int bits) {
            const int exponent = bits >> fraction_bits;
            const int significand = bits % (1 << fraction_bits) + (exponent == 0 ? 0 : 1 << fraction_bits);
            return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
        };
        const int infinite = (2 * bias + 1) << fraction_bits;
        int wrong = 0;
        for (int bits = 0; bits < infinite; ++bits) {
            const auto exact = static_cast<float>(value_of(bits));
            const auto middle = static_cast<float>((value_of(bits) + value_of(bits + 1)) / 2);
            const bool is_right = static_cast<float>(std::bit_cast<T>(static_cast<std::uint16_t>(bits))) == exact &&
                                  bits_in(T(exact)) == bits && bits_in(T(-exact)) == bits + 0x8000 &&
                                  bits_in(T(middle)) == bits + bits % 2 &&
                                  bits_in(T(std::nextafter(middle, 0.0F))) == bits &&
                                  bits_in(T(std::nextafter(middle, infinity))) == bits + 1;
            wrong += is_right ? 0 : 1;
        }
        EXPECT_EQ(wrong, 0);
        EXPECT_EQ(T(infinity), infinity);
        EXPECT_EQ(T(std::numeric_limits<float>::lowest()), -infinity);
        for (const std::uint32_t nan : {0x7f800001U, 0x7fc00000U, 0xffffffffU})
            EXPECT_TRUE(std::isnan(static_cast<float>(T(std::bit_cast<float>(nan)))));
    }

    template <class T>
    void expect_reductions(std::size_t count) {
        const auto reduced = [&](float own, auto operation) {
            std::vector<T> values(count, T(own));
            world.allreduce(values, operation);
            EXPECT_EQ(bits_in(values.front()), bits_in(values.back()));
            return static_cast<float>(values.back());
        };
        const auto ranks = static_cast<float>(size);
        EXPECT_EQ(reduced(static_cast<float>(rank) + 0.5F, sum), ranks * ranks / 2);
        EXPECT_EQ(reduced(-2, product), std::pow(-2.0F, ranks));
        EXPECT_EQ(reduced(static_cast<float>(-rank), min), 1 - ranks);
        EXPECT_EQ(reduced(static_cast<float>(rank), max), ranks - 1);
        EXPECT_TRUE(std::isnan(reduced(rank == last ? std::nanf("") : 1, min)));
        EXPECT_TRUE(std::signbit(reduced(rank == 0 ? -0.0F : 0.0F, min)));

        std::vector<T> values(count, T(1));
        world.allreduce_async(values, sum, Named{"halves"}).get();
        EXPECT_EQ(values.back(), ranks);
        EXPECT_EQ(world.exclusive_scan(T(3), min), rank == 0 ? infinity : 3);
        EXPECT_EQ(world.exclusive_scan(T(2), product), std::ldexp(1.0F, rank));
    }
};

TEST_F(Halves, ConversionsAreExactOrRoundToNearestEven) {
    expect_conversions<Float16>(10, 15);
    expect_conversions<BFloat16>(7, 127);
}

TEST_F(Halves, TheyAreReducedAsNumbers) {
    for (const std::size_t count : {1U, 1001U}) {
        expect_reductions<Float16>(count);
        expect_reductions<BFloat16>(count);
    }
}

TEST_F(Halves, OneIsNotTakenForTheOther) {
    world.send(right, Float16(1));
    BFloat16 other{};
    EXPECT_THAT(thrown_by<UsageError>([&] { world.receive(left, other); }),
                says("1 float16 element", "1 bfloat16 element"));
}

}  // namespace
}  // namespace tenon::test
