#include "tools/check/coll_type.hpp"

#include "tools/check/coll_operands.hpp"

#include <tenon/detail/binding.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <vector>

namespace tenon::check {
namespace {

using detail::ElementType;
using detail::Reduction;

template <class T>
T load_as(const std::byte* bytes) {
    T value;
    std::memcpy(static_cast<void*>(&value), bytes, sizeof value);
    return value;
}

template <class T>
void store_as(std::byte* bytes, const T& value) {
    std::memcpy(bytes, &value, sizeof value);
}

// A long double gets the values of a double.
template <class T>
constexpr RealFormat format_of = std::is_same_v<T, Float16>    ? RealFormat{11, -24, 16}
                                 : std::is_same_v<T, BFloat16> ? RealFormat{8, -133, 128}
                                 : std::is_same_v<T, float>    ? RealFormat{24, -149, 128}
                                                               : RealFormat{53, -1074, 1024};

/// The x87's long double has 10 bytes. Its padding is cleared, so that an operand always has the same bytes.
template <class T>
void store_real(std::byte* bytes, double value) {
    store_as(bytes, T(static_cast<std::conditional_t<detail::is_half<T>, float, T>>(value)));
    if constexpr (std::numeric_limits<T>::digits == 64) std::memset(bytes + 10, 0, sizeof(T) - 10);
}

template <class T>
long double widened(const std::byte* bytes) {
    return static_cast<std::conditional_t<detail::is_half<T>, float, T>>(load_as<T>(bytes));
}

template <class T>
void make_number(const CollType& type, const OperandSeed& seed, std::byte* operand) {
    const Reduction reduction = type.reducer.reduction;
    if constexpr (std::is_same_v<T, bool>) {
        store_as(operand, boolean_operand(seed));
    } else if constexpr (std::is_integral_v<T>) {
        store_as(operand, static_cast<T>(integer_operand(reduction, 8 * sizeof(T), seed)));
    } else if constexpr (detail::is_complex<T>) {
        using Part = typename T::value_type;
        const std::complex<double> value = complex_operand(reduction, format_of<Part>, seed);
        store_real<Part>(operand, value.real());
        store_real<Part>(operand + sizeof(Part), value.imag());
    } else {
        store_real<T>(operand, real_operand(reduction, format_of<T>, seed));
    }
}

/// Any NaN is as good as another. The sign of a zero matters only in a real number: in a complex product it depends on
/// the order of the factors.
template <class T, bool has_signed_zeros = true>
bool is_same_number(const std::byte* expected, const std::byte* found) {
    if constexpr (detail::is_complex<T>) {
        using Part = typename T::value_type;
        return is_same_number<Part, false>(expected, found) &&
               is_same_number<Part, false>(expected + sizeof(Part), found + sizeof(Part));
    } else {
        const long double a = widened<T>(expected);
        const long double b = widened<T>(found);
        return std::isnan(a) ? std::isnan(b) : a == b && (!has_signed_zeros || std::signbit(a) == std::signbit(b));
    }
}

template <class T>
std::string number_as_text(const std::byte* value) {
    if constexpr (detail::is_complex<T>) {
        using Part = typename T::value_type;
        return '(' + number_as_text<Part>(value) + ", " + number_as_text<Part>(value + sizeof(Part)) + ')';
    } else if constexpr (std::is_integral_v<T>) {
        return std::to_string(load_as<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>>(value));
    } else {
        return fmt::format("{}", static_cast<double>(widened<T>(value)));
    }
}

template <class T>
void add_number(std::vector<CollType>& types, const char* name) {
    constexpr std::array reduction_names = {"sum", "product", "min", "max", "bit_and", "bit_or", "bit_xor"};
    for (std::uint32_t code = TENON_REDUCTION_SUM; code <= TENON_REDUCTION_BIT_XOR; ++code) {
        std::span<T> none;
        detail::Request request(TENON_COLL_ALLREDUCE, none, none);
        if (!detail::Binding::set_reduction(request, static_cast<Reduction>(code))) continue;
        CollType type{name,
                      reduction_names.at(code - TENON_REDUCTION_SUM),
                      request.element,
                      alignof(T),
                      *request.reducer,
                      *request.reducer,
                      const_cast<void*>(request.function),
                      make_number<T>};
        if constexpr (!std::is_integral_v<T>) type.is_as_good = is_same_number<T>;
        type.as_text = number_as_text<T>;
        types.push_back(type);
    }
}

/// Adds the reductions of a real type, and then a sum that is rounded.
template <class T>
void add_real(std::vector<CollType>& types, const char* name) {
    const std::size_t first = types.size();
    add_number<T>(types, name);
    CollType rounded = types.at(first);
    rounded.make_operand = [](const CollType&, const OperandSeed& seed, std::byte* operand) {
        store_real<T>(operand, rounded_term(format_of<T>, seed));
    };
    // Each addition, in the reference and in the component, is off by half an ulp at most.
    rounded.is_as_good = [](const std::byte* expected, const std::byte* found) {
        return std::abs(widened<T>(found) - widened<T>(expected)) <=
               std::ldexp(widened<T>(expected) * 3 * most_terms, -format_of<T>.digits);
    };
    rounded.shows_order = true;
    types.push_back(rounded);
}

template <class T, T (*operation)(T, T)>
constexpr detail::Reducer own_reducer = {
    Reduction::own, true,
    [](void*, void* result, const void* left, const void* right, std::size_t size) -> tenon_status {
        const auto* const first = static_cast<const T*>(left);
        const std::size_t count = size / sizeof(T);
        std::transform(first, first + count, static_cast<const T*>(right), static_cast<T*>(result),
                       [](T a, T b) { return operation(a, b); });
        return TENON_OK;
    },
    detail::fill_with_identity<T, Reduction::own>};

std::uint32_t trace_of(Element a, Element b) { return a.trace * 31 + b.trace * 17; }
Element add_elements(Element a, Element b) { return {a.factor + b.factor, a.term + b.term, trace_of(a, b)}; }
Element compose_elements(Element a, Element b) {
    return {a.factor * b.factor, a.term * b.factor + b.term, trace_of(a, b)};
}

std::uint8_t add_bytes(std::uint8_t a, std::uint8_t b) { return static_cast<std::uint8_t>(a + b); }

/// A byte is an affine map modulo 16, with the factor in its upper half.
std::uint8_t compose_bytes(std::uint8_t a, std::uint8_t b) {
    return static_cast<std::uint8_t>((a >> 4) * (b >> 4) << 4 | ((a * (b >> 4) + b) & 15));
}

/// A type of the program's own, or a built-in one with the program's own reduction. It is combined byte by byte.
CollType own_type(ElementType element, std::size_t alignment, const std::string& name) {
    const auto make = [](const CollType& type, const OperandSeed& seed, std::byte* operand) {
        for (std::size_t done = 0; done < type.size(); done += 8) {
            const std::uint64_t odd_factors = scramble(seed.own + done) | 0x1010101010101010U;
            std::memcpy(operand + done, &odd_factors, std::min<std::size_t>(8, type.size() - done));
        }
    };
    return {name,
            "an opaque reduction",
            element,
            alignment,
            own_reducer<std::uint8_t, add_bytes>,
            own_reducer<std::uint8_t, compose_bytes>,
            nullptr,
            make};
}

CollType opaque_type(std::uint32_t size, std::size_t alignment) {
    return own_type({size, ElementType::other}, alignment,
                    fmt::format("opaque elements of {} bytes that are aligned to {}", size, alignment));
}

std::vector<CollType> make_all_types() {
    std::vector<CollType> types;
    add_number<std::uint8_t>(types, "bytes");
    add_number<std::int8_t>(types, "int8");
    add_number<std::uint16_t>(types, "uint16");
    add_number<std::int16_t>(types, "int16");
    add_number<std::uint32_t>(types, "uint32");
    add_number<std::int32_t>(types, "int32");
    add_number<std::uint64_t>(types, "uint64");
    add_number<std::int64_t>(types, "int64");
    add_number<bool>(types, "bool");
    add_real<Float16>(types, "float16");
    add_real<BFloat16>(types, "bfloat16");
    add_real<float>(types, "float");
    add_real<double>(types, "double");
    add_number<long double>(types, "long double");
    add_number<std::complex<float>>(types, "complex float");
    add_number<std::complex<double>>(types, "complex double");
    add_number<std::complex<long double>>(types, "complex long double");
    types.push_back(own_type(ElementType::of<std::int32_t>(), 4, "int32"));
    types.push_back(own_type(ElementType::of<std::uint64_t>(), 8, "uint64"));
    types.push_back(own_type(ElementType::of<float>(), 4, "float"));
    types.push_back(own_type(ElementType::of<double>(), 8, "double"));
    for (const std::uint32_t size : {4U, 8U}) {
        CollType& summed = types.emplace_back(opaque_type(size, size));
        summed.reduction_name = "sum";
        summed.reducer.reduction = Reduction::sum;
        summed.scan_reducer = summed.reducer;
    }
    for (const auto& [size, alignment] :
         {std::pair(1U, 1U), {3, 1}, {16, 16}, {32, 32}, {64, 64}, {320, 64}, {9000, 8}, {140'001, 1}})
        types.push_back(opaque_type(size, alignment));
    return types;
}

}  // namespace

const CollType& CollType::usual() {
    static const CollType type = {.name = "",
                                  .reduction_name = "",
                                  .element = ElementType::of<Element>(),
                                  .alignment = alignof(Element),
                                  .reducer = own_reducer<Element, add_elements>,
                                  .scan_reducer = own_reducer<Element, compose_elements>,
                                  .function = nullptr,
                                  .make_operand =
                                      [](const CollType&, const OperandSeed& seed, std::byte* operand) {
                                          store_as(operand, Element{static_cast<std::uint32_t>(seed.own) | 1,
                                                                    static_cast<std::uint32_t>(seed.own >> 32),
                                                                    static_cast<std::uint32_t>(seed.own >> 16)});
                                      },
                                  .is_as_good =
                                      [](const std::byte* expected, const std::byte* found) {
                                          return std::memcmp(expected, found, offsetof(Element, trace)) == 0;
                                      },
                                  .shows_order = true};
    return type;
}

const CollType& CollType::bytes() { return of<std::uint8_t>(Reduction::sum); }

std::span<const CollType> CollType::all() {
    static const std::vector<CollType> types = make_all_types();
    return types;
}

const CollType& CollType::find(ElementType element, Reduction reduction) {
    for (const CollType& type : all()) {
        if (type.element.size == element.size && type.element.kind == element.kind &&
            type.reducer.reduction == reduction)
            return type;
    }
    throw std::invalid_argument("that type has no such reduction");
}

std::string CollType::misuse_of_combine(const void* result, const void* left, const void* right,
                                        std::size_t bytes) const {
    const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
    const auto overlaps_in_part = [&](const void* operand) {
        return operand != result && address(result) < address(operand) + bytes &&
               address(operand) < address(result) + bytes;
    };
    const char* fault = nullptr;
    if (overlaps_in_part(left) || overlaps_in_part(right)) fault = "with a result that overlaps an operand in part";
    if ((address(result) | address(left) | address(right)) % alignment != 0) fault = "at a misaligned address";
    if (bytes % size() != 0) fault = "which cuts an element";
    return fault == nullptr || bytes == 0 ? "" : fmt::format("`combine` was called on {} bytes, {}", bytes, fault);
}

std::string CollType::show(const std::byte* value) const {
    if (as_text != nullptr) return as_text(value);
    constexpr std::size_t most_shown = 16;
    std::string text = "the bytes ";
    for (const std::byte byte : std::span(value, std::min(size(), most_shown)))
        text += fmt::format("{:02x}", std::to_integer<unsigned>(byte));
    return size() > most_shown ? text + "..." : text;
}

}  // namespace tenon::check
