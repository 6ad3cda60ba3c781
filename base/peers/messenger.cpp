#include "base/peers/messenger.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::base {

Messenger::Messenger(Peers& peers, Engine& engine)
    : peers_(peers), engine_(engine), queues_(static_cast<std::size_t>(peers.size())) {}

Messenger::Ticket Messenger::queue(int rank, Label label, utils::Bytes payload) {
    std::unique_ptr<Queue>& queue = queues_[static_cast<std::size_t>(rank)];
    if (!queue) {
        queue = std::make_unique<Queue>();
        ++queued_;
    }
    queue->push_back({++last_ticket_, label.tag(), {payload.begin(), payload.end()}});
    engine_.request_tick();
    return queue->back().ticket;
}

bool Messenger::has_sent(int rank, Ticket ticket) {
    Peer& peer = peers_[rank];
    const std::scoped_lock lock(peer.send_lock);
    const std::unique_ptr<Queue>& queue = queues_[static_cast<std::size_t>(rank)];
    return !queue || queue->empty() || queue->front().ticket > ticket;
}

bool Messenger::has_queued_for(int rank) {
    Peer& peer = peers_[rank];
    const std::scoped_lock lock(peer.send_lock);
    return has_queue_for(peer);
}

bool Messenger::send_queued() {
    bool moved = false;
    for (int rank = 0; rank < peers_.size() && has_queued(); ++rank) {
        Peer* peer = peers_.connected(rank);
        if (peer == nullptr) continue;
        const std::scoped_lock lock(peer->send_lock);
        std::unique_ptr<Queue>& queue = queues_[static_cast<std::size_t>(rank)];
        if (!queue) continue;
        while (!queue->empty() &&
               peer->transport.try_send(peer->endpoint, queue->front().tag, queue->front().payload)) {
            queue->pop_front();
            moved = true;
        }
        if (queue->empty()) {
            queue.reset();
            --queued_;
        }
    }
    return moved;
}

void Messenger::throw_unknown_kind(const Packet& packet) {
    throw Error(fmt::format("rank {} sent a packet of the unknown kind {}", packet.source,
                            static_cast<int>(packet.label.kind)));
}

}  // namespace tenon::base
