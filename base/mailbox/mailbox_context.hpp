#pragma once

#include "base/p2p/active_list.hpp"
#include "base/p2p/am_dispatcher.hpp"
#include "base/p2p/group.hpp"
#include "base/p2p/rendezvous.hpp"
#include "base/progress/engine.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace tenon::base {

class FlowControl;
class SendQueue;

/// What all mailboxes of a job share.
struct MailboxContext {
    EndpointTable& endpoints;
    AmDispatcher& am_dispatcher;
    Rendezvous& rendezvous;
    Engine& engine;

    int rank;                      ///< in the world
    std::size_t batch_size;        ///< of an aggregation buffer; also the largest message of one packet
    std::size_t window;            ///< the credit of one sender for one mailbox, in the units of `cost_of`
    std::size_t single_copy_size;  ///< the smallest message that its receiver may get
    bool poll_on_send;

    /// The queues that have a backlog. They are visited only under the ReceiveLoop's lock, which keeps them alive.
    ActiveList<SendQueue*> stalled_queues = {};

    /// The mailboxes that have paused a sender.
    ActiveList<std::shared_ptr<FlowControl>> congested = {};

    /// The credit that a packet uses. The fixed part makes the window also limit the number of tiny packets.
    static std::size_t cost_of(std::size_t payload) { return payload + 64; }

    /// The credit that the data of a rendezvous uses. One such message can travel while another is being handled.
    [[nodiscard]] std::size_t cost_of_rendezvous(std::size_t size) const { return std::min(size, window / 2); }
};

/// What all mailboxes of a team share. Inside a mailbox, ranks are the team's.
struct TeamEpoch {
    explicit TeamEpoch(Group its_group) : group(std::move(its_group)) {}

    const Group group;
    std::atomic<Epoch> epoch = 0;  ///< written under the ReceiveLoop's lock
};

}  // namespace tenon::base
