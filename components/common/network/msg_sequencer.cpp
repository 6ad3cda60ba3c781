#include "components/common/network/msg_sequencer.hpp"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <utility>

namespace tenon::network {
namespace {

constexpr std::size_t most_to_self = 64;

}  // namespace

// One buffer is set aside while the receive buffers are taken, so that sends have one however little memory can be
// registered.
MsgSequencer::MsgSequencer(mca::Host host, Rail& rail, ConnectionTable& connections, BufferPool& pool)
    : host_(host), rail_(rail), connections_(connections), pool_(pool) {
    BufferPool::Buffer& spare = *pool.take();
    std::vector<Rail::Local> buffers;
    while (buffers.size() < std::min(rail.caps().receive_buffers, pool.capacity() / 2)) {
        if (const BufferPool::Buffer* buffer = pool.take()) buffers.push_back(buffer->whole);
    }
    pool.give_back(spare);
    rail.listen(buffers);
}

bool MsgSequencer::send_to_self(std::uint64_t tag, utils::Bytes payload) {
    if (to_self_.size() >= most_to_self) return false;
    write_packet(to_self_.emplace_back(sizeof(Header) + payload.size()).data(), {0, tag, rank_, 0}, payload);
    ++to_self_count_;
    host_.wake(rank_);
    return true;
}

// The slow path of `receive`. Messages from this rank and from the network alternate, so that neither starves.
bool MsgSequencer::receive_any(tenon_message& message) {
    const bool is_own_turn = reading_ != Source::self && has_own();
    bool has_found = !is_own_turn && find_from_network();
    if (!has_found && has_own()) {
        reading_ = Source::self;
        has_found = true;
    }
    send_owed_acks();
    if (has_found) message = message_in(current_packet());
    return has_found;
}

bool MsgSequencer::find_from_network() {
    reading_ = reordered_.empty() ? Source::rail : Source::reordered;
    if (reading_ == Source::reordered) return true;
    const std::deque<Rail::RecvCompletion>& arrivals = rail_.arrivals();
    while (!arrivals.empty() && !accept_if_next(arrivals.front().packet)) rail_.consume();
    return !arrivals.empty();
}

utils::Bytes MsgSequencer::current_packet() {
    if (reading_ == Source::rail) return rail_.arrivals().front().packet;
    if (reading_ == Source::reordered) return reordered_.front();
    const std::scoped_lock lock(connections_[rank_].lock);
    return to_self_.front();
}

void MsgSequencer::consume_copy() {
    if (reading_ == Source::reordered) return reordered_.pop_front();
    const std::scoped_lock lock(connections_[rank_].lock);
    to_self_.pop_front();
    --to_self_count_;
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
    if (connection.received++ == 0) acks_owed_.push_back(&connection);
    for (; !connection.out_of_order.empty() && connection.out_of_order.contains(connection.received);
         ++connection.received)
        reordered_.push_back(std::move(connection.out_of_order.extract(connection.received).mapped()));
    return true;
}

void MsgSequencer::send_owed_acks() {
    std::erase_if(acks_owed_, [this](Connection* connection) {
        const std::unique_lock lock(connection->lock, std::try_to_lock);
        return lock && (connection->has_sent_packet || post(*connection, {connections_.token(), 0, ~rank_, 0}, {}));
    });
}

}  // namespace tenon::network
