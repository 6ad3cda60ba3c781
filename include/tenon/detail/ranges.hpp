// What the API accepts as a buffer: a span, vector, array or string of values that can travel as bytes.
#pragma once

#include <cstddef>
#include <iterator>
#include <span>
#include <type_traits>
#include <utility>

namespace tenon::detail {

template <class Range>
using ElementOf = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

template <class Range>
concept Buffer = requires(Range& range) { std::span(range); } && std::is_trivially_copyable_v<ElementOf<Range>>;

template <class Range>
concept WritableBuffer = Buffer<Range> && !std::is_const_v<ElementOf<Range>>;

template <class Output, class Input>
concept OutputFor = WritableBuffer<Output> && std::is_same_v<std::remove_const_t<ElementOf<Input>>, ElementOf<Output>>;

template <class T>
inline constexpr bool is_span = false;
template <class T, std::size_t extent>
inline constexpr bool is_span<std::span<T, extent>> = true;

/// A buffer whose elements outlive the call that it is passed to. A temporary vector is not one.
template <class Range>
concept Lasting = Buffer<Range> && (std::is_lvalue_reference_v<Range> || is_span<std::remove_const_t<Range>>);

template <class Range>
concept LastingOutput = Lasting<Range> && WritableBuffer<Range>;

template <class Output, class Input>
concept LastingOutputFor = Lasting<Output> && OutputFor<Output, Input>;

/// A single value. Pointers are refused, since only the address would be sent: pass std::span(pointer, count).
template <class T>
concept Scalar = std::is_trivially_copyable_v<T> && !Buffer<T> && !std::is_pointer_v<T>;

}  // namespace tenon::detail
