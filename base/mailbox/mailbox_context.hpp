#pragma once

#include "base/p2p/am_dispatcher.hpp"
#include "base/p2p/group.hpp"
#include "base/progress/engine.hpp"

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tenon::base {

/// What all mailboxes of a job share.
struct MailboxContext {
    EndpointTable& endpoints;
    AmDispatcher& am_dispatcher;
    Engine& engine;

    std::size_t batch_size;        ///< and the largest message that is not "large"
    std::size_t window;            ///< the cost that one rank may have unhandled in one mailbox of another
    std::size_t single_copy_size;  ///< the smallest message that is offered
    bool poll_on_send;

    std::atomic<int> stalled_channels = 0;
    std::atomic<std::size_t> backlog_bytes = 0;  ///< copies that wait in channels

    /// A packet counts for more than its bytes, so that a window also bounds the number of tiny ones.
    static std::size_t cost_of(std::size_t payload) { return payload + 64; }
};

/// What all mailboxes of a team share. Inside a mailbox, ranks are the team's.
struct TeamEpoch {
    explicit TeamEpoch(Group its_members) : group(std::move(its_members)) {}

    const Group group;
    std::atomic<Epoch> epoch = 0;  ///< written under the post office's lock
};

/// The key of a region follows it.
struct Offer {
    std::uint64_t size;
    std::uint64_t offset;  ///< of the message in that region
};

struct Credit {
    std::uint64_t amount;
    std::uint64_t pause;  ///< the receiver's handlers send faster than their own receivers take it
};

}  // namespace tenon::base
