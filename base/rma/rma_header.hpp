#pragma once

#include <cstdint>

namespace tenon::base {

/// What a AmRmaOrigin asks of another rank's AmRmaTarget. A packet holds several, each with its operands behind it, and
/// they are carried out in order. Each from `fetch` on gets one receipt, and those come back in order too.
struct RmaHeader {
    enum class Type : std::uint16_t {
        put,     ///< `size` bytes follow
        update,  ///< an atomic on `size` bytes; its operand follows
        fetch,   ///< the same, and then the expected value; the receipt is the old value
        get,     ///< the receipt is `size` bytes
        flush,   ///< the receipt is empty
        key,     ///< the size of the block follows; the receipt is its key, or empty if it cannot be registered
    };

    Type type;
    std::uint16_t operation = 0;
    std::uint32_t size = 0;
    std::uint64_t offset = 0;  ///< in the heap
};

}  // namespace tenon::base
