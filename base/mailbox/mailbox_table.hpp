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

struct MailboxState {
    MailboxState(MailboxContext& context, std::shared_ptr<TeamEpoch> its_circle, Batcher& batcher, Creditor& creditor,
                 std::uint64_t its_id, std::unique_ptr<detail::MessageSink> sink, bool has_lengths, const void* thread)
        : id(its_id),
          team_epoch(std::move(its_circle)),
          outbox(context, *team_epoch, batcher, id, has_lengths),
          inbox(context, *team_epoch, creditor, id, std::move(sink), thread) {}

    const std::uint64_t id;
    const std::shared_ptr<TeamEpoch> team_epoch;
    Outbox outbox;
    Inbox inbox;
    bool is_listed = false;             ///< among those with queued packets; under the post office's lock
    std::atomic<bool> is_over = false;  ///< every rank has let go of it
};

/// Moves the job's packets, and hands them to their mailboxes.
class MailboxTable final : public MessageProgress {
public:
    MailboxTable(EndpointTable& endpoints, AmDispatcher& am_dispatcher, Engine& engine,
                 const params::Registry& parameters);
    MailboxTable(const MailboxTable&) = delete;
    MailboxTable& operator=(const MailboxTable&) = delete;
    ~MailboxTable() = default;

    bool poll(unsigned looks) override;
    bool receive_packets() override;
    void receive_one(Interceptor interceptor) override;
    void end_streams() noexcept override;
    Ticker::Need tick() override;
    void halt() noexcept override;

    /// As `poll`, but it runs only that mailbox's handler.
    bool poll_only(MailboxState& mailbox);

    void flush_batches() { batcher_.ship_all(); }
    [[nodiscard]] bool has_backlog() const { return context_.stalled_channels != 0; }

    /// A mailbox's life. It handles messages once added, and drops them once closed.
    MailboxState& add(std::shared_ptr<TeamEpoch> team_epoch, std::uint64_t id,
                      std::unique_ptr<detail::MessageSink> sink, bool has_lengths, bool any_thread);

    /// One of the runtime's own, which any thread serves, and which no team's seal holds up.
    template <class Sequence, class Handler>
    MailboxState& add_own(Group world, std::uint64_t id, Handler handler) {
        return add(std::make_shared<TeamEpoch>(std::move(world)), id,
                   std::make_unique<detail::SequenceSink<Sequence, Handler>>(std::move(handler)), true, true);
    }

    void close(MailboxState& mailbox);

    /// The program's.
    void close_all();

    /// Takes no lock. A later poll frees the mailbox.
    void retire(MailboxState& mailbox);

    [[nodiscard]] bool has_unhandled(MailboxState& mailbox);

    struct Tally {
        std::uint64_t sent = 0;
        std::uint64_t handled = 0;
    };

    /// Of all mailboxes that there have been, in the units of Outbox::posted.
    [[nodiscard]] Tally tally();

    /// Packets that faster ranks have sent in the next epoch are held back until this call.
    void begin_next_epoch(TeamEpoch& team_epoch);

private:
    using Mailboxes = std::vector<std::shared_ptr<MailboxState>>;

    [[nodiscard]] bool has_unsent() const {
        return has_backlog() || context_.am_dispatcher.has_queued() || creditor_.has_paused();
    }

    void close_own_batches();

    // Under the lock:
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
    utils::SpinLock lock_;  // also makes receiving serial; taken before any other
    std::unordered_map<std::uint64_t, std::shared_ptr<MailboxState>> mailboxes_;
    MailboxState* last_addressed_ = nullptr;
    std::vector<MailboxState*> with_packets_;
    std::atomic<int> retired_ = 0;
    std::uint64_t last_reported_ = 0;
    Tally tally_of_retired_;
};

}  // namespace tenon::base
