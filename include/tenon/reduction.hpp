// The operations of reductions and scans. Any other associative and commutative function object will do too.
#pragma once

#include <tenon/half.hpp>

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

/// Whether `value` equals `extreme`, which is a result of Min or Max. All NaNs are equal here, and the two zeros
/// differ.
template <class T>
constexpr bool attains(const T& value, const T& extreme) {
    if constexpr (std::floating_point<T>) {
        constexpr std::uint64_t quiet_nan = 0x7ff8000000000000;
        const auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(extreme_of<false>(value, value)));
        if (bits != std::bit_cast<std::uint64_t>(static_cast<double>(extreme))) return false;
        if (sizeof(T) <= sizeof(double) || bits == quiet_nan) return true;
    } else if constexpr (is_half<T>) {
        return attains<float>(value, extreme);
    }
    return !(value < extreme) && !(extreme < value);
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
        } else if constexpr (detail::is_half<T>) {
            return T(detail::extreme_of<false, float>(a, b));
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
        } else if constexpr (detail::is_half<T>) {
            return T(detail::extreme_of<true, float>(a, b));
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

/// The logical operations take any integer other than 0 as true. A collective's result is 0 or 1, even where it comes
/// from one rank alone.
struct LogicalAnd {
    template <std::integral T>
    constexpr T operator()(const T& a, const T& b) const {
        return static_cast<T>(a != T{} && b != T{});
    }
};

struct LogicalOr {
    template <std::integral T>
    constexpr T operator()(const T& a, const T& b) const {
        return static_cast<T>(a != T{} || b != T{});
    }
};

struct LogicalXor {
    template <std::integral T>
    constexpr T operator()(const T& a, const T& b) const {
        return static_cast<T>((a != T{}) != (b != T{}));
    }
};

/// The element of MinLoc and MaxLoc: a value, and where it comes from, such as a rank or a position in an array.
template <class T, std::integral Index = int>
struct ValueIndex {
    T value;
    Index index;

    bool operator==(const ValueIndex&) const = default;
};
template <class T, class Index>
ValueIndex(T, Index) -> ValueIndex<T, Index>;

namespace detail {

template <class Extreme>
struct Locating {
    template <class T, class Index>
    constexpr ValueIndex<T, Index> operator()(const ValueIndex<T, Index>& a, const ValueIndex<T, Index>& b) const {
        const T extreme = Extreme()(a.value, b.value);
        const bool is_a = attains(a.value, extreme) && (a.index <= b.index || !attains(b.value, extreme));
        const ValueIndex<T, Index>& winner = is_a ? a : b;
        return {std::floating_point<T> ? extreme : winner.value, winner.index};
    }

    /// The element that changes no result, with which a `parallel_reduce` begins. It has the highest index.
    template <class T, std::integral Index = int>
        requires std::is_arithmetic_v<T>
    static constexpr ValueIndex<T, Index> identity() {
        using Limits = std::numeric_limits<T>;
        constexpr Index last = std::numeric_limits<Index>::max();
        if constexpr (Limits::has_infinity) {
            return {std::is_same_v<Extreme, Min> ? Limits::infinity() : -Limits::infinity(), last};
        } else {
            return {std::is_same_v<Extreme, Min> ? Limits::max() : Limits::min(), last};
        }
    }
};

}  // namespace detail

/// MinLoc and MaxLoc give the value that Min or Max gives, and the lowest index that has that value. So if any value is
/// a NaN, they give a NaN and the lowest index of one.
struct MinLoc : detail::Locating<Min> {};
struct MaxLoc : detail::Locating<Max> {};

inline constexpr Sum sum{};
inline constexpr Product product{};
inline constexpr Min min{};
inline constexpr Max max{};
inline constexpr BitAnd bit_and{};
inline constexpr BitOr bit_or{};
inline constexpr BitXor bit_xor{};
inline constexpr LogicalAnd logical_and{};
inline constexpr LogicalOr logical_or{};
inline constexpr LogicalXor logical_xor{};
inline constexpr MinLoc minloc{};
inline constexpr MaxLoc maxloc{};

}  // namespace tenon
