#pragma once

#include "base/p2p/active_list.hpp"
#include "base/p2p/aggregator.hpp"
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
#include <memory>
#include <mutex>
#include <vector>

namespace tenon::base {

/// Holds packets back until something else has happened, such as the completion of a put.
class DeferredSender {
public:
    /// Sends those that have become ready. Returns false if nothing has advanced. It runs under the ReceiveLoop's lock.
    virtual bool send_ready() = 0;

protected:
    ~DeferredSender() = default;
};

/// The active-message layer. It sends a packet over the transport that serves the destination, and passes each received
/// packet to the receiver for its kind (see packet.hpp). Packets from one rank to another arrive in order. Ranks are
/// those of the world.
///
/// Any thread may send. Only the thread that holds the ReceiveLoop's lock may receive.
class AmDispatcher {
public:
    using Receiver = std::function<void(const Packet&)>;

    AmDispatcher(EndpointTable& endpoints, Engine& engine);

    [[nodiscard]] EndpointTable& endpoints() const { return endpoints_; }
    [[nodiscard]] Aggregator& aggregator() { return aggregator_; }

    /// Registers the receiver of one kind of packet, other than the mailboxes' kinds. The receiver runs under the
    /// ReceiveLoop's lock, on whichever thread is polling, and must not wait.
    void route(PacketKind kind, Receiver receiver) {
        receivers_.at(static_cast<std::size_t>(kind)) = std::move(receiver);
    }

    /// The caller holds the peer's `send_lock`. Returns false if the transport has no room, or if earlier packets are
    /// queued.
    bool try_send(Endpoint& peer, WireTag wire_tag, utils::Bytes payload) {
        return !has_queue_for(peer) && peer.transport.try_send(peer.endpoint, wire_tag.tag(), payload);
    }

    /// Identifies a packet that had to be queued. It is 0 for a packet that the transport took at once.
    using Ticket = std::uint64_t;

    /// Never waits. If the transport has no room, the packet is copied into a queue that has no limit, so the caller
    /// must bound how much it sends.
    Ticket send(int rank, WireTag wire_tag, utils::Bytes payload = {}) {
        Endpoint& peer = endpoints_[rank];
        const std::scoped_lock lock(peer.send_lock);
        return send_locked(peer, wire_tag, payload);
    }

    /// As `send`, for a caller that holds the peer's `send_lock`.
    Ticket send_locked(Endpoint& peer, WireTag wire_tag, utils::Bytes payload = {}) {
        if (try_send(peer, wire_tag, payload)) [[likely]]
            return 0;
        return queue(peer.rank, wire_tag, payload);
    }

    /// Whether the transport has taken that packet to that rank.
    [[nodiscard]] bool has_sent(int rank, Ticket ticket);

    [[nodiscard]] bool has_queued() const { return !with_queues_.empty(); }
    [[nodiscard]] bool has_queued_for(int rank);

    /// As `has_queued_for`, for a caller that holds the peer's `send_lock`.
    [[nodiscard]] bool has_queue_for(const Endpoint& peer) const {
        return has_queued() && queues_[static_cast<std::size_t>(peer.rank)] != nullptr;
    }

    /// The senders that hold packets back. Polls and ticks visit them.
    [[nodiscard]] ActiveList<DeferredSender*>& deferred() { return deferred_; }

    /// Retries the queued packets, and the deferred ones. Returns false if none has left.
    bool send_queued();

    /// Stops the transports, and the receiver that has called `on_halt`, from touching the program's memory.
    void halt() noexcept;
    void on_halt(std::function<void()> halt_receiver) { halt_receiver_ = std::move(halt_receiver); }

    /// Receives at most one packet, polling each transport up to `attempts` times. A mailbox's packet goes to
    /// `to_mailbox`, and any other to its registered receiver. The payload is valid only during that call. Returns
    /// false if nothing has arrived.
    template <class ToMailbox>
    bool receive_one(unsigned attempts, ToMailbox to_mailbox) {
        return take_one(attempts, [&](const Packet& packet) { demultiplex(packet, to_mailbox); });
    }

    /// As `receive_one`, but every packet goes to `take`, which must `demultiplex` those that it does not consume.
    template <class Take>
    bool take_one(unsigned attempts, Take take) {
        const EndpointTable::Transports& transports = endpoints_.transports();
        tenon_message message;
        for (std::size_t left = attempts * transports.size(); left != 0; --left) {
            if (++transport_index_ >= transports.size()) transport_index_ = 0;
            framework::Transport& transport = *transports[transport_index_];
            if (const tenon_status status = transport.receive(message); status != TENON_OK) {
                if (status != TENON_PENDING) continue;
                engine_.handoff().note_traffic();
                left = std::min(left, transports.size());  // that work may have ended the caller's wait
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
    void demultiplex(const Packet& packet, ToMailbox to_mailbox) const {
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
    std::size_t transport_index_ = 0;             // the transport that was polled last
    std::vector<std::unique_ptr<Queue>> queues_;  // by rank; guarded by its `send_lock`, and null while empty
    ActiveList<int> with_queues_;                 // the ranks whose queue is not null
    ActiveList<DeferredSender*> deferred_;
    std::function<void()> halt_receiver_;
    std::atomic<Ticket> last_ticket_ = 0;
    std::array<Receiver, static_cast<std::size_t>(PacketKind::signal) + 1> receivers_;
    Aggregator aggregator_{engine_};
};

}  // namespace tenon::base
