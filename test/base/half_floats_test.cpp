#include "base/team/half_floats.hpp"

#include "test/support/property.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace tenon::base {
namespace {

struct Rounded {
    std::uint16_t half;
    float error;
};

Rounded narrowed(HalfFormat format, float value) {
    Rounded result{};
    narrow(format, 0, {&value, 1}, &result.error, &result.half);
    return result;
}

float widened(HalfFormat format, unsigned bits) {
    const auto half = static_cast<std::uint16_t>(bits);
    float value = 0;
    widen(format, 0, {&half, 1}, &value);
    return value;
}

TEST(HalfFloats, KnownValuesHaveTheirBits) {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    for (const auto& [value, bf16, fp16] : {std::tuple(1.0F, 0x3f80, 0x3c00),
                                            {-2.0F, 0xc000, 0xc000},
                                            {0x1p-24F, 0x3380, 0x0001},
                                            {0x1p-14F, 0x3880, 0x0400},
                                            {65504.0F, 0x4780, 0x7bff},
                                            {-0.0F, 0, 0},
                                            {std::numeric_limits<float>::max(), out_of_range, out_of_range},
                                            {65520.0F, 0x4780, out_of_range},
                                            {0x1p-25F, 0x3300, out_of_range},
                                            {-infinity, out_of_range, out_of_range}}) {
        EXPECT_EQ(narrowed(HalfFormat::bf16, value).half, bf16) << value;
        EXPECT_EQ(narrowed(HalfFormat::fp16, value).half, fp16) << value;
    }
}

TEST(HalfFloats, EveryValueComesBackAndEveryTieGoesToTheEvenOne) {
    for (const auto& [format, least_normal, infinity] :
         {std::tuple(HalfFormat::bf16, 0x80U, 0x7f80U), {HalfFormat::fp16, 0x400U, 0x7c00U}}) {
        for (unsigned half = 0; half + 1 < infinity; ++half) {
            const float value = widened(format, half);
            const float middle = value + (widened(format, half + 1) - value) / 2;
            ASSERT_EQ(narrowed(format, value).half, half);
            if (half + 1 == least_normal) continue;  // just on the limit of the precision
            if (half < least_normal) {
                ASSERT_EQ(narrowed(format, middle).half, out_of_range);
                continue;
            }
            ASSERT_EQ(narrowed(format, middle).half, half + half % 2);
            ASSERT_EQ(narrowed(format, std::nextafter(middle, 0.0F)).half, half);
        }
    }
}

RC_GTEST_PROP(HalfFloats, AValueIsItsHalfPlusItsErrorAndNoErrorIsEverInfinite,
              (std::uint16_t high, std::uint16_t low, bool is_bf16)) {
    const HalfFormat format = is_bf16 ? HalfFormat::bf16 : HalfFormat::fp16;
    for (const std::uint32_t bits : {std::uint32_t{high} << 16 | low, 0x7f800000U | low}) {
        const auto value = std::bit_cast<float>(bits);
        const auto [half, error] = narrowed(format, value);
        RC_ASSERT(std::isfinite(error));
        RC_ASSERT((half == out_of_range) == std::isnan(widened(format, half)));
        if (half != out_of_range) RC_ASSERT(std::isfinite(value) && widened(format, half) + error == value);
    }
}

RC_GTEST_PROP(HalfFloats, UnderItsScaleABlockOfAnyMagnitudeFitsInFp16,
              (std::uint8_t exponent, std::uint16_t fraction)) {
    const float largest = std::ldexp(1 + static_cast<float>(fraction) * 0x1p-16F, exponent % 220 - 95);
    const std::array values = {-largest, largest * 0x1p-28F, 0.0F, std::numeric_limits<float>::infinity()};
    std::array<float, 4> errors{};
    std::array<std::uint16_t, 4> halves{};
    std::array<float, 4> back{};
    const std::int16_t scale = scale_for(HalfFormat::fp16, values);
    narrow(HalfFormat::fp16, scale, values, errors.data(), halves.data());
    widen(HalfFormat::fp16, scale, halves, back.data());
    for (std::size_t i = 0; i < 3; ++i) RC_ASSERT(std::abs(back[i] - values[i]) * 0x1p11F <= std::abs(values[i]));
    RC_ASSERT(halves[3] == out_of_range);
}

}  // namespace
}  // namespace tenon::base
