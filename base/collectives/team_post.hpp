#pragma once

#include "base/peers/members.hpp"
#include "base/peers/packet_queue.hpp"
#include "utils/spin_lock.hpp"

#include <atomic>
#include <mutex>

namespace tenon::base {

/// The packets between the ranks of one team, other than its mailboxes'. Ranks are the team's. Those from one rank
/// arrive in order, and wait here until a thread that has the team's lock reads them.
class TeamPost {
public:
    /// `id` is the same on all members, and no other team of theirs has it.
    TeamPost(Messenger& messenger, const Members& members, std::uint64_t id)
        : messenger_(messenger), members_(members), id_(id) {}

    [[nodiscard]] const Members& members() const { return members_; }
    [[nodiscard]] std::uint64_t id() const { return id_; }

    /// From any thread. It never waits.
    Messenger::Ticket send(int rank, PacketKind kind, utils::Bytes payload) {
        return messenger_.send(members_.in_world(rank), {kind, 0, id_}, payload);
    }
    [[nodiscard]] bool has_sent(int rank, Messenger::Ticket ticket) const {
        return messenger_.has_sent(members_.in_world(rank), ticket);
    }
    [[nodiscard]] bool has_queued_for(int rank) const { return messenger_.has_queued_for(members_.in_world(rank)); }

    void deliver(const Packet& packet) {
        const int source = members_.from_world(packet.source);
        if (source < 0) return;
        const std::scoped_lock lock(lock_);
        arrived_.push({source, packet.label, packet.payload});
        has_mail_.store(true, std::memory_order_relaxed);
    }
    [[nodiscard]] bool has_mail() const { return has_mail_.load(std::memory_order_relaxed); }

    /// One thread at a time.
    template <class Use>
    void read(Use use) {
        reading_.clear();
        {
            const std::scoped_lock lock(lock_);
            reading_.swap(arrived_);
            has_mail_.store(false, std::memory_order_relaxed);
        }
        reading_.for_each(use);
    }

private:
    Messenger& messenger_;
    const Members& members_;
    std::uint64_t id_;
    utils::SpinLock lock_;
    std::atomic<bool> has_mail_ = false;
    PacketQueue arrived_;
    PacketQueue reading_;
};

}  // namespace tenon::base
