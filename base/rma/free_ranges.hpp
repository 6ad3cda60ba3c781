#pragma once

#include <cstddef>
#include <map>
#include <optional>

namespace tenon::base {

/// A first-fit allocator of the offsets [0, size). It is not thread-safe.
class FreeRanges {
public:
    struct Range {
        std::size_t begin;
        std::size_t end;
    };

    explicit FreeRanges(std::size_t size) { free_.emplace(0, size); }

    /// Allocates `size` bytes, which must be above 0, at the lowest free offset that is a multiple of `alignment` and
    /// at least `lowest`. Returns nothing if there is no room.
    std::optional<std::size_t> take(std::size_t size, std::size_t alignment, std::size_t lowest = 0);

    /// Frees a range, and returns the whole free range that it has merged into.
    Range give_back(std::size_t offset, std::size_t size);

private:
    std::map<std::size_t, std::size_t> free_;  // maps begin to end; no two ranges are adjacent
};

}  // namespace tenon::base
