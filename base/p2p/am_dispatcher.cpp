#include "base/p2p/am_dispatcher.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::base {

AmDispatcher::AmDispatcher(EndpointTable& endpoints, Engine& engine)
    : endpoints_(endpoints), engine_(engine), queues_(static_cast<std::size_t>(endpoints.size())) {}

AmDispatcher::Ticket AmDispatcher::queue(int rank, WireTag wire_tag, utils::Bytes payload) {
    std::unique_ptr<Queue>& queue = queues_[static_cast<std::size_t>(rank)];
    Queued packet{++last_ticket_, wire_tag.tag(), {payload.begin(), payload.end()}};
    if (!queue) {
        auto made = std::make_unique<Queue>();
        with_queues_.add(rank);
        queue = std::move(made);
    }
    queue->push_back(std::move(packet));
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
    const bool has_sent_deferred = deferred_.for_each([](DeferredSender* sender) { return sender->send_ready(); });
    const bool has_sent_queued = with_queues_.for_each([this](int rank) {
        Endpoint& peer = endpoints_[rank];
        const std::scoped_lock lock(peer.send_lock);
        std::unique_ptr<Queue>& queue = queues_[static_cast<std::size_t>(rank)];
        bool moved = false;
        while (queue && peer.transport.try_send(peer.endpoint, queue->front().tag, queue->front().payload)) {
            moved = true;
            queue->pop_front();
            if (!queue->empty()) continue;
            queue.reset();
            with_queues_.remove(rank);
        }
        return moved;
    });
    return has_sent_deferred || has_sent_queued;
}

void AmDispatcher::halt() noexcept {
    for (const auto& transport : endpoints_.transports()) transport->halt();
    if (halt_receiver_) halt_receiver_();
}

void AmDispatcher::throw_unknown_kind(const Packet& packet) {
    throw Error(fmt::format("rank {} sent a packet of the unknown kind {}", packet.source,
                            static_cast<int>(packet.wire_tag.kind)));
}

}  // namespace tenon::base
