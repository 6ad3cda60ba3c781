#include "base/p2p/am_dispatcher.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::base {

AmDispatcher::AmDispatcher(EndpointTable& endpoints, Engine& engine)
    : endpoints_(endpoints), engine_(engine), queues_(static_cast<std::size_t>(endpoints.size())) {}

AmDispatcher::Ticket AmDispatcher::queue(int rank, WireTag wire_tag, utils::Bytes payload) {
    std::unique_ptr<Queue>& queue = queues_[static_cast<std::size_t>(rank)];
    if (!queue) {
        queue = std::make_unique<Queue>();
        ++queued_;
    }
    queue->push_back({++last_ticket_, wire_tag.tag(), {payload.begin(), payload.end()}});
    engine_.request_tick();
    return queue->back().ticket;
}

bool AmDispatcher::has_sent(int rank, Ticket ticket) {
    Endpoint& peer = endpoints_[rank];
    const std::scoped_lock lock(peer.send_lock);
    const std::unique_ptr<Queue>& queue = queues_[static_cast<std::size_t>(rank)];
    return !queue || queue->empty() || queue->front().ticket > ticket;
}

bool AmDispatcher::has_queued_for(int rank) {
    Endpoint& peer = endpoints_[rank];
    const std::scoped_lock lock(peer.send_lock);
    return has_queue_for(peer);
}

bool AmDispatcher::send_queued() {
    bool moved = false;
    for (int rank = 0; rank < endpoints_.size() && has_queued(); ++rank) {
        Endpoint* peer = endpoints_.connected(rank);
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

void AmDispatcher::throw_unknown_kind(const Packet& packet) {
    throw Error(fmt::format("rank {} sent a packet of the unknown kind {}", packet.source,
                            static_cast<int>(packet.wire_tag.kind)));
}

}  // namespace tenon::base
