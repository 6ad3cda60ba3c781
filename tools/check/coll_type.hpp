// The element types and reductions that the coll cases use, each with values that tell it from the others.
#pragma once

#include <tenon/detail/reducer.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace tenon::check {

/// The usual element. Its size, 12 bytes, divides no power of two, which exposes cuts inside an element. A reduction
/// adds it, and a scan composes it as an affine map, which does not commute.
struct Element {
    std::uint32_t factor;
    std::uint32_t term;
    std::uint32_t trace;  ///< a hash of the order in which the elements were combined
};

/// Spreads the bits of a number: the finaliser of SplitMix64 (Steele, Lea and Flood, 2014).
constexpr std::uint64_t scramble(std::uint64_t bits) {
    bits += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/// The random numbers from which one rank's operand for one element of a result is made.
struct OperandSeed {
    std::uint64_t common;  ///< equal on all ranks
    std::uint64_t own;
    int turn;  ///< the rank's place in an order that differs from element to element
    int ranks;
};

/// An element type together with a reduction.
struct CollType {
    /// Element, which has no name.
    static const CollType& usual();
    static const CollType& bytes();

    /// A built-in type with a built-in reduction. It must have that reduction.
    template <class T>
    static const CollType& of(detail::Reduction reduction) {
        return find(detail::ElementType::of<T>(), reduction);
    }

    /// Each built-in type with each of its reductions, and then types and reductions of a program's own.
    static std::span<const CollType> all();

    /// Says how these arguments of `combine` break its contract, or returns an empty string.
    [[nodiscard]] std::string misuse_of_combine(const void* result, const void* left, const void* right,
                                                std::size_t bytes) const;

    [[nodiscard]] std::size_t size() const { return element.size; }
    [[nodiscard]] std::string show(const std::byte* value) const;

    std::string name;
    std::string reduction_name;
    detail::ElementType element;
    std::size_t alignment;
    detail::Reducer reducer;
    detail::Reducer scan_reducer;  ///< a program's own does not commute
    void* function;                ///< the first argument of both reducers' `combine`

    void (*make_operand)(const CollType& type, const OperandSeed& seed, std::byte* operand);

    /// Whether a result is right although its bits are not those of the serial reference. Null if none is.
    bool (*is_as_good)(const std::byte* expected, const std::byte* found) = nullptr;
    std::string (*as_text)(const std::byte* value) = nullptr;  ///< null for hexadecimal bytes

    /// Whether the bits of a result show the order in which its operands were combined.
    bool shows_order = false;

private:
    static const CollType& find(detail::ElementType element, detail::Reduction reduction);
};

}  // namespace tenon::check
