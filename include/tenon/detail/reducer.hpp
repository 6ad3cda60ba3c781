#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace tenon::detail {

/// Tells element types apart well enough to catch ranks that disagree on one.
struct ElementType {
    std::uint32_t size;
    std::uint32_t kind;

    template <class T>
    static constexpr ElementType of() {
        const std::uint32_t kind = std::is_floating_point_v<T> ? 1
                                   : std::is_signed_v<T>       ? 2
                                   : std::is_unsigned_v<T>     ? 3
                                                               : 0;
        return {sizeof(T), kind};
    }
};

/// A reduction with its types erased. It borrows the operation.
struct Reducer {
    ElementType element;
    std::uint32_t code;  ///< of a built-in operation, or 0
    const void* operation;
    /// `result` is `left`, `right` or apart from both.
    void (*combine)(const void* operation, void* result, const void* left, const void* right, std::size_t count);

    template <class T, class Operation>
    static Reducer of(const Operation& operation) {
        static_assert(alignof(T) <= 64, "elements of a reduction are aligned to at most 64 bytes");
        std::uint32_t code = 0;
        if constexpr (requires { Operation::code; }) code = Operation::code;
        return {ElementType::of<T>(), code, &operation, combine_as<T, Operation>};
    }

private:
    template <class T, class Operation>
    static void combine_as(const void* operation, void* result, const void* left, const void* right,
                           std::size_t count) {
        const auto& apply = *static_cast<const Operation*>(operation);
        for (std::size_t i = 0; i < count; ++i) {
            static_cast<T*>(result)[i] = apply(static_cast<const T*>(left)[i], static_cast<const T*>(right)[i]);
        }
    }
};

}  // namespace tenon::detail
