#pragma once

#include "base/mailbox/batcher.hpp"
#include "base/mailbox/channel.hpp"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

namespace tenon::base {

/// The sending half of a mailbox. It chooses between sending a message at once, aggregating it (batcher.hpp), and the
/// protocols for large messages (channel.hpp). Ranks are the team's.
class Outbox {
public:
    Outbox(MailboxContext& context, const TeamEpoch& team_epoch, Batcher& batcher, std::uint64_t id, bool has_lengths);
    Outbox(const Outbox&) = delete;
    Outbox& operator=(const Outbox&) = delete;
    ~Outbox() = default;

    /// The calling thread's aggregation buffers, indexed by rank.
    detail::Lane* lanes() { return own_sender().lanes.data(); }

    /// Any thread may send. Outside a handler, it waits while there is no credit or room, or the receiver has asked for
    /// a pause. Inside a handler it never waits, and copies what cannot leave.
    void send(int rank, utils::Bytes message);

    /// The fast path for the first message after a poll, where latency counts. `lane` is the calling thread's. Returns
    /// false if the caller must use `send`.
    bool try_send_immediate(const detail::Lane& lane, utils::Bytes message) {
        if (lane.batch == nullptr || message.size() > context_.batch_size || context_.poll_on_send) return false;
        Batch& batch = *lane.batch;
        if (batch.is_listed || batch.polls_at_last_send == this_thread.polls || batch.channel.is_paused()) return false;
        const Batch::InUse in_use(batch);
        const std::scoped_lock lock(batch.channel.lock());
        if (!batch.channel.try_post(PacketKind::single, message)) return false;
        batch.polls_at_last_send = this_thread.polls;
        return true;
    }

    /// Waits for other threads' sends to return, and then flushes all aggregation buffers.
    void close();

    /// Handles an ACK or a credit.
    void on_packet(const Packet& packet);

    /// Sends as much of the channels' backlogs as it can. Returns false if nothing has left.
    bool pump();
    [[nodiscard]] bool is_stalled() const;

    /// How many single messages, batches and large messages have been posted since the mailbox was created.
    [[nodiscard]] std::uint64_t posted() const;

private:
    /// One thread's lanes, by rank, and the batches of those that it has used.
    struct Sender {
        const void* thread;
        Sender* next;  // in its hash bucket
        std::vector<detail::Lane> lanes;
        std::vector<std::unique_ptr<Batch>> batches = {};
    };

    Sender& own_sender();
    Batch& make_batch(Sender& sender, int rank);
    [[nodiscard]] bool is_stream(Batch& batch) const;
    bool open(Batch& batch, utils::Bytes message) const;
    void wait_for_room(Channel& channel, Channel::Ticket ticket, std::size_t borrowed) const;

    MailboxContext& context_;
    const TeamEpoch& team_epoch_;
    Batcher& batcher_;
    std::uint64_t id_;
    bool has_lengths_;

    // Both tables only gain entries. An entry is published under `mutex_`, with release, and is read without a lock.
    std::array<std::atomic<Sender*>, 32> senders_by_thread_{};
    std::vector<std::atomic<Channel*>> channels_by_rank_;

    // Guards the two vectors below and each Sender's `batches`. No other lock is taken under it.
    std::mutex mutex_;
    std::vector<std::unique_ptr<Channel>> channels_;
    std::vector<std::unique_ptr<Sender>> senders_;
};

}  // namespace tenon::base
