#include "base/messages/post_office.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <thread>

namespace tenon::base {
namespace {

constexpr std::size_t largest_alone = 512;
constexpr int most_at_once = 64;  // packets, so that a poll ends even while they keep coming

void add_to(PostOffice::Tally& tally, const MailboxState& mailbox) {
    tally.sent += mailbox.outbox.posted();
    tally.handled += mailbox.inbox.handled();
}

bool has_own_batches() { return this_thread.open_batches != 0 || this_thread.has_gathered_writes; }

}  // namespace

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

// A lone message is the one whose latency shows, so it has a way through with no queue and few calls.
[[gnu::flatten]] bool PostOffice::poll(unsigned looks) {
    ThreadState& thread = this_thread;
    ++thread.polls;
    if (has_own_batches()) [[unlikely]]
        close_own_batches();

    std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return false;
    const bool is_quiet = with_packets_.empty() && !has_unsent() && retired_.load(std::memory_order_relaxed) == 0;

    Inbox* inbox = nullptr;
    int source = 0;
    std::array<std::byte, largest_alone> copy;
    std::size_t size = 0;
    const bool received = postage_.messenger.receive_one(is_quiet ? looks : 1, [&](const Packet& packet) {
        if (is_quiet && !thread.in_handler && last_addressed_ != nullptr && last_addressed_->id == packet.label.id &&
            packet.payload.size() <= largest_alone && last_addressed_->inbox.try_claim_alone(packet)) [[likely]] {
            inbox = &last_addressed_->inbox;
            source = last_addressed_->circle->members.from_world(packet.source);
            size = packet.payload.size();
            utils::copy_bytes(copy.data(), packet.payload);
        } else {
            deliver(packet);
        }
    });
    if (inbox != nullptr) {
        lock.unlock();
        inbox->handle_alone(source, {copy.data(), size});
    } else if ((is_quiet && !received) || !(serve_queues(lock) || received)) {
        return false;
    }
    if (has_own_batches()) [[unlikely]]
        close_own_batches();
    postage_.engine.wake();  // what has arrived, or been handled, may be what another thread waits for
    return true;
}

[[gnu::noinline]] bool PostOffice::serve_queues(std::unique_lock<utils::SpinLock>& lock) {
    const bool moved = move_packets();
    MailboxState* claimed = this_thread.in_handler ? nullptr : claim();
    const Mailboxes retired = retired_.load(std::memory_order_relaxed) != 0 ? take_retired() : Mailboxes();
    lock.unlock();  // before any handler is run or destroyed
    if (claimed != nullptr) claimed->inbox.handle_claimed();
    return moved || claimed != nullptr;
}

bool PostOffice::poll_only(MailboxState& mailbox) {
    rest();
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
    if (moved || is_claimed) postage_.engine.wake();
    return moved || is_claimed;
}

void PostOffice::rest() noexcept {
    ++this_thread.polls;
    try {
        if (has_own_batches()) close_own_batches();
    } catch (...) {
        postage_.engine.defer(std::current_exception(), nullptr);
    }
}

[[gnu::noinline]] void PostOffice::close_own_batches() {
    batcher_.close_own();
    if (std::exchange(this_thread.has_gathered_writes, false)) postage_.engine.ship_writes();
}

void PostOffice::halt() noexcept {
    for (const auto& transport : postage_.peers.transports()) transport->halt();
}

bool PostOffice::collect() {
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock || !move_packets()) return false;
    postage_.engine.wake();
    return true;
}

[[gnu::flatten]] void PostOffice::collect_one(Interceptor interceptor) {
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock) return;
    Messenger& messenger = postage_.messenger;
    const bool received = messenger.take_one(1, [&](const Packet& packet) {
        if (!interceptor(packet)) messenger.sort(packet, [this](const Packet& letter) { deliver(letter); });
    });
    if ((has_unsent() && move_backlog()) || received) postage_.engine.wake();
}

Ticker::Need PostOffice::tick() {
    const Ticker::Need for_batches = batcher_.tick();
    if (has_unsent() && !postage_.engine.has_failure()) {
        collect();
        return Ticker::Need::every_tick;
    }
    return for_batches;
}

bool PostOffice::move_packets() {
    int received = 0;
    const auto to_mailbox = [this](const Packet& packet) { deliver(packet); };
    while (received < most_at_once && postage_.messenger.receive_one(1, to_mailbox)) ++received;
    return (has_unsent() && move_backlog()) || received != 0;
}

[[gnu::noinline]] bool PostOffice::move_backlog() {
    bool moved = postage_.messenger.send_queued();
    for (auto next = mailboxes_.begin(); next != mailboxes_.end() && has_backlog(); ++next) {
        moved |= next->second->outbox.pump();
    }
    if (creditor_.has_paused()) creditor_.resume_if_drained();
    return moved;
}

[[gnu::noinline]] void PostOffice::deliver(const Packet& packet) {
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
    const Packet in_team{mailbox.circle->members.from_world(packet.source), packet.label, packet.payload};
    if (packet.label.kind >= PacketKind::answer) [[unlikely]] {
        mailbox.outbox.hear(in_team);
    } else {
        mailbox.inbox.push(in_team);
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

MailboxState& PostOffice::add(std::shared_ptr<Circle> circle, std::uint64_t id,
                              std::unique_ptr<detail::MessageSink> sink, bool has_lengths, bool any_thread) {
    const auto mailbox =
        std::make_shared<MailboxState>(postage_, std::move(circle), batcher_, creditor_, id, std::move(sink),
                                       has_lengths, any_thread ? nullptr : thread_identity());
    const std::scoped_lock lock(lock_);
    mailboxes_.emplace(id, mailbox);
    return *mailbox;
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
    mailbox.outbox.close();
}

void PostOffice::close_all() {
    Mailboxes all;
    {
        const std::scoped_lock lock(lock_);
        for (const auto& [id, mailbox] : mailboxes_) {
            if (id >= Label::reserved_ids) all.push_back(mailbox);
        }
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

PostOffice::Tally PostOffice::tally() {
    const std::scoped_lock lock(lock_);
    Tally total = tally_of_retired_;
    for (const auto& [id, mailbox] : mailboxes_) add_to(total, *mailbox);
    return total;
}

void PostOffice::begin_next_epoch(Circle& circle) {
    const std::scoped_lock lock(lock_);
    ++circle.epoch;
    for (const auto& [id, mailbox] : mailboxes_) {
        if (mailbox->circle.get() != &circle) continue;
        mailbox->inbox.release_early();
        list_if_queued(*mailbox);
    }
    postage_.engine.wake();
}

}  // namespace tenon::base
