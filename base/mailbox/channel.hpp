#pragma once

#include "base/mailbox/mailbox_context.hpp"

#include <atomic>
#include <cstdint>
#include <list>
#include <vector>

namespace tenon::base {

/// The way from this rank to one mailbox of one rank. Packets leave in order, as credit and the transport allow, and
/// wait in a backlog until then. Unless it says otherwise, each call needs the peer's `send_lock`.
class Channel {
public:
    /// Counts what has been posted.
    using Ticket = std::uint64_t;

    Channel(MailboxContext& context, const TeamEpoch& team_epoch, Endpoint& peer, std::uint64_t mailbox)
        : context_(context), team_epoch_(team_epoch), peer_(peer), mailbox_(mailbox) {}
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;
    ~Channel();

    [[nodiscard]] utils::SpinLock& lock() const { return peer_.send_lock; }

    /// A single message or a batch. It is copied if it cannot leave at once.
    void post(PacketKind kind, utils::Bytes payload) {
        if (!try_post(kind, payload)) hold(kind, Stage::whole, payload, false);
    }

    /// Does nothing, and returns false, if it cannot leave at once.
    bool try_post(PacketKind kind, utils::Bytes payload) {
        if (!backlog_.empty() || !has_credit() || !try_send(kind, payload)) [[unlikely]]
            return false;
        departed_.store(++posted_, std::memory_order_release);
        return true;
    }

    /// A borrowed message must stay as it is until it has left, or until `stop_borrowing`.
    void post_large(utils::Bytes message, bool borrowed);
    void stop_borrowing(Ticket ticket);

    [[nodiscard]] Ticket posted() const { return posted_; }

    /// Sends what it can of the backlog. Returns false if that is nothing.
    bool pump();

    void take_credit(const Credit& credit);
    void take_answer(bool offer_was_taken);

    /// These need no lock.
    [[nodiscard]] bool has_sent(Ticket ticket) const { return departed_.load(std::memory_order_acquire) >= ticket; }
    [[nodiscard]] bool is_paused() const { return paused_.load(std::memory_order_relaxed); }
    [[nodiscard]] bool lets_sender_go_on(Ticket ticket) const { return has_sent(ticket) && !is_paused(); }
    [[nodiscard]] bool is_stalled() const { return stalled_.load(std::memory_order_relaxed); }

private:
    enum class Stage : std::uint8_t {
        whole,
        to_offer,
        offered,
        withdrawn,  ///< offered, from memory that has since gone back to the program
        to_close,
        to_open,
        fragments,
    };

    struct Held {
        PacketKind kind;
        Stage stage;
        utils::Bytes rest;
        bool borrowed;
        std::vector<std::byte> copy = {};
        framework::Transport::Region exposed = {};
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
    std::size_t unhandled_ = 0;
    Ticket posted_ = 0;
    std::atomic<Ticket> departed_ = 0;
    std::atomic<bool> paused_ = false;
    std::atomic<bool> stalled_ = false;
    bool offers_work_ = true;
    std::list<Held> backlog_;
};

}  // namespace tenon::base
