// Copying that leaves pages of zeros untouched, so that they take no memory.
#pragma once

#include "utils/pages.hpp"

#include <algorithm>
#include <cstring>
#include <span>

namespace tenon::base {

inline bool is_zero(std::span<const std::byte> bytes) {
    return bytes.empty() ||
           (bytes.front() == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

/// `target` must hold zeros.
inline void copy_to_zeros(std::byte* target, std::span<const std::byte> source) {
    const std::size_t page = utils::page_size();
    for (std::size_t at = 0; at < source.size(); at += page) {
        const std::span<const std::byte> part = source.subspan(at, std::min(page, source.size() - at));
        if (!is_zero(part)) std::memcpy(target + at, part.data(), part.size());
    }
}

}  // namespace tenon::base
