// Copying that leaves pages of zeros untouched, so that they take no memory.
#pragma once

#include "utils/pages.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <new>
#include <span>

namespace tenon::utils {

inline bool is_zero(std::span<const std::byte> bytes) {
    return bytes.empty() ||
           (bytes.front() == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

/// `target` must hold zeros.
inline void copy_to_zeros(std::byte* target, std::span<const std::byte> source) {
    const std::size_t page = page_size();
    for (std::size_t at = 0; at < source.size(); at += page) {
        const std::span<const std::byte> part = source.subspan(at, std::min(page, source.size() - at));
        if (!is_zero(part)) std::memcpy(target + at, part.data(), part.size());
    }
}

/// The same for a `source` that maps `file` from `offset`. To read a hole through the mapping would allocate its pages,
/// so this reads the file, and the mapping only where that fails. It cannot skip holes with SEEK_DATA, which takes a
/// page for one while the kernel moves it.
inline void copy_to_zeros(std::byte* target, std::span<const std::byte> source, int file, off_t offset) noexcept {
    using Piece = std::array<std::byte, std::size_t{128} << 10>;
    const std::unique_ptr<Piece> piece(new (std::nothrow) Piece);
    for (std::size_t at = 0; at < source.size(); at += sizeof(Piece)) {
        const std::size_t size = std::min(sizeof(Piece), source.size() - at);
        const bool is_read =
            piece && ::pread(file, piece->data(), size, offset + static_cast<off_t>(at)) == static_cast<ssize_t>(size);
        copy_to_zeros(target + at, {is_read ? piece->data() : source.data() + at, size});
    }
}

}  // namespace tenon::utils
