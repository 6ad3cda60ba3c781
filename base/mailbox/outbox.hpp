#pragma once

#include "base/mailbox/send_queue.hpp"
#include "base/p2p/aggregator.hpp"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

namespace tenon::base {

/// The sending half of a mailbox. It chooses between sending a message at once, aggregating it (p2p/aggregator.hpp),
/// and the protocols for large messages (send_queue.hpp). Ranks are the team's.
class Outbox {
public:
    Outbox(MailboxContext& context, const TeamEpoch& team_epoch, std::uint64_t id, bool has_lengths);
    Outbox(const Outbox&) = delete;
    Outbox& operator=(const Outbox&) = delete;
    ~Outbox() { clear(); }

    /// The calling thread's aggregation buffers, indexed by rank.
    detail::Lane* lanes() { return own_sender().lanes.data(); }

    /// Any thread may send. Outside a handler, it waits while there is no credit or room, or the receiver has asked for
    /// a pause. Inside a handler it never waits, and copies what cannot leave.
    void send(int rank, utils::Bytes message);

    /// The fast path for the first message after a poll, where latency counts. `lane` is the calling thread's. Returns
    /// false if the caller must use `send`.
    bool try_send_immediate(const detail::Lane& lane, utils::Bytes message) {
        if (lane.batch == nullptr || message.size() > context_.batch_size || context_.poll_on_send) return false;
        auto& batch = static_cast<ThreadBatch&>(*lane.batch);
        if (batch.is_listed() || !batch.follows_poll() || batch.queue.pause() != Pause::none) return false;
        const ThreadBatch::InUse in_use(batch);
        const std::scoped_lock lock(batch.queue.lock());
        if (!batch.queue.try_post(PacketKind::single, message)) return false;
        batch.note_use();
        return true;
    }

    /// Waits for other threads' sends to return, and then flushes all aggregation buffers.
    void close();

    /// Whether a send still waits for room. It stops waiting after `close`, and the Outbox must outlive it.
    [[nodiscard]] bool has_waiting_sends() const { return waiting_sends_ != 0; }

    /// Drops all that has not left.
    void clear();

    void on_credit(const Packet& packet);

    /// Whether any message is in a backlog.
    [[nodiscard]] bool is_stalled() const { return stalled_ != 0; }

    /// How many single messages, batches and large messages have been posted since the mailbox was created.
    [[nodiscard]] std::uint64_t posted();

private:
    /// One thread's aggregation buffer for one rank.
    struct ThreadBatch final : Batch {
        /// Counts a send as in progress until it returns. The message may wake a thread that destroys the mailbox at
        /// once, and `close` then waits for the count to reach zero. Only the batch's own thread writes the count, and
        /// the release orders the send's last access before the destruction.
        class InUse {
        public:
            explicit InUse(ThreadBatch& batch) : sends_(batch.sends) {
                sends_.store(sends_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
            }
            InUse(const InUse&) = delete;
            InUse& operator=(const InUse&) = delete;
            ~InUse() { sends_.store(sends_.load(std::memory_order_relaxed) - 1, std::memory_order_release); }

        private:
            std::atomic<int>& sends_;
        };

        ThreadBatch(detail::Lane& lane, SendQueue& its_queue, std::size_t capacity)
            : Batch(lane, its_queue.lock(), capacity, thread_identity()), queue(its_queue) {}
        void post(utils::Bytes packet) override { queue.post(PacketKind::batch, packet); }

        SendQueue& queue;
        std::atomic<int> sends = 0;
    };

    /// One thread's lanes, by rank, and the batches of those that it has used.
    struct Sender {
        const void* thread;
        Sender* next;  // in its hash bucket
        std::vector<detail::Lane> lanes;
        std::vector<std::unique_ptr<ThreadBatch>> batches = {};
    };

    Sender& own_sender();
    ThreadBatch& make_batch(Sender& sender, int rank);
    std::vector<SendQueue*> used_queues();
    void wait_for_room(SendQueue& queue, SendQueue::Ticket ticket, std::size_t borrowed) const;

    MailboxContext& context_;
    const TeamEpoch& team_epoch_;
    std::uint64_t id_;
    bool has_lengths_;
    std::atomic<bool> is_closed_ = false;
    std::atomic<int> waiting_sends_ = 0;
    std::atomic<int> stalled_ = 0;  // the queues that have a backlog

    // Both tables only gain entries. An entry is published under `mutex_`, with release, and is read without a lock.
    std::array<std::atomic<Sender*>, 32> senders_by_thread_{};
    std::vector<std::atomic<SendQueue*>> queues_by_rank_;

    // Guards the two vectors below and each Sender's `batches`. No other lock is taken under it.
    std::mutex mutex_;
    std::vector<std::unique_ptr<SendQueue>> queues_;
    std::vector<std::unique_ptr<Sender>> senders_;
};

}  // namespace tenon::base
