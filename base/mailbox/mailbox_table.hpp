#pragma once

#include "base/mailbox/inbox.hpp"
#include "base/mailbox/outbox.hpp"
#include "base/p2p/receive_loop.hpp"
#include "mca_params/registry.hpp"

#include <algorithm>
#include <atomic>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace tenon::base {

/// One mailbox on this rank.
struct MailboxState {
    MailboxState(MailboxContext& context, std::shared_ptr<TeamEpoch> its_team_epoch, std::uint64_t its_id,
                 std::unique_ptr<detail::MessageSink> sink, bool has_lengths, const void* thread)
        : id(its_id),
          team_epoch(std::move(its_team_epoch)),
          outbox(context, *team_epoch, id, has_lengths),
          inbox(context, *team_epoch, id, std::move(sink), thread) {}

    const std::uint64_t id;
    const std::shared_ptr<TeamEpoch> team_epoch;
    Outbox outbox;
    Inbox inbox;
    bool is_listed = false;                ///< whether it is in `with_packets_`; guarded by the ReceiveLoop's lock
    std::atomic<bool> is_retired = false;  ///< every rank has destroyed the mailbox, so this state may be freed
};

/// This rank's mailboxes, and the ReceiveLoop that hands them their packets.
class MailboxTable {
public:
    MailboxTable(AmDispatcher& am_dispatcher, Rendezvous& rendezvous, TwoSided& two_sided, Engine& engine, int rank,
                 const params::Registry& parameters);
    MailboxTable(const MailboxTable&) = delete;
    MailboxTable& operator=(const MailboxTable&) = delete;
    ~MailboxTable();

    /// Polls, and runs only those mailboxes' handlers.
    bool poll_only(std::initializer_list<MailboxState*> mailboxes);

    void flush_batches() { context_.am_dispatcher.aggregator().flush_all(); }
    [[nodiscard]] bool has_backlog() const { return !context_.stalled_queues.empty(); }

    /// A mailbox goes through `add`, `close` and `retire`. It handles messages once added, and drops them once closed.
    MailboxState& add(std::shared_ptr<TeamEpoch> team_epoch, std::uint64_t id,
                      std::unique_ptr<detail::MessageSink> sink, bool has_lengths, bool any_thread);

    /// Adds one of the runtime's own mailboxes. Any thread may run its handler, and no team's epoch fence delays it.
    template <class Sequence, class Handler>
    MailboxState& add_own(Group world, std::uint64_t id, Handler handler) {
        return add(std::make_shared<TeamEpoch>(std::move(world)), id,
                   std::make_unique<detail::SequenceSink<Sequence, Handler>>(std::move(handler)), true, true);
    }

    void close(MailboxState& mailbox);

    /// Closes the program's mailboxes, but not the runtime's own.
    void close_all();

    /// Call it when every rank has closed the mailbox. It takes no lock, and a later poll frees the state.
    void retire(MailboxState& mailbox);

    [[nodiscard]] bool has_unhandled(MailboxState& mailbox);

    struct Tally {
        std::uint64_t sent = 0;
        std::uint64_t handled = 0;
    };

    /// The totals over all mailboxes, including the retired ones, in the units of Outbox::posted.
    [[nodiscard]] Tally tally();

    /// Advances the team's epoch, and releases the packets that faster ranks have already sent in the new one.
    void begin_next_epoch(TeamEpoch& team_epoch);

private:
    using Mailboxes = std::vector<std::shared_ptr<MailboxState>>;

    // What the ReceiveLoop calls. It holds its lock, except for `handle` and `has_unsent`.
    friend class ReceiveLoop<MailboxTable>;
    using Immediate = ImmediateMessage<Inbox>;

    /// Queues the packet, or puts it into `immediate` if that is not null.
    void deliver(const Packet& packet, Immediate* immediate);
    static void handle(const Immediate& immediate) {
        immediate.inbox->handle_immediate(immediate.source, {immediate.bytes.data(), immediate.size});
    }

    /// Whether `handle_queued` and `send_queued` have nothing to do.
    [[nodiscard]] bool is_quiet() const {
        return with_packets_.empty() && !has_unsent() && retired_.load(std::memory_order_relaxed) == 0;
    }

    [[nodiscard]] bool has_messages_for(const void* thread) const {
        return std::ranges::any_of(with_packets_,
                                   [&](const MailboxState* one) { return one->inbox.thread() == thread; });
    }

    /// Releases the lock, and runs one mailbox's handler. Returns false if none was due.
    bool handle_queued(std::unique_lock<utils::SpinLock>& lock);

    [[nodiscard]] bool has_unsent() const { return has_backlog() || !context_.congested.empty(); }
    bool send_queued();

    // The caller holds `lock_`:
    void queue(const Packet& packet);
    void report_late(const Packet& packet);
    void list_if_queued(MailboxState& mailbox);
    MailboxState* claim();
    Mailboxes take_retired();

    MailboxContext context_;
    ReceiveLoop<MailboxTable> receive_loop_;

    // The ReceiveLoop's lock guards the members below and each Inbox's queues. FlowControl's mutex, an Outbox's mutex
    // and a peer's `send_lock` are taken under it.
    utils::SpinLock& lock_ = receive_loop_.lock();
    std::unordered_map<std::uint64_t, std::shared_ptr<MailboxState>> mailboxes_;
    MailboxState* last_addressed_ = nullptr;   // caches the last lookup in `mailboxes_`
    std::vector<MailboxState*> with_packets_;  // the mailboxes that have packets queued
    std::atomic<int> retired_ = 0;             // retired and not yet freed; written without the lock
    std::uint64_t last_reported_ = 0;          // the last mailbox for which dropped messages were reported
    Tally tally_of_retired_;
};

}  // namespace tenon::base
