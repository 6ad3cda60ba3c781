// The classes of block sizes by which run records count calls. The first ends at 64 bytes, each of the next at four
// times as much, and the last has no end.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

namespace tenon::framework {

using SizeClass = unsigned;

/// For a call that has no one size, or whose size is not known.
inline constexpr SizeClass no_size = 0;
inline constexpr SizeClass last_size_class = 11;

constexpr SizeClass size_class_of(std::size_t size) {
    const auto bits = static_cast<SizeClass>(std::bit_width(std::max<std::size_t>(size, 64) - 1));
    return std::min((bits - 3) / 2, last_size_class);
}

/// Not for `no_size` or the last class.
constexpr std::size_t largest_in(SizeClass size_class) { return std::size_t{16} << 2 * size_class; }

/// Not for `no_size`.
constexpr std::size_t smallest_in(SizeClass size_class) { return size_class == 1 ? 0 : largest_in(size_class - 1) + 1; }

}  // namespace tenon::framework
