#pragma once

#include <xxhash.h>

#include <cstddef>
#include <cstdint>

namespace tenon::framework {

/// Tells whether a buffer has changed.
inline std::uint64_t checksum(const void* data, std::size_t size, std::uint64_t seed = 0) {
    return XXH3_64bits_withSeed(data, size, seed);
}

}  // namespace tenon::framework
