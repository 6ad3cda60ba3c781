// Finds the built-in reduction for an element type that is known only at run time.
#include <tenon/detail/binding.hpp>

#include <complex>
#include <cstdint>

namespace tenon::detail {
namespace {

template <class T, class... Operations>
bool set_one_of(Request& request, Reduction reduction) {
    const auto set = [&]<class Operation>(Operation /*type*/) {
        static constexpr Operation operation{};
        if (reduction_of<T, Operation> == reduction) request.reducing<std::span<T>>(operation);
        return reduction_of<T, Operation> == reduction;
    };
    return (set(Operations()) || ...);
}

template <class T>
bool set_if_element_is(Request& request, Reduction reduction) {
    constexpr ElementType type = ElementType::of<T>();
    if (request.element.size != type.size || request.element.kind != type.kind) return false;
    if constexpr (is_complex<T>) {
        return set_one_of<T, Sum, Product>(request, reduction);
    } else if constexpr (std::is_integral_v<T>) {
        return set_one_of<T, Sum, Product, Min, Max, BitAnd, BitOr, BitXor, LogicalAnd, LogicalOr, LogicalXor>(
            request, reduction);
    } else {
        return set_one_of<T, Sum, Product, Min, Max>(request, reduction);
    }
}

template <class... Types>
bool set_for_any_of(Request& request, Reduction reduction) {
    return (set_if_element_is<Types>(request, reduction) || ...);
}

}  // namespace

bool Binding::set_reduction(Request& request, Reduction reduction) noexcept {
    return set_for_any_of<float, double, Float16, BFloat16, std::int64_t, std::int32_t, std::int16_t, std::int8_t,
                          std::uint64_t, std::uint32_t, std::uint16_t, std::uint8_t, bool, long double,
                          std::complex<float>, std::complex<double>, std::complex<long double>>(request, reduction);
}

}  // namespace tenon::detail
