#include "base/coll/vector_loops.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

namespace tenon::base {
namespace {

using detail::ElementType;
using detail::Reduction;

template <class Operation>
constexpr bool compares = std::is_same_v<Operation, Min> || std::is_same_v<Operation, Max>;

/// Gives the same bits as Min or Max, using only the min and max instructions that every instruction set has for
/// vectors. Those return their second operand when given two zeros, so both orders are tried, and the sign bits are
/// merged.
template <class Operation, std::floating_point T>
[[gnu::always_inline]] inline T vector_extreme(T a, T b) {
    using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    const Bits merged = std::is_same_v<Operation, Min>
                            ? std::bit_cast<Bits>(a < b ? a : b) | std::bit_cast<Bits>(b < a ? b : a)
                            : std::bit_cast<Bits>(a > b ? a : b) & std::bit_cast<Bits>(b > a ? b : a);
    const T extreme = std::bit_cast<T>(merged);
    return std::isunordered(a, b) ? std::numeric_limits<T>::quiet_NaN() : extreme;
}

// The library sees only the size and kind of an element, so its long may be the program's long long: hence may_alias.
template <class T, class Operation>
[[gnu::always_inline]] inline void loop(void* result, const void* left, const void* right, std::size_t size) {
    using Element [[gnu::may_alias]] = T;
    const std::size_t count = size / sizeof(T);
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i) {
        const T a = static_cast<const Element*>(left)[i];
        const T b = static_cast<const Element*>(right)[i];
        if constexpr (std::floating_point<T> && compares<Operation>) {
            static_cast<Element*>(result)[i] = vector_extreme<Operation>(a, b);
        } else {
            static_cast<Element*>(result)[i] = Operation()(a, b);
        }
    }
}

// A compiler vectorises loads and stores of integers, and not those of a class.
template <class T, class Operation>
    requires detail::is_half<T>
[[gnu::always_inline]] inline void loop(void* result, const void* left, const void* right, std::size_t size) {
    using Bits [[gnu::may_alias]] = std::uint16_t;
#pragma omp simd
    for (std::size_t i = 0; i < size / sizeof(T); ++i) {
        const float a = T::widen(static_cast<const Bits*>(left)[i]);
        const float b = T::widen(static_cast<const Bits*>(right)[i]);
        if constexpr (compares<Operation>) {
            static_cast<Bits*>(result)[i] = T::narrow(vector_extreme<Operation>(a, b));
        } else {
            static_cast<Bits*>(result)[i] = T::narrow(Operation()(a, b));
        }
    }
}

template <class T, class Operation>
VectorLoop loop_in([[maybe_unused]] InstructionSet set) {
    struct Loops {
        static void baseline(void* result, const void* left, const void* right, std::size_t size) {
            loop<T, Operation>(result, left, right, size);
        }
#ifdef __x86_64__
        [[gnu::target("avx2")]] static void avx2(void* result, const void* left, const void* right, std::size_t size) {
            loop<T, Operation>(result, left, right, size);
        }
        [[gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] static void avx512(void* result, const void* left,
                                                                                 const void* right, std::size_t size) {
            loop<T, Operation>(result, left, right, size);
        }
#endif
    };
#ifdef __x86_64__
    if (set == InstructionSet::avx512) return Loops::avx512;
    if (set == InstructionSet::avx2) return Loops::avx2;
#endif
    return Loops::baseline;
}

template <class Operation, bool is_signed>
VectorLoop loop_for_integers(InstructionSet set, std::size_t size) {
    switch (size) {
        case 1: return loop_in<std::conditional_t<is_signed, std::int8_t, std::uint8_t>, Operation>(set);
        case 2: return loop_in<std::conditional_t<is_signed, std::int16_t, std::uint16_t>, Operation>(set);
        case 4: return loop_in<std::conditional_t<is_signed, std::int32_t, std::uint32_t>, Operation>(set);
        case 8: return loop_in<std::conditional_t<is_signed, std::int64_t, std::uint64_t>, Operation>(set);
        default: return nullptr;
    }
}

template <class Operation>
VectorLoop loop_for_numbers(InstructionSet set, ElementType element) {
    if (element.kind == ElementType::signed_integer)
        return loop_for_integers<Operation, compares<Operation>>(set, element.size);
    if (element.kind == ElementType::unsigned_integer) return loop_for_integers<Operation, false>(set, element.size);
    if (element.kind == ElementType::float16) return loop_in<Float16, Operation>(set);
    if (element.kind == ElementType::bfloat16) return loop_in<BFloat16, Operation>(set);
    if (element.kind == ElementType::complex && std::is_same_v<Operation, Sum>)
        element = {element.size / 2, ElementType::floating_point};
    if (element.kind != ElementType::floating_point) return nullptr;
    if (element.size == sizeof(float)) return loop_in<float, Operation>(set);
    return element.size == sizeof(double) ? loop_in<double, Operation>(set) : nullptr;
}

template <class Operation>
VectorLoop loop_for_bits(InstructionSet set, ElementType element) {
    const bool is_integer =
        element.kind == ElementType::signed_integer || element.kind == ElementType::unsigned_integer;
    return is_integer ? loop_in<std::uint8_t, Operation>(set) : nullptr;
}

}  // namespace

InstructionSet best_instruction_set() {
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return InstructionSet::avx512;
    if (__builtin_cpu_supports("avx2")) return InstructionSet::avx2;
#endif
    return InstructionSet::baseline;
}

VectorLoop vector_loop_for(InstructionSet set, Reduction reduction, ElementType element) {
    switch (reduction) {
        case Reduction::sum: return loop_for_numbers<Sum>(set, element);
        case Reduction::product: return loop_for_numbers<Product>(set, element);
        case Reduction::min: return loop_for_numbers<Min>(set, element);
        case Reduction::max: return loop_for_numbers<Max>(set, element);
        case Reduction::bit_and: return loop_for_bits<BitAnd>(set, element);
        case Reduction::bit_or: return loop_for_bits<BitOr>(set, element);
        case Reduction::bit_xor: return loop_for_bits<BitXor>(set, element);
        default: return nullptr;
    }
}

}  // namespace tenon::base
