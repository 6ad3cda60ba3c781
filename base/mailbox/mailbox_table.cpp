#include "base/mailbox/mailbox_table.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <thread>

namespace tenon::base {
namespace {

constexpr std::size_t largest_immediate = 512;  // bytes; the largest message that is handled without being queued
constexpr int most_at_once = 64;                // packets per poll, so that a poll ends even while they keep coming

void add_to(MailboxTable::Tally& tally, const MailboxState& mailbox) {
    tally.sent += mailbox.outbox.posted();
    tally.handled += mailbox.inbox.handled();
}

bool has_own_batches() { return this_thread.open_batches != 0 || this_thread.has_batched_writes; }

}  // namespace

MailboxTable::MailboxTable(EndpointTable& endpoints, AmDispatcher& am_dispatcher, Engine& engine,
                           const params::Registry& parameters)
    : context_{.endpoints = endpoints,
               .am_dispatcher = am_dispatcher,
               .engine = engine,
               .batch_size = std::min(parameters["mailbox_batch_size"].size(), endpoints.largest_message()),
               .window = parameters["mailbox_window"].size(),
               .single_copy_size = parameters["mailbox_single_copy_size"].size(),
               .poll_on_send = parameters["mailbox_poll_on_send"].boolean()},
      batcher_(engine),
      creditor_(context_) {
    engine.attach(*this);
}

// Latency matters most for a small message that arrives when nothing else is pending. Such a message is copied to the
// stack and handled at once, without going through the inbox's queue.
[[gnu::flatten]] bool MailboxTable::poll(unsigned attempts) {
    ThreadState& thread = this_thread;
    ++thread.polls;
    if (has_own_batches()) [[unlikely]]
        close_own_batches();

    std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return false;
    const bool is_quiet = with_packets_.empty() && !has_unsent() && retired_.load(std::memory_order_relaxed) == 0;

    Inbox* inbox = nullptr;
    int source = 0;
    std::array<std::byte, largest_immediate> copy;
    std::size_t size = 0;
    const bool received = context_.am_dispatcher.receive_one(is_quiet ? attempts : 1, [&](const Packet& packet) {
        if (is_quiet && !thread.in_handler && last_addressed_ != nullptr && last_addressed_->id == packet.wire_tag.id &&
            packet.payload.size() <= largest_immediate && last_addressed_->inbox.try_claim_immediate(packet))
            [[likely]] {
            inbox = &last_addressed_->inbox;
            source = last_addressed_->team_epoch->group.from_world(packet.source);
            size = packet.payload.size();
            utils::copy_bytes(copy.data(), packet.payload);
        } else {
            deliver(packet);
        }
    });
    if (inbox != nullptr) {
        lock.unlock();
        inbox->handle_immediate(source, {copy.data(), size});
    } else if ((is_quiet && !received) || !(serve_queues(lock) || received)) {
        return false;
    }
    if (has_own_batches()) [[unlikely]]
        close_own_batches();
    context_.engine.wake();  // what has arrived, or been handled, may be what another thread waits for
    return true;
}

[[gnu::noinline]] bool MailboxTable::serve_queues(std::unique_lock<utils::SpinLock>& lock) {
    const bool moved = move_packets();
    MailboxState* claimed = this_thread.in_handler ? nullptr : claim();
    const Mailboxes retired = retired_.load(std::memory_order_relaxed) != 0 ? take_retired() : Mailboxes();
    lock.unlock();  // before any handler is run or destroyed
    if (claimed != nullptr) claimed->inbox.handle_claimed();
    return moved || claimed != nullptr;
}

bool MailboxTable::poll_only(MailboxState& mailbox) {
    end_streams();
    std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return false;
    const bool moved = move_packets();
    const bool is_claimed = !this_thread.in_handler && mailbox.is_listed && mailbox.inbox.try_claim();
    if (is_claimed) {
        std::erase(with_packets_, &mailbox);
        mailbox.is_listed = false;
    }
    lock.unlock();
    if (is_claimed) mailbox.inbox.handle_claimed();
    if (moved || is_claimed) context_.engine.wake();
    return moved || is_claimed;
}

void MailboxTable::end_streams() noexcept {
    ++this_thread.polls;
    try {
        if (has_own_batches()) close_own_batches();
    } catch (...) {
        context_.engine.defer(std::current_exception(), nullptr);
    }
}

[[gnu::noinline]] void MailboxTable::close_own_batches() {
    batcher_.close_own();
    if (std::exchange(this_thread.has_batched_writes, false)) context_.engine.flush_write_batches();
}

void MailboxTable::halt() noexcept {
    for (const auto& transport : context_.endpoints.transports()) transport->halt();
}

bool MailboxTable::receive_packets() {
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock || !move_packets()) return false;
    context_.engine.wake();
    return true;
}

[[gnu::flatten]] void MailboxTable::receive_one(Interceptor interceptor) {
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return;
    AmDispatcher& am_dispatcher = context_.am_dispatcher;
    const bool received = am_dispatcher.take_one(1, [&](const Packet& packet) {
        if (!interceptor(packet))
            am_dispatcher.demultiplex(packet, [this](const Packet& for_mailbox) { deliver(for_mailbox); });
    });
    if ((has_unsent() && move_backlog()) || received) context_.engine.wake();
}

Ticker::Need MailboxTable::tick() {
    const Ticker::Need for_batches = batcher_.tick();
    if (has_unsent() && !context_.engine.has_failure()) {
        receive_packets();
        return Ticker::Need::every_tick;
    }
    return for_batches;
}

