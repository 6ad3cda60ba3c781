// RMA emulated by active messages, between an AmRmaOrigin and the target rank's AmRmaTarget.
//
//   origin --- rma_requests: header, operands, header, operands, ... ---> target
//          <-- rma_reply: reply, reply, ... ---------------------------
//
// The target executes the requests in order, and replies in the same order. The origin knows what it has asked for, so
// a reply needs no header. The replies to one packet share as few packets as they fit, and none is split. Puts and
// non-fetching atomics get no reply. Any later reply confirms that they have taken effect.
//
// The origin limits the bytes of the replies that it awaits, and so what the target may have to queue for it.
#pragma once

#include <cstdint>

namespace tenon::base {

/// The header of one request.
struct RmaHeader {
    enum class Type : std::uint16_t {
        put,           ///< `size` bytes follow
        atomic,        ///< on a word of `size` bytes; the operand follows
        fetch_atomic,  ///< the operand and the expected value follow; the reply is the old word
        get,           ///< the reply is `size` bytes
        flush,         ///< the reply is one byte
        key,           ///< a block's size follows; the reply is a KeySize and the key, which is empty if there is none
        signal,        ///< as `atomic`, but a whole put request follows the operand, and takes effect first
    };
    using KeySize = std::uint32_t;

    Type type;
    std::uint16_t operation = 0;  ///< of an atomic: a TENON_ATOMIC_* value, or detail::atomic_float_add
    std::uint32_t size = 0;
    std::uint64_t offset = 0;  ///< in the heap
};

}  // namespace tenon::base
