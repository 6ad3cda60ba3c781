#pragma once

#include "base/mailbox/inbox.hpp"
#include "base/mailbox/outbox.hpp"
#include "mca_params/registry.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace tenon::base {

/// One mailbox on this rank.
struct MailboxState {
    MailboxState(MailboxContext& context, std::shared_ptr<TeamEpoch> its_team_epoch, Batcher& batcher,
                 Creditor& creditor, std::uint64_t its_id, std::unique_ptr<detail::MessageSink> sink, bool has_lengths,
                 const void* thread)
        : id(its_id),
          team_epoch(std::move(its_team_epoch)),
          outbox(context, *team_epoch, batcher, id, has_lengths),
          inbox(context, *team_epoch, creditor, id, std::move(sink), thread) {}

    const std::uint64_t id;
    const std::shared_ptr<TeamEpoch> team_epoch;
    Outbox outbox;
    Inbox inbox;
    bool is_listed = false;                ///< whether it is in `with_packets_`; guarded by MailboxTable's lock
    std::atomic<bool> is_retired = false;  ///< every rank has destroyed the mailbox, so this state may be freed
};

/// The receive loop of this rank, and the table of its mailboxes. Every incoming packet is received here, including
/// those that AmDispatcher passes on to other layers. It also retries the sends that are queued.
class MailboxTable final : public MessageProgress {
public:
    MailboxTable(EndpointTable& endpoints, AmDispatcher& am_dispatcher, Engine& engine,
                 const params::Registry& parameters);
    MailboxTable(const MailboxTable&) = delete;
    MailboxTable& operator=(const MailboxTable&) = delete;
    ~MailboxTable() = default;

    bool poll(unsigned attempts) override;
    bool receive_packets() override;
    void receive_one(Interceptor interceptor) override;
    void end_streams() noexcept override;
    Ticker::Need tick() override;
    void halt() noexcept override;

    /// As `poll`, but it runs only that mailbox's handler.
    bool poll_only(MailboxState& mailbox);

    void flush_batches() { batcher_.ship_all(); }
    [[nodiscard]] bool has_backlog() const { return context_.stalled_channels != 0; }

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

    [[nodiscard]] bool has_unsent() const {
        return has_backlog() || context_.am_dispatcher.has_queued() || creditor_.has_paused();
    }

    void close_own_batches();

    // The caller holds `lock_`:
    bool serve_queues(std::unique_lock<utils::SpinLock>& lock);
    bool move_packets();
    bool move_backlog();
    void deliver(const Packet& packet);
    void report_late(const Packet& packet);
    void list_if_queued(MailboxState& mailbox);
    MailboxState* claim();
    Mailboxes take_retired();

    MailboxContext context_;
    Batcher batcher_;
    Creditor creditor_;

    // Guards the members below and each Inbox's queues, and lets only one thread receive at a time. Polls only try to
    // take it, and return if it is busy. It is released before a mailbox handler runs.
    //
    // Taken under it: Creditor's mutex, a peer's `send_lock`, and whatever AmDispatcher's receivers take, which
    // includes the locks of TeamDispatcher, RemoteMemory, AmRmaOrigin and AmRmaTarget. A team's lock may be held when a
    // poll tries this one.
    utils::SpinLock lock_;
    std::unordered_map<std::uint64_t, std::shared_ptr<MailboxState>> mailboxes_;
    MailboxState* last_addressed_ = nullptr;   // caches the last lookup in `mailboxes_`
    std::vector<MailboxState*> with_packets_;  // the mailboxes that have packets queued
    std::atomic<int> retired_ = 0;             // retired and not yet freed; written without the lock
    std::uint64_t last_reported_ = 0;          // the last mailbox for which dropped messages were reported
    Tally tally_of_retired_;
};

}  // namespace tenon::base
