#pragma once

#include "base/p2p/am_dispatcher.hpp"
#include "base/p2p/group.hpp"
#include "base/progress/engine.hpp"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace tenon::base {

/// What all mailboxes of a job share.
struct MailboxContext {
    EndpointTable& endpoints;
    AmDispatcher& am_dispatcher;
    Engine& engine;

    std::size_t batch_size;        ///< of an aggregation buffer; also the largest eager message
    std::size_t window;            ///< the credit of one sender for one mailbox, in the units of `cost_of`
    std::size_t single_copy_size;  ///< the rendezvous threshold
    bool poll_on_send;

    std::atomic<int> stalled_channels = 0;       ///< channels that have a backlog
    std::atomic<std::size_t> backlog_bytes = 0;  ///< the cost of the copies in all backlogs

    /// The credit that a packet uses. The fixed part makes the window also limit the number of tiny packets.
    static std::size_t cost_of(std::size_t payload) { return payload + 64; }
};

/// What all mailboxes of a team share. Inside a mailbox, ranks are the team's.
struct TeamEpoch {
    explicit TeamEpoch(Group its_group) : group(std::move(its_group)) {}

    const Group group;
    std::atomic<Epoch> epoch = 0;  ///< written under MailboxTable's lock
};

/// The payload of an RTS. The remote key of the registered region follows it.
struct Offer {
    std::uint64_t size;
    std::uint64_t offset;  ///< of the message in that region
};

/// The payload of a credit packet.
struct Credit {
    std::uint64_t amount;
    std::uint64_t pause;  ///< nonzero while the receiver's handlers have too large a backlog; see Creditor
};

}  // namespace tenon::base
