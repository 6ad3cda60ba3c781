// The eager message protocol of the network transports. All its packets go over rail 0.
//
//   sender                                            receiver
//     | -- message {token, tag, source, 0} + payload --> |
//     | <-- ack {token, ~source} ----------------------- |   only if it has never sent to that rank
//     | -- message {token, tag, source, 1} + payload --> |
//     | ...                                              |
//
// The last field is a sequence number. The rail is reliable, so nothing is sent twice. The one ack only shows the
// sender that the receiver is reachable, which ends its connect timeout; any message from the receiver does that too.
#pragma once

#include "components/common/network/buffer_pool.hpp"
#include "components/common/network/connection_table.hpp"

#include <cstdint>
#include <cstring>
#include <deque>
#include <optional>
#include <stdexcept>
#include <vector>

namespace tenon::network {

/// An OpContext that says who handles its completion: the MsgSequencer if `is_message`, and else the RmaEngine.
struct OwnedOpContext : Rail::OpContext {
    bool is_message = false;
};

/// Sends and receives messages, and restores their order, since a library may deliver a small one before an earlier
/// large one. Messages to this rank itself go through a local queue. The Transport's lock guards it.
class MsgSequencer {
public:
    /// Begins every packet.
    struct Header {
        std::uint64_t token;  ///< the job's; a packet with another token is dropped
        std::uint64_t tag;
        std::int32_t source;   ///< the sender's rank; in an ack, its bitwise complement
        std::uint32_t number;  ///< the sequence number, counted for each pair of ranks
    };

    MsgSequencer(mca::Host host, Rail& rail, ConnectionTable& connections, BufferPool& pool);

    /// Copies the message and sends it. Returns false if the caller must try again later.
    bool send(int rank, std::uint64_t tag, utils::Bytes payload) {
        if (payload.size() > pool_.buffer_size() - sizeof(Header)) [[unlikely]]
            throw std::length_error("a message is larger than the transport has declared");
        if (rank == rank_) [[unlikely]]
            return send_to_self(tag, payload);
        Connection& connection = connections_[rank];
        connections_.note_use(connection, 0);
        if (!post(connection, {connections_.token(), tag, rank_, connection.sent}, payload)) [[unlikely]]
            return false;
        ++connection.sent;
        return true;
    }

    /// Returns false if no message is ready. The message stays valid until `consume`.
    bool receive(tenon_message& message) {
        if (has_copies() || !acks_owed_.empty()) [[unlikely]]
            return receive_any(message);
        if (rail_.arrivals().empty()) return false;
        const utils::Bytes packet = rail_.arrivals().front().packet;
        if (!takes_fast_path(packet)) [[unlikely]]
            return receive_any(message);
        reading_ = nullptr;
        message = message_in(packet);
        ++connections_[message.source].received;
        return true;
    }

    /// Whether no other packet is queued behind the message just received.
    [[nodiscard]] bool was_last() const { return !has_copies() && rail_.arrivals().size() == 1; }

    void consume() { reading_ != nullptr ? reading_->pop_front() : rail_.consume(); }

    /// Takes back the buffer of a send that has completed.
    void finish(OwnedOpContext& op) noexcept;
    [[nodiscard]] bool has_arrivals() const { return !reordered_.empty() || !rail_.arrivals().empty(); }
    [[nodiscard]] bool has_work() const { return !to_self_.empty() || has_arrivals(); }
    [[nodiscard]] bool has_backlog() const { return !acks_owed_.empty(); }

private:
    using Copies = std::deque<std::vector<std::byte>>;

    struct SendContext : OwnedOpContext {
        Rail::Local buffer;
    };

    static void write_packet(std::byte* packet, const Header& header, utils::Bytes payload) {
        std::memcpy(packet, &header, sizeof header);
        utils::copy_bytes(packet + sizeof header, payload);
    }

    static tenon_message message_in(utils::Bytes packet) {
        const auto header = utils::take<Header>(packet);
        return {header.source, header.tag, packet.data(), packet.size()};
    }

    [[nodiscard]] bool has_copies() const { return !to_self_.empty() || !reordered_.empty(); }

    bool post(Connection& connection, const Header& header, utils::Bytes payload) {
        Rail::Peer* const peer = connections_.peer(connection, 0);
        if (idle_.empty()) [[unlikely]]
            add_send_context();
        const std::optional<Rail::Local> buffer = peer == nullptr ? std::nullopt : pool_.take();
        if (!buffer) [[unlikely]]
            return false;
        SendContext& context = *idle_.back();
        context.rank = connection.rank;
        context.buffer = {buffer->bytes.first(sizeof header + payload.size()), buffer->memory};
        write_packet(buffer->bytes.data(), header, payload);

        const Rail::Posted posted = rail_.send(*peer, context.buffer, context);
        posted == Rail::Posted::pending ? idle_.pop_back() : pool_.give_back(*buffer);
        connection.has_sent_packet |= posted != Rail::Posted::retry;
        return posted != Rail::Posted::retry;
    }

    /// Whether the packet is valid, is the next in sequence but not its sender's first, and has no early packets
    /// waiting behind it.
    [[nodiscard]] bool takes_fast_path(utils::Bytes packet) const {
        if (packet.size() < sizeof(Header) || packet.size() > pool_.buffer_size()) return false;
        const auto header = utils::take<Header>(packet);
        const Connection* const connection = connections_.known(header.source);
        return header.token == connections_.token() && connection != nullptr && header.number == connection->received &&
               header.number != 0 && connection->out_of_order.empty();
    }

    void add_send_context();
    bool send_to_self(std::uint64_t tag, utils::Bytes payload);
    bool receive_any(tenon_message& message);
    bool accept_if_next(utils::Bytes packet);
    void send_owed_acks();

    mca::Host host_;
    const int rank_ = host_.job().rank;
    Rail& rail_;
    ConnectionTable& connections_;
    BufferPool& pool_;
    std::deque<SendContext> send_contexts_;
    std::vector<SendContext*> idle_;
    Copies reordered_;  // early packets that are now in sequence; delivered before the rail's
    Copies to_self_;
    Copies* reading_ = nullptr;  // the queue that holds the current message, or null if the rail does
    std::vector<Connection*> acks_owed_;
    bool has_warned_ = false;
};

}  // namespace tenon::network
