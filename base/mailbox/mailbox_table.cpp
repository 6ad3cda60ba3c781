#include "base/mailbox/mailbox_table.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <thread>

namespace tenon::base {
namespace {

void add_to(MailboxTable::Tally& tally, MailboxState& mailbox) {
    tally.sent += mailbox.outbox.posted();
    tally.handled += mailbox.inbox.handled();
}

}  // namespace

MailboxTable::MailboxTable(AmDispatcher& am_dispatcher, Rendezvous& rendezvous, TwoSided& two_sided, Engine& engine,
                           int rank, const params::Registry& parameters)
    : context_{.endpoints = am_dispatcher.endpoints(),
               .am_dispatcher = am_dispatcher,
               .rendezvous = rendezvous,
               .engine = engine,
               .rank = rank,
               .batch_size =
                   std::min(parameters["mailbox_batch_size"].size(), am_dispatcher.endpoints().largest_message()),
               .window = parameters["mailbox_window"].size(),
               .single_copy_size = parameters["mailbox_single_copy_size"].size(),
               .poll_on_send = parameters["mailbox_poll_on_send"].boolean()},
      receive_loop_(am_dispatcher, rendezvous, two_sided, engine, *this) {}

MailboxTable::~MailboxTable() = default;

void MailboxTable::deliver(const Packet& packet, Immediate* immediate) {
    if (immediate == nullptr || last_addressed_ == nullptr || last_addressed_->id != packet.wire_tag.id ||
        packet.payload.size() > immediate->bytes.size()) [[unlikely]] {
        return queue(packet);
    }
    immediate->source = last_addressed_->team_epoch->group.from_world(packet.source);
    if (immediate->source < 0 || !last_addressed_->inbox.try_claim_immediate(packet)) [[unlikely]]
        return queue(packet);
    immediate->inbox = &last_addressed_->inbox;
    immediate->size = packet.payload.size();
    utils::copy_bytes(immediate->bytes.data(), packet.payload);
}

bool MailboxTable::handle_queued(std::unique_lock<utils::SpinLock>& lock) {
    MailboxState* claimed = this_thread.in_handler ? nullptr : claim();
    const Mailboxes retired = retired_.load(std::memory_order_relaxed) != 0 ? take_retired() : Mailboxes();
    lock.unlock();  // before any handler is run or destroyed
    if (claimed != nullptr) claimed->inbox.handle_claimed();
    return claimed != nullptr;
}

bool MailboxTable::send_queued() {
    const bool moved = context_.stalled_queues.for_each([](SendQueue* queue) {
        const std::scoped_lock lock(queue->lock());
        return queue->pump();
    });
    context_.congested.for_each([](const std::shared_ptr<FlowControl>& flow_control) {
        flow_control->review();
        return false;
    });
    return moved;
}

bool MailboxTable::poll_only(std::initializer_list<MailboxState*> mailboxes) {
    receive_loop_.end_streams();
    bool moved = receive_loop_.receive_packets();
    for (MailboxState* mailbox : mailboxes) {
        std::unique_lock lock(lock_, std::try_to_lock);
        if (!lock || this_thread.in_handler || !mailbox->is_listed || !mailbox->inbox.try_claim()) continue;
        std::erase(with_packets_, mailbox);
        mailbox->is_listed = false;
        lock.unlock();
        mailbox->inbox.handle_claimed();
        context_.engine.wake();
        moved = true;
    }
    return moved;
}

[[gnu::noinline]] void MailboxTable::queue(const Packet& packet) {
    const PacketKind kind = packet.wire_tag.kind;
    if (last_addressed_ == nullptr || last_addressed_->id != packet.wire_tag.id) [[unlikely]] {
        const auto found = mailboxes_.find(packet.wire_tag.id);
        if (found == mailboxes_.end()) {
            // The packet was in flight when the last rank destroyed the mailbox.
            if (kind == PacketKind::rts) context_.rendezvous.discard(packet.source, packet.payload, true);
            if (kind <= PacketKind::commit) report_late(packet);
            return;
        }
        last_addressed_ = found->second.get();
    }
    MailboxState& mailbox = *last_addressed_;
    Packet in_team{mailbox.team_epoch->group.from_world(packet.source), packet.wire_tag, packet.payload};
    if (in_team.source < 0)
        throw Error(fmt::format("rank {} sent to a mailbox of a team that it is not in", packet.source));
    if (kind == PacketKind::credit) {
        mailbox.outbox.on_credit(in_team);
    } else if (kind == PacketKind::cycle_probe) {
        mailbox.inbox.flow_control().on_probe(utils::take<CycleProbe>(in_team.payload));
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
        MailboxState& mailbox = *next->second;
        if (mailbox.is_retired && !mailbox.is_listed && !mailbox.inbox.is_claimed() &&
            !mailbox.outbox.has_waiting_sends()) {
            add_to(tally_of_retired_, mailbox);
            mailbox.outbox.clear();
            mailbox.inbox.drop_large_messages();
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
    const auto mailbox = std::make_shared<MailboxState>(context_, std::move(team_epoch), id, std::move(sink),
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
