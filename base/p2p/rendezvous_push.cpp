// Both sides of a pushed rendezvous. rendezvous.hpp has the protocol.
#include "base/p2p/rendezvous.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

namespace tenon::base {
namespace {

// The credit shrinks as the job grows, so that the heads of all senders come to 64 MiB at most at a receiver.
std::uint64_t push_credit(std::size_t ranks) { return std::min<std::uint64_t>(1 << 20, (64 << 20) / ranks); }

}  // namespace

// An RTS that has to be queued is sent without a head, so that the send stays incomplete until the RTS has left.
std::shared_ptr<RndvSend> Rendezvous::push(Endpoint& peer, WireTag wire_tag, utils::Bytes header, utils::Bytes data,
                                           const PushOptions& options) {
    Peer& state = state_of(peer);
    std::size_t head = std::min({data.size(), options.largest_head, peer.transport.traits().largest_announced});
    if (!options.has_own_credit) {
        const std::uint64_t used = std::min(state.pushed - state.push_accepted, push_credit(peers_.size()));
        head = std::min<std::size_t>(head, push_credit(peers_.size()) - used);
    }
    if (am_dispatcher_.has_queue_for(peer) || is_pushing_head(peer)) head = 0;

    auto send = std::make_shared<RndvSend>(peer, data);
    send->rts_ = {.size = data.size(),
                  .head = static_cast<std::uint32_t>(head),
                  .is_pushed = 1,
                  .uses_credit = static_cast<std::uint8_t>(!options.has_own_credit),
                  .accepted = state.heads_accepted.load(std::memory_order_relaxed)};
    send->awaits_reply_ = head < data.size();
    enlist(send, header, {}, send->awaits_reply_);
    if (!options.has_own_credit) state.pushed += head;
    try {
        const tenon_message announcement{rank_, wire_tag.tag(), send->packet_.data(), send->packet_.size()};
        if (head == 0) am_dispatcher_.send_locked(peer, wire_tag, send->packet_);
        if (head != 0)
            send->head_.send(engine_, peer, &announcement, PushedPart::id_of_head(send->rts_.id), data.first(head));
        test_push(send);
        if (send->is_pushing_) state.last_with_head = send;
    } catch (...) {
        cancel(*send);
        throw;
    }
    return send;
}

bool Rendezvous::is_pushing_head(const Endpoint& peer) {
    std::shared_ptr<RndvSend>& last = state_of(peer).last_with_head;
    if (last && last->head_.test(peer)) last.reset();
    return last != nullptr;
}

void Rendezvous::on_reply_to_push(const std::shared_ptr<RndvSend>& send, const Packet& packet) {
    if (!std::exchange(send->awaits_reply_, false)) return;
    if (packet.wire_tag.kind == PacketKind::rndv_cts) {
        utils::Bytes payload = packet.payload;
        note_accepted(send->peer_, utils::take<std::uint64_t>(payload));
        send->rest_.send(engine_, send->peer_, nullptr, PushedPart::id_of_rest(send->rts_.id),
                         send->data_.subspan(send->rts_.head));
    }
    test_push(send);
}

// A send is in `pushing_` only while the transport is at work on it, and not while it just waits for the receiver.
bool Rendezvous::test_push(const std::shared_ptr<RndvSend>& send) {
    if (send->is_complete()) return false;
    const bool is_idle = send->head_.test(send->peer_) && send->rest_.test(send->peer_);
    if (std::exchange(send->is_pushing_, !is_idle) == is_idle) is_idle ? pushing_.remove(send) : pushing_.add(send);
    if (is_idle && !send->awaits_reply_) complete(*send);
    return is_idle;
}

void Rendezvous::cancel_push(RndvSend& send) {
    send.head_.cancel(send.peer_);
    send.rest_.cancel(send.peer_);
    if (std::exchange(send.is_pushing_, false)) pushing_.remove(send.shared_from_this());
}

void Rendezvous::note_accepted(const Endpoint& peer, std::uint64_t total) {
    Peer& state = state_of(peer);
    state.push_accepted = std::clamp(total, state.push_accepted, state.pushed);
}

void Rendezvous::accept_head(Endpoint& peer, const Rts& rts) {
    if (!pushes_to(peer) || rts.head > peer.transport.traits().largest_announced)
        throw Error(fmt::format("rank {} sent a malformed RTS", peer.rank));
    if (rts.uses_credit != 0) state_of(peer).heads_accepted.fetch_add(rts.head, std::memory_order_relaxed);
    const std::scoped_lock lock(peer.send_lock);
    note_accepted(peer, rts.accepted);
}

// The CTS leaves now if it can, so that it reaches the sender before the head has all been sent.
void Rendezvous::begin_pushed_receive(RndvReceive& receive) {
    const Rts& rts = receive.rts_;
    const std::span<std::byte> rest = receive.target_.subspan(rts.head);
    receive.stage_ = RndvReceive::Stage::pushed;
    if (rts.head != 0)
        receive.head_.receive(engine_, receive.peer_, PushedPart::id_of_head(rts.id), receive.target_.first(rts.head));
    if (rest.empty()) return;
    receive.rest_.receive(engine_, receive.peer_, PushedPart::id_of_rest(rts.id), rest);
    if (!try_reply(receive, PacketKind::rndv_cts)) receive.stage_ = RndvReceive::Stage::to_send_cts;
}

void Rendezvous::discard_pushed(Endpoint& peer, const Rts& rts) {
    accept_head(peer, rts);
    if (rts.head == 0) return;
    const tenon_status status =
        peer.transport.receive_data(peer.endpoint, PushedPart::id_of_head(rts.id), nullptr, rts.head, nullptr);
    peer.transport.component().expect_ok(status, "receive_data");
}

}  // namespace tenon::base
