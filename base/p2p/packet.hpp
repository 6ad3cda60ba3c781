// The packets that ranks exchange. A packet is one transport message: a 64-bit tag and a payload.
//
//   bits 63..24  id     the mailbox, team, rendezvous or flag that it is addressed to
//   bits 23..8   epoch  of the sender's team, for a mailbox's packets
//   bits 7..0    kind
//
// The protocols are described in rendezvous.hpp, two_sided.hpp, mailbox/send_queue.hpp, rma/rma_header.hpp and
// coll/transfers.hpp.
#pragma once

#include "utils/bytes.hpp"

#include <cstddef>
#include <cstdint>

namespace tenon::base {

/// The order matters: receivers tell the groups apart by comparing kinds.
enum class PacketKind : std::uint8_t {
    // To a mailbox:
    single,          ///< one eager message
    batch,           ///< several eager messages, aggregated as detail::Lane lays them out
    first_fragment,  ///< the size of an eager message that follows in fragments
    fragment,        ///< the next bytes of that message
    rts,             ///< begins the rendezvous of a large message
    commit,          ///< the data of that rendezvous is valid
    // A mailbox's flow control:
    cycle_probe,  ///< looks for mailboxes that wait for each other
    credit,       ///< how much has been handled, and whether to pause
    // Send and receive:
    tag_eager,
    tag_rts,
    tag_blocked,
    tag_query,
    tag_ended,
    tag_credit,
    // A rendezvous, after its RTS:
    rndv_head,
    rndv_cts,
    rndv_data,
    rndv_fin,
    // To a team:
    transfer,
    mismatch,
    async_barrier,
    pacing,
    // RMA by active messages:
    rma_requests,
    rma_reply,
    // A store to a flag in a heap that the sender has not mapped:
    signal,
};

/// Counts a team's epoch fences (see TeamState::fence_epoch). A message that was sent after a fence is not handled
/// until the receiver has passed that fence too.
using Epoch = std::uint16_t;

/// The fields of a transport's 64-bit tag.
struct WireTag {
    /// An id has 40 bits. A team's id with one of the top two bits set addresses that team's pacer, or the pacer's
    /// duplicate team.
    static constexpr std::uint64_t id_limit = std::uint64_t{1} << 40;
    static constexpr std::uint64_t pacer_bit = std::uint64_t{1} << 38;
    static constexpr std::uint64_t dup_bit = std::uint64_t{1} << 39;

    /// The ids of the runtime's own mailboxes are below `reserved_ids`.
    static constexpr std::uint64_t calls_id = 1;
    static constexpr std::uint64_t trace_id = 2;
    static constexpr std::uint64_t replies_id = 3;
    static constexpr std::uint64_t reserved_ids = 16;

    PacketKind kind;
    Epoch epoch;
    std::uint64_t id;

    [[nodiscard]] std::uint64_t tag() const {
        return id << 24 | std::uint64_t{epoch} << 8 | static_cast<std::uint64_t>(kind);
    }
    static WireTag of(std::uint64_t tag) {
        return {static_cast<PacketKind>(tag & 0xff), static_cast<Epoch>(tag >> 8), tag >> 24};
    }
};

/// A received packet. It does not own its payload.
struct Packet {
    /// Text of this length, together with a header, fits in any transport's message.
    static constexpr std::size_t longest_text = 900;

    int source;
    WireTag wire_tag;
    utils::Bytes payload;
};

}  // namespace tenon::base
