#pragma once

#include <tenon/mca/coll.h>
#include <tenon/reduction.hpp>

#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <type_traits>

namespace tenon::detail {

template <class T>
inline constexpr bool is_complex = false;
template <class T>
inline constexpr bool is_complex<std::complex<T>> = std::is_floating_point_v<T>;

/// The types whose built-in reductions run none of the program's code.
template <class T>
inline constexpr bool is_number = std::is_arithmetic_v<T> || is_complex<T> || is_half<T>;

/// Tells element types apart well enough to pick a vector loop, and to catch ranks that disagree on one.
struct ElementType {
    enum Kind : std::uint32_t {
        other = TENON_ELEMENT_OPAQUE,
        floating_point = TENON_ELEMENT_FLOATING_POINT,
        signed_integer = TENON_ELEMENT_SIGNED,
        unsigned_integer = TENON_ELEMENT_UNSIGNED,
        complex = TENON_ELEMENT_COMPLEX,
        boolean = TENON_ELEMENT_BOOLEAN,
        float16 = TENON_ELEMENT_FLOAT16,
        bfloat16 = TENON_ELEMENT_BFLOAT16,
    };

    std::uint32_t size;
    Kind kind;

    template <class T>
    static constexpr ElementType of() {
        const Kind kind = std::is_same_v<T, bool>       ? boolean
                          : std::is_floating_point_v<T> ? floating_point
                          : std::is_signed_v<T>         ? signed_integer
                          : std::is_unsigned_v<T>       ? unsigned_integer
                          : is_complex<T>               ? complex
                          : std::is_same_v<T, Float16>  ? float16
                          : std::is_same_v<T, BFloat16> ? bfloat16
                                                        : other;
        return {sizeof(T), kind};
    }
};

enum class Reduction : std::uint32_t {
    own = TENON_REDUCTION_OPAQUE,
    sum = TENON_REDUCTION_SUM,
    product = TENON_REDUCTION_PRODUCT,
    min = TENON_REDUCTION_MIN,
    max = TENON_REDUCTION_MAX,
    bit_and = TENON_REDUCTION_BIT_AND,
    bit_or = TENON_REDUCTION_BIT_OR,
    bit_xor = TENON_REDUCTION_BIT_XOR,
    // The plugin ABI has no names for these, so a component sees them as opaque.
    logical_and = 128,
    logical_or = 129,
    logical_xor = 130,
    minloc = 131,
    maxloc = 132,
    absent = 255,
};

template <class Operation, class... Forms>
inline constexpr bool is_one_of = (std::is_same_v<Operation, Forms> || ...);

template <class T, class Operation>
inline constexpr Reduction reduction_of =
    is_one_of<Operation, Sum, std::plus<>, std::plus<T>>                   ? Reduction::sum
    : is_one_of<Operation, Product, std::multiplies<>, std::multiplies<T>> ? Reduction::product
    : is_one_of<Operation, Min>                                            ? Reduction::min
    : is_one_of<Operation, Max>                                            ? Reduction::max
    : is_one_of<Operation, BitAnd, std::bit_and<>, std::bit_and<T>>        ? Reduction::bit_and
    : is_one_of<Operation, BitOr, std::bit_or<>, std::bit_or<T>>           ? Reduction::bit_or
    : is_one_of<Operation, BitXor, std::bit_xor<>, std::bit_xor<T>>        ? Reduction::bit_xor
    : is_one_of<Operation, LogicalAnd>                                     ? Reduction::logical_and
    : is_one_of<Operation, LogicalOr>                                      ? Reduction::logical_or
    : is_one_of<Operation, LogicalXor>                                     ? Reduction::logical_xor
    : is_one_of<Operation, MinLoc>                                         ? Reduction::minloc
    : is_one_of<Operation, MaxLoc>                                         ? Reduction::maxloc
                                                                           : Reduction::own;

/// A reduction with its types erased. Sizes are in bytes.
struct Reducer {
    Reduction reduction;
    bool runs_program_code;

    /// As tenon_coll_call::combine, except that the program's operation may throw.
    tenon_status (*combine)(void* operation, void* result, const void* left, const void* right, std::size_t size);
    void (*fill_with_identity)(void* elements, std::size_t size);
};

/// Clears the padding too, so that ranks which compute the same element each by itself get the same bits.
template <class T, class Index>
void store_without_padding(ValueIndex<T, Index>& target, ValueIndex<T, Index> value) {
    std::memset(static_cast<void*>(&target), 0, sizeof target);
    target.value = value.value;
    target.index = value.index;
}

template <class T, class Operation>
tenon_status combine_as(void* operation, void* result, const void* left, const void* right, std::size_t size) {
    static_assert(alignof(T) <= 64, "elements of a reduction are aligned to at most 64 bytes");
    auto& apply = *static_cast<Operation*>(operation);
    for (std::size_t i = 0; i < size / sizeof(T); ++i) {
        const T& a = static_cast<const T*>(left)[i];
        const T& b = static_cast<const T*>(right)[i];
        if constexpr (is_one_of<Operation, MinLoc, MaxLoc>) {
            store_without_padding(static_cast<T*>(result)[i], apply(a, b));
        } else {
            static_cast<T*>(result)[i] = apply(a, b);
        }
    }
    return TENON_OK;
}

template <class T>
inline constexpr bool is_indexed_number = false;
template <class T, class Index>
inline constexpr bool is_indexed_number<ValueIndex<T, Index>> = std::is_arithmetic_v<T>;

template <class T, Reduction reduction>
void fill_with_identity(void* elements, std::size_t size) {
    using Limits = std::numeric_limits<T>;
    const auto fill = [&](const T& value) {
        for (std::size_t i = 0; i < size / sizeof(T); ++i) static_cast<T*>(elements)[i] = value;
    };
    if constexpr (reduction == Reduction::product && is_number<T>) {
        fill(T(1));
    } else if constexpr ((reduction == Reduction::min || reduction == Reduction::max) && is_half<T>) {
        constexpr float infinity = std::numeric_limits<float>::infinity();
        fill(T(reduction == Reduction::min ? infinity : -infinity));
    } else if constexpr (reduction == Reduction::min && std::is_arithmetic_v<T>) {
        fill(Limits::has_infinity ? Limits::infinity() : Limits::max());
    } else if constexpr (reduction == Reduction::max && std::is_floating_point_v<T>) {
        fill(-Limits::infinity());
    } else if constexpr (reduction == Reduction::max && std::is_integral_v<T>) {
        fill(Limits::min());
    } else if constexpr (reduction == Reduction::bit_and && std::is_integral_v<T>) {
        fill(static_cast<T>(-1));
    } else if constexpr (reduction == Reduction::logical_and) {
        fill(static_cast<T>(1));
    } else if constexpr (reduction == Reduction::minloc && is_indexed_number<T>) {
        fill(MinLoc::identity<decltype(T::value), decltype(T::index)>());
    } else if constexpr (reduction == Reduction::maxloc && is_indexed_number<T>) {
        fill(MaxLoc::identity<decltype(T::value), decltype(T::index)>());
    } else if constexpr (std::is_default_constructible_v<T>) {
        fill(T{});
    } else {
        std::memset(elements, 0, size);
    }
}

template <class T, class Operation>
inline constexpr Reducer reducer_of = {reduction_of<T, Operation>,
                                       reduction_of<T, Operation> == Reduction::own || !is_number<T>,
                                       combine_as<T, Operation>, fill_with_identity<T, reduction_of<T, Operation>>};

}  // namespace tenon::detail
