#include "base/mailbox/outbox.hpp"

#include "base/mailbox/zero_copy_send.hpp"
#include "utils/at_scope_exit.hpp"

#include <chrono>
#include <optional>
#include <thread>

namespace tenon::base {
namespace {

// A procedure's send ignores a pause for callers. It also goes on if its own mailbox is congested, since its thread may
// be needed to run the calls that others are waiting for.
bool may_go_on(const SendQueue& queue, SendQueue::Ticket ticket) {
    const FlowControl* const relay = this_thread.relay;
    if (relay == nullptr) return queue.has_sent(ticket) && queue.pause() == Pause::none;
    return queue.has_sent(ticket) || (queue.pause() == Pause::everything && relay->is_congested());
}

}  // namespace

Outbox::Outbox(MailboxContext& context, const TeamEpoch& team_epoch, std::uint64_t id, bool has_lengths)
    : context_(context),
      team_epoch_(team_epoch),
      id_(id),
      has_lengths_(has_lengths),
      queues_by_rank_(static_cast<std::size_t>(team_epoch.group.size())) {}

Outbox::Sender& Outbox::own_sender() {
    const void* const thread = thread_identity();
    const std::uint64_t hash = reinterpret_cast<std::uintptr_t>(thread) * 0x9e3779b97f4a7c15U >> 32;
    std::atomic<Sender*>& bucket = senders_by_thread_[hash % senders_by_thread_.size()];
    for (Sender* sender = bucket.load(std::memory_order_acquire); sender != nullptr; sender = sender->next) {
        if (sender->thread == thread) return *sender;
    }
    const std::scoped_lock lock(mutex_);
    std::vector<detail::Lane> lanes(queues_by_rank_.size());
    Sender& sender = *senders_.emplace_back(std::make_unique<Sender>(Sender{thread, bucket.load(), std::move(lanes)}));
    bucket.store(&sender, std::memory_order_release);
    return sender;
}

Outbox::ThreadBatch& Outbox::make_batch(Sender& sender, int rank) {
    const auto index = static_cast<std::size_t>(rank);
    Endpoint& peer = context_.endpoints[team_epoch_.group.in_world(rank)];
    const std::scoped_lock lock(mutex_);
    if (queues_by_rank_[index] == nullptr) {
        queues_by_rank_[index] =
            queues_.emplace_back(std::make_unique<SendQueue>(context_, team_epoch_, peer, id_, stalled_)).get();
    }
    detail::Lane& lane = sender.lanes[index];
    ThreadBatch& batch =
        *sender.batches.emplace_back(std::make_unique<ThreadBatch>(lane, *queues_by_rank_[index], context_.batch_size));
    lane.batch = &batch;
    return batch;
}

void Outbox::send(int rank, utils::Bytes message) {
    Sender& sender = own_sender();
    detail::Lane& lane = sender.lanes[static_cast<std::size_t>(rank)];
    if (lane.try_append(message, has_lengths_)) return;

    ThreadBatch& batch = lane.batch == nullptr ? make_batch(sender, rank) : static_cast<ThreadBatch&>(*lane.batch);
    std::optional<ThreadBatch::InUse> in_use(batch);
    SendQueue& queue = batch.queue;
    const bool is_large = message.size() > context_.batch_size;
    const bool aggregates = !context_.poll_on_send && batch.is_worth_aggregating(message.size());
    const bool may_wait = !this_thread.in_handler;

    std::unique_lock lock(queue.lock());
    queue.charge_to(this_thread.relay);
    batch.flush_and_rewind();
    if (aggregates) batch.open(context_.batch_size);
    if (is_large) {
        queue.post_large(message, may_wait);
    } else if (!aggregates || !lane.try_append(message, has_lengths_)) {
        queue.post(PacketKind::single, message);
    }
    const SendQueue::Ticket ticket = queue.posted();
    lock.unlock();

    if (aggregates) context_.am_dispatcher.aggregator().list(batch);
    const MailboxContext& context = context_;
    if (may_wait && !(queue.has_sent(ticket) && may_go_on(queue, ticket))) {
        ++waiting_sends_;
        const utils::AtScopeExit ended([this] { --waiting_sends_; });
        in_use.reset();  // `close` must not wait for this send, which may be unable to go on until that has returned
        wait_for_room(queue, ticket, is_large ? message.size() : 0);
    }
    if (context.poll_on_send) context.engine.poll_messages();
}

void Outbox::wait_for_room(SendQueue& queue, SendQueue::Ticket ticket, std::size_t borrowed) const {
    ZeroCopySend send(context_.engine, queue, ticket, borrowed);
    Engine& engine = context_.engine;
    const auto has_room = [&] {
        if (this_thread.relay == nullptr && queue.pause() != Pause::none && engine.holds_up_callers()) {
            send.copy_out();
            engine.serve_calls_elsewhere();
        }
        if (engine.holds_up_handlers()) {
            ZeroCopySend::release_any();
            engine.let_handlers_run();
        }
        return may_go_on(queue, ticket) || is_closed_.load(std::memory_order_relaxed);
    };
    using Clock = std::chrono::steady_clock;
    const Clock::time_point stuck_from = Clock::now() + longest_wait_without_tasks;
    bool is_stuck = false;
    try {
        engine.wait({Activity::room},
                    [&] { return has_room() || (is_stuck = Clock::now() > stuck_from && engine.has_tasks()); });
        if (is_stuck) {
            send.copy_out();
            engine.wait({.activity = Activity::room, .is_stuck = true}, has_room);
        }
    } catch (...) {
        send.copy_out();
        throw;
    }
    if (!queue.has_sent(ticket)) send.copy_out();
}

void Outbox::close() {
    is_closed_ = true;
    context_.engine.wake();
    std::vector<ThreadBatch*> own;
    std::vector<ThreadBatch*> of_others;
    {
        const std::scoped_lock lock(mutex_);
        for (const auto& sender : senders_) {
            for (const auto& batch : sender->batches)
                (sender->thread == thread_identity() ? own : of_others).push_back(batch.get());
        }
    }
    for (ThreadBatch* batch : of_others) {
        while (batch->sends.load(std::memory_order_acquire) != 0) std::this_thread::yield();
        context_.am_dispatcher.aggregator().close(*batch);
    }
    for (ThreadBatch* batch : own) context_.am_dispatcher.aggregator().close(*batch);
}

void Outbox::clear() {
    if (!is_stalled()) return;
    for (SendQueue* queue : used_queues()) {
        const std::scoped_lock lock(queue->lock());
        queue->clear();
    }
}

void Outbox::on_credit(const Packet& packet) {
    SendQueue* queue = queues_by_rank_.at(static_cast<std::size_t>(packet.source));
    if (queue == nullptr) return;
    utils::Bytes payload = packet.payload;
    const std::scoped_lock lock(queue->lock());
    queue->take_credit(utils::take<Credit>(payload));
}

std::uint64_t Outbox::posted() {
    std::uint64_t total = 0;
    for (const SendQueue* queue : used_queues()) {
        const std::scoped_lock lock(queue->lock());
        total += queue->posted();
    }
    return total;
}

std::vector<SendQueue*> Outbox::used_queues() {
    const std::scoped_lock lock(mutex_);
    std::vector<SendQueue*> queues;
    queues.reserve(queues_.size());
    for (const auto& queue : queues_) queues.push_back(queue.get());
    return queues;
}

}  // namespace tenon::base