bool MailboxTable::move_packets() {
    int received = 0;
    const auto to_mailbox = [this](const Packet& packet) { deliver(packet); };
    while (received < most_at_once && context_.am_dispatcher.receive_one(1, to_mailbox)) ++received;
    return (has_unsent() && move_backlog()) || received != 0;
}

[[gnu::noinline]] bool MailboxTable::move_backlog() {
    bool moved = context_.am_dispatcher.send_queued();
    for (auto next = mailboxes_.begin(); next != mailboxes_.end() && has_backlog(); ++next) {
        moved |= next->second->outbox.pump();
    }
    if (creditor_.has_paused()) creditor_.resume_if_drained();
    return moved;
}

[[gnu::noinline]] void MailboxTable::deliver(const Packet& packet) {
    if (last_addressed_ == nullptr || last_addressed_->id != packet.wire_tag.id) [[unlikely]] {
        const auto found = mailboxes_.find(packet.wire_tag.id);
        if (found == mailboxes_.end()) {
            // The packet was in flight when the last rank destroyed the mailbox, so its sender waits for no reply.
            if (packet.wire_tag.kind < PacketKind::ack) report_late(packet);
            return;
        }
        last_addressed_ = found->second.get();
    }
    MailboxState& mailbox = *last_addressed_;
    const Packet in_team{mailbox.team_epoch->group.from_world(packet.source), packet.wire_tag, packet.payload};
    if (packet.wire_tag.kind >= PacketKind::ack) [[unlikely]] {
        mailbox.outbox.on_packet(in_team);
    } else {
        mailbox.inbox.push(in_team);
        list_if_queued(mailbox);
    }
}

void MailboxTable::report_late(const Packet& packet) {
    if (std::exchange(last_reported_, packet.wire_tag.id) != packet.wire_tag.id) report_dropped_messages(packet.source);
}

void MailboxTable::list_if_queued(MailboxState& mailbox) {
    if (mailbox.is_listed || !mailbox.inbox.has_queued()) return;
    with_packets_.push_back(&mailbox);
    mailbox.is_listed = true;
}

MailboxState* MailboxTable::claim() {
    for (auto next = with_packets_.begin(); next != with_packets_.end(); ++next) {
        MailboxState* mailbox = *next;
        if (!mailbox->inbox.try_claim()) continue;
        with_packets_.erase(next);
        mailbox->is_listed = false;
        return mailbox;
    }
    return nullptr;
}

MailboxTable::Mailboxes MailboxTable::take_retired() {
    Mailboxes retired;
    for (auto next = mailboxes_.begin(); next != mailboxes_.end();) {
        const MailboxState& mailbox = *next->second;
        if (mailbox.is_retired && !mailbox.is_listed && !mailbox.inbox.is_claimed()) {
            add_to(tally_of_retired_, mailbox);
            retired.push_back(std::move(next->second));
            next = mailboxes_.erase(next);
            --retired_;
        } else {
            ++next;
        }
    }
    last_addressed_ = nullptr;
    return retired;
}

MailboxState& MailboxTable::add(std::shared_ptr<TeamEpoch> team_epoch, std::uint64_t id,
                                std::unique_ptr<detail::MessageSink> sink, bool has_lengths, bool any_thread) {
    const auto mailbox =
        std::make_shared<MailboxState>(context_, std::move(team_epoch), batcher_, creditor_, id, std::move(sink),
                                       has_lengths, any_thread ? nullptr : thread_identity());
    const std::scoped_lock lock(lock_);
    mailboxes_.emplace(id, mailbox);
    return *mailbox;
}

void MailboxTable::close(MailboxState& mailbox) {
    std::unique_lock lock(lock_);
    mailbox.inbox.close();
    list_if_queued(mailbox);
    std::unique_ptr<detail::MessageSink> handler;
    // A handler that destroys its own mailbox is still running. It is destroyed later, when the mailbox is retired.
    if (!mailbox.inbox.is_claimed_here()) {
        while (mailbox.inbox.is_claimed()) {
            lock.unlock();
            std::this_thread::yield();
            lock.lock();
        }
        handler = mailbox.inbox.take_handler();
    }
    lock.unlock();
    mailbox.outbox.close();
}

void MailboxTable::close_all() {
    Mailboxes all;
    {
        const std::scoped_lock lock(lock_);
        for (const auto& [id, mailbox] : mailboxes_) {
            if (id >= WireTag::reserved_ids) all.push_back(mailbox);
        }
    }
    for (const auto& mailbox : all) close(*mailbox);
}

void MailboxTable::retire(MailboxState& mailbox) {
    ++retired_;
    mailbox.is_retired = true;
}

bool MailboxTable::has_unhandled(MailboxState& mailbox) {
    const std::scoped_lock lock(lock_);
    return mailbox.inbox.has_queued() || mailbox.inbox.is_claimed();
}

MailboxTable::Tally MailboxTable::tally() {
    const std::scoped_lock lock(lock_);
    Tally total = tally_of_retired_;
    for (const auto& [id, mailbox] : mailboxes_) add_to(total, *mailbox);
    return total;
}

void MailboxTable::begin_next_epoch(TeamEpoch& team_epoch) {
    const std::scoped_lock lock(lock_);
    ++team_epoch.epoch;
    for (const auto& [id, mailbox] : mailboxes_) {
        if (mailbox->team_epoch.get() != &team_epoch) continue;
        mailbox->inbox.release_early();
        list_if_queued(*mailbox);
    }
    context_.engine.wake();
}

}  // namespace tenon::base
