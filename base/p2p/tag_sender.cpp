#include "base/p2p/tag_sender.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

namespace tenon::base {

TagSender::TagSender(AmDispatcher& am_dispatcher, Rendezvous& rendezvous, const Sizes& sizes, bool may_stream)
    : am_dispatcher_(am_dispatcher),
      rendezvous_(rendezvous),
      sizes_(sizes),
      may_stream_(may_stream),
      peers_(static_cast<std::size_t>(am_dispatcher.endpoints().size())) {
    am_dispatcher.route(PacketKind::tag_credit, [this](const Packet& packet) { on_credit(packet); });
    am_dispatcher.route(PacketKind::tag_query, [this](const Packet& packet) { on_query(packet); });
}

[[gnu::flatten]] bool TagSender::try_send(const TagRequest::Arguments& send) {
    Endpoint& peer = am_dispatcher_.endpoints()[send.envelope.rank];
    if (send.buffer.size() > peer.eager_size(sizes_.eager, sizeof(TagHeader))) return false;
    const std::scoped_lock lock(peer.send_lock);
    const Peer& state = state_of(peer);
    return state.queued.empty() && has_credit(state) && try_send_eager(peer, send);
}

// The request is listed before `failure_` is read, and `fail` sets that before it reads the lists. So one of the two
// ends the request.
void TagSender::start(TagRequest& request) {
    Endpoint& peer = am_dispatcher_.endpoints()[request.arguments.envelope.rank];
    const std::scoped_lock lock(peer.send_lock);
    Peer& state = state_of(peer);
    state.queued.push_back({&request});
    if (state.queued.size() == 1) with_queued_.add(peer.rank);
    try {
        std::unique_lock failure_lock(failure_lock_);
        if (failure_) std::rethrow_exception(failure_);
        failure_lock.unlock();
        if (state.queued.size() == 1) try_send_first(peer);
    } catch (...) {
        finish(peer, state.queued, std::prev(state.queued.end()), std::current_exception());
    }
}

bool TagSender::send_queued() {
    return with_queued_.for_each([this](int rank) {
        Endpoint& peer = am_dispatcher_.endpoints()[rank];
        const std::scoped_lock lock(peer.send_lock);
        bool moved = false;
        while (!state_of(peer).queued.empty() && try_send_first(peer)) moved = true;
        answer_if_ended(peer);
        return moved;
    });
}

void TagSender::end() {
    has_ended_ = true;
    for (int rank = 0; rank < am_dispatcher_.endpoints().size(); ++rank) {
        if (Endpoint* const peer = am_dispatcher_.endpoints().connected(rank)) {
            const std::scoped_lock lock(peer->send_lock);
            answer_if_ended(*peer);
        }
    }
}

void TagSender::on_query(const Packet& packet) {
    Endpoint& peer = am_dispatcher_.endpoints()[packet.source];
    const std::scoped_lock lock(peer.send_lock);
    state_of(peer).has_asked = true;
    answer_if_ended(peer);
}

void TagSender::answer_if_ended(Endpoint& peer) {
    Peer& state = state_of(peer);
    if (has_ended_ && state.queued.empty() && std::exchange(state.has_asked, false))
        am_dispatcher_.send_locked(peer, {PacketKind::tag_ended, 0, 0}, {});
}

void TagSender::fail(const std::exception_ptr& error) noexcept {
    {
        const std::scoped_lock lock(failure_lock_);
        if (!failure_) failure_ = error;
    }
    for (ActiveList<int>* ranks : {&with_queued_, &with_offered_}) {
        for (const int rank : ranks->copy()) {
            Endpoint& peer = *am_dispatcher_.endpoints().connected(rank);
            const std::scoped_lock lock(peer.send_lock);
            for (std::list<Pending>* list : {&state_of(peer).queued, &state_of(peer).offered}) {
                while (!list->empty()) finish(peer, *list, list->begin(), error);
            }
        }
    }
}

void TagSender::for_each(const std::function<void(const TagRequest&)>& visit) {
    for (const auto& [ranks, list] : {std::pair(&with_offered_, &Peer::offered), {&with_queued_, &Peer::queued}}) {
        for (const int rank : ranks->copy()) {
            Endpoint& peer = am_dispatcher_.endpoints()[rank];
            const std::scoped_lock lock(peer.send_lock);
            for (const Pending& pending : state_of(peer).*list) visit(*pending.request);
        }
    }
}

void TagSender::on_credit(const Packet& packet) {
    utils::Bytes payload = packet.payload;
    Endpoint& peer = am_dispatcher_.endpoints()[packet.source];
    const std::scoped_lock lock(peer.send_lock);
    state_of(peer).granted = utils::take<std::uint64_t>(payload);
    state_of(peer).has_said_blocked = false;
}

bool TagSender::try_send_eager(Endpoint& peer, const TagRequest::Arguments& send) {
    const TagHeader header{send.element, send.envelope.tag};
    const std::size_t size = sizeof header + send.buffer.size();
    std::array<std::byte, 1024> on_stack;
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would zero it
    const auto on_heap = size > on_stack.size() ? std::make_unique_for_overwrite<std::byte[]>(size) : nullptr;
    std::byte* const packet = on_heap ? on_heap.get() : on_stack.data();
    std::memcpy(packet, &header, sizeof header);
    utils::copy_bytes(packet + sizeof header, send.buffer);
    if (!am_dispatcher_.try_send(peer, {PacketKind::tag_eager, 0, send.envelope.context}, {packet, size})) return false;
    state_of(peer).used += credit_for(send.buffer.size());
    return true;
}

// Tries to send the oldest queued message, or its RTS.
bool TagSender::try_send_first(Endpoint& peer) {
    Peer& state = state_of(peer);
    if (!has_credit(state)) {
        if (!std::exchange(state.has_said_blocked, true))
            am_dispatcher_.send_locked(peer, {PacketKind::tag_blocked, 0, 0}, utils::bytes_of(state.granted));
        return false;
    }
    const auto first = state.queued.begin();
    const TagRequest::Arguments& send = first->request->arguments;
    const std::size_t eager_size = peer.eager_size(sizes_.eager, sizeof(TagHeader));
    if (send.buffer.size() <= eager_size) {
        if (!try_send_eager(peer, send)) return false;
        finish(peer, state.queued, first, nullptr);
        return true;
    }
    if (!(rendezvous_.pushes_to(peer) ? try_push(peer, *first) : try_offer(peer, *first, eager_size))) return false;
    RndvSend& rendezvous = *first->rendezvous;
    state.used += credit_for(rendezvous.head_size());
    if (rendezvous.is_complete()) {
        finish(peer, state.queued, first, nullptr);
        return true;
    }
    rendezvous.on_complete = [this, &peer, first] { finish(peer, state_of(peer).offered, first, nullptr); };
    if (state.offered.empty()) with_offered_.add(peer.rank);
    state.offered.splice(state.offered.end(), state.queued, first);
    if (state.queued.empty()) with_queued_.remove(peer.rank);
    return true;
}

// Within a node, a sender that has nothing else to do streams its data: the two ranks then copy at the same time, which
// is faster than one copy by the kernel that pins every page.
bool TagSender::try_offer(Endpoint& peer, Pending& pending, std::size_t eager_size) {
    const TagRequest::Arguments& send = pending.request->arguments;
    if (!pending.rendezvous) {
        const TagHeader header{send.element, send.envelope.tag};
        const bool streams = pending.request->is_blocking() && !peer.crosses_nodes() && may_stream_ &&
                             send.buffer.size() < sizes_.single_copy;
        pending.rendezvous = rendezvous_.offer(
            peer, utils::bytes_of(header), send.buffer,
            {streams ? Rendezvous::Access::heap : Rendezvous::Access::any, Rendezvous::usual_head(peer, eager_size)});
    }
    if (!am_dispatcher_.try_send(peer, {PacketKind::tag_rts, 0, send.envelope.context}, pending.rendezvous->packet()))
        return false;
    rendezvous_.send_head(*pending.rendezvous);
    return true;
}

// It waits until a head can be sent, so that a message which fits in its head never depends on its receive.
bool TagSender::try_push(Endpoint& peer, Pending& pending) {
    if (am_dispatcher_.has_queue_for(peer) || rendezvous_.is_pushing_head(peer)) return false;
    const TagRequest::Arguments& send = pending.request->arguments;
    const TagHeader header{send.element, send.envelope.tag};
    const std::size_t largest_head = sizes_.eager.value_or(std::max(sizes_.window, peer.largest_packet()));
    pending.rendezvous =
        rendezvous_.push(peer, {PacketKind::tag_rts, 0, send.envelope.context}, utils::bytes_of(header), send.buffer,
                         {.largest_head = largest_head, .has_own_credit = true});
    return true;
}

void TagSender::finish(Endpoint& peer, std::list<Pending>& list, std::list<Pending>::iterator pending,
                       const std::exception_ptr& error) noexcept {
    TagRequest& request = *pending->request;
    if (pending->rendezvous) rendezvous_.cancel(*pending->rendezvous);
    list.erase(pending);
    if (list.empty()) (&list == &state_of(peer).queued ? with_queued_ : with_offered_).remove(peer.rank);
    request.complete(error);
}

}  // namespace tenon::base
