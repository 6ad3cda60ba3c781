#include "components/common/network/msg_sequencer.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

namespace tenon::network {
namespace {

constexpr std::size_t most_to_self = 64;

}  // namespace

// One buffer is set aside while the receive buffers are taken, so that sends have one however little memory can be
// registered.
MsgSequencer::MsgSequencer(mca::Host host, Rail& rail, ConnectionTable& connections, BufferPool& pool)
    : host_(host), rail_(rail), connections_(connections), pool_(pool) {
    const Rail::Local spare = pool.take().value();
    std::vector<Rail::Local> buffers;
    while (buffers.size() < std::min(rail.caps().receive_buffers, pool.capacity() / 2)) {
        if (const std::optional<Rail::Local> buffer = pool.take()) buffers.push_back(*buffer);
    }
    pool.give_back(spare);
    rail.listen(buffers);
}

bool MsgSequencer::send_to_self(std::uint64_t tag, utils::Bytes payload) {
    if (to_self_.size() >= most_to_self) return false;
    write_packet(to_self_.emplace_back(sizeof(Header) + payload.size()).data(), {0, tag, rank_, 0}, payload);
    host_.wake(rank_);
    return true;
}

void MsgSequencer::add_send_context() {
    idle_.reserve(send_contexts_.size() + 1);
    idle_.push_back(&send_contexts_.emplace_back());
    idle_.back()->is_message = true;
}

void MsgSequencer::finish(OwnedOpContext& op) noexcept {
    auto& context = static_cast<SendContext&>(op);
    pool_.give_back(context.buffer);
    idle_.push_back(&context);
}

// The slow path of `receive`. Messages from this rank and from the network alternate, so that neither starves.
bool MsgSequencer::receive_any(tenon_message& message) {
    const std::deque<Rail::RecvCompletion>& arrivals = rail_.arrivals();
    std::optional<utils::Bytes> packet;
    if (to_self_.empty() || reading_ == &to_self_) {
        reading_ = reordered_.empty() ? nullptr : &reordered_;
        while (reading_ == nullptr && !arrivals.empty() && !accept_if_next(arrivals.front().packet)) rail_.consume();
        if (!arrivals.empty()) packet = arrivals.front().packet;
    } else {
        reading_ = &to_self_;
    }
    if (reading_ == nullptr && !packet && !to_self_.empty()) reading_ = &to_self_;
    if (reading_ != nullptr) packet = reading_->front();
    send_owed_acks();
    if (packet) message = message_in(*packet);
    return packet.has_value();
}

// Returns true if the packet is its sender's next message. Otherwise the caller frees the packet: it is from outside
// the job, or an ack, or it is early and has been copied.
bool MsgSequencer::accept_if_next(utils::Bytes packet) {
    utils::Bytes rest = packet;
    const Header header = packet.size() < sizeof(Header) ? Header{} : utils::take<Header>(rest);
    const int source = header.source < 0 ? ~header.source : header.source;
    if (header.token != connections_.token() || source >= host_.job().ranks || packet.size() > pool_.buffer_size()) {
        if (!std::exchange(has_warned_, true))
            host_.warn("packets that are not from this job have come, and are dropped.");
        return false;
    }
    Connection& connection = connections_[source];
    ConnectionTable::note_answer(connection, 0);
    if (header.source < 0) return false;
    if (header.number != connection.received) {
        connection.out_of_order.emplace(header.number, std::vector(packet.begin(), packet.end()));
        return false;
    }
    if (connection.received++ == 0 && !connection.has_sent_packet) acks_owed_.push_back(&connection);
    for (; !connection.out_of_order.empty() && connection.out_of_order.contains(connection.received);
         ++connection.received)
        reordered_.push_back(std::move(connection.out_of_order.extract(connection.received).mapped()));
    return true;
}

void MsgSequencer::send_owed_acks() {
    std::erase_if(acks_owed_, [this](Connection* connection) {
        return connection->has_sent_packet || post(*connection, {connections_.token(), 0, ~rank_, 0}, {});
    });
}

}  // namespace tenon::network
