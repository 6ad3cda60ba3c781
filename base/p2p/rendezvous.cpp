// The sender's side of the rendezvous, and what both sides share. rendezvous_receive.cpp has the receiver's, and
// rendezvous_push.cpp what is particular to pushing.
#include "base/p2p/rendezvous.hpp"

#include <tenon/error.hpp>

#include <algorithm>
#include <mutex>

namespace tenon::base {
namespace {

std::uint64_t offset_from(const void* start, utils::Bytes data) {
    return reinterpret_cast<std::uintptr_t>(data.data()) - reinterpret_cast<std::uintptr_t>(start);
}

}  // namespace

Rts Rts::in(utils::Bytes rts) {
    const auto fixed = utils::take<Rts>(rts);
    const bool fits = fixed.head < fixed.size || (fixed.is_pushed != 0 && fixed.head == fixed.size && fixed.size != 0);
    if (!fits || fixed.id >= WireTag::id_limit) throw Error("another rank sent a malformed RTS");
    return fixed;
}

Rendezvous::Rendezvous(AmDispatcher& am_dispatcher, Engine& engine, HeapAccess& heaps, int rank)
    : am_dispatcher_(am_dispatcher),
      engine_(engine),
      heaps_(heaps),
      rank_(rank),
      peers_(static_cast<std::size_t>(am_dispatcher.endpoints().size())) {
    for (const PacketKind kind : {PacketKind::rndv_cts, PacketKind::rndv_fin})
        am_dispatcher.route(kind, [this](const Packet& packet) { on_reply(packet); });
    am_dispatcher.route(PacketKind::rndv_head, [this](const Packet& packet) { on_head(packet); });
    am_dispatcher.route(PacketKind::rndv_data, [this](const Packet& packet) { on_data(packet); });
}

std::shared_ptr<RndvSend> Rendezvous::offer(Endpoint& peer, utils::Bytes header, utils::Bytes data,
                                            const Options& options) {
    auto send = std::make_shared<RndvSend>(peer, data);
    Rts& rts = send->rts_;
    rts.size = data.size();
    rts.head = static_cast<std::uint32_t>(options.head);
    utils::Bytes key;
    if (options.access != Access::none && peer.rank != rank_) {
        const utils::Bytes heap = heaps_.heap_shared_through(peer.transport);
        rts.offset = offset_from(heap.data(), data);
        rts.is_in_heap = rts.offset < heap.size() && data.size() <= heap.size() - rts.offset ? 1 : 0;
        if (rts.is_in_heap == 0 && options.access == Access::any) send->region_ = peer.transport.register_cached(data);
    }
    if (send->region_ && header.size() + sizeof rts + send->region_->key_size <= peer.largest_packet()) {
        rts.offset = offset_from(send->region_->address, data);
        key = {static_cast<const std::byte*>(send->region_->key), send->region_->key_size};
    }
    enlist(send, header, key, true);
    return send;
}

// Gives the send its id, and builds its packet.
void Rendezvous::enlist(const std::shared_ptr<RndvSend>& send, utils::Bytes header, utils::Bytes key,
                        bool awaits_reply) {
    Rts& rts = send->rts_;
    send->packet_.reserve(header.size() + sizeof rts + key.size());
    const std::scoped_lock lock(lock_);
    rts.id = last_id_ = (last_id_ + 1) % WireTag::id_limit;
    for (const utils::Bytes part : {header, utils::bytes_of(rts), key})
        send->packet_.insert(send->packet_.end(), part.begin(), part.end());
    if (awaits_reply) sends_.emplace(rts.id, send);
}

void Rendezvous::send_head(RndvSend& send) {
    send.sent_ = send.rts_.head;
    if (send.sent_ != 0)
        am_dispatcher_.send_locked(send.peer_, {PacketKind::rndv_head, 0, send.rts_.id}, send.data_.first(send.sent_));
}

void Rendezvous::cancel(RndvSend& send) {
    if (send.is_complete()) return;
    cancel_push(send);
    auto& streams = state_of(send.peer_).streams;
    if (streams.remove_if([&](const auto& one) { return one.get() == &send; }) != 0 && streams.empty())
        streaming_peers_.remove(send.peer_.rank);
    send.is_complete_.store(true, std::memory_order_release);
    const std::scoped_lock lock(lock_);
    sends_.erase(send.rts_.id);  // the caller holds another reference
}

bool Rendezvous::advance() {
    const bool has_received = active_receives_.for_each([this](const auto& receive) { return advance(receive); });
    const bool has_sent = streaming_peers_.for_each([this](int rank) {
        Endpoint& peer = am_dispatcher_.endpoints()[rank];
        const std::scoped_lock lock(peer.send_lock);
        return stream(peer);
    });
    const bool has_pushed = pushing_.for_each([this](const auto& send) {
        const std::scoped_lock lock(send->peer_.send_lock);
        return test_push(send);
    });
    return has_received || has_sent || has_pushed;
}

std::shared_ptr<RndvSend> Rendezvous::find_send(int rank, std::uint64_t id) {
    const std::scoped_lock lock(lock_);
    const auto found = sends_.find(id);
    return found != sends_.end() && found->second->peer_.rank == rank ? found->second : nullptr;
}

// Handles a CTS or a FIN. If the send is unknown, it has been cancelled.
void Rendezvous::on_reply(const Packet& packet) {
    const std::shared_ptr<RndvSend> send = find_send(packet.source, packet.wire_tag.id);
    if (!send) return;
    const std::scoped_lock lock(send->peer_.send_lock);
    if (send->is_complete() || send->is_streaming_) return;
    if (send->rts_.is_pushed != 0) return on_reply_to_push(send, packet);
    if (packet.wire_tag.kind == PacketKind::rndv_fin) return complete(*send);
    auto& streams = state_of(send->peer_).streams;
    streams.push_back(send);
    if (streams.size() == 1) streaming_peers_.add(packet.source);
    send->is_streaming_ = true;
    send->is_spoiled_ = false;
}

// Sends a few fragments at a time, so that the same poll loop also receives.
bool Rendezvous::stream(Endpoint& peer) {
    constexpr int most_at_once = 4;
    auto& streams = state_of(peer).streams;
    int sent = 0;
    for (; sent < most_at_once && !streams.empty(); ++sent) {
        RndvSend& send = *streams.front();
        const utils::Bytes rest = send.data_.subspan(send.sent_);
        const utils::Bytes fragment = rest.first(std::min(rest.size(), peer.largest_packet()));
        if (!am_dispatcher_.try_send(peer, {PacketKind::rndv_data, 0, send.rts_.id}, fragment)) break;
        send.sent_ += fragment.size();
        if (fragment.size() != rest.size()) continue;
        complete(send);
        streams.pop_front();
        if (streams.empty()) streaming_peers_.remove(peer.rank);
    }
    return sent != 0;
}

void Rendezvous::complete(RndvSend& send) {
    {
        const std::scoped_lock lock(lock_);
        sends_.erase(send.rts_.id);  // the caller holds another reference
    }
    send.region_.reset();
    send.is_complete_.store(true, std::memory_order_release);
    if (send.on_complete) send.on_complete();
    engine_.wake();
}

}  // namespace tenon::base
