#pragma once

#include "base/mailbox/mailbox_context.hpp"

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <utility>

namespace tenon::base {

/// The receiver's side of flow control: it returns credit to senders.
///
/// A handler's sends never block, so a handler that forwards messages to a slow rank builds up a backlog. Withholding
/// credit would deadlock two ranks whose handlers send to each other. Instead the credit asks the sender to pause. A
/// pause blocks only the sends that are made outside handlers, so the backlog can still drain.
class Creditor {
public:
    explicit Creditor(MailboxContext& context) : context_(context) {}

    /// Sends credit to a rank of the world. It asks for a pause if this rank's backlog is above four windows.
    [[gnu::noinline]] void grant(std::uint64_t mailbox, int rank, std::uint64_t amount) {
        const std::scoped_lock lock(mutex_);
        const bool pause = context_.backlog_bytes > 4 * context_.window;
        if (pause) {
            paused_.emplace(mailbox, rank);
            has_paused_ = true;
        }
        send(mailbox, rank, {amount, pause ? 1U : 0U});
    }

    [[nodiscard]] bool has_paused() const { return has_paused_.load(std::memory_order_relaxed); }

    /// Ends all pauses once the backlog is down to one window.
    void resume_if_drained() {
        if (context_.backlog_bytes > context_.window) return;
        const std::scoped_lock lock(mutex_);
        for (const auto& [mailbox, rank] : std::exchange(paused_, {})) send(mailbox, rank, {0, 0});
        has_paused_ = false;
    }

private:
    void send(std::uint64_t mailbox, int rank, const Credit& credit) {
        context_.am_dispatcher.send(rank, {PacketKind::credit, 0, mailbox}, utils::bytes_of(credit));
    }

    MailboxContext& context_;

    // Guards `paused_`. It is held while sending, so that a pause and its end arrive in order. The peer's `send_lock`
    // is taken under it, and EndpointTable's mutex if the peer is not yet connected.
    std::mutex mutex_;
    std::set<std::pair<std::uint64_t, int>> paused_;  // mailbox id and rank
    std::atomic<bool> has_paused_ = false;
};

}  // namespace tenon::base
