#pragma once

#include "base/mailbox/mailbox_context.hpp"

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <utility>

namespace tenon::base {

/// Returns credit to senders.
///
/// A handler's sends never block, so a handler that relays to a slow rank piles up a backlog. Holding credit back would
/// deadlock two ranks whose handlers send to each other. Instead the credit asks the sender to pause, which holds up
/// only its sends outside handlers, and the backlog drains without those.
class Creditor {
public:
    explicit Creditor(MailboxContext& context) : context_(context) {}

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
    std::mutex mutex_;  // held while sending, so that a pause never overtakes its end
    std::set<std::pair<std::uint64_t, int>> paused_;
    std::atomic<bool> has_paused_ = false;
};

}  // namespace tenon::base
