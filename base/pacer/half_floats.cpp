#include "base/pacer/half_floats.hpp"

#include <algorithm>
#include <bit>

namespace tenon::base {
namespace {

using Bits = std::uint32_t;

constexpr Bits float_sign = 0x80000000;
constexpr Bits float_infinity = 0x7f800000;

/// Drops the lowest bits of a magnitude.
constexpr Bits round_off(Bits bits, int dropped) {
    return (bits + (Bits{1} << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

// Both work on magnitudes.
struct Bf16 {
    static Bits narrow(Bits bits) {
        if (bits >= float_infinity) return bits == float_infinity ? 0x7f80 : 0x7fc0;
        return round_off(bits, 16);
    }
    static Bits widen(Bits half) { return half << 16; }
};

struct Fp16 {
    static constexpr Bits bias_difference = Bits{127 - 15} << 23;

    static Bits narrow(Bits bits) {
        if (bits >= float_infinity) return bits == float_infinity ? 0x7c00 : 0x7e00;
        // Beside 0.5, a float's last bit is worth as much as a subnormal's, so the addition does the rounding.
        if (bits < std::bit_cast<Bits>(0x1p-14F))
            return std::bit_cast<Bits>(std::bit_cast<float>(bits) + 0.5F) - std::bit_cast<Bits>(0.5F);
        return round_off(std::min(bits, std::bit_cast<Bits>(65536.0F)) - bias_difference, 13);
    }
    static Bits widen(Bits half) {
        if (half < 0x400) return std::bit_cast<Bits>(static_cast<float>(static_cast<std::int32_t>(half)) * 0x1p-24F);
        return half >= 0x7c00 ? half << 13 | float_infinity : (half << 13) + bias_difference;
    }
};

template <class Format>
float as_float(Bits half) {
    return std::bit_cast<float>((half << 16 & float_sign) | Format::widen(half & 0x7fff));
}

template <class Format>
void narrow_all(std::span<const float> values, float* errors, std::uint16_t* halves) {
#pragma omp simd
    for (std::size_t i = 0; i < values.size(); ++i) {
        const float value = values[i] + errors[i];
        const auto bits = std::bit_cast<Bits>(value);
        const Bits half = (bits & float_sign) >> 16 | Format::narrow(bits & ~float_sign);
        const auto error = std::bit_cast<Bits>(value - as_float<Format>(half));
        halves[i] = static_cast<std::uint16_t>(half);
        errors[i] = std::bit_cast<float>((error & ~float_sign) < float_infinity ? error : 0);
    }
}

template <class Format, bool adds>
void widen_all(std::span<const std::uint16_t> halves, float* values) {
#pragma omp simd
    for (std::size_t i = 0; i < halves.size(); ++i)
        values[i] = adds ? values[i] + as_float<Format>(halves[i]) : as_float<Format>(halves[i]);
}

}  // namespace

void narrow(HalfFormat format, std::span<const float> values, float* errors, std::uint16_t* halves) {
    (format == HalfFormat::bf16 ? narrow_all<Bf16> : narrow_all<Fp16>)(values, errors, halves);
}

void widen(HalfFormat format, std::span<const std::uint16_t> halves, float* values) {
    (format == HalfFormat::bf16 ? widen_all<Bf16, false> : widen_all<Fp16, false>)(halves, values);
}

void widen_and_add(HalfFormat format, std::span<const std::uint16_t> halves, float* sums) {
    (format == HalfFormat::bf16 ? widen_all<Bf16, true> : widen_all<Fp16, true>)(halves, sums);
}

}  // namespace tenon::base
