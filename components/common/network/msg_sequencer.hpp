#pragma once

#include "components/common/network/buffer_pool.hpp"
#include "components/common/network/connection_table.hpp"

#include <deque>
#include <vector>

namespace tenon::network {

/// A step that knows whose it is.
struct OwnedOpContext : Rail::OpContext {
    bool is_message = false;
};

/// Messages, over one link. They are numbered and put back in order, since a library may finish a small one before a
/// large one. Those to this rank itself never reach the library.
class MsgSequencer {
public:
    /// Begins every packet.
    struct Header {
        std::uint64_t token;  ///< which only the job knows
        std::uint64_t tag;
        std::int32_t source;  ///< inverted in a packet that only answers a rank's first
        std::uint32_t number;
    };

    MsgSequencer(mca::Host host, Rail& link, ConnectionTable& contacts, BufferPool& pool);

    bool send(int rank, std::uint64_t tag, utils::Bytes payload) {
        if (payload.size() > pool_.buffer_size() - sizeof(Header)) [[unlikely]]
            throw std::length_error("a message is larger than the transport has declared");
        if (rank == rank_) [[unlikely]]
            return send_to_self(tag, payload);
        Connection& contact = contacts_[rank];
        contacts_.note_use(contact, 0);
        if (!post(contact, {contacts_.token(), tag, rank_, contact.sent}, payload)) [[unlikely]]
            return false;
        ++contact.sent;
        return true;
    }

    bool receive(tenon_message& message) {
        if (has_copies() || !unanswered_.empty()) [[unlikely]]
            return receive_any(message);
        if (link_.arrivals().empty()) return false;
        const utils::Bytes packet = link_.arrivals().front().packet;
        if (!is_routine(packet)) [[unlikely]]
            return receive_any(message);
        reading_ = nullptr;
        message = message_in(packet);
        ++contacts_[message.source].received;
        return true;
    }

    /// Whether the message just received is all that there is.
    [[nodiscard]] bool was_last() const { return !has_copies() && link_.arrivals().size() == 1; }

    void consume() { reading_ != nullptr ? reading_->pop_front() : link_.consume(); }

    void finish(OwnedOpContext& step) noexcept;
    [[nodiscard]] bool has_arrivals() const { return !reordered_.empty() || !link_.arrivals().empty(); }
    [[nodiscard]] bool has_work() const { return !to_self_.empty() || has_arrivals(); }
    [[nodiscard]] bool is_held_up() const { return !unanswered_.empty(); }

private:
    using Copies = std::deque<std::vector<std::byte>>;

    struct Sending : OwnedOpContext {
        Rail::Local buffer;
    };

    static void lay_out(std::byte* packet, const Header& header, utils::Bytes payload) {
        std::memcpy(packet, &header, sizeof header);
        utils::copy_bytes(packet + sizeof header, payload);
    }

    static tenon_message message_in(utils::Bytes packet) {
        const auto header = utils::take<Header>(packet);
        return {header.source, header.tag, packet.data(), packet.size()};
    }

    [[nodiscard]] bool has_copies() const { return !to_self_.empty() || !reordered_.empty(); }

    bool post(Connection& contact, const Header& header, utils::Bytes payload) {
        Rail::Peer* const peer = contacts_.peer(contact, 0);
        if (idle_.empty()) [[unlikely]]
            add_sending();
        const std::optional<Rail::Local> buffer = peer == nullptr ? std::nullopt : pool_.take();
        if (!buffer) [[unlikely]]
            return false;
        Sending& sending = *idle_.back();
        sending.rank = contact.rank;
        sending.buffer = {buffer->bytes.first(sizeof header + payload.size()), buffer->memory};
        lay_out(buffer->bytes.data(), header, payload);

        const Rail::Posted posted = link_.send(*peer, sending.buffer, sending);
        posted == Rail::Posted::pending ? idle_.pop_back() : pool_.give_back(*buffer);
        contact.has_been_spoken_to |= posted != Rail::Posted::retry;
        return posted != Rail::Posted::retry;
    }

    /// Whether it is the next from a rank that has been heard before, and no other waits for it.
    [[nodiscard]] bool is_routine(utils::Bytes packet) const {
        if (packet.size() < sizeof(Header) || packet.size() > pool_.buffer_size()) return false;
        const auto header = utils::take<Header>(packet);
        const Connection* const contact = contacts_.known(header.source);
        return header.token == contacts_.token() && contact != nullptr && header.number == contact->received &&
               header.number != 0 && contact->early.empty();
    }

    void add_sending();
    bool send_to_self(std::uint64_t tag, utils::Bytes payload);
    bool receive_any(tenon_message& message);
    bool is_next(utils::Bytes packet);
    void answer_newcomers();

    mca::Host host_;
    const int rank_ = host_.job().rank;
    Rail& link_;
    ConnectionTable& contacts_;
    BufferPool& pool_;
    std::deque<Sending> sendings_;
    std::vector<Sending*> idle_;
    Copies reordered_;  // they are due before any of the link's
    Copies to_self_;
    Copies* reading_ = nullptr;  // null for the link
    std::vector<Connection*> unanswered_;
    bool has_warned_ = false;
};

}  // namespace tenon::network
