// The two floating-point types of 16 bits. They are for storage and for collectives: arithmetic on them gives a float.
#pragma once

#include <bit>
#include <cstdint>

namespace tenon {
namespace detail {

/// Selects without a branch, which would keep a loop with floating-point arithmetic from being vectorised.
constexpr std::uint32_t either(bool condition, std::uint32_t if_true, std::uint32_t if_false) {
    const std::uint32_t mask = -static_cast<std::uint32_t>(condition);
    return (if_true & mask) | (if_false & ~mask);
}

constexpr std::uint32_t bits_of(float value) { return std::bit_cast<std::uint32_t>(value); }

/// Drops the lowest bits of a magnitude, rounding to nearest with ties to even.
constexpr std::uint32_t round_off(std::uint32_t bits, int dropped) {
    return (bits + (std::uint32_t{1} << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

inline constexpr std::uint32_t float_sign = 0x80000000;
inline constexpr std::uint32_t float_infinity = 0x7f800000;

// The two formats. Their functions convert magnitudes, without the sign bit, from and to a float's bits. `narrow` does
// not take NaNs. `precision` is half an ulp of 1.
struct BrainFormat {
    static constexpr float precision = 0x1p-8F;
    static constexpr std::uint32_t quiet_nan = 0x7fc0;

    static constexpr std::uint32_t narrow(std::uint32_t bits) { return round_off(bits, 16); }
    static constexpr std::uint32_t widen(std::uint32_t half) { return half << 16; }
};

struct Binary16Format {
    static constexpr float precision = 0x1p-11F;
    static constexpr std::uint32_t quiet_nan = 0x7e00;
    static constexpr std::uint32_t bias_difference = std::uint32_t{127 - 15} << 23;

    static constexpr std::uint32_t narrow(std::uint32_t bits) {
        // Adding 0.5 makes the float's last bit worth as much as a subnormal half's, so the addition does the rounding.
        const std::uint32_t subnormal = bits_of(std::bit_cast<float>(bits) + 0.5F) - bits_of(0.5F);
        const std::uint32_t clamped = either(bits < bits_of(65536.0F), bits, bits_of(65536.0F));
        return either(bits < bits_of(0x1p-14F), subnormal, round_off(clamped - bias_difference, 13));
    }
    static constexpr std::uint32_t widen(std::uint32_t half) {
        const std::uint32_t subnormal = bits_of(static_cast<float>(static_cast<std::int32_t>(half)) * 0x1p-24F);
        const std::uint32_t normal =
            either(half >= 0x7c00, half << 13 | float_infinity, (half << 13) + bias_difference);
        return either(half < 0x400, subnormal, normal);
    }
};

template <class Format>
class Half {
public:
    Half() = default;

    /// Rounds to nearest, with ties to even. Any NaN becomes the default quiet NaN.
    constexpr explicit Half(float value) : bits_(narrow(value)) {}

    /// Exact.
    constexpr operator float() const { return widen(bits_); }  // NOLINT(google-explicit-constructor)

    /// The same two conversions, to and from the type's bits.
    static constexpr std::uint16_t narrow(float value) {
        const std::uint32_t magnitude = bits_of(value) & ~float_sign;
        const std::uint32_t number = (bits_of(value) & float_sign) >> 16 | Format::narrow(magnitude);
        return static_cast<std::uint16_t>(either(magnitude > float_infinity, Format::quiet_nan, number));
    }
    static constexpr float widen(std::uint32_t half) {
        return std::bit_cast<float>((half << 16 & float_sign) | Format::widen(half & 0x7fff));
    }

private:
    std::uint16_t bits_;
};

template <class T>
inline constexpr bool is_half = false;
template <class Format>
inline constexpr bool is_half<Half<Format>> = true;

}  // namespace detail

/// IEEE 754's binary16, with 11 significant bits, up to 65504. It has the bits of NumPy's and PyTorch's float16.
using Float16 = detail::Half<detail::Binary16Format>;

/// The upper half of a float, with 8 significant bits. It has the bits of PyTorch's bfloat16.
using BFloat16 = detail::Half<detail::BrainFormat>;

}  // namespace tenon
