#pragma once

#include <cstddef>

namespace tenon::base {

/// A range of the heap.
struct Block {
    std::size_t offset = 0;
    std::size_t size = 0;
};

}  // namespace tenon::base
