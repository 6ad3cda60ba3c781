#pragma once

#include "utils/bytes.hpp"

#include <cstddef>
#include <cstdint>

namespace tenon::base {

enum class PacketKind : std::uint8_t {
    // To a mailbox:
    single,          ///< one message
    batch,           ///< several, as a lane holds them
    first_fragment,  ///< the size of a large message that follows in fragments
    fragment,        ///< its next bytes
    rts,             ///< the size and key of a large message, for the receiver to fetch
    fin,             ///< what it has fetched was that message
    // From a mailbox, to its sender:
    ack,     ///< whether the offer was taken
    credit,  ///< how much has been handled, and whether to pause
    // To a team:
    transfer,
    mismatch,
    async_barrier,
    pacing,
    // To a heap, and back:
    rma_requests,
    rma_reply,
    // To a flag:
    signal,
};

/// Counts the collectives of a team that fence messages off from each other; see TeamState::seal.
using Epoch = std::uint16_t;

/// What a transport's tag holds.
struct WireTag {
    /// An id has 40 bits. With one of the highest two, that of a team names its pacer, or the pacer's channel.
    static constexpr std::uint64_t pacer_bit = std::uint64_t{1} << 38;
    static constexpr std::uint64_t dup_bit = std::uint64_t{1} << 39;

    /// The runtime's own mailboxes.
    static constexpr std::uint64_t calls_id = 1;
    static constexpr std::uint64_t trace_id = 2;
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

struct Packet {
    /// Text of this length, with a heading, fits in any transport's message.
    static constexpr std::size_t longest_text = 900;

    int source;
    WireTag wire_tag;
    utils::Bytes payload;
};

}  // namespace tenon::base
