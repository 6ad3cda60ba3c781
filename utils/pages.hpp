// The sizes of cache lines and pages, and arithmetic for aligning to them.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tenon::utils {

/// Keep data that different CPUs write this far apart. Many CPUs fetch 64-byte cache lines in pairs.
inline constexpr std::size_t false_sharing_size = 128;

inline constexpr std::size_t huge_page = std::size_t{2} << 20;

inline std::size_t page_size() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

constexpr std::size_t round_down(std::size_t value, std::size_t step) { return value - value % step; }
constexpr std::size_t round_up(std::size_t value, std::size_t step) { return round_down(value + step - 1, step); }

/// The alignment for a large mapping: about a sixteenth of its size, so that little address space is wasted, but
/// between 2 and 16 MiB.
constexpr std::size_t alignment_for(std::size_t size) {
    return std::clamp(std::bit_floor(size / 16), huge_page, std::size_t{16} << 20);
}

/// The distance, at least `size`, between heaps that are mapped one after another. It is an odd multiple of
/// `alignment`, so each heap stays aligned and neighbours differ in an address bit below 2^28. AMD's L1 cache tells
/// lines apart by a hash of those bits. Without the difference, a word in this rank's heap and the same word in a
/// peer's would evict each other.
constexpr std::size_t heap_stride(std::size_t size, std::size_t alignment) {
    return round_up(size, alignment) | alignment;
}

/// The whole pages that a range touches.
inline std::span<std::byte> pages_around(void* address, std::size_t size) {
    const std::size_t lead = reinterpret_cast<std::uintptr_t>(address) % page_size();
    return {static_cast<std::byte*>(address) - lead, round_up(lead + size, page_size())};
}

}  // namespace tenon::utils
