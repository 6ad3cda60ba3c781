#include "base/pacer/half_floats.hpp"

#include "test/support/property.hpp"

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
    narrow(format, {&value, 1}, &result.error, &result.half);
    return result;
}

float widened(HalfFormat format, unsigned bits) {
    const auto half = static_cast<std::uint16_t>(bits);
    float value = 0;
    widen(format, {&half, 1}, &value);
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
                                            {std::numeric_limits<float>::max(), 0x7f80, 0x7c00},
                                            {65520.0F, 0x4780, 0x7c00},
                                            {-infinity, 0xff80, 0xfc00}}) {
        EXPECT_EQ(narrowed(HalfFormat::bf16, value).half, bf16) << value;
        EXPECT_EQ(narrowed(HalfFormat::fp16, value).half, fp16) << value;
    }
}

TEST(HalfFloats, EveryValueComesBackAndEveryTieGoesToTheEvenOne) {
    for (const auto& [format, infinity] : {std::pair(HalfFormat::bf16, 0x7f80U), {HalfFormat::fp16, 0x7c00U}}) {
        for (unsigned half = 0; half + 1 < infinity; ++half) {
            const float value = widened(format, half);
            const float middle = value + (widened(format, half + 1) - value) / 2;
            ASSERT_EQ(narrowed(format, value).half, half);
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
        RC_ASSERT(std::isnan(value) == std::isnan(widened(format, half)));
        if (std::isfinite(widened(format, half))) RC_ASSERT(widened(format, half) + error == value);
    }
}

}  // namespace
}  // namespace tenon::base
