// The sizes of lines and pages, and their arithmetic.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tenon::utils {

/// Data that different CPUs write stays this far apart: many fetch 64-byte lines in pairs.
inline constexpr std::size_t line_pair = 128;

inline constexpr std::size_t huge_page = std::size_t{2} << 20;

inline std::size_t page_size() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

constexpr std::size_t round_down(std::size_t value, std::size_t step) { return value - value % step; }
constexpr std::size_t round_up(std::size_t value, std::size_t step) { return round_down(value + step - 1, step); }

/// How well a large range of addresses can be aligned at little cost: to between 2 MiB and 1 GiB.
constexpr std::size_t alignment_for(std::size_t size) {
    return std::clamp(std::bit_floor(size / 16), huge_page, std::size_t{1} << 30);
}

/// The whole pages that a range touches.
inline std::span<std::byte> pages_around(void* address, std::size_t size) {
    const std::size_t lead = reinterpret_cast<std::uintptr_t>(address) % page_size();
    return {static_cast<std::byte*>(address) - lead, round_up(lead + size, page_size())};
}

}  // namespace tenon::utils
