#include "base/messages/post_office.hpp"

#include <algorithm>
#include <mutex>
#include <thread>

namespace tenon::base {

PostOffice::PostOffice(Peers& peers, Messenger& messenger, Engine& engine, const params::Registry& parameters)
    : postage_{.peers = peers,
               .messenger = messenger,
               .engine = engine,
               .batch_size = std::min(parameters["mailbox_batch_size"].size(), peers.largest_message()),
               .window = parameters["mailbox_window"].size(),
               .single_copy_size = parameters["mailbox_single_copy_size"].size(),
               .poll_on_send = parameters["mailbox_poll_on_send"].boolean()},
      batcher_(engine),
      creditor_(postage_) {
    engine.attach(*this);
}

bool PostOffice::poll() {
    ThreadState& thread = this_thread;
    ++thread.polls;
    if (thread.open_batches != 0) [[unlikely]]
        batcher_.close_own();

    std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return false;
    const bool moved = move_packets();
    MailboxState* claimed = thread.in_handler || with_packets_.empty() ? nullptr : claim();
    if (claimed == nullptr && retired_.load(std::memory_order_relaxed) != 0) [[unlikely]] {
        const Mailboxes retired = take_retired();
        lock.unlock();  // before their handlers are destroyed
    } else {
        lock.unlock();
    }

    if (claimed != nullptr) {
        claimed->inbox.handle_claimed();
        if (thread.open_batches != 0) batcher_.close_own();
    } else if (!moved) {
        return false;
    }
    postage_.engine.wake();  // what has arrived, or been handled, may be what another thread waits for
    return true;
}

Ticker::Need PostOffice::tick() {
    const Ticker::Need for_batches = batcher_.tick();
    const auto is_stuck = [this] { return has_backlog() || postage_.messenger.has_queued() || creditor_.has_paused(); };
    if (is_stuck() && !postage_.engine.has_failure()) {
        if (const std::unique_lock lock(lock_, std::try_to_lock); lock && move_packets()) postage_.engine.wake();
        return Ticker::Need::every_tick;
    }
    return for_batches;
}

bool PostOffice::move_packets() {
    const bool received = postage_.messenger.receive([this](const Packet& packet) { deliver(packet); });
    const bool has_waiting = postage_.stalled_channels.load(std::memory_order_relaxed) != 0 ||
                             postage_.messenger.has_queued() || creditor_.has_paused();
    return (has_waiting && move_backlog()) || received;
}

bool PostOffice::move_backlog() {
    bool moved = postage_.messenger.send_queued();
    for (auto next = mailboxes_.begin(); next != mailboxes_.end() && has_backlog(); ++next) {
        moved |= next->second->outbox.pump();
    }
    if (creditor_.has_paused()) creditor_.resume_if_drained();
    return moved;
}

void PostOffice::deliver(const Packet& packet) {
    if (last_addressed_ == nullptr || last_addressed_->id != packet.label.id) [[unlikely]] {
        const auto found = mailboxes_.find(packet.label.id);
        if (found == mailboxes_.end()) {
            // It was on its way when the last rank let go, so nobody waits for an answer.
            if (packet.label.kind < PacketKind::answer) report_late(packet);
            return;
        }
        last_addressed_ = found->second.get();
    }
    MailboxState& mailbox = *last_addressed_;
    if (packet.label.kind >= PacketKind::answer) [[unlikely]] {
        mailbox.outbox.hear(packet);
    } else {
        mailbox.inbox.push(packet);
        list_if_queued(mailbox);
    }
}

void PostOffice::report_late(const Packet& packet) {
    if (std::exchange(last_reported_, packet.label.id) != packet.label.id) report_dropped_messages(packet.source);
}

void PostOffice::list_if_queued(MailboxState& mailbox) {
    if (mailbox.is_listed || !mailbox.inbox.has_queued()) return;
    with_packets_.push_back(&mailbox);
    mailbox.is_listed = true;
}

MailboxState* PostOffice::claim() {
    for (auto next = with_packets_.begin(); next != with_packets_.end(); ++next) {
        MailboxState* mailbox = *next;
        if (!mailbox->inbox.try_claim()) continue;
        with_packets_.erase(next);
        mailbox->is_listed = false;
        return mailbox;
    }
    return nullptr;
}

PostOffice::Mailboxes PostOffice::take_retired() {
    Mailboxes retired;
    for (auto next = mailboxes_.begin(); next != mailboxes_.end();) {
        const MailboxState& mailbox = *next->second;
        if (mailbox.is_over && !mailbox.is_listed && !mailbox.inbox.is_claimed()) {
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

MailboxState& PostOffice::add(std::uint64_t id, std::unique_ptr<detail::MessageSink> sink, bool has_lengths,
                              bool any_thread) {
    const auto mailbox = std::make_shared<MailboxState>(postage_, batcher_, creditor_, id, std::move(sink), has_lengths,
                                                        any_thread ? nullptr : thread_identity());
    const std::scoped_lock lock(lock_);
    mailboxes_.emplace(id, mailbox);
    return *mailbox;
}

void PostOffice::open(MailboxState& mailbox) {
    const std::scoped_lock lock(lock_);
    mailbox.inbox.open();
}

void PostOffice::close(MailboxState& mailbox) {
    std::unique_lock lock(lock_);
    mailbox.inbox.close();
    list_if_queued(mailbox);
    std::unique_ptr<detail::MessageSink> handler;
    // A handler that destroys its own mailbox is still running, and goes when the mailbox is retired.
    if (!mailbox.inbox.is_claimed_here()) {
        while (mailbox.inbox.is_claimed()) {
            lock.unlock();
            std::this_thread::yield();
            lock.lock();
        }
        handler = mailbox.inbox.take_handler();
    }
    lock.unlock();
    mailbox.outbox.close_batches();
}

void PostOffice::close_all() {
    Mailboxes all;
    {
        const std::scoped_lock lock(lock_);
        for (const auto& [id, mailbox] : mailboxes_) all.push_back(mailbox);
    }
    for (const auto& mailbox : all) close(*mailbox);
}

void PostOffice::retire(MailboxState& mailbox) {
    ++retired_;
    mailbox.is_over = true;
}

bool PostOffice::has_unhandled(MailboxState& mailbox) {
    const std::scoped_lock lock(lock_);
    return mailbox.inbox.has_queued() || mailbox.inbox.is_claimed();
}

void PostOffice::end_drain(MailboxState& mailbox) {
    const std::scoped_lock lock(lock_);
    mailbox.outbox.begin_epoch(mailbox.inbox.begin_next_epoch());
    list_if_queued(mailbox);
    postage_.engine.wake();
}

}  // namespace tenon::base
