#pragma once

#include "base/peers/peers.hpp"
#include "base/progress/engine.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/bytes.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

namespace tenon::base {

enum class PacketKind : std::uint8_t {
    // To a mailbox:
    single,    ///< one message
    batch,     ///< several, as a lane holds them
    opening,   ///< the size of a large message that follows in fragments
    fragment,  ///< its next bytes
    offer,     ///< the size and key of a large message, for the receiver to fetch
    closing,   ///< what it has fetched was that message
    // From a mailbox, to its sender:
    answer,  ///< whether the offer was taken
    credit,  ///< how much has been handled, and whether to pause
    // To a team:
    transfer,
    dispute,
    roll_call,
    pacing,
    // To a heap, and back:
    orders,
    receipt,
    // To a flag:
    signal,
};

/// Counts the collectives of a team that fence messages off from each other; see TeamState::seal.
using Epoch = std::uint16_t;

/// What a transport's tag holds.
struct Label {
    /// An id has 40 bits. With one of the highest two, that of a team names its pacer, or the pacer's channel.
    static constexpr std::uint64_t pacer_bit = std::uint64_t{1} << 38;
    static constexpr std::uint64_t channel_bit = std::uint64_t{1} << 39;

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
    static Label of(std::uint64_t tag) {
        return {static_cast<PacketKind>(tag & 0xff), static_cast<Epoch>(tag >> 8), tag >> 24};
    }
};

struct Packet {
    int source;
    Label label;
    utils::Bytes payload;
};

/// Packets, over whichever transport serves a rank. Those to one rank arrive in order.
class Messenger {
public:
    using Receiver = std::function<void(const Packet&)>;

    Messenger(Peers& peers, Engine& engine);

    /// Takes the packets of one kind that are not a mailbox's. It must not wait.
    void route(PacketKind kind, Receiver receiver) {
        receivers_.at(static_cast<std::size_t>(kind)) = std::move(receiver);
    }

    /// The caller holds the peer's `send_lock`. Returns false if there is no room.
    bool try_send(Peer& peer, Label label, utils::Bytes payload) {
        return !has_queue_for(peer) && peer.transport.try_send(peer.endpoint, label.tag(), payload);
    }

    /// For the few small packets that steer the others. It never waits: what finds no room is queued.
    void send(int rank, Label label, utils::Bytes payload = {});

    [[nodiscard]] bool has_queued() const { return queued_.load(std::memory_order_relaxed) != 0; }
    [[nodiscard]] bool has_queued_for(int rank);
    bool send_queued();

    /// One thread at a time. Looks for a packet up to `looks` times, and passes a mailbox's to `to_mailbox`, whose
    /// payload is valid only in that call. Returns false if none has arrived.
    template <class ToMailbox>
    bool receive_one(unsigned looks, ToMailbox to_mailbox) {
        const Peers::Transports& transports = peers_.transports();
        tenon_message message;
        for (std::size_t left = looks * transports.size(); left != 0; --left) {
            if (++turn_ >= transports.size()) turn_ = 0;
            framework::Transport& transport = *transports[turn_];
            if (!transport.receive(message)) continue;
            const utils::AtScopeExit consumed([&] { transport.consume(); });
            const Packet packet{
                message.source, Label::of(message.tag), {static_cast<const std::byte*>(message.data), message.size}};
            if (packet.label.kind <= PacketKind::credit) [[likely]] {
                to_mailbox(packet);
            } else {
                dispatch(packet);
            }
            return true;
        }
        return false;
    }

private:
    struct Queued {
        std::uint64_t tag;
        std::vector<std::byte> payload;
    };
    using Queue = std::deque<Queued>;

    [[nodiscard]] bool has_queue_for(const Peer& peer) const {
        return has_queued() && queues_[static_cast<std::size_t>(peer.rank)] != nullptr;
    }
    void dispatch(const Packet& packet) const;

    Peers& peers_;
    Engine& engine_;
    std::size_t turn_ = 0;                        // among the transports
    std::vector<std::unique_ptr<Queue>> queues_;  // each under its peer's lock, and null while empty
    std::atomic<int> queued_ = 0;                 // how many are not
    std::array<Receiver, static_cast<std::size_t>(PacketKind::signal) + 1> receivers_;
};

}  // namespace tenon::base
