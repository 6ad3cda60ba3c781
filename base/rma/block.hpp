#pragma once

#include <cstddef>

namespace tenon::base {

/// A range of the heap.
struct Block {
    [[nodiscard]] std::size_t end() const { return offset + size; }
    [[nodiscard]] bool overlaps(const Block& other) const { return offset < other.end() && other.offset < end(); }

    std::size_t offset = 0;
    std::size_t size = 0;
};

}  // namespace tenon::base
