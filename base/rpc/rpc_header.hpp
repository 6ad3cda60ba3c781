// The RPC protocol. Calls travel through one mailbox of the runtime's own (WireTag::calls_id). Replies travel through
// another (WireTag::replies_id), so that pausing a rank's calls does not hold up its replies.
//
//   caller --- call (arguments; procedure, slot, epoch, depth) ---> callee, which runs it as a task
//          <-- result (value; slot) or error (text; slot) ---------
#pragma once

#include "base/p2p/packet.hpp"

#include <cstdint>

namespace tenon::base {

/// The header is placed at the end of each message, so that the arguments need not be moved to make room for it.
struct RpcHeader {
    enum class Type : std::uint16_t {
        call,
        result,
        error,     ///< the payload is the exception's text
        reminder,  ///< sent by a rank to itself after an epoch fence, to start the calls that arrived early
    };

    Type type;
    Epoch epoch = 0;          ///< of the caller's team
    std::uint32_t depth = 0;  ///< as in tenon_task: greater than that of the calling task
    std::uint64_t procedure = 0;
    std::uint64_t slot = 0;  ///< the call's index in the caller's PendingCalls
};

}  // namespace tenon::base
