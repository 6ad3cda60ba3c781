// RMA emulated by active messages, between an AmRmaOrigin and the target rank's AmRmaTarget.
//
//   origin --- rma_requests: header, operands, header, operands, ... ---> target
//          <-- rma_reply: one for each fetch_atomic, get, flush or key ---
//
// The target executes the requests in order, and replies in the same order, so a reply needs no id. Puts and
// non-fetching atomics get no reply. Any later reply confirms that they have taken effect.
#pragma once

#include <cstdint>

namespace tenon::base {

/// The header of one request.
struct RmaHeader {
    enum class Type : std::uint16_t {
        put,           ///< `size` bytes follow
        atomic,        ///< on a word of `size` bytes; the operand follows
        fetch_atomic,  ///< the operand and the expected value follow; the reply is the old value
        get,           ///< the reply is `size` bytes
        flush,         ///< the reply is empty
        key,           ///< a block's size follows; the reply is its remote key, or empty if it cannot be registered
    };

    Type type;
    std::uint16_t operation = 0;  ///< of an atomic: a TENON_ATOMIC_* value
    std::uint32_t size = 0;
    std::uint64_t offset = 0;  ///< in the heap
};

}  // namespace tenon::base
