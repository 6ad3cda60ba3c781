// The operations of reductions and scans. Any other associative and commutative function object will do too.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace tenon {
namespace detail {

/// Converts an integer to an unsigned type, at least as wide as int, so that overflow wraps around and is not
/// undefined.
template <class T>
constexpr auto wrapping(T value) {
    if constexpr (std::integral<T>) {
        return static_cast<std::make_unsigned_t<decltype(+value)>>(value);
    } else {
        return value;
    }
}

/// `minimum` or `maximum` of IEEE 754-2019. It compares the bits, because under -ffast-math the compiler assumes that
/// there are no NaNs, and ignores the sign of zero. A long double is converted to a double first, which preserves its
/// sign, its order and whether it is a NaN.
template <bool is_maximum, std::floating_point T>
constexpr T extreme_of(const T& a, const T& b) {
    using Real = std::conditional_t<std::is_same_v<T, float>, float, double>;
    using Bits = std::conditional_t<std::is_same_v<T, float>, std::int32_t, std::int64_t>;
    constexpr Bits magnitude = std::numeric_limits<Bits>::max();
    constexpr auto infinity = static_cast<Bits>(std::is_same_v<T, float> ? 0x7f800000 : 0x7ff0000000000000);
    constexpr Bits quiet_nan = infinity | infinity >> 1;

    const auto x = std::bit_cast<Bits>(static_cast<Real>(a));
    const auto y = std::bit_cast<Bits>(static_cast<Real>(b));
    if ((x & magnitude) > infinity || (y & magnitude) > infinity) return static_cast<T>(std::bit_cast<Real>(quiet_nan));
    const bool is_less = (x & y) < 0 ? y < x : x < y;
    if constexpr (std::is_same_v<T, Real>) {
        return std::bit_cast<T>(is_less == is_maximum ? y : x);
    } else {
        return (x == y ? a < b : is_less) == is_maximum ? b : a;
    }
}

}  // namespace detail

struct Sum {
    template <class T>
    constexpr T operator()(const T& a, const T& b) const {
        return static_cast<T>(detail::wrapping(a) + detail::wrapping(b));
    }
};

struct Product {
    template <class T>
    constexpr T operator()(const T& a, const T& b) const {
        return static_cast<T>(detail::wrapping(a) * detail::wrapping(b));
    }
};

/// Min and Max compare with `<`. Of floating-point numbers, they give the default quiet NaN if either is a NaN, and put
/// -0.0 below 0.0. So the bits of a result do not depend on the order of the operands.
struct Min {
    template <class T>
    constexpr T operator()(const T& a, const T& b) const {
        if constexpr (std::floating_point<T>) {
            return detail::extreme_of<false>(a, b);
        } else {
            return b < a ? b : a;
        }
    }
};

struct Max {
    template <class T>
    constexpr T operator()(const T& a, const T& b) const {
        if constexpr (std::floating_point<T>) {
            return detail::extreme_of<true>(a, b);
        } else {
            return a < b ? b : a;
        }
    }
};

struct BitAnd {
    template <class T>
    constexpr T operator()(const T& a, const T& b) const {
        return static_cast<T>(a & b);
    }
};

struct BitOr {
    template <class T>
    constexpr T operator()(const T& a, const T& b) const {
        return static_cast<T>(a | b);
    }
};

struct BitXor {
    template <class T>
    constexpr T operator()(const T& a, const T& b) const {
        return static_cast<T>(a ^ b);
    }
};

inline constexpr Sum sum{};
inline constexpr Product product{};
inline constexpr Min min{};
inline constexpr Max max{};
inline constexpr BitAnd bit_and{};
inline constexpr BitOr bit_or{};
inline constexpr BitXor bit_xor{};

}  // namespace tenon
