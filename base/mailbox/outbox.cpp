#include "base/mailbox/outbox.hpp"

#include "base/mailbox/loan.hpp"

#include <algorithm>
#include <thread>

namespace tenon::base {
namespace {

// Messages further apart than this gain nothing from sharing a packet.
constexpr std::chrono::microseconds longest_gap_in_stream{50};

}  // namespace

Outbox::Outbox(MailboxContext& context, const TeamEpoch& team_epoch, Batcher& batcher, std::uint64_t id,
               bool has_lengths)
    : context_(context),
      team_epoch_(team_epoch),
      batcher_(batcher),
      id_(id),
      has_lengths_(has_lengths),
      channels_by_rank_(static_cast<std::size_t>(team_epoch.group.size())) {}

Outbox::Sender& Outbox::own_sender() {
    const void* const thread = thread_identity();
    const std::uint64_t hash = reinterpret_cast<std::uintptr_t>(thread) * 0x9e3779b97f4a7c15U >> 32;
    std::atomic<Sender*>& bucket = senders_by_thread_[hash % senders_by_thread_.size()];
    for (Sender* sender = bucket.load(std::memory_order_acquire); sender != nullptr; sender = sender->next) {
        if (sender->thread == thread) return *sender;
    }
    const std::scoped_lock lock(mutex_);
    std::vector<detail::Lane> lanes(channels_by_rank_.size());
    Sender& sender = *senders_.emplace_back(std::make_unique<Sender>(Sender{thread, bucket.load(), std::move(lanes)}));
    bucket.store(&sender, std::memory_order_release);
    return sender;
}

Batch& Outbox::make_batch(Sender& sender, int rank) {
    const auto index = static_cast<std::size_t>(rank);
    Endpoint& peer = context_.endpoints[team_epoch_.group.in_world(rank)];
    const std::scoped_lock lock(mutex_);
    if (channels_by_rank_[index] == nullptr) {
        channels_by_rank_[index] =
            channels_.emplace_back(std::make_unique<Channel>(context_, team_epoch_, peer, id_)).get();
    }
    detail::Lane& lane = sender.lanes[index];
    lane.batch = sender.batches.emplace_back(std::make_unique<Batch>(lane, *channels_by_rank_[index], this)).get();
    return *lane.batch;
}

// Decides whether to aggregate. The first message after a poll is sent at once, without reading the clock. If no poll
// comes between them, the second message records the time, and the third opens a batch if it follows closely.
bool Outbox::is_stream(Batch& batch) const {
    if (batch.lane.limit.load(std::memory_order_relaxed) != 0) return true;
    if (std::exchange(batch.polls_at_last_send, this_thread.polls) != this_thread.polls) return false;
    const auto now = std::chrono::steady_clock::now();
    return now - std::exchange(batch.last_send, now) < longest_gap_in_stream && !context_.poll_on_send;
}

bool Outbox::open(Batch& batch, utils::Bytes message) const {
    if (batch.storage.empty()) {
        batch.storage.resize(context_.batch_size);
        batch.lane.data = batch.storage.data();
    }
    batch.lane.limit.store(batch.storage.size(), std::memory_order_relaxed);
    return batch.lane.try_append(message, has_lengths_);
}

void Outbox::send(int rank, utils::Bytes message) {
    Sender& sender = own_sender();
    detail::Lane& lane = sender.lanes[static_cast<std::size_t>(rank)];
    if (lane.try_append(message, has_lengths_)) return;

    Batch& batch = lane.batch == nullptr ? make_batch(sender, rank) : *lane.batch;
    const Batch::InUse in_use(batch);
    Channel& channel = batch.channel;
    const bool is_large = message.size() > context_.batch_size;
    // A message that would fill much of a batch is cheaper to send straight from the caller's buffer.
    const bool batches = message.size() <= context_.batch_size / 4 && is_stream(batch);
    const bool may_wait = !this_thread.in_handler;

    std::unique_lock lock(channel.lock());
    batch.ship_and_rewind();
    if (is_large) {
        channel.post_large(message, may_wait);
    } else if (!batches || !open(batch, message)) {
        channel.post(PacketKind::single, message);
    }
    const Channel::Ticket ticket = channel.posted();
    lock.unlock();

    if (batches) batcher_.list(batch);
    if (may_wait && !channel.lets_sender_go_on(ticket)) wait_for_room(channel, ticket, is_large ? message.size() : 0);
    if (context_.poll_on_send) context_.engine.poll_messages();
}

void Outbox::wait_for_room(Channel& channel, Channel::Ticket ticket, std::size_t borrowed) const {
    Loan loan(context_.engine, channel, ticket, borrowed);
    try {
        context_.engine.wait({Activity::room}, [&] { return channel.lets_sender_go_on(ticket); });
    } catch (...) {
        loan.end();
        throw;
    }
}

void Outbox::close() {
    std::vector<const Batch*> of_others;
    {
        const std::scoped_lock lock(mutex_);
        for (const auto& sender : senders_) {
            if (sender->thread == thread_identity()) continue;
            for (const auto& batch : sender->batches) of_others.push_back(batch.get());
        }
    }
    for (const Batch* batch : of_others) {
        while (batch->sends.load(std::memory_order_acquire) != 0) std::this_thread::yield();
    }
    batcher_.close_all_of(this);
}

void Outbox::on_packet(const Packet& packet) {
    Channel* channel = channels_by_rank_.at(static_cast<std::size_t>(packet.source));
    if (channel == nullptr) return;
    utils::Bytes payload = packet.payload;
    const std::scoped_lock lock(channel->lock());
    if (packet.wire_tag.kind == PacketKind::credit) {
        channel->take_credit(utils::take<Credit>(payload));
    } else {
        channel->take_answer(utils::take<std::uint8_t>(payload) != 0);
    }
}

bool Outbox::pump() {
    bool moved = false;
    for (Channel* channel : channels_by_rank_) {
        if (channel == nullptr || !channel->is_stalled()) continue;
        const std::scoped_lock lock(channel->lock());
        moved |= channel->pump();
    }
    return moved;
}

bool Outbox::is_stalled() const {
    return context_.stalled_channels != 0 && std::ranges::any_of(channels_by_rank_, [](const Channel* channel) {
               return channel != nullptr && channel->is_stalled();
           });
}

std::uint64_t Outbox::posted() const {
    std::uint64_t total = 0;
    for (const Channel* channel : channels_by_rank_) {
        if (channel == nullptr) continue;
        const std::scoped_lock lock(channel->lock());
        total += channel->posted();
    }
    return total;
}

}  // namespace tenon::base
