// Which operation suits which type is in the MPI standard's section "Predefined Reduction Operations". What an MPI
// allows beyond that stays with the MPI.
#include "bindings/mpi/predefined.hpp"

#include <complex>
#include <cstdint>
#include <cstring>

namespace tenon::guest {
namespace {

using detail::ElementType;
using detail::Reducer;
using Reducers = Predefined::Reducers;

template <class T, class Operation>
constexpr const Reducer* by = &detail::reducer_of<T, Operation>;

template <class T>
constexpr Reducers of_c_integer = {by<T, Sum>,   by<T, Max>,    by<T, Min>,        by<T, Product>,   by<T, BitAnd>,
                                   by<T, BitOr>, by<T, BitXor>, by<T, LogicalAnd>, by<T, LogicalOr>, by<T, LogicalXor>};
template <class T>
constexpr Reducers of_other_integer = {by<T, Sum>,    by<T, Max>,   by<T, Min>,   by<T, Product>,
                                       by<T, BitAnd>, by<T, BitOr>, by<T, BitXor>};
template <class T>
constexpr Reducers of_real = {by<T, Sum>, by<T, Max>, by<T, Min>, by<T, Product>};
template <class T>
constexpr Reducers of_complex = {by<std::complex<T>, Sum>, nullptr, nullptr, by<std::complex<T>, Product>};
constexpr Reducers of_byte = {
    nullptr, nullptr, nullptr, nullptr, by<std::uint8_t, BitAnd>, by<std::uint8_t, BitOr>, by<std::uint8_t, BitXor>};
constexpr Reducers of_text = {};

// Some Fortran compilers store .TRUE. as 1, and others as -1. The bitwise operations are right for both.
template <class T>
constexpr Reducers of_logical = {nullptr, nullptr, nullptr,       nullptr,      nullptr,
                                 nullptr, nullptr, by<T, BitAnd>, by<T, BitOr>, by<T, BitXor>};

// MPI_MAXLOC or MPI_MINLOC, as tenon::MaxLoc and tenon::MinLoc. The pairs are packed, so they have no padding and no
// alignment.
template <class Value, class Index, class Extreme>
tenon_status combine_pairs(void* /*operation*/, void* result, const void* left, const void* right, std::size_t size) {
    struct Pair {
        Value value;
        Index index;
    };
    const auto load = [](const void* pairs, std::size_t offset) {
        Pair pair{};
        std::memcpy(&pair.value, static_cast<const std::byte*>(pairs) + offset, sizeof(Value));
        std::memcpy(&pair.index, static_cast<const std::byte*>(pairs) + offset + sizeof(Value), sizeof(Index));
        return pair;
    };
    for (std::size_t offset = 0; offset < size; offset += sizeof(Value) + sizeof(Index)) {
        const Pair a = load(left, offset);
        const Pair b = load(right, offset);
        const Value extreme = Extreme()(a.value, b.value);
        const bool is_a =
            detail::attains(a.value, extreme) && (a.index <= b.index || !detail::attains(b.value, extreme));
        std::memmove(static_cast<std::byte*>(result) + offset,
                     static_cast<const std::byte*>(is_a ? left : right) + offset, sizeof(Value) + sizeof(Index));
    }
    return TENON_OK;
}

template <class Value, class Index>
constexpr Reducer max_of_pairs = {detail::Reduction::maxloc, false, combine_pairs<Value, Index, Max>, nullptr};
template <class Value, class Index>
constexpr Reducer min_of_pairs = {detail::Reduction::minloc, false, combine_pairs<Value, Index, Min>, nullptr};

template <class Value, class Index>
constexpr Reducers of_pair = {nullptr,
                              nullptr,
                              nullptr,
                              nullptr,
                              nullptr,
                              nullptr,
                              nullptr,
                              nullptr,
                              nullptr,
                              nullptr,
                              &max_of_pairs<Value, Index>,
                              &min_of_pairs<Value, Index>};

/// Returns a function that picks among these by a type's size, which is `smallest` for the first, and doubles for each
/// next one. The sizes of Fortran's types are known only at run time.
template <class... Choices>
auto by_size(std::size_t smallest, const Choices&... choices) {
    return [smallest, all = std::array{&choices...}](std::size_t size) {
        for (std::size_t index = 0; index < all.size(); ++index) {
            if (size == smallest << index) return all[index];
        }
        return &of_text;
    };
}

}  // namespace

template <class Choose>
void Predefined::add(std::initializer_list<MPI_Datatype> handles, ElementType::Kind kind, Choose reducers_for_size) {
    for (MPI_Datatype handle : handles) {
        if (handle == MPI_DATATYPE_NULL || find(handle) != nullptr) continue;  // the MPI lacks it, or it is a synonym
        int size = 0;
        MPI_Aint lower_bound = 0;
        MPI_Aint extent = 0;
        check(PMPI_Type_size(handle, &size));
        check(PMPI_Type_get_extent(handle, &lower_bound, &extent));
        if (size == 0) continue;  // Open MPI, built without Fortran
        std::size_t index = hash_of(handle);
        while (entries_[index].reducers != nullptr) index = next(index);
        const auto bytes = static_cast<std::size_t>(size);
        entries_[index] = {{handle, bytes, extent, size == extent, true, true}, kind, reducers_for_size(bytes)};
    }
}

Predefined::Predefined() {
    using std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t,
        std::uint64_t;
    add({MPI_DOUBLE, MPI_FLOAT, MPI_REAL, MPI_DOUBLE_PRECISION}, ElementType::floating_point,
        by_size(4, of_real<float>, of_real<double>));
    add({MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_SHORT, MPI_SIGNED_CHAR, MPI_INT8_T, MPI_INT16_T, MPI_INT32_T,
         MPI_INT64_T},
        ElementType::signed_integer,
        by_size(1, of_c_integer<int8_t>, of_c_integer<int16_t>, of_c_integer<int32_t>, of_c_integer<int64_t>));
    add({MPI_BYTE}, ElementType::unsigned_integer, by_size(1, of_byte));
    add({MPI_CHAR, MPI_WCHAR, MPI_CHARACTER, MPI_PACKED}, ElementType::other, by_size(1, of_text));
    add({MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UNSIGNED_SHORT, MPI_UNSIGNED_CHAR, MPI_UINT8_T,
         MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T},
        ElementType::unsigned_integer,
        by_size(1, of_c_integer<uint8_t>, of_c_integer<uint16_t>, of_c_integer<uint32_t>, of_c_integer<uint64_t>));
    const auto of_fortran_integer = by_size(1, of_other_integer<int8_t>, of_other_integer<int16_t>,
                                            of_other_integer<int32_t>, of_other_integer<int64_t>);
    add({MPI_INTEGER, MPI_AINT, MPI_OFFSET, MPI_COUNT}, ElementType::signed_integer, of_fortran_integer);
    add({MPI_LONG_DOUBLE}, ElementType::floating_point, by_size(sizeof(long double), of_real<long double>));

    const auto of_any_complex = by_size(8, of_complex<float>, of_complex<double>);
    add({MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_COMPLEX,
         MPI_DOUBLE_COMPLEX},
        ElementType::complex, of_any_complex);
    add({MPI_C_LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX}, ElementType::complex,
        by_size(2 * sizeof(long double), of_complex<long double>));
    add({MPI_C_BOOL, MPI_CXX_BOOL, MPI_LOGICAL}, ElementType::boolean,
        by_size(1, of_logical<uint8_t>, of_logical<uint16_t>, of_logical<uint32_t>, of_logical<uint64_t>));

    // Open MPI defines the types with a size in their name only if its Fortran compiler has them.
#if defined(MPI_INTEGER1) && defined(MPI_INTEGER2) && defined(MPI_INTEGER4) && defined(MPI_INTEGER8)
    add({MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8}, ElementType::signed_integer, of_fortran_integer);
#endif
#if defined(MPI_REAL4) && defined(MPI_REAL8) && defined(MPI_COMPLEX8) && defined(MPI_COMPLEX16)
    add({MPI_REAL4, MPI_REAL8}, ElementType::floating_point, by_size(4, of_real<float>, of_real<double>));
    add({MPI_COMPLEX8, MPI_COMPLEX16}, ElementType::complex, of_any_complex);
#endif

    const auto add_pair = [this]<class Value>(MPI_Datatype handle, Value /*of_its_type*/) {
        add({handle}, ElementType::other, by_size(sizeof(Value) + sizeof(int), of_pair<Value, int>));
    };
    add_pair(MPI_SHORT_INT, short{});
    add_pair(MPI_LONG_INT, long{});
    add_pair(MPI_FLOAT_INT, float{});
    add_pair(MPI_DOUBLE_INT, double{});
    add_pair(MPI_LONG_DOUBLE_INT, 0.0L);
    add({MPI_2INT, MPI_2INTEGER}, ElementType::other, by_size(8, of_pair<int32_t, int32_t>, of_pair<int64_t, int64_t>));
    add({MPI_2REAL, MPI_2DOUBLE_PRECISION}, ElementType::other,
        by_size(8, of_pair<float, float>, of_pair<double, double>));
}

}  // namespace tenon::guest
