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

#include <atomic>
#include <cstdint>
#include <cstring>
#include <deque>
#include <stdexcept>
#include <vector>

namespace tenon::network {

/// Sends and receives messages, and restores their order, since a library may deliver a small one before an earlier
/// large one. Messages to this rank itself go through a local queue. Any thread may call `send`, and the
/// polling thread calls the rest.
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

    /// Needs the connection's lock. Copies the message and sends it. Returns false if the caller must try again later.
    bool send(Connection& connection, std::uint64_t tag, utils::Bytes payload) {
        if (payload.size() > pool_.buffer_size() - sizeof(Header)) [[unlikely]]
            throw std::length_error("a message is larger than the transport has declared");
        if (connection.rank == rank_) [[unlikely]]
            return send_to_self(tag, payload);
        if (connections_.peer(connection, 0) == nullptr) [[unlikely]]
            return false;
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
        reading_ = Source::rail;
        message = message_in(packet);
        ++connections_[message.source].received;
        return true;
    }

    /// Whether no other packet is queued behind the message just received.
    [[nodiscard]] bool was_last() const { return !has_copies() && rail_.arrivals().size() == 1; }

    void consume() { reading_ == Source::rail ? rail_.consume() : consume_copy(); }

    [[nodiscard]] bool has_arrivals() const { return !reordered_.empty() || !rail_.arrivals().empty(); }
    [[nodiscard]] bool has_work() const { return has_own() || has_arrivals(); }
    [[nodiscard]] bool has_backlog() const { return !acks_owed_.empty(); }

private:
    using Copies = std::deque<std::vector<std::byte>>;

    enum class Source : std::uint8_t { rail, reordered, self };

    static void write_packet(std::byte* packet, const Header& header, utils::Bytes payload) {
        std::memcpy(packet, &header, sizeof header);
        utils::copy_bytes(packet + sizeof header, payload);
    }

    static tenon_message message_in(utils::Bytes packet) {
        const auto header = utils::take<Header>(packet);
        return {header.source, header.tag, packet.data(), packet.size()};
    }

    [[nodiscard]] bool has_own() const { return to_self_count_ != 0; }
    [[nodiscard]] bool has_copies() const { return has_own() || !reordered_.empty(); }

    /// Needs the connection's lock. The buffer of a pending send goes back to the pool when the rail finishes it.
    bool post(Connection& connection, const Header& header, utils::Bytes payload) {
        Rail::Peer* const peer = connections_.peer(connection, 0);
        BufferPool::Buffer* const buffer = peer == nullptr ? nullptr : pool_.take();
        if (buffer == nullptr) [[unlikely]]
            return false;
        buffer->rank = connection.rank;
        const Rail::Local packet = buffer->first(sizeof header + payload.size());
        write_packet(packet.bytes.data(), header, payload);

        const Rail::Posted posted = rail_.send(*peer, packet, *buffer);
        if (posted != Rail::Posted::pending) pool_.give_back(*buffer);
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

    bool send_to_self(std::uint64_t tag, utils::Bytes payload);
    bool receive_any(tenon_message& message);
    bool find_from_network();
    utils::Bytes current_packet();
    void consume_copy();
    bool accept_if_next(utils::Bytes packet);
    void send_owed_acks();

    mca::Host host_;
    const int rank_ = host_.job().rank;
    Rail& rail_;
    ConnectionTable& connections_;
    BufferPool& pool_;
    Copies to_self_;  // guarded by the lock of this rank's own connection, under which no rail is called
    std::atomic<std::size_t> to_self_count_ = 0;

    // Only the polling thread uses these.
    alignas(utils::false_sharing_size) Copies reordered_;  // early packets whose turn has come, before the rail's
    Source reading_ = Source::rail;                        // where the current message is
    std::vector<Connection*> acks_owed_;
    bool has_warned_ = false;
};

}  // namespace tenon::network
