#pragma once

#include "base/p2p/group.hpp"
#include "base/p2p/packet_queue.hpp"
#include "utils/spin_lock.hpp"

#include <atomic>
#include <cstdint>
#include <mutex>

namespace tenon::base {

/// Sends and receives a team's own packets, as opposed to those of its mailboxes. Ranks are numbered within the team.
/// Packets from one rank arrive in order, and are queued here until the owner, a CollQueue or a Pacer, reads them.
class TeamChannel {
public:
    /// `id` is the same on all members, and none of them has another channel with that id.
    TeamChannel(AmDispatcher& am_dispatcher, const Group& group, std::uint64_t id)
        : am_dispatcher_(am_dispatcher), group_(group), id_(id) {}

    [[nodiscard]] const Group& group() const { return group_; }
    [[nodiscard]] std::uint64_t id() const { return id_; }

    /// Any thread may send. It never waits: a packet that finds no room is queued, and gets a ticket other than 0.
    AmDispatcher::Ticket send(int rank, PacketKind kind, utils::Bytes payload) {
        return am_dispatcher_.send(group_.in_world(rank), {kind, 0, id_}, payload);
    }
    void send_locked(Endpoint& peer, PacketKind kind, utils::Bytes payload) {
        am_dispatcher_.send_locked(peer, {kind, 0, id_}, payload);
    }
    [[nodiscard]] bool has_sent(int rank, AmDispatcher::Ticket ticket) const {
        return am_dispatcher_.has_sent(group_.in_world(rank), ticket);
    }
    [[nodiscard]] bool has_queued_for(int rank) const { return am_dispatcher_.has_queued_for(group_.in_world(rank)); }

    /// Queues a copy of a packet, whose source is a world rank. Packets from outside the team are dropped.
    void deliver(const Packet& packet) {
        const int source = group_.from_world(packet.source);
        if (source < 0) return;
        const std::scoped_lock lock(lock_);
        arrived_.push({source, packet.wire_tag, packet.payload});
        has_packets_.store(true, std::memory_order_relaxed);
    }
    [[nodiscard]] bool has_packets() const { return has_packets_.load(std::memory_order_relaxed); }

    /// Calls `use` with each queued packet. The caller holds the owner's lock, which guards `reading_`.
    template <class Use>
    void read(Use use) {
        reading_.clear();
        {
            const std::scoped_lock lock(lock_);
            reading_.swap(arrived_);
            has_packets_.store(false, std::memory_order_relaxed);
        }
        reading_.for_each(use);
    }

private:
    AmDispatcher& am_dispatcher_;
    const Group& group_;
    std::uint64_t id_;
    utils::SpinLock lock_;  // guards `arrived_` and the writes to `has_packets_`; no lock is taken under it
    std::atomic<bool> has_packets_ = false;
    PacketQueue arrived_;
    PacketQueue reading_;
};

}  // namespace tenon::base
