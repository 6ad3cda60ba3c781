#pragma once

#include "base/p2p/endpoint_table.hpp"
#include "base/p2p/packet.hpp"
#include "base/progress/engine.hpp"
#include "utils/at_scope_exit.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

namespace tenon::base {

/// Packets, over whichever transport serves a rank. Those to one rank arrive in order.
class AmDispatcher {
public:
    using Receiver = std::function<void(const Packet&)>;

    AmDispatcher(EndpointTable& endpoints, Engine& engine);

    /// Takes the packets of one kind that are not a mailbox's. It must not wait.
    void route(PacketKind kind, Receiver receiver) {
        receivers_.at(static_cast<std::size_t>(kind)) = std::move(receiver);
    }

    /// The caller holds the peer's `send_lock`. Returns false if there is no room.
    bool try_send(Endpoint& peer, WireTag wire_tag, utils::Bytes payload) {
        return !has_queue_for(peer) && peer.transport.try_send(peer.endpoint, wire_tag.tag(), payload);
    }

    /// Names a packet that had to be queued. It is 0 for one that the transport took at once.
    using Ticket = std::uint64_t;

    /// It never waits: what finds no room is queued, so the caller must bound how much it sends.
    Ticket send(int rank, WireTag wire_tag, utils::Bytes payload = {}) {
        Endpoint& peer = endpoints_[rank];
        const std::scoped_lock lock(peer.send_lock);
        if (try_send(peer, wire_tag, payload)) [[likely]]
            return 0;
        return queue(rank, wire_tag, payload);
    }

    /// Whether the transport has taken that packet to that rank.
    [[nodiscard]] bool has_sent(int rank, Ticket ticket);

    [[nodiscard]] bool has_queued() const { return queued_.load(std::memory_order_relaxed) != 0; }
    [[nodiscard]] bool has_queued_for(int rank);
    bool send_queued();

    /// One thread at a time. Looks for a packet up to `looks` times, and passes a mailbox's to `to_mailbox`, whose
    /// payload is valid only in that call. Returns false if none has arrived.
    template <class ToMailbox>
    bool receive_one(unsigned looks, ToMailbox to_mailbox) {
        return take_one(looks, [&](const Packet& packet) { sort(packet, to_mailbox); });
    }

    /// The same, but `take` gets every packet, and must `sort` those that are not for itself.
    template <class Take>
    bool take_one(unsigned looks, Take take) {
        const EndpointTable::Transports& transports = endpoints_.transports();
        tenon_message message;
        for (std::size_t left = looks * transports.size(); left != 0; --left) {
            if (++turn_ >= transports.size()) turn_ = 0;
            framework::Transport& transport = *transports[turn_];
            if (const tenon_status status = transport.receive(message); status != TENON_OK) {
                if (status != TENON_PENDING) continue;
                engine_.handoff().note_traffic();
                left = std::min(left, transports.size());  // the work may be what the caller waits for
                continue;
            }
            const utils::AtScopeExit consumed([&] { transport.consume(); });
            take(Packet{
                message.source, WireTag::of(message.tag), {static_cast<const std::byte*>(message.data), message.size}});
            return true;
        }
        return false;
    }

    template <class ToMailbox>
    void sort(const Packet& packet, ToMailbox to_mailbox) const {
        if (packet.wire_tag.kind <= PacketKind::credit) [[likely]] {
            to_mailbox(packet);
        } else {
            dispatch(packet);
        }
    }

private:
    struct Queued {
        Ticket ticket;
        std::uint64_t tag;
        std::vector<std::byte> payload;
    };
    using Queue = std::deque<Queued>;

    [[nodiscard]] bool has_queue_for(const Endpoint& peer) const {
        return has_queued() && queues_[static_cast<std::size_t>(peer.rank)] != nullptr;
    }
    Ticket queue(int rank, WireTag wire_tag, utils::Bytes payload);

    void dispatch(const Packet& packet) const {
        const auto kind = static_cast<std::size_t>(packet.wire_tag.kind);
        if (kind >= receivers_.size() || !receivers_.at(kind)) [[unlikely]]
            throw_unknown_kind(packet);
        receivers_.at(kind)(packet);
    }
    [[noreturn]] static void throw_unknown_kind(const Packet& packet);

    EndpointTable& endpoints_;
    Engine& engine_;
    std::size_t turn_ = 0;                        // among the transports
    std::vector<std::unique_ptr<Queue>> queues_;  // each under its peer's lock, and null while empty
    std::atomic<int> queued_ = 0;                 // how many are not
    std::atomic<Ticket> last_ticket_ = 0;
    std::array<Receiver, static_cast<std::size_t>(PacketKind::signal) + 1> receivers_;
};

}  // namespace tenon::base
