#include "base/team/half_floats.hpp"

#include <tenon/half.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

namespace tenon::base {
namespace {

using Bits = std::uint32_t;

using detail::bits_of;
using detail::either;
using detail::float_infinity;
using detail::float_sign;
using Bf16 = detail::BrainFormat;
using Fp16 = detail::Binary16Format;

constexpr int float_bias = 127;

/// `exponent` is from -126 to 127.
constexpr float power_of_two(int exponent) { return std::bit_cast<float>((exponent + float_bias) << 23); }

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
        const float rounded = detail::Half<Format>::widen(half) * down;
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
        const float value = detail::Half<Format>::widen(halves[i]) * down;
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
