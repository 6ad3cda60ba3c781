#pragma once

#include "base/mailbox/batcher.hpp"
#include "base/mailbox/channel.hpp"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

namespace tenon::base {

/// The sending half of a mailbox.
class Outbox {
public:
    Outbox(MailboxContext& context, const TeamEpoch& team_epoch, Batcher& batcher, std::uint64_t id, bool has_lengths);
    Outbox(const Outbox&) = delete;
    Outbox& operator=(const Outbox&) = delete;
    ~Outbox() = default;

    /// The calling thread's, by rank.
    detail::Lane* lanes() { return own_sender().lanes.data(); }

    /// From any thread.
    void send(int rank, utils::Bytes message);

    /// The short way for a message that follows a poll, where latency counts. `lane` is the calling thread's.
    /// Returns false if it takes `send`.
    bool try_send_alone(const detail::Lane& lane, utils::Bytes message) {
        if (lane.batch == nullptr || message.size() > context_.batch_size || context_.poll_on_send) return false;
        Batch& batch = *lane.batch;
        if (batch.is_listed || batch.polls_at_last_send == this_thread.polls || batch.channel.is_paused()) return false;
        const Batch::InUse in_use(batch);
        const std::scoped_lock lock(batch.channel.lock());
        if (!batch.channel.try_post(PacketKind::single, message)) return false;
        batch.polls_at_last_send = this_thread.polls;
        return true;
    }

    /// Lets other threads' sends return, and ships what they have left.
    void close();

    /// Takes an answer or a credit.
    void on_packet(const Packet& packet);

    bool pump();
    [[nodiscard]] bool is_stalled() const;

    /// Single messages, batches and large messages, since the mailbox was made.
    [[nodiscard]] std::uint64_t posted() const;

private:
    /// One thread's lanes, by rank, and the batches of those that it has used.
    struct Sender {
        const void* thread;
        Sender* next;  // in its bucket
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

    // Both are read without a lock, and only ever gain entries.
    std::array<std::atomic<Sender*>, 32> senders_by_thread_{};
    std::vector<std::atomic<Channel*>> channels_by_rank_;

    std::mutex mutex_;
    std::vector<std::unique_ptr<Channel>> channels_;
    std::vector<std::unique_ptr<Sender>> senders_;
};

}  // namespace tenon::base
