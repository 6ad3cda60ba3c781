// The mailbox protocol, between a sender's SendQueue and a receiver's Inbox. flow_control.hpp has the credit.
//
//   Up to `batch_size` bytes:
//     sender --- single (one message) or batch (several) ---> receiver
//
//   Up to four times `window`, unless the receiver may get them:
//     sender --- first_fragment (size) ---------------------> receiver
//            --- fragment, fragment, ... -------------------> the handler runs after the last
//
//   Otherwise:
//     sender --- rts ---------------------------------------> receiver, which accepts it once it has the memory to
//     spare
//                the rendezvous; see p2p/rendezvous.hpp
//            --- commit ------------------------------------> the handler runs
//
// The receiver may get a message from `single_copy_size` bytes; across nodes, only one that a handler has sent. The
// commit is needed because the sender may have to return the buffer to the program during the get (see ZeroCopySend).
// It then sends a new RTS instead, for its copy of the message.
#pragma once

#include "base/mailbox/flow_control.hpp"
#include "base/mailbox/mailbox_context.hpp"

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <vector>

namespace tenon::base {

/// The flow-controlled send queue from this rank to one mailbox on one rank. Packets leave in order, as credit and the
/// transport allow, and wait in a backlog until then. Unless noted, the caller must hold the peer's `send_lock`.
class SendQueue {
public:
    /// The sequence number of a posted message or batch.
    using Ticket = std::uint64_t;

    /// `stalled` counts the mailbox's queues that have a backlog.
    SendQueue(MailboxContext& context, const TeamEpoch& team_epoch, Endpoint& peer, std::uint64_t mailbox,
              std::atomic<int>& stalled)
        : context_(context), team_epoch_(team_epoch), peer_(peer), mailbox_(mailbox), stalled_(stalled) {}

    [[nodiscard]] utils::SpinLock& lock() const { return peer_.send_lock; }
    [[nodiscard]] MailboxAddress destination() const { return {peer_.rank, mailbox_}; }

    /// What is copied into the backlog from here on counts towards the load of that mailbox, or of none.
    void charge_to(FlowControl* relay) {
        if (relay != relay_.get()) relay_ = relay == nullptr ? nullptr : relay->shared_from_this();
    }

    /// Sends a message of one packet, or a batch. The payload is copied into the backlog if it cannot leave at once.
    void post(PacketKind kind, utils::Bytes payload) {
        if (!try_post(kind, payload)) hold({kind, Stage::whole, payload}, false);
    }

    /// As `post`, but it does nothing and returns false if the packet cannot leave at once.
    bool try_post(PacketKind kind, utils::Bytes payload) {
        if (!backlog_.empty() || !may_begin() || !try_send(kind, payload)) [[unlikely]]
            return false;
        departed_.store(++posted_, std::memory_order_release);
        return true;
    }

    /// Sends by rendezvous or in fragments. If `borrowed`, the message is not copied, and its buffer must stay
    /// unchanged until it has left or until `stop_borrowing`.
    void post_large(utils::Bytes message, bool borrowed);

    /// Copies a borrowed message, so that the program may reuse the buffer.
    void stop_borrowing(Ticket ticket);

    [[nodiscard]] Ticket posted() const { return posted_; }

    /// Sends as much of the backlog as it can. Returns false if nothing has left.
    bool pump();

    void take_credit(const Credit& credit);

    /// Whether the receiver has stopped messages that count towards that load.
    [[nodiscard]] bool holds_up(const FlowControl& relay) const;

    /// Drops the backlog.
    void clear();

    /// These need no lock. `departed_` is stored with release, so a sender that sees its ticket there may reuse its
    /// buffer.
    [[nodiscard]] bool has_sent(Ticket ticket) const { return departed_.load(std::memory_order_acquire) >= ticket; }
    [[nodiscard]] Pause pause() const { return pause_.load(std::memory_order_relaxed); }

private:
    /// What a backlog entry does next. Only the first three begin a message, and can be stopped by a pause.
    enum class Stage : std::uint8_t {
        whole,      ///< send it as one packet
        to_open,    ///< send `first_fragment`
        to_offer,   ///< send the RTS
        to_repeat,  ///< send another RTS, because the first one's buffer went back to the program
        fragments,  ///< send the next fragment
        offered,    ///< wait for the rendezvous, and send the commit
    };

    /// An entry of the backlog.
    struct Held {
        PacketKind kind;
        Stage stage;
        utils::Bytes rest;  // the unsent bytes: in the program's buffer if `is_borrowed`, and otherwise in `copy`
        bool may_get = false;
        bool is_borrowed = true;
        std::vector<std::byte> copy = {};
        std::shared_ptr<FlowControl> relay = nullptr;  // whose load the copy counts towards
        std::shared_ptr<RndvSend> rendezvous = nullptr;
    };

    [[nodiscard]] bool has_credit() const { return unhandled_ < context_.window; }
    [[nodiscard]] bool may_begin() const { return has_credit() && pause() != Pause::everything; }

    bool try_send(PacketKind kind, utils::Bytes payload) {
        const WireTag wire_tag{kind, team_epoch_.epoch.load(std::memory_order_relaxed), mailbox_};
        if (!context_.am_dispatcher.try_send(peer_, wire_tag, payload)) return false;
        unhandled_ += MailboxContext::cost_of(payload.size());
        return true;
    }

    void hold(Held held, bool borrowed);
    static void own(Held& held);
    bool advance(Held& held);
    bool send_fragment(Held& held);
    bool offer(Held& held);
    bool commit(Held& held);
    void depart();

    MailboxContext& context_;
    const TeamEpoch& team_epoch_;
    Endpoint& peer_;
    std::uint64_t mailbox_;
    std::size_t unhandled_ = 0;  // the cost of the packets for which no credit has come back
    Ticket posted_ = 0;
    std::atomic<Ticket> departed_ = 0;
    std::atomic<Pause> pause_ = Pause::none;
    std::list<Held> backlog_;
    std::atomic<int>& stalled_;
    std::shared_ptr<FlowControl> relay_;
};

}  // namespace tenon::base
