#include "base/team/half_floats.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tenon::base {
namespace {

using Bits = std::uint32_t;

constexpr Bits float_sign = 0x80000000;
constexpr Bits float_infinity = 0x7f800000;
constexpr int float_bias = 127;

/// Selects without a branch, which would keep a loop with floating-point arithmetic from being vectorised.
constexpr Bits either(bool condition, Bits if_true, Bits if_false) {
    const Bits mask = -static_cast<Bits>(condition);
    return (if_true & mask) | (if_false & ~mask);
}

constexpr Bits bits_of(float value) { return std::bit_cast<Bits>(value); }

/// `exponent` is from -126 to 127.
constexpr float power_of_two(int exponent) { return std::bit_cast<float>((exponent + float_bias) << 23); }

/// Drops the lowest bits of a magnitude, rounding to nearest with ties to even.
constexpr Bits round_off(Bits bits, int dropped) {
    return (bits + (Bits{1} << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

// The two formats. Their functions work on magnitudes, without the sign bit. `precision` is half an ulp of 1.
struct Bf16 {
    static constexpr float precision = 0x1p-8F;

    static Bits narrow(Bits bits) { return round_off(bits, 16); }
    static Bits widen(Bits half) { return half << 16; }
};

struct Fp16 {
    static constexpr float precision = 0x1p-11F;
    static constexpr Bits bias_difference = Bits{float_bias - 15} << 23;

    static Bits narrow(Bits bits) {
        // Adding 0.5 makes the float's last bit worth as much as an fp16 subnormal's, so the addition does the
        // rounding.
        const Bits subnormal = bits_of(std::bit_cast<float>(bits) + 0.5F) - bits_of(0.5F);
        const Bits normal = round_off(std::min(bits, bits_of(65536.0F)) - bias_difference, 13);
        return either(bits < bits_of(0x1p-14F), subnormal, normal);
    }
    static Bits widen(Bits half) {
        const Bits subnormal = bits_of(static_cast<float>(static_cast<std::int32_t>(half)) * 0x1p-24F);
        const Bits normal = either(half >= 0x7c00, half << 13 | float_infinity, (half << 13) + bias_difference);
        return either(half < 0x400, subnormal, normal);
    }
};

template <class Format>
float as_float(Bits half) {
    return std::bit_cast<float>((half << 16 & float_sign) | Format::widen(half & 0x7fff));
}

template <class Format>
[[gnu::flatten]] void narrow_all(int scale, std::span<const float> values, float* errors, std::uint16_t* halves) {
    const float up = power_of_two(scale);
    const float down = power_of_two(-scale);
#pragma omp simd
    for (std::size_t i = 0; i < values.size(); ++i) {
        const float error = errors[i];
        const float most = std::abs(values[i]) * Format::precision;
        const float taken = std::copysign(std::abs(error) < most ? std::abs(error) : most, error);
        const float value = values[i] + taken;
        const Bits bits = bits_of(value * up);
        const Bits half = (bits & float_sign) >> 16 | Format::narrow(bits & ~float_sign);
        const float rounded = as_float<Format>(half) * down;
        const float lost = value - rounded;
        const bool is_finite = (bits_of(rounded) & float_infinity) != float_infinity;
        const bool is_precise = std::abs(lost) / Format::precision <= std::abs(value);
        const bool fits = is_finite && is_precise;
        halves[i] = static_cast<std::uint16_t>(either(fits, half, out_of_range));
        errors[i] = std::bit_cast<float>(either(fits, bits_of(error - taken + lost), bits_of(error)));
    }
}

template <class Format, bool adds>
[[gnu::flatten]] void widen_all(int scale, std::span<const std::uint16_t> halves, float* values) {
    const float down = power_of_two(-scale);
#pragma omp simd
    for (std::size_t i = 0; i < halves.size(); ++i) {
        const float value = as_float<Format>(halves[i]) * down;
        values[i] = adds ? values[i] + value : value;
    }
}

}  // namespace

// The largest value is scaled to below 2^15, which leaves room for adding its error and for rounding up.
std::int16_t scale_for(HalfFormat format, std::span<const float> values) {
    if (format == HalfFormat::bf16) return 0;
    std::int32_t highest = 0;  // of the biased exponents
#pragma omp simd reduction(max : highest)
    for (std::size_t i = 0; i < values.size(); ++i) {  // NOLINT(modernize-loop-convert): the pragma needs an index
        const Bits exponent = bits_of(values[i]) & float_infinity;
        const auto finite = static_cast<std::int32_t>(either(exponent == float_infinity, 0, exponent >> 23));
        highest = finite > highest ? finite : highest;  // NOLINT(readability-use-std-min-max): it is not vectorised
    }
    return static_cast<std::int16_t>(std::min(14 - (highest - float_bias), 126));
}

void narrow(HalfFormat format, std::int16_t scale, std::span<const float> values, float* errors,
            std::uint16_t* halves) {
    (format == HalfFormat::bf16 ? narrow_all<Bf16> : narrow_all<Fp16>)(scale, values, errors, halves);
}

void widen(HalfFormat format, std::int16_t scale, std::span<const std::uint16_t> halves, float* values) {
    (format == HalfFormat::bf16 ? widen_all<Bf16, false> : widen_all<Fp16, false>)(scale, halves, values);
}

void widen_and_add(HalfFormat format, std::int16_t scale, std::span<const std::uint16_t> halves, float* sums) {
    (format == HalfFormat::bf16 ? widen_all<Bf16, true> : widen_all<Fp16, true>)(scale, halves, sums);
}

}  // namespace tenon::base
