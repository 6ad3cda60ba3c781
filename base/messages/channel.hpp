#pragma once

#include "base/messages/postage.hpp"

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

    Channel(Postage& postage, Peer& peer, std::uint64_t mailbox, const std::atomic<std::uint8_t>& epoch)
        : postage_(postage), peer_(peer), mailbox_(mailbox), epoch_(epoch) {}
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;
    ~Channel();

    [[nodiscard]] utils::SpinLock& lock() const { return peer_.send_lock; }

    /// A single message or a batch. It is copied if it cannot leave at once.
    void post(PacketKind kind, utils::Bytes payload) {
        if (!try_post(kind, payload)) hold(label_of(kind), Stage::whole, payload, false);
    }

    /// Does nothing, and returns false, if it cannot leave at once.
    bool try_post(PacketKind kind, utils::Bytes payload) {
        if (!backlog_.empty() || !has_credit() || !try_send(label_of(kind), payload)) [[unlikely]]
            return false;
        departed_.store(++posted_, std::memory_order_release);
        return true;
    }

    /// A borrowed message must stay as it is until it has left, or until `stop_borrowing`.
    void post_large(utils::Bytes message, bool borrowed);
    void stop_borrowing(utils::Bytes message);

    [[nodiscard]] Ticket posted() const { return posted_; }

    /// Sends what it can of the backlog. Returns false if that is nothing.
    bool pump();

    void take_credit(const Credit& credit);
    void take_answer(bool offer_was_taken);

    /// These three need no lock.
    [[nodiscard]] bool is_paused() const { return paused_.load(std::memory_order_relaxed); }
    [[nodiscard]] bool lets_sender_go_on(Ticket ticket) const {
        return departed_.load(std::memory_order_acquire) >= ticket && !is_paused();
    }
    [[nodiscard]] bool is_stalled() const { return stalled_.load(std::memory_order_relaxed); }

private:
    enum class Stage : std::uint8_t { whole, to_offer, offered, to_open, fragments };

    struct Held {
        Label label;
        Stage stage;
        utils::Bytes rest;
        bool borrowed;
        std::vector<std::byte> copy = {};
        framework::Transport::Region exposed = {nullptr, {nullptr}};
    };

    [[nodiscard]] Label label_of(PacketKind kind) const {
        return {kind, epoch_.load(std::memory_order_relaxed), mailbox_};
    }
    [[nodiscard]] bool has_credit() const { return unhandled_ < postage_.window; }

    bool try_send(Label label, utils::Bytes payload) {
        if (!postage_.messenger.try_send(peer_, label, payload)) return false;
        unhandled_ += Postage::cost_of(payload.size());
        return true;
    }

    void hold(Label label, Stage stage, utils::Bytes payload, bool borrowed);
    void own(Held& held);
    bool advance(Held& held);
    bool offer(Held& held);
    void depart();

    Postage& postage_;
    Peer& peer_;
    std::uint64_t mailbox_;
    const std::atomic<std::uint8_t>& epoch_;
    std::size_t unhandled_ = 0;
    Ticket posted_ = 0;
    std::atomic<Ticket> departed_ = 0;
    std::atomic<bool> paused_ = false;
    std::atomic<bool> stalled_ = false;
    bool offers_work_ = true;
    std::list<Held> backlog_;
};

}  // namespace tenon::base
