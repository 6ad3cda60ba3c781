// The operations of reductions and scans. Any other associative and commutative function object will do too.
#pragma once

#include <concepts>
#include <type_traits>

namespace tenon {
namespace detail {

/// Integers wrap around, and small ones stay unsigned when they are promoted.
template <class T>
constexpr auto wrapping(T value) {
    if constexpr (std::integral<T>) {
        return static_cast<std::make_unsigned_t<decltype(+value)>>(value);
    } else {
        return value;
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

struct Min {
    template <class T>
    constexpr T operator()(const T& a, const T& b) const {
        return b < a ? b : a;
    }
};

struct Max {
    template <class T>
    constexpr T operator()(const T& a, const T& b) const {
        return a < b ? b : a;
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
