#pragma once

#include <cstddef>
#include <map>
#include <optional>

namespace tenon::base {

/// The free parts of the offsets [0, size), handed out by first fit.
class FreeRanges {
public:
    struct Range {
        std::size_t begin;
        std::size_t end;
    };

    explicit FreeRanges(std::size_t size) { free_.emplace(0, size); }

    /// Takes `size` (above 0) at the lowest multiple of `alignment` that is at least `lowest` and has room.
    std::optional<std::size_t> take(std::size_t size, std::size_t alignment, std::size_t lowest = 0);

    /// Returns the whole free range that this one has merged into.
    Range give_back(std::size_t offset, std::size_t size);

private:
    std::map<std::size_t, std::size_t> free_;  // begin to end; no two touch
};

}  // namespace tenon::base
