// The mailbox protocol, between a sender's Channel and a receiver's Inbox.
//
//   Eager, up to `batch_size` bytes:
//     sender --- single (one message) or batch (several) ---> receiver
//
//   Rendezvous, from `single_copy_size` bytes (across nodes, only for a send from a handler):
//     sender --- rts (size, remote key) --------------------> receiver, which gets the data by RMA
//            <-- ack (whether the get succeeded) ------------
//            --- fin ---------------------------------------> the handler runs
//
//   Fragments, for other large messages and after a negative ack:
//     sender --- first_fragment (size) ---------------------> receiver
//            --- fragment, fragment, ... -------------------> the handler runs after the last
//
//   Flow control:
//     sender <-- credit (amount handled, pause flag) -------- receiver, after each quarter of `window`
//
// The FIN is needed because the sender may have to return the buffer to the program during the get (see Loan). It then
// ignores the ACK, and sends a new RTS for its copy of the message.
#pragma once

#include "base/mailbox/mailbox_context.hpp"

#include <atomic>
#include <cstdint>
#include <list>
#include <vector>

namespace tenon::base {

/// The flow-controlled send queue from this rank to one mailbox on one rank. Packets leave in order, as credit and the
/// transport allow, and wait in a backlog until then. Unless noted, the caller must hold the peer's `send_lock`.
class Channel {
public:
    /// The sequence number of a posted message or batch.
    using Ticket = std::uint64_t;

    Channel(MailboxContext& context, const TeamEpoch& team_epoch, Endpoint& peer, std::uint64_t mailbox)
        : context_(context), team_epoch_(team_epoch), peer_(peer), mailbox_(mailbox) {}
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;
    ~Channel();

    [[nodiscard]] utils::SpinLock& lock() const { return peer_.send_lock; }

    /// Sends an eager message or a batch. The payload is copied into the backlog if it cannot leave at once.
    void post(PacketKind kind, utils::Bytes payload) {
        if (!try_post(kind, payload)) hold(kind, Stage::whole, payload, false);
    }

    /// As `post`, but it does nothing and returns false if the packet cannot leave at once.
    bool try_post(PacketKind kind, utils::Bytes payload) {
        if (!backlog_.empty() || !has_credit() || !try_send(kind, payload)) [[unlikely]]
            return false;
        departed_.store(++posted_, std::memory_order_release);
        return true;
    }

    /// Sends by rendezvous or in fragments. If `borrowed`, the message is not copied, and its buffer must stay
    /// unchanged until it has left or until `stop_borrowing`.
    void post_large(utils::Bytes message, bool borrowed);

    /// Copies the unsent part of a borrowed message, so that the program may reuse the buffer.
    void stop_borrowing(Ticket ticket);

    [[nodiscard]] Ticket posted() const { return posted_; }

    /// Sends as much of the backlog as it can. Returns false if nothing has left.
    bool pump();

    /// These handle the receiver's credit and ACK packets.
    void take_credit(const Credit& credit);
    void take_answer(bool offer_was_taken);

    /// These need no lock. The flags are written only under the lock. `departed_` is stored with release, so a sender
    /// that sees its ticket there may reuse its buffer.
    [[nodiscard]] bool has_sent(Ticket ticket) const { return departed_.load(std::memory_order_acquire) >= ticket; }
    [[nodiscard]] bool is_paused() const { return paused_.load(std::memory_order_relaxed); }
    [[nodiscard]] bool lets_sender_go_on(Ticket ticket) const { return has_sent(ticket) && !is_paused(); }
    [[nodiscard]] bool is_stalled() const { return stalled_.load(std::memory_order_relaxed); }

private:
    /// What a backlog entry does next.
    enum class Stage : std::uint8_t {
        whole,      ///< send it as one eager packet
        to_offer,   ///< send the RTS
        offered,    ///< wait for the ACK
        withdrawn,  ///< wait for the ACK and send a new RTS, because the program has its buffer back
        to_close,   ///< send the FIN
        to_open,    ///< send `first_fragment`
        fragments,  ///< send the next fragment
    };

    /// An entry of the backlog.
    struct Held {
        PacketKind kind;
        Stage stage;
        utils::Bytes rest;  // the unsent bytes: in the program's buffer if `borrowed`, and otherwise in `copy`
        bool borrowed;
        std::vector<std::byte> copy = {};
        framework::Transport::Region exposed = {};  // the registration, during a rendezvous
    };

    [[nodiscard]] bool has_credit() const { return unhandled_ < context_.window; }

    bool try_send(PacketKind kind, utils::Bytes payload) {
        const WireTag wire_tag{kind, team_epoch_.epoch.load(std::memory_order_relaxed), mailbox_};
        if (!context_.am_dispatcher.try_send(peer_, wire_tag, payload)) return false;
        unhandled_ += MailboxContext::cost_of(payload.size());
        return true;
    }

    void hold(PacketKind kind, Stage stage, utils::Bytes payload, bool borrowed);
    void own(Held& held);
    bool advance(Held& held);
    bool offer(Held& held);
    void depart();

    MailboxContext& context_;
    const TeamEpoch& team_epoch_;
    Endpoint& peer_;
    std::uint64_t mailbox_;
    std::size_t unhandled_ = 0;  // the cost of the packets for which no credit has come back
    Ticket posted_ = 0;
    std::atomic<Ticket> departed_ = 0;
    std::atomic<bool> paused_ = false;   // the receiver has asked for a pause
    std::atomic<bool> stalled_ = false;  // the backlog is not empty
    bool offers_work_ = true;            // false once a rendezvous has been refused; fragments are used from then on
    std::list<Held> backlog_;
};

}  // namespace tenon::base
